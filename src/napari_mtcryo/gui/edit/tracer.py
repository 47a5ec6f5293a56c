"""The edits that look at the tomogram: trace from a seed, trace on from an end, and snap to the centre."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo import editing
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.editing.edits import beyond
from napari_mtcryo.editing.line import Line
from napari_mtcryo.editing.views import corners_nm
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.trace.dock import TRACING

Path = NDArray[np.float64]


def tracing_of(editor: Editor) -> Any:
    """Return the tracing that the Trace dock left with the lines, or that a review made of the tomogram, or `None`."""
    stored = editor.document.layer.metadata.get(TRACING) if editor.document else None
    return stored or editor.tracing


def trace_seed(editor: Editor, seed_nm: Path) -> None:
    source = _source(editor)

    def work(progress: Progress) -> list[Path]:
        from napari_mtcryo.tracing import trace_from_seed

        progress(Step("Tracing", 0.0))
        path = trace_from_seed(source, seed_nm)
        return [] if path is None else [path]

    nothing = "No tube was found there. Click its middle, or draw it by hand."
    _run(editor, work, lambda paths: _absorb(editor, "Trace from a seed", paths, nothing, seed_nm))


def trace_on(editor: Editor) -> None:
    """Lengthen the current line at the end nearer to the pointer, or several lines at both ends."""
    ids, source = editor.selected(), _source(editor)
    lines, ends = editor.lines, (editor.nearer_end(),) if len(ids) == 1 else (0, 1)

    def work(progress: Progress) -> list[Path]:
        from napari_mtcryo.tracing import trace_from_seed

        paths = []
        for rank, line_id in enumerate(ids):
            progress(Step("Tracing on", rank / len(ids)))
            line = Line.of(lines, line_id)
            for end in ends:
                found = trace_from_seed(source, line.tip(end), heading=line.heading(end))
                if found is not None and len(further := beyond(line, end, found)):
                    paths.append(np.vstack([line.tip(end), further]))
        return paths

    nothing = "The tube does not seem to go on. You can lengthen the line by hand."
    _run(editor, work, lambda paths: _absorb(editor, "Trace on", paths, nothing, paths[-1][-1] if paths else None))


def snap(editor: Editor) -> None:
    ids, source, before = editor.selected(), _source(editor), editor.lines

    def work(progress: Progress) -> dict[int, Path]:
        from napari_mtcryo.tracing import snap_to_centre

        paths = {}
        for rank, line_id in enumerate(ids):
            progress(Step("Snapping", rank / len(ids)))
            paths[line_id] = snap_to_centre(source, before.paths[before.row(line_id)])
        return paths

    def done(paths: dict[int, Path]) -> None:
        # A line that was edited meanwhile keeps that edit.
        now = dict(zip(editor.lines.ids.tolist(), editor.lines.paths))
        same = {key: path for key, path in paths.items() if now.get(key) is before.paths[before.row(key)]}
        editor.edit("Snap to the centre", lambda lines: editing.reroute(lines, same))

    _run(editor, work, done)


def _source(editor: Editor) -> Any:
    """Return the stored score field, unless there is none or it is only of a part of the tomogram, as in a preview."""
    tracing = tracing_of(editor)
    if tracing and editor.image_layer is None:
        return tracing.field
    volume = editor.volume()
    return tracing.field if tracing and np.allclose(tracing.field.scene.bounds_nm, corners_nm(volume)) else volume


def _run(editor: Editor, work: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
    """Start a job whose result is dropped if other lines have been chosen by the time it is ready."""
    document = editor.document
    editor.jobs.start(work, lambda result: done(result) if editor.document is document else None)


def _absorb(editor: Editor, name: str, paths: list[Path], nothing: str, pointer_nm: Path | None) -> None:
    ids: list[int] = []

    def change(lines: Lines) -> Lines:
        for path in paths:
            lines, added = editing.absorb(lines, path)
            ids.extend(added)
        return lines

    if paths:
        editor.edit(name, change, ids, pointer_nm)
    if not ids:
        editor.jobs.say("That tube has a line already." if paths else nothing)
