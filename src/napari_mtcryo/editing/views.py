"""Pictures resampled from a tomogram: along a line, across it, and in any plane. Outside the tomogram they are NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d, map_coordinates

from napari_mtcryo.core.geometry import arc_length, at_arc, unit
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.editing.line import Line

_MOST_COLUMNS = 2500
_SMOOTHING_NM = 12.0


def sample(volume: Volume, grid_nm: NDArray[np.float64]) -> NDArray[np.float32]:
    """Interpolate at a grid of positions, of shape (..., 3). Only the voxels near the grid are read."""
    corners = np.array([(axis.min(), axis.max()) for axis in np.moveaxis(grid_nm, -1, 0)]).T
    if np.prod(np.ptp(corners, axis=0) / volume.voxel_size_nm + 2) > 400_000 and grid_nm.size > 3:
        reaches = [np.ptp(grid_nm.take([0, -1], axis), axis=axis).max() for axis in range(grid_nm.ndim - 1)]
        axis = int(np.argmax(reaches) if max(reaches) else np.argmax(grid_nm.shape[:-1]))
        return np.concatenate([sample(volume, half) for half in np.array_split(grid_nm, 2, axis)], axis)
    box = volume.crop(*corners)
    index = np.moveaxis(box.to_index(grid_nm), -1, 0).round(6)
    return map_coordinates(np.asarray(box.data, np.float32), index, order=1, cval=np.nan)


def level_sides(
    tangents: NDArray[np.float64], fallback: ArrayLike = (0, 1, 0)
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return two directions across each tangent: the level one, and the one nearest to z."""
    level = np.cross(tangents, (1.0, 0, 0))
    sides = unit(np.where(np.linalg.norm(level, axis=-1, keepdims=True) > 1e-3, level, fallback))
    return sides, np.cross(sides, tangents)


def course(path_nm: NDArray[np.float64], arcs_nm: ArrayLike) -> NDArray[np.float64]:
    """Return the points at these distances along a line, which goes straight on beyond its ends."""
    line, arcs = Line(path_nm), np.asarray(arcs_nm, float)
    length = line.length_nm
    before, after = (line.heading(0), line.heading(1)) if length else (np.array([0, 0, -1.0]), np.array([0, 0, 1.0]))
    beyond = (-arcs).clip(min=0)[..., None] * before + (arcs - length).clip(min=0)[..., None] * after
    return at_arc(path_nm, arcs) + beyond


@dataclass(frozen=True, eq=False)
class Unfolded:
    """A line laid straight. Each column of `image` is one distance along it, and the middle row is the line."""

    image: NDArray[np.float32]
    arcs_nm: NDArray[np.float64]
    offsets_nm: NDArray[np.float64]
    centres_nm: NDArray[np.float64]
    sides: NDArray[np.float64]

    def position(self, arc_nm: float, offset_nm: float = 0.0) -> NDArray[np.float64]:
        """Return where a point of the picture lies in the tomogram."""
        points = self.centres_nm + offset_nm * self.sides
        return np.array([np.interp(arc_nm, self.arcs_nm, axis) for axis in points.T])


def unfold(
    volume: Volume, path_nm: NDArray[np.float64], width_nm: float = 120, margin_nm: float = 100, depth_nm: float = 6
) -> Unfolded:
    """Resample along a whole line and `margin_nm` beyond each end, in the plane whose normal is nearest to z."""
    voxel, span = float(volume.voxel_size_nm.min()), arc_length(path_nm)[-1] + 2 * margin_nm
    arcs = np.linspace(-margin_nm, span - margin_nm, int(np.clip(span / voxel + 1, 2, _MOST_COLUMNS)))
    offsets, centres = _ruler(width_nm, max(voxel, width_nm / 64)), course(path_nm, arcs)
    steps = gaussian_filter1d(np.gradient(centres, axis=0), _SMOOTHING_NM / (arcs[1] - arcs[0] or 1), axis=0)
    sides, normals = level_sides(unit(steps))
    # Where a line passes through the vertical, its level side turns over. The picture must not.
    sides[1:] *= np.cumprod(np.where((sides[1:] * sides[:-1]).sum(axis=1) < 0, -1, 1))[:, None]
    sheet = centres + offsets[:, None, None] * sides
    layers = sheet + np.array([-1, 0, 1])[:, None, None, None] * depth_nm / 3 * normals
    return Unfolded(sample(volume, layers).mean(axis=0), arcs, offsets, centres, sides)


def cross_section(
    volume: Volume, path_nm: NDArray[np.float64], arc_nm: float, width_nm: float = 80, stretch_nm: float = 30
) -> NDArray[np.float32]:
    """Return the square across a line at a distance along it, averaged over a stretch. Rows climb in z."""
    voxel = float(volume.voxel_size_nm.min())
    arcs = arc_nm + _ruler(stretch_nm, max(voxel, stretch_nm / 16))
    return mean_of_known(_squares(volume, path_nm, arcs, _ruler(width_nm, max(voxel, width_nm / 48))))


def _squares(
    volume: Volume, path_nm: NDArray[np.float64], arcs_nm: NDArray[np.float64], ruler_nm: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Return one square across the line for each distance along it, with pixels at these offsets."""
    behind, centres, ahead = course(path_nm, arcs_nm + _SMOOTHING_NM * np.array([[-1], [0], [1]]))
    sides, normals = (vectors[:, None, None] for vectors in level_sides(unit(ahead - behind)))
    return sample(volume, centres[:, None, None] + ruler_nm[:, None, None] * normals + ruler_nm[:, None] * sides)


def plane_slice(
    volume: Volume, centre_nm: ArrayLike, down: ArrayLike, right: ArrayLike, width_nm: float, pixels: int = 257
) -> NDArray[np.float32]:
    """Return a square of any plane, whose rows and columns run along two unit vectors."""
    ruler = np.linspace(-width_nm / 2, width_nm / 2, pixels)[:, None]
    return sample(volume, np.asarray(centre_nm) + (ruler * np.asarray(down))[:, None] + ruler * np.asarray(right))


def mean_of_known(images: NDArray[np.float32]) -> NDArray[np.float32]:
    """Average along the first axis, leaving out NaN."""
    counts = np.isfinite(images).sum(axis=0, dtype=np.float32)
    return np.nansum(images, axis=0) / np.where(counts, counts, np.nan)


def _ruler(width_nm: float, step_nm: float) -> NDArray[np.float64]:
    return np.linspace(-width_nm / 2, width_nm / 2, 2 * max(round(width_nm / 2 / step_nm), 1) + 1)
