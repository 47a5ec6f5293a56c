"""One set of lines from several people's tracings, and how far those disagree (Weber 2013, section 3.5.2).

As in the thesis, the longest of the lines that follow one tube stands for it. Unlike there, a shorter line's stretch
beyond the longer one's end is joined on instead of lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from napari_mtcryo.analysis.comparison import ALONG, check_radius, compare_indexed
from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.inheritance import inherited
from napari_mtcryo.analysis.parameters import RADIUS_NM
from napari_mtcryo.analysis.proximity import Overlaps, SegmentIndex
from napari_mtcryo.analysis.track import Pieces, Rows, Track
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.findings import Chapter
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines, ragged
from napari_mtcryo.core.progress import Progress, Step, part, silent


@dataclass(frozen=True, eq=False)
class Consensus:
    """The result of `consensus`."""

    lines: Lines
    """Their attribute `tracers` says how many tracings hold at least half of each."""
    chapter: Chapter
    """Each tracing's errors against them, and the disagreement, as `statements`, `summary` and `tables`."""


def _duplicated(track: Track, person: Rows, overlaps: Overlaps, radius_nm: float) -> tuple[Pieces, Rows]:
    """Return the stretches of lines along which a longer line of another person's runs in one tube, and its row."""
    pieces, others, cosine = overlaps
    lengths = track.whole.length_nm
    rank = np.argsort(np.argsort(-lengths, kind="stable"))
    yields = (rank[others] < rank[pieces.rows]) & (person[others] != person[pieces.rows]) & (np.abs(cosine) > ALONG)
    table = pd.DataFrame({**pieces._asdict(), "other": others, "shared": pieces.length_nm})[yields]
    pairs = table.groupby(["rows", "other"], as_index=False).agg({"start": "min", "stop": "max", "shared": "sum"})
    spans = Pieces(*(pairs[name].to_numpy() for name in Pieces._fields))
    shared, own = pairs.shared.to_numpy(), track.whole.take(spans.rows)
    # A line that merely crosses or touches another goes its own way on both sides of the stretch that they share.
    ending = np.minimum(spans.start - own.start, own.stop - spans.stop) < radius_nm
    same = (shared >= own.length_nm / 2) | (ending & (shared > 3 * radius_nm) & (shared > spans.length_nm / 2))
    return spans.take(same), pairs.other.to_numpy()[same]


