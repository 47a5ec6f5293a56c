"""An ellipsoid that can grow, and its fit to scattered ends of which some are strays and some were never seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.focus import Focus
from napari_mtcryo.analysis.region import Region
from napari_mtcryo.analysis.track import Floats
from napari_mtcryo.core.geometry import unit


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """`directions[k]` is the zyx direction of `semi_axes_nm[k]`, the longest first."""

    centre_nm: Floats
    semi_axes_nm: Floats
    directions: Floats

    def volume_nm3(self, growth_nm: Floats | float = 0.0) -> Floats:
        """Return the volume with this much added to each semi-axis."""
        return 4 / 3 * np.pi * np.maximum(np.add.outer(growth_nm, self.semi_axes_nm), 0).prod(axis=-1)

    def surface(self, rays: Floats, growth_nm: float = 0.0) -> Floats:
        """Return the points of the grown surface to which the points `rays` of the unit sphere are stretched."""
        return self.centre_nm + (rays * np.maximum(self.semi_axes_nm + growth_nm, 0)) @ self.directions

    def growth_to(self, points: Floats) -> Floats:
        """Return what must be added to each semi-axis for the surface to pass through each point."""
        squares = (self.directions @ (points - self.centre_nm).T) ** 2 + 1e-12
        axes = self.semi_axes_nm[:, None]
        # 1 / (scaled radius) is concave in the growth, so Newton's steps rise to the root from below.
        growth = np.maximum(np.sqrt(squares.sum(axis=0)) - axes[0], (np.sqrt(squares) - axes).max(axis=0))
        for _ in range(4):
            inverse = 1 / (axes + growth)
            terms = squares * inverse * inverse
            total = terms.sum(axis=0)
            growth += total * (np.sqrt(total) - 1) / (terms * inverse).sum(axis=0)
        return growth


def sphere_points(count: int) -> Floats:
    """Return unit vectors that cover the sphere evenly, on a golden spiral."""
    rank = np.arange(count)
    height, turn = 1 - (2 * rank + 1) / count, np.pi * (3 - np.sqrt(5)) * rank
    return np.c_[height, np.sqrt(1 - height**2)[:, None] * np.c_[np.sin(turn), np.cos(turn)]]


class Fit(NamedTuple):
    """Errors are standard deviations. `scatter_nm` is that of the ends about the surface."""

    ellipsoid: Ellipsoid
    centre_error_nm: Floats
    semi_axes_error_nm: Floats
    scatter_nm: float
    on_surface: Mask


_MOST_ENDS = 4000
_WINDOW = 3.0  # ends further out than this many rough radii are not looked at
_ROOT_HALF = np.sqrt(0.5)


def fit_ellipsoid(ends: Floats, headings: Floats, origin_nm: Floats, region: Region, rng: np.random.Generator) -> Fit:
    """Fit ends that lie round `origin_nm`, by the likelihood of each one's distance along its ray from there.

    That distance is Gaussian about the surface, or for a stray uniform, and in both cases cut off where the ray
    leaves the data. So a stack that holds only part of the surface does not flatten it. A small part leaves the
    centre open, and there the point that the lines' `headings` lead away from decides.
    """
    chosen = rng.permutation(len(ends))[:_MOST_ENDS]
    some = ends[chosen]
    seen = chosen[_Rays(some, origin_nm, region).usable]
    focus = Focus.of(ends[seen], headings[seen], origin_nm)
    rough = _Rays(some[:600], focus.point_nm, region)
    centre = rough.ellipsoid(rough.solve(focus)[0]).centre_nm
    rays = _Rays(some, centre if region.contains(centre[None])[0] else focus.point_nm, region)
    values, covariance = rays.solve(focus)
    ellipsoid, scatter = rays.ellipsoid(values), rays.scale * _scatter(values)
    draws = [rays.ellipsoid(each) for each in rng.multivariate_normal(values, covariance, 100, method="eigh")]
    reaches = [np.linalg.norm(ellipsoid.directions @ each.directions.T * each.semi_axes_nm, axis=1) for each in draws]
    centres = [each.centre_nm for each in draws]
    near = np.abs(ellipsoid.growth_to(ends)) < 3 * scatter
    return Fit(ellipsoid, np.std(centres, axis=0), np.std(reaches, axis=0), scatter, near)


def _with_slopes(function: Callable[[Floats], Floats], values: Floats) -> tuple[Floats, Floats]:
    """Return a function's k results, and their slopes as (values, k)."""
    here = function(values)
    return here, np.array([function(values + step) - here for step in 1e-6 * np.eye(len(values))]) / 1e-6


