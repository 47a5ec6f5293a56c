"""What the directions in which lines set out say about a centrosome's centre and shape."""

from typing import NamedTuple

import numpy as np

from napari_mtcryo.analysis.quadric import matrix_of, with_slopes
from napari_mtcryo.analysis.track import Floats
from napari_mtcryo.core.geometry import unit


class Focus(NamedTuple):
    """A line that starts at `x` sets out along `A (x - point)`.

    The five numbers of the `shape` of A are zero where lines lead straight away from the point, and the
    ellipsoid's own where they leave it squarely. The covariance is of the point, in radii, and the shape.
    """

    point_nm: Floats
    shape: Floats
    covariance: Floats
    radius_nm: float

    @classmethod
    def of(cls, ends: Floats, headings: Floats, point_nm: Floats, shape: Floats, steps: int = 1) -> "Focus":
        """Take Gauss-Newton steps from a point and a shape. All but the last hold the shape.

        It is the angles that are fitted. The point that the lines pass nearest lies too near their ends, unless those
        surround it.
        """
        radius = max(float(np.median(np.linalg.norm(ends - point_nm, axis=1))), 25)

        def expected(values: Floats) -> Floats:
            return unit((ends - radius * values[:3]) @ matrix_of(np.r_[0, values[3:]])).ravel()

        values = np.r_[point_nm / radius, shape]
        for left in range(steps, 0, -1):
            here, slopes = with_slopes(expected, values)
            misses = ((headings - here.reshape(-1, 3)) ** 2).sum(axis=1)
            variance = np.median(misses) / np.log(4) + 1e-6
            clear = np.minimum(2 * np.linalg.norm(ends / radius - values[:3], axis=1), 1) ** 2  # of the point itself
            weighted = slopes * np.repeat(clear * np.exp(-misses / (8 * variance)) / variance, 3)
            covariance = np.linalg.inv(weighted @ slopes.T + np.diag([1.0] * 3 + [1.0 if left == 1 else 1e12] * 5))
            step = covariance @ weighted @ (headings.ravel() - here)
            values += step if left == 1 else step * min(1, 0.3 / (np.linalg.norm(step) + 1e-9))
        return cls(radius * values[:3], values[3:], covariance, radius)
