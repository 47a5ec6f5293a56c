"""Align two maps over all poses and both hands, and say how well they agree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from napari_mtcryo.abinitio.resample import radii, resample
from napari_mtcryo.abinitio.rotations import Array, angles_deg, in_plane, sphere
from napari_mtcryo.core import limits
from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import cores, in_threads
from napari_mtcryo.core.progress import Progress, Step, silent
from napari_mtcryo.core.volume import Volume

_COMPARED = 256  # voxels along an axis, at most, of the grid on which agreement is measured
_SLAB = 16  # planes that one thread interpolates at a time
F = np.float32


@dataclass(frozen=True, eq=False)
class Alignment:
    """The result of `align_maps`. The reference's zyx point `r` matches the moving map's `matrix @ r + shift_nm`."""

    matrix: Array
    """(3, 3): a rotation, or one with an inversion."""
    shift_nm: Array
    """(3,), as zyx."""
    aligned: Volume
    """The moving map on the reference's grid."""
    correlation: float
    """Of the two maps' voxels, once aligned."""
    frequencies_per_angstrom: Array
    """Of the shells."""
    shell_correlation: Array
    """The Fourier shell correlation in each."""

    @property
    def mirrored(self) -> bool:
        """Whether the maps are of opposite hands."""
        return bool(np.linalg.det(self.matrix) < 0)

    def resolution_angstrom(self, threshold: float = 0.5) -> float:
        """Return where the shell correlation first falls below `threshold`, or the finest resolution compared."""
        below = np.flatnonzero(self.shell_correlation[1:] < threshold)
        if not len(below):
            return float(1 / self.frequencies_per_angstrom[-1])
        pair = [below[0] + 1, below[0]]
        return float(1 / np.interp(threshold, self.shell_correlation[pair], self.frequencies_per_angstrom[pair]))


