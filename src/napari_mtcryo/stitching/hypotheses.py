"""Free a registration from small groups of wrong links that hold each other in place.

Expectation maximisation moves one link at a time, and each link pulls the warp towards itself. Here all links of a
patch are released together. A beam search then follows many assignments of its ends, each with its own Kalman filter
on their displacements, so that an assignment is scored with the warp integrated out.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.field import covariance
from napari_mtcryo.stitching.graph import offsets
from napari_mtcryo.stitching.pairing import Candidates
from napari_mtcryo.stitching.plane import Floats, Indices, Points, as_yx, cells
from napari_mtcryo.stitching.spacing import evenly_spaced

_BLIND_NM = 150.0
_FREE, _NEAR, _FAR = 14, 14, 6  # the ends of a patch, and the linked ends that hold it
_CORE = 4  # the ends so near a patch's middle need no patch of their own
_BEAM, _LEAST_LOG_WEIGHT = 24, -9.0
_ROUNDS = 2
_BATCH = 4000  # patches between two reports of progress


class _Options(NamedTuple):
    """The candidates of each upper end, one after the other."""

    starts: Indices
    lower: Indices
    log_odds: Floats
    """Of all but the miss."""
    seen: Points
    """(n, 2): the directions in which the two misses see the displacement."""
    miss: Floats
    noise: Floats
    freedom: float


def sharpened(registration: Registration, tick: Callable[[], None]) -> Registration:
    """Return the registration with the anchors that its patches, each solved as a whole, make likeliest."""
    for _ in range(0 if evenly_spaced(registration.meeting.lower) else _ROUNDS):  # an array was solved as a whole
        registration = _solved(registration, tick).with_affine_fitted()
    return registration


def _solved(registration: Registration, tick: Callable[[], None]) -> Registration:
    found = Candidates.find(registration, _BLIND_NM).refitted(1)
    pairs, model, upper = found.pairs, found.model, registration.meeting.upper
    ends, own, counts = np.unique(pairs.upper, return_inverse=True, return_counts=True)
    anchor = np.full((2, len(upper)), -1.0)
    anchor[:, registration.upper] = registration.lower, np.sqrt(registration.weight)
    probability = np.where(anchor[0, pairs.upper] == pairs.lower, anchor[1, pairs.upper], 0.0)
    linked = own[probability > 0.5]
    if len(linked) < _FREE + _FAR:
        return registration

    seen = np.c_[1j * pairs.bearing, pairs.slope * pairs.bearing]
    options = _Options(
        offsets(counts),
        pairs.lower,
        found.log_odds() - model.miss_log_density(pairs),
        seen,
        np.ascontiguousarray(pairs.errors[:2].T - (found.shifts.mean[pairs.upper, None] * seen.conj()).real),
        np.ascontiguousarray(model.own_variances(pairs)[:2].T),
        float(model.freedom[0, 0]),
    )
    points = registration.affine(upper.crossing[ends])
    points -= points.mean()
    places, sparse = as_yx(points), linked[cells(points[linked], 300.0)[0]]
    near = cKDTree(places).query(places, range(1, min(_FREE + 2 * _NEAR, len(ends)) + 1))[1]
    far = sparse[cKDTree(places[sparse]).query(places, range(1, min(3 * _FAR, len(sparse)) + 1))[1]]
    around, rank = np.c_[near, far], np.full(len(ends), _FREE)
    held = np.bincount(pairs.lower, probability).astype(float)
    for batch in np.split(np.random.default_rng(0).permutation(len(ends)), range(_BATCH, len(ends), _BATCH)):
        tick()
        _sweep(batch, points, around, near.shape[1], options, model.warp, registration.strain, probability, held, rank)
    kept = probability > 0.3
    weight = np.minimum(probability[kept], 1) ** 2
    return replace(registration, lower=pairs.lower[kept], upper=pairs.upper[kept], weight=weight, model=model)


@kernel
def _sweep(
    middles: Indices,
    points: Points,
    around: Indices,
    near_columns: int,
    options: _Options,
    warp: Floats,
    strain: float,
    probability: Floats,
    held: Floats,
    rank: Indices,
) -> None:
    """Solve the patch about each end, and enter the probabilities of the ends that no patch had nearer its middle.

    `held` is how probably each lower end is taken. A state holds a covariance matrix, and the mean as its last row.
    """
    most, starts = _FREE + _NEAR + _FAR, options.starts
    ends, links = np.empty(most, np.int64), np.empty(most, np.int64)
    prior = np.empty((2 * most + 1, 2 * most))
    states = np.empty((2, _BEAM, 2 * _FREE + 1, 2 * _FREE))
    choices, scores = np.empty((2, _BEAM, _FREE), np.int64), np.empty((2, _BEAM))
    for middle in middles:
        if rank[middle] < _CORE:
            continue
        count = 0
        for column, end in enumerate(around[middle]):
            link = -1
            for p in range(starts[end], starts[end + 1]):
                if probability[p] > 0.5:
                    link = p
            wanted = count < _FREE or (link >= 0 and count < (_FREE + _NEAR if column < near_columns else most))
            for k in range(count):
                wanted &= ends[k] != end
            if wanted:
                ends[count], links[count] = end, link
                count += 1
        for a in range(count):
            prior[-1, 2 * a] = prior[-1, 2 * a + 1] = 0.0
            for b in range(a + 1):
                shared = covariance(points[ends[a]], points[ends[b]], warp, strain)[0]
                prior[2 * a, 2 * b] = prior[2 * a + 1, 2 * b + 1] = shared
                prior[2 * a, 2 * b + 1] = prior[2 * a + 1, 2 * b] = 0.0
        for k in range(count - 1, _FREE - 1, -1):
            _observe(prior, prior, k, options, links[k], probability[links[k]] ** 2)

        for end in ends[:_FREE]:
            for p in range(starts[end], starts[end + 1]):
                held[options.lower[p]] -= probability[p]
        _copy(prior, states[_FREE % 2, 0], _FREE)
        found = _search(ends, options, held, states, choices, scores)
        total = 0.0
        for h in range(found):
            total += np.exp(scores[0, h])
        for k, end in enumerate(ends[:_FREE]):
            for p in range(starts[end], starts[end + 1]):
                if k <= rank[end]:
                    probability[p] = 0.0
                    for h in range(found):
                        if choices[0, h, k] == p:
                            probability[p] += np.exp(scores[0, h]) / total
                held[options.lower[p]] += probability[p]
            rank[end] = min(rank[end], k)


@kernel
def _search(ends: Indices, options: _Options, held: Floats, states: Floats, choices: Indices, scores: Floats) -> int:
    """Assign a patch's ends from the outside in, and return how many assignments are left in the first half."""
    ranked, sources = np.empty(_BEAM + 1), np.empty((_BEAM + 1, 2), np.int64)
    alive, scores[_FREE % 2, 0] = 1, 0.0
    for k in range(_FREE - 1, -1, -1):
        old, new, count = 1 - k % 2, k % 2, 0
        first = options.starts[ends[k]]
        for h in range(alive):
            for p in range(first - 1, options.starts[ends[k] + 1]):  # the first stands for no partner
                score = scores[old, h]
                if p >= first:
                    free = max(1 - held[options.lower[p]], 1e-3)
                    for other in choices[old, h, k + 1 :]:
                        if other >= 0 and options.lower[other] == options.lower[p]:
                            free = 0.0
                    square, determinant = _surprise(states[old, h], k, options, p)
                    score += options.log_odds[p] + np.log(free / np.sqrt(determinant))
                    score -= (options.freedom / 2 + 1) * np.log1p(square / options.freedom)
                at = count
                while at and ranked[at - 1] < score:
                    ranked[at], sources[at, 0], sources[at, 1] = ranked[at - 1], sources[at - 1, 0], sources[at - 1, 1]
                    at -= 1
                ranked[at], sources[at, 0], sources[at, 1] = score, h, p if p >= first else -1
                count = min(count + 1, _BEAM)
        alive = 0
        while alive < count and ranked[alive] - ranked[0] > _LEAST_LOG_WEIGHT:
            h, p = sources[alive, 0], sources[alive, 1]
            for other in range(k + 1, _FREE):
                choices[new, alive, other] = choices[old, h, other]
            choices[new, alive, k], scores[new, alive] = p, ranked[alive] - ranked[0]
            if p < 0:
                _copy(states[old, h], states[new, alive], k)
            else:
                _observe(states[old, h], states[new, alive], k, options, p, 1.0)
            alive += 1
    return alive


