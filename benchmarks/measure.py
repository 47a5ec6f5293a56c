"""Measuring a network with its centrosomes."""

from pathlib import Path

from benchmarks.convert import plain_reading_s
from benchmarks.feature import Feature
from benchmarks.inputs import cached, spindle
from benchmarks.timing import seconds
from benchmarks.window import Window
from napari_mtcryo import analysis, io


class Measure(Feature):
    dock = "Measure"

    def inputs(self, scale: int) -> Path:
        return cached(spindle, 3000 * scale)

    def baseline_s(self, given: Path, out: Path) -> float:
        """Time reading, and finding each point's nearest neighbours in scipy's k-d tree, as spacings need."""
        from scipy.spatial import KDTree

        points = io.read_lines(given / "truth.csv").packed.points
        return plain_reading_s(given / "truth.csv") + seconds(lambda: KDTree(points).query(points, 8, workers=-1))

    def in_python(self, given: Path, out: Path) -> None:
        from napari_mtcryo.workflows.measure import measure_file

        measure_file(given / "truth.csv", out, analysis.MeasureParameters(centrosome=True))

    def words(self, given: Path, out: Path) -> list[object]:
        return ["measure", given / "truth.csv", "--centrosome", "-o", out]

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        window.open(given / "truth.csv")
        window.dock.measuring.centrosome.setChecked(True)
        window.press(window.dock.measuring.main_button)
        window.expect(len(window.viewer.layers) > 1)
