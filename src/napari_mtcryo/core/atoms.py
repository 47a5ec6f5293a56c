"""A density as a mixture of equal Gaussians, and the poses in which it is seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.volume import Volume

# A density inverted through its centre, and seen after this further half turn, gives the same image.
OTHER_HAND = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True, eq=False)
class Poses:
    """Image `i` shows the zyx point `r` at `(rotations[i] @ r)[1:] + shifts_nm[i]`, from its pixel `size // 2`."""

    rotations: NDArray[np.float64]
    shifts_nm: NDArray[np.float64]

    def __post_init__(self) -> None:
        if self.rotations.shape != (len(self), 3, 3) or self.shifts_nm.shape != (len(self), 2):
            raise InputError("poses need a 3 x 3 matrix and a yx shift for each image")

    def __len__(self) -> int:
        return len(self.rotations)

    def mirrored(self) -> "Poses":
        return Poses(OTHER_HAND @ self.rotations, self.shifts_nm)


@dataclass(frozen=True, eq=False)
class PseudoAtoms:
    """Gaussians of one size: (k, 3) zyx positions from the centre of the box, and (k,) weights."""

    positions_nm: NDArray[np.float64]
    weights: NDArray[np.float64]
    sigma_nm: float

    def __post_init__(self) -> None:
        if self.positions_nm.shape != (len(self), 3) or not np.isfinite(self.positions_nm).all():
            raise InputError("pseudo-atoms need a finite zyx position for each weight")
        if not (self.sigma_nm > 0 and (self.weights >= 0).all()):
            raise InputError("pseudo-atoms need a positive size, and no negative weight")

    def __len__(self) -> int:
        return len(self.weights)

    def mirrored(self) -> "PseudoAtoms":
        """Return the other hand. Inversion, unlike a reflection, keeps the axes of every point group."""
        return PseudoAtoms(-self.positions_nm, self.weights, self.sigma_nm)

    def render(self, size: int, voxel_size_nm: float) -> Volume:
        """Return the weight in each voxel of a cube, whose voxel `size // 2` lies at zero."""
        z, y, x = (self.profiles(axis, size, voxel_size_nm) for axis in self.positions_nm.T)
        z *= self.weights[:, None].astype(np.float32)
        density = np.stack([(y * plane[:, None]).T @ x for plane in z.T])
        return Volume(density, voxel_size_nm, -(size // 2) * voxel_size_nm)

    def project(self, poses: Poses, size: int, pixel_size_nm: float) -> NDArray[np.float32]:
        """Return (n, size, size) images: the weight in each pixel."""
        images = np.empty((len(poses), size, size), np.float32)
        for image, rotation, shift in zip(images, poses.rotations, poses.shifts_nm):
            y, x = (self.profiles(axis, size, pixel_size_nm) for axis in (self.positions_nm @ rotation[1:].T + shift).T)
            image[:] = (y.T * self.weights.astype(np.float32)) @ x
        return images

    def profiles(self, centres_nm: NDArray[np.float64], size: int, step_nm: float) -> NDArray[np.float32]:
        """Return (k, size): each atom's share in each step along one axis."""
        distance = ((np.arange(size) - size // 2) * step_nm - centres_nm[:, None]) / self.sigma_nm
        # Tails are cut to zero, because their products would be subnormal numbers, which are slow.
        profiles = np.exp(-0.5 * np.minimum(distance**2, 36)) * (np.abs(distance) < 6)
        return (profiles * step_nm / (self.sigma_nm * np.sqrt(2 * np.pi))).astype(np.float32)
