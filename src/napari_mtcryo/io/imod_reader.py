"""Read IMOD models: open contours become lines, and scattered points become marks."""

import logging
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.io import imod_layout as imod
from napari_mtcryo.io.line_options import Grid, ReadOptions, Unplaced, grid_of
from napari_mtcryo.io.problems import parsing

log = logging.getLogger(__name__)

_UNITS_NM = {-12: 1e-3, -10: 0.1, -9: 1.0, -6: 1e3, -3: 1e6, -2: 1e7, 1: 1e9}


class _Contour(NamedTuple):
    owner: int
    kind: str
    data: bytes


class _Model(NamedTuple):
    header: np.void
    objects: list[np.void]
    contours: list[_Contour]
    minx: np.void | None
    our_grid: Grid | None


def read_model(path: Path, options: ReadOptions, remembered: Grid | None) -> Lines:
    """Read lines that overlay the tomogram. The z scale is not applied, but kept as `metadata["z_scale"]`."""
    model = _parse(path.read_bytes())
    kinds = {contour.kind for contour in model.contours}
    kind = next((kind for kind in ("open", "closed", "scattered") if kind in kinds), "open")
    drawn = [contour for contour in model.contours if contour.kind == kind]
    dots = [contour for contour in model.contours if contour.kind in ("scattered", "point") and contour.kind != kind]
    if kind != "open":
        log.warning("%s has no open contours, so its %s ones are read as lines.", path.name, kind)
    elif "closed" in kinds:
        log.warning("%s: %d closed contours are left out.", path.name, len(model.contours) - len(drawn) - len(dots))

    names = [each["name"].split(b"\0")[0].decode(errors="replace") for each in model.objects]
    placing = _placing(model, options, remembered) if model.contours else Grid(np.ones(3), np.zeros(3))
    (points, counts), (positions, repeats) = (_points(each, model, placing) for each in (drawn, dots))
    labels = np.repeat([names[dot.owner] for dot in dots], repeats).tolist()
    owners = np.array([contour.owner for contour in drawn], int)
    used = np.unique(owners).tolist()
    attributes: dict[str, Any] = {"label": np.array(names)[owners]} if any(names[k] for k in used) else {}
    key = "label" if len({names[k] for k in used}) == len(used) else "object"
    if key == "object":
        attributes["object"] = owners + 1
    colours = {key: {names[k] if key == "label" else str(k + 1): _colour(model.objects[k]) for k in used}}
    colours["mark"] = {names[dot.owner]: _colour(model.objects[dot.owner]) for dot in dots}
    z_scale = float(f"{model.header['scale'][2]:.6g}")
    return Lines.from_packed(
        points,
        np.cumsum([0, *counts]),
        attributes=attributes,
        marks=tuple(Mark(label, (z, y, x)) for label, (z, y, x) in zip(labels, positions.tolist())),
        metadata={"colours": colours, "z_scale": z_scale if 0 < z_scale < np.inf else 1.0},
    )


def _parse(content: bytes) -> _Model:
    if not content.startswith(b"IMOD"):
        raise InputError("it is not a binary IMOD model. Open it in 3dmod and save it again.")
    with parsing("an IMOD model"):
        header = np.frombuffer(content, imod.MODEL, 1)[0]
        objects, contours, minx, our_grid = [], [], None, None
        at = imod.MODEL.itemsize
        while (chunk := content[at : at + 4]) != b"IEOF":
            at += 4
            if chunk == b"OBJT":
                objects.append(np.frombuffer(content, imod.OBJECT, 1, at)[0])
                at, object_flags = at + imod.OBJECT.itemsize, int(objects[-1]["flags"])
                continue
            (count,) = struct.unpack_from(">I", content, at)
            if chunk == b"CONT" and objects:
                flags = object_flags | imod.CONTOUR.unpack_from(content, at)[1] & imod.OPEN
                start, at = at + imod.CONTOUR.size, at + imod.CONTOUR.size + 12 * count
                if count:
                    contours.append(_Contour(len(objects) - 1, _kind(flags, count), content[start:at]))
            elif chunk == b"MESH":
                at += 16 + 12 * count + 4 * struct.unpack_from(">I", content, at + 4)[0]
            elif not chunk.isalnum() or chunk == b"CONT":
                raise ValueError(f"no chunk starts at byte {at - 4}")
            else:
                if chunk == b"MINX":
                    minx = np.frombuffer(content, imod.MINX, 1, at + 4)[0]
                elif chunk == imod.OUR_GRID_CHUNK:
                    voxel_nm, origin_nm = np.reshape(imod.OUR_GRID.unpack_from(content, at + 4), (2, 3))[:, ::-1]
                    our_grid = Grid(voxel_nm, origin_nm)
                at += 4 + count
    if header["flags"] & imod.ROTATED:
        raise InputError("it is stored in 3dmod's rotated view. Open it in 3dmod and save it again.")
    return _Model(header, objects, contours, minx, our_grid)


