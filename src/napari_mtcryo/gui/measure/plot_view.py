"""One plot, on which a range can be picked by dragging."""

from itertools import cycle
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor

import pyqtgraph as pg  # isort: skip  (after qtpy, so that both use the same binding)

from napari_mtcryo.core.findings import SERIES_COLOURS, Plot
from napari_mtcryo.gui.theme import Themed, ink_axes


class _PickingBox(pg.ViewBox):
    """Dragging picks a range of x instead of panning, and a click drops it."""

    dragged = Signal(float, float, bool)
    clicked = Signal()

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            ends = sorted(self.mapSceneToView(at).x() for at in (event.buttonDownScenePos(), event.scenePos()))
            self.dragged.emit(*ends, event.isFinish())

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self.clicked.emit()


class PlotView(pg.PlotWidget, Themed):
    picked = Signal(float, float)
    dropped = Signal()

    def __init__(self) -> None:
        box = _PickingBox(enableMouse=False, enableMenu=False)
        super().__init__(viewBox=box, enableMenu=False)
        self.setFixedHeight(230)
        self.setToolTip("Where the plot counts lines, drag across it to select those in that range.")
        self._plot: Plot | None = None
        self._ink = "#808890"
        self.hideButtons()
        self._legend = self.addLegend(offset=(-2, 2), verSpacing=-6)
        self._range = pg.LinearRegionItem(movable=False, brush=(230, 190, 0, 60), pen=(200, 160, 0, 200))
        self._can_pick = False
        box.dragged.connect(self._dragged)
        box.clicked.connect(self._clicked)

    def restyle(self, ink: str, paper: str) -> None:
        self.setBackground(paper)
        self._ink = ink
        ink_axes(self, ink)
        self._legend.setLabelTextColor(ink)
        if self._plot:
            self.show_plot(self._plot)

    def show_plot(self, plot: Plot) -> None:
        self._plot, on_dark = plot, QColor(self._ink).lightness() > 127
        self.plotItem.clear()
        self._can_pick = plot.spans is not None
        for (name, values), colour in zip(plot.series.items(), SERIES_COLOURS):
            pen, shade = pg.mkPen(QColor(colour).lighter(125 if on_dark else 90), width=2), pg.mkBrush(colour + "30")
            x, y = plot.x, np.asarray(values, float)
            if plot.is_histogram:
                x, y = np.repeat(x, 2)[1:-1], np.repeat(y, 2)
            fill = {"fillLevel": 0, "brush": shade} if plot.is_histogram and np.isfinite(y).all() else {}
            self.plotItem.plot(x, y, pen=pen, name=name, connect="finite", antialias=True, **fill)
        dashes = pg.mkPen(self._ink, style=Qt.PenStyle.DashLine)
        for (name, at), edge in zip(plot.marks.items(), cycle((1, 0))):  # labels of close marks face away
            label = {"position": 0.5, "color": self._ink, "rotateAxis": (1, 0), "anchors": [(0.5, edge)] * 2}
            self.addItem(pg.InfiniteLine(at, pen=dashes, label=name, labelOpts=label))
        self._legend.setVisible(len(plot.series) > 1)
        for side, text in (("bottom", plot.x_label), ("left", plot.y_label)):
            self.setLabel(side, text, color=self._ink)
            self.getAxis(side).resizeEvent()  # only this centres a new label
        top = max(np.nan_to_num(values).max() for values in plot.series.values())
        room = 1.1 + 0.15 * len(plot.series) * (len(plot.series) > 1)  # for the legend
        self.setRange(xRange=(plot.x[0], plot.x[-1]), yRange=(0, room * top or 1), padding=0.02)
        self._range.hide()
        self.addItem(self._range, ignoreBounds=True)

    def _dragged(self, low: float, high: float, finished: bool) -> None:
        if self._can_pick:
            self._range.setRegion((low, high))
            self._range.show()
            if finished:
                self.picked.emit(low, high)

    def _clicked(self) -> None:
        if self._range.isVisible():
            self._range.hide()
            self.dropped.emit()
