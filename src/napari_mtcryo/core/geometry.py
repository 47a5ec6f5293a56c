"""Geometry of single polylines, given as (k, 3) arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def unit(vectors: ArrayLike) -> NDArray[np.float64]:
    """Scale the last axis to length one. Zero stays zero."""
    vectors = np.asarray(vectors, float)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def arc_length(path: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each point's distance from the first, along the line."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))])


def at_arc(path: NDArray[np.float64], distances: ArrayLike) -> NDArray[np.float64]:
    """Return the points at these distances along the line. Distances beyond an end give that end."""
    arc = arc_length(path)
    return np.stack([np.interp(np.asarray(distances, float), arc, axis) for axis in path.T], axis=-1)


def resample(path: NDArray[np.float64], step: float) -> NDArray[np.float64]:
    """Return evenly spaced points, about `step` apart, from one end to the other."""
    length = arc_length(path)[-1]
    return at_arc(path, np.linspace(0, length, max(round(length / step), 1) + 1))


def tangents(path: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the unit direction at each point, or zero where there is none."""
    return unit(np.gradient(path, axis=0)) if len(path) > 1 else np.zeros_like(path)


def arc_at(path: NDArray[np.float64], position: ArrayLike) -> float:
    """Return how far along the line its point nearest to `position` lies."""
    if len(path) < 2:
        return 0.0
    steps, offsets = np.diff(path, axis=0), np.asarray(position, float) - path[:-1]
    squares = (steps**2).sum(axis=1)
    shares = ((offsets * steps).sum(axis=1) / squares.clip(min=1e-300)).clip(0, 1)
    nearest = np.argmin(((offsets - shares[:, None] * steps) ** 2).sum(axis=1))
    return float(arc_length(path)[nearest] + shares[nearest] * np.sqrt(squares[nearest]))
