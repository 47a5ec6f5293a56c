"""Tubes drawn from a formula, with none of the product's code."""

import numpy as np
from scipy.spatial import cKDTree


def dense(path, step=0.5):
    path = np.asarray(path, float)
    arc = np.r_[0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))]
    at = np.linspace(0, arc[-1], int(arc[-1] / step) + 2)
    return np.column_stack([np.interp(at, arc, axis) for axis in path.T])


def draw(paths, shape=(40, 96, 128), voxel=2.4, radius=8.0, noise=0.35, seed=0):
    """Return dark tubes with open ends, of depth one, in white noise."""
    image = np.random.default_rng(seed).normal(0, noise, shape)
    grid = np.moveaxis(np.indices(shape), 0, -1) * voxel
    for path in paths:
        axis = dense(path, 1.0)
        distance, nearest = cKDTree(axis).query(grid, distance_upper_bound=radius + 8)
        image -= np.exp(-0.5 * ((distance - radius) / 2.2) ** 2) * (nearest > 0) * (nearest < len(axis) - 1)
    return image.astype(np.float32)


def distances(path, reference):
    return cKDTree(dense(reference, 0.1)).query(path)[0]


def end_errors(path, reference):
    """Return how far each end of the reference is from the nearer end of the path."""
    return cKDTree(path[[0, -1]]).query(np.asarray(reference, float)[[0, -1]])[0]
