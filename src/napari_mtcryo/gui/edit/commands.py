"""The actions that need no click: they work on the selection, or at the pointer."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo import editing
from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import at_arc
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.editing.line import Line
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.lines.index import Slab

STEP_NM = 10.0
_BATCH = 300


def step_history(editor: Editor, back: bool) -> str:
    """Undo or redo, and return the step's name."""
    name = ""
    if document := editor.document:
        name = document.history.undo_name if back else document.history.redo_name
        document.undo() if back else document.redo()
    verb, done = ("undo", "Undone") if back else ("redo", "Redone")
    editor.jobs.say(f"{done}: {name}." if name else f"There is nothing to {verb}.")
    return name


def put_down(editor: Editor) -> None:
    """Leave the tool, or else drop the selection."""
    if editor.tool == "select":
        editor.select(())
    editor.choose_tool("select")


def select_all(editor: Editor) -> None:
    if editor.document:
        editor.select(editor.lines.ids[editor.document.shown].tolist())


def delete(editor: Editor) -> None:
    ids = editor.selected()
    editor.edit(f"Delete {_count(ids)}", lambda lines: editing.delete(lines, ids))


def connect(editor: Editor) -> None:
    ids = editor.selection
    if len(ids) < 2:
        raise InputError("Select two or more lines first. Shift-click adds one to the selection.")
    apart = sum(Line.of(editor.lines, line_id).length_nm for line_id in ids[: limits.CONNECTED_LINES.most + 1])
    editor.edit(f"Connect {_count(ids)}", lambda lines: editing.connect(lines, ids))
    if (added := Line.of(editor.lines, ids[0]).length_nm - apart) >= 1:
        editor.jobs.say(f"Done: Connect {_count(ids)}, which adds {added:.0f} nm between them.")


def trim(editor: Editor) -> None:
    """Shorten the current line at the end nearer to the pointer, or several lines at both ends."""
    ids = editor.selected()
    ends = (editor.nearer_end(),) if len(ids) == 1 else (0, 1)
    editor.point_at(editor.current().tip(ends[0]))
    _edit_each(editor, f"Trim {_count(ids)}", lambda lines, some: editing.trim(lines, some, STEP_NM, ends))


def split_at_slice(editor: Editor, slab: Slab | None) -> None:
    if slab is None:
        raise InputError("This needs a slice. Switch to 2D, or show the free slice.")
    point, normal, _ = slab
    _edit_each(editor, "Split at the slice", lambda lines, some: editing.split_at_plane(lines, some, point, normal))


def go_to_end(editor: Editor, end: int) -> None:
    line = editor.current()
    editor.point_at(line.tip(end), fly=True)
    notes = [str(line.end_attributes[name][end]) for name in ("shape", "polarity") if name in line.end_attributes]
    notes += ["cut by the edge of the data"] * bool(line.end_attributes.get("cut", (False, False))[end])
    editor.jobs.say(f"{('First', 'Last')[end]} end of line {line.id}: {', '.join(filter(None, notes)) or 'no notes'}.")


def slide(editor: Editor, direction: int) -> None:
    path = editor.current().path if editor.path is None else editor.path
    editor.point_at(at_arc(path, editor.arc_nm + direction * STEP_NM), fly=True)


def next_line(editor: Editor, order: NDArray[np.int64], direction: int) -> None:
    """Select the line after the current one among these ids, and fly to it."""
    if not len(order):
        raise InputError("No lines are shown.")
    at = np.flatnonzero(order == editor.selection[-1]) if editor.selection else np.zeros(0, int)
    go_to_line(editor, [int(order[(at[0] + direction) % len(order) if len(at) else 0])])


def go_to_line(editor: Editor, ids: list[int]) -> None:
    """Select lines, and fly to the middle of the last."""
    path = editor.lines.paths[editor.lines.row(ids[-1])]
    middle = path[len(path) // 2] if len(path) > 2 else path.mean(axis=0)
    editor.select(ids, middle)
    editor.fly(middle)


def set_shape(editor: Editor, shape: str) -> None:
    end, line_id = editor.nearer_end(), editor.selection[-1]
    editor.edit(
        f"Call the {('first', 'last')[end]} end {shape}",
        lambda lines: editing.set_end_shape(lines, line_id, end, shape),
        pointer_nm=editor.current().tip(end),
    )


def set_polarity(editor: Editor, polarity: str) -> None:
    end, line_id = editor.nearer_end(), editor.selection[-1]
    editor.edit(
        f"Call the {('first', 'last')[end]} end {polarity}",
        lambda lines: editing.set_polarity(lines, line_id, end, polarity),
        pointer_nm=editor.current().tip(end),
    )


def clear_end(editor: Editor) -> None:
    end, line_id = editor.nearer_end(), editor.selection[-1]
    editor.edit(
        "Clear the end's notes",
        lambda lines: editing.set_polarity(editing.set_end_shape(lines, line_id, end, ""), line_id, end, ""),
    )


def set_label(editor: Editor) -> None:
    ids = editor.selected()
    name = f"Label {_count(ids)} as {editor.label}" if editor.label else f"Take the label off {_count(ids)}"
    editor.edit(name, lambda lines: editing.set_label(lines, ids, editor.label))


def _edit_each(editor: Editor, name: str, change: Callable[[Lines, tuple[int, ...]], Lines]) -> None:
    """Change the selected lines one by one: at once if they are few, and otherwise in the background."""
    ids = editor.selected()

    def in_batches(lines: Lines, progress: Progress) -> tuple[Lines, None]:
        for start in range(0, len(ids), _BATCH):
            progress(Step(name, start / len(ids)))
            lines = change(lines, ids[start : start + _BATCH])
        return lines, None

    if len(ids) > _BATCH:
        editor.edit_in_background(name, in_batches)
    else:
        editor.edit(name, lambda lines: change(lines, ids))


def _count(ids: tuple[int, ...]) -> str:
    return f"line {ids[0]}" if len(ids) == 1 else f"{len(ids):,} lines"
