"""An immutable set of centerlines with their attributes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.meanings import KINDS, as_kind, fits
from napari_mtcryo.core.outline import Outline


class Mark(NamedTuple):
    """A single labelled point, such as a spindle pole."""

    label: str
    position_nm: tuple[float, float, float]


class Packed(NamedTuple):
    """All points in one (m, 3) array. Line `k` is `points[offsets[k] : offsets[k + 1]]`."""

    points: NDArray[np.float64]
    offsets: NDArray[np.int64]


def frozen(values: ArrayLike, dtype: Any = None) -> NDArray[Any]:
    """Return a read-only array that nobody else can change. One that is read-only already is shared."""
    array = np.asarray(values, dtype)
    if array.flags.writeable:
        array = array.copy()
        array.flags.writeable = False
    return array


def ragged(flat: NDArray[Any], offsets: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
    """Return each line's rows of `flat`, as views."""
    return tuple(flat[start:stop] for start, stop in pairwise(offsets.tolist()))


@dataclass(frozen=True, eq=False)
class Lines:
    """Polylines as zyx in nm. Make them with `from_paths` or `from_packed`, which check every point.

    `dataclasses.replace` gives a changed copy that shares the rest. It checks all but the points themselves.
    """

    paths: tuple[NDArray[np.float64], ...] = ()
    """One read-only (k, 3) array for each line, with k of at least 1."""
    ids: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    next_id: int = 0
    """Above every id that this set has ever held, so that none is used twice."""
    attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Arrays of shape (n,), such as `confidence` (0 to 1) and `label` (text)."""
    end_attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Arrays of shape (n, 2), for the first and last point, such as `cut` (by the edge of the data)."""
    point_attributes: Mapping[str, tuple[NDArray[Any], ...]] = field(default_factory=dict)
    """One array of shape (k,) for each line, such as `section` and `source_line`."""
    marks: tuple[Mark, ...] = ()
    outlines: tuple[Outline, ...] = ()
    """Where there was data: one outline for each section, or none if that is unknown."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Facts about the whole set that JSON can hold, such as the colours of labels."""

    def __post_init__(self) -> None:
        count, ids = len(self.paths), frozen(self.ids, np.int64)
        if ids.shape != (count,) or not ((np.diff(ids) > 0).all() or len(np.unique(ids)) == count):
            raise InputError("each line needs an id of its own")
        object.__setattr__(self, "ids", ids)
        object.__setattr__(self, "next_id", max(self.next_id, int(ids.max(initial=-1)) + 1))
        for kind, shape in (("attributes", (count,)), ("end_attributes", (count, 2))):
            columns = {
                name: frozen(as_kind(name, np.asarray(values), KINDS[kind].get(name, "")))
                for name, values in getattr(self, kind).items()
            }
            for name, values in columns.items():
                if values.shape != shape:
                    raise InputError(f"the attribute {name!r} has the shape {values.shape} instead of {shape}")
            object.__setattr__(self, kind, columns)
        for name, rows in self.point_attributes.items():
            if len(rows) != count:
                raise InputError(f"the attribute {name!r} covers {len(rows)} lines instead of {count}")
            if count and not fits(np.asarray(rows[0]), meant := KINDS["point_attributes"].get(name, "")):
                flat = frozen(as_kind(name, np.concatenate(rows), meant))
                mended = ragged(flat, np.cumsum([0, *map(len, rows)]))
                object.__setattr__(self, "point_attributes", {**self.point_attributes, name: mended})

    @classmethod
    def from_packed(
        cls,
        points_nm: ArrayLike,
        offsets: ArrayLike,
        ids: ArrayLike | None = None,
        point_attributes: Mapping[str, ArrayLike] | None = None,
        **others: Any,
    ) -> "Lines":
        """Make lines from flat points. Point attributes are flat too; `others` are the remaining fields."""
        points, starts = frozen(points_nm, np.float64), frozen(offsets, np.int64)
        if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
            raise InputError("each point needs three finite coordinates")
        if starts.ndim != 1 or starts[:1].tolist() != [0] or starts[-1] != len(points) or (np.diff(starts) < 1).any():
            raise InputError("each line needs at least one point, and each point a line")
        columns = {name: frozen(values) for name, values in (point_attributes or {}).items()}
        for name, values in columns.items():
            if values.shape != (len(points),):
                raise InputError(f"the attribute {name!r} needs one value for each point")
        lines = cls(
            ragged(points, starts),
            np.arange(len(starts) - 1) if ids is None else np.asarray(ids),
            point_attributes={name: ragged(values, starts) for name, values in columns.items()},
            **others,
        )
        lines.__dict__["packed"] = Packed(points, starts)
        return lines

    @classmethod
    def from_paths(cls, paths: Iterable[ArrayLike], ids: ArrayLike | None = None, **others: Any) -> "Lines":
        """Make lines from one (k, 3) array each. `others` are as for `from_packed`."""
        arrays = [np.asarray(path, np.float64) for path in paths]
        if any(path.ndim != 2 or path.shape[1] != 3 for path in arrays):
            raise InputError("each line must be an array of shape (points, 3)")
        points, offsets = _pack(arrays)
        return cls.from_packed(points, offsets, ids, **others)

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def packed(self) -> Packed:
        return _pack(self.paths)

    @cached_property
    def lengths_nm(self) -> NDArray[np.float64]:
        points, offsets = self.packed
        arc = np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
        return frozen(arc[offsets[1:] - 1] - arc[offsets[:-1]])

    def forget_caches(self) -> None:
        """Free the packed copy of the points, as for a value that is only kept for undo."""
        for name in ("packed", "lengths_nm"):
            self.__dict__.pop(name, None)

    def row(self, line_id: int) -> int:
        """Return the position of the line with this id."""
        rows = np.flatnonzero(self.ids == line_id)
        if not len(rows):
            raise InputError(f"there is no line {line_id}")
        return int(rows[0])

    def take(self, rows: ArrayLike) -> "Lines":
        """Return the lines at these positions, or under this mask, with their ids and attributes."""
        wanted = np.asarray(rows)
        index = np.arange(len(self))[wanted if wanted.size else []]
        chosen = index.tolist()
        return replace(
            self,
            paths=tuple(self.paths[k] for k in chosen),
            ids=self.ids[index],
            attributes={name: values[index] for name, values in self.attributes.items()},
            end_attributes={name: values[index] for name, values in self.end_attributes.items()},
            point_attributes={name: tuple(each[k] for k in chosen) for name, each in self.point_attributes.items()},
        )


def _pack(paths: Sequence[NDArray[np.float64]]) -> Packed:
    points = np.concatenate(paths) if paths else np.zeros((0, 3))
    points.flags.writeable = False
    return Packed(points, frozen(np.cumsum([0, *map(len, paths)]), np.int64))
