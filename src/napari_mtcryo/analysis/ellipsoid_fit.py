"""Fit an ellipsoid to scattered ends, of which some are strays and some were never seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, softmax

from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.ellipsoid import Ellipsoid, sphere_points
from napari_mtcryo.analysis.focus import Focus
from napari_mtcryo.analysis.quadric import matrix_of, principal, values_of, with_slopes
from napari_mtcryo.analysis.region import Region
from napari_mtcryo.analysis.track import Floats
from napari_mtcryo.core.geometry import unit

_MOST_ENDS, _MOST_HEADINGS, _DRAWS = 3000, 1500, 400
_WINDOW = 3.0  # ends further out than this many rough radii are not looked at
_SURE = 0.05  # the largest standard error of a semi-axis that counts as determined, as a share of it
_CLEAR = 0.03  # an error of centre and shape, in radii, below which the lines' directions have nothing to add


class _Habit(NamedTuple):
    """A way in which lines may set out, and how likely it is beforehand."""

    chance: float
    aside: float
    """How far their focus lies from the centre, in radii. It is far if they lean one way, as towards chromosomes."""
    squareness: tuple[float, float]
    """Its mean and standard deviation. It is 0 for lines along the radius, and 1 for lines square to the surface."""
    misshapen: float = 0.015
    """How far the focus's shape differs from what that implies."""


_RADIAL, _SQUARE = (0.0, 0.001), (0.9, 0.2)
_EITHER, _LAWLESS = _Habit(1, 0.02, (0.3, 0.5)), _Habit(0.1, 0.3, _RADIAL, 0.15)
_HABITS = (
    _Habit(0.3, 0.02, _RADIAL),
    _Habit(0.3, 0.12, _RADIAL),
    _Habit(0.15, 0.02, _SQUARE),
    _Habit(0.15, 0.12, _SQUARE),
)


class Fit(NamedTuple):
    """Errors are standard ones. `scatter_nm` is the standard deviation of the ends about the surface."""

    ellipsoid: Ellipsoid
    centre_error_nm: Floats
    semi_axes_error_nm: Floats
    scatter_nm: float
    on_surface: Mask

    @property
    def determined(self) -> Mask:
        """Which semi-axes the data fix. The others rest on the assumption that a centrosome is roughly round."""
        return self.semi_axes_error_nm <= _SURE * self.ellipsoid.semi_axes_nm + 2

    @property
    def centre_determined(self) -> bool:
        return bool(self.centre_error_nm.max() <= _SURE * self.ellipsoid.semi_axes_nm.mean() + 2)


