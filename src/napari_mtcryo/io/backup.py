"""Keep a copy of a person's file before a command replaces it."""

import json
import logging
import shutil
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

from napari_mtcryo.io.files import replacing, sha256
from napari_mtcryo.io.record import record_path

FOLDER = "replaced"


def is_as_written(lines: Path, commands: Collection[str] = ("trace", "stitch", "convert", "compare")) -> bool:
    """Say whether a file of lines is an untouched result of one of these commands, and so can be made again."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        record = json.loads(record_path(lines).read_bytes())
        return record["command"] in commands and not record.get("edited") and record["lines"]["sha256"] == sha256(lines)
    return False


def keep_if_edited(path: Path) -> None:
    """Copy a file and its record into the folder `replaced` beside it, unless it is an untouched result."""
    if not path.is_file() or not path.stat().st_size or is_as_written(path):
        return
    version = f"{date.fromtimestamp(path.stat().st_mtime)}_{str(sha256(path))[:8]}"
    copy = path.parent / FOLDER / f"{path.stem}_{version}{path.suffix}"
    for source, target in ((path, copy), (record_path(path), record_path(copy))):
        if source.is_file():
            with replacing(target) as temporary:
                shutil.copy2(source, temporary)
    logging.getLogger(__name__).warning("%s may hold a person's work, so it is kept as %s.", path.name, copy)
