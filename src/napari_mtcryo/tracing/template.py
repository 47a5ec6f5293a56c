"""The lines along which the response is summed, as whole-voxel taps.

Directions are sorted by the axis that they run along most, and are tried only on every fourth plane across that axis:
a tube's score changes slowly along the tube. A line is three segments of twelve taps, and a group of neighbouring
directions shares its segment.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PLANE_STEP = 4
TAPS = 12
"""Taps in a segment. Sparser ones alias the noise of well recorded directions into those near the missing wedge."""
LENGTH_IN_RINGS = 6.0
AXIS_ORDERS = (0, 1, 2), (1, 0, 2), (2, 0, 1)
"""For each main axis, the order of axes that puts it first and keeps a long one last."""


def _half_sphere(count: int) -> NDArray[np.float64]:
    height = (np.arange(count) + 0.5) / count
    around = np.sqrt(1 - height**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(count))
    return np.column_stack([height, around.imag, around.real])


DIRECTIONS = _half_sphere(850)
"""Unit zyx vectors, about 5° apart."""


class Fan(NamedTuple):
    """The directions along one main axis, group by group. Offsets are voxels in that axis's order."""

    directions: NDArray[np.int64]
    """(d,) rows of DIRECTIONS."""
    starts: NDArray[np.int64]
    """(g + 1,) where each group begins."""
    taps: NDArray[np.int64]
    """(g, 12, 3) from a segment's middle to its taps."""
    arms: NDArray[np.int64]
    """(d, 3) from the middle segment to the next. Its first entry is the same within a group."""

    @property
    def groups(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.taps)), np.diff(self.starts))

    @property
    def offsets(self) -> NDArray[np.int64]:
        """(d, 36, 3) from a line's middle to all its taps."""
        segments = self.arms[:, None, None] * np.array([-1, 0, 1])[:, None, None]
        return (segments + self.taps[self.groups][:, None]).reshape(-1, 3 * TAPS, 3)

    @property
    def reach(self) -> NDArray[np.int64]:
        """(3,) one more than the farthest that a tap can lie from a line's middle."""
        return (abs(self.arms) + abs(self.taps).max(axis=1)[self.groups]).max(axis=0) + 1

    def flat(self, rows: int, width: int) -> tuple[NDArray[np.int64], ...]:
        """Return, for planes of this size, the flat taps, the arms within a plane, and for each group how many tried
        planes and how many flat places its arms reach."""
        arms = self.arms[:, 1:] @ np.array([width, 1])
        reach, rims = self.arms[self.starts[:-1], 0] // PLANE_STEP, np.maximum.reduceat(abs(arms), self.starts[:-1])
        return self.taps @ np.array([rows * width, width, 1]), arms, reach, rims


@cache
def fans(voxel_nm: tuple[float, ...], ring_nm: float) -> list[Fan]:
    """Return one fan for each main axis."""
    result = []
    for axis, order in enumerate(AXIS_ORDERS):
        rows = np.flatnonzero(abs(DIRECTIONS).argmax(axis=1) == axis)
        slopes = (DIRECTIONS[rows] / DIRECTIONS[rows, axis, None])[:, order]
        cells = np.minimum((np.arctan(slopes[:, 1:]) + np.pi / 4) // (np.pi / 12), 5) @ [6, 1]
        by_cell = np.argsort(cells, kind="stable")
        _, first, groups, counts = np.unique(cells[by_cell], True, True, True)
        slopes, size = slopes[by_cell], np.array(voxel_nm)[list(order)]
        means = np.add.reduceat(slopes, first) / counts[:, None]
        planes = LENGTH_IN_RINGS * ring_nm / 3 / size[0] / np.linalg.norm(means, axis=1)
        planes = PLANE_STEP * np.maximum(np.rint(planes / PLANE_STEP), 1)
        along = np.floor(planes[:, None] * ((np.arange(TAPS) + 0.25) / TAPS - 0.5) + 0.5)
        taps = np.rint(along[:, :, None] * means[:, None] * size[0] / size).astype(np.int64)
        arms = np.rint(planes[groups, None] * slopes * size[0] / size).astype(np.int64)
        result.append(Fan(rows[by_cell], np.r_[first, len(rows)], taps, arms))
    return result
