"""A binary tree of boxes round segments, in the order of a space-filling curve."""

from typing import NamedTuple

import numpy as np

from napari_mtcryo.analysis.track import Floats, Rows

_LEAF = 8
_BITS = 16  # of a place on each axis, so that a code is exact as a float
# Each number with its bits moved to every third place.
_SPREAD = np.sum([(np.arange(2**_BITS) >> bit & 1) << 3 * bit for bit in range(_BITS)], axis=0)


class BoxTree(NamedTuple):
    """Node k has the low and high corner `boxes[k]`, and `nodes[k]`: its first segment, one past its last, and the
    first of its two children, or 0 for a leaf. Segments are (m, 2, 3) `ends`, and belong to the lines `rows`.
    """

    boxes: Floats
    nodes: Rows
    ends: Floats
    rows: Rows


def curve_codes(points: Floats) -> Rows:
    """Number (n, 3) points along a Z-order curve through a cube round them all. Near numbers are near places."""
    low = points.min(initial=np.inf)
    scale, codes = (2**_BITS - 1) / max(points.max(initial=-np.inf) - low, 1.0), np.zeros(len(points), np.int64)
    for axis in points.T:
        codes = codes << 1 | _SPREAD[((axis - low) * scale).astype(np.int64)]
    return codes


def box_tree(ends: Floats, rows: Rows) -> tuple[BoxTree, Rows]:
    """Return the tree, and where in it each segment lies.

    Segments are split, level by level, where the highest bit in which their codes differ changes.
    """
    if not len(ends):
        return BoxTree(np.zeros((1, 2, 3)), np.zeros((1, 3), np.int64), ends, rows), rows
    codes = curve_codes(ends[:, 0] + ends[:, 1])
    order = np.argsort(codes)
    codes, ends = codes[order], ends.take(order, axis=0)
    levels, first, stop, used = [], np.array([0]), np.array([len(ends)]), 0
    while len(first):
        splits, used = stop - first > _LEAF, used + len(first)
        levels.append(np.c_[first, stop, splits * (used + 2 * np.cumsum(splits) - 2)])
        first, stop = first[splits], stop[splits]
        bit = np.frexp(codes[first] ^ codes[stop - 1])[1] - 1
        middle = np.where(bit < 0, (first + stop) // 2, np.searchsorted(codes, codes[stop - 1] >> bit << bit))
        first, stop = np.c_[first, middle].ravel(), np.c_[middle, stop].ravel()
    nodes = np.concatenate(levels)

    boxes, leaves = np.empty((len(nodes), 2, 3)), np.flatnonzero(nodes[:, 2] == 0)
    leaves = leaves[np.argsort(nodes[leaves, 0])]
    for corner, extreme in enumerate((np.minimum, np.maximum)):
        for axis in range(3):
            boxes[leaves, corner, axis] = extreme.reduceat(extreme(*ends[:, :, axis].T), nodes[leaves, 0])
    for level in reversed(levels):
        used -= len(level)
        parents = np.flatnonzero(level[:, 2])
        left, right = boxes[level[parents, 2]], boxes[level[parents, 2] + 1]
        boxes[used + parents, 0], boxes[used + parents, 1] = (
            np.minimum(left, right)[:, 0],
            np.maximum(left, right)[:, 1],
        )
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return BoxTree(boxes, nodes, ends, rows[order]), places
