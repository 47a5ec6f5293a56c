"""Time the Measure dock in a real window: python benchmarks/measuring_dock.py [LINES]

The baseline is the same work through Python, in the same run.
"""

import sys
import time
from collections.abc import Callable

import napari
import psutil
from measuring import flawed, spindle
from qtpy.QtWidgets import QApplication

from napari_mtcryo import analysis
from napari_mtcryo.gui.lines import show_lines
from napari_mtcryo.gui.measure.dock import MeasureDock


def timed(dock: MeasureDock, label: str, act: Callable[[], object]) -> float:
    """Print the time until the result is drawn, and the longest that the window did not answer."""
    began, longest, step = time.perf_counter(), 0.0, act
    while step is act or dock.jobs.busy:
        before = time.perf_counter()
        step()
        QApplication.processEvents()
        longest, step = max(longest, time.perf_counter() - before), QApplication.processEvents
        time.sleep(0.01)
    seconds, gigabytes = time.perf_counter() - began, psutil.Process().memory_info().rss / 1e9
    print(f"{label:<16} {seconds:5.2f} s, longest pause {longest:4.2f} s, {gigabytes:4.2f} GB", flush=True)
    return seconds


def main(count: int) -> None:
    lines, viewer = spindle(count), napari.Viewer()
    dock = viewer.window.add_plugin_dock_widget("napari-mtcryo", "Measure")[1]
    tab = dock.measuring
    timed(dock, "show the lines", lambda: show_lines(viewer, lines, "truth"))
    tab.centrosome.setChecked(True)
    seconds = timed(dock, "measure", tab.measure_button.click)
    began = time.perf_counter()
    analysis.measure(lines, analysis.MeasureParameters(centrosome=True))
    print(f"{'':<16} {seconds / (time.perf_counter() - began):5.2f} times as long as in Python")
    tab.colour.setCurrentIndex(tab.colour.findData("length_nm"))
    timed(dock, "colour", lambda: tab.colour.activated.emit(0))
    timed(dock, "pick a range", lambda: dock.results.view.picked.emit(500, 2000))
    timed(dock, "grow", lambda: tab.growth.setValue(300))
    show_lines(viewer, flawed(lines), "found")
    timed(dock, "compare", dock.comparing.compare_button.click)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30_000)
