"""Cut judged strands down to the stretches that are tube, and let no two of them share one tube."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import expit

from napari_mtcryo.tracing.centring import centred, node_step, smoothed, within_bounds
from napari_mtcryo.tracing.field import Field
from napari_mtcryo.tracing.judge import judge
from napari_mtcryo.tracing.strands import Floats, Strands

DOUBT = -2.5
"""The log-odds below which a strand is not even a near miss."""
BRIDGE = 60.0
"""The summed log-odds against a gap, over its nodes, that two good stretches can bridge."""
REACH_IN_RINGS = 6.0
_MOST_ROUNDS = 5
_SURE = 3.0  # neighbouring nodes share their evidence, so no node counts for more than this


class Pieces(NamedTuple):
    """Strands with the log-odds of each node."""

    strands: Strands
    odds: Floats

    @classmethod
    def joined(cls, parts: Sequence["Pieces"]) -> "Pieces":
        strands = Strands.of([path for part in parts for path in part.strands.paths])
        return cls(strands, np.concatenate([np.zeros(0), *(part.odds for part in parts)]))

    @property
    def confidence(self) -> Floats:
        return self.strands.means(expit(self.odds))

    def take(self, keep: NDArray[np.bool_]) -> "Pieces":
        return Pieces(self.strands.take(keep), self.odds[keep[self.strands.owner]])

    def between(self, spans: Floats, field: Field) -> "Pieces":
        """Return the stretches between pairs of fractional nodes, but for those shorter than a tube is wide."""
        spans = spans[np.diff(spans)[:, 0] * node_step(field) > field.tube.ring_nm]
        if not len(spans):
            return Pieces.joined([])
        strands = self.strands.between(spans, node_step(field))
        owner, counts = strands.owner, np.diff(strands.offsets)
        nodes = (
            spans[owner, 0]
            + (np.arange(len(owner)) - strands.offsets[owner]) * (np.diff(spans)[:, 0] / (counts - 1))[owner]
        )
        return Pieces(strands, np.interp(nodes, np.arange(len(self.odds)), self.odds))


def judged(field: Field, rough: Strands) -> Pieces:
    """Centre rough lines and judge them."""
    strands = within_bounds(field, centred(field, rough))
    if not len(strands):
        return Pieces.joined([])
    odds, axis = judge(field, strands)
    on_axis = smoothed(strands, axis, 0.1 + expit(odds))
    return Pieces(Strands(np.clip(on_axis.points, *field.scene.bounds_nm), strands.offsets), odds)


def stretches(field: Field, pieces: Pieces, level: float = 0.0) -> Pieces:
    """Keep where the log-odds exceed `level`, and the gaps that the stretches on either side outweigh.

    A strand that never gets clear of the level keeps its best part, as a near miss.
    """
    strands, odds = pieces
    if not len(strands):
        return pieces
    peak = np.maximum.reduceat(odds, strands.offsets[:-1])
    margin = odds - np.where(peak > DOUBT, np.minimum(level, peak - 1), np.inf)[strands.owner]
    margin = margin.clip(-_SURE, _SURE)
    total, spans = np.r_[0, np.cumsum(margin)], strands.runs(margin)
    first, last = np.ceil(spans[:, 0] - 1e-9).astype(int), np.floor(spans[:, 1] + 1e-9).astype(int)
    before, after, owner = total[first].tolist(), total[last + 1].tolist(), strands.owner[first].tolist()
    kept: list[tuple[int, int]] = []  # each stretch's first and last run
    for run in range(len(spans)):
        start, earlier = run, len(kept)
        while earlier and owner[kept[earlier - 1][0]] == owner[run]:
            earlier -= 1
            a, b = kept[earlier]
            against, sides = after[b] - before[start], (after[b] - before[a], after[run] - before[start])
            if against > BRIDGE:
                break
            if against < 2 * min(sides):
                start, kept[earlier:] = a, []
        kept.append((start, run))
    return pieces.between(np.array([(spans[a, 0], spans[b, 1]) for a, b in kept]).reshape(-1, 2), field)


def grown(field: Field, strands: Strands) -> Pieces:
    """Judge lines together with straight pieces beyond their ends, again and again for those that gain by it.

    Along a known tube's own direction, the judge can tell stretches that were too faint for the walk.
    """
    finished, reach = [], REACH_IN_RINGS * field.tube.ring_nm
    for _ in range(_MOST_ROUNDS):
        tips = KDTree(strands.points[strands.ends].reshape(-1, 3))
        pieces = stretches(field, judged(field, strands.extended(reach)))
        strands = pieces.strands
        gained = (tips.query(strands.points[strands.ends])[0] > reach / 2).any(axis=1)
        finished.append(pieces.take(~gained))
        strands, odds = pieces.take(gained)
        if not len(strands):
            break
    return Pieces.joined([*finished, Pieces(strands, odds)])


def apart(field: Field, pieces: Pieces) -> Pieces:
    """Where two pieces come closer than two tubes can, cut that part from the one with less evidence."""
    strands, odds = pieces
    if not len(strands):
        return pieces
    evidence = np.bincount(strands.owner, np.logaddexp(0, np.minimum(odds, 2 * _SURE)))
    rank = np.argsort(np.argsort(evidence, kind="stable"))[strands.owner]
    a, b = KDTree(strands.points).query_pairs(1.15 * field.tube.ring_nm, output_type="ndarray").T
    clash = (rank[a] != rank[b]) | (b - a > 12)  # a line that comes round to itself loses its later part
    a, b = a[clash], b[clash]
    margin = np.ones(len(odds))
    # Doublets share a wall, but so does the gap between the tubes of a bundle with each of them.
    loser, distance = np.where(rank[a] < rank[b], a, b), np.linalg.norm(strands.points[a] - strands.points[b], axis=1)
    doubtful = (pieces.confidence < 0.9)[strands.owner[loser]]
    margin[loser[doubtful | (distance < 0.85 * field.tube.ring_nm)]] = -1
    return pieces.between(strands.runs(margin), field)
