"""The current line unfolded, and its cross-section at the pointer."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import arc_length, at_arc
from napari_mtcryo.editing import cross_section, unfold
from napari_mtcryo.editing.views import Unfolded
from napari_mtcryo.gui.actions import CTRL
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.tools import Target, use_tool
from napari_mtcryo.gui.lines import Hit
from napari_mtcryo.gui.picture import CYAN, YELLOW, Picture

_RAIL_NM = 24.0
"""The line is marked by two rails this far to either side, which leave the tube itself clear."""
_SECTION_NM = 80.0
_COARSEST_PX_NM = 3.0
"""A line too long to fit at this scale, at which its walls can still be seen, is shown around the pointer."""


class UnfoldedView(Picture):
    def __init__(self, editor: Editor) -> None:
        super().__init__("")
        self._editor = editor
        self.unfolded: Unfolded | None = None
        self._shown: Any = None
        self._rails = self.overlay(pg.PlotCurveItem(connect="pairs"))
        self.slider = self.overlay(pg.InfiniteLine(movable=True, pen=CYAN, span=(0, 1)))
        self.slider.sigDragged.connect(lambda: self._slide(self.slider.value(), fly=False))
        self.slider.sigPositionChangeFinished.connect(lambda: self._slide(self.slider.value(), fly=True))
        self.box.setMouseEnabled(y=False)
        self.setToolTip(
            "Click or drag the cyan bar to move along the line.\n"
            f"Shift-click shortens the line to there, and {CTRL}-click splits it.\n"
            "The tools work here too. The wheel zooms, and a drag slides the picture."
        )
        self.clicked.connect(self._use)
        editor.tomogram_chosen.connect(lambda: self._show_nothing(""))
        for signal in (editor.hand_changed, editor.pointer_moved, editor.tomogram_chosen):
            signal.connect(self.refresh)

    def paint(self) -> None:
        editor, path = self._editor, self._editor.path
        if path is None:
            return self._show_nothing("Select a line to see it unfolded.")
        if path is not self._shown:
            try:
                self.unfolded = unfolded = unfold(editor.volume(), path)
            except InputError as error:
                return self._show_nothing(str(error))
            self._shown, length = path, arc_length(path)[-1]
            self.show_image(unfolded.image, unfolded.arcs_nm[[0, -1]], unfolded.offsets_nm[[0, -1]])
            pen = pg.mkPen(YELLOW + "a0") if editor.proposal_nm is None else pg.mkPen(CYAN, style=Qt.PenStyle.DashLine)
            self._rails.setData([0, length, 0, length], np.repeat([-_RAIL_NM, _RAIL_NM], 2), pen=pen, connect="pairs")
            name = f"Line {editor.selection[-1]}" if editor.proposal_nm is None else "Proposed"
            self.caption.setText(f"{name}, {length:.0f} nm")
            self.slider.setBounds((0, length))
            self.box.autoRange()
            left, right = self.box.viewRange()[0]
            self.box.scaleBy(2 * [min(_COARSEST_PX_NM * self.width() / (right - left), 1)])
        self.slider.show()
        if not self.slider.moving:
            self.slider.setValue(arc := editor.arc_nm)
            left, right = self.box.viewRange()[0]
            if not left <= arc <= right:
                self.box.translateBy(x=arc - (left + right) / 2)

    def _show_nothing(self, why: str) -> None:
        self.unfolded, self._shown = None, None
        self.image.clear()
        self._rails.clear()
        self.slider.hide()
        self.caption.setText(why)

    def _slide(self, arc_nm: float, fly: bool) -> None:
        if (path := self._editor.path) is not None:
            self._editor.point_at(at_arc(path, arc_nm), fly)

    def _use(self, arc_nm: float, offset_nm: float, modifiers: Any) -> None:
        editor, tool = self._editor, self._editor.tool
        if self.unfolded is None or editor.path is None:
            return
        if modifiers & Qt.KeyboardModifier.ShiftModifier:
            tool = "shorten"
        elif modifiers & Qt.KeyboardModifier.ControlModifier:
            tool = "split"
        if tool == "select":
            return self._slide(arc_nm, fly=True)
        on_line = at_arc(editor.path, arc_nm)
        # A proposal runs through the lines in question, so a click on it means the one that passes there.
        hit = Hit(line, on_line) if (line := editor.selected_near(on_line)) is not None else None
        use_tool(editor, Target(hit, self.unfolded.position(arc_nm, offset_nm)), tool)


class CrossSectionView(Picture):
    def __init__(self, editor: Editor) -> None:
        super().__init__("Cross-section")
        self._editor = editor
        self.box.invertY(False)
        self.box.setMouseEnabled(False, False)
        self.overlay(pg.ScatterPlotItem([0], [0], symbol="+", size=9, pen=None, brush=CYAN))
        self.setToolTip(
            "Across the line at the pointer, averaged over 30 nm. z is up.\nThe wheel slides along the line."
        )
        for signal in (editor.hand_changed, editor.pointer_moved, editor.tomogram_chosen):
            signal.connect(self.refresh)

    def paint(self) -> None:
        editor, edges = self._editor, (-_SECTION_NM / 2, _SECTION_NM / 2)
        self.image.clear()
        try:
            if (path := editor.path) is not None:
                self.show_image(cross_section(editor.volume(), path, editor.arc_nm, _SECTION_NM), edges, edges)
        except InputError:  # The unfolded view says why.
            pass
        self.box.setRange(xRange=edges, yRange=edges)

    def wheelEvent(self, event: Any) -> None:
        if (path := self._editor.path) is not None:
            self._editor.point_at(at_arc(path, self._editor.arc_nm + event.angleDelta().y() / 24))
