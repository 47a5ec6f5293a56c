"""The part of a run record that keeps what a format of lines cannot hold.

A record can outlive its file, so it is trusted by degrees. If the file's bytes are the ones written, everything is
restored. If the file was edited but its lines are still in their places, what does not depend on single lines is:
outlines, marks, metadata and the next id. Otherwise nothing is.
"""

import json
import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from napari_mtcryo.core import limits
from napari_mtcryo.core.lines import Lines, Mark, frozen, ragged
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.io.files import sha256
from napari_mtcryo.io.record import FORMAT_VERSION, record_path

log = logging.getLogger(__name__)

FIELDS = ("attributes", "end_attributes", "point_attributes")
_LANDMARKS, _SAME_PLACE_NM = 256, 0.1
_FAR, _THREE = limits.DISTANCE_NM.most, Field(min_length=3, max_length=3)
Coordinate = Annotated[float, Field(ge=-_FAR, le=_FAR)]
Point = tuple[Coordinate, Coordinate, Coordinate]
NextId = Annotated[int, Field(lt=2**63)]


class _Outline(BaseModel):
    polygon_xy_nm: list[tuple[Coordinate, Coordinate]]
    bottom_nm: Coordinate
    top_nm: Coordinate


class _Mark(BaseModel):
    label: str
    xyz_nm: Point


class _Grid(BaseModel):
    name: str
    shape: Annotated[list[Annotated[int, Field(gt=0, lt=2**31)]], _THREE]
    voxel_size_nm: Annotated[list[Annotated[float, Field(gt=1e-6, lt=_FAR)]], _THREE]
    origin_nm: Annotated[list[Coordinate], _THREE]


class Metadata(BaseModel):
    """The metadata that writers rely on."""

    tomogram: _Grid | None = None
    z_scale: float = Field(1.0, gt=0, lt=1e6)
    colours: dict[str, dict[str, Annotated[list[Coordinate], _THREE]]] = {}


class _Runs(BaseModel):
    """A flattened column, as values and how often each repeats. JSON has no NaN, so None stands for it."""

    values: list[Any]
    counts: list[int]

    @classmethod
    def of(cls, column: Any) -> "_Runs":
        flat = np.ravel(column)
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]][: len(flat)])
        values = [None if value != value else value for value in flat[starts].tolist()]
        return cls(values=values, counts=np.diff(np.r_[starts, len(flat)]).tolist())

    def column(self, kind: str, size: int) -> Any:
        if sum(self.counts) != size or min(self.counts, default=0) < 0:
            raise ValueError("an attribute does not fit the lines")
        dtype = {"b": bool, "i": np.int64, "u": np.int64, "f": float}.get(kind, str)
        return frozen(np.repeat(np.array(self.values, dtype), self.counts))


class LinesRecord(BaseModel):
    """The `lines` entry of a run record."""

    sha256: str
    count: int
    landmarks_xyz_nm: list[Point] = Field(max_length=_LANDMARKS)
    """The first points of some lines, by which an edited file is recognised."""
    next_id: NextId
    outlines: list[_Outline]
    marks: list[_Mark] | None
    """None where the file holds them itself."""
    metadata: dict[str, Any]
    kinds: dict[str, dict[str, str]]
    ids: list[int] | None = None
    columns: dict[str, dict[str, _Runs]] = {}


