"""Grids of directions, and distances between poses. Matrices act on zyx vectors."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from napari_mtcryo.core.atoms import OTHER_HAND
from napari_mtcryo.core.symmetry import point_group

Array = NDArray[np.float64]


def random_rotations(count: int, rng: np.random.Generator) -> Array:
    return Rotation.random(count, rng).as_matrix()


@cache
def hemisphere(count: int) -> Array:
    """Return (count, 3, 3) rotations whose directions of view, the first rows, cover half the sphere evenly."""
    height, turn = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    radius = np.sqrt(1 - height**2)
    view = np.column_stack([height, radius * np.sin(turn), radius * np.cos(turn)])
    across = np.column_stack([np.zeros(count), np.cos(turn), -np.sin(turn)])
    return np.stack([view, across, np.cross(view, across)], 1)


def sphere(count: int) -> Array:
    """Return the views of `hemisphere(count // 2)`, then the same from behind, which reverses y."""
    return np.concatenate([hemisphere(count // 2), hemisphere(count // 2) * np.array([-1, -1, 1])[:, None]])


def in_plane(angles: Array) -> Array:
    """Return the rotations that turn an image by these angles, in radians from x towards y."""
    return Rotation.from_rotvec(np.outer(angles, [-1, 0, 0])).as_matrix()


def nearest_rotation(matrices: Array) -> Array:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def angles_deg(first: Array, second: Array) -> Array:
    """Return the angles between rotations, which broadcast."""
    return np.degrees(2 * np.arcsin(np.minimum(np.linalg.norm(first - second, axis=(-2, -1)) / 8**0.5, 1)))


def in_frame_of(found: Array, reference: Array, group: Array) -> Array:
    """Return `found` in the frame and hand that bring most of them near `reference`, each as its nearest mate.

    The symmetry of `found` lies on the axes of `group`. The reference may be in any frame.
    """
    candidates = []
    for poses in (found, OTHER_HAND @ found):
        mates = poses[:, None] @ group
        frames = poses.transpose(0, 2, 1) @ reference
        frame = min(frames[:12], key=lambda one: np.median(angles_deg(mates @ one, reference[:, None]).min(1)))
        for _ in range(3):
            angles = angles_deg(mates @ frame, reference[:, None])
            errors, nearest = angles.min(1), mates[np.arange(len(mates)), angles.argmin(1)]
            close = errors <= 3 * np.median(errors) + 1e-6
            frame = nearest_rotation((nearest.transpose(0, 2, 1) @ reference)[close].sum(0))
        candidates.append(nearest @ frame)
    return min(candidates, key=lambda poses: angles_deg(poses, reference).mean())


def pose_errors_deg(found: Array, truth: Array, symmetry: str = "C1") -> Array:
    """Return the angle in degrees between each pair of (n, 3, 3) rotations, in the frame and hand that suit most.

    `found` has its symmetry on RELION's axes, as `InitialModel.poses.rotations` does. `truth` may be in any frame.
    """
    return angles_deg(in_frame_of(found, truth, point_group(symmetry)), truth)
