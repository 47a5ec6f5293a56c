"""Write lines as an IMOD model: an object of open contours for each label, and scattered points for marks."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.lines import Lines, ragged
from napari_mtcryo.io import imod_layout as imod
from napari_mtcryo.io.labels import Colour, colour_of
from napari_mtcryo.io.line_options import Grid

_NAME_BYTES = 63


def write_model(path: Path, lines: Lines, grid: Grid | None) -> tuple[Lines, list[str]]:
    """Write the model in pixels of the grid. Return the lines in the file's order, and what the user should know."""
    notes = []
    if grid is None or grid.shape is None:
        notes.append("No tomogram was given, so 3dmod will place the model by the image's header. Check the overlay.")
    grid = grid or Grid(np.ones(3), np.zeros(3))
    labels = lines.attributes.get("label", np.full(len(lines), "")).astype(str).tolist()
    groups: dict[tuple[str, str], list[int]] = {}
    for row, key in enumerate(zip(labels, lines.attributes.get("object", np.zeros(len(lines))).astype(str).tolist())):
        groups.setdefault(key, []).append(row)
    marks: dict[str, list[NDArray[Any]]] = {}
    for label, position in lines.marks:
        marks.setdefault(label, []).append(_pixels(np.array([position]), grid))
    if any(len(name.encode()) > _NAME_BYTES for name in (*labels, *marks)):
        notes.append(f"The names of objects are cut to IMOD's {_NAME_BYTES} bytes.")

    pixels, known = _pixels(lines.packed.points, grid), lines.metadata.get("colours", {})
    contours = ragged(pixels, lines.packed.offsets)
    with path.open("wb") as file:
        file.write(_header(lines, grid, pixels, len(groups) + len(marks)))
        for number, ((label, imod_object), rows) in enumerate(groups.items(), 1):
            colour = known.get("object", {}).get(imod_object) or colour_of(label, number, known.get("label", {}))
            file.write(_object(label, colour, imod.OPEN, 0, [contours[row] for row in rows]))
        for number, (label, dots) in enumerate(marks.items(), len(groups) + 1):
            colour = colour_of(label, number, known.get("mark", {}))
            file.write(
                _object(label, colour, imod.OPEN | imod.SCATTERED, max(1, round(25 / grid.voxel_size_nm[2])), dots)
            )
        file.write(_placement(grid) + b"IEOF")
    return lines.take([row for rows in groups.values() for row in rows]), notes


def _pixels(points_nm: NDArray[np.float64], grid: Grid) -> NDArray[Any]:
    return np.ascontiguousarray((grid.to_index(points_nm) + imod.FIRST_CENTRE)[:, ::-1], ">f4")


def _filled(layout: np.dtype[np.void], **fields: Any) -> bytes:
    record = np.zeros((), layout)
    for name, value in fields.items():
        record[name] = value
    return record.tobytes()


def _header(lines: Lines, grid: Grid, pixels: NDArray[Any], objects: int) -> bytes:
    return _filled(
        imod.MODEL,
        id=b"IMODV1.2",
        name=b"mtcryo",
        size=grid.shape[::-1] if grid.shape else np.minimum(np.ceil(pixels.max(axis=0, initial=0)) + 1, 2**30),
        objects=objects,
        flags=imod.Z_FROM_MINUS_HALF | imod.HAS_IMAGE_ORIGIN,  # without the flag for tilts, so 3dmod turns nothing
        display=(1, 1, 0, 255),
        scale=(1, 1, lines.metadata.get("z_scale", 1.0)),
        selection=(-1, -1, -1),
        resolution_and_threshold=(3, 128),
        pixel_size=grid.voxel_size_nm[2],
        unit=-9,
    )


def _object(name: str, colour: Colour, flags: int, radius: int, contours: list[NDArray[Any]]) -> bytes:
    header = _filled(
        imod.OBJECT,
        name=name.encode()[:_NAME_BYTES].decode(errors="ignore").encode(),
        contours=len(contours),
        flags=flags,
        draw_mode=1,
        colour=colour,
        sphere_radius=radius,
        symbol_and_widths=(1, 3, 1, 1),
    )
    chunks = (b"CONT" + imod.CONTOUR.pack(len(points), imod.WILD, 0, 0) + points.tobytes() for points in contours)
    return b"".join([b"OBJT", header, *chunks])


def _placement(grid: Grid) -> bytes:
    """Return the chunk that says where the pixels are.

    3dmod moves a model from its MINX to the image's header. Where IMOD may read that header otherwise than we do, MINX
    is left out, and 3dmod then takes the pixels as they are.
    """
    if grid.shape is None or grid.imod_agrees:
        origin = -10 * grid.origin_nm[::-1]
        minx = _filled(imod.MINX, image_origin=origin, scale=10 * grid.voxel_size_nm[::-1], origin=origin)
        return b"MINX" + struct.pack(">I", len(minx)) + minx
    placement = imod.OUR_GRID.pack(*grid.voxel_size_nm[::-1], *grid.origin_nm[::-1])
    return imod.OUR_GRID_CHUNK + struct.pack(">I", len(placement)) + placement
