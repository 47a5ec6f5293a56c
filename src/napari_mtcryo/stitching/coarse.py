"""Alignments that need no pattern of single ends: rotation from directions alone, then a similarity transform.

Both are expectation maximisation over all pairs of a sample of the ends, with a von Mises-Fisher distribution for
directions and a uniform share of outliers.
"""

import numpy as np
from scipy.special import softmax

from napari_mtcryo.stitching.cliques import Start
from napari_mtcryo.stitching.faces import Face
from napari_mtcryo.stitching.plane import MIRROR, Affine, Floats, squared

_SAMPLE = 250
_OUTLIERS = 0.2
_SHARPEST = 600.0  # concentration: directions are never known better than about 2°


def rotation_from_directions(lower: Face, upper: Face, turn: complex = 1) -> tuple[complex, float]:
    """Return the rotation, found from `turn`, under which the directions agree best, and its log-likelihood."""
    crossed, rises = -lower.heading[:, None] * upper.heading.conj(), lower.slope[:, None] * upper.slope
    concentration = 3.0
    for _ in range(20):
        cosines = (crossed * np.conj(turn)).real + rises
        posterior, likelihood = _expect(_log_fisher(cosines, concentration), 1 / (2 * np.pi))
        turn = np.exp(1j * np.angle((posterior * crossed).sum()))
        concentration = _concentration(posterior, (crossed * np.conj(turn)).real + rises)
    return turn, likelihood


def similarity(lower: Face, upper: Face, guess: Affine) -> tuple[Affine, Floats]:
    """Return the similarity transform from upper to lower, found from `guess`, and the (lower, upper) posterior."""
    crossed, rises = -lower.heading[:, None] * upper.heading.conj(), lower.slope[:, None] * upper.slope
    x, y, affine, concentration = lower.crossing, upper.crossing, guess, 10.0
    area = 12 * max(np.sqrt(np.var(x.real) * np.var(x.imag)), 100.0**2)
    variance = area / 100
    for _ in range(30):
        misses, cosines = squared(x[:, None] - affine(y)), (crossed * np.exp(-1j * np.angle(affine.turn))).real + rises
        log_density = _log_fisher(cosines, concentration) - misses / (2 * variance) - np.log(2 * np.pi * variance)
        posterior, _ = _expect(log_density, 1 / (2 * np.pi * area))
        of_x, of_y, total = posterior.sum(1), posterior.sum(0), posterior.sum()
        x_mean, y_mean = of_x @ x / total, of_y @ y / total
        moment = (x - x_mean) @ posterior @ (y - y_mean).conj()
        # For a given scale, the best rotation has a closed form, and so has the best scale for a given rotation.
        pull = abs(affine.turn) * moment / variance + concentration * (posterior * crossed).sum()
        rotation = np.exp(1j * np.angle(pull))
        scale = np.clip((moment * rotation.conjugate()).real / (of_y @ squared(y - y_mean) + 1e-9), 0.8, 1.25)
        affine = Affine(scale * rotation).through(y_mean, x_mean)
        variance = max((posterior * squared(x[:, None] - affine(y))).sum() / (2 * total), 10.0**2)
        concentration = _concentration(posterior, (crossed * rotation.conjugate()).real + rises)
    return affine, posterior


def direction_starts(lower: Face, upper: Face, mirrored: bool) -> list[Start]:
    """Return a guess for each of the best rotations that the directions allow."""
    rows = [np.random.default_rng(0).permutation(np.flatnonzero(f.chance > 0.5))[:_SAMPLE] for f in (lower, upper)]
    if min(map(len, rows)) < 4:
        return []
    a, b = lower.take(rows[0]), (upper.mirrored() if mirrored else upper).take(rows[1])
    found = [rotation_from_directions(a, b, turn) for turn in 1j ** np.arange(4)]
    turns: list[complex] = []
    for turn, _ in sorted(found, key=lambda each: -each[1]):
        if all(abs(turn - other) > 0.3 for other in turns):
            turns.append(turn)
    starts = []
    for turn in turns[:2]:
        affine, posterior = similarity(a, b, Affine(turn).through(b.crossing.mean(), a.crossing.mean()))
        likeliest = np.argsort(-posterior.max(1))[: max(len(a) // 3, 3)]
        partners = rows[1][posterior[likeliest].argmax(1)]
        starts.append(Start(affine.after(MIRROR) if mirrored else affine, rows[0][likeliest], partners, 100.0))
    return starts


def _expect(log_density: Floats, outlier_density: float) -> tuple[Floats, float]:
    """Return the posterior that each row comes from each column, and the log-likelihood of all rows."""
    outlier = np.full(len(log_density), np.log(_OUTLIERS * outlier_density))
    posterior = softmax(np.c_[log_density + np.log((1 - _OUTLIERS) / log_density.shape[1]), outlier], axis=1)
    return posterior[:, :-1] + 1e-300, float((outlier - np.log(posterior[:, -1])).sum())


def _log_fisher(cosines: Floats, concentration: float) -> Floats:
    return concentration * (cosines - 1) + np.log(concentration / (2 * np.pi * -np.expm1(-2 * concentration)))


def _concentration(posterior: Floats, cosines: Floats) -> float:
    """Solve coth(k) - 1/k = mean cosine, by the usual rational approximation."""
    mean = np.clip((posterior * cosines).sum() / posterior.sum(), 0.01, 1 - 1 / _SHARPEST)
    return float(mean * (3 - mean**2) / (1 - mean**2))
