"""Join pieces whose ends continue each other, across a faint stretch or round a kink."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.tracing.strands import Floats, Ints, Strands

LONGEST_GAP_NM = 250.0
_PERSISTENCE_NM = 8000.0
_WORST = 9.0  # squared standard deviations


def _candidates(strands: Strands, ring_nm: float) -> Ints:
    """Return the pairs of ends that may belong together, likeliest first. End `2 k + 1` is the last of strand `k`."""
    tips, outward = strands.points[strands.ends].reshape(-1, 3), strands.outward(9).reshape(-1, 3)
    pairs = KDTree(tips).query_pairs(LONGEST_GAP_NM, output_type="ndarray")
    a, b = pairs.T
    facing = -np.einsum("ij,ij->i", outward[a], outward[b])
    keep = (facing > 0.45) & (a // 2 != b // 2)
    pairs, a, b, turn = pairs[keep], a[keep], b[keep], np.arccos(np.minimum(facing[keep], 1))
    chord, heading = tips[b] - tips[a], unit(outward[a] - outward[b])
    gap = np.einsum("ij,ij->i", chord, heading)
    aside, span = np.linalg.norm(chord - gap[:, None] * heading, axis=1), np.maximum(gap, 0)
    bend = turn**2 / (0.12**2 + span / _PERSISTENCE_NM)
    bend = np.where(span < 4 * ring_nm, np.minimum(bend, 4 + 2 * turn), bend)  # a kink
    cost = (aside / (0.22 * ring_nm + span * (0.025 + 0.15 * turn))) ** 2 + bend + span / 100
    possible = np.flatnonzero((cost < _WORST) & (gap > -ring_nm))
    return pairs[possible[np.lexsort((a[possible], b[possible], cost[possible]))]]


def linked(strands: Strands, ring_nm: float) -> tuple[Strands, NDArray[np.bool_]]:
    """Return the chains of two or more strands, and which strands are in none. A link is a straight stretch."""
    if len(strands) < 2:
        return Strands.of([]), np.ones(len(strands), bool)
    partner, chains = np.full(2 * len(strands), -1), DisjointSet(range(len(strands)))
    for a, b in _candidates(strands, ring_nm).tolist():
        if partner[a] < 0 and partner[b] < 0 and chains.merge(a // 2, b // 2):
            partner[a], partner[b] = b, a
    paths, result, finished = strands.paths, [], set()
    alone = (partner[0::2] < 0) & (partner[1::2] < 0)
    for end in np.flatnonzero((partner < 0) & ~alone.repeat(2)).tolist():
        parts: list[Floats] = []
        while end >= 0 and end not in finished:
            path = paths[end // 2][:: -1 if end % 2 else 1]
            trim = min(2, (len(path) - 2) // 2)  # tips curl, and may overlap
            parts.append(path[trim * (partner[end] >= 0) : len(path) - trim * (partner[end ^ 1] >= 0)])
            finished.add(end ^ 1)
            end = partner[end ^ 1]
        if parts:
            result.append(np.concatenate(parts))
    return Strands.of(result), alone
