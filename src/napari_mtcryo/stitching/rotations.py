"""The other rotations at which a small, symmetric face fits, such as an axoneme's or a centriole's."""

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.stitching.cliques import Start
from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.plane import Affine, as_yx

_TURNS = np.exp(1j * np.deg2rad(np.arange(12, 349, 2)))
_REACH_NM = 25.0
_MOST = 8


def turned_starts(best: Registration) -> list[Start]:
    """Return the turns of an alignment about its middle under which most ends again lie on an end."""
    points = best.affine(best.meeting.upper.crossing[best.upper])
    middle = complex(points.mean())
    tree = cKDTree(as_yx(best.meeting.lower.crossing))
    distance, near = tree.query(as_yx(middle + _TURNS[:, None] * (points - middle)))
    miss = np.minimum(distance, _REACH_NM).mean(1)
    peaks = 1 + np.flatnonzero((miss[1:-1] < np.minimum(miss[:-2], miss[2:])) & (miss[1:-1] < _REACH_NM / 2))
    starts = []
    for k in peaks[np.argsort(miss[peaks])][:_MOST]:
        close, turn = distance[k] < _REACH_NM, Affine(_TURNS[k]).through(middle, middle)
        starts.append(Start(turn.after(best.affine), near[k, close], best.upper[close], _REACH_NM / 2))
    return starts
