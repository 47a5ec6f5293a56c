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


def one_interface() -> str:
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    def answer(result: stitching.Stitching, question: stitching.Question) -> None:
        stitching.questions(result.decide(result.decision("no partner", question.end)), 200)

    rows = []
    for tubes in (100, 1080, 5400, 21600):  # the first only loads the kernels
        given = cached(sections, 2, tubes)
        lines, found = list(map(io.read_lines, _files(given))), []
        taken = seconds(lambda lines=lines, found=found: found.append(stitching.stitch(lines)) or found[0].links)
        ends = int((found[0].interfaces[0].registration.meeting.lower.chance > 0.5).sum())
        slowest = max((seconds(answer, found[0], each) for each in stitching.questions(found[0], 10)), default=0)
        speed = "not run"
        if tubes < 10_000:
            lower, upper = map(np.load, sorted(given.glob("*.npy")))
            speed = times(seconds(lambda a=lower, b=upper: linear_sum_assignment(cdist(a[:, 1], b[:, 0]))) / taken)
        rows.append([f"{ends:,}", duration(taken), duration(1000 * taken / ends), speed, duration(slowest)])
    headings = "ends a face", "from lines to links", "for 1,000 ends", "speed against that assignment", "slowest answer"
    return table(headings, rows[1:])
