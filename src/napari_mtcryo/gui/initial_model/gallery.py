"""A grid of small grey pictures with captions."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

_HEIGHT = 66


class Gallery(QListWidget):
    """In a gallery that is `choosable`, a click takes a picture in or leaves it out."""

    def __init__(self, choosable: bool, tooltip: str) -> None:
        super().__init__(toolTip=tooltip)
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setMovement(QListWidget.Movement.Static)
        self.setSelectionMode(
            QListWidget.SelectionMode.MultiSelection if choosable else QListWidget.SelectionMode.NoSelection
        )
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSpacing(1)
        self._choosable = choosable

    def show_pictures(self, pictures: Iterable[NDArray[np.uint8]], captions: Iterable[str]) -> None:
        self.clear()
        for picture, caption in zip(pictures, captions):
            icon = QIcon()
            icon.addPixmap(_pixmap(picture // 3 if self._choosable else picture), QIcon.Mode.Normal)
            icon.addPixmap(_pixmap(picture), QIcon.Mode.Selected)
            self.setIconSize(QSize(_HEIGHT * picture.shape[1] // len(picture), _HEIGHT))
            self.addItem(QListWidgetItem(icon, caption))

    @property
    def chosen(self) -> list[int]:
        return sorted(index.row() for index in self.selectedIndexes())


def _pixmap(picture: NDArray[np.uint8]) -> QPixmap:
    (height, width), data = picture.shape, picture.tobytes()
    image = QImage(data, width, height, width, QImage.Format.Format_Grayscale8).copy()
    return QPixmap.fromImage(image.scaledToHeight(_HEIGHT, Qt.TransformationMode.SmoothTransformation))
