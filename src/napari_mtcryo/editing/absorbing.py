"""Add a traced path to lines that may already cover part of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import resample, tangents
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.editing.edits import add
from napari_mtcryo.editing.joining import connect_ends
from napari_mtcryo.editing.line import Line, checked_path

STEP_NM = 5.0
_SAME_TUBE_NM = 11.0
_PARALLEL = 0.8
_JOIN_NM = 25.0
_SHORTEST_ALONE_NM = 30.0


class Absorbed(NamedTuple):
    """The new lines, and the ids of those that hold what was added. There are none if all was covered."""

    lines: Lines
    ids: tuple[int, ...]


class Cover:
    """Tells which parts of other paths run along these ones."""

    def __init__(self, paths_nm: list[NDArray[np.float64]]) -> None:
        fine = [resample(path, STEP_NM) for path in paths_nm]
        self._tree = KDTree(np.concatenate([np.zeros((0, 3)), *fine]), balanced_tree=False, compact_nodes=False)
        self._tangents = np.concatenate([*map(tangents, fine), np.zeros((1, 3))])

    def covers(self, path_nm: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return which points of a path lie on one of them. Crossing one does not count."""
        _, nearest = self._tree.query(path_nm, distance_upper_bound=_SAME_TUBE_NM)
        return abs((self._tangents[nearest] * tangents(path_nm)).sum(axis=1)) >= _PARALLEL

    def uncovered(self, path_nm: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Return the stretches of a path that lie on none of them."""
        points = resample(path_nm, STEP_NM)
        bounds = np.flatnonzero(np.diff(~self.covers(points), prepend=False, append=False)).reshape(-1, 2)
        return [points[start:stop] for start, stop in bounds]


def absorb(lines: Lines, path_nm: ArrayLike) -> Absorbed:
    """Add the stretches of a path that no line covers yet, and connect them to the lines that they continue."""
    path = checked_path(path_nm)
    near = _near(lines, path)
    ids: list[int] = []
    for stretch in Cover([lines.paths[lines.row(line_id)] for line_id in near]).uncovered(path):
        line_id, alone = lines.next_id, True
        longer = add(lines, np.vstack([stretch[:-1:2], stretch[-1]]))
        for tip in stretch[[0, -1]]:
            line = Line.of(longer, line_id)
            end = line.nearer_end(tip)
            if partner := _continued(longer, [other for other in near if other != line_id], line, end):
                longer = connect_ends(longer, *partner, line_id, end)
                near = [other for other in near if other != line_id]
                line_id, alone = partner[0], False
        if not alone or Line(stretch).length_nm >= _SHORTEST_ALONE_NM:
            lines = longer
            ids.append(line_id)
    return Absorbed(lines, tuple(line_id for line_id in dict.fromkeys(ids) if line_id in lines.ids))


def _near(lines: Lines, path: NDArray[np.float64]) -> list[int]:
    """Return the lines that may come within joining distance of a path."""
    if not len(lines):
        return []
    points, offsets = lines.packed
    touching = np.ones(len(lines), bool)
    for values, low, high in zip(points.T, path.min(axis=0) - _JOIN_NM, path.max(axis=0) + _JOIN_NM):
        touching &= np.logical_or.reduceat(values <= high, offsets[:-1])
        touching &= np.logical_or.reduceat(values >= low, offsets[:-1])
    boxed = lines.take(touching)
    if not len(boxed):
        return []
    points, offsets = boxed.packed
    steps = np.linalg.norm(np.diff(points, axis=0, append=points[-1:]), axis=1)
    steps[offsets[1:] - 1] = 0
    reaches = _JOIN_NM + STEP_NM + np.maximum.reduceat(steps, offsets[:-1]) / 2
    distances = KDTree(resample(path, STEP_NM)).query(points, distance_upper_bound=reaches.max())[0]
    return boxed.ids[np.minimum.reduceat(distances, offsets[:-1]) <= reaches].tolist()


def _continued(lines: Lines, candidates: list[int], line: Line, end: int) -> tuple[int, int] | None:
    """Return the id and end of the line that runs into this end, if one does."""
    rows = np.flatnonzero(np.isin(lines.ids, candidates))
    tips = np.array([lines.paths[row][[0, -1]] for row in rows]).reshape(-1, 2, 3)
    found = []
    for rank, other_end in np.argwhere(np.linalg.norm(tips - line.tip(end), axis=-1) <= _JOIN_NM).tolist():
        heading, gap = Line(lines.paths[rows[rank]]).heading(other_end), line.tip(end) - tips[rank, other_end]
        aside = np.linalg.norm(np.cross(gap, heading))
        if aside < _SAME_TUBE_NM and (heading @ line.heading(end) < -_PARALLEL or line.length_nm < STEP_NM):
            found.append((aside, int(lines.ids[rows[rank]]), other_end))
    return min(found)[1:] if found else None
