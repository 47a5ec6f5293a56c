"""Catch the parts of a face that lie too far from where the rest puts them, as beyond a fold or a montage's seam."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.stitching.cliques import clique_starts
from napari_mtcryo.stitching.elastic import Registration, settle, spread
from napari_mtcryo.stitching.field import measure_warp
from napari_mtcryo.stitching.plane import Indices, as_yx

_POOR = 0.7  # of the usual share of ends that are matched
_NEAREST_NM, _FURTHEST_NM = 30.0, 700.0
_LEAST_SHARE = 0.02  # of all pairs: each trial passes over the whole face, so a patch has to be worth that
_LEAST_ENDS = 6
_PROBES = 200


def patched(registration: Registration, tick: Callable[[], None]) -> Registration:
    """Look for cliques among the ends of patches that match badly, and keep them while the evidence grows."""
    for _ in range(4):
        seeded = _reseeded(registration)
        if seeded is None:
            break
        trial = settle(spread(settle(seeded, tick, 1), tick), tick, 2)
        if trial.evidence < 1.01 * registration.evidence + 10:
            break
        registration = trial
    return registration


def _astray(registration: Registration) -> Indices:
    """Return the upper ends among whose neighbours far fewer have a partner than elsewhere."""
    upper = registration.meeting.upper
    points = registration.affine(upper.crossing)
    rows = np.flatnonzero((upper.chance > 0.7) & registration.meeting.below.covers(points, -100))
    if len(rows) < 5 * _LEAST_ENDS:
        return rows[:0]
    found, places = np.bincount(registration.upper, registration.weight, len(upper))[rows], as_yx(points[rows])
    local = found[cKDTree(places).query(places, 10)[1]].mean(1)
    return rows[local < _POOR * np.median(local)]


def _reseeded(registration: Registration) -> Registration | None:
    lower, upper, astray = registration.meeting.lower, registration.meeting.upper, _astray(registration)
    least = max(4, _LEAST_SHARE * len(registration.lower))
    if len(astray) < max(_LEAST_ENDS, least) or least > _PROBES / 2:
        return None
    kept, expected = ~np.isin(registration.upper, astray), registration.to_lower(upper.crossing[astray])
    near = cKDTree(as_yx(expected)).query(as_yx(lower.crossing))[0] < _FURTHEST_NM
    free = np.setdiff1d(np.flatnonzero(near), registration.lower[kept])
    for start in clique_starts(lower.take(free), upper.take(astray), 0, _PROBES, registration.affine.mirrors):
        apart = np.abs(lower.crossing[free[start.lower]] - expected[start.upper])
        close = (apart > _NEAREST_NM) & (apart < _FURTHEST_NM)
        turned = abs((start.affine.angle_deg - registration.affine.angle_deg + 180) % 360 - 180)
        if close.sum() >= least and turned < 25:
            seeded = replace(
                registration,
                lower=np.r_[registration.lower[kept], free[start.lower[close]]],
                upper=np.r_[registration.upper[kept], astray[start.upper[close]]],
                weight=np.r_[registration.weight[kept], np.full(close.sum(), 0.5)],
            )
            return replace(seeded, model=replace(seeded.model, warp=measure_warp(seeded.anchors)))
    return None
