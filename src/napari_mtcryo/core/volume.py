"""A grid of voxels placed in space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.outline import Outline


@dataclass(frozen=True, eq=False, init=False)
class Volume:
    """Voxels in zyx order, whose centres lie at `origin_nm + index * voxel_size_nm`.

    `data` has a shape and a dtype and can be sliced: an array, a memory map or a lazy array, in any byte order.
    Read it in pieces, as `np.asarray(volume.data[box])`.
    """

    data: Any
    voxel_size_nm: NDArray[np.float64]
    origin_nm: NDArray[np.float64]

    def __init__(self, data: Any, voxel_size_nm: ArrayLike, origin_nm: ArrayLike = 0.0) -> None:
        voxel, origin = (np.broadcast_to(np.array(value, float), 3) for value in (voxel_size_nm, origin_nm))
        if len(data.shape) != 3 or 0 in data.shape:
            raise InputError(f"a volume needs three axes, but this has the shape {tuple(data.shape)}")
        if np.dtype(data.dtype).kind not in "biuf":
            raise InputError(f"a volume needs real numbers, but this holds {data.dtype}")
        if not (np.isfinite([voxel, origin]).all() and (voxel > 0).all()):
            raise InputError(f"the voxel size ({voxel} nm) must be positive, and it and the origin ({origin}) finite")
        for name, value in (("data", data), ("voxel_size_nm", voxel), ("origin_nm", origin)):
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, int, int]:
        nz, ny, nx = self.data.shape
        return nz, ny, nx

    @property
    def bounds_nm(self) -> NDArray[np.float64]:
        """(2, 3): the centres of the first and the last voxel."""
        return self.to_nm([np.zeros(3), np.array(self.shape) - 1])

    @property
    def outline(self) -> Outline:
        """The box that the outer voxels' centres span."""
        return Outline.box(*self.bounds_nm)

    def to_nm(self, index: ArrayLike) -> NDArray[np.float64]:
        return self.origin_nm + np.asarray(index) * self.voxel_size_nm

    def to_index(self, position_nm: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(position_nm) - self.origin_nm) / self.voxel_size_nm

    def crop(self, low_nm: ArrayLike, high_nm: ArrayLike) -> "Volume":
        """Return the voxels that cover the box between two corners, in their place. Corners may lie outside."""
        last = np.array(self.shape) - 1
        low = np.clip(np.floor(self.to_index(low_nm)), 0, last).astype(int)
        high = np.clip(np.ceil(self.to_index(high_nm)), low, last).astype(int) + 1
        return Volume(self.data[tuple(map(slice, low.tolist(), high.tolist()))], self.voxel_size_nm, self.to_nm(low))