def _kind(flags: int, count: int) -> str:
    if flags & imod.SCATTERED:
        return "scattered" if count > 1 else "point"
    return "open" if flags & imod.OPEN else "closed"


def _colour(imod_object: np.void) -> list[float]:
    return np.nan_to_num(imod_object["colour"].astype(float)).clip(0, 1).round(6).tolist()


def _native(zyx: NDArray[Any], model: _Model) -> NDArray[Any]:
    return zyx[..., [1, 0, 2]] if model.header["flags"] & imod.FLIPPED else zyx


def _points(contours: list[_Contour], model: _Model, placing: Grid) -> tuple[NDArray[np.float64], list[int]]:
    zyx = np.frombuffer(b"".join(contour.data for contour in contours), ">f4").reshape(-1, 3)[:, ::-1]
    if not np.isfinite([*placing.origin_nm, *placing.voxel_size_nm]).all() or not np.isfinite(zyx).all():
        raise InputError("some of its coordinates are not numbers. The file is damaged: save it from 3dmod again.")
    return placing.to_nm(_native(zyx, model) - imod.FIRST_CENTRE), [len(contour.data) // 12 for contour in contours]


def _placing(model: _Model, options: ReadOptions, remembered: Grid | None) -> Grid:
    """Return the grid that the model's pixels count."""
    header, minx = model.header, model.minx
    stated_nm = float(header["pixel_size"]) * _UNITS_NM.get(int(header["unit"]), 0)
    stated = np.full(3, stated_nm) if 0 < stated_nm < np.inf else None
    image_nm, origin_voxels, part_voxels = None, np.zeros(3), np.zeros(3)
    if minx is not None and ((scale := minx["scale"][::-1].astype(float)) > 0).all() and np.isfinite(scale).all():
        image_nm, origin_voxels = None if scale[2] == 1 else scale / 10, -minx["origin"][::-1] / scale
        if header["flags"] & imod.HAS_IMAGE_ORIGIN:  # where the loaded part starts in the whole image
            part_voxels = minx["image_origin"][::-1] / scale + origin_voxels

    shape = tuple(_native(header["size"][::-1], model).tolist())
    grid = grid_of(options, remembered if remembered and remembered.shape == shape else None)
    if grid and grid.shape and (image_nm is None or grid.shape == shape):
        return Grid(grid.voxel_size_nm, grid.to_nm(part_voxels))
    if grid and grid.shape and image_nm is not None:  # drawn on another crop or binning, whose corner is the same
        return Grid(image_nm, origin_voxels * image_nm + imod.FIRST_CENTRE * (image_nm - grid.voxel_size_nm))
    if not grid and model.our_grid:
        return model.our_grid
    if not grid and image_nm is not None and stated is not None and abs(stated_nm / image_nm[2] - 1) > 0.01:
        raise Unplaced(
            f"its header says that a pixel is {stated_nm:.4g} nm, but its image said {image_nm[2]:.4g} nm. "
            "Give --voxel-size-nm or --tomogram."
        )
    voxel_nm = grid.voxel_size_nm if grid else stated if image_nm is None else image_nm
    if voxel_nm is None:
        raise Unplaced("it does not say how large a pixel is. Give --tomogram or --voxel-size-nm.")
    return Grid(voxel_nm, origin_voxels * voxel_nm)