class _Solution(NamedTuple):
    values: Floats
    covariance: Floats
    log_evidence: float
    deviations: Callable[[Floats], Floats]
    """From the prior and the focus, in standard deviations."""

    def draws(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return values from the posterior, and weights that add up to one.

        The likelihood is nearly Gaussian in the matrix of the surface, and not in its logarithm: ends that show little
        curvature allow a very long axis. So the matrix is drawn, and the weights restore the true prior.
        """
        steps = rng.multivariate_normal(0 * self.values, self.covariance, count // 2 + 1, method="eigh")
        steps = np.r_[steps, -steps]
        matrix, slopes = with_slopes(matrix_of, self.values[:6])
        drawn = np.c_[values_of(matrix + np.tensordot(steps[:, :6], slopes, 1)), self.values[6:] + steps[:, 6:]]
        away, turns = with_slopes(self.deviations, self.values)
        excess = [np.sum(self.deviations(each) ** 2) for each in drawn] - ((away + steps @ turns) ** 2).sum(axis=1)
        return drawn, softmax(12 * drawn[:, 0] - excess / 2)  # the first term is the Jacobian of the logarithm


def fit_ellipsoid(ends: Floats, headings: Floats, origin_nm: Floats, region: Region, rng: np.random.Generator) -> Fit:
    """Fit ends that lie round `origin_nm`, by the likelihood of each one's distance along its ray from there.

    That distance is Gaussian about the surface, or for a stray uniform, and in both cases cut off where the ray
    leaves the data. So a stack that holds only part of the surface does not flatten it. A small part leaves the
    centre open, and there the lines' `headings` decide. The errors allow that those may mislead.
    """
    chosen = rng.permutation(len(ends))[:_MOST_ENDS]
    some = ends[chosen]
    seen = chosen[_Rays(some, origin_nm, region).usable][:_MOST_HEADINGS]
    starts, headings = ends[seen], headings[seen]
    focus = Focus.of(starts, headings, origin_nm, np.zeros(5), 6)
    rays, start = _Rays(some[:800], origin_nm, region), _Rays.MEAN
    for _ in range(6):  # the rays and the focus are taken again about each new centre
        rough = rays.solve(focus, _EITHER, start).values
        ellipsoid = rays.ellipsoid(rough)
        moved = np.linalg.norm(ellipsoid.centre_nm - rays.origin) / rays.scale
        focus = Focus.of(starts, headings, ellipsoid.centre_nm, rough[11] * rough[1:6])
        rays = _Rays(some, ellipsoid.centre_nm, region)
        start = np.r_[np.log(ellipsoid.semi_axes_nm / rays.scale).mean(), rough[1:6], np.zeros(3), rough[9:]]
        if moved < _CLEAR:
            break
    solutions = [rays.solve(focus, _LAWLESS, start)]
    if np.trace(solutions[0].covariance[:9, :9]) > _CLEAR**2:
        solutions += [rays.solve(focus, habit, start) for habit in _HABITS]
    chances = softmax([each.log_evidence for each in solutions])
    drawn = [each.draws(round(_DRAWS * chance), rng) for each, chance in zip(solutions, chances)]
    likeliest, weights = drawn[chances.argmax()]
    ellipsoid, scatter = rays.ellipsoid(weights @ likeliest), rays.scale * _scatter(weights @ likeliest)
    apart = [
        np.r_[each.centre_nm - ellipsoid.centre_nm, each.semi_axes_nm - ellipsoid.semi_axes_nm]
        for values, _ in drawn
        for each in map(rays.ellipsoid, values)
    ]
    weights = np.concatenate([chance * each for chance, (_, each) in zip(chances, drawn)])
    # An open axis has a long tail, so an error is taken from the bound that holds 95 times in 100.
    errors = np.quantile(np.abs(apart), 0.95, axis=0, weights=weights, method="inverted_cdf") / 1.96
    return Fit(ellipsoid, errors[:3], errors[3:], scatter, np.abs(ellipsoid.growth_to(ends)) < 3 * scatter)


def _scatter(values: Floats) -> float:
    return 0.001 + float(np.exp(values[9]))


class _Rays:
    """Ends as directions and distances from an origin, in units of their commonest distance.

    The surface is `x·Ax + 2 b·x = 1`. Its values are the log size, five of shape, b, the log scatter, the log odds
    that an end is no stray, and two that run from 0 to 1: how squarely lines leave the surface, and how far the ends
    scatter in all directions rather than along their rays. A weak prior draws them to a sphere about the origin.
    """

    MEAN = np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, -1.5, 1.0, 0.3, 0.6])
    SD = np.array([1.5, 0.2, 0.2, 0.2, 0.2, 0.2, 0.4, 0.4, 0.4, 3.0, 2.0, 0.5, 0.3])

    def __init__(self, ends: Floats, origin_nm: Floats, region: Region) -> None:
        self.origin, self.region = origin_nm, region
        rays, distances = unit(ends - origin_nm), np.linalg.norm(ends - origin_nm, axis=1)
        ordered, third = np.sort(distances), len(ends) // 3
        densest = np.argmin(ordered[third:] - ordered[: len(ordered) - third])
        self.scale = max(float(ordered[densest + third // 2]), 1.0)
        distances /= self.scale
        for clearance in (1.0, 0.5, 0.0):
            self.clearance = clearance
            usable = (distances <= _WINDOW) & self._traceable(rays, distances)
            if usable.sum() > third:
                break
        self.usable, self.rays, self.distances = usable, rays[usable], distances[usable]
        self.first, self.last = self._edge(0.0), self._edge(_WINDOW)
        self.distances += 0.002 * (-1) ** np.arange(usable.sum())  # ends exactly on a surface have no likelihood

    def _traceable(self, rays: Floats, distances: Floats) -> Mask:
        """Say where a minus end is sure to be seen: clear of the faces, with room for a line beyond it."""
        points, up = self.origin + self.scale * distances[:, None] * rays, np.array([30.0, 0, 0])
        probes = points + self.clearance * np.array([120 * rays, *(np.broadcast_to(v, rays.shape) for v in (up, -up))])
        return (self.region.contains(probes.reshape(-1, 3)).reshape(3, -1).sum(axis=0) == 3) | (self.clearance == 0)

    def _edge(self, limit: float) -> Floats:
        """Return how far each end could slide along its ray towards `limit` and still be seen."""
        inside, outside = self.distances.copy(), np.full(len(self.rays), limit)
        leaves = np.flatnonzero(~self._traceable(self.rays, outside))
        for _ in range(9):
            middle = (inside[leaves] + outside[leaves]) / 2
            within = self._traceable(self.rays[leaves], middle)
            inside[leaves[within]], outside[leaves[~within]] = middle[within], middle[~within]
        return outside

    def log_likelihoods(self, values: Floats) -> Floats:
        """Of ends that scatter in all directions, more lie outside a convex surface than inside."""
        values = values.clip(self.MEAN - 6 * self.SD, self.MEAN + 6 * self.SD)  # a line search may overshoot far
        curvatures, vectors = principal(values[:6])
        rays, linear = vectors.T @ self.rays.T, self.rays @ values[6:9]
        bent = curvatures[:, None] * rays
        quadratic = (bent * rays).sum(axis=0) + 1e-12
        root = np.sqrt(linear**2 + quadratic)
        surface = 1 / (linear + root)
        squares = (
            surface * bent + (values[6:9] @ vectors)[:, None]
        ) ** 2  # of the normal, whose part along a ray is `root`
        length = squares.sum(axis=0)
        scatter, share = _scatter(values) * (np.sqrt(length) / root) ** values[12], expit(values[10])
        curving = (curvatures.sum() - curvatures @ squares / length) * root / (2 * length)
        middle = surface + values[12] * scatter * np.tanh(scatter * (2 / surface - curving))
        stray = (1 - share + 1e-6) / _WINDOW
        density = share * np.exp(-0.5 * ((self.distances - middle) / scatter) ** 2) / (scatter * np.sqrt(2 * np.pi))
        seen = share * (ndtr((self.last - middle) / scatter) - ndtr((self.first - middle) / scatter))
        return np.log((density + stray) / (seen + stray * (self.last - self.first + 1e-6)))

    def _patchiness(self, pulls: Floats) -> float:
        """Return by what factor neighbouring ends pull together more than independent ones would, as on a lump."""
        patch = (self.rays @ sphere_points(40).T).argmax(axis=1)
        return max(float((np.bincount(patch, pulls) ** 2).sum() / (pulls @ pulls + 1e-300)), 1.0)

    def solve(self, focus: Focus, habit: _Habit, values: Floats) -> _Solution:
        """Climb from `values` to the most probable ones, for lines that set out in this way."""
        from scipy.optimize import minimize

        slack = np.diag(np.repeat([habit.aside, habit.misshapen], [3, 5]) ** 2)
        whitening = np.linalg.inv(np.linalg.cholesky(focus.covariance + slack))
        mean, sd, values = self.MEAN.copy(), self.SD.copy(), values.copy()
        mean[11], sd[11] = habit.squareness
        values[11] = mean[11]

        def deviations(values: Floats) -> Floats:
            ellipsoid = self.ellipsoid(values)
            off = np.r_[
                (ellipsoid.centre_nm - focus.point_nm) / focus.radius_nm, values[11] * values[1:6] - focus.shape
            ]
            return np.r_[whitening @ off, (values - mean) / sd]

        def cost(step: Floats, start: Floats, scales: Floats) -> tuple[float, Floats]:
            (here, slopes), (away, turns) = (
                with_slopes(f, start + scales @ step) for f in (self.log_likelihoods, deviations)
            )
            return away @ away / 2 - here.sum(), (turns @ away - slopes.sum(axis=1)) @ scales

        def covariance(values: Floats, lumps: bool = False) -> Floats:
            slopes, turns = with_slopes(self.log_likelihoods, values)[1], with_slopes(deviations, values)[1]
            information = slopes @ slopes.T / (self._patchiness(slopes[0]) if lumps else 1)
            return np.linalg.inv(information + turns @ turns.T).astype(float)

        for _ in range(8):  # the scales are renewed as the scatter shrinks
            scales = np.linalg.cholesky(covariance(values))
            options = {"maxiter": 8, "gtol": 0.15}
            found = minimize(cost, np.zeros(len(values)), (values, scales), "L-BFGS-B", True, options=options)
            values = values + scales @ found.x
            if found.success:
                break
        volume = np.linalg.slogdet(covariance(values))[1] / 2 + np.linalg.slogdet(whitening)[1]
        return _Solution(
            values, covariance(values, lumps=True), np.log(habit.chance / sd[11]) + volume - found.fun, deviations
        )

    def ellipsoid(self, values: Floats) -> Ellipsoid:
        curvatures, vectors = principal(values[:6])
        centre = -vectors @ (values[6:9] @ vectors / curvatures)
        axes = self.scale * np.sqrt((1 - centre @ values[6:9]) / curvatures)
        return Ellipsoid(self.origin + self.scale * centre, axes[::-1], vectors.T[::-1])
