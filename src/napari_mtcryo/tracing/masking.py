"""A mask says where to look: where it is above zero. It may lie on any grid."""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.strands import Floats

_MARGIN_NM = 80.0


def in_mask(mask: Volume | None, points_nm: Floats) -> NDArray[np.bool_]:
    """Return which of (n, 3) points lie in a mask that is held as an array. Without a mask, all do."""
    if mask is None:
        return np.ones(len(points_nm), bool)
    index = np.rint(mask.to_index(points_nm)).astype(int)
    inside = np.asarray(((index >= 0) & (index < mask.shape)).all(axis=1))
    inside[inside] = mask.data[*index[inside].T] > 0
    return inside


def around_mask(volume: Volume, mask: Volume) -> Volume:
    """Return the part of a tomogram that has to be matched."""
    planes, seen_along_z = np.fmax.reduce(mask.data, axis=(1, 2)) > 0, np.fmax.reduce(mask.data, axis=0) > 0
    if not planes.any():
        raise InputError("the mask has no voxel above zero, so there is nowhere to look.")
    used = [np.flatnonzero(each) for each in (planes, seen_along_z.any(axis=1), seen_along_z.any(axis=0))]
    low, high = mask.to_nm([index[0] - 1 for index in used]), mask.to_nm([index[-1] + 1 for index in used])
    if (low > volume.to_nm(volume.shape)).any() or (high < volume.origin_nm).any():
        raise InputError("the mask lies outside the tomogram. Check its origin and voxel size.")
    return volume.crop(low - _MARGIN_NM, high + _MARGIN_NM)
