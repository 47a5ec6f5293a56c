"""Changes to the course of lines. Each returns new `Lines` that share whatever it did not touch.

Lines are named by id, and ends by 0 (the first point) and 1 (the last). Positions are zyx in nm. A new line gets the
id `lines.next_id`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import arc_at, arc_length, at_arc
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.editing.edges import sections_at, with_cut
from napari_mtcryo.editing.line import Line, blank, checked_end, checked_path, put

SHORTEST_NM = 0.5
"""No split leaves a piece shorter than this."""


def add(lines: Lines, path_nm: ArrayLike) -> Lines:
    """Add a line. A person vouches for it, so its confidence is 1."""
    path = checked_path(path_nm)
    columns = {"source_line": np.full(len(path), -1)}
    if "section" in lines.point_attributes:
        columns["section"] = sections_at(lines, path)
    return put(lines, [with_cut(lines, Line(path, None, {"confidence": 1.0}, {}, columns), (0, 1))])


def delete(lines: Lines, ids: Iterable[int]) -> Lines:
    """Delete these lines. Their ids are not used again."""
    return put(lines, removed=ids)


def move_point(lines: Lines, line_id: int, point: int, position_nm: ArrayLike) -> Lines:
    """Move the point with this index, counted from 0 along the line."""
    line = Line.of(lines, line_id)
    path = line.path.copy()
    path[_checked_point(line, point)] = position_nm
    return _put_changed(lines, line, line.through(path, np.arange(len(path))))


def insert_point(lines: Lines, line_id: int, position_nm: ArrayLike) -> Lines:
    """Insert a point into the stretch of the line that passes nearest to it."""
    line = Line.of(lines, line_id)
    count, along = len(line.path), arc_at(line.path, position_nm)
    place = int(np.clip(np.searchsorted(arc_length(line.path), along), 1, max(count - 1, 1)))
    path = np.insert(line.path, place, np.asarray(position_nm, float), axis=0)
    return _put_changed(lines, line, line.through(path, np.insert(np.arange(count), place, place - 1)))


def delete_points(lines: Lines, line_id: int, points: Iterable[int]) -> Lines:
    """Delete points, and with the last of them the line."""
    line = Line.of(lines, line_id)
    kept = np.delete(np.arange(len(line.path)), [_checked_point(line, point) for point in points])
    return _put_changed(lines, line, line.through(line.path[kept], kept)) if len(kept) else delete(lines, [line_id])


def reroute(lines: Lines, paths_nm: Mapping[int, ArrayLike]) -> Lines:
    """Give lines new courses, such as ones snapped to their tubes. They keep their direction and attributes."""
    changed = []
    for line_id, path_nm in paths_nm.items():
        line, path = Line.of(lines, line_id), checked_path(path_nm)
        if (path[-1] - path[0]) @ (line.tip(1) - line.tip(0)) < 0:
            path = path[::-1]
        old, new = arc_length(line.path), arc_length(path)
        sources = np.interp(new * old[-1] / (new[-1] or 1), old, np.arange(len(old))).round()
        changed.append(line.through(path, sources))
    return put(lines, changed)


def lengthen(lines: Lines, line_id: int, points_nm: ArrayLike, end: int | None = None) -> Lines:
    """Add points, given in order away from the line, to this end, or else to the one nearer to the first of them."""
    line, points = Line.of(lines, line_id), checked_path(points_nm)
    if end is None:
        end = line.nearer_end(points[0]) if line.length_nm else 1
    turned = line if checked_end(end) else line.reversed()
    count = len(line.path)
    longer = turned.through(np.vstack([turned.path, points]), np.arange(count + len(points)).clip(max=count - 1))
    return _put_changed(lines, line, longer if end else longer.reversed())


def shorten(lines: Lines, line_id: int, position_nm: ArrayLike, end: int | None = None) -> Lines:
    """Move this end, or else the nearer one, back to the line's point nearest to a position."""
    line = Line.of(lines, line_id)
    along, length = arc_at(line.path, position_nm), line.length_nm
    start, stop = (0.0, along) if (along > length / 2 if end is None else checked_end(end)) else (along, length)
    if stop - start < SHORTEST_NM:
        raise InputError(f"Nothing would be left of line {line_id}. Delete it instead.")
    return _put_changed(lines, line, line.between(start, stop))


