"""Comparing two tracings."""

from pathlib import Path

import numpy as np

from benchmarks.feature import Feature
from benchmarks.inputs import cached, spindle
from benchmarks.timing import seconds
from benchmarks.window import Window
from napari_mtcryo import io
from napari_mtcryo.core.geometry import resample

_SAMPLED_LINES = 600


class Compare(Feature):
    dock = "Measure"

    def inputs(self, scale: int) -> Path:
        return cached(spindle, 3000 * scale)

    def baseline_s(self, given: Path, out: Path) -> float:
        """Time the thesis's method, points 1 nm apart, in scipy's k-d tree. It is scaled up from the first lines."""
        from scipy.spatial import KDTree

        def pointwise() -> None:
            first, second = (np.vstack([resample(path, 1.0) for path in each.paths[:_SAMPLED_LINES]]) for each in sets)
            KDTree(first).query(second, distance_upper_bound=10, workers=-1)
            KDTree(second).query(first, distance_upper_bound=10, workers=-1)

        sets = [io.read_lines(given / name) for name in ("found.csv", "truth.csv")]
        return seconds(pointwise) * len(sets[0]) / _SAMPLED_LINES

    def in_python(self, given: Path, out: Path) -> None:
        from napari_mtcryo.workflows.compare import compare_files

        compare_files(given / "found.csv", [given / "truth.csv"], out)

    def words(self, given: Path, out: Path) -> list[object]:
        return ["compare", given / "found.csv", given / "truth.csv", "-o", out]

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        window.open(given / "truth.csv", given / "found.csv")
        window.press(window.dock.comparing.main_button)
        window.expect(len(window.viewer.layers) > 2)
