"""How lines lie in the data that they came from: which ends its edge cuts off, and which section a point is in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.editing.line import Line

_TUBE_RADIUS_NM = 12.0


def at_edge(outlines: Sequence[Outline], tips_nm: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which of the (n, 3) ends lie within a tube's radius of where the data stop. None do without outlines."""
    around = (tips_nm[:, None] + _TUBE_RADIUS_NM * np.r_[np.eye(3), -np.eye(3)]).reshape(-1, 3)
    return outside(outlines, around).reshape(-1, 6).sum(axis=1) > 0


def outside(outlines: Sequence[Outline], points_nm: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which points lie outside the data. The gaps that the knife leaves between sections are inside."""
    if not outlines:
        return np.zeros(len(points_nm), bool)
    stack = sorted(outlines, key=lambda outline: outline.bottom_nm)
    tops = [max(outline.top_nm, above.bottom_nm) for outline, above in pairwise(stack)] + [stack[-1].top_nm]
    inside = np.zeros(len(points_nm), bool)
    for outline, top in zip(stack, tops):
        level = np.flatnonzero((points_nm[:, 0] >= outline.bottom_nm) & (points_nm[:, 0] <= top))
        inside[level] |= _in_polygon(outline.polygon_nm, points_nm[level, 1:])
    return ~inside


def with_cut(lines: Lines, line: Line, ends: Sequence[int]) -> Line:
    """Return the line with the attribute `cut` judged afresh at these ends, which have moved."""
    if "cut" not in lines.end_attributes or not ends:
        return line
    before, now = line.end_attributes.get("cut", (False, False)), at_edge(lines.outlines, line.path[[0, -1]])
    first, last = (now[end] if end in ends else before[end] for end in (0, 1))
    return replace(line, end_attributes={**line.end_attributes, "cut": (first, last)})


def sections_at(lines: Lines, path_nm: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the section of each point in stitched lines: by the outlines, or else that of the nearest line."""
    if lines.outlines:
        beyond = [np.maximum(each.bottom_nm - path_nm[:, 0], path_nm[:, 0] - each.top_nm) for each in lines.outlines]
        return np.argmin(beyond, axis=0)
    if not len(lines):
        return np.zeros(len(path_nm), np.intp)
    points, offsets = lines.packed
    nearest = np.argmin(((points - path_nm[len(path_nm) // 2]) ** 2).sum(axis=1))
    row = np.searchsorted(offsets, nearest, side="right") - 1
    return np.full(len(path_nm), lines.point_attributes["section"][row][nearest - offsets[row]])


def _in_polygon(polygon: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.bool_]:
    inside, (y, x) = np.zeros(len(points), bool), points.T
    for (y0, x0), (y1, x1) in zip(polygon, np.roll(polygon, 1, axis=0)):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
