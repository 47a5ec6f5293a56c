"""Write files so that neither an input nor an earlier result can be lost."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from napari_mtcryo.core.errors import InputError

AnyPath = str | os.PathLike[str]


def check_replaceable(path: Path) -> None:
    """Raise for a file that is read-only or, on Windows, open in a spreadsheet. Call it before long work."""
    if path.is_file():
        with _writing(path):
            path.open("rb+").close()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = ". Close it in any program that has it open, or choose another place."
        cause = f"{error.strerror or error}{advice * isinstance(error, PermissionError)}"
        raise OSError(error.errno, f"could not be written: {cause}", str(path)) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` once the block has succeeded."""
    check_replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        with _writing(path):
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if path.is_file():
                with suppress(OSError):  # some network drives have no modes
                    shutil.copymode(path, temporary)
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def sha256(path: Path) -> str | None:
    """Return the hash of a file's contents, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def natural_key(name: str) -> list[Any]:
    """Return a key that sorts s2 before s10."""
    return [int(piece) if k % 2 else piece.lower() for k, piece in enumerate(re.split(r"([0-9]+)", name))]


def in_shell_order(paths: Iterable[Path]) -> bool:
    """Say whether the paths have 10 before 2, as a shell gives them for s*.mrc."""
    names = [str(path) for path in paths]
    return names == sorted(names) != sorted(names, key=natural_key)


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    """Raise if `output` is one of the inputs, under any name."""
    for source in inputs:
        if output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"{output} is also an input, and inputs are never changed. Choose another output.")
