"""The Measure dock: measure a network, compare tracings, or tune the tracer."""

from typing import Any

from qtpy.QtWidgets import QFormLayout, QTabBar

from napari_mtcryo.gui.dock import Dock, LayerChoice
from napari_mtcryo.gui.measure.comparing import ComparingTab
from napari_mtcryo.gui.measure.measuring import MeasuringTab
from napari_mtcryo.gui.measure.results import Results
from napari_mtcryo.gui.measure.tab import is_tracing
from napari_mtcryo.gui.measure.tuning import TuningTab


class MeasureDock(Dock):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.lines, self.results = LayerChoice(self.viewer, is_tracing), Results(self)
        self.measuring = MeasuringTab(self, self.lines, self.results)
        self.comparing = ComparingTab(self, self.lines, self.results)
        self.tuning = TuningTab(self, self.lines, self.results, self.comparing.options)
        # A QTabWidget would keep the height of its tallest page, and push the plot out of sight.
        self.tabs, self._pages = QTabBar(), [self.measuring, self.comparing, self.tuning]
        for title in ("Measure", "Compare", "Tune"):
            self.tabs.addTab(title)
        choice = QFormLayout()
        choice.addRow("Lines", self.lines)
        self.column.addLayout(choice)
        for widget in (self.tabs, *self._pages, self.results):
            self.column.addWidget(widget)
        self.column.addStretch()
        self.tabs.currentChanged.connect(self._turn_to)
        self._turn_to(0)

    def _turn_to(self, index: int) -> None:
        for k, page in enumerate(self._pages):
            page.setVisible(k == index)
