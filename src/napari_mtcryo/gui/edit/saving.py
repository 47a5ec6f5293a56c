"""Save a document. The file that it was opened from is replaced only if a person chooses that."""

from pathlib import Path
from weakref import WeakKeyDictionary

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.lines import Document
from napari_mtcryo.io.lines import write_lines
from napari_mtcryo.io.record import run_record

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


def write(path: Path, lines: Lines, source: Path | None) -> None:
    """Write the file. This may run in a thread."""
    write_lines(path, lines, run_record("edit", [source] if source and source != path else []))


def finish(document: Document, path: Path, lines: Lines) -> None:
    """Note that these lines of the document have been written."""
    _chosen[document] = path
    document.mark_saved(path, lines)
