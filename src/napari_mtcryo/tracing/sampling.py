"""Read a volume of bytes between its voxels, in a pattern that is laid around a point."""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.tracing.strands import Floats

Bytes = NDArray[np.int8]
Singles = NDArray[np.float32]
Pattern = tuple[Singles, NDArray[np.int64], Singles]
"""(3, m) offsets, and the working space for sampling them."""


def pattern_of(offsets: Floats) -> Pattern:
    """Prepare (m, 3) offsets for `sample_one`. Each thread needs its own."""
    count = len(offsets)
    return np.ascontiguousarray(offsets.T, np.float32), np.empty(count, np.int64), np.empty((4, count), np.float32)


@kernel
def sample_one(volume: Bytes, centre: Floats, frame: Floats, pattern: Pattern, out: Singles) -> None:
    """Interpolate at the indices `centre + offset @ frame`. More than a voxel outside, all is zero."""
    offsets, index, shares = pattern
    for m in range(len(index)):
        index[m], shares[3, m] = 0, 1
    for axis in range(3):  # indices first, in a loop that vectorises
        size, origin, last = volume.shape[axis], np.float32(centre[axis]), np.float32(volume.shape[axis] - 1)
        p, q, r = np.float32(frame[0, axis]), np.float32(frame[1, axis]), np.float32(frame[2, axis])
        for m in range(len(index)):
            at = origin + p * offsets[0, m] + q * offsets[1, m] + r * offsets[2, m]
            shares[3, m] *= np.float32((at > np.float32(-1)) & (at < last + np.float32(1)))
            at = at if at > np.float32(0) else np.float32(0)
            at = at if at < last else last
            whole = min(np.int32(at), np.int32(size - 2))
            index[m], shares[axis, m] = index[m] * size + whole, at - np.float32(whole)
    flat, one = volume.flat, np.uint64(1)
    row, plane = np.uint64(volume.shape[2]), np.uint64(volume.shape[1] * volume.shape[2])
    for m in range(len(index)):
        i, z, y, x = np.uint64(index[m]), shares[0, m], shares[1, m], shares[2, m]
        a, b = np.float32(flat[i]), np.float32(flat[i + row])
        c, d = np.float32(flat[i + plane]), np.float32(flat[i + plane + row])
        i += one
        a, b = a + x * (np.float32(flat[i]) - a), b + x * (np.float32(flat[i + row]) - b)
        c, d = c + x * (np.float32(flat[i + plane]) - c), d + x * (np.float32(flat[i + plane + row]) - d)
        a, c = a + y * (b - a), c + y * (d - c)
        out[m] = (a + z * (c - a)) * shares[3, m]


@kernel
def _sample_all(volume: Bytes, centres: Floats, frames: Floats, pattern: Pattern, out: Singles) -> None:
    for n in range(len(centres)):
        sample_one(volume, centres[n], frames[n], pattern, out[n])


def sample(volume: Bytes, centres: Floats, frames: Floats, offsets: Floats) -> Singles:
    """Return (n, m) the values at the indices `centres[n] + offsets[m] @ frames[n]`."""
    out = np.empty((len(centres), len(offsets)), np.float32)
    _sample_all(volume, np.ascontiguousarray(centres), np.ascontiguousarray(frames), pattern_of(offsets), out)
    return out
