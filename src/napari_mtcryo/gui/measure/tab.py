"""What the dock's tabs share."""

from pathlib import Path
from typing import Any

from napari.layers import Image
from qtpy.QtWidgets import QPushButton, QSizePolicy

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.layers import LayerChoice
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.measure.overlays import Overlays
from napari_mtcryo.gui.measure.results import Results, Source
from napari_mtcryo.gui.widgets import Form


def source_of(layer: Any) -> Source:
    if (document := document_of(layer)) is None:
        raise InputError("Open some lines first.")
    return Source(document, document.lines)


def files_of(*sources: Source) -> list[Path]:
    return [source.document.path for source in sources if source.document.path]


class Tab(Form):
    """A form that works on the layer chosen in `lines`, and shows what it finds in `results`."""

    main_button: QPushButton

    def __init__(self, dock: Dock, lines: LayerChoice, results: Results) -> None:
        super().__init__()
        self.dock, self.lines, self.results = dock, lines, results
        self.viewer, self.jobs, self.overlays = dock.viewer, dock.jobs, Overlays(dock.viewer)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def show_whole(self) -> None:
        """Turn to 3D, unless an image is showing: a large tomogram would have to be read whole for that."""
        if not any(isinstance(each, Image) and each.visible for each in self.viewer.layers):
            self.viewer.dims.ndisplay = 3
