"""Parameters from a TOML file, which has one table for each step."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parameters import Parameters

P = TypeVar("P", bound=Parameters)
TABLES = ("trace", "stitch", "measure", "initial-model")
MOST_BYTES = 1_000_000


def with_settings(given: P, path: Path | None, table: str) -> P:
    """Return `given`, with each field that was not set taken from that table of the file."""
    if path is None:
        return given
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is too large to be a settings file.")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    for name, entries in content.items():
        if name not in TABLES or not isinstance(entries, dict):
            raise InputError(f"{path}: {name!r} is unknown here. Settings stand under [{'], ['.join(TABLES)}].")
    try:
        return type(given)(**content.get(table, {}) | given.model_dump(exclude_unset=True))
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"{path}: [{table}] {' '.join(map(str, first['loc']))}: {cause}.") from error
