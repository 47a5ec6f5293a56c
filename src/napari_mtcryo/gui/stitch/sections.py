"""The list of sections: which layers take part, in what order, and with which tomogram."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QPushButton, QWidget

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.layers import PREVIEW, LayerChoice, is_lines, is_tomogram, on_layers_changed
from napari_mtcryo.gui.lines import Document, document_of
from napari_mtcryo.gui.volumes import volume_of
from napari_mtcryo.gui.widgets import column, row
from napari_mtcryo.io.files import natural_key


@dataclass(eq=False)
class Entry:
    """One section: a layer of lines, or the file of one that could not be read."""

    layer: Any = None
    missing: Path | None = None
    used: bool = True
    tomogram: Any = None
    """The Image layer."""
    given: Volume | None = None
    """A tomogram that has no layer."""

    @property
    def document(self) -> Document | None:
        return document_of(self.layer)

    @property
    def lines(self) -> Lines | None:
        return self.document.lines if self.document else None

    @property
    def path(self) -> Path | None:
        return self.document.path if self.document else self.missing

    @property
    def name(self) -> str:
        return self.missing.stem if self.missing else self.layer.name

    @property
    def traced_from(self) -> dict[str, Any]:
        return self.document.traced_in if self.document else {}

    def volume(self) -> Volume | None:
        """Return the tomogram, with the voxel size at which it was traced if that is known."""
        if self.tomogram is None:
            return self.given
        return volume_of(self.tomogram, self.traced_from.get("voxel_size_nm"))


def _is_section(layer: Any) -> bool:
    document = document_of(layer) if is_lines(layer) and not layer.metadata.get(PREVIEW) else None
    return document is not None and "section" not in document.lines.point_attributes


class SectionList(QWidget):
    """Layers of lines join in the order of the numbers in their names, until a person has arranged them.

    A network that has been stitched is no section, and nor is a preview.
    """

    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._layers, self._arranged = viewer.layers, False
        self.entries: list[Entry] = []
        self.list = QListWidget(toolTip="The bottom section comes first. Untick a layer to leave it out.")
        self.list.setFixedHeight(96)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.earlier = QPushButton("Up", toolTip="Move the selected section up the list, towards the stack's bottom.")
        self.later = QPushButton("Down", toolTip="Move the selected section down the list, towards the stack's top.")
        tooltip = "The selected section's tomogram, to show its faces and to trace missed tubes in."
        self.tomogram = LayerChoice(viewer, is_tomogram, tooltip, "no tomogram")
        column(self.list, row(self.earlier, self.later, self.tomogram), into=self)
        self.earlier.clicked.connect(lambda: self._move(-1))
        self.later.clicked.connect(lambda: self._move(1))
        self.list.itemChanged.connect(self._ticked)
        self.list.currentRowChanged.connect(self._show_tomogram)
        self.tomogram.activated.connect(self._tomogram_chosen)
        on_layers_changed(self._layers, self._follow_layers)
        self._follow_layers()

    @property
    def used(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.used]

    def use(self, sections: Sequence[Any]) -> None:
        """Tick only these layers, in this order. A path stands for a section that could not be read."""
        known = {entry.layer: entry for entry in self.entries}
        chosen = [Entry(missing=each) if isinstance(each, Path) else known.get(each, Entry(each)) for each in sections]
        self.entries = chosen + [entry for entry in self.entries if entry not in chosen and not entry.missing]
        for entry in self.entries:
            entry.used = entry in chosen
        self._arranged = True
        self._fill()

    def _follow_layers(self, event: Any = None) -> None:
        before = [entry.layer for entry in self.entries]
        self.entries = [entry for entry in self.entries if entry.missing or entry.layer in self._layers]
        self.entries += [Entry(layer) for layer in self._layers if layer not in before and _is_section(layer)]
        if not self._arranged:
            self.entries.sort(key=lambda entry: natural_key(entry.name))
        tomograms = {layer.name: layer for layer in self._layers if is_tomogram(layer)}
        for entry in self.entries:
            if entry.tomogram not in tomograms.values():
                entry.tomogram = tomograms.get(entry.traced_from.get("name"), tomograms.get(entry.name))
        self._fill()

    def _fill(self, current: int | None = None) -> None:
        current = self.list.currentRow() if current is None else current
        self.list.blockSignals(True)
        self.list.clear()
        for entry in self.entries:
            note = " (could not be read)" if entry.missing else f", in {entry.tomogram.name}" if entry.tomogram else ""
            item = QListWidgetItem(entry.name + note)
            item.setCheckState(Qt.CheckState.Checked if entry.used else Qt.CheckState.Unchecked)
            self.list.addItem(item)
        self.list.blockSignals(False)
        self.list.setCurrentRow(min(max(current, 0), len(self.entries) - 1))
        self.changed.emit()

    def _move(self, step: int) -> None:
        row = self.list.currentRow()
        if row >= 0 and 0 <= row + step < len(self.entries):
            self.entries.insert(row + step, self.entries.pop(row))
            self._arranged = True
            self._fill(row + step)

    def _ticked(self, item: QListWidgetItem) -> None:
        self.entries[self.list.row(item)].used = item.checkState() == Qt.CheckState.Checked
        self.changed.emit()

    def _show_tomogram(self, row: int) -> None:
        if row >= 0:
            self.tomogram.choose(self.entries[row].tomogram)

    def _tomogram_chosen(self) -> None:
        if (row := self.list.currentRow()) >= 0:
            self.entries[row].tomogram = self.tomogram.layer
            self._fill()
