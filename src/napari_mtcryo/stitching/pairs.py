"""How well two ends continue each other, and the model that turns this into odds."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import expit

from napari_mtcryo.stitching.faces import LONGEST_GAP_NM, PARTNER_WEIGHTS, USUAL_GAP_NM, Face
from napari_mtcryo.stitching.field import USUAL_WARP, Shifts
from napari_mtcryo.stitching.plane import Affine, Floats, Indices, Points, as_yx, squared

_FREEDOMS = np.array([3, 4, 6, 9, 14, 22, 40.0])
# Rows: the sideways and vertical miss (nm²), then the sideways and vertical bend (rad²). Columns: Pairs.causes.
_USUAL_NOISE = np.array(
    [
        [16.0, 4.0, 12.0, 4.0, 4.0, 1.0],
        [12.0, 2.0, 4.0, 4.0, 2.0, 1.0],
        [1e-3, 1e-3, 1e-4, 3e-3, 3e-3, 1e-6],
        [1e-3, 1e-3, 1e-4, 3e-3, 2e-4, 1e-7],
    ]
)


class Placed(NamedTuple):
    """The upper face's ends in the lower face's frame, with directions that head up into the upper section."""

    point: Points
    crossing: Points
    heading: Points
    slope: Floats
    depth_nm: Floats


class Pairs(NamedTuple):
    """Pairs of a lower and an upper end, measured about the mean of their two directions."""

    lower: Indices
    upper: Indices
    bearing: Points
    slope: Floats
    along_nm: Floats
    """The length of the missing piece: the distance between the ends, along the lines."""
    errors: Floats
    """(4, n): the projected distance, sideways and vertically, and the angle, sideways and vertically."""
    causes: Floats
    """(5, n): what errors grow with."""
    doubt: Floats
    """(2, n): the variance that the registration adds to the projected distance."""

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs._make(column[..., rows] for column in self)


@dataclass(frozen=True, eq=False)
class LinkModel:
    """All that is estimated about one interface, apart from the alignment."""

    gap_nm: float = USUAL_GAP_NM
    z_ratio: float = 1.0
    """The factor on the upper section's heights that makes its slopes agree with the lower one's."""
    warp: Floats = field(default_factory=USUAL_WARP.copy)
    noise: Floats = field(default_factory=_USUAL_NOISE.copy)
    partner_weights: Floats = field(default_factory=PARTNER_WEIGHTS.copy)
    freedom: Floats = field(default_factory=lambda: np.full((2, 1), 9.0))
    """The degrees of freedom of distances and of angles. The fewer, the commoner are badly traced ends."""

    def own_variances(self, pairs: Pairs) -> Floats:
        """Return the (4, n) variances of `Pairs.errors` under a perfect registration."""
        return self.noise[:, :5] @ pairs.causes

    def variances(self, pairs: Pairs) -> Floats:
        return self.own_variances(pairs) + self.noise[:, 5:] * pairs.doubt[[0, 1, 0, 0]]

    def log_ratio(self, pairs: Pairs, lower: Face, upper: Face) -> Floats:
        """Return how much likelier each pair's errors are for one tube than for two ends placed by chance."""
        variances = self.variances(pairs)
        tails = _student(_by_kind(pairs.errors**2 / variances), self.freedom).sum(0)
        density = np.maximum(pairs.slope, 0.08) / (4 * np.pi**2 * np.sqrt(variances.prod(axis=0)))
        chance = (lower.crowding[pairs.lower] + upper.crowding[pairs.upper]) / 2
        overlapping = np.maximum(-pairs.along_nm - 15, 0) / 15
        too_far = np.maximum(pairs.along_nm - LONGEST_GAP_NM + 100, 0) / 25
        return np.log(density / chance) + tails - overlapping - too_far

    def miss_log_density(self, pairs: Pairs) -> Floats:
        """Return the part of `log_ratio` that depends on the registration: that of the projected distances."""
        variances = self.variances(pairs)[:2]
        return _student((pairs.errors[:2] ** 2 / variances).sum(0), self.freedom[0]) - np.log(variances.prod(0)) / 2

    def partner_log_odds(self, face: Face) -> Floats:
        return face.traits @ self.partner_weights

    def with_noise_of(self, pairs: Pairs, weights: Floats) -> "LinkModel":
        """Return the model whose spreads make these links likeliest. The usual spreads count as a few links."""
        model = self
        causes = np.stack([np.r_[pairs.causes, pairs.doubt[[k]]] for k in (0, 1, 0, 0)])
        for _ in range(6):
            variances = model.variances(pairs)
            scaled = pairs.errors**2 / variances
            scaled *= np.repeat((model.freedom + 2) / (model.freedom + _by_kind(scaled)), 2, axis=0)
            shares = model.noise[:, :, None] * causes * (weights / variances)[:, None]
            seen, expected = (shares * scaled[:, None]).sum(2), shares.sum(2)
            model = replace(model, noise=(model.noise * seen + 0.5 * _USUAL_NOISE) / (expected + 0.5))
        model.noise[:2, 5] = np.clip(model.noise[:2, 5], 0.5, 2)
        return model

    def with_tails_of(self, pairs: Pairs, weights: Floats) -> "LinkModel":
        """Return the model with the likeliest degrees of freedom, and the spreads that go with them."""
        scaled, scales = _by_kind(pairs.errors**2 / self.variances(pairs)), np.geomspace(0.6, 1.5, 9)[:, None]
        fits = [_student(scaled[:, None] / scales, freedom) @ weights for freedom in _FREEDOMS]
        likelihood = np.stack(fits, axis=2) - weights.sum() * np.log(scales) - np.log(_FREEDOMS / 14) ** 2
        scale, freedom = np.divmod(likelihood.reshape(2, -1).argmax(1), len(_FREEDOMS))
        return replace(self, noise=self.noise * np.repeat(scales[scale], 2, axis=0), freedom=_FREEDOMS[freedom, None])

    def with_partners_of(self, traits: Floats, linked: Floats) -> "LinkModel":
        """Return the model refitted, by logistic regression, to how probably ends with these traits are linked."""
        weights, prior = self.partner_weights, 1.0
        for _ in range(4):
            chance = expit(traits @ weights)
            curvature = (traits.T * np.maximum(chance * (1 - chance), 0.02)) @ traits + prior * np.eye(len(weights))
            slope = traits.T @ (linked - chance) - prior * (weights - PARTNER_WEIGHTS)
            weights = weights + np.linalg.solve(curvature, slope)
        return replace(self, partner_weights=weights)


