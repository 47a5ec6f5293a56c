"""Where there was data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Outline:
    """A prism: a polygon of shape (k, 2), as yx in nm, between two heights."""

    polygon_nm: NDArray[np.float64]
    bottom_nm: float
    top_nm: float

    def __post_init__(self) -> None:
        polygon = np.array(self.polygon_nm, float)
        if polygon.ndim != 2 or polygon.shape[1] != 2 or len(polygon) < 3 or not np.isfinite(polygon).all():
            raise ValueError("an outline needs at least three finite yx corners")
        if not self.bottom_nm <= self.top_nm:
            raise ValueError("an outline's bottom must not lie above its top")
        polygon.flags.writeable = False
        object.__setattr__(self, "polygon_nm", polygon)

    @classmethod
    def box(cls, low_nm: ArrayLike, high_nm: ArrayLike) -> "Outline":
        """Return the box between two zyx corners."""
        (z0, y0, x0), (z1, y1, x1) = np.asarray(low_nm, float), np.asarray(high_nm, float)
        return cls(np.array([[y0, x0], [y0, x1], [y1, x1], [y1, x0]]), float(z0), float(z1))
