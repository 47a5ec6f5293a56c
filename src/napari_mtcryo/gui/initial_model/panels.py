"""The tabs that show a run as it goes, and its result."""

import numpy as np
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QTabWidget

import pyqtgraph as pg  # isort: skip  (after qtpy, so that both use the same binding)

from napari_mtcryo import abinitio
from napari_mtcryo.core.symmetry import copies, point_group
from napari_mtcryo.gui.initial_model.gallery import Gallery
from napari_mtcryo.io.class_picture import side_by_side

_TEXT, _BLUE, _ORANGE = "#a0a6ad", "#4fa3e0", "#f0a040"  # legible on napari's dark and light themes


def _plot(canvas: pg.GraphicsLayoutWidget, row: int, label: str = "") -> pg.PlotItem:
    plot = canvas.addPlot(row, 0, enableMenu=False)
    plot.setMouseEnabled(False, False)
    plot.hideButtons()
    plot.setLabel("left", label, color=_TEXT)
    plot.getAxis("left").setWidth(62)
    for side in ("left", "bottom"):
        plot.getAxis(side).enableAutoSIPrefix(False)
        plot.getAxis(side).setTextPen(_TEXT)
    return plot


class Panels(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        traces, views = pg.GraphicsLayoutWidget(), pg.GraphicsLayoutWidget()
        self.log_posterior = _plot(traces, 0, "Log-posterior").plot(pen=pg.mkPen(_BLUE, width=2))
        sizes = _plot(traces, 1, "Atom size (Å)")
        sizes.setLabel("bottom", "Time (s)", color=_TEXT)
        self.atom_size = sizes.plot(pen=pg.mkPen(_ORANGE, width=2))

        disc, turn = _plot(views, 0), np.linspace(0, 2 * np.pi, 100)
        disc.showAxes(False)
        disc.setAspectLocked()
        for tilt in (30, 60, 90):
            radius = 2**0.5 * np.sin(np.radians(tilt) / 2)
            disc.plot(radius * np.cos(turn), radius * np.sin(turn), pen=pg.mkPen(_TEXT), antialias=True)
            label = pg.TextItem(f"{tilt}°", _TEXT, anchor=(0.5, 0.85))
            label.setPos(0, -radius)
            disc.addItem(label)
        self.views = disc.plot(pen=None, symbol="o", symbolSize=8, symbolBrush=_BLUE, symbolPen=None)
        self._disc = disc
        views.setToolTip(
            "Directions of view on an equal-area disc, with z in the middle and rings at 30°, 60° and 90°."
        )

        self.pairs = Gallery(choosable=False)
        self.pairs.setToolTip("Each class beside the map's projection, with the uncertainty of its pose.")
        self.starts = QTableWidget(0, 4, editTriggers=QTableWidget.EditTrigger.NoEditTriggers)
        self.starts.setHorizontalHeaderLabels(["From", "Log-post.", "Likeness", "Agrees"])
        self.starts.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.starts.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        for canvas in (traces, views):
            canvas.setBackground(None)
        for title, tab in {"Progress": traces, "Classes": self.pairs, "Views": views, "Starts": self.starts}.items():
            self.addTab(tab, title)
        self.setFixedHeight(290)

    def show_history(self, history: list[tuple[float, float, float]]) -> None:
        """Plot rows of seconds, log-posterior and atom size."""
        seconds, log_posterior, size = np.reshape(history, (-1, 3)).T
        self.log_posterior.setData(seconds, log_posterior)
        self.atom_size.setData(seconds, size)

    def show_model(self, model: "abinitio.InitialModel | None") -> None:
        """Show a result, or with None leave only the plots of progress open."""
        for tab in range(1, self.count()):
            self.setTabEnabled(tab, model is not None)
        if model is None:
            self.setCurrentIndex(0)
            return
        self.pairs.show_pictures(map(side_by_side, model.pairs), model.captions())
        z, y, x = copies(model.poses.rotations[:, 0], point_group(model.symmetry)).T
        scale = np.copysign(1, z) / np.sqrt(1 + np.abs(z))  # opposite views are the same view
        self.views.setData(x * scale, y * scale, symbolSize=8 if len(z) < 300 else 4)
        self._disc.setTitle(f"The views reach {model.coverage:.0%} of Fourier space", color=_TEXT, size="9pt")
        self.starts.setRowCount(len(model.starts))
        for row, start in enumerate(model.starts):
            verdict = "best" if row == 0 else "yes" if start.agrees else "no"
            for column, text in enumerate(
                [start.kind, f"{start.log_posterior:,.0f}", f"{start.likeness:.2f}", verdict]
            ):
                self.starts.setItem(row, column, QTableWidgetItem(text))
