"""Exact distances between lines, from a tree of boxes round their segments."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from napari_mtcryo.analysis import proximity_kernels as kernels
from napari_mtcryo.analysis.track import Floats, Pieces, Rows, Track
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step, silent

_LONGEST_SEGMENT_NM = 80.0  # longer ones are cut, because a slanted segment has a wide box
_CHUNK = 30_000
MOST_NEIGHBOURS = 200
"""How many stretches near other lines a line may have on average, beyond the first million of all."""


class TooCrowded(InputError):
    """So many lines lie within the radius of one another that listing the pairs would exhaust the memory."""


class Overlaps(NamedTuple):
    """Unbroken stretches of lines that lie within a radius of one other line each."""

    pieces: Pieces
    other_rows: Rows
    cosine: Floats
    """The mean cosine between the two lines' directions, each taken from its first point to its last."""


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]


class SegmentIndex:
    """The segments of a set of lines, arranged for finding what lies near a place."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.pieces = track.segments().shorter_than(track.step_nm(_LONGEST_SEGMENT_NM, 2_000_000))
        count = len(self.pieces.rows)
        codes, ends = np.empty(count, np.int64), np.empty((count, 2, 3))
        for part in _chunks(count):
            ends[part] = self._ends(part)
        kernels.morton_codes(ends, codes)
        order = np.argsort(codes)
        ends = ends.take(order, axis=0)
        # Pages that the tree does not reach are never touched, and so cost no memory.
        boxes, nodes = np.empty((2 * count + 1, 2, 3)), np.empty((2 * count + 1, 3), np.int64)
        used = kernels.build_tree(ends, codes[order], boxes, nodes)
        self._tree = boxes[:used], nodes[:used], ends, self.pieces.rows[order]

    def _ends(self, part: slice) -> Floats:
        return self.track.at(np.c_[self.pieces.start[part], self.pieces.stop[part]])

    def nearest(self, points_nm: Floats, own_rows: Rows | None = None, progress: Progress = silent) -> Floats:
        """Return each point's distance to the nearest line other than its own, or infinity if there is none."""
        own = np.full(len(points_nm), -1) if own_rows is None else own_rows
        points, distances = np.array(points_nm), np.empty(len(points_nm))
        chunks = _chunks(len(points))
        jobs = in_threads(lambda part: kernels.nearest(*self._tree, points[part], own[part], distances[part]), chunks)
        for done, _ in enumerate(jobs, 1):
            progress(Step("Measuring distances", done / len(chunks)))
        return distances

    def overlaps(self, others: "SegmentIndex", radius_nm: float, progress: Progress = silent) -> Overlaps:
        """Return where these lines lie within the radius of one of `others`. A line is not near itself."""
        rows, start, _ = self.pieces
        cuts = np.unique(np.r_[np.searchsorted(rows, rows[::_CHUNK]), len(rows)])  # whole lines only
        room = 1_000_000 + MOST_NEIGHBOURS * len(self.track)

        def search(bounds: tuple[int, int]) -> Floats:
            part = slice(*bounds)
            last_stretch = np.full(len(others.track), -1)
            queries = self._ends(part), rows[part], start[part]
            return kernels.overlaps(*others._tree, *queries, float(radius_nm), others is self, last_stretch, room)

        found = [np.zeros((0, 6))]
        for done, table in enumerate(in_threads(search, pairwise(cuts)), 1):
            found.append(table)
            room -= len(table)
            if room <= 0:
                raise TooCrowded(
                    f"A line comes within {radius_nm:g} nm of more than {MOST_NEIGHBOURS} others on average. "
                    "Check the unit of the coordinates, or choose a smaller distance."
                )
            progress(Step("Finding lines that run together", done / (len(cuts) - 1)))
        row, other, first, last, cosines, weight = np.concatenate(found).T
        return Overlaps(Pieces(row.astype(np.int64), first, last), other.astype(np.int64), cosines / weight)
