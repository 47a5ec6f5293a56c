"""Save a document. The file that it was opened from is replaced only if a person chooses that."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.lines import Document
from napari_mtcryo.gui.volumes import volume_of
from napari_mtcryo.io import on_tomogram, write_lines

# RELION's particles are no copy of the lines, so they are left to napari's File menu.
_FILTERS = {"Table (*.csv)": ".csv", "Amira spatial graph (*.am)": ".am", "IMOD model (*.mod)": ".mod"}
_chosen: WeakKeyDictionary[Document, Path] = WeakKeyDictionary()


def destination(parent: QWidget, document: Document, ask: bool = False) -> Path | None:
    """Return where the document was last saved from here, or else ask. `None` means that the person cancelled."""
    if document in _chosen and not ask:
        return _chosen[document]
    source = document.path or Path("lines.csv")
    first = next((name for name, suffix in _FILTERS.items() if suffix == source.suffix.lower()), "Table (*.csv)")
    suggested = _chosen.get(document, source.with_name(f"{source.stem}_edited{_FILTERS[first]}"))
    name, kind = QFileDialog.getSaveFileName(parent, "Save lines", str(suggested), ";;".join(_FILTERS), first)
    if not name:
        return None
    path = Path(name)
    if path.suffix.lower() not in _FILTERS.values():
        path = path.with_name(path.name + _FILTERS.get(kind, ".csv"))
        if path.exists():  # The dialog asked about another name.
            raise InputError(f"{path} exists already. Type its whole name to replace it.")
    return path


def writer(document: Document, path: Path, tomogram: Any = None) -> Callable[[], Lines]:
    """Return the work of writing the lines as they are now, which may run in a thread and returns them.

    An IMOD model is laid on the grid of the `tomogram` layer, if the lines do not remember one.
    """
    lines = placed = document.lines
    if path.suffix.lower() == ".mod" and tomogram is not None and "tomogram" not in lines.metadata:
        placed = on_tomogram(lines, volume_of(tomogram), tomogram.name)
    record = document.record

    def write() -> Lines:
        write_lines(path, placed, record)
        return lines

    return write


def finish(document: Document, path: Path, lines: Lines) -> None:
    """Note that these lines of the document have been written."""
    _chosen[document] = path
    document.mark_saved(path, lines)
