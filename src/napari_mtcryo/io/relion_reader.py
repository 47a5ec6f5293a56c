"""Read lines from RELION's filament particles: RELION 5's centred coordinates, or older ones in pixels."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io.line_options import Grid, ReadOptions, Unplaced, grid_of
from napari_mtcryo.io.star import numbers, read_tables
from napari_mtcryo.io.volumes import stem_of

log = logging.getLogger(__name__)

_CENTRED = [f"rlnCenteredCoordinate{axis}Angst" for axis in "ZYX"]
_PIXELS = [f"rlnCoordinate{axis}" for axis in "ZYX"]
_SHIFTS = [f"rlnOrigin{axis}Angst" for axis in "ZYX"]
_PIXEL_SHIFTS = [f"rlnOrigin{axis}" for axis in "ZYX"]
_FRAME = [f"rlnTomoSubtomogram{angle}" for angle in ("Rot", "Tilt", "Psi")]
_NAMES = ["rlnTomoName", "rlnMicrographName"]
_IDS = ["rlnHelicalTubeID", "rlnTomoManifoldIndex"]
_TRACKS = ["rlnHelicalTrackLengthAngst", "rlnHelicalTrackLength"]
_PIXEL_SIZE = "rlnTomoTiltSeriesPixelSize"


def read_particles(path: Path, options: ReadOptions, remembered: Grid | None) -> Lines:
    """Join each tube's particles, at their refined positions, in the order of their track length."""
    tables = read_tables(path, _NAMES)
    particles = next((table for table in tables if _has(table, _CENTRED) or _has(table, _PIXELS)), None)
    if particles is None:
        raise InputError("it has no particles with x, y and z coordinates. Give a particles.star from tomograms.")
    if not (id_name := next((name for name in _IDS if name in particles), None)):
        raise InputError(f"it has no {_IDS[0]}, so nothing says which particles form a line. Add that column.")
    if particles.empty:
        return Lines()
    particles = _of_one_tomogram(particles, options)
    points = _positions(particles, tables, options, remembered)
    ids = numbers(particles, [id_name])[:, 0]
    if (ids % 1).any() or (np.abs(ids) > 2**53).any():
        raise InputError(f"some {id_name} is not a whole number. Correct that column.")
    tracks = numbers(particles, [name for name in _TRACKS if name in particles])
    order = np.lexsort([*tracks.T, ids])
    distinct, starts = np.unique(ids[order], return_index=True)
    log.info("%s: the particles' positions are read, and not their angles or other columns.", path.name)
    return Lines.from_packed(points[order], np.r_[starts, len(order)], distinct.astype(np.int64))


def _has(table: pd.DataFrame, columns: list[str]) -> bool:
    return set(columns) <= set(table.columns)


def _of_one_tomogram(particles: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    if not (column := next((name for name in _NAMES if name in particles), None)):
        return particles
    names = particles[column].fillna("").unique().tolist()
    if "" in names:
        raise InputError(f"some rows have no {column}. The file is truncated or damaged: copy it again.")
    if len(names) == 1:
        return particles
    wanted = options.tomogram_name or (options.tomogram and stem_of(options.tomogram).removeprefix("rec_"))
    if wanted not in names:
        raise Unplaced(f"it holds {len(names)} tomograms, such as {', '.join(names[:5])}. Give --tomogram-name.")
    return particles[particles[column] == wanted]


def _positions(
    particles: pd.DataFrame, tables: list[pd.DataFrame], options: ReadOptions, remembered: Grid | None
) -> NDArray[np.float64]:
    grid = grid_of(options, remembered)
    if _has(particles, _CENTRED):
        if grid is None or grid.shape is None:
            raise Unplaced("it counts from the tomogram's centre, so the tomogram's size is needed. Give --tomogram.")
        points = grid.centre_nm + numbers(particles, _CENTRED) / 10
    else:
        pixels = numbers(particles, _PIXELS)
        if _has(particles, _PIXEL_SHIFTS):
            pixels = pixels - numbers(particles, _PIXEL_SHIFTS)
        points = _pixel_grid(particles, tables, grid).to_nm(pixels)
    if not _has(particles, _SHIFTS):
        return points
    shifts = numbers(particles, _SHIFTS) / 10
    if _has(particles, _FRAME):  # shifts are in the subtomogram's frame
        from scipy.spatial.transform import Rotation

        frames = Rotation.from_euler("ZYZ", np.array(numbers(particles, _FRAME)), degrees=True).inv()
        shifts = frames.apply(shifts[:, ::-1].copy())[:, ::-1]
    return points - shifts


def _pixel_grid(particles: pd.DataFrame, tables: list[pd.DataFrame], given: Grid | None) -> Grid:
    """Only RELION 4's tilt-series pixel is clear. The other sizes may be those of a detector or an extracted box."""
    sizes = set()
    for table in (table for table in tables if _PIXEL_SIZE in table):
        if "rlnOpticsGroup" in table and "rlnOpticsGroup" in particles:
            table = table[table["rlnOpticsGroup"].isin(particles["rlnOpticsGroup"])]
        sizes |= set(numbers(table, [_PIXEL_SIZE])[:, 0].tolist())
    if len(sizes) == 1 and min(sizes) > 0 and (given is None or given.shape):
        return Grid(np.full(3, sizes.pop() / 10), given.origin_nm if given else np.zeros(3))
    if given:
        return given
    hints = [
        f"{name} is {table[name].iloc[0]}" for table in tables for name in table if "PixelSize" in name and len(table)
    ]
    raise Unplaced(
        f"its coordinates are in pixels, and it does not say clearly of what size{f' ({hints[0]})' if hints else ''}. "
        "Give --voxel-size-nm, or --tomogram that they were picked in."
    )
