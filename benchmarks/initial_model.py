"""Building an initial model, and aligning two maps."""

import time
from dataclasses import replace
from pathlib import Path

import mrcfile
import numpy as np

from benchmarks.feature import Feature
from benchmarks.inputs import SEED, cached, scratch
from benchmarks.page import duration, gigabytes, table, times
from benchmarks.timing import command, fresh_process, seconds
from benchmarks.window import Window
from napari_mtcryo import abinitio, io

_PAPER_ATOMS, _PAPER_STEPS, _PAPER_POINTS, _PAPER_PIXELS = 2000, 5000, 10_000, 50


def classes(folder: Path, count: int, size: int, snr: int) -> None:
    from napari_mtcryo.simulate.classes import class_averages, protein

    averages, _ = class_averages(protein(SEED), count, size, snr, seed=SEED)
    mrcfile.write(folder / "classes.mrcs", averages.images, voxel_size=10 * averages.pixel_size_nm)


class InitialModel(Feature):
    dock = "Initial model"

    def inputs(self, scale: int) -> Path:
        return cached(classes, 18 * scale, 72, 2)

    def baseline_s(self, given: Path, out: Path) -> float:
        """Time only the assignments of the paper's refinement, in numpy. It is scaled up from three images."""
        from napari_mtcryo.simulate.classes import class_averages, protein

        rng, clean = np.random.default_rng(0), class_averages(protein(SEED), 3, _PAPER_PIXELS, 1e9)[0].images.clip(0)
        began = time.perf_counter()
        for image in clean:
            counts = np.rint(image * _PAPER_POINTS / image.sum()).astype(int)
            apart = np.arange(_PAPER_PIXELS)[:, None] - rng.normal(25, 6, (2, 1, _PAPER_ATOMS))
            (y, x), (rows, columns) = np.exp(-0.5 * apart.clip(-9, 9) ** 2), np.nonzero(counts)
            chances = y[rows] * x[columns]
            rng.multinomial(counts[rows, columns], chances / chances.sum(1, keepdims=True))
        return (time.perf_counter() - began) / 3 * len(mrcfile.read(given / "classes.mrcs")) * _PAPER_STEPS

    def in_python(self, given: Path, out: Path) -> None:
        from napari_mtcryo.workflows.initial_model import initial_model_file

        initial_model_file(given / "classes.mrcs", out)

    def words(self, given: Path, out: Path) -> list[object]:
        return ["initial-model", given / "classes.mrcs", "-o", out]

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        window.open(given / "classes.mrcs")
        window.press(window.dock.main_button)
        window.expect(window.dock.model is not None)


def maps(folder: Path, size: int) -> None:
    from scipy.spatial.transform import Rotation

    from napari_mtcryo.simulate.classes import protein

    atoms = protein(SEED)
    moved = replace(atoms, positions_nm=Rotation.random(rng=SEED).apply(-atoms.positions_nm) + 0.7)
    for name, each in (("reference.mrc", atoms), ("moving.mrc", moved)):
        io.write_volume(folder / name, each.render(size, 30 / size))


class AlignMaps(Feature):
    def inputs(self, scale: int) -> Path:
        return cached(maps, round(110 * scale ** (1 / 3)))

    def baseline_s(self, given: Path, out: Path) -> float:
        """Time scipy's moving of the map by a known pose, with cubic splines."""
        from scipy.ndimage import rotate

        return seconds(rotate, mrcfile.read(given / "moving.mrc"), 30, reshape=False)

    def in_python(self, given: Path, out: Path) -> None:
        result = abinitio.align_maps(io.read_volume(given / "moving.mrc"), io.read_volume(given / "reference.mrc"))
        assert result.correlation > 0.99
        io.write_volume(out / "aligned.mrc", result.aligned)

    def words(self, given: Path, out: Path) -> list[object]:
        return ["align-maps", given / "moving.mrc", given / "reference.mrc", "-o", out / "aligned.mrc"]


def more() -> str:
    from benchmarks import deconvolution

    rows, feature = [], InitialModel()
    cases = {
        "25 classes of 50 × 50": (cached(classes, 25, 50, 3), []),
        "100 classes of 256 × 256": (cached(classes, 100, 256, 1), []),
        "25 clean classes, `--method paper`": (cached(classes, 25, 50, 10**9), ["--method", "paper"]),
    }
    with scratch() as empty:
        for name, (given, options) in cases.items():
            cost = command(*feature.words(given, empty()), *options)
            rows.append((name, cost, feature.baseline_s(given, empty())))
    with fresh_process() as call:
        given = cached(deconvolution.particles)
        call(deconvolution.deconvolve, given)  # Imports, and compiles or loads the kernel.
        cost = call(deconvolution.deconvolve, given)
        rows.append(("Deconvolving 5,000 particles of 100 × 100", cost, call(deconvolution.baseline_s, given).result))
    cells = [
        [name, duration(c.seconds), times(baseline / c.seconds), gigabytes(c.peak_gb)] for name, c, baseline in rows
    ]
    return table(["job", "time", "speed against the baseline", "peak memory"], cells)
