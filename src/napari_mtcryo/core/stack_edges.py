"""Which places lie in the data that a stack's outlines bound, and which at its edge."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.outline import Outline

KNIFE_GAP_NM = 100.0
"""A gap between two sections up to this wide is the knife's, and lines are joined across it. A wider one is an edge."""
_ROUNDING_NM = 0.01


def within(outlines: Sequence[Outline], points_nm: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Say which of (n, 3) points lie in one of the outlines, or in the knife's gap above one."""
    inside, heights = np.zeros(len(points_nm), bool), np.ascontiguousarray(points_nm[:, 0])
    for outline in outlines:
        above = [each.bottom_nm for each in outlines if 0 < each.bottom_nm - outline.top_nm <= KNIFE_GAP_NM]
        low, high = outline.bottom_nm - _ROUNDING_NM, min(above, default=outline.top_nm) + _ROUNDING_NM
        level = np.flatnonzero((heights >= low) & (heights <= high))
        inside[level] |= _in_polygon(outline.polygon_nm, points_nm[level, 1], points_nm[level, 2])
    return inside


def at_edge(outlines: Sequence[Outline], tips_nm: NDArray[np.float64], margin_nm: float = 12.0) -> NDArray[np.bool_]:
    """Say which of (n, 3) ends lie within the margin of where the data stop. None do without outlines."""
    around = (tips_nm[:, None] + margin_nm * np.r_[np.eye(3), -np.eye(3)]).reshape(-1, 3)
    return (within(outlines, around).reshape(-1, 6).sum(axis=1) < 6) & bool(outlines)


def _in_polygon(polygon: NDArray[np.float64], y: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.bool_]:
    inside = np.zeros(len(y), bool)
    if len(y):
        for (y0, x0), (y1, x1) in zip(polygon.tolist(), np.roll(polygon, 1, axis=0).tolist()):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * ((x1 - x0) / (y1 - y0)))
    return inside
