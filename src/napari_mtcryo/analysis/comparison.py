"""How far a tracing is from a reference, by length and by count (Weber 2013, section 3.5.1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.parameters import RADIUS_NM
from napari_mtcryo.analysis.proximity import Overlaps, SegmentIndex
from napari_mtcryo.analysis.track import Floats, Pieces, Rows, Track, stretches_as_lines
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, part, silent

ALONG = np.cos(np.radians(45))
"""Lines at a smaller cosine than this cross, and do not follow the same tube."""


def _share(parts: Floats, wholes: Floats) -> float:
    return float(np.clip(parts.sum() / wholes.sum(), 0, 1)) if wholes.any() else 0.0


@dataclass(frozen=True, eq=False)
class Coverage:
    """One set of lines, and where it lies within the radius of the other set."""

    lines: Lines
    index: SegmentIndex
    overlaps: Overlaps
    radius_nm: float

    @cached_property
    def unmatched(self) -> Pieces:
        return self.index.track.outside(self.overlaps.pieces.united())

    @property
    def unmatched_nm(self) -> Floats:
        """For each line."""
        return self.index.track.per_line(self.unmatched.rows, self.unmatched.length_nm)

    @property
    def unmatched_share(self) -> float:
        return _share(self.unmatched.length_nm, self.index.track.whole.length_nm)

    @cached_property
    def unmatched_lines(self) -> Lines:
        return stretches_as_lines(self.lines, self.index.track, self.unmatched)

    @cached_property
    def needed(self) -> Rows:
        """The lines of the other set that it takes to cover each line, as (pairs, 2): its row, and theirs.

        The line that covers most is taken first. A further one counts if it runs along a stretch not yet covered,
        so that neither a crossing line nor a duplicate does.
        """
        pieces, others, cosine = self.overlaps
        along = np.abs(cosine) > ALONG
        pieces, others = pieces.take(along), others[along]
        pair_ids, pair = np.unique(pieces.rows * (others.max(initial=0) + 1) + others, return_inverse=True)
        pairs = np.zeros((len(pair_ids), 2), np.int64)
        pairs[pair] = np.c_[pieces.rows, others]
        pair_rows = pairs[:, 0]
        least = np.minimum(3 * self.radius_nm, self.index.track.whole.length_nm / 2)[pair_rows]
        taken = np.zeros(len(pair_ids), bool)
        while True:
            covered = pieces.take(taken[pair]).united()
            fresh = pieces.length_nm - covered.length_in(pieces)
            gain = np.bincount(pair, fresh, len(taken))
            useful = np.flatnonzero((gain > least) & ~taken)
            if not len(useful):
                return pairs[taken]
            useful = useful[np.argsort(-gain[useful], kind="stable")]
            taken[useful[np.unique(pair_rows[useful], return_index=True)[1]]] = True


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`. Shares run from 0 to 1."""

    found: Coverage
    """The found `lines`, with each one's false length as `unmatched_nm`."""
    reference: Coverage
    """The reference's `lines`, with each one's missed length as `unmatched_nm`."""

    @property
    def missed(self) -> float:
        """The share of the reference's length that has no found line within the radius."""
        return self.reference.unmatched_share

    @property
    def false(self) -> float:
        """The share of the found length that has no reference line within the radius."""
        return self.found.unmatched_share

    @cached_property
    def partners(self) -> tuple[Rows, Rows]:
        """For each found line, and for each reference line: how many lines of the other set follow the same tube.

        Each of the two must be needed to cover the other. So the neighbours of a missed line are no pieces of it.
        """
        found, reference = len(self.found.lines), len(self.reference.lines)
        mutual = np.intersect1d(self.found.needed @ [reference, 1], self.reference.needed @ [1, reference])
        ours, theirs = np.divmod(mutual, max(reference, 1))
        return np.bincount(ours, minlength=found), np.bincount(theirs, minlength=reference)

    @property
    def splits(self) -> int:
        """How often a reference line passes from one found line to another."""
        return int(np.maximum(self.partners[1] - 1, 0).sum())

    @property
    def merges(self) -> int:
        """How often a found line passes from one reference line to another."""
        return int(np.maximum(self.partners[0] - 1, 0).sum())

    @property
    def count_ratio(self) -> float:
        """Found lines for each reference line, or NaN if the reference has none."""
        return len(self.found.lines) / len(self.reference.lines) if len(self.reference.lines) else np.nan

    @property
    def missed_stretches(self) -> Lines:
        """The missed parts of the reference, as lines whose attribute `of_line` is the id of the whole one."""
        return self.reference.unmatched_lines

    @property
    def false_stretches(self) -> Lines:
        """The false parts of the found lines, in the same form."""
        return self.found.unmatched_lines

    def errors_within(self, box_nm: Floats, choices: Iterable[Mask]) -> list[tuple[float, float]]:
        """Return the missed and false shares between two zyx corners, for each choice among the found lines."""
        ours, theirs = (side.index.track.within(box_nm) for side in (self.found, self.reference))
        found, false = ours.length_nm, self.found.unmatched.length_in(ours)
        pieces, found_rows, _ = self.reference.overlaps
        errors = []
        for kept in choices:
            missed = theirs.length_nm - pieces.take(kept[found_rows]).united().length_in(theirs)
            errors.append((_share(missed, theirs.length_nm), _share(false[kept[ours.rows]], found[kept[ours.rows]])))
        return errors

    def summary(self) -> dict[str, Any]:
        """Return the main figures, as `summary.json` holds them."""
        return {
            "radius_nm": self.found.radius_nm,
            "missed": self.missed,
            "false": self.false,
            "splits": self.splits,
            "merges": self.merges,
            "count_ratio": self.count_ratio,
            "found_lines": len(self.found.lines),
            "reference_lines": len(self.reference.lines),
            "found_length_nm": self.found.index.track.length_nm,
            "reference_length_nm": self.reference.index.track.length_nm,
        }


def check_radius(radius_nm: float) -> None:
    if not 0 < radius_nm < np.inf:
        raise InputError(f"the search radius must be a positive number of nm, not {radius_nm}")


def compare(found: Lines, reference: Lines, radius_nm: float = RADIUS_NM, progress: Progress = silent) -> Comparison:
    """Compare two tracings of the same data, in which lines within `radius_nm` of each other are the same tube.

    Lengths are exact, however densely either set is sampled. `evaluate` gives the errors in detail.
    """
    check_radius(radius_nm)
    return compare_indexed(found, reference, SegmentIndex(Track(reference.packed)), radius_nm, progress)


def compare_indexed(
    found: Lines, reference: Lines, theirs: SegmentIndex, radius_nm: float, progress: Progress
) -> Comparison:
    """Compare with a reference whose index, `theirs`, serves several tracings."""
    ours = SegmentIndex(Track(found.packed))
    return Comparison(
        Coverage(found, ours, ours.overlaps(theirs, radius_nm, part(progress, 0, 0.5)), radius_nm),
        Coverage(reference, theirs, theirs.overlaps(ours, radius_nm, part(progress, 0.5, 1)), radius_nm),
    )