def trim(lines: Lines, ids: Iterable[int], length_nm: float, ends: Iterable[int] = (0, 1)) -> Lines:
    """Take this length off these ends of each line. Lines that are too short for it stay as they are."""
    if not length_nm > 0:
        raise InputError("The length to take off must be positive.")
    which = tuple(map(checked_end, ends))
    changed = []
    for line in (Line.of(lines, line_id) for line_id in dict.fromkeys(ids)):
        start, stop = length_nm * (0 in which), line.length_nm - length_nm * (1 in which)
        if stop - start >= SHORTEST_NM:
            changed.append(with_cut(lines, line.between(start, stop), which))
    return put(lines, changed)


def split(lines: Lines, line_id: int, position_nm: ArrayLike) -> Lines:
    """Cut a line at its point nearest to a position. The first piece keeps the id."""
    line = Line.of(lines, line_id)
    pieces = _pieces(lines, line, np.array([arc_at(line.path, position_nm)]))
    if not pieces:
        raise InputError(f"That is an end of line {line_id}, so there is nothing to split off.")
    return put(lines, pieces)


def cut_out(lines: Lines, line_id: int, first_nm: ArrayLike, second_nm: ArrayLike) -> Lines:
    """Take away the stretch between a line's points nearest to two positions. Up to two pieces are left."""
    line = Line.of(lines, line_id)
    start, stop = sorted(arc_at(line.path, position) for position in (first_nm, second_nm))
    if stop - start < SHORTEST_NM:
        return lines
    pieces = _pieces(lines, line, np.array([start, stop])) or [line]
    del pieces[int(start >= SHORTEST_NM)]
    return put(lines, [replace(pieces[0], id=line.id), *pieces[1:]]) if pieces else delete(lines, [line_id])


def split_at_plane(lines: Lines, ids: Iterable[int], point_nm: ArrayLike, normal: ArrayLike) -> Lines:
    """Cut each of these lines wherever it passes through a plane."""
    pieces = []
    for line in (Line.of(lines, line_id) for line_id in dict.fromkeys(ids)):
        heights, arc = (line.path - np.asarray(point_nm)) @ np.asarray(normal), arc_length(line.path)
        at = np.flatnonzero((heights[:-1] < 0) != (heights[1:] < 0))
        pieces += _pieces(lines, line, arc[at] + np.diff(arc)[at] * heights[at] / (heights[at] - heights[at + 1]))
    return put(lines, pieces)


def beyond(line: Line, end: int, path_nm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the points of a path, such as one traced from this end, that carry the line on. There may be none."""
    along = arc_at(path_nm, line.tip(end))
    behind, ahead = at_arc(path_nm, [along - 10, along + 10])
    distances = (arc_length(path_nm) - along) * np.sign((ahead - behind) @ line.heading(end))
    order = np.argsort(distances)
    return path_nm[order[distances[order] > 2]]


def _pieces(lines: Lines, line: Line, cuts_nm: NDArray[np.float64]) -> list[Line]:
    """Return the pieces between cuts, or none if no cut is inside. Polarity is a direction, so each piece has it."""
    length = line.length_nm
    cuts = cuts_nm[(np.diff(cuts_nm, prepend=0) >= SHORTEST_NM) & (cuts_nm <= length - SHORTEST_NM)]
    pieces = []
    for rank, (start, stop) in enumerate(zip([0, *cuts], [*cuts, length]) if len(cuts) else ()):
        outer = (rank == 0, rank == len(cuts))
        ends = {
            name: tuple(value if kept or name == "polarity" else blank(value) for value, kept in zip(pair, outer))
            for name, pair in line.end_attributes.items()
        }
        piece = replace(line.between(start, stop), id=None if rank else line.id, end_attributes=ends)
        pieces.append(with_cut(lines, piece, [end for end in (0, 1) if not outer[end]]))
    return pieces


def _put_changed(lines: Lines, before: Line, after: Line) -> Lines:
    moved = [end for end in (0, 1) if np.linalg.norm(after.tip(end) - before.tip(end)) > SHORTEST_NM]
    return put(lines, [with_cut(lines, after, moved)])


def _checked_point(line: Line, point: int) -> int:
    if not -len(line.path) <= point < len(line.path):
        raise InputError(f"Line {line.id} has {len(line.path)} points, so there is no point {point}.")
    return point
