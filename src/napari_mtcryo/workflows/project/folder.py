"""The layout of a project's folder, and its list of sections."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.version import __version__
from napari_mtcryo.io.files import sha256
from napari_mtcryo.io.record import record_path, write_json

MANIFEST = "project.json"
_CORRECTED_SUFFIXES = (".csv", ".am", ".mod")


class Place(BaseModel):
    """Where an input lies."""

    relative: str
    """Relative to the folder, so that both can be moved together."""
    absolute: str
    """Where it was, for when the folder alone has been moved."""


class Section(BaseModel):
    name: str = Field(pattern=r"^[^/\\]+$")
    tomogram: Place
    mask: Place | None = None
    problem: str = ""
    """Why it has no lines, if it has none."""


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    product_version: str = __version__
    voxel_size_nm: float | None = Field(None, gt=0, allow_inf_nan=False)
    settings: dict[str, dict[str, Any]] = {}
    """For each step, the parameters that were not at their defaults."""
    sections: list[Section] = Field(min_length=1, max_length=limits.SECTIONS.most)


class InterfaceFacts(BaseModel):
    trusted: bool
    links: int
    to_review: int


class Stamp(BaseModel):
    """What a step was made from and what came of it. A damaged one only has the step run again."""

    key: str | None = None
    replacing: str | None = None
    """While the step is under way, the hash of the result that it is to replace."""
    files: list[str] = []
    interfaces: list[InterfaceFacts] = []
    warnings: list[str] = []


def digest(*parts: Any) -> str:
    """Return a short hash of the product's version, of values that JSON can hold, and of the contents of paths."""
    return hashlib.sha256(json.dumps([__version__, parts], sort_keys=True, default=sha256).encode()).hexdigest()[:24]


def with_record(lines: Path) -> tuple[Path, Path]:
    return lines, record_path(lines)


def corrected_or(lines: Path) -> Path:
    """Return the newest file that the Edit dock saved for these lines, or else the lines' own."""
    saved = [lines.with_name(f"{lines.stem}_edited{suffix}") for suffix in _CORRECTED_SUFFIXES]
    return max((path for path in saved if path.is_file()), key=lambda path: path.stat().st_mtime_ns, default=lines)


@dataclass(frozen=True)
class Project:
    folder: Path

    @property
    def private(self) -> Path:
        """What only runs use. Deleting it loses no work of a person's."""
        return self.folder / ".mtcryo"

    @property
    def stitched(self) -> Path:
        return self.folder / "stitched.csv"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def lines_of(self, name: str) -> Path:
        return self.folder / "sections" / f"{name}.csv"

    def place_of(self, path: Path) -> Place:
        absolute, here = Path(os.path.abspath(path)), self.folder.resolve()  # noqa: PTH100
        real = absolute.parent.resolve() / absolute.name
        relative = Path(os.path.relpath(real, here)) if real.drive == here.drive else real
        return Place(relative=relative.as_posix(), absolute=str(absolute))

    def find(self, place: Place) -> Path:
        beside = self.folder / place.relative
        return beside if beside.exists() else Path(place.absolute)

    @property
    def exists(self) -> bool:
        return (self.folder / MANIFEST).is_file()

    def read(self) -> Manifest:
        path = self.folder / MANIFEST
        try:
            return Manifest.model_validate(json.loads(path.read_bytes()))
        except (ValueError, RecursionError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise InputError(f"{path} is not the file of a project that this version can read: {cause}.") from error

    def write(self, manifest: Manifest) -> None:
        if not self.exists or self.read() != manifest:
            write_json(self.folder / MANIFEST, manifest.model_dump())

    def stamp(self, step: str) -> Stamp:
        """Return what a step noted when it last ran."""
        try:
            return Stamp.model_validate_json((self.private / f"{step}.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return Stamp()

    def set_stamp(self, step: str, stamp: Stamp) -> None:
        write_json(self.private / f"{step}.json", stamp.model_dump())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a killed one left half written. The lock dies with its process."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, but a run needs a folder. Choose another output.")
        if self.exists:
            self.read()
        self.private.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.private / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another run is at work in {self.folder}. Wait for it, or choose another folder."
            ) from None
        with lock:
            for place in ("", "sections/", "plots/", ".mtcryo/**/"):
                for leftover in self.folder.glob(f"{place}.{'[0-9a-f]' * 12}.part*"):
                    leftover.unlink(missing_ok=True)
            yield
