"""Read and write lines. The suffix chooses the format, whose library is imported only then."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io import lines_record
from napari_mtcryo.io.csv_reader import read_csv
from napari_mtcryo.io.csv_writer import write_csv
from napari_mtcryo.io.files import replacing
from napari_mtcryo.io.line_options import ReadOptions, WriteOptions
from napari_mtcryo.io.problems import naming
from napari_mtcryo.io.record import record_path, run_record, write_json

LINE_SUFFIXES = (".csv", ".am", ".mod", ".star")


def check_lines_path(path: Path) -> None:
    """Raise unless lines can be written under this name. Call it before long work."""
    if path.suffix.lower() not in LINE_SUFFIXES or path.is_dir():
        raise InputError(f"{path}: lines need a file whose name ends with {', '.join(LINE_SUFFIXES)}.")


def read_lines(path: str | PathLike[str], options: ReadOptions | None = None) -> Lines:
    path, options = Path(path), options or ReadOptions()
    record = lines_record.load(path)
    with naming(path):
        lines = read_csv(path, options, record.kinds if record else {})
    return lines_record.restore(path, lines, record) if record else lines


def write_lines(
    path: str | PathLike[str],
    lines: Lines,
    record: Mapping[str, Any] | None = None,
    options: WriteOptions | None = None,
) -> None:
    path = Path(path)
    check_lines_path(path)
    with naming(path), replacing(path) as temporary:
        write_csv(temporary, lines)
        entry = lines_record.describe(temporary, lines, ("ids", *lines_record.FIELDS))
        write_json(record_path(path), {**(record or run_record("write_lines")), "lines": entry})
