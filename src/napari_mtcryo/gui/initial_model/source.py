"""The choice of classes: a stack's layer, its pixel size, and a gallery."""

from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QLabel, QLineEdit, QPushButton

from napari_mtcryo.core import limits
from napari_mtcryo.core.classes import BOX_RANGE, ClassAverages
from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.gui.initial_model.gallery import Gallery
from napari_mtcryo.gui.layers import LayerChoice, is_tomogram
from napari_mtcryo.gui.volumes import place_layer, typed_size, volume_of
from napari_mtcryo.gui.widgets import Form, column, row
from napari_mtcryo.io.class_picture import grey
from napari_mtcryo.io.class_stacks import ClassFile, image_names

CLASS_FILE = "mtcryo_class_file"
"""The key of a layer's metadata under which the `ClassFile` lies that the dock opened it from."""

_CAPTIONS = {"junk": "junk", "empty": "empty", "only noise": "noise", "not finite": "NaN"}


def _is_stack(layer: Any) -> bool:
    """Pyramids and lazy arrays are tomograms, whose every slice the gallery would have to read."""
    if not is_tomogram(layer) or not isinstance(layer.data, np.ndarray):
        return False
    count, height, width = layer.data.shape
    return height == width and BOX_RANGE[0] <= width <= BOX_RANGE[1] and count <= limits.CLASSES.most


class ClassChoice(Form):
    """The stack and its pixel size. `page` holds the gallery, and is laid out elsewhere."""

    def __init__(self, viewer: Any, open_button: QPushButton) -> None:
        super().__init__()
        self._viewer = viewer
        self.stack = LayerChoice(viewer, _is_stack, "The stack of class averages.")
        self.pixel_size = QLineEdit(toolTip="The size of a pixel in Å. Leave it empty to use the layer's own.")
        self.gallery = Gallery(choosable=True, tooltip="Click a class to leave it out, or to take it in again.")
        self.all_button = QPushButton("All", toolTip="Take in every class.")
        self.none_button, self._count = QPushButton("None", toolTip="Leave out every class."), QLabel()
        self.add(("Classes", row(self.stack, open_button)), ("Pixel size (Å)", self.pixel_size))
        self.page = column(self.gallery, row(self._count, self.all_button, self.none_button))
        self.all_button.clicked.connect(self.gallery.selectAll)
        self.none_button.clicked.connect(self.gallery.clearSelection)
        self.gallery.itemSelectionChanged.connect(self._recount)
        self._shown: Any = None
        self._recount()

    def _recount(self) -> None:
        self._count.setText(f"{len(self.gallery.chosen)} of {self.gallery.count()} chosen")

    def show_stack(self) -> None:
        """Fill the gallery from the chosen stack, unless that has been done."""
        if (layer := self.stack.layer) is self._shown:
            return
        self._shown = layer
        self.gallery.clear()
        self.pixel_size.setPlaceholderText("")
        if layer is not None:
            images = layer.data
            step = max(images.shape[1] // 96, 1)
            pictures = (grey(images[number, ::step, ::step]) for number in range(images.shape[0]))
            self.gallery.show_pictures(pictures, map(str, range(1, images.shape[0] + 1)))
            self.gallery.selectAll()
            self.pixel_size.clear()
            try:
                self.pixel_size.setPlaceholderText(f"{10 * volume_of(layer).voxel_size_nm[2]:.4g}")
            except InputError:
                self.pixel_size.setPlaceholderText("needed")
        self._recount()

    def mark(self, set_aside: dict[int, str]) -> None:
        """Say below each class that a run has set aside why it did."""
        for number in range(self.gallery.count()):
            reason = _CAPTIONS.get(set_aside.get(number, ""), "")
            self.gallery.item(number).setText(f"{number + 1} {reason}".strip())

    def typed_angstrom(self) -> float | None:
        text = self.pixel_size.text().strip()
        return typed_size(text, "pixel size", "Å") if text else None

    def classes(self) -> tuple[ClassAverages, list[str], list[Path]]:
        """Return the whole stack, RELION's names of its images if it has a file, and the files behind it."""
        layer, typed = self.stack.layer, self.typed_angstrom()
        try:
            volume = volume_of(layer, None if typed is None else typed / 10)
        except MissingVoxelSize:
            raise MissingVoxelSize(
                "These classes do not state their pixel size. Fill it in, then press Build."
            ) from None
        opened: ClassFile | None = layer.metadata.get(CLASS_FILE)
        shares = opened.content.shares if opened and isinstance(opened.content, ClassAverages) else None
        classes = ClassAverages(volume.data, float(np.ravel(volume.voxel_size_nm)[2]), shares)
        if typed is not None:  # napari shows the model beside the stack only if both have units
            place_layer(layer, volume)
            self._viewer.dims.set_point(self._viewer.dims.ndim - 3, volume.origin_nm[0])
            self._viewer.reset_view()
            self.pixel_size.setPlaceholderText(f"{typed:.4g}")
        if opened:
            return classes, opened.names, opened.files
        path = layer.source.path
        return (classes, image_names(path, len(classes)), [Path(path)]) if path else (classes, [], [])