def _student(squares: Floats, freedom: Floats) -> Floats:
    """Return the log-density of a Student distribution in two dimensions, relative to its peak."""
    return -(freedom / 2 + 1) * np.log1p(squares / freedom)


def _by_kind(values: Floats) -> Floats:
    """Add up the two distances, and the two angles."""
    return values[::2] + values[1::2]


def place(upper: Face, affine: Affine, z_ratio: float, shifts: Shifts | None = None) -> Placed:
    point, crossing, heading = affine(upper.point), affine(upper.crossing), -affine.vectors(upper.heading)
    if shifts is not None:
        back = point - crossing
        point = point + shifts.mean + shifts.turn * back + shifts.skew * back.conj()
        crossing, heading = crossing + shifts.mean, heading + shifts.turn * heading + shifts.skew * heading.conj()
    norm = np.sqrt(squared(heading) + (upper.slope * z_ratio) ** 2)
    return Placed(point, crossing, heading / norm, upper.slope * z_ratio / norm, upper.depth_nm * z_ratio)


def nearby(lower: Face, placed: Placed, rows: Indices, count: int, degree_nm: float = 5.0) -> tuple[Indices, Indices]:
    """Return each of these upper ends with the `count` lower ends that are nearest in place and direction."""
    scale = np.rad2deg(degree_nm)
    known, asked = (np.c_[as_yx(f.crossing), as_yx(f.heading) * scale, f.slope * scale] for f in (lower, placed))
    found = cKDTree(known).query(asked[rows], range(1, count + 1), distance_upper_bound=LONGEST_GAP_NM)[1]
    there = found < len(lower)
    return found[there], np.repeat(rows, there.sum(1))


def measure(
    lower: Face, upper: Face, placed: Placed, i: Indices, j: Indices, gap_nm: float, shifts: Shifts | None = None
) -> Pairs:
    """Measure the pairs of lower end `i` and upper end `j`."""
    heading, slope = lower.heading[i] + placed.heading[j] + 1e-9, lower.slope[i] + placed.slope[j]
    flat = np.sqrt(squared(heading))
    norm = np.sqrt(flat**2 + slope**2)
    bearing, flat, slope = heading / flat, flat / norm, slope / norm
    step, rise = (placed.point[j] - lower.point[i]) * bearing.conj(), lower.depth_nm[i] + placed.depth_nm[j] + gap_nm
    bend, lift = (placed.heading[j] - lower.heading[i]) * bearing.conj(), placed.slope[j] - lower.slope[i]
    errors = np.stack([step.imag, slope * step.real - flat * rise, bend.imag, slope * bend.real - flat * lift])
    along = flat * step.real + slope * rise
    span = np.abs(along) / 100
    brief = sum(np.clip(140 / length, 1, 6) ** 2 - 1 for length in (lower.length_nm[i], upper.length_nm[j])) / 4
    doubt = np.zeros((2, len(i)))
    if shifts is not None:
        excess = (shifts.excess[j] * bearing.conj() ** 2).real
        doubt = np.maximum(np.stack([shifts.variance[j] - excess, (shifts.variance[j] + excess) * slope**2]), 0)
    causes = np.stack([np.ones(len(i)), span, span**2, brief, flat**2])
    return Pairs(i, j, bearing, np.clip(slope, 0, 1), along, errors, causes, doubt)


def one_to_one(lower: Indices, upper: Indices, log_odds: Floats, rounds: int = 8) -> Floats:
    """Return each pair's probability when no end may have two partners, and nothing else ties the pairs."""
    odds, free = np.exp(np.minimum(log_odds, 25)), np.ones(len(lower))
    for _ in range(rounds):
        offers = odds * free
        claims = odds / (1 + np.maximum(np.bincount(upper, offers)[upper] - offers, 0))
        free = 1 / (1 + np.maximum(np.bincount(lower, claims)[lower] - claims, 0))
    offers = odds * free
    return offers / (1 + np.bincount(upper, offers)[upper])
