"""One line with everything that is attached to it, taken out of a set and put back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import arc_length, at_arc, unit
from napari_mtcryo.core.lines import Lines, frozen

HEADING_NM = 50.0
"""An end's direction is taken over this stretch."""
_SAME_NM = 1e-6


@dataclass(frozen=True, eq=False)
class Line:
    """Without an id, it is new. Attributes that it lacks are blank once it is in a set."""

    path: NDArray[np.float64]
    id: int | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    end_attributes: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    point_attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, lines: Lines, line_id: int) -> "Line":
        row = lines.row(line_id)
        return cls(
            lines.paths[row],
            int(line_id),
            {name: values[row] for name, values in lines.attributes.items()},
            {name: (values[row, 0], values[row, 1]) for name, values in lines.end_attributes.items()},
            {name: values[row] for name, values in lines.point_attributes.items()},
        )

    @property
    def length_nm(self) -> float:
        return float(arc_length(self.path)[-1])

    def tip(self, end: int) -> NDArray[np.float64]:
        """Return the first point for end 0, and the last for end 1."""
        return self.path[-checked_end(end)]

    def nearer_end(self, position_nm: ArrayLike) -> int:
        return int(np.linalg.norm(self.path[[0, -1]] - np.asarray(position_nm), axis=1).argmin())

    def heading(self, end: int) -> NDArray[np.float64]:
        """Return the direction in which the line leaves through this end."""
        return unit(self.tip(end) - at_arc(self.path[::-1] if end else self.path, HEADING_NM))

    def reversed(self) -> "Line":
        return replace(
            self.through(self.path[::-1], np.arange(len(self.path))[::-1]),
            end_attributes={name: (last, first) for name, (first, last) in self.end_attributes.items()},
        )

    def through(self, path: ArrayLike, sources: ArrayLike) -> "Line":
        """Return the line with other points, which take their attributes from the old points at `sources`."""
        index = np.asarray(sources, np.intp)
        columns = {name: values[index] for name, values in self.point_attributes.items()}
        return replace(self, path=checked_path(path), point_attributes=columns)

    def between(self, start_nm: float, stop_nm: float) -> "Line":
        """Return the stretch between two distances from the first point."""
        arc = arc_length(self.path)
        inner = np.flatnonzero((arc > start_nm + _SAME_NM) & (arc < stop_nm - _SAME_NM))
        first, last = at_arc(self.path, [start_nm, stop_nm])
        sources = np.r_[abs(arc - start_nm).argmin(), inner, abs(arc - stop_nm).argmin()]
        return self.through(np.vstack([first, self.path[inner], last]), sources)


def checked_path(path_nm: ArrayLike) -> NDArray[np.float64]:
    path = frozen(np.atleast_2d(path_nm), np.float64)
    if path.ndim != 2 or path.shape[1] != 3 or not len(path) or not np.isfinite(path).all():
        raise InputError("A line needs at least one point, and each point three finite coordinates.")
    return path


def checked_end(end: int) -> int:
    if end not in (0, 1):
        raise InputError(f"An end is 0 or 1, for the first or the last point, and not {end!r}.")
    return int(end)


def blank(like: ArrayLike) -> Any:
    """Return what stands for "not given" among such values."""
    return {"f": np.nan, "b": False, "i": 0, "u": 0}.get(np.asarray(like).dtype.kind, "")


def named(lines: Lines, ids: Iterable[int]) -> NDArray[np.bool_]:
    """Return which lines have these ids, all of which must exist."""
    wanted = np.fromiter(ids, np.int64)
    if len(unknown := wanted[~np.isin(wanted, lines.ids)]):
        raise InputError(f"there is no line {unknown[0]}")
    return np.isin(lines.ids, wanted)


def put(lines: Lines, changed: Sequence[Line] = (), removed: Iterable[int] = ()) -> Lines:
    """Return the set with these lines in place of their namesakes, the new ones last, and without the removed ids."""
    gone = lines.ids[named(lines, removed)]
    if not changed and not len(gone):
        return lines
    old, new = [line for line in changed if line.id is not None], [line for line in changed if line.id is None]
    rows = [lines.row(line.id) for line in old if line.id is not None] + [*range(len(lines), len(lines) + len(new))]
    ordered, ids = old + new, np.r_[lines.ids, lines.next_id + np.arange(len(new))]
    kept = ~np.isin(ids, gone)

    def spliced(before: tuple[NDArray[Any], ...], values: Iterable[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
        items = [*before, *[np.empty(0)] * len(new)]
        for row, value in zip(rows, values):
            items[row] = frozen(value)
        return tuple(compress(items, kept.tolist()) if len(gone) else items)

    def column(before: NDArray[Any], given: list[Any]) -> NDArray[Any]:
        nothing = np.full(before.shape[1:], blank(before), before.dtype)
        values = np.array([nothing if value is None else value for value in given] or before[:0])
        if not new and not len(gone) and np.array_equal(before[rows], values, equal_nan=before.dtype.kind == "f"):
            return before
        after = np.concatenate([before, values[len(old) :]], dtype=np.result_type(before, values))
        after[rows] = values
        after = after[kept] if len(gone) else after
        after.flags.writeable = False
        return after

    def point_values(name: str, line: Line) -> NDArray[Any]:
        if name in line.point_attributes:
            return line.point_attributes[name]
        like = lines.point_attributes[name][0] if len(lines) else np.zeros(0, np.int64)
        return np.full(len(line.path), blank(like), like.dtype)

    return replace(
        lines,
        paths=spliced(lines.paths, (line.path for line in ordered)),
        ids=ids[kept],
        next_id=lines.next_id + len(new),
        attributes={
            name: column(values, [line.attributes.get(name) for line in ordered])
            for name, values in lines.attributes.items()
        },
        end_attributes={
            name: column(values, [line.end_attributes.get(name) for line in ordered])
            for name, values in lines.end_attributes.items()
        },
        point_attributes={
            name: spliced(values, (point_values(name, line) for line in ordered))
            for name, values in lines.point_attributes.items()
        },
    )