@kernel
def _innovation(state: Floats, k: int, options: _Options, p: int, scale: float) -> tuple[float, ...]:
    """Return by how much a pair's two misses differ from what is expected at end `k`, and their covariance."""
    y, x, s, t = 2 * k, 2 * k + 1, options.seen[p, 0], options.seen[p, 1]
    yy, yx, xx = state[y, y], state[x, y], state[x, x]
    return (
        -options.miss[p, 0] - s.real * state[-1, y] - s.imag * state[-1, x],
        -options.miss[p, 1] - t.real * state[-1, y] - t.imag * state[-1, x],
        s.real**2 * yy + 2 * s.real * s.imag * yx + s.imag**2 * xx + scale * options.noise[p, 0],
        s.real * t.real * yy + (s.real * t.imag + s.imag * t.real) * yx + s.imag * t.imag * xx,
        t.real**2 * yy + 2 * t.real * t.imag * yx + t.imag**2 * xx + scale * options.noise[p, 1],
    )


@kernel
def _surprise(state: Floats, k: int, options: _Options, p: int) -> tuple[float, float]:
    """Return the squared Mahalanobis length of a pair's innovation, and the determinant of its covariance."""
    u, v, uu, uv, vv = _innovation(state, k, options, p, 1.0)
    determinant = uu * vv - uv**2
    return (vv * u**2 - 2 * uv * u * v + uu * v**2) / determinant, determinant


@kernel
def _observe(state: Floats, result: Floats, k: int, options: _Options, p: int, weight: float) -> None:
    """Update the ends before `k` with a link of end `k`. Only the lower triangle is kept. Outliers count less."""
    outlying = max(1.0, (options.freedom + _surprise(state, k, options, p)[0]) / (options.freedom + 2))
    u, v, uu, uv, vv = _innovation(state, k, options, p, outlying / weight)
    s, t = options.seen[p, 0], options.seen[p, 1]
    root, other_root = np.sqrt(uu), np.sqrt(vv - uv**2 / uu)
    s, t, u, v = s * (1 / root), (t - s * (uv / uu)) * (1 / other_root), u / root, (v - u * uv / uu) / other_root
    ys, xs = state[2 * k], state[2 * k + 1]
    for r in range(2 * k):
        a, b = s.real * ys[r] + s.imag * xs[r], t.real * ys[r] + t.imag * xs[r]
        result[-1, r] = state[-1, r] + a * u + b * v
        by_y, by_x = a * s.real + b * t.real, a * s.imag + b * t.imag
        for c in range(r + 1):
            result[r, c] = state[r, c] - by_y * ys[c] - by_x * xs[c]


@kernel
def _copy(state: Floats, result: Floats, count: int) -> None:
    for r in range(2 * count):
        result[-1, r] = state[-1, r]
        for c in range(r + 1):
            result[r, c] = state[r, c]
