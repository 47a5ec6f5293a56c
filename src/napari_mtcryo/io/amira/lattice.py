"""Amira lattices: volumes on a uniform grid."""

import logging
from pathlib import Path

import numpy as np

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.io.amira.blocks import read_blocks
from napari_mtcryo.io.amira.header import floats, read_header, words
from napari_mtcryo.io.voxels import Voxels

log = logging.getLogger(__name__)


def open_lattice(path: Path, progress: Progress) -> Voxels:
    """Map a lattice. One that is text or compressed is first unpacked to a temporary file."""
    header = read_header(path)
    if "EDGE" in header.sizes:
        raise InputError("it holds lines (a spatial graph), not a volume. Give the tomogram instead.")
    fields = [block for block in header.blocks.values() if block.location == "Lattice"]
    uniform = words(header.parameters, "CoordType") in ([], ["uniform"])
    if len(header.sizes.get("Lattice", ())) != 3 or not fields or fields[0].width != 1 or not uniform:
        raise InputError("it is not a grey volume on a uniform lattice. Convert it to one in Amira.")
    data = next(values for block, values in read_blocks(path, header, progress) if block is fields[0])[..., 0]
    header.warn_of_transform(path)

    box = floats(header.parameters, "BoundingBox")
    if len(box) != 6:
        return Voxels(data)
    low, high = np.reshape(box, (3, 2))[::-1].T
    steps = np.array(data.shape) - 1  # the box spans the outer voxels' centres
    voxel = (high - low) / np.maximum(steps, 1)
    voxel[steps == 0] = voxel[2]
    unit_nm = header.unit_nm()
    if not (voxel > 0).all():
        return Voxels(data)
    if voxel[2] == 1 and unit_nm in (None, 0.1):
        return Voxels(data, None, low / voxel)
    if unit_nm is None:
        log.warning("%s names no unit. Ångströms are assumed, which makes a voxel %.4g nm.", path.name, voxel[2] / 10)
    return Voxels(data, voxel * (unit_nm or 0.1), low / voxel)
