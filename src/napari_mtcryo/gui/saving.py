"""Save a document. A file is replaced without asking only while it is as it was last saved from here."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.lines import Document
from napari_mtcryo.gui.volumes import volume_of
from napari_mtcryo.io import on_tomogram, write_lines

_FILTERS = {"Table (*.csv)": ".csv", "Amira spatial graph (*.am)": ".am", "IMOD model (*.mod)": ".mod"}


class Saved(NamedTuple):
    lines: Lines
    path: Path
    stamp: tuple[int, int] | None
    grid: dict[str, Any] | None
    """The tomogram that the file was laid on, as `on_tomogram` notes it."""
    notes: list[str]
    """What the format could not hold."""
    raw: bool
    """Whether the file holds lines that nobody has corrected, which a save of corrections must not replace unasked."""


_last: WeakKeyDictionary[Document, Saved] = WeakKeyDictionary()


def save(parent: QWidget, jobs: JobBar, document: Document, tomogram: Any = None, ask: bool = False) -> None:
    """Save in the background, and say so in the status line of `jobs`."""
    if (path := destination(parent, document, ask)) is None:
        return
    write = writer(document, path, tomogram)

    def done(saved: Saved) -> None:
        finish(document, saved)
        jobs.say(" ".join([f"Saved {counted(len(saved.lines), 'line')} as {path.name}.", *saved.notes]), path)

    jobs.start(lambda _: write(), done, saving=True)


def destination(parent: QWidget, document: Document, ask: bool = False) -> Path | None:
    """Return where the document was last saved from here, or else ask. `None` means that the person cancelled."""
    source, title = document.path or _first_path(document), "Save lines"
    first = next((name for name, suffix in _FILTERS.items() if suffix == source.suffix.lower()), "Table (*.csv)")
    suggested = source.with_name(f"{source.stem.removesuffix('_edited')}_edited{_FILTERS[first]}")
    suggested = suggested if document.path else source
    if (last := _last.get(document)) and last.path == source and not (last.raw and document.edited):
        if _stamp(source) not in (last.stamp, None):
            title = f"Another program has changed {source.name}. Save lines as"
            suggested = source.with_stem(f"{source.stem}_mtcryo")
        elif ask:
            suggested = source
        else:
            return source
    name, kind = QFileDialog.getSaveFileName(parent, title, str(suggested), ";;".join(_FILTERS), first)
    if not name:
        return None
    path = Path(name)
    if path.suffix.lower() == ".star":
        raise InputError("RELION's particles are no copy of the lines. Export them with File > Save Selected Layers.")
    if path.suffix.lower() not in _FILTERS.values():
        path = path.with_name(path.name + _FILTERS.get(kind, ".csv"))
        if path.exists():  # The dialog asked about another name.
            raise InputError(f"{path} exists already. Type its whole name to replace it.")
    return path


def writer(document: Document, path: Path, tomogram: Any = None) -> Callable[[], Saved]:
    """Return the work of writing the lines as they are now, which may run in a thread.

    An IMOD model of lines that remember no grid is laid on that of the `tomogram` layer, or else of the last save.
    """
    lines = placed = document.lines
    if path.suffix.lower() == ".mod" and "tomogram" not in lines.metadata:
        if tomogram is not None:
            placed = on_tomogram(lines, volume_of(tomogram), tomogram.name)
        elif (last := _last.get(document)) and last.grid:
            placed = replace(lines, metadata={**lines.metadata, "tomogram": last.grid})
    record, last = document.record, _last.get(document)
    for_corrections = path.stem.endswith("_edited") or (last is not None and last.path == path and not last.raw)
    raw = not (document.edited or for_corrections)

    def write() -> Saved:
        notes = write_lines(path, placed, record)
        return Saved(lines, path, _stamp(path), placed.metadata.get("tomogram"), notes, raw)

    return write


def finish(document: Document, saved: Saved) -> None:
    """Note that these lines of the document have been written."""
    _last[document] = saved
    document.mark_saved(saved.path, saved.lines)


def _first_path(document: Document) -> Path:
    """Return a file named after the layer, beside the tomogram if that came from one."""
    name = re.sub(r"[^\w.-]+", "_", document.layer.name)
    inputs = document.record["inputs"]
    return (Path(inputs[0]).parent if inputs else Path()) / f"{name}.csv"


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
