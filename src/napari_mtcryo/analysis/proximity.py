"""Exact distances between lines, from a tree of boxes round their segments."""

from typing import NamedTuple

import numpy as np

from napari_mtcryo.analysis import proximity_kernels as kernels
from napari_mtcryo.analysis.box_tree import box_tree, curve_codes
from napari_mtcryo.analysis.track import Floats, Pieces, Rows, Track, ranks
from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step, silent

_LONGEST_SEGMENT_NM = 80.0  # longer ones are cut, because a slanted segment has a wide box
_CHUNK = 30_000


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
        ends = np.empty((len(self.pieces.rows), 2, 3))
        for part in _chunks(len(ends)):
            ends[part] = track.at(np.c_[self.pieces.start[part], self.pieces.stop[part]])
        self._tree, self._in_tree = box_tree(ends, self.pieces.rows)

    def _batches(self) -> list[Rows]:
        """Return the rows of the lines in batches of neighbours, which visit the same boxes while those are cached."""
        order = np.argsort(curve_codes(self.track.at(self.track.whole.middle)))
        batch = np.cumsum(np.bincount(self.pieces.rows)[order]) // _CHUNK
        return np.split(order, np.flatnonzero(np.diff(batch)) + 1)

    def nearest(self, points_nm: Floats, own_rows: Rows | None = None, progress: Progress = silent) -> Floats:
        """Return each point's distance to the nearest line other than its own, or infinity if there is none."""
        own = np.full(len(points_nm), -1) if own_rows is None else own_rows
        order = np.argsort(curve_codes(points_nm))  # neighbours visit the same boxes, which then stay in the cache
        squares, chunks = np.full(len(order), np.inf), _chunks(len(order))

        def search(part: slice) -> None:
            stack = np.empty(kernels.DEPTH, np.int64)
            kernels.nearest(*self._tree, points_nm[order[part]], own[order[part]], stack, squares[part])

        for done, _ in enumerate(in_threads(search, chunks), 1):
            progress(Step("Measuring distances", done / len(chunks)))
        return np.sqrt(squares[np.argsort(order)])

    def overlaps(self, others: "SegmentIndex", radius_nm: float, progress: Progress = silent) -> Overlaps:
        """Return where these lines lie within the radius of one of `others`. A line is not near itself."""
        rows, start, _ = self.pieces
        batches, firsts = self._batches(), np.searchsorted(rows, np.arange(len(self.track) + 1))
        room, segments = 1_000_000 + limits.NEIGHBOURS.most * len(self.track), len(others.pieces.rows) + 1
        crowded = TooCrowded(
            f"A line comes within {radius_nm:g} nm of more than {limits.NEIGHBOURS.most} others on average. "
            f"{limits.NEIGHBOURS.remedy}"
        )

        def search(batch: Rows) -> Floats:
            owner, rank = ranks(firsts[batch + 1] - firsts[batch])
            part = firsts[batch[owner]] + rank
            ends, radius = self._tree.ends.take(self._in_tree[part], axis=0), float(radius_nm)
            # Pages that a search does not reach are never touched, and so cost no memory.
            stack, near, hits = np.empty(kernels.DEPTH, np.int64), np.empty(segments, np.int64), np.empty((segments, 4))
            for size in (8 * _CHUNK, max(room, 0)):  # a second try is rare
                table, last = np.empty((size, 6)), np.full(len(others.track), -1)
                count = kernels.overlaps(
                    *others._tree, ends, rows[part], start[part], radius, others is self, stack, near, hits, last, table
                )
                if count >= 0:
                    return table[:count].copy()
            raise crowded

        found = [np.zeros((0, 6))]
        for done, table in enumerate(in_threads(search, batches), 1):
            found.append(table)
            room -= len(table)
            if room <= 0:
                raise crowded
            progress(Step("Finding lines that run together", done / len(batches)))
        table = np.concatenate(found)
        row, other, first, last, cosines, weight = table.take(np.argsort(table[:, 2], kind="stable"), axis=0).T
        return Overlaps(Pieces(row.astype(np.int64), first, last), other.astype(np.int64), cosines / weight)
