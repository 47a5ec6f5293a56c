"""Moving least squares on a grid, and the guarantee that a warp does not fold."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from napari_mtcryo.stitching.plane import Points, as_yx

_LANDMARKS = 16
_SOFT_NM = 120.0  # landmarks closer than this to a node weigh about the same
_REACH_NM = 2500.0  # at this distance from its landmarks, the warp has faded to half
STEEPEST = 0.6
"""The greatest derivative of a shift. Below 1, no two points can meet."""


def moving_least_squares(landmarks: Points, shifts: Points, nodes: Points) -> Points:
    """Return the shift at each node, by an affine fit to the landmarks, weighted by their nearness to it."""
    count = min(_LANDMARKS + 1, len(landmarks))
    distance, near = cKDTree(as_yx(landmarks)).query(as_yx(nodes), range(1, count + 1))
    soft = distance**2 + _SOFT_NM**2
    weights = 1 / soft**2
    if count > _LANDMARKS:  # a landmark's weight vanishes as it leaves the nearest, which keeps the warp continuous
        weights = weights - 0.999 * weights[:, -1:]
    weights /= weights.sum(1, keepdims=True)
    offsets, values = landmarks[near] - nodes[:, None], shifts[near]
    centre, mean = (weights * offsets).sum(1), (weights * values).sum(1)
    offsets = offsets - centre[:, None]
    # The normal equations of shift = turn * offset + skew * conj(offset), damped where the node lies far outside.
    spread = (weights * np.abs(offsets) ** 2).sum(1) + 0.2 * soft[:, 0]
    oblong = (weights * offsets**2).sum(1)
    by_turn, by_skew = (weights * values * offsets.conj()).sum(1), (weights * values * offsets).sum(1)
    determinant = spread**2 - np.abs(oblong) ** 2
    turn = (spread * by_turn - oblong.conj() * by_skew) / determinant
    skew = (spread * by_skew - oblong * by_turn) / determinant
    return (mean - turn * centre - skew * centre.conj()) / (1 + (distance[:, 0] / _REACH_NM) ** 4)


def unfolded(shifts: Points, spacing_nm: float) -> Points:
    """Return a grid of shifts, smoothed where it must be so that its bilinear interpolation is one-to-one."""
    while True:
        by_y, by_x = (np.abs(np.diff(shifts, axis=axis)) / spacing_nm for axis in (0, 1))
        steep = np.hypot(np.maximum(by_y[:, 1:], by_y[:, :-1]), np.maximum(by_x[1:], by_x[:-1])) > STEEPEST
        if not steep.any():
            return shifts
        around = ndimage.binary_dilation(np.pad(steep, (0, 1)), np.ones((5, 5)))
        shifts = np.where(around, ndimage.uniform_filter(shifts, 3, mode="nearest"), shifts)
