"""The Measure dock: measure a network, compare tracings, or tune the tracer."""

from typing import Any

from qtpy.QtWidgets import QTabBar

from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.empty import Invitation
from napari_mtcryo.gui.layers import LayerChoice, is_lines
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.measure.comparing import ComparingTab
from napari_mtcryo.gui.measure.measuring import MeasuringTab
from napari_mtcryo.gui.measure.results import Results
from napari_mtcryo.gui.measure.tuning import TuningTab
from napari_mtcryo.gui.together import tomogram_of
from napari_mtcryo.gui.widgets import Form


class MeasureDock(Dock):
    title = "Measure"
    invitation = Invitation("Open or trace some lines, and press Measure to get plots and a report.", "centrosome")

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.lines, self.results = LayerChoice(self.viewer, is_lines, "The lines to measure or judge."), Results(self)
        self.save_button = self.results.report_button
        self.measuring = MeasuringTab(self, self.lines, self.results)
        self.comparing = ComparingTab(self, self.lines, self.results)
        self.tuning = TuningTab(self, self.lines, self.results, self.comparing.options)
        # A QTabWidget would keep the height of its tallest page, and push the plot out of sight.
        self.tabs, self._pages = QTabBar(), [self.measuring, self.comparing, self.tuning]
        for title in ("Measure", "Compare", "Tune"):
            self.tabs.addTab(title)
        self.lay_out(Form(("Lines", self.lines)), self.tabs, *self._pages, self.results)
        self.tabs.currentChanged.connect(self._turn_to)
        self.lines.changed.connect(self._lines_changed)
        self.jobs.busy_changed.connect(self._enable)
        self.keep_on_canvas(self._chosen_with_tomogram, self.lines)
        self._turn_to(0)
        self._lines_changed()

    def take(self, layer: Any) -> None:
        self.lines.choose(layer)

    def _chosen_with_tomogram(self) -> tuple[Any, Any]:
        layer = self.lines.layer
        return None if layer is None else tomogram_of(self.viewer.layers, layer), layer

    def _turn_to(self, index: int) -> None:
        for k, page in enumerate(self._pages):
            page.setVisible(k == index)
        self.main_button = self._pages[index].main_button

    def _lines_changed(self) -> None:
        self.results.follow(document_of(self.lines.layer))
        self._enable()
        if not self.jobs.busy:
            self.jobs.say("" if self.lines.layer is None else f"Press {self.main_button.text()}.")

    def _enable(self, *_: object) -> None:
        self.empty.setVisible(self.lines.layer is None)
        for page in self._pages:
            page.setEnabled(self.lines.layer is not None and not self.jobs.busy)
        self.results.report_button.setEnabled(not self.results.isHidden() and not self.jobs.busy)
