"""The masked, wedge-adjusted normalised cross-correlation of Weber's thesis, exactly, at chosen places."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.spectrum import Wedge
from napari_mtcryo.tracing.tiles import pooled

_DRAWN_LENGTH_NM = 100.0  # the tube is drawn longer than its mask, so that the wedge does not see its ends


def masked_correlation(
    volume: Volume,
    points_nm: ArrayLike,
    directions: ArrayLike,
    wedge: Wedge | None = None,
    outer_nm: float = 20.0,
    inner_nm: float = 11.0,
    mask_nm: float = 25.0,
    length_nm: float = 60.0,
) -> NDArray[np.float64]:
    """Return the correlation, from -1 to 1, with a dark hollow cylinder at the voxel nearest to each zyx point.

    The sizes are diameters, and their defaults the thesis's. Voxels outside the volume or not finite are left out.
    """
    drawn, voxel = max(_DRAWN_LENGTH_NM, length_nm + 40), volume.voxel_size_nm
    half = np.ceil(np.hypot(drawn, mask_nm) / 2 / voxel).astype(int) + 1
    size = 2 * half + 1
    fine = np.meshgrid(
        *((np.arange(2 * n) - n + 0.5) * step / 2 for n, step in zip(size, voxel)), indexing="ij", sparse=True
    )
    recorded = (wedge or Wedge(90)).recorded(np.stack(np.meshgrid(*map(fft.fftfreq, size, voxel), indexing="ij"), -1))
    centres = np.rint(volume.to_index(np.atleast_2d(np.asarray(points_nm, float)))).astype(int)
    axes, which = np.unique(np.broadcast_to(unit(directions), centres.shape), axis=0, return_inverse=True)
    result = np.zeros(len(centres))
    for number, axis in enumerate(axes):
        along = sum(part * component for part, component in zip(fine, axis))
        across = 2 * np.sqrt(np.maximum(sum(part**2 for part in fine) - along**2, 0))
        wall = (across >= inner_nm) & (across <= outer_nm) & (abs(along) <= drawn / 2)
        mask = pooled((across <= mask_nm) & (abs(along) <= length_nm / 2), (2, 2, 2), np.add, float)
        template = -fft.ifftn(fft.fftn(pooled(wall, (2, 2, 2), np.add, float)) * recorded).real
        for k in np.flatnonzero(which.ravel() == number):
            low, high = (np.clip(centres[k] + side, 0, volume.shape) for side in (-half, half + 1))
            values = np.asarray(volume.data[tuple(map(slice, low, high))], float)
            window = tuple(map(slice, low - centres[k] + half, high - centres[k] + half))
            used = np.isfinite(values) & (mask[window] > 0) if values.size else np.zeros(0, bool)
            if used.sum() > 1:
                (a, both), (_, b) = np.cov(values[used], template[window][used], aweights=mask[window][used], ddof=0)
                result[k] = both / np.sqrt(max(a * b, 1e-300))
    return result
