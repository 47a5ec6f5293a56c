"""How lines lie in the data that they came from: which ends its edge cuts off, and which section a point is in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.stack_edges import at_edge
from napari_mtcryo.editing.line import Line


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
