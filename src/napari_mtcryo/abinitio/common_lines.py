"""Poses from the lines that the images' Fourier transforms share, found by climbing the likelihood of all pairs.

This assumes nothing about the density, so it succeeds on filtered and finely textured images where a few atoms fail.
"""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio.matching import polar_spectra
from napari_mtcryo.abinitio.rotations import Array, in_plane, random_rotations, sphere
from napari_mtcryo.core.compiled import kernel

RAYS = 72
_VIEWS = 300
_SLACK = 0.05  # the share of the signal that two rays may differ by, since poses lie on a grid
_SLIDE = 0.03  # the expected error of centring, as a fraction of the cut-out
_MOST_PAIRS = 80  # that one image's pose is judged by
F = np.float32


def line_scores(images: NDArray, rings: int, noise: float) -> NDArray[np.float32]:
    """Return (n, n, RAYS // 2, RAYS): at [i, j, b, a], the log-odds that ray `a` of image `i` is ray `b` of image `j`.

    `noise` is the power of a Fourier coefficient's noise. Each pair of rays may slide along each other.
    """
    rays = polar_spectra(images, rings, RAYS)
    mean = rays.real.mean((0, 1))
    signal = np.maximum((np.abs(rays - mean) ** 2).mean((0, 1)) - noise, 0.02 * noise)
    error = noise + _SLACK * signal + (0.05 * mean) ** 2
    # Both rays are the mean, plus the same signal, plus their own errors. Or else their signals are independent.
    apart, together = 1 / (2 * error), 1 / (2 * (error + 2 * signal))
    cross = 2 * (apart - together)
    own = (
        np.abs(rays - mean) ** 2 / (error + signal)
        - (apart + together) * np.abs(rays) ** 2
        + 4 * together * mean * rays.real
    ).sum(2)
    own = np.concatenate([own, own], 1).astype(F)
    whole = np.concatenate([rays, rays.conj()], 1)
    count = len(images)
    scores = np.empty((count, count, RAYS // 2, RAYS), F)
    last = round(2.5 * _SLIDE * 6 * rings)
    slides = np.arange(-last, last + 1) / (6 * rings)
    ramps = (cross * np.exp(2j * np.pi * np.outer(slides, np.arange(1, rings + 1)))).astype(np.complex64)
    others = rays.reshape(-1, rings).view(F)
    for i in range(count):
        best = np.full((count * RAYS // 2, RAYS), -np.inf, F)
        for slide, ramp in zip(slides, ramps):
            np.maximum(best, others @ (whole[i] * ramp).view(F).T - F(0.5 * (slide / _SLIDE) ** 2), out=best)
        scores[i] = best.reshape(count, RAYS // 2, RAYS) + own[i] + own[:, : RAYS // 2, None]
    scores -= scores.max((2, 3), keepdims=True)
    return scores


@kernel
def _ray(y: float, x: float) -> int:
    """Return the ray nearest to a direction. The arctangent is good to a quarter of a degree."""
    ratio = min(abs(y), abs(x)) / (max(abs(y), abs(x)) + F(1e-12))
    turn = ratio * (F(0.125) + F(0.04345) * (F(1) - ratio))
    turn = F(0.25) - turn if abs(y) > abs(x) else turn
    turn = F(0.5) - turn if x < 0 else turn
    turn = F(1) - turn if y < 0 else turn
    return np.int32(turn * F(RAYS) + F(0.5))  # type: ignore[return-value]


@kernel
def _pose_scores(scores: NDArray, others: NDArray, rotations: NDArray, grid: NDArray) -> NDArray:
    """Return (views, RAYS): one image's score in each view of `grid`, (3, 3, views), and each turn.

    It is compared with the images numbered in `others`, which have these `rotations`.
    """
    views = grid.shape[2]
    totals = np.zeros((views, RAYS), F)
    here, there = np.empty(views, np.int32), np.empty(views, np.int32)
    doubled = np.empty((RAYS // 2, 3 * RAYS), F)
    for j, r in zip(others, rotations):
        for b in range(RAYS // 2):
            for a in range(RAYS):
                doubled[b, a] = doubled[b, a + RAYS] = doubled[b, a + 2 * RAYS] = scores[j, b, a]
        for v in range(views):
            up = r[1, 0] * grid[0, 0, v] + r[1, 1] * grid[0, 1, v] + r[1, 2] * grid[0, 2, v]
            right = r[2, 0] * grid[0, 0, v] + r[2, 1] * grid[0, 1, v] + r[2, 2] * grid[0, 2, v]
            there[v] = _ray(right, -up)
        for v in range(views):
            up = r[0, 0] * grid[1, 0, v] + r[0, 1] * grid[1, 1, v] + r[0, 2] * grid[1, 2, v]
            right = r[0, 0] * grid[2, 0, v] + r[0, 1] * grid[2, 1, v] + r[0, 2] * grid[2, 2, v]
            here[v] = _ray(-right, up)
        for v in range(views):
            half = there[v] // (RAYS // 2)
            ray, first = np.uint64(there[v] - half * (RAYS // 2)), np.uint64(here[v] + (half & 1) * (RAYS // 2))
            for turn in range(RAYS):
                totals[v, turn] += doubled[ray, first + np.uint64(turn)]
    return totals


def _own_scores(scores: NDArray, grid: Array, group: Array) -> NDArray:
    """Return (views, RAYS): how well each pose suits an image's scores against itself, under symmetry."""
    relative = grid @ group[1:14, None] @ grid.transpose(0, 2, 1)
    here = np.rint(np.arctan2(-relative[..., 2, 0], relative[..., 1, 0]) * RAYS / (2 * np.pi)).astype(int)
    there = np.rint(np.arctan2(relative[..., 0, 2], -relative[..., 0, 1]) * RAYS / (2 * np.pi)).astype(int)
    whole, turns = np.concatenate([scores, np.roll(scores, RAYS // 2, 1)]), np.arange(RAYS)
    return whole[(there[..., None] + turns) % RAYS, (here[..., None] + turns) % RAYS].sum(0) / 2


def synchronise(scores: NDArray, group: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Return rotations and their score: add the images one by one, each where it fits best, then revisit them all."""
    count, turns = len(scores), in_plane(2 * np.pi * np.arange(RAYS) / RAYS)
    rotations, order, fits = random_rotations(count, rng), rng.permutation(count), np.zeros(count)
    grids = sphere(_VIEWS) @ random_rotations(8 if len(group) == 1 else 1, rng)[:, None]
    packed = np.ascontiguousarray(grids.transpose(0, 2, 3, 1), F)
    own = [_own_scores(scores[i, i], grids[0], group) if len(group) > 1 else 0 for i in range(count)]

    def update(i: int, others: NDArray, share: float = 1.0) -> None:
        """Give image `i` its best pose against a random share of the others and their symmetry mates."""
        others, which = others[others != i], rng.integers(len(grids))
        pairs = rng.permutation(len(others) * len(group))
        image, mate = np.divmod(pairs[: max(round(share * min(len(pairs), _MOST_PAIRS)), 4)], len(group))
        mates = (rotations[others[image]] @ group[mate]).astype(F)
        totals = _pose_scores(scores[i], others[image], mates, packed[which]) + own[i]
        view, turn = divmod(totals.argmax(), RAYS)
        rotations[i], fits[i] = turns[turn] @ grids[which, view], totals[view, turn]

    for placed in range(count):
        update(order[placed], order[:placed])
        if placed in (4, 6, 9, 13, 19):
            for i in order[: placed + 1]:
                update(i, order[: placed + 1])
    for share in (0.5,) * 6 + (1.0,) * 2:
        for i in rng.permutation(count):
            update(i, order, share)
    return rotations, float(fits.sum())
