"""Networks of lines round centrosomes whose shape is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline

Triple = tuple[float, float, float]


class Aster(NamedTuple):
    """Lines that start on an ellipsoid and lead away from its centre. Triples are zyx."""

    centre_nm: Triple = (1300.0, 2700.0, 2300.0)
    semi_axes_nm: Triple = (500.0, 650.0, 800.0)
    turn_deg: Triple = (30.0, 0.0, 10.0)
    """A rotation vector that turns the ellipsoid."""
    lines: int = 1500
    scatter_nm: float = 40.0
    """Of the minus ends about the surface."""
    spread_deg: float = 12.0
    """Of the lines' directions about the radial one, on each axis."""


def aster_network(
    asters: Sequence[Aster] = (Aster(),),
    size_nm: Triple = (3000.0, 5000.0, 5000.0),
    strays: int = 300,
    mean_length_nm: float = 1200.0,
    step_nm: float = 40.0,
    seed: int = 0,
) -> Lines:
    """Return the asters' lines and stray ones, gently bent, cut to a box from the origin, in random order and sense."""
    rng, size = np.random.default_rng(seed), np.array(size_nm)
    starts, headings = [rng.uniform(0, size, (strays, 3))], [unit(rng.normal(size=(strays, 3)))]
    for aster in asters:
        on_sphere = unit(rng.normal(size=(aster.lines, 3)))
        offsets = Rotation.from_rotvec(aster.turn_deg, degrees=True).apply(on_sphere * aster.semi_axes_nm)
        starts.append(aster.centre_nm + offsets + rng.normal(0, aster.scatter_nm, offsets.shape))
        headings.append(unit(unit(offsets) + rng.normal(0, np.radians(aster.spread_deg), offsets.shape)))
    paths, cut = [], []
    for start, heading in rng.permutation(np.stack([np.vstack(starts), np.vstack(headings)], axis=1)):
        points = _grown(rng, start, heading, 80 + rng.exponential(mean_length_nm - 80), step_nm)
        inside = np.r_[False, ((points >= 0) & (points <= size)).all(axis=1), False]
        for first, stop in np.flatnonzero(np.diff(inside)).reshape(-1, 2):
            if stop - first > 1:
                sense = 1 if rng.random() < 0.5 else -1
                paths.append(points[first:stop][::sense])
                cut.append((first > 0, stop < len(points))[::sense])
    ends = {"cut": np.array(cut, bool).reshape(-1, 2)}
    return Lines.from_paths(paths, end_attributes=ends, outlines=(Outline.box(np.zeros(3), size),))


def _grown(
    rng: np.random.Generator, start: NDArray[np.float64], heading: NDArray[np.float64], length_nm: float, step_nm: float
) -> NDArray[np.float64]:
    """Return an arc whose curvature is about 0.2 for each µm."""
    along = np.linspace(0, length_nm, int(length_nm / step_nm) + 2)[:, None]
    return start + along * heading + along**2 / 2 * np.cross(heading, rng.normal(0, 1.5e-4, 3))
