"""Move, crop and rescale images and maps by band-limited interpolation, one axis at a time."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_LOBES = 8


def resample(data: NDArray, size: int, step: ArrayLike, centre: ArrayLike | None = None) -> NDArray[np.float32]:
    """Return `size` samples an axis, `step` old pixels apart, with the old index `centre` at `size // 2`.

    Values keep their scale, and are zero beyond the old edges. The centre is the old `shape // 2` by default.
    """
    centres = np.array(data.shape) // 2 if centre is None else np.asarray(centre)
    result = np.asarray(data, np.float32)
    for length, spacing, middle in zip(data.shape, np.broadcast_to(step, data.ndim), centres):
        width = max(spacing, 1.0)
        distance = (middle + (np.arange(size) - size // 2) * spacing - np.arange(length)[:, None]) / width
        weights = np.sinc(distance) * np.sinc(distance / _LOBES) * (np.abs(distance) < _LOBES) / width
        result = np.tensordot(result, weights.astype(np.float32), (0, 0))
    return result


def radii(size: int, dimensions: int = 2) -> NDArray[np.float64]:
    """Return each pixel's distance from the pixel `size // 2`."""
    return np.sqrt(sum((axis - size // 2) ** 2.0 for axis in np.indices((size,) * dimensions, sparse=True)))
