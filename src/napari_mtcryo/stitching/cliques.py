"""First alignments, from cliques in the distance compatibility graph.

A node of the graph is a pair of ends, one from each face. The whole graph is never built. From a node, a clique is
grown among the neighbours of its two ends, with tolerances that narrow as it pins down the local map. The best
local cliques are then the nodes of a second, small graph, whose cliques span the face.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.stitching.faces import Face
from napari_mtcryo.stitching.plane import MIRROR, Affine, Floats, Indices, Points, as_yx, squared

_NEIGHBOURS = 20, 32  # of an end of the lower face, and of the upper
_STRAIN = 0.11  # how much the local map may differ from a rotation
_STEEP = 0.3  # an end with less heading than this does not tell the rotation
_KEPT = 2  # local cliques for each probe


class Start(NamedTuple):
    """A guess at the map from the upper face to the lower, with pairs of ends that lie about `slack_nm` apart."""

    affine: Affine
    lower: Indices
    upper: Indices
    slack_nm: float
    support: float = 0.0


class _Pattern(NamedTuple):
    row: Indices
    point: Points
    heading: Points
    slope: Floats
    near: Indices


def clique_starts(lower: Face, upper: Face, cluster_nm: float, probes: int, mirrored: bool) -> list[Start]:
    """Return the best guesses first. Ends within `cluster_nm` count as one, so that bundles are matched whole."""
    if mirrored:
        starts = clique_starts(lower, upper.mirrored(), cluster_nm, probes, False)
        return [start._replace(affine=start.affine.after(MIRROR)) for start in starts]
    a, b = _pattern(lower, cluster_nm, _NEIGHBOURS[0]), _pattern(upper, cluster_nm, _NEIGHBOURS[1])
    if a is None or b is None:
        return []
    b = b._replace(heading=-b.heading)
    chosen = np.random.default_rng(0).permutation(len(a.row))[:probes]
    score, partner, maps = _local_cliques(chosen, *a[1:], *b[1:], np.hypot(10, 0.3 * cluster_nm))
    order = np.argsort(-score.ravel())[: min((score > 0).sum(), 600)]
    i, j, score = np.repeat(chosen, _KEPT)[order], partner.ravel()[order], score.ravel()[order]
    turn, skew = maps.reshape(-1, 2)[order].T

    apart, image = a.point[i] - a.point[i, None], b.point[j] - b.point[j, None]
    error = np.abs(turn[:, None] * apart + skew[:, None] * apart.conj() - image)
    fits = (error < 0.25 * np.abs(apart) + 60 + cluster_nm / 2) & (np.abs(turn - turn[:, None]) < 0.35)
    edges = fits & fits.T & (i != i[:, None])
    starts, covered = [], np.zeros(len(i), bool)
    for node in np.argsort(-(score + edges @ score / 8)):
        if covered[node]:
            continue
        members = _clique(edges, score, node)
        covered |= edges[members].mean(0) > 0.7
        covered[members] = True
        local = Affine(*(np.average(each[members], weights=score[members]) for each in (turn, skew))).inverse
        affine, good = _robust_affine(local, b.point[j[members]], a.point[i[members]], score[members])
        members = members[good]
        starts.append(Start(affine, a.row[i[members]], b.row[j[members]], 40 + cluster_nm / 3, score[members].sum()))
        if len(starts) == 12:
            break
    return sorted((start for start in starts if len(start.lower)), key=lambda start: -start.support)


def _pattern(face: Face, cluster_nm: float, neighbours: int) -> _Pattern | None:
    rows = np.flatnonzero((face.chance > 0.5) & (face.slope > 0.05))
    point, heading, slope = face.crossing[rows], face.heading[rows], face.slope[rows]
    if cluster_nm and len(rows):
        place = np.c_[as_yx(point) / cluster_nm, as_yx(heading) / 0.25, slope / 0.25]
        balls = cKDTree(place).query_ball_point(place, 1)
        taken, leaders = np.zeros(len(rows), bool), []
        for k in np.argsort([-len(ball) for ball in balls], kind="stable"):
            if not taken[k]:
                taken[balls[k]] = True
                leaders.append(k)
        rows = rows[leaders]
        point, heading, slope = (np.array([each[balls[k]].mean() for k in leaders]) for each in (point, heading, slope))
    if len(rows) < 4:
        return None
    near = cKDTree(as_yx(point)).query(as_yx(point), range(2, min(neighbours + 1, len(rows)) + 1))[1]
    return _Pattern(rows, point, heading, slope, near)


def _clique(edges: np.ndarray, score: Floats, node: int) -> Indices:
    """Grow a heavy clique from one node, each time by the node that keeps the most weight within reach."""
    members, open_ = [node], np.flatnonzero(edges[node])
    while len(open_):
        best = open_[np.argmax(score[open_] + edges[np.ix_(open_, open_)] @ score[open_])]
        members.append(best)
        open_ = open_[edges[best, open_]]
    return np.array(members)


def _robust_affine(guess: Affine, source: Points, target: Points, trust: Floats) -> tuple[Affine, np.ndarray]:
    """Fit a map near `guess` to pairs of points of which some are wrong, and say which fit."""
    offset, weights = source - np.average(source, weights=trust), trust / trust.max()
    design = np.c_[offset, offset.conj(), np.ones(len(offset))]
    prior = np.diag([1, 1, 0]) * (70 / 0.07) ** 2
    for width in (500, 300, 200, 150, 100):
        weighted = design.conj().T * weights
        fit = np.linalg.solve(weighted @ design + prior, weighted @ target + prior @ np.array(guess))
        miss = squared(design @ fit - target)
        weights = trust / trust.max() / (1 + miss / width**2) ** 2
    return Affine(*fit).through(source[0] - offset[0], fit[2]), miss < 220**2


@kernel
def _local_cliques(
    probes: Indices,
    a_point: Points,
    a_heading: Points,
    a_slope: Floats,
    a_near: Indices,
    b_point: Points,
    b_heading: Points,
    b_slope: Floats,
    b_near: Indices,
    noise: float,
) -> tuple[Floats, Indices, Points]:
    """Return the score, the upper end and the local map (turn, skew; lower to upper) of each probe's best cliques."""
    score = np.zeros((len(probes), _KEPT))
    partner = np.zeros((len(probes), _KEPT), np.int64)
    maps = np.zeros((len(probes), _KEPT, 2), np.complex128)
    around, state = np.empty((7, b_near.shape[1])), np.empty((4, 3), np.complex128)
    for j in range(len(b_point)):
        for k in range(b_near.shape[1]):
            n = b_near[j, k]
            offset = b_point[n] - b_point[j]
            around[0, k], around[1, k] = offset.real, offset.imag
            around[2, k], around[3, k], around[4, k] = b_heading[n].real, b_heading[n].imag, b_slope[n]
        b_flat = abs(b_heading[j])
        for p in range(len(probes)):
            i = probes[p]
            a_flat = np.sqrt(a_heading[i].real ** 2 + a_heading[i].imag ** 2)
            if abs(a_slope[i] * b_flat - b_slope[j] * a_flat) > 0.06 + 0.25 * a_slope[i] * a_flat:
                continue
            steep = min(a_flat, b_flat) < _STEEP
            for attempt in range(min(6, 2 * b_near.shape[1]) if steep else 1):
                own, other = a_heading[i], b_heading[j]
                if steep:  # the rotation comes from a neighbour instead
                    own = a_point[a_near[i, attempt % 2 * 2]] - a_point[i]
                    other = complex(around[0, attempt // 2], around[1, attempt // 2])
                    if abs(abs(own) - abs(other)) > 2 * noise + 0.2 * abs(own) or own == 0 or other == 0:
                        continue
                turn = other * own.conjugate()
                total = _grow(i, a_point, a_heading, a_slope, a_near, around, turn / abs(turn), noise, state)
                worst = np.argmin(score[p])
                if total > score[p, worst]:
                    score[p, worst], partner[p, worst] = total, j
                    maps[p, worst, 0], maps[p, worst, 1] = state[3, 0], state[3, 1]
    return score, partner, maps


@kernel
def _grow(
    i: int,
    point: Points,
    heading: Points,
    slope: Floats,
    near: Indices,
    around: Floats,
    turn: complex,
    noise: float,
    state: Points,
) -> float:
    """Grow one clique outwards, with a Kalman filter on the local map, and return its log-odds against chance.

    `around` holds the offsets and directions of the upper end's neighbours. `state` receives the covariance of
    turn, skew and shift in its first three rows, and their values in the fourth.
    """
    count = around.shape[1]
    for r in range(4):
        for c in range(3):
            state[r, c] = 0
    state[0, 0], state[1, 1], state[2, 2], state[3, 0] = 2 * _STRAIN**2, _STRAIN**2, 2 * noise**2, turn
    density = count / (np.pi * (around[0, count - 1] ** 2 + around[1, count - 1] ** 2) + 1)
    total = 0.0
    for k in range(count):
        around[5, k] = 1.0  # not yet in the clique
    for step in range(near.shape[1]):
        n = near[i, step]
        d = point[n] - point[i]
        g0 = state[0, 0] * d.conjugate() + state[0, 1] * d + state[0, 2]
        g1 = state[1, 0] * d.conjugate() + state[1, 1] * d + state[1, 2]
        g2 = state[2, 0] * d.conjugate() + state[2, 1] * d + state[2, 2]
        spread = (d * g0 + d.conjugate() * g1 + g2).real + 2 * noise**2 + (3 / slope[n]) ** 2
        spread += 0.003 * (d.real**2 + d.imag**2)
        at = state[3, 0] * d + state[3, 1] * d.conjugate() + state[3, 2]
        to = state[3, 0] * heading[n] + state[3, 1] * heading[n].conjugate()
        alike = 0.0
        for k in range(count):
            angle = (around[2, k] - to.real) ** 2 + (around[3, k] - to.imag) ** 2 + 3 * (around[4, k] - slope[n]) ** 2
            miss = (around[0, k] - at.real) ** 2 + (around[1, k] - at.imag) ** 2
            parallel, close = 1 / (1 + angle / 0.12), 1 / (1 + miss / (4 * spread))
            parallel, close = parallel * parallel * parallel, close * close
            alike += parallel
            around[6, k] = parallel * close * close * around[5, k]
        best = 0
        for k in range(count):
            if around[6, k] > around[6, best]:
                best = k
        odds = around[6, best] * 0.75 / (np.pi * spread * density * (alike / count + 0.03))
        total += np.log(0.3 + 0.7 * odds)
        if total < 0.25 * step - 2.2:
            return total
        if odds > 0.5:
            around[5, best] = 0.0
            gains, change = (g0, g1, g2), (complex(around[0, best], around[1, best]) - at) * (1 / spread)
            for r in range(3):
                state[3, r] += gains[r] * change
                for c in range(3):
                    state[r, c] -= gains[r] * gains[c].conjugate() * (1 / spread)
    return total
