"""An ellipsoid that can grow."""

from dataclasses import dataclass

import numpy as np

from napari_mtcryo.analysis.track import Floats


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
