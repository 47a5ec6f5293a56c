"""The point that lines lead away from, as evidence on where a centrosome's centre is."""

from typing import NamedTuple

import numpy as np

from napari_mtcryo.analysis.track import Floats

_ASIDE = 0.025  # how far the focus usually lies from the centre along an axis, as a share of the radius
_TAILS = 2  # Student's degrees of freedom


class Focus(NamedTuple):
    """`whitening` turns an offset from `point_nm` into standard deviations."""

    point_nm: Floats
    whitening: Floats

    @classmethod
    def of(cls, ends: Floats, headings: Floats, near_nm: Floats) -> "Focus":
        """Find the point from which the (n, 3) ends are seen along their unit headings.

        It is the angles that are fitted. The point that the lines pass nearest lies too near their ends, unless those
        surround it.
        """
        point = near_nm
        for _ in range(15):
            distances = np.maximum(np.linalg.norm(ends - point, axis=1), 25)
            rays, radius = (ends - point) / distances[:, None], np.median(distances)
            misses = ((headings - rays) ** 2).sum(axis=1)
            variance = np.median(misses) / np.log(4) + 1e-6
            trust = np.exp(-misses / (8 * variance)) / np.maximum(distances, radius / 2) ** 2
            normal = (trust.sum() * (1 + 1e-6)) * np.eye(3) - (rays.T * trust) @ rays
            across = headings - rays * (headings * rays).sum(axis=1, keepdims=True)
            step = np.linalg.solve(normal, (trust * distances) @ across)
            point = point - step * min(1, 0.3 * radius / (np.linalg.norm(step) + 1e-9))
        aside = radius * np.hypot(_ASIDE, 2 * _habit(rays, across, trust, variance))
        covariance = (variance + 2 / 3 * trust.sum() * aside**2) * np.linalg.inv(normal)
        return cls(point, np.linalg.inv(np.linalg.cholesky(covariance)))

    def deviations(self, centre_nm: Floats) -> Floats:
        return self.whitening @ (centre_nm - self.point_nm)

    @staticmethod
    def penalty(deviations: Floats) -> tuple[float, float]:
        """Return minus the log probability of a centre, and its slope for each unit of the deviations.

        The tails are heavy, so that ends which clearly lie round another point overrule the focus.
        """
        square = float(deviations @ deviations)
        return (_TAILS + 3) / 2 * float(np.log1p(square / _TAILS)), (_TAILS + 3) / (_TAILS + square)


def _habit(rays: Floats, across: Floats, trust: Floats, variance: float) -> float:
    """Return the angle by which headings miss their rays in a smooth pattern, beyond what chance gives.

    Lines that lean towards the chromosomes, or leave a long ellipsoid squarely, have such a pattern and no one focus.
    """
    weights = np.sqrt(trust / trust.sum())[:, None]
    design = weights * np.c_[np.ones(len(rays)), rays]
    pattern = design @ np.linalg.lstsq(design, weights * across)[0]
    return float(np.sqrt(max((pattern**2).sum() - 8 * variance * (weights**4).sum(), 0)))
