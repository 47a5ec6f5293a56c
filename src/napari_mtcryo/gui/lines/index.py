"""All segments of a set of lines in flat arrays, kept up to date at the cost of what an edit touched."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.lines import Lines


class Slab(NamedTuple):
    """The space within `reach_nm` of a plane."""

    point_nm: NDArray[np.float64]
    normal: NDArray[np.float64]
    reach_nm: float


class SegmentIndex:
    """Segment `i` runs from point `i` to point `i + 1`. A line of one point has one segment of no length.

    A changed line is appended, in a slot of its own, and its old slot is left dead until the room runs out.
    """

    def __init__(self, lines: Lines) -> None:
        self._rebuild(lines)

    def follow(self, lines: Lines) -> None:
        """Index these lines instead. Paths that they share with the last ones, as objects, are not looked at."""
        keys = np.fromiter(map(id, lines.paths), np.int64, len(lines))
        slots = np.full(len(lines), -1)
        if len(self._lines):
            order = np.argsort(self._lines.ids, kind="stable")
            before = order[np.searchsorted(self._lines.ids[order], lines.ids).clip(max=len(order) - 1)]
            same = (self._lines.ids[before] == lines.ids) & (self._keys[before] == keys)
            slots[same] = self._slots[before[same]]
        fresh = np.flatnonzero(slots < 0)
        added = Lines(tuple(lines.paths[row] for row in fresh.tolist()), np.arange(len(fresh)))
        if self._used + sum(map(len, added.paths)) + len(added) > len(self._slot_at):
            self._rebuild(lines)
        else:
            slots[fresh] = self._append(added)
            self._adopt(lines, keys, slots)

    @property
    def lengths_nm(self) -> NDArray[np.float64]:
        return self._lengths[self._slots]

    @property
    def chords_nm(self) -> NDArray[np.float64]:
        """For each line, the step from its first point to its last."""
        return self._chords[self._slots]

    def within(self, slabs: Iterable[Slab], shown: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return the segments of the shown lines that touch every slab."""
        found = None
        for point, normal, reach in slabs:
            level = point @ normal
            if found is None:
                heights = self._heights(slice(self._used), normal)
                below, above = heights < np.float32(level - reach), heights > np.float32(level + reach)
                outside = (below[:-1] & below[1:]) | (above[:-1] & above[1:])
                found = np.flatnonzero(self._joined[: len(outside)] & ~outside)
            else:
                first, second = self._heights(found, normal) - level, self._heights(found + 1, normal) - level
                found = found[(np.minimum(first, second) <= reach) & (np.maximum(first, second) >= -reach)]
        if found is None:
            found = np.flatnonzero(self._joined[: self._used])
        return found[np.append(shown, False)[self._row_of_slot][self._slot_at[found]]]

    def rows(self, segments: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the row of the line that each segment belongs to."""
        return self._row_of_slot[self._slot_at[segments]]

    def points(self, index: NDArray[np.intp]) -> NDArray[np.float32]:
        return self._points.take(index, axis=1).T

    def _heights(self, index: slice | NDArray[np.intp], normal: NDArray[np.float64]) -> NDArray[np.float32]:
        axes = np.flatnonzero(normal)
        if len(axes) == 1 and normal[axes[0]] == 1:
            return self._points[axes[0]][index]
        points = self._points[:, index] if isinstance(index, slice) else self._points.take(index, axis=1)
        return normal.astype(np.float32) @ points

    def _rebuild(self, lines: Lines) -> None:
        room = round(1.25 * (len(lines.packed.points) + len(lines))) + 10_000
        self._points = np.zeros((3, room), np.float32)
        self._slot_at = np.zeros(room, np.int32)
        self._joined = np.zeros(room, bool)
        self._used = 0
        self._lengths, self._chords, self._boxes = np.zeros(0), np.zeros((0, 3)), np.zeros((2, 3, 0), np.float32)
        self._adopt(lines, np.fromiter(map(id, lines.paths), np.int64, len(lines)), self._append(lines))

    def _append(self, lines: Lines) -> NDArray[np.intp]:
        slots = len(self._lengths) + np.arange(len(lines))
        if not len(lines):
            return slots
        points, offsets = lines.packed
        counts = np.diff(offsets)
        self._lengths = np.r_[self._lengths, lines.lengths_nm]
        self._chords = np.r_[self._chords, points[offsets[1:] - 1] - points[offsets[:-1]]]
        if (counts == 1).any():
            points, counts = np.repeat(points, np.repeat(1 + (counts == 1), counts), axis=0), counts.clip(min=2)
        place, stops = slice(self._used, self._used + len(points)), np.cumsum(counts)
        self._points[:, place] = points.T
        self._slot_at[place] = np.repeat(slots, counts)
        self._joined[place] = True
        self._joined[self._used + stops - 1] = False
        boxes = [bound.reduceat(self._points[:, place], stops - counts, axis=1) for bound in (np.minimum, np.maximum)]
        self._boxes = np.concatenate([self._boxes, boxes], axis=2)
        self._used = place.stop
        return slots

    def _adopt(self, lines: Lines, keys: NDArray[np.int64], slots: NDArray[np.intp]) -> None:
        # Holding the lines keeps their paths alive, so no other array can take a key.
        self._lines, self._keys, self._slots = lines, keys, slots
        self._row_of_slot = np.full(len(self._lengths), -1)
        self._row_of_slot[slots] = np.arange(len(slots))
        low, high = self._boxes.take(slots, axis=2)
        self.corners_nm = np.array([low.min(axis=1), high.max(axis=1)], float) if len(slots) else np.zeros((0, 3))
        """The two corners of the box around all lines, or no rows if there are no lines."""
