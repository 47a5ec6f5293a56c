"""Exact draws of rotations from the density proportional to `exp(trace(A.T @ R))`."""

import numpy as np

from napari_mtcryo.abinitio.rotations import Array

_TRIES = 16  # proposals at a time, of which at least one in four is accepted


def _quadratic_form() -> Array:
    """Return (9, 16): a rotation's matrix as a quadratic form in its unit quaternion, x, y, z, w."""
    form, eye = np.zeros((3, 3, 4, 4)), np.eye(3)
    form[:, :, 3, 3] = eye
    form[:, :, :3, :3] = (
        np.einsum("ia,jb->ijab", eye, eye) + np.einsum("ib,ja->ijab", eye, eye) - np.multiply.outer(eye, eye)
    )
    form[:, :, :3, 3] = form[:, :, 3, :3] = -np.cross(eye[:, None], eye)
    return form.reshape(9, 16)


_FORM = _quadratic_form()


def draw_rotations(matrices: Array, rng: np.random.Generator) -> Array:
    """Return a rotation for each of (n, 3, 3) matrices.

    The quaternion has a Bingham density, drawn by rejection from an angular Gaussian (Kent, Ganeiber and Mardia).
    """
    values, axes = np.linalg.eigh((matrices.reshape(-1, 9) @ _FORM).reshape(-1, 4, 4))
    gaps, found, waiting = values[:, -1:] - values, np.empty((len(matrices), 4)), np.arange(len(matrices))
    while len(waiting):
        proposals = rng.normal(size=(len(waiting), _TRIES, 4)) / np.sqrt(1 + 2 * gaps[waiting, None])
        proposals /= np.linalg.norm(proposals, axis=2, keepdims=True)
        energy = (proposals**2 * gaps[waiting, None]).sum(2)
        accepted = rng.random(energy.shape) < np.exp(1.5 - energy) * ((1 + 2 * energy) / 4) ** 2
        found[waiting] = proposals[np.arange(len(waiting)), accepted.argmax(1)]
        waiting = waiting[~accepted.any(1)]
    quaternions = (axes @ found[:, :, None])[..., 0]
    return ((quaternions[:, :, None] * quaternions[:, None]).reshape(-1, 16) @ _FORM.T).reshape(-1, 3, 3)
