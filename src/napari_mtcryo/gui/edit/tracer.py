"""The edits that look at the tomogram: trace from a seed, trace on from an end, and snap to the centre."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo import editing, tracing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.editing.edits import beyond
from napari_mtcryo.editing.line import Line
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.layers import TRACING

Path = NDArray[np.float64]


def tracing_of(editor: Editor) -> Any:
    """Return the tracing that the Trace dock left with the lines, or that a review made of the tomogram, or `None`.

    One of only a part of the tomogram, as from a preview, does not count.
    """
    stored = editor.document.layer.metadata.get(TRACING) if editor.document else None
    if stored and (editor.image_layer is None or np.allclose(stored.field.scene.bounds_nm, editor.volume().bounds_nm)):
        return stored
    return editor.tracing


def trace_seed(editor: Editor, seed_nm: Path) -> None:
    source = _source(editor)

    def change(lines: Lines, progress: Progress) -> tuple[Lines, list[int]]:
        progress(Step("Tracing", 0.0))
        if (path := tracing.trace_from_seed(source, seed_nm)) is None:
            raise InputError("No tube was found there. Click its middle, or draw it by hand.")
        lines, ids = editing.absorb(lines, path)
        return lines, list(ids)

    editor.edit_in_background("Trace from a seed", change, "That tube has a line already.", seed_nm)


def trace_on(editor: Editor) -> None:
    """Lengthen the current line at the end nearer to the pointer, or several lines at both ends."""
    ids, source = editor.selected(), _source(editor)
    ends = (editor.nearer_end(),) if len(ids) == 1 else (0, 1)

    def change(before: Lines, progress: Progress) -> tuple[Lines, list[int]]:
        lines, selected = before, list(ids)
        for rank, line_id in enumerate(ids):
            progress(Step("Tracing on", rank / len(ids)))
            line = Line.of(before, line_id)
            for end in ends:
                found = tracing.trace_from_seed(source, line.tip(end), heading=line.heading(end))
                if found is not None and len(further := beyond(line, end, found)):
                    lines, longer = editing.absorb(lines, np.vstack([line.tip(end), further]))
                    selected += longer
        return lines, selected

    editor.edit_in_background("Trace on", change, "The tube does not seem to go on. Lengthen the line by hand.")


def snap(editor: Editor) -> None:
    ids, source = editor.selected(), _source(editor)

    def change(lines: Lines, progress: Progress) -> tuple[Lines, None]:
        paths = {}
        for rank, line_id in enumerate(ids):
            progress(Step("Snapping", rank / len(ids)))
            paths[line_id] = tracing.snap_to_centre(source, lines.paths[lines.row(line_id)])
        return editing.reroute(lines, paths), None

    editor.edit_in_background("Snap to the centre", change)


def _source(editor: Editor) -> Any:
    """Return the stored score field, or else the tomogram."""
    return stored.field if (stored := tracing_of(editor)) else editor.volume()