def _partners(track: Track, kept: Pieces, trimmed: Mask, radius_nm: float) -> dict[int, int]:
    """Pair each trimmed end with an end that faces it. End 2k is the start of piece k, and 2k + 1 its stop."""
    reach = np.minimum(kept.length_nm, 5 * radius_nm)
    tips = track.at(np.c_[kept.start, kept.stop]).reshape(-1, 3)
    outwards = unit(tips - track.at(np.c_[kept.start + reach, kept.stop - reach]).reshape(-1, 3))
    a, b = cKDTree(tips).query_pairs(2 * radius_nm, output_type="ndarray").T
    facing = (a // 2 != b // 2) & (trimmed[a] | trimmed[b]) & ((outwards[a] * outwards[b]).sum(axis=1) < -0.5)
    candidates = np.c_[a, b][facing][np.argsort(np.linalg.norm(tips[a] - tips[b], axis=1)[facing])]
    partner: dict[int, int] = {}
    for first, second in candidates.tolist():
        if first not in partner and second not in partner:
            partner[first], partner[second] = second, first
    return partner


def _chains(track: Track, kept: Pieces, radius_nm: float) -> list[list[int]]:
    """Return the pieces in chains, joined where one takes over from another. Each is named by the end that leads in."""
    whole = track.whole.take(kept.rows)
    trimmed = np.c_[kept.start > whole.start + 1e-3, kept.stop < whole.stop - 1e-3].ravel()
    partner = _partners(track, kept, trimmed, radius_nm)
    chains, done, short = [], set(), kept.length_nm < 6 * radius_nm
    for first in sorted(range(len(trimmed)), key=lambda end: end in partner):  # free ends first, then any rings
        chain, end = [], first
        while end >= 0 and end // 2 not in done:
            done.add(end // 2)
            chain.append(end)
            end = partner.get(end ^ 1, -1)
        scrap = len(chain) == 1 and trimmed[[first, first ^ 1]].any() and short[first // 2]
        if chain and not scrap:
            chains.append(chain)
    return chains


def _merged(tracings: Sequence[Lines], track: Track, duplicated: Pieces, longer: Rows, radius_nm: float) -> Lines:
    """Return what is left of the lines without the stretches that the lines in the rows `longer` duplicate."""
    kept = track.outside(duplicated.united())
    chains, parts = _chains(track, kept, radius_nm), ragged(*track.cut(kept))
    paths = [np.concatenate([parts[end // 2][:: -1 if end % 2 else 1] for end in chain]) for chain in chains]
    members = [(line, kept.rows[end // 2]) for line, chain in enumerate(chains) for end in chain]
    own = pd.DataFrame(members, columns=["line", "row"], dtype=np.int64)
    yielded = own.merge(pd.DataFrame({"row": longer, "shorter": duplicated.rows}))[["line", "shorter"]]
    pairs = np.r_[own.to_numpy(), yielded.to_numpy()]
    pairs = pairs[np.argsort(-track.whole.length_nm[pairs[:, 1]], kind="stable")]
    return inherited(Lines.from_paths(paths), tracings, track.ends, pairs, 3 * radius_nm)


def _disagreement(track: Track, person: Rows, overlaps: Overlaps, names: Sequence[str]) -> pd.DataFrame:
    """Return, for each ordered pair of tracings, the share of the first that is not in the second."""
    own, other = person[overlaps.pieces.rows], person[overlaps.other_rows]
    totals, rows = np.bincount(person, track.whole.length_nm, len(names)), []
    for a, b in permutations(range(len(names)), 2):
        shared = overlaps.pieces.take((own == a) & (other == b)).united().length_nm.sum()
        rows.append((names[a], names[b], max(1 - shared / totals[a], 0) if totals[a] else 0.0))
    return pd.DataFrame(rows, columns=["tracing", "other_tracing", "share_not_in_other"])


def _judged(
    tracings: Sequence[Lines], merged: Lines, radius_nm: float, progress: Progress
) -> tuple[pd.DataFrame, Rows]:
    """Return each tracing's errors against the merged lines, and how many tracings hold half of each of those."""
    rows, votes = [], np.zeros(len(merged), np.int64)
    index = SegmentIndex(Track(merged.packed))
    for k, tracing in enumerate(tracings):
        share = part(progress, k / len(tracings), (k + 1) / len(tracings))
        result = compare_indexed(tracing, merged, index, radius_nm, share)
        rows.append((len(tracing), result.missed, result.false, result.splits, result.merges))
        votes += result.reference.unmatched_nm <= index.track.whole.length_nm / 2
        del result  # before the next one is made
    return pd.DataFrame(rows, columns=["lines", "missed", "false", "splits", "merges"]), np.maximum(votes, 1)


def consensus(
    tracings: Sequence[Lines],
    names: Sequence[str] | None = None,
    radius_nm: float = RADIUS_NM,
    least_tracers: int = 1,
    progress: Progress = silent,
) -> Consensus:
    """Return each tube once that at least `least_tracers` of the tracings hold, and their disagreement.

    The longest line along a tube stands for it, and gives it its attributes; the others fill in blank ones. Attributes
    of single points are not kept. `names` stand for the tracings in the tables.
    """
    if len(tracings) < 2 or not 1 <= least_tracers <= len(tracings):
        raise InputError(
            f"A consensus needs two tracings or more, and between 1 and {len(tracings)} to agree on a line."
        )
    check_radius(radius_nm)
    names = names or [f"tracing {k + 1}" for k in range(len(tracings))]
    progress(Step("Merging the tracings", 0))
    pool = Track(Lines.from_paths([path for tracing in tracings for path in tracing.paths]).packed)
    person = np.repeat(np.arange(len(tracings)), [len(tracing) for tracing in tracings])
    index = SegmentIndex(pool)
    overlaps = index.overlaps(index, radius_nm, part(progress, 0.1, 0.4))
    del index
    between = _disagreement(pool, person, overlaps, names)
    merged = _merged(tracings, pool, *_duplicated(pool, person, overlaps, radius_nm), radius_nm)
    del pool
    people, tracers = _judged(tracings, merged, radius_nm, part(progress, 0.5, 1))
    merged = replace(merged, attributes={**merged.attributes, "tracers": tracers})
    if least_tracers > 1:
        merged = merged.take(tracers >= least_tracers)
        people, _ = _judged(tracings, merged, radius_nm, part(progress, 1, 1))
    people.insert(0, "tracing", list(names))
    disagreement, by_all = between.share_not_in_other.mean(), int((tracers == len(tracings)).sum())
    statements = [
        f"The consensus of {len(tracings)} tracings has {counted(len(merged), 'line')}; all traced {by_all:,} of them.",
        f"Disagreement: on average {disagreement:.1%} of one tracing's length is not in another.",
        *(
            f"{each.tracing} lacks {each.missed:.1%} of the consensus, and has {each.false:.1%} outside it."
            for each in people.itertuples()
        ),
    ]
    summary = {"lines": len(merged), "traced_by_all": by_all, "disagreement": disagreement}
    tables = {"tracings": people, "disagreement": between}
    return Consensus(merged, Chapter("Consensus", statements, {"consensus": summary}, [], tables, list(tables)))
