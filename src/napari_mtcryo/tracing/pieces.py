"""Cut judged strands down to the stretches that are tube, and let no two of them share one tube."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.tracing.centring import centred, node_step, smoothed, within_bounds
from napari_mtcryo.tracing.field import Field
from napari_mtcryo.tracing.judge import judge
from napari_mtcryo.tracing.strands import Floats, Strands

DOUBT = -2.5
"""The log-odds below which a strand is not even a near miss."""
BRIDGE = 60.0
"""The summed log-odds against a gap, over its nodes, that two good stretches can bridge."""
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
        return self.strands.means(1 / (1 + np.exp(-self.odds.clip(-30, 30))))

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
    on_axis = smoothed(strands, axis, 0.1 + 1 / (1 + np.exp(-odds.clip(-30, 30))))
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
    kept: list[list[int]] = []
    for run in range(len(spans)):
        kept.append([run, run])
        while len(kept) > 1:
            (a, b), (c, d) = kept[-2:]
            sides = total[last[b] + 1] - total[first[a]], total[last[d] + 1] - total[first[c]]
            against = total[last[b] + 1] - total[first[c]]
            if strands.owner[last[b]] != strands.owner[first[c]] or against > min(BRIDGE, 2 * min(sides)):
                break
            kept[-2:] = [[a, d]]
    return pieces.between(np.array([(spans[a, 0], spans[b, 1]) for a, b in kept]).reshape(-1, 2), field)


def apart(field: Field, pieces: Pieces) -> Pieces:
    """Where two pieces come closer than two tubes can, cut that part from the one with less evidence."""
    strands, odds = pieces
    if not len(strands):
        return pieces
    evidence = np.bincount(strands.owner, np.logaddexp(0, np.minimum(odds, 2 * _SURE)))
    rank = np.argsort(np.argsort(evidence, kind="stable"))[strands.owner]
    a, b = cKDTree(strands.points).query_pairs(0.85 * field.tube.ring_nm, output_type="ndarray").T
    a, b = a[rank[a] != rank[b]], b[rank[a] != rank[b]]
    margin = np.ones(len(odds))
    margin[np.where(rank[a] < rank[b], a, b)] = -1
    return pieces.between(strands.runs(margin), field)