@kernel
def _values(cube: NDArray, points: NDArray, matrices: NDArray, shift: NDArray) -> NDArray:
    """Return (m, p) trilinear values of a cube at `matrix @ point + shift` from its centre, for (3, p) points."""
    size, count, flat = len(cube), points.shape[1], cube.ravel()
    values, corner, share = np.empty((len(matrices), count), F), np.empty(count, np.uint32), np.empty((3, count), F)
    one, row, plane = np.uint64(1), np.uint64(size), np.uint64(size * size)
    for m in range(len(matrices)):
        corner[:] = 0
        for axis in range(3):
            a, b, c = F(matrices[m, axis, 0]), F(matrices[m, axis, 1]), F(matrices[m, axis, 2])
            offset, last, fraction = F(shift[axis] + size // 2), F(size - 1.001), share[axis]
            for p in range(count):
                at = min(max(a * points[0, p] + b * points[1, p] + c * points[2, p] + offset, F(0)), last)
                fraction[p] = at - F(np.int32(at))
                corner[p] = corner[p] * np.uint32(size) + np.uint32(np.int32(at))
        for p in range(count):
            i, z, y, x = np.uint64(corner[p]), share[0, p], share[1, p], share[2, p]
            a, b = (
                flat[i] + z * (flat[i + plane] - flat[i]),
                flat[i + one] + z * (flat[i + plane + one] - flat[i + one]),
            )
            i += row
            c, d = (
                flat[i] + z * (flat[i + plane] - flat[i]),
                flat[i + one] + z * (flat[i + plane + one] - flat[i + one]),
            )
            a, b = a + y * (c - a), b + y * (d - b)
            values[m, p] = a + x * (b - a)
    return values


def correlation(first: NDArray, second: NDArray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(np.vdot(first, second) / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-30))


class Target:
    """The voxels of a cube within its inscribed sphere, and how a small move of them changes their values."""

    def __init__(self, cube: NDArray) -> None:
        self.size, inside = len(cube), radii(len(cube), 3) < len(cube) / 2 - 1
        self.points, self.values = np.ascontiguousarray(np.argwhere(inside).T - len(cube) // 2, F), cube[inside]
        slopes = np.array([slope[inside] for slope in np.gradient(cube)])
        design = np.vstack([np.cross(self.points, slopes, axis=0), slopes, self.values, np.ones(len(self.values))])
        self.solve = np.linalg.pinv(design @ design.T) @ design

    def ranked(self, cube: NDArray, matrices: Array) -> Array:
        """Return the matrices, the one that gives the highest correlation first."""
        values = _values(cube, self.points, matrices, np.zeros(3))
        return matrices[np.argsort(-(values @ (self.values - self.values.mean())) / (values.std(1) + 1e-12))]

    def refine(self, cube: NDArray, matrix: Array, shift: Array, steps: int) -> tuple[float, Array, Array]:
        """Return the correlation and pose after Gauss-Newton steps. The shift is a fraction of the cube."""
        for _ in range(steps):
            values = _values(cube, self.points, matrix[None], shift * self.size)[0]
            move = self.solve @ values
            move = -move[:6] / max(move[6], 1e-6 + 0.5 * abs(move[6]))
            matrix, shift = matrix @ Rotation.from_rotvec(move[:3]).as_matrix(), shift + matrix @ move[3:] / self.size
        return correlation(values, self.values), matrix, shift


def best_pose(moving: NDArray, fixed: NDArray) -> tuple[Array, Array]:
    """Return the matrix, and the shift as a fraction of the cube, for two equal cubes about their centres of mass."""

    def level(size: int) -> tuple[NDArray, Target]:
        first, second = (
            ndimage.gaussian_filter(resample(c / c.std(), size, len(c) / size), 0.6) for c in (moving, fixed)
        )
        return first, Target(second)

    cube, target = level(14)
    poses = (in_plane(np.arange(20) * np.pi / 10)[:, None] @ sphere(130)).reshape(-1, 3, 3)
    poses = target.ranked(cube, np.concatenate([poses, -poses]))
    cube, target = level(24)
    fits = []
    for _ in range(24):
        fits.append(target.refine(cube, poses[0], np.zeros(3), 8))
        poses = poses[angles_deg(poses, poses[0]) > 25]
    cube, target = level(min(len(fixed), 64))
    fits = [target.refine(cube, matrix, shift, 10) for _, matrix, shift in sorted(fits, key=lambda fit: -fit[0])[:3]]
    return max(fits, key=lambda fit: fit[0])[1:]


def _solvent(density: NDArray) -> float:
    return float(np.median(np.concatenate([density[[0, -1]], density[:, [0, -1]], density[..., [0, -1]]], axis=None)))


def density_of(volume: Volume, name: str) -> NDArray[np.float32]:
    """Return a map's voxels with the solvent at zero."""
    if max(volume.shape) > limits.BOX.most or min(volume.shape) < 8:
        raise InputError(f"{name} has {volume.shape} voxels, and a map needs 8 to {limits.BOX.most} along each axis.")
    density = np.nan_to_num(np.array(volume.data, F), copy=False, posinf=0, neginf=0)
    density -= _solvent(density)
    if not density.max() > 0:
        raise InputError(f"{name} holds no density above its solvent. Give a map with the protein bright.")
    return density / density.max()


def extent(density: NDArray, voxel_size: Array) -> tuple[Array, float]:
    """Return the index of a map's centre of mass, and the radius about it that holds its body."""
    step = max(max(density.shape) / 32, 1)
    small = ndimage.gaussian_filter(resample(density, round(max(density.shape) / step), step), 1)
    inside = small > 0.15 * small.max()
    indices = (np.argwhere(inside) - len(small) // 2) * step + np.array(density.shape) // 2
    centre = np.average(indices, 0, small[inside] - 0.149 * small.max())
    return centre, float(np.quantile(np.linalg.norm((indices - centre) * voxel_size, axis=1), 0.99))


def shell_correlation(first: NDArray, second: NDArray) -> Array:
    """Return the Fourier shell correlation of two cubes, at 1 to `size // 2` cycles a cube."""
    size = len(first)
    shell = np.rint(fft.ifftshift(radii(size, 3))[..., : size // 2 + 1]).astype(np.intp).ravel()
    a, b = (fft.rfftn(cube, workers=cores()) for cube in (first, second))
    for spectrum in (a, b):
        spectrum[..., 0] /= 2**0.5  # the only plane that holds both of each conjugate pair
    ab, aa, bb = (
        np.bincount(shell, (u * v.conj()).real.ravel())[1 : size // 2 + 1] for u, v in ((a, b), (a, a), (b, b))
    )
    return ab / np.maximum(np.sqrt(aa * bb), 1e-30)


def _moved(moving: Volume, matrix: Array, shift_nm: Array, grid: Volume) -> Volume:
    """Return the map on another's grid. Detail that this cannot hold is removed first."""
    source, voxel_nm = np.nan_to_num(np.array(moving.data, F), copy=False, posinf=0, neginf=0), grid.voxel_size_nm.min()
    solvent = _solvent(source)
    source -= solvent
    if voxel_nm > 1.1 * moving.voxel_size_nm.min():
        size = int((moving.shape * moving.voxel_size_nm).max() / voxel_nm) + 1
        origin_nm = moving.to_nm(np.array(moving.shape) // 2) - size // 2 * voxel_nm
        source = resample(source, size, voxel_nm / moving.voxel_size_nm)
        moving = Volume(source, voxel_nm, origin_nm)
    to_index = matrix * grid.voxel_size_nm / moving.voxel_size_nm[:, None]
    first = moving.to_index(matrix @ grid.origin_nm + shift_nm)
    order, placed = 3 if max(grid.shape) <= 128 else 1, np.empty(grid.shape, F)
    source = ndimage.spline_filter(source, order, F, "constant") if order > 1 else source

    def fill(z: int) -> None:
        slab = placed[z : z + _SLAB]
        ndimage.affine_transform(source, to_index, first + z * to_index[:, 0], slab.shape, slab, order, prefilter=False)

    list(in_threads(fill, range(0, len(placed), _SLAB)))
    return Volume(placed + solvent, grid.voxel_size_nm, grid.origin_nm)


def align_maps(
    moving: Volume,
    reference: Volume,
    resolution_angstrom: float | None = None,
    progress: Progress = silent,
    names: tuple[str, str] = ("The moving map", "The reference"),
) -> Alignment:
    """Place `moving` on `reference`, searching all poses and both hands. Their boxes and voxel sizes may differ.

    With a resolution, both are cut to it before their correlation is taken. `names` stand for the maps in errors.
    """
    progress(Step("Searching poses", 0))
    maps = (moving, reference)
    densities = [density_of(volume, name) for volume, name in zip(maps, names)]
    centres, reaches = zip(*(extent(density, volume.voxel_size_nm) for density, volume in zip(densities, maps)))
    width = 2.4 * max(reaches)
    matrix, shift = best_pose(
        *(resample(d, 48, width / 48 / v.voxel_size_nm, c) for d, v, c in zip(densities, maps, centres))
    )
    shift_nm = moving.to_nm(centres[0]) + shift * width - matrix @ reference.to_nm(centres[1])

    progress(Step("Comparing", 0.5))
    aligned = _moved(moving, matrix, shift_nm, reference)

    box_nm = float((reference.shape * reference.voxel_size_nm).max())
    size = min(round(box_nm / max(moving.voxel_size_nm.max(), reference.voxel_size_nm.max())), _COMPARED)
    cubes = [
        resample(d, size, box_nm / size / reference.voxel_size_nm)
        for d in (density_of(aligned, names[0]), densities[1])
    ]
    curve = shell_correlation(*cubes)
    if resolution_angstrom:
        passed = fft.ifftshift(radii(size, 3))[..., : size // 2 + 1] <= 10 * box_nm / resolution_angstrom
        cubes = [fft.irfftn(fft.rfftn(cube, workers=cores()) * passed, cube.shape, workers=cores()) for cube in cubes]
    return Alignment(
        matrix, shift_nm, aligned, correlation(*cubes), np.arange(1, len(curve) + 1) / (10 * box_nm), curve
    )
