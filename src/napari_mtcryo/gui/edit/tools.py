"""What a click does with each tool, in whichever view it is made."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo import editing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.edit import tracer
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.lines import Hit


class Target(NamedTuple):
    """What was clicked: a line, a place in the tomogram, both or neither."""

    hit: Hit | None
    place_nm: NDArray[np.float64] | None
    adding: bool = False
    """Whether Shift or Control was held."""

    def line(self) -> Hit:
        if self.hit is None:
            raise InputError("There is no line there. Click on one, or press Esc to leave this tool.")
        return self.hit

    def place(self) -> NDArray[np.float64]:
        if self.place_nm is None:
            raise InputError("In 3D, a click needs a slice to land on. Show the free slice and click on that.")
        return self.place_nm


def _select(editor: Editor, target: Target) -> None:
    if target.hit is None:
        editor.select(editor.selection if target.adding else ())
        return
    line, position = target.hit
    others = [each for each in editor.selection if each != line] if target.adding else []
    editor.select(others if target.adding and line in editor.selection else [*others, line], position)


def _seed(editor: Editor, target: Target) -> None:
    tracer.trace_seed(editor, target.place())


def _draw(editor: Editor, target: Target) -> None:
    place, line_id = target.place(), editor.drawing
    if line_id is not None and line_id in editor.lines.ids:
        editor.edit("Add a point", lambda lines: editing.lengthen(lines, line_id, place, 1), [line_id], place)
    else:
        new_id = editor.lines.next_id
        editor.edit("Start a line", lambda lines: editing.add(lines, place), [new_id], place)
        editor.drawing = new_id


def _lengthen(editor: Editor, target: Target) -> None:
    place, line_id = target.place(), editor.selected()[-1]
    editor.edit("Lengthen", lambda lines: editing.lengthen(lines, line_id, place), pointer_nm=place)


def _move(editor: Editor, target: Target) -> None:
    place, line_id = target.place(), editor.selected()[-1]
    point = int(np.linalg.norm(editor.current().path - place, axis=1).argmin())
    editor.edit("Move a point", lambda lines: editing.move_point(lines, line_id, point, place), pointer_nm=place)


def _insert(editor: Editor, target: Target) -> None:
    line_id = editor.selection[-1] if editor.selection else target.line().line
    place = target.line().position_nm if target.place_nm is None else target.place_nm
    editor.edit("Insert a point", lambda lines: editing.insert_point(lines, line_id, place), [line_id], place)


def _erase(editor: Editor, target: Target) -> None:
    line_id, position = target.line()
    point = int(np.linalg.norm(editor.lines.paths[editor.lines.row(line_id)] - position, axis=1).argmin())
    editor.edit("Delete a point", lambda lines: editing.delete_points(lines, line_id, [point]), [line_id], position)


def _split(editor: Editor, target: Target) -> None:
    line_id, position = target.line()
    editor.edit("Split", lambda lines: editing.split(lines, line_id, position), [line_id], position)


def _shorten(editor: Editor, target: Target) -> None:
    line_id, position = target.line()
    editor.edit("Shorten", lambda lines: editing.shorten(lines, line_id, position), [line_id], position)


def _mark(editor: Editor, target: Target) -> None:
    place, taken = target.place(), {mark.label for mark in editor.lines.marks}
    label = editor.mark_label or next(
        name for rank in range(len(taken) + 1) if (name := f"Pole{rank + 1}") not in taken
    )
    editor.edit(f"Place {label}", lambda lines: editing.add_mark(lines, label, place))


def _unmark(editor: Editor, target: Target) -> None:
    distances = [np.linalg.norm(target.place() - mark.position_nm) for mark in editor.lines.marks]
    if min(distances, default=np.inf) > max(100, 10 / editor.viewer.scene.camera.zoom):
        raise InputError("There is no labelled point near there.")
    editor.edit("Delete a labelled point", lambda lines: editing.delete_mark(lines, int(np.argmin(distances))))


TOOLS: dict[str, Callable[[Editor, Target], None]] = {
    "select": _select,
    "seed": _seed,
    "draw": _draw,
    "lengthen": _lengthen,
    "move": _move,
    "insert": _insert,
    "erase": _erase,
    "split": _split,
    "shorten": _shorten,
    "mark": _mark,
    "unmark": _unmark,
}


def use_tool(editor: Editor, target: Target, tool: str | None = None) -> None:
    """Apply the chosen tool, or this one. Bad input is shown in the status line."""
    try:
        TOOLS[tool or editor.tool](editor, target)
    except InputError as error:
        editor.jobs.warn(str(error))
