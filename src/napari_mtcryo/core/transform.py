"""The map from one section's own frame to the common frame of a stack."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from napari_mtcryo.core.lines import frozen


@dataclass(frozen=True, eq=False)
class Transform:
    """An affine map of y and x, then a smooth shift of both, and a scale and an offset of z.

    The last two vary over the section. They are given on a grid, at the place where the affine map put a point,
    are bilinear between its nodes, and stay constant beyond its edge.
    """

    matrix: NDArray[np.float64] = field(default_factory=lambda: np.eye(3))
    """(3, 3), acting on (y, x, 1) in nm."""
    grid: NDArray[np.float64] = field(default_factory=lambda: np.array([0.0, 0, 1, 0]).reshape(4, 1, 1))
    """(4, ny, nx): the shift in y, the shift in x, the factor on z, and what is then added to z."""
    origin_nm: NDArray[np.float64] = field(default_factory=lambda: np.zeros(2))
    spacing_nm: float = 1.0

    def __post_init__(self) -> None:
        for name in ("matrix", "grid", "origin_nm"):
            object.__setattr__(self, name, frozen(getattr(self, name), np.float64))
        if self.matrix.shape != (3, 3) or self.grid.ndim != 3 or len(self.grid) != 4 or not self.spacing_nm > 0:
            raise ValueError("a transform needs a 3 x 3 matrix, a grid of shape (4, ny, nx) and a positive spacing")

    def __call__(self, points_nm: ArrayLike) -> NDArray[np.float64]:
        """Move zyx points, of shape (..., 3), into the common frame."""
        points = np.asarray(points_nm, float)
        places = points[..., 1:] @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        values = self._at(places)
        return np.concatenate([points[..., :1] * values[..., 2:3] + values[..., 3:], places + values[..., :2]], axis=-1)

    def inverse(self, points_nm: ArrayLike) -> NDArray[np.float64]:
        """Move zyx points from the common frame back into the section's own."""
        points = np.asarray(points_nm, float)
        places = points[..., 1:]
        for _ in range(60):  # converges because no shift changes by as much as the distance over which it does
            values = self._at(places)
            before, places = places, points[..., 1:] - values[..., :2]
            if np.abs(places - before).max(initial=0) < 1e-3:
                break
        own = (places - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        return np.concatenate([(points[..., :1] - values[..., 3:]) / values[..., 2:3], own], axis=-1)

    @property
    def upside_down(self) -> bool:
        return bool(self.grid[2, 0, 0] < 0)

    @property
    def mirrors(self) -> bool:
        """Whether a helix changes its hand."""
        return bool(np.linalg.det(self.matrix) < 0) != self.upside_down

    @property
    def affine(self) -> NDArray[np.float64]:
        """The (4, 4) matrix on (z, y, x, 1) that leaves out the warp, as a viewer takes it."""
        matrix = np.eye(4)
        matrix[1:, 1:], (matrix[0, 0], matrix[0, 3]) = self.matrix, np.median(self.grid[2:], axis=(1, 2))
        return matrix

    def _at(self, places: NDArray[np.float64]) -> NDArray[np.float64]:
        index = ((places - self.origin_nm) / self.spacing_nm).reshape(-1, 2).T
        values = [ndimage.map_coordinates(layer, index, order=1, mode="nearest") for layer in self.grid]
        return np.stack(values, axis=-1).reshape(*places.shape[:-1], 4)