def _scatter(values: Floats) -> float:
    return 0.001 + float(np.exp(values[9]))


def _shape(values: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues and eigenvectors of A, whose logarithm the first six values give."""
    size, (a, b, c, d, e) = values[0], values[1:6] * _ROOT_HALF
    third = b / np.sqrt(3)
    logs, vectors = np.linalg.eigh([[a + third, c, d], [c, third - a, e], [d, e, -2 * third]])
    return np.exp(-2 * np.clip(size + logs, -12, 12)), vectors


class _Rays:
    """Ends as directions and distances from an origin, in units of their commonest distance.

    The surface is `x·Ax + 2 b·x = 1`. Its values are the log size, five of shape, b, the log scatter, and the
    log odds that an end is no stray. A weak prior draws them to a sphere about the origin.
    """

    MEAN = np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, -1.5, 1.0])
    SD = np.array([1.5, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 3.0, 2.0])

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
        curvatures, vectors = _shape(values)
        quadratic, linear = (self.rays @ vectors) ** 2 @ curvatures + 1e-12, self.rays @ values[6:9]
        surface = 1 / (linear + np.sqrt(linear**2 + quadratic))
        scatter, share = _scatter(values), expit(values[10])
        stray = (1 - share + 1e-6) / _WINDOW
        density = share * np.exp(-0.5 * ((self.distances - surface) / scatter) ** 2) / (scatter * np.sqrt(2 * np.pi))
        seen = share * (ndtr((self.last - surface) / scatter) - ndtr((self.first - surface) / scatter))
        return np.log((density + stray) / (seen + stray * (self.last - self.first + 1e-6)))

    def solve(self, focus: Focus) -> tuple[Floats, Floats]:
        """Return the most probable values and their covariance."""
        from scipy.optimize import minimize

        def off_focus(values: Floats) -> Floats:
            return focus.deviations(self.ellipsoid(values).centre_nm)

        def cost(values: Floats) -> tuple[float, Floats]:
            here, slopes = _with_slopes(self.log_likelihoods, values)
            away, turns = _with_slopes(off_focus, values)
            off, (penalty, weight) = (values - self.MEAN) / self.SD, focus.penalty(away)
            gradient = off / self.SD + weight * turns @ away - slopes.sum(axis=1)
            return (off @ off / 2 + penalty - here.sum()) / len(here), gradient / len(here)

        bounds = np.c_[self.MEAN - 4 * self.SD, self.MEAN + 4 * self.SD]
        values = minimize(cost, self.MEAN, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
        slopes, (away, turns) = _with_slopes(self.log_likelihoods, values)[1], _with_slopes(off_focus, values)
        precision = slopes @ slopes.T + focus.penalty(away)[1] * turns @ turns.T + np.diag(self.SD**-2)
        return values, np.linalg.inv(precision)

    def ellipsoid(self, values: Floats) -> Ellipsoid:
        curvatures, vectors = _shape(values)
        centre = -vectors @ (values[6:9] @ vectors / curvatures)
        axes = self.scale * np.sqrt((1 - centre @ values[6:9]) / curvatures)
        return Ellipsoid(self.origin + self.scale * centre, axes[::-1], vectors.T[::-1])
