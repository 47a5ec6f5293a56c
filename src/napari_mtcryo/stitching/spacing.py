"""Tell an evenly spaced array, and whether the small irregularities of its spacing agree across an interface."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.faces import DIRECTION_NM, Face, along_ends
from napari_mtcryo.stitching.plane import Floats, Indices, as_yx

_LEAST_TUBES = 8
_STRETCH = 15  # the tubes over which a stretch of the array is judged


def evenly_spaced(face: Face) -> bool:
    """Say whether the step from an end to its nearest neighbour mostly repeats, as in a sheet or a lattice."""
    points = face.crossing[face.chance > 0.5]
    if len(points) < _LEAST_TUBES:
        return False
    tree = cKDTree(as_yx(points))
    step = points[tree.query(as_yx(points), 2)[1][:, 1]] - points
    return bool(np.mean(tree.query(as_yx(points - step))[0] < 0.45 * np.abs(step)) > 0.4)


def irregular_alike(registration: Registration) -> bool:
    """Say whether the two faces' irregularities agree, by rank correlation. Any two arrays fit otherwise."""
    if len(registration.lower) < _LEAST_TUBES:
        return False
    rows, agreement = _agreement(registration)
    return len(rows) < 4 or bool(agreement.mean() > min(3.7 / np.sqrt(len(rows)), 0.65))


def out_of_step(registration: Registration) -> Registration | None:
    """Return only the pairs in stretches whose irregularities disagree, as if they lay one tube off."""
    if len(registration.lower) < 2 * _STRETCH:
        return None
    rows, agreement = _agreement(registration)
    if len(rows) < 2 * _STRETCH:
        return None
    places = as_yx(registration.meeting.lower.crossing[registration.lower])
    off = agreement[cKDTree(places[rows]).query(places, _STRETCH)[1]].mean(1) < 0.1
    if off.sum() < _STRETCH / 2:
        return None
    return replace(registration, **{name: getattr(registration, name)[off] for name in ("lower", "upper", "weight")})


def _agreement(registration: Registration) -> tuple[Indices, Floats]:
    """Return the pairs that lie between two others, and terms whose mean is the rank correlation of the two faces.

    What is ranked is how far a line's last stretch lies from midway between its neighbours', across the lines.
    """
    meeting = registration.meeting
    points = meeting.lower.crossing[registration.lower]
    tree = cKDTree(as_yx(points))
    before = tree.query(as_yx(points), 2)[1][:, 1]
    miss, after = tree.query(as_yx(2 * points - points[before]))
    rows = np.flatnonzero(miss < 0.7 * np.abs(points - points[before]))
    trios = np.stack([before[rows], rows, after[rows]])
    way = points[trios[2]] - points[trios[0]]
    agreement = np.ones(len(rows))
    for section, tips in (
        (meeting.below, meeting.lower.end[registration.lower[trios]]),
        (meeting.above, meeting.upper.end[registration.upper[trios]]),
    ):
        first, middle, last = along_ends(section.lines, np.linspace(0, 1, 11), DIRECTION_NM).mean(1)[tips]
        axis = unit(section.directions[tips].sum(0))
        across = unit(last - first - axis * ((last - first) * axis).sum(1, keepdims=True))
        off = ((2 * middle - first - last) * across).sum(1) * np.where(way.real + way.imag < 0, -1, 1)
        agreement *= np.sqrt(12) * ((off.argsort().argsort() + 0.5) / max(len(rows), 1) - 0.5)
    return rows, agreement
