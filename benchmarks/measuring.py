"""Time `mtcryo measure` and `mtcryo compare` on spindles of growing size: python benchmarks/measuring.py [LINES ...]

Each command runs in a process of its own, from file to finished report, beside a baseline in the same run.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
from scipy.spatial import cKDTree

from napari_mtcryo import analysis, io
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.simulate.networks import Aster, aster_network

COMMAND = "import sys; from napari_mtcryo.cli import main; sys.exit(main())"
READING = "import sys; from napari_mtcryo import io; io.read_lines(sys.argv[1])"


def spindle(count: int) -> Lines:
    """Return two asters and stray lines in 20 sections, with 92 labelled fibres. Larger ones are no more crowded."""
    scale = np.sqrt(count / 30_000)
    size = np.array([6000, 9000, 16_000]) * scale
    asters = [
        Aster(tuple(size * [0.45, 0.5, x]), tuple(scale * np.array([900, 1100, 1300])), lines=int(0.4 * count))
        for x in (0.2, 0.8)
    ]
    lines = aster_network(asters, tuple(size), strays=int(0.2 * count), step_nm=30)
    heights = np.linspace(0, size[0], 21)
    outlines = tuple(Outline.box((low, 0, 0), (high, *size[1:])) for low, high in pairwise(heights))
    middles = np.array([path[len(path) // 2] for path in lines.paths])
    labels = np.full(len(lines), "", "U9")
    for k, rows in enumerate(cKDTree(middles).query(middles[:92], 10)[1]):
        labels[rows] = f"fibre {k}"
    return replace(lines, outlines=outlines, attributes={"label": labels})


def flawed(lines: Lines) -> Lines:
    rng = np.random.default_rng(1)
    return Lines.from_paths(path + rng.normal(0, 2, 3) for path in lines.paths if rng.random() < 0.95)


def run(code: str, *arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak memory in GB of a Python process."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - began, peak / 1e9


def pointwise(found: Lines, reference: Lines) -> list[float]:
    """Return the missed and false shares as the thesis does: from points 1 nm apart, here in scipy's k-d tree."""
    ours, theirs = (np.vstack([resample(path, 1.0) for path in lines.paths]) for lines in (found, reference))
    nearest = (cKDTree(b).query(a, distance_upper_bound=10, workers=-1)[0] for a, b in ((theirs, ours), (ours, theirs)))
    return [float(np.mean(distances > 10)) for distances in nearest]


def against_pointwise(lines: Lines) -> None:
    found = flawed(lines)
    analysis.compare(found.take([0]), lines.take([0]))
    began = time.perf_counter()
    result = analysis.compare(found, lines).summary()
    ours, began = time.perf_counter() - began, time.perf_counter()
    missed, _ = pointwise(found, lines)
    theirs = time.perf_counter() - began
    print(
        f"compare of {len(lines):,} lines: {ours:.2f} s, {theirs / ours:.0f} times faster than points in a k-d tree "
        f"(missed {result['missed']:.4f} against {missed:.4f})"
    )


def main(counts: list[int]) -> None:
    with tempfile.TemporaryDirectory() as name:
        truth, found, folder = (Path(name) / each for each in ("truth.csv", "found.csv", "out"))
        io.write_lines(truth, small := spindle(2000))
        run(COMMAND, "measure", truth, "-o", folder)  # compiles the kernels, if need be
        against_pointwise(small)
        print(f"{'lines':>7} {'points':>10}  {'command':<22} {'s':>6} {'GB':>5} {'× reading':>10}")
        for count in counts:
            io.write_lines(truth, lines := spindle(count))
            io.write_lines(found, flawed(lines))
            reading, _ = run(READING, truth)
            for label, arguments in {
                "measure --centrosome": ("measure", truth, "--centrosome", "-o", folder),
                "compare -o": ("compare", found, truth, "-o", folder.with_name("errors")),
                "compare --consensus": ("compare", found, truth, "--consensus", found.with_stem("both")),
            }.items():
                seconds, gigabytes = run(COMMAND, *arguments)
                size = f"{len(lines):7,} {len(lines.packed.points):10,}"
                print(f"{size}  {label:<22} {seconds:6.1f} {gigabytes:5.2f} {seconds / reading:10.1f}", flush=True)


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [7500, 30_000])
