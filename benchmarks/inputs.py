"""Simulated inputs, made once and kept in the temporary folder. No default was tuned to their seeds or shapes."""

import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import mrcfile
import numpy as np

from napari_mtcryo import io
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.volume import Volume

if TYPE_CHECKING:
    from napari_mtcryo.simulate import Specimen

CACHE = Path(tempfile.gettempdir()) / "mtcryo-benchmarks"
SEED = 7301


def cached(make: Callable[..., None], *arguments: object) -> Path:
    """Return the folder that `make(folder, *arguments)` has filled."""
    folder = CACHE / f"{make.__name__}-{zlib.crc32(repr(arguments).encode()):08x}"
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial, *arguments)
        partial.rename(folder)
    return folder


@contextmanager
def scratch() -> Iterator[Callable[[], Path]]:
    """Yield a function that gives empty folders, which are removed afterwards."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        yield lambda: Path(tempfile.mkdtemp(dir=root))


def section(folder: Path, specimen: "Specimen") -> None:
    from napari_mtcryo import simulate

    volume, truth = simulate.tomogram(specimen)
    io.write_volume(folder / "tomogram.mrc", volume)
    io.write_lines(folder / "truth.csv", truth)


def simulated(specimen: "Specimen", seed: int) -> tuple[Volume, Lines]:
    """Return a tomogram and its true lines."""
    folder = cached(section, specimen.model_copy(update={"seed": seed}))
    return io.read_volume(folder / "tomogram.mrc"), io.read_lines(folder / "truth.csv")


def write_unbinned(path: Path, shape: tuple[int, ...], planes: Iterable[np.ndarray]) -> None:
    """Write planes of 2.4 nm, of this shape in all, as a tomogram of 1.2 nm with eight times the voxels."""
    with mrcfile.new_mmap(path, tuple(2 * n for n in shape), mrc_mode=0) as file:
        for z, plane in enumerate(planes):
            file.data[2 * z : 2 * z + 2] = plane.repeat(2, 0).repeat(2, 1)
        file.voxel_size, file.header.dmin, file.header.dmax = 12, -128, 127


def mirrored(plane: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Return a plane of any size, from a smaller one mirrored again and again."""
    return np.pad(plane, [(0, rows), (0, columns)], "symmetric")[:rows, :columns]


def spindle(folder: Path, count: int) -> None:
    """Write two asters and stray lines in 20 sections with 92 labelled fibres, and a flawed tracing of them.

    Larger spindles are no more crowded.
    """
    from scipy.spatial import KDTree

    from napari_mtcryo.simulate.networks import Aster, aster_network

    scale = np.sqrt(count / 30_000)
    size = np.array([6000, 9000, 16_000]) * scale
    asters = [
        Aster(tuple(size * [0.45, 0.5, x]), tuple(scale * np.array([900, 1100, 1300])), lines=int(0.4 * count))
        for x in (0.2, 0.8)
    ]
    lines = aster_network(asters, tuple(size), strays=int(0.2 * count), step_nm=30, seed=SEED)
    heights, rng = np.linspace(0, size[0], 21), np.random.default_rng(SEED)
    outlines = tuple(Outline.box((low, 0, 0), (high, *size[1:])) for low, high in pairwise(heights))
    middles = np.array([path[len(path) // 2] for path in lines.paths])
    labels = np.full(len(lines), "", "U9")
    for k, rows in enumerate(KDTree(middles).query(middles[:92], 10)[1]):
        labels[rows] = f"fibre {k}"
    io.write_lines(folder / "truth.csv", replace(lines, outlines=outlines, attributes={"label": labels}))
    flawed = Lines.from_paths(path + rng.normal(0, 2, 3) for path in lines.paths if rng.random() < 0.95)
    io.write_lines(folder / "found.csv", flawed)


def crowded_section(folder: Path, count: int) -> None:
    """Write lines of 40 points with three attributes, as CSV and Amira, and 120 MB of noise as their tomogram."""
    from napari_mtcryo.core.geometry import unit

    rng = np.random.default_rng(SEED)
    size = np.array([300.0, 5000, 5000])
    steps = unit(rng.normal(size=(count, 1, 3)) * (0.15, 1, 1)) + rng.normal(0, 0.02, (count, 40, 3)).cumsum(1)
    points = rng.uniform(0.1, 0.9, (count, 1, 3)) * size + 15 * unit(steps).cumsum(axis=1)
    lines = Lines.from_packed(
        points.reshape(-1, 3),
        np.arange(count + 1) * 40,
        attributes={"confidence": rng.uniform(0.5, 1, count), "label": rng.choice(["", "astral", "KMT"], count)},
        end_attributes={"cut": rng.random((count, 2)) < 0.3},
    )
    volume = Volume(rng.integers(-128, 128, (120, 1000, 1000), np.int8), size / (120, 1000, 1000))
    io.write_volume(folder / "tomogram.mrc", volume)
    for name in ("lines.csv", "lines.am"):
        io.write_lines(folder / name, io.on_tomogram(lines, volume, "tomogram"))
