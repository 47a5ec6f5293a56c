"""The binary layout of an IMOD model, which is big-endian. Triples are x, y, z."""

import struct

import numpy as np


def _layout(size: int, /, **fields: tuple[int, str]) -> np.dtype[np.void]:
    offsets, formats = zip(*fields.values())
    return np.dtype({"names": list(fields), "offsets": offsets, "formats": formats, "itemsize": size})


MODEL = _layout(
    240,
    id=(0, "S8"),
    name=(8, "S128"),
    size=(136, "3>i4"),
    objects=(148, ">i4"),
    flags=(152, ">u4"),
    display=(156, "4>i4"),
    scale=(184, "3>f4"),
    selection=(196, "3>i4"),
    resolution_and_threshold=(208, "2>i4"),
    pixel_size=(216, ">f4"),
    unit=(220, ">i4"),
)
OBJECT = _layout(
    176,
    name=(0, "S64"),
    contours=(128, ">i4"),
    flags=(132, ">u4"),
    draw_mode=(140, ">i4"),
    colour=(144, "3>f4"),
    sphere_radius=(156, ">i4"),
    symbol_and_widths=(160, "4u1"),
)
MINX = _layout(72, image_origin=(12, "3>f4"), scale=(36, "3>f4"), origin=(48, "3>f4"))
"""The image that was loaded, in ångströms. IMOD's origins have the opposite sign of a position."""
CONTOUR = struct.Struct(">iIii")
"""Points, flags, time and surface."""
OUR_GRID_CHUNK, OUR_GRID = b"MTG1", struct.Struct(">6d")
"""Our own chunk, which IMOD skips: the voxel size and the first voxel's centre in nm, for a model without MINX."""

OPEN, WILD, SCATTERED = 1 << 3, 1 << 4, 1 << 9
"""Flags of objects. The first two are also flags of contours; a wild one is not confined to a slice."""
Z_FROM_MINUS_HALF, HAS_IMAGE_ORIGIN, FLIPPED, ROTATED = 1 << 10, 1 << 14, 1 << 16, 1 << 17
"""Flags of the model."""
FIRST_CENTRE = np.array([0.0, 0.5, 0.5])
"""Where the first voxel's centre lies in a model, as zyx."""