def describe(written: Path, lines: Lines, held: Collection[str]) -> dict[str, Any]:
    """Return the entry for a file that holds the `held` fields of the lines."""
    tables = {field: getattr(lines, field) for field in FIELDS}
    record = LinesRecord.model_construct(
        sha256=str(sha256(written)),
        count=len(lines),
        landmarks_xyz_nm=[path[0, ::-1].round(3).tolist() for path in lines.paths[:: len(lines) // _LANDMARKS + 1]],
        next_id=lines.next_id,
        outlines=[
            _Outline.model_construct(
                polygon_xy_nm=each.polygon_nm[:, ::-1].tolist(), bottom_nm=each.bottom_nm, top_nm=each.top_nm
            )
            for each in lines.outlines
        ],
        marks=None
        if "marks" in held
        else [_Mark.model_construct(label=label, xyz_nm=at[::-1]) for label, at in lines.marks],
        metadata=dict(lines.metadata),
        kinds={field: {name: _kind(values) for name, values in table.items()} for field, table in tables.items()},
        ids=None if "ids" in held else lines.ids.tolist(),
        columns={
            field: {
                name: _Runs.of(np.concatenate(values) if isinstance(values, tuple) and values else values)
                for name, values in table.items()
            }
            for field, table in tables.items()
            if field not in held
        },
    )
    return record.model_dump(warnings=False)


def load(path: Path) -> LinesRecord | None:
    """Return the entry of the record beside a file, if there is one that can be used."""
    beside = record_path(path)
    if not beside.is_file():
        return None
    try:
        content = json.loads(beside.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise ValueError("a newer version wrote it")
        record = LinesRecord.model_validate(content["lines"])
        Metadata.model_validate(record.metadata, strict=True)
        return record
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        _ignore(path, f"cannot be read ({str(error).splitlines()[0]})")
        return None


def restore(path: Path, lines: Lines, record: LinesRecord, unchanged: bool) -> Lines | None:
    """Return the lines that were read from `path` with as much of the record as still applies, or None for nothing."""
    in_place = _in_place(lines, record)
    if not in_place:
        _ignore(path, "places the lines elsewhere than the options do" if unchanged else "describes other lines")
        if not unchanged:
            return None
    try:
        lines = replace(lines, next_id=record.next_id, **(_surroundings(lines, record) if in_place else {}))
        if unchanged:
            lines = replace(lines, **_columns(lines, record))
            return lines if record.ids is None else lines.take(np.argsort(lines.ids))
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        _ignore(path, f"is damaged ({error})")
        return None
    if names := [name for table in record.columns.values() for name in table if name not in lines.attributes]:
        log.warning("%s was changed by another program, so these attributes are lost: %s.", path.name, ", ".join(names))
    return lines


def _surroundings(lines: Lines, record: LinesRecord) -> dict[str, Any]:
    outlines = (Outline(np.array(box.polygon_xy_nm)[..., ::-1], box.bottom_nm, box.top_nm) for box in record.outlines)
    marks = lines.marks if record.marks is None else (Mark(mark.label, mark.xyz_nm[::-1]) for mark in record.marks)
    return {"metadata": {**record.metadata, **lines.metadata}, "outlines": tuple(outlines), "marks": tuple(marks)}


def _columns(lines: Lines, record: LinesRecord) -> dict[str, Any]:
    offsets = lines.packed.offsets
    shapes = dict(zip(FIELDS, [(len(lines),), (len(lines), 2), (int(offsets[-1]),)]))
    changes: dict[str, Any] = {} if record.ids is None else {"ids": record.ids}
    for field, table in record.columns.items():
        shape = shapes[field]
        changes[field] = {}
        for name, runs in table.items():
            column = runs.column(record.kinds[field][name], int(np.prod(shape))).reshape(shape)
            changes[field][name] = ragged(column, offsets) if field == "point_attributes" else column
    return changes


def _in_place(lines: Lines, record: LinesRecord) -> bool:
    """Return whether at least half of the landmarks are where they were, allowing for lines that were deleted."""
    landmarks = np.reshape(record.landmarks_xyz_nm, (-1, 3))[:, ::-1]
    if not len(lines) or not len(landmarks):
        return len(lines) == len(landmarks)
    points, offsets = lines.packed
    ends = points[np.r_[offsets[:-1], offsets[1:] - 1]]
    ends = ends[np.argsort(ends[:, 2])]
    spans = np.searchsorted(ends[:, 2], landmarks[:, 2:] + [-_SAME_PLACE_NM, _SAME_PLACE_NM])
    found = sum((np.abs(ends[a:b] - at) <= _SAME_PLACE_NM).all(axis=1).any() for at, (a, b) in zip(landmarks, spans))
    return bool(found >= len(landmarks) * len(lines) / max(record.count, len(lines)) / 2)


def _kind(values: Any) -> str:
    kind = np.asarray(values[0] if isinstance(values, tuple) and values else values).dtype.kind
    return kind if kind in "biuf" else "U"


def _ignore(path: Path, why: str) -> None:
    log.warning("%s %s. %s is read without the outlines and marks kept there.", record_path(path), why, path.name)
