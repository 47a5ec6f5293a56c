"""All lines laid end to end on one ruler, so that a single number names a place on any of them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.core.lines import Lines, Packed

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

_GAP_NM = 1.0  # between lines on the ruler, so that no place belongs to two


class Pieces(NamedTuple):
    """Stretches of lines: the row of each one's line, and the places on the ruler where it starts and stops."""

    rows: Rows
    start: Floats
    stop: Floats

    @property
    def length_nm(self) -> Floats:
        return self.stop - self.start

    @property
    def middle(self) -> Floats:
        return (self.start + self.stop) / 2

    def take(self, chosen: NDArray) -> "Pieces":
        return Pieces(self.rows[chosen], self.start[chosen], self.stop[chosen])

    def divided(self, counts: Rows) -> "Pieces":
        """Return each piece cut into so many equal parts."""
        owner, rank = ranks(counts)
        step = (self.length_nm / np.maximum(counts, 1))[owner]
        start = self.start[owner] + rank * step
        return Pieces(self.rows[owner], start, start + step)

    def shorter_than(self, longest_nm: float) -> "Pieces":
        """Return each piece cut into the fewest equal parts of at most this length."""
        return self.divided(np.maximum(np.ceil(self.length_nm / longest_nm), 1).astype(np.int64))

    def united(self) -> "Pieces":
        """Return the same places as separate pieces, in order."""
        ordered = self.take(np.argsort(self.start))
        reach = np.maximum.accumulate(ordered.stop)
        opens = ordered.start > np.r_[-np.inf, reach][:-1] + 1e-6
        return Pieces(ordered.rows[opens], ordered.start[opens], reach[np.roll(opens, -1)])

    def length_in(self, others: "Pieces") -> Floats:
        """Return how much of these separate, ordered pieces lies in each of the others."""
        places = np.r_[np.c_[self.start, self.stop].ravel(), np.inf]
        totals = np.r_[0.0, np.repeat(np.cumsum(self.length_nm), 2)]
        return np.interp(others.stop, places, totals) - np.interp(others.start, places, totals)


