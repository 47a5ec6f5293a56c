"""What the dock's tabs share."""

from pathlib import Path
from typing import Any

from napari.layers import Image
from qtpy.QtWidgets import QFormLayout, QHBoxLayout, QSizePolicy, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.dock import Dock, LayerChoice
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.measure.overlays import DERIVED, Overlays
from napari_mtcryo.gui.measure.results import Results, Source


def is_tracing(layer: Any) -> bool:
    return document_of(layer) is not None and DERIVED not in layer.metadata


def source_of(layer: Any) -> Source:
    if (document := document_of(layer)) is None:
        raise InputError("Open some lines first, or try File > Open Sample > mtcryo > Simulated centrosome.")
    return Source(document, document.lines)


def files_of(*sources: Source) -> list[Path]:
    return [source.document.path for source in sources if source.document.path]


class Tab(QWidget):
    """A form that works on the layer chosen in `lines`, and shows what it finds in `results`."""

    def __init__(self, dock: Dock, lines: LayerChoice, results: Results) -> None:
        super().__init__()
        self.dock, self.lines, self.results = dock, lines, results
        self.viewer, self.jobs, self.overlays = dock.viewer, dock.jobs, Overlays(dock.viewer)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.form = QFormLayout(self)
        self.form.setContentsMargins(2, 6, 2, 2)

    def show_whole(self) -> None:
        """Turn to 3D, unless an image is showing: a large tomogram would have to be read whole for that."""
        if not any(isinstance(each, Image) and each.visible for each in self.viewer.layers):
            self.viewer.dims.ndisplay = 3

    def add_buttons(self, *buttons: QWidget) -> None:
        row = QHBoxLayout()
        for button in buttons:
            row.addWidget(button)
        self.form.addRow(row)
