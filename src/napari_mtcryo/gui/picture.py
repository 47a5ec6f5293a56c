"""A grey picture in nanometres, with things drawn over it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QRectF, Qt, QTimer, Signal

import pyqtgraph as pg  # isort: skip  (after qtpy, so that both use the same binding)

Span = tuple[float, float] | NDArray[np.float64]
YELLOW, CYAN = "#ffff00", "#00ffff"


class Picture(pg.GraphicsView):
    """It is painted by `paint`, at most once for each turn of the event loop, and only while it can be seen."""

    clicked = Signal(float, float, object)
    """The two coordinates of a left click, and Qt's keyboard modifiers."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0.0)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.caption = pg.TextItem(title, color="w", fill=(0, 0, 0, 130))
        self.caption.setParentItem(self.box)
        self.setCentralItem(self.box)
        self.box.addItem(self.image)
        self.setMinimumSize(120, 120)
        self.scene().sigMouseClicked.connect(self._clicked)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._paint_if_seen)

    def paint(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        self._soon.start()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.refresh()

    def show_image(self, values: NDArray[np.float32], across: Span, down: Span) -> None:
        """Show values whose outer pixels' centres lie at these coordinates, with the contrast stretched."""
        known = values[np.isfinite(values)]
        low, high = np.percentile(known[:: len(known) // 20_000 | 1], [0.5, 99.5]) if len(known) else (0, 1)
        grey = np.nan_to_num((values - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
        self.image.setImage(grey, levels=(0, 255))
        (left, right), (top, bottom) = across, down
        width, height = (right - left) / (values.shape[1] - 1), (bottom - top) / (values.shape[0] - 1)
        self.image.setRect(QRectF(left - width / 2, top - height / 2, right - left + width, bottom - top + height))

    def overlay(self, item: Any) -> Any:
        self.box.addItem(item, ignoreBounds=True)
        return item

    def _paint_if_seen(self) -> None:
        if self.isVisible():
            self.paint()

    def _clicked(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            at = self.box.mapSceneToView(event.scenePos())
            self.clicked.emit(at.x(), at.y(), event.modifiers())
