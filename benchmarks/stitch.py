"""Stitching serial sections."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.convert import plain_reading_s
from benchmarks.feature import Feature
from benchmarks.inputs import SEED, cached, scratch
from benchmarks.page import duration, gigabytes, table, times
from benchmarks.timing import command, seconds
from benchmarks.window import Window
from napari_mtcryo import io, stitching


def sections(folder: Path, count: int, tubes: int) -> None:
    """Write damaged sections of bundles, and where their upper and lower ends truly lie."""
    from napari_mtcryo.simulate.sections import Series, serial_sections

    network = serial_sections(Series(seed=SEED, sections=count, tubes=tubes, width_nm=185 * tubes**0.5))
    for k, (lines, true) in enumerate(zip(network.sections, network.true_sections)):
        io.write_lines(folder / f"s{k:02}.csv", lines)
        ends = np.array([path[[path[:, 0].argmin(), path[:, 0].argmax()]] for path in true.paths])
        np.save(folder / f"s{k:02}.npy", ends)


def _files(given: Path) -> list[Path]:
    return sorted(given.glob("*.csv"))


class Stitch(Feature):
    dock = "Stitch"

    def inputs(self, scale: int) -> Path:
        return cached(sections, 4, 520 * scale)

    def baseline_s(self, given: Path, out: Path) -> float:
        """Time reading, and scipy's dense assignment on distances alone, with the true registration given."""
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        lower, upper = next(pairwise(map(np.load, sorted(given.glob("*.npy")))))
        first = seconds(lambda: linear_sum_assignment(cdist(lower[:, 1], upper[:, 0])))
        return plain_reading_s(*_files(given)) + first * (len(_files(given)) - 1)

    def in_python(self, given: Path, out: Path) -> None:
        io.write_lines(out / "all.csv", stitching.stitch(list(map(io.read_lines, _files(given)))).lines)

    def words(self, given: Path, out: Path) -> list[object]:
        return ["stitch", *_files(given), "-o", out / "all.csv"]

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        window.open(*_files(given))
        window.press(window.dock.main_button)
        window.expect(window.dock.session.result is not None)


def tall() -> str:
    given = cached(sections, 30, 3000)
    with scratch() as empty:
        command(*Stitch().words(Stitch().inputs(1), empty()))  # compiles
        cost, baseline_s = command(*Stitch().words(given, empty())), Stitch().baseline_s(given, empty())
    count = sum(len(np.load(path)) for path in given.glob("*.npy"))
    row = f"{count:,} lines", duration(cost.seconds), times(baseline_s / cost.seconds), gigabytes(cost.peak_gb)
    return table(["`mtcryo stitch` on 30 sections", "time", "speed against the baseline", "peak memory"], [row])
