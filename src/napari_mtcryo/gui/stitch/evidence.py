"""What the review panel draws about one end: both tomograms' faces, and how its beliefs changed."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import Qt

from napari_mtcryo.core.volume import Volume
from napari_mtcryo.editing.views import mean_of_known, sample
from napari_mtcryo.gui.picture import Picture
from napari_mtcryo.gui.stitch.overlay import Mark
from napari_mtcryo.gui.widgets import tip
from napari_mtcryo.stitching import Stitching
from napari_mtcryo.stitching.picture import face_grid

import pyqtgraph as pg  # isort: skip  (after qtpy, so that both use the same binding)

_RULER_NM = np.linspace(-180, 180, 121)
CANDIDATE_COLOURS = ("#00ffff", "#ff6ad5", "#a6ff4d", "#b28dff", "#d9b38c", "#4db892", "#c0c0c0")
"""By rank."""


class FacePicture(Picture):
    """A tomogram just inside one face, in the common frame, with the end and its candidates ringed."""

    def __init__(self, top: bool) -> None:
        super().__init__("below" if top else "above")
        self._top = top
        self._shown: tuple[Stitching, int, Volume, Sequence[Mark]] | None = None
        self._rings = self.overlay(pg.ScatterPlotItem(size=34, pxMode=False, brush=None))
        self.setFixedHeight(150)
        self.setToolTip("The tomogram just inside this face, 360 nm wide, with the end and its candidates ringed.")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()

    def show_face(self, result: Stitching, section: int, volume: Volume | None, marks: Sequence[Mark]) -> None:
        """Show the face around the first of the marks, or nothing without a tomogram."""
        self.setVisible(volume is not None and len(marks) > 0)
        if volume is not None and marks:
            self._shown = result, section, volume, marks
            self.refresh()

    def paint(self) -> None:
        if self._shown:
            result, section, volume, marks = self._shown
            rings = np.array([mark.position_nm for mark in marks])
            values = mean_of_known(sample(volume, face_grid(result, section, self._top, rings[0], _RULER_NM)))
            down, across = ((at + _RULER_NM[0], at + _RULER_NM[-1]) for at in rings[0, 1:])
            self.show_image(values, across, down)
            self.box.setRange(xRange=across, yRange=down)
            self._rings.setData(rings[:, 2], rings[:, 1], pen=[pg.mkPen(mark.colour) for mark in marks])


class BeliefPlot(pg.PlotWidget):
    """The belief in each candidate, message by message. At a critical node the curves never settle."""

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.setFixedHeight(70)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setToolTip(tip(str(self.__doc__)))
        self.setLabel("left", "Belief")
        self.hideAxis("bottom")
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setYRange(0, 1, padding=0.15)
        self.getAxis("left").setTicks([[(0, "0"), (1, "1")]])
        self.curves = [self.plot(pen=pg.mkPen(colour, width=1)) for colour in CANDIDATE_COLOURS]
        self.hide()

    def show_beliefs(self, by_rank: Mapping[int, NDArray[np.float64]]) -> None:
        self.setVisible(any(len(beliefs) > 1 for beliefs in by_rank.values()))
        for rank, curve in enumerate(self.curves):
            curve.setData(by_rank.get(rank, []))
