"""Random centerlines that do not touch each other."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.simulate.specimen import Specimen

Points = NDArray[np.float64]
_STEP_NM = 4.0


def inside(path: Points, low: Points, high: Points) -> list[Points]:
    """Return the stretches of a densely sampled line that lie in the box."""
    within = np.r_[False, ((path >= low) & (path <= high)).all(axis=1), False]
    return [path[a:b] for a, b in np.flatnonzero(np.diff(within)).reshape(-1, 2) if b - a > 1]


def wander(rng: np.random.Generator, through: Points, heading: Points, length_nm: float, spec: Specimen) -> Points:
    """Return a worm-like chain that passes through a point in a given direction."""
    count = int(length_nm / _STEP_NM) + 2
    turns = rng.normal(size=(count, 3)) * np.sqrt(_STEP_NM / spec.persistence_nm)
    turns += rng.normal(size=(count, 3)) * 0.35 * (rng.random((count, 1)) < spec.kinks_per_um * _STEP_NM / 1000)
    anchor, drift = rng.integers(count), np.cumsum(turns, axis=0)
    path = np.cumsum(unit(unit(heading) + drift - drift[anchor]), axis=0) * _STEP_NM
    return path - path[anchor] + through


def centerlines(
    rng: np.random.Generator, spec: Specimen, low: Points, high: Points, common: Points | None = None
) -> list[Points]:
    """Return up to `spec.tubes` lines in the box, as many as there is room for, spread about a `common` direction."""
    paths: list[Points] = []
    common = unit(rng.normal(size=3) * [0.3, 1, 1] if common is None else common)
    for _ in range(40 * spec.tubes):
        if len(paths) == spec.tubes:
            break
        spread = {"scattered": 3.0, "fan": 0.35, "bundles": 0.15}[spec.layout]
        heading = common + rng.normal(size=3) * spread * [0.7, 1, 1]
        path = wander(rng, rng.uniform(low, high), heading, 80 + rng.exponential(spec.mean_length_nm), spec)
        if spec.layout == "bundles" and paths and rng.random() < 0.92:
            path = _beside(rng, paths[rng.integers(len(paths))], spec.diameter_nm)
        path = max(inside(path, low, high), key=len, default=path[:0])
        if len(path) * _STEP_NM > 70 and _clear_of(path, paths, spec.diameter_nm + 2):
            paths.append(path)
    return paths


def _beside(rng: np.random.Generator, leader: Points, diameter_nm: float) -> Points:
    chord = unit(leader[-1] - leader[0])
    longer = np.vstack([leader[0] - chord * _STEP_NM * np.arange(25, 0, -1)[:, None], leader])
    side = unit(np.cross(chord, rng.normal(size=3))) * (diameter_nm + rng.uniform(3, 30))
    path = longer + side + np.linspace(-1, 1, len(longer))[:, None] * rng.normal(size=3) * 4
    return path[rng.integers(len(path) // 2) * (rng.random() < 0.3) :]


def _clear_of(path: Points, others: list[Points], distance_nm: float) -> bool:
    if not others:
        return True
    return bool(np.isinf(KDTree(path).query(np.vstack(others), distance_upper_bound=distance_nm)[0]).all())
