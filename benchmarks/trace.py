"""Tracing a tomogram."""

from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from benchmarks.feature import Feature
from benchmarks.inputs import SEED, cached, mirrored, scratch, write_unbinned
from benchmarks.page import duration, gigabytes, table, times
from benchmarks.timing import command, seconds
from benchmarks.window import Window
from napari_mtcryo import io, tracing

DEPTH = 220


def mosaic(folder: Path, rows: int, columns: int) -> None:
    """Write a tomogram of 1.2 nm from one simulated tile."""
    from napari_mtcryo import simulate

    tile = simulate.tomogram(simulate.Specimen(seed=SEED, shape=(DEPTH // 2, 288, 264), tubes=48))[0].data
    shape = len(tile), rows // 2, columns // 2
    write_unbinned(folder / "tomogram.mrc", shape, (mirrored(plane, *shape[1:]) for plane in tile))


@cache
def _transforms_s_a_voxel() -> float:
    from scipy import fft

    values = np.random.default_rng(0).standard_normal((100, 500, 500), np.float32)
    pairs = [seconds(lambda: fft.irfftn(fft.rfftn(values, workers=-1), values.shape, workers=-1)) for _ in range(3)]
    return min(pairs) / values.size


def fft_floor_s(folder: Path) -> float:
    """Return the time of a forward and an inverse transform of each tomogram, binned by two, for 850 directions."""
    return 850 * _transforms_s_a_voxel() * sum(prod(io.read_volume(path).shape) for path in folder.glob("*.mrc")) / 8


class Trace(Feature):
    dock = "Trace"

    def inputs(self, scale: int) -> Path:
        return cached(mosaic, *(2 * round(side * scale**0.5) for side in (288, 318)))

    def baseline_s(self, given: Path, out: Path) -> float:
        return fft_floor_s(given)

    def in_python(self, given: Path, out: Path) -> None:
        result = tracing.trace(io.read_volume(given / "tomogram.mrc"), tracing.TraceParameters(device="cpu"))
        io.write_lines(out / "lines.csv", result.lines)

    def words(self, given: Path, out: Path, device: str = "cpu") -> list[object]:
        return ["trace", given / "tomogram.mrc", "-o", out / "lines.csv", "--device", device]

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        window.open(given / "tomogram.mrc")
        window.press(window.dock.main_button)
        window.expect(len(window.viewer.layers) > 1)


def _commands(cases: dict[str, tuple[Path, str]]) -> str:
    rows = []
    with scratch() as empty:
        for name, (given, device) in cases.items():
            command(*Trace().words(Trace().inputs(1), empty(), device))  # compiles
            cost = command(*Trace().words(given, empty(), device))
            speed = times(fft_floor_s(given) / cost.seconds)
            rows.append([name, duration(cost.seconds), duration(cost.cpu_s), speed, gigabytes(cost.peak_gb)])
    return table(["`mtcryo trace`", "time", "CPU time", "speed against the floor", "peak memory"], rows)


def huge() -> str:
    return _commands({"0.8 GB": (Trace().inputs(10), "cpu"), "15 GB": (cached(mosaic, 8100, 8420), "cpu")})


def on_gpu() -> str:
    return _commands({f"0.8 GB on the {device.upper()}": (Trace().inputs(10), device) for device in ("gpu", "cpu")})
