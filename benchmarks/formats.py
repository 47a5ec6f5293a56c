"""Time reading and writing 30,000 lines of 40 points in each format, and opening a 16 GB tomogram.

The baselines are the libraries that one would otherwise call: pandas for CSV, numpy's savetxt and loadtxt for text
Amira, and imodmodel (on a tenth of the lines) for IMOD. Exits with 1 if a bar is missed.
"""

import logging
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import imodmodel
import mrcfile
import numpy as np
import pandas as pd

from napari_mtcryo import io
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume

COUNT, POINTS = 30_000, 40


def network():
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 12, (COUNT, 1, 3)) + rng.normal(0, 1, (COUNT, POINTS, 3))
    points = rng.uniform(0, 8000, (COUNT, 1, 3)) + np.cumsum(steps, axis=1)
    lines = Lines.from_packed(
        points.reshape(-1, 3),
        np.arange(COUNT + 1) * POINTS,
        point_attributes={"section": np.repeat(rng.integers(0, 20, 2 * COUNT), POINTS // 2)},
        attributes={"confidence": rng.random(COUNT), "label": rng.choice(["", "astral", "kinetochore"], COUNT)},
        end_attributes={"cut": rng.random((COUNT, 2)) < 0.3},
    )
    return io.on_tomogram(lines, Volume(np.broadcast_to(0, (4000, 4000, 4000)), 2.0), "spindle")


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def baselines(folder, lines):
    """Return the seconds that the usual library takes to write and to read."""
    table, text, model = pd.read_csv(folder / "CSV.csv"), folder / "points.txt", folder / "tenth.mod"
    io.write_lines(model, lines.take(np.arange(COUNT // 10)))
    return {
        "CSV": (seconds(table.to_csv, folder / "pandas.csv", index=False), seconds(pd.read_csv, folder / "CSV.csv")),
        "Amira text": (seconds(np.savetxt, text, lines.packed.points * 10, "%.3f"), seconds(np.loadtxt, text)),
        "IMOD": (
            10 * seconds(imodmodel.ImodModel.from_file(model).to_file, folder / "again.mod"),
            10 * seconds(imodmodel.ImodModel.from_file, model),
        ),
    }


def open_large(folder):
    with mrcfile.new_mmap(folder / "large.mrc", (1000, 4000, 4000), 0) as file:  # sparse, so it takes no disk
        file.voxel_size = 20
    tracemalloc.start()
    took = seconds(lambda: np.array(io.read_volume(folder / "large.mrc").data[500, :1000, :1000]))
    print(f"Opening a 16 GB MRC and reading 1 MB: {took:.3f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB")


def main():
    logging.disable(logging.WARNING)
    lines, times = network(), {}
    cases = {
        "CSV": (".csv", {}, 2),
        "Amira binary": (".am", {}, 2),
        "Amira text": (".am", {"amira_ascii": True}, 4),
        "IMOD": (".mod", {}, 2),
        "RELION, 20 nm": (".star", {"spacing_nm": 20}, np.inf),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case, (suffix, options, _) in cases.items():
            path = folder / (case + suffix)
            write = seconds(io.write_lines, path, lines, options=io.WriteOptions(**options))
            times[case] = write, seconds(io.read_lines, path)
        others = baselines(folder, lines)
        for case, (write, read) in times.items():
            ratios = np.divide(others.get(case, np.nan), (write, read))
            against = "" if case not in others else "  ({:.1f} and {:.1f} times the baseline's speed)".format(*ratios)
            print(f"{case:14} write {write:5.2f} s  read {read:5.2f} s{against}")
        open_large(folder)
    return int(any(max(times[case]) > bar for case, (*_, bar) in cases.items()))


if __name__ == "__main__":
    sys.exit(main())
