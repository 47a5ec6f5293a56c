"""Parameters from a TOML file, which has one table for each step."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.io.problems import naming

P = TypeVar("P", bound=Parameters)
TABLES = ("trace", "stitch", "measure", "initial-model")


def with_settings(given: P, path: Path | None, table: str) -> P:
    """Return `given`, with each field that was not set taken from that table of the file."""
    if path is None:
        return given
    with naming(path):
        limits.SETTINGS_BYTES.check(path.stat().st_size)
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not TOML in UTF-8 ({error}). Correct it, and save it as UTF-8.") from error
        for name, entries in content.items():
            if name not in TABLES or not isinstance(entries, dict):
                raise InputError(f"{name!r} is unknown here. Settings stand under [{'], ['.join(TABLES)}].")
        return merged(given, content, table)


def merged(given: P, tables: Mapping[str, Mapping[str, Any]], table: str) -> P:
    """Return `given`, with each field that was not set taken from that one of the tables. Names may be as flags."""
    stored = {name.replace("-", "_"): value for name, value in tables.get(table, {}).items()}
    try:
        return type(given)(**stored | given.model_dump(exclude_unset=True))
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"[{table}] {' '.join(map(str, first['loc']))}: {cause}.") from error
