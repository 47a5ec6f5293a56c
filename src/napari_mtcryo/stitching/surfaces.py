"""The two faces of a section, which may be tilted or bowed, found from where its lines end."""

from dataclasses import dataclass

import numpy as np

from napari_mtcryo.stitching.plane import Floats, Points

_POWERS = np.array([(total - k, k) for total in range(5) for k in range(total + 1)])
_TERMS = (1, 3, 6, 10, 15)  # of the polynomials of degree 0 to 4
_LEVEL = 0.85  # the share of the ends heading for a face that lie short of it
_ENDS_PER_TERM = 8
_MOST_ENDS = 1500


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Heights as polynomials, which keep their last value beyond the range seen at the ends."""

    centre: complex
    radius_nm: float
    coefficients: Floats
    """(2, 15), for the bottom and the top."""
    limits_nm: Floats
    """(2, 2): the lowest and highest value of each."""

    def __call__(self, points: Points) -> Floats:
        """Return the (2, n) heights of the bottom and the top."""
        heights = self.coefficients @ _basis((points - self.centre) / self.radius_nm).T
        return np.clip(heights, self.limits_nm[:, :1], self.limits_nm[:, 1:])


def fit_surfaces(points: Points, heights: Floats, slopes: Floats, headings: Points) -> Surfaces:
    """Fit both faces to line ends, given the z and in-plane parts of their outward directions.

    Ends pile up at a face and none lies beyond it, so each face is a high quantile of the ends that head for it.
    Both faces first share one shape. Terms are added only while they explain more than chance would.
    """
    centre = complex(points.mean())
    radius = max(float(np.abs(points - centre).max()), 1.0)
    step = (len(points) // _MOST_ENDS) | 1
    points, heights, slopes, headings = points[::step], heights[::step], slopes[::step], headings[::step]
    basis = _basis((points - centre) / radius)
    rise = _basis((points + headings - centre) / radius) - basis
    shape = np.zeros(len(_POWERS))
    for _ in range(2):  # which way an end heads depends on the tilt
        top = slopes > rise @ shape
        if top.all() or not top.any():
            top = heights >= np.median(heights)
        fit = _simplest_quantile(np.c_[top, basis], heights, np.where(top, _LEVEL, 1 - _LEVEL), extra=1)
        shape = fit[1:]
    coefficients = np.array([shape, shape])
    coefficients[1, 0] += fit[0]
    for face, (chosen, level) in enumerate(((~top, 1 - _LEVEL), (top, _LEVEL))):
        left = heights - basis @ coefficients[face]
        near = chosen & (np.abs(left) < max(0.2 * fit[0], 1))
        if near.sum() > 3 * _ENDS_PER_TERM:
            coefficients[face] += _simplest_quantile(basis[near], left[near], np.full(near.sum(), level))
    values = coefficients @ basis.T
    margin = 0.1 * np.ptp(values, axis=1)
    return Surfaces(centre, radius, coefficients, np.c_[values.min(1) - margin, values.max(1) + margin])


def _basis(points: Points) -> Floats:
    y, x = (np.vander(axis, 5, increasing=True) for axis in (points.real, points.imag))
    return y[:, _POWERS[:, 0]] * x[:, _POWERS[:, 1]]


def _simplest_quantile(basis: Floats, values: Floats, level: Floats, extra: int = 0) -> Floats:
    """Return the quantile regression of the degree that an information criterion prefers."""
    best, least, weights = np.zeros(basis.shape[1]), np.inf, np.ones(len(values))
    for terms in _TERMS:
        if terms > 1 and terms * _ENDS_PER_TERM > len(values):
            break
        design = np.asfortranarray(basis[:, : terms + extra])
        for _ in range(20 if terms == 1 else 12):  # each degree starts from the weights of the last
            weighted = design.T * weights
            fit = np.linalg.solve(weighted @ design + 1e-9 * np.eye(terms + extra), weighted @ values)
            left = values - design @ fit
            side = np.where(left > 0, level, 1 - level)
            weights = side / np.maximum(np.abs(left), 0.5)
        cost = len(values) * np.log((side * np.abs(left)).mean() + 0.1) + terms * np.log(len(values) + 1)
        if cost < least:
            best, least = np.pad(fit, (0, len(best) - len(fit))), cost
    return best
