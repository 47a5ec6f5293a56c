"""Where there was data: the sections' outlines, or for lines without any, their convex hull."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.track import Floats, Track
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.stack_edges import at_edge, within

_ROUNDING_NM = 0.01
_BEYOND_NM = 1.0  # an end may lie this far past its section's face


class Region(Protocol):
    source: str

    def contains(self, points: Floats) -> Mask:
        """Say which of (n, 3) points lie in the data."""

    def cuts(self, ends: Floats, margin_nm: float) -> Mask:
        """Say which of all the lines' ends, (n, 3), lie at the edge of the data."""


def _piled_up(depths_nm: Floats, margin_nm: float) -> Mask:
    """Say which ends lie on a face, given their depths below it. None do unless clearly more lie there than deeper."""
    on_face = (depths_nm >= -_BEYOND_NM) & (depths_nm <= margin_nm + _ROUNDING_NM)
    count = np.count_nonzero(on_face)
    expected = np.count_nonzero((depths_nm > margin_nm + _ROUNDING_NM) & (depths_nm <= 3 * margin_nm)) / 2
    return on_face & (count >= 8 and count > 1.5 * expected + 3 * np.sqrt(expected + 1))


class Sections:
    """The union of outlines."""

    source = "outlines"

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self.outlines = outlines

    def contains(self, points: Floats) -> Mask:
        return within(self.outlines, points)

    def cuts(self, ends: Floats, margin_nm: float) -> Mask:
        """Ends that pile up on a face inside the stack are of lines that were not joined across it."""
        cut, heights = at_edge(self.outlines, ends, margin_nm), ends[:, 0].copy()
        for outline in self.outlines:
            cut |= _piled_up(heights - outline.bottom_nm, margin_nm) | _piled_up(outline.top_nm - heights, margin_nm)
        return cut


class Hull:
    """The convex hull of points, as planes `normal · x + offset <= 0`, the widest face first."""

    source = "convex hull"

    def __init__(self, points: Floats) -> None:
        hull = ConvexHull(points)
        a, b, c = points[hull.simplices].transpose(1, 0, 2)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        self.planes = hull.equations[np.argsort(-areas)]

    def contains(self, points: Floats) -> Mask:
        left = np.arange(len(points))
        for start in range(0, len(self.planes), 64):
            planes = self.planes[start : start + 64]
            left = left[(planes[:, :3] @ points[left].T + planes[:, 3:]).max(axis=0) <= _ROUNDING_NM]
        return np.isin(np.arange(len(points)), left, kind="table")

    def cuts(self, ends: Floats, margin_nm: float) -> Mask:
        """Some ends lie on any hull. Only a face on which they pile up is taken for an edge of the data."""
        cut = np.zeros(len(ends), bool)
        for plane in self.planes[:300]:
            cut |= _piled_up(-(ends @ plane[:3] + plane[3]), margin_nm)
        return cut


def region_of(outlines: Sequence[Outline], track: Track) -> Region | None:
    """Return the region of the data, or None if it is unknown and the lines span no volume."""
    if outlines:
        return Sections(outlines)
    stride = len(track.points) // 200_000 + 1
    try:
        return Hull(np.r_[track.points[::stride], track.ends.reshape(-1, 3)]) if len(track.points) > 3 else None
    except QhullError:
        return None
