"""Write lines as RELION 5 filament particles."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io import text_rows
from napari_mtcryo.io.line_options import Grid, Unplaced, WriteOptions

_TANGENT_REACH_NM = 10.0
_VARYING = [
    "rlnHelicalTubeID",
    "rlnHelicalTrackLengthAngst",
    *(f"rlnCenteredCoordinate{axis}Angst" for axis in "XYZ"),
    *(f"rlnTomoSubtomogram{angle}" for angle in ("Rot", "Tilt", "Psi")),
    "rlnAnglePsiFlipRatio",
]
_FIXED = {
    "rlnAngleRot": 0.0,
    "rlnAngleTilt": 90.0,
    "rlnAnglePsi": 0.0,
    "rlnAngleTiltPrior": 90.0,
    "rlnAnglePsiPrior": 0.0,
}


def write_particles(path: Path, lines: Lines, grid: Grid | None, options: WriteOptions) -> tuple[Lines, list[str]]:
    """Write particles `spacing_nm` apart. Return the lines that they trace, and what the user should know.

    A line whose polarity is known runs from its minus to its plus end, and RELION is told not to flip it.
    """
    if grid is None or grid.shape is None:
        raise Unplaced("RELION counts from the tomogram's centre, so its size is needed. Give --tomogram.")
    counts = np.floor(lines.lengths_nm / options.spacing_nm + 1e-9) + 1
    limits.PARTICLES.check(counts.sum())
    offsets = np.r_[0, np.cumsum(counts)].astype(np.int64)
    rows = np.repeat(np.arange(len(lines)), np.diff(offsets))
    track_nm = (np.arange(len(rows)) - offsets[rows]) * options.spacing_nm
    known, backwards = _polarity(lines)
    points, tangents = _poses(lines, rows, np.where(backwards[rows], lines.lengths_nm[rows] - track_nm, track_nm))
    tangents[backwards[rows]] *= -1
    centred = (points - grid.centre_nm)[:, ::-1] * 10
    columns = [rows + 1, track_nm * 10, *centred.T, *_angles(tangents[:, ::-1], offsets[rows]).T, 0.5 * ~known[rows]]

    wanted = options.tomogram_name or grid.name
    name = re.sub(r"""[\s'"#\x00-\x1f]""", "_", wanted)
    name = "tomogram" + name if re.match(r"data_|loop_|[_;]|$", name) else name
    _write_table(path, columns, {**_FIXED, "rlnTomoName": name})

    notes = [f"The lines' own points are replaced by {len(rows):,} particles, {options.spacing_nm:g} nm apart."]
    if lines.point_attributes:
        notes.append(f"Particles do not keep the attributes of points: {', '.join(lines.point_attributes)}.")
    if without := int((lines.lengths_nm == 0).sum()):
        notes.append(f"{without} lines have no length, so their particles point along z.")
    if name != wanted:
        notes.append(f"The tomogram is named {name!r}, since a STAR file cannot hold {wanted!r}.")
    ends = {key: np.where(backwards[:, None], both[:, ::-1], both) for key, both in lines.end_attributes.items()}
    traced = Lines.from_packed(points, offsets)
    return replace(lines, paths=traced.paths, end_attributes=ends, point_attributes={}), notes


def _write_table(path: Path, columns: list[NDArray[Any]], fixed: dict[str, Any]) -> None:
    end = "".join(f" {value}" for value in fixed.values()) + "\n"
    with path.open("wb") as file:
        file.write(text_rows.star_header("particles", [*_VARYING, *fixed], 50001).encode())
        for batch in text_rows.batches(len(columns[0])):
            file.write(text_rows.rows([text_rows.numbers(column[batch]) for column in columns], " ", end))


def _polarity(lines: Lines) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which lines have a known polarity, and which of them start at their plus end."""
    polarity = lines.end_attributes.get("polarity", np.zeros((len(lines), 2))).astype(str)
    sign = (polarity == "plus").astype(int) - (polarity == "minus")
    return sign[:, 0] != sign[:, 1], sign[:, 0] > sign[:, 1]


def _poses(
    lines: Lines, rows: NDArray[np.int64], along_nm: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the zyx points at these distances along these lines, and the unit tangents there."""
    points, offsets = lines.packed
    if not len(points):
        return points, np.zeros((0, 3))
    arc = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]

    def at(shift_nm: float) -> NDArray[np.float64]:
        wanted = arc[offsets[rows]] + np.clip(along_nm + shift_nm, 0, lines.lengths_nm[rows])
        return np.stack([np.interp(wanted, arc, axis) for axis in points.T], axis=1)

    return at(0), unit(at(_TANGENT_REACH_NM) - at(-_TANGENT_REACH_NM))


def _angles(tangents_xyz: NDArray[np.float64], firsts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return RELION's angles for frames with z on the tangent, times a quarter turn about y.

    `firsts` is the first row of each row's line. From there on the frame does not twist about the line.
    """
    x, y, z = tangents_xyz.T
    azimuth, polar = np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)
    twist = np.r_[0, np.cumsum(np.diff(np.unwrap(azimuth)) * np.cos((polar[1:] + polar[:-1]) / 2))]
    spin = twist[firsts] - twist + np.pi / 2
    # The frame is Rz(azimuth) Ry(polar) Rz(spin) Ry(90°), and RELION's angles are the ZYZ angles of its inverse.
    (ca, cp, cs), (sa, sp, ss) = np.cos([azimuth, polar, spin]), np.sin([azimuth, polar, spin])
    rot = np.arctan2(sp * ss, -cp)
    tilt = np.arccos(-sp * cs)
    psi = np.arctan2(sa * cp * cs + ca * ss, sa * ss - ca * cp * cs)
    return np.degrees(np.c_[rot, tilt, psi])
