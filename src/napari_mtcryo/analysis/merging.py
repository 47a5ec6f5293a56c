"""One set of lines from several people's tracings, and how far those disagree (Weber 2013, section 3.5.2).

As in the thesis, the longest of the lines that follow one tube stands for it. Unlike there, a shorter line's stretch
beyond the longer one's end is joined on instead of lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from napari_mtcryo.analysis.comparison import ALONG, compare
from napari_mtcryo.analysis.distributions import Mask, counted
from napari_mtcryo.analysis.parameters import RADIUS_NM
from napari_mtcryo.analysis.proximity import SegmentIndex
from napari_mtcryo.analysis.track import Floats, Pieces, Rows, Track
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.findings import Chapter
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines, ragged
from napari_mtcryo.core.progress import Progress, Step, silent


@dataclass(frozen=True, eq=False)
class Consensus:
    lines: Lines
    """Their attribute `tracers` says how many tracings hold at least half of each."""
    chapter: Chapter


def _duplicated(track: Track, person: Rows, radius_nm: float) -> Pieces:
    """Return the stretches of lines along which a longer line of another person's follows the same tube."""
    index = SegmentIndex(track)
    pieces, others, cosine = index.overlaps(index, radius_nm)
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
    return spans.take(same).united()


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


def _merged(track: Track, person: Rows, radius_nm: float) -> list[Floats]:
    kept = track.outside(_duplicated(track, person, radius_nm))
    whole = track.whole.take(kept.rows)
    trimmed = np.c_[kept.start > whole.start + 1e-3, kept.stop < whole.stop - 1e-3].ravel()
    partner, parts = _partners(track, kept, trimmed, radius_nm), ragged(*track.cut(kept))
    paths, done, short = [], set(), kept.length_nm < 6 * radius_nm
    for first in sorted(range(len(trimmed)), key=lambda end: end in partner):  # free ends first, then any rings
        chain, end = [], first
        while end >= 0 and end // 2 not in done:
            done.add(end // 2)
            chain.append(parts[end // 2][:: -1 if end % 2 else 1])
            end = partner.get(end ^ 1, -1)
        scrap = len(chain) == 1 and trimmed[[first, first ^ 1]].any() and short[first // 2]
        if chain and not scrap:
            paths.append(np.concatenate(chain))
    return paths


def _tracers(merged: Lines, tracings: Sequence[Lines], radius_nm: float) -> Rows:
    votes = np.zeros(len(merged), np.int64)
    for tracing in tracings:
        votes += compare(merged, tracing, radius_nm).found.unmatched_nm <= merged.lengths_nm / 2
    return np.maximum(votes, 1)


def consensus(
    tracings: Sequence[Lines],
    names: Sequence[str] | None = None,
    radius_nm: float = RADIUS_NM,
    least_tracers: int = 1,
    progress: Progress = silent,
) -> Consensus:
    """Return each tube once that at least `least_tracers` of the tracings hold, and their disagreement."""
    if len(tracings) < 2 or not 1 <= least_tracers <= len(tracings):
        raise InputError(
            f"A consensus needs two tracings or more, and between 1 and {len(tracings)} to agree on a line."
        )
    names = names or [f"tracing {k + 1}" for k in range(len(tracings))]
    pairs, rows = list(combinations(range(len(tracings)), 2)), []
    for done, (a, b) in enumerate(pairs):
        progress(Step("Comparing the tracings", 0.5 * done / len(pairs)))
        result = compare(tracings[a], tracings[b], radius_nm)
        rows += [(names[a], names[b], result.false), (names[b], names[a], result.missed)]
    progress(Step("Merging the tracings", 0.5))
    pool = Lines.from_paths([path for tracing in tracings for path in tracing.paths])
    person = np.repeat(np.arange(len(tracings)), [len(tracing) for tracing in tracings])
    merged = Lines.from_paths(_merged(Track(pool.packed), person, radius_nm))
    tracers = _tracers(merged, tracings, radius_nm)
    first = tracings[0]
    merged = replace(merged, attributes={"tracers": tracers}, marks=first.marks, outlines=first.outlines)
    merged = replace(merged.take(tracers >= least_tracers), metadata=first.metadata)
    progress(Step("Comparing with the consensus", 0.8))
    results = [compare(tracing, merged, radius_nm) for tracing in tracings]
    people = pd.DataFrame(
        [(name, len(r.found.lines), r.missed, r.false, r.splits, r.merges) for name, r in zip(names, results)],
        columns=["tracing", "lines", "missed", "false", "splits", "merges"],
    )
    between = pd.DataFrame(rows, columns=["tracing", "other_tracing", "share_not_in_other"])
    disagreement, by_all = between.share_not_in_other.mean(), int((tracers == len(tracings)).sum())
    statements = [
        f"The consensus of {len(tracings)} tracings has {counted(len(merged), 'line')}; all traced {by_all:,} of them.",
        f"Disagreement: on average {disagreement:.1%} of one tracing's length is not in another.",
        *(f"{name} lacks {r.missed:.1%} of it, and has {r.false:.1%} outside it." for name, r in zip(names, results)),
    ]
    summary = {"lines": len(merged), "traced_by_all": by_all, "disagreement": disagreement}
    tables = {"tracings": people, "disagreement": between}
    return Consensus(merged, Chapter("Consensus", statements, {"consensus": summary}, [], tables, list(tables)))
