"""Copies of unsaved lines, kept so that work outlives a crash.

A copy is an .npz file that holds the lines exactly. The process that writes it holds a lock beside it, which the
system releases however that process ends. So a copy whose lock is free has been left behind.
"""

import json
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.io.files import replacing
from napari_mtcryo.io.lines_record import FIELDS, Coordinate, Metadata, NextId, Point
from napari_mtcryo.io.problems import naming, parsing


class _Header(BaseModel):
    format_version: Literal[1]
    name: str
    source: str | None
    count: int
    next_id: NextId
    marks: list[tuple[str, Point]]
    outlines: list[tuple[list[tuple[Coordinate, Coordinate]], Coordinate, Coordinate]]
    metadata: dict[str, Any]
    attributes: list[str]
    end_attributes: list[str]
    point_attributes: list[str]


class Autosave:
    """One document's copy. Writing and removing happen in the background, in the order in which they were asked."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{uuid.uuid4().hex}.npz"
        self._lock = _lock_of(self.path)
        self._worker = ThreadPoolExecutor(1)

    def write(self, lines: Lines, name: str, source: Path | None) -> Future[None]:
        def work() -> None:
            if not self._lock.is_locked:
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                self._lock.acquire()
            _write(self.path, lines, name, source)

        return self._worker.submit(work)

    def remove(self) -> Future[None]:
        return self._worker.submit(_remove, self.path, self._lock)

    def leave(self) -> None:
        """Finish writing, and let the copy be found as one that was left behind."""
        self._worker.submit(self._lock.release).result()


@dataclass(frozen=True)
class LeftBehind:
    """A copy that no running program is looking after."""

    path: Path
    name: str
    source: Path | None
    count: int
    time: datetime

    def read(self) -> Lines:
        with naming(self.path):
            return _open(self.path, _lines)

    def remove(self) -> None:
        _remove(self.path, _lock_of(self.path))


def left_behind(folder: Path) -> list[LeftBehind]:
    """Return the copies that can be recovered, newest first."""
    found = []
    for path in folder.glob("[0-9a-f]*.npz"):
        try:
            with _lock_of(path):
                header, time = _open(path, lambda header, _: header), datetime.fromtimestamp(path.stat().st_mtime)
            source = Path(header.source) if header.source else None
            found.append(LeftBehind(path, header.name, source, header.count, time))
        except (Timeout, OSError, InputError):
            continue
    return sorted(found, key=lambda copy: copy.time, reverse=True)


def _lock_of(path: Path) -> BaseFileLock:
    return FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)


def _remove(path: Path, lock: BaseFileLock) -> None:
    path.unlink(missing_ok=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)


def _write(path: Path, lines: Lines, name: str, source: Path | None) -> None:
    header = {
        "format_version": 1,
        "name": name,
        "source": str(source.absolute()) if source else None,
        "count": len(lines),
        "next_id": lines.next_id,
        "marks": lines.marks,
        "outlines": [(each.polygon_nm, each.bottom_nm, each.top_nm) for each in lines.outlines],
        "metadata": dict(lines.metadata),
        **{field: list(getattr(lines, field)) for field in FIELDS},
    }
    arrays: dict[str, Any] = {
        "header": json.dumps(header, default=lambda value: value.tolist()),
        "ids": lines.ids,
        "points": np.concatenate([np.zeros((0, 3)), *lines.paths]),  # `packed` would stay cached in the undo history
        "offsets": np.cumsum([0, *map(len, lines.paths)]),
    }
    for field in FIELDS:
        for rank, values in enumerate(getattr(lines, field).values()):
            column = np.concatenate(values) if isinstance(values, tuple) and values else np.asarray(values)
            arrays[f"{field}_{rank}"] = column if column.dtype.kind in "biufU" else np.array(column.tolist(), str)
    with replacing(path) as temporary:
        np.savez(temporary, **arrays)


def _open(path: Path, read: Callable[[_Header, Any], Any]) -> Any:
    with parsing("a copy of unsaved lines"), path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return read(_Header.model_validate(json.loads(str(arrays["header"]))), arrays)


def _lines(header: _Header, arrays: Any) -> Lines:
    Metadata.model_validate(header.metadata, strict=True)
    tables = {
        field: {name: arrays[f"{field}_{rank}"] for rank, name in enumerate(getattr(header, field))} for field in FIELDS
    }
    return Lines.from_packed(
        arrays["points"],
        arrays["offsets"].astype(np.int64, casting="safe"),
        arrays["ids"].astype(np.int64, casting="safe"),
        next_id=header.next_id,
        marks=tuple(Mark(*mark) for mark in header.marks),
        outlines=tuple(Outline(np.array(polygon), bottom, top) for polygon, bottom, top in header.outlines),
        metadata=header.metadata,
        **tables,
    )