def ranks(counts: Rows) -> tuple[Rows, Rows]:
    """Return, for `counts[k]` items of each owner k, every item's owner and its rank within that owner."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


class Track:
    """Lines on a ruler. `arc` is the place of each of their points."""

    def __init__(self, packed: Packed) -> None:
        self.points, self.offsets = packed
        steps = np.zeros(len(self.points))
        chords = np.diff(self.points, axis=0)
        steps[1:] = np.sqrt(np.einsum("ij,ij->i", chords, chords))
        steps[self.offsets[:-1]] = _GAP_NM
        self.arc = np.cumsum(steps)
        self.whole = Pieces(np.arange(len(self)), self.arc[self.offsets[:-1]], self.arc[self.offsets[1:] - 1])
        self.length_nm = float(self.whole.length_nm.sum())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def ends(self) -> Floats:
        """Each line's first and last point, as (n, 2, 3)."""
        return self.points[np.c_[self.offsets[:-1], self.offsets[1:] - 1]]

    def at(self, places: ArrayLike) -> Floats:
        """Return the zyx positions of places on the ruler."""
        places = np.asarray(places, float)
        if not places.size:
            return np.zeros((*places.shape, 3))
        first, last = np.searchsorted(self.arc, [places.min(), places.max()], "right")
        near = slice(max(first - 1, 0), last + 1)  # interp copies what it is given
        return np.stack([np.interp(places, self.arc[near], axis) for axis in self.points[near].T], axis=-1)

    def thinned(self, step_nm: float = 20.0, most: int = 1_000_000) -> "Track":
        """Return the lines with their ends and about one point in each step. Sparser lines keep every point."""
        steps = self.arc // min(self.step_nm(step_nm, most), 3 * step_nm)
        keep = np.diff(steps, prepend=-1) > 0
        keep[self.offsets[:-1]] = keep[self.offsets[1:] - 1] = True
        if keep.sum() >= 0.8 * len(keep):
            return self
        return Track(Packed(self.points[keep], np.r_[0, np.cumsum(keep)][self.offsets]))

    def segments(self) -> Pieces:
        """Return the pieces between successive points. A line of one point has one piece, without length."""
        sizes = np.diff(self.offsets)
        rows, rank = ranks(np.maximum(sizes - 1, 1))
        first = self.offsets[rows] + rank
        return Pieces(rows, self.arc[first], self.arc[first + (sizes > 1)[rows]])

    def step_nm(self, wanted_nm: float, most: int) -> float:
        """Return the step wanted, or a longer one if the lines would have more than `most` such steps."""
        return max(wanted_nm, self.length_nm / most)

    def samples(self, step_nm: float, most: int = 2_000_000) -> Pieces:
        """Return every line in equal pieces of at most `step_nm`, or longer ones where that would exceed `most`."""
        return self.whole.shorter_than(self.step_nm(step_nm, most))

    def resampled(self, step_nm: float, most: int = 1_000_000) -> Packed:
        """Return the lines through evenly spaced points, with steps as for `samples`."""
        steps = np.maximum(np.ceil(self.whole.length_nm / self.step_nm(step_nm, most)), 1).astype(np.int64)
        rows, rank = ranks(steps + 1)
        places = self.whole.start[rows] + rank * (self.whole.length_nm / steps)[rows]
        return Packed(self.at(places), np.r_[0, np.cumsum(steps + 1)])

    def per_line(self, rows: Rows, values: ArrayLike) -> Floats:
        """Return the sum of the values that belong to each line."""
        return np.bincount(rows, np.asarray(values, float), len(self)).astype(float)

    def spans(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the least and the greatest of the values at each line's points."""
        return np.minimum.reduceat(values, self.offsets[:-1]), np.maximum.reduceat(values, self.offsets[:-1])

    def within(self, box_nm: Floats) -> Pieces:
        """Return the stretches between two zyx corners, to within a few nm."""
        samples = self.samples(4.0)
        middles = self.at(samples.middle)
        return samples.take(((middles >= box_nm[0]) & (middles <= box_nm[1])).all(axis=1)).united()

    def outside(self, covered: Pieces) -> Pieces:
        """Return what separate, ordered pieces leave of the lines."""
        starts, stops = np.r_[self.whole.start, covered.stop], np.r_[self.whole.stop, covered.start]
        order = np.argsort(starts)
        gaps = Pieces(np.r_[self.whole.rows, covered.rows][order], starts[order], np.sort(stops))
        return gaps.take(gaps.length_nm > 1e-4)

    def cut(self, pieces: Pieces) -> Packed:
        """Return each piece as a line of its own, through the same points."""
        first = np.searchsorted(self.arc, pieces.start, "right")
        counts = np.maximum(np.searchsorted(self.arc, pieces.stop, "left") - first, 0) + 2
        owner, rank = ranks(counts)
        inner = self.arc[np.clip(first[owner] + rank - 1, 0, len(self.arc) - 1)]
        return Packed(self.at(np.clip(inner, pieces.start[owner], pieces.stop[owner])), np.r_[0, np.cumsum(counts)])


def azimuth_and_elevation(vectors: Floats) -> tuple[Floats, Floats]:
    """Return the angle of zyx axes from x towards y (0° to 180°) and out of the xy plane (0° to 90°), or NaN."""
    z, y, x = vectors.T
    flat = np.hypot(y, x)
    azimuth, elevation = np.degrees(np.arctan2(y, x)).round(9) % 180, np.degrees(np.arctan2(np.abs(z), flat))
    return np.where(flat > 0, azimuth, np.nan), np.where(vectors.any(axis=1), elevation, np.nan)


def stretches_as_lines(lines: Lines, track: Track, pieces: Pieces) -> Lines:
    """Return pieces of `lines` as lines, whose attribute `of_line` is the id of the line that each is part of."""
    return Lines.from_packed(*track.cut(pieces), attributes={"of_line": lines.ids[pieces.rows]})
