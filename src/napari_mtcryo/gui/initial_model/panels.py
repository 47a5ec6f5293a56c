"""The tabs that show a run as it goes, and its result."""

import numpy as np
from qtpy.QtWidgets import QHeaderView, QSizePolicy, QTableWidget, QTableWidgetItem, QTabWidget, QWidget

import pyqtgraph as pg  # isort: skip  (after qtpy, so that both use the same binding)

from napari_mtcryo import abinitio
from napari_mtcryo.core.symmetry import copies, point_group
from napari_mtcryo.gui.initial_model.gallery import Gallery
from napari_mtcryo.gui.theme import Themed, ink_axes
from napari_mtcryo.gui.widgets import column, plain_label
from napari_mtcryo.io.class_picture import side_by_side

_GREY, _BLUE, _ORANGE = "#808890", "#3d8fd0", "#d88420"  # legible on napari's dark and light themes


def _plot(canvas: pg.GraphicsLayoutWidget, row: int, label: str = "") -> pg.PlotItem:
    plot = canvas.addPlot(row, 0, enableMenu=False)
    plot.setMouseEnabled(False, False)
    plot.hideButtons()
    plot.setLabel("left", label)
    plot.getAxis("left").setWidth(62)
    return plot


class Panels(QTabWidget, Themed):
    def __init__(self, classes: QWidget) -> None:
        super().__init__()
        traces, views = pg.GraphicsLayoutWidget(), pg.GraphicsLayoutWidget()
        traces.setToolTip("Both curves level off as the model settles. Sizes are in Å, and time in s.")
        fits, sizes = self._curves = _plot(traces, 0, "Log-posterior"), _plot(traces, 1, "Atom size (Å)")
        self.log_posterior = fits.plot(pen=pg.mkPen(_BLUE, width=2))
        sizes.setLabel("bottom", "Time (s)")
        self.atom_size = sizes.plot(pen=pg.mkPen(_ORANGE, width=2))

        disc, turn = _plot(views, 0), np.linspace(0, 2 * np.pi, 100)
        disc.showAxes(False)
        disc.setAspectLocked()
        for tilt in (30, 60, 90):
            radius = 2**0.5 * np.sin(np.radians(tilt) / 2)
            disc.plot(radius * np.cos(turn), radius * np.sin(turn), pen=pg.mkPen(_GREY), antialias=True)
            label = pg.TextItem(f"{tilt}°", anchor=(0.5, 0.85))
            label.setPos(0, -radius)
            disc.addItem(label)
        self.views = disc.plot(pen=None, symbol="o", symbolSize=8, symbolBrush=_BLUE, symbolPen=None)
        self._disc, self._coverage = disc, plain_label()
        self._coverage.setWordWrap(False)  # else Qt gives the page the plot's preferred height, which does not fit
        views.setToolTip(
            "Directions of view on an equal-area disc,\nwith z in the middle and rings at 30°, 60° and 90°."
        )

        self.pairs = Gallery(False, "Each class beside the map's projection,\nwith the uncertainty of its pose in °.")
        self.starts = QTableWidget(0, 4, editTriggers=QTableWidget.EditTrigger.NoEditTriggers)
        self.starts.setToolTip("The independent starts, best first. Trust a map that several agree on.")
        self.starts.setHorizontalHeaderLabels(["From", "Log-post.", "Likeness", "Agrees"])
        self.starts.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.starts.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.progress = traces
        pages = {"Classes": classes, "Progress": traces, "Fit": self.pairs, "Views": column(self._coverage, views)}
        for title, page in (pages | {"Starts": self.starts}).items():
            self.addTab(page, title)
        self.setMinimumHeight(260)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)

    def restyle(self, ink: str, paper: str) -> None:
        for canvas in self.findChildren(pg.GraphicsLayoutWidget):
            canvas.setBackground(paper)
        for plot in self._curves:
            ink_axes(plot, ink)
        for item in self._disc.items:
            if isinstance(item, pg.TextItem):
                item.setColor(ink)

    def show_history(self, history: list[tuple[float, float, float]]) -> None:
        """Plot rows of seconds, log-posterior and atom size."""
        seconds, log_posterior, size = np.reshape(history, (-1, 3)).T
        self.log_posterior.setData(seconds, log_posterior)
        self.atom_size.setData(seconds, size)

    def show_model(self, model: "abinitio.InitialModel | None") -> None:
        """Show a result, or with None leave only the classes and the plots of progress open."""
        for tab in range(2, self.count()):
            self.setTabEnabled(tab, model is not None)
        if model is None:
            return
        self.pairs.show_pictures(map(side_by_side, model.pairs), model.captions())
        z, y, x = copies(model.poses.rotations[:, 0], point_group(model.symmetry)).T
        scale = np.copysign(1, z) / np.sqrt(1 + np.abs(z))  # opposite views are the same view
        self.views.setData(x * scale, y * scale, symbolSize=8 if len(z) < 300 else 4)
        self._coverage.setText(f"The views reach {model.coverage:.0%} of Fourier space.")
        self.starts.setRowCount(len(model.starts))
        for row, start in enumerate(model.starts):
            verdict = "best" if row == 0 else "yes" if start.agrees else "no"
            for place, text in enumerate([start.kind, f"{start.log_posterior:,.0f}", f"{start.likeness:.2f}", verdict]):
                self.starts.setItem(row, place, QTableWidgetItem(text))
