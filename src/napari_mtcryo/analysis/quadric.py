"""Positive definite matrices as a log size and five numbers of shape, in which a round prior is a simple one."""

from collections.abc import Callable

import numpy as np

from napari_mtcryo.analysis.track import Floats

# The identity, and an orthonormal basis of the symmetric matrices without trace.
_BASIS = np.sqrt(0.5) * np.array(
    [
        np.sqrt(2) * np.eye(3),
        np.diag([1, -1, 0]),
        np.diag([1, 1, -2]) / np.sqrt(3),
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 1], [0, 0, 0], [1, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 1, 0]],
    ]
).reshape(6, 9)


def principal(values: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues, falling, and eigenvectors of A. `x·Ax = 1` is the ellipsoid of this size and shape."""
    logs, vectors = np.linalg.eigh((values @ _BASIS).reshape(3, 3))
    return np.exp(-2 * logs.clip(-12, 12)), vectors


def matrix_of(values: Floats) -> Floats:
    curvatures, vectors = principal(values)
    return vectors * curvatures @ vectors.T


def values_of(matrices: Floats) -> Floats:
    """Undo `matrix_of` for (n, 3, 3) matrices. One that is not positive definite gives an immense ellipsoid."""
    curvatures, vectors = np.linalg.eigh(matrices)
    logs = vectors * -0.5 * np.log(curvatures.clip(1e-9))[:, None] @ vectors.transpose(0, 2, 1)
    return logs.reshape(-1, 9) @ _BASIS.T / (_BASIS**2).sum(axis=1)


def with_slopes(function: Callable[[Floats], Floats], values: Floats) -> tuple[Floats, Floats]:
    """Return a function's result, and its slope by each of the values along a new first axis."""
    here = function(values)
    return here, np.array([function(values + step) - here for step in 1e-6 * np.eye(len(values))]) / 1e-6
