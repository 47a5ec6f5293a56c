"""Read and write lines. The suffix chooses the format, whose library is imported only then."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io import lines_record
from napari_mtcryo.io.amira.graph_reader import read_graph
from napari_mtcryo.io.amira.graph_writer import write_graph
from napari_mtcryo.io.amira.header import is_lattice
from napari_mtcryo.io.csv_reader import read_csv
from napari_mtcryo.io.csv_writer import write_csv, write_tardis_csv
from napari_mtcryo.io.files import AnyPath, check_replaceable, refuse_overwriting, replacing, sha256
from napari_mtcryo.io.imod_reader import read_model
from napari_mtcryo.io.imod_writer import write_model
from napari_mtcryo.io.line_options import Grid, ReadOptions, WriteOptions, grid_of, on_tomogram, remembered_grid
from napari_mtcryo.io.lines_record import FIELDS, LinesRecord
from napari_mtcryo.io.problems import naming
from napari_mtcryo.io.record import record_path, run_record, write_json
from napari_mtcryo.io.relion_writer import write_particles

log = logging.getLogger(__name__)

LINE_SUFFIXES = (".csv", ".am", ".mod", ".star")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_MOST_NAMED = 20


class _Written(NamedTuple):
    lines: Lines
    """As the file has them."""
    held: tuple[str, ...]
    """The fields of the lines that the file holds. The record keeps the others."""
    notes: list[str]


def check_lines_path(path: Path) -> None:
    """Raise unless lines can be written under this name. Call it before long work."""
    if path.suffix.lower() not in LINE_SUFFIXES or path.is_dir():
        raise InputError(f"{path}: lines need a file whose name ends with {', '.join(LINE_SUFFIXES)}.")
    if path.is_file() and is_lattice(path):
        raise InputError(f"{path} is a volume, which lines must not replace. Choose another output.")
    check_replaceable(path)


def read_lines(path: AnyPath, options: ReadOptions | None = None) -> Lines:
    """Read CSV, an Amira spatial graph, an IMOD model or RELION particles, with what the record beside it adds."""
    path, options = Path(path), options or ReadOptions()
    path.stat()  # a missing file is reported as that, whatever its suffix
    with naming(path):
        if record := lines_record.load(path):
            unchanged = record.sha256 == sha256(path)
            restored = lines_record.restore(
                path, _plausible(_read(path, options, record, unchanged)), record, unchanged
            )
            if restored is not None:
                return restored
        return _plausible(_read(path, options))


def _plausible(lines: Lines) -> Lines:
    """Return the lines, unless a wrong unit or a lost decimal mark has sent a point far away."""
    for points in (lines.packed.points, np.array([mark.position_nm for mark in lines.marks])):
        limits.DISTANCE_NM.check(max(points.max(initial=0), -points.min(initial=0)))
    points, offsets = lines.packed
    steps = np.diff(points, axis=0)
    steps[offsets[1:-1] - 1] = 0
    if len(squares := np.einsum("ij,ij->i", steps, steps)):
        with naming(f"line {lines.ids[np.searchsorted(offsets, squares.argmax(), 'right') - 1]}"):
            limits.STEP_NM.check(squares.max() ** 0.5)
    return lines


def _read(path: Path, options: ReadOptions, record: LinesRecord | None = None, unchanged: bool = False) -> Lines:
    suffix, grid = path.suffix.lower(), remembered_grid(record.metadata if record else {})
    if suffix in TABLE_SUFFIXES:
        return read_csv(path, options, record.kinds if record else {}, unchanged)
    if suffix == ".am":
        return read_graph(path, options)
    if suffix == ".mod":
        return read_model(path, options, grid)
    if suffix == ".star":
        from napari_mtcryo.io.relion_reader import read_particles

        return read_particles(path, options, grid)
    raise InputError(
        "this is not a kind of file that holds lines. Give .csv, .am (Amira), .mod (IMOD) or .star (RELION)."
    )


def write_lines(
    path: AnyPath,
    lines: Lines,
    record: Mapping[str, Any] | None = None,
    options: WriteOptions | None = None,
) -> list[str]:
    """Write lines, and beside them the run record, with whatever the format cannot hold.

    What other programs will not see, and what is lost, is logged, added to the record's warnings, and returned.
    """
    path, options = Path(path), options or WriteOptions()
    check_lines_path(path)
    refuse_overwriting(path, [options.tomogram] if options.tomogram else [])
    grid = grid_of(options, remembered_grid(lines.metadata))
    if grid and options.tomogram:
        lines = on_tomogram(lines, grid, grid.name)
    with naming(path), replacing(path) as temporary:
        written = _write(temporary, lines, grid, options)
        notes = _beside_tomogram(path, lines, grid) + written.notes + _only_in_record(path, written)
        content = dict(record or run_record("write_lines"))
        content["warnings"] = [*content.get("warnings", ()), *notes]
        write_json(
            record_path(path), content | {"lines": lines_record.describe(temporary, written.lines, written.held)}
        )
    for note in notes:
        log.warning("%s: %s", path.name, note)
    return notes


def _write(path: Path, lines: Lines, grid: Grid | None, options: WriteOptions) -> _Written:
    suffix = path.suffix.lower()
    if suffix == ".csv" and options.tardis:
        write_tardis_csv(path, lines)
        return _Written(lines, ("ids",), [])
    if suffix == ".csv":
        write_csv(path, lines)
        return _Written(lines, ("ids", *FIELDS), [])
    if suffix == ".am":
        write_graph(path, lines, options.amira_ascii)
        return _Written(lines, ("ids", "marks", *FIELDS), [])
    if suffix == ".mod":
        stored, notes = write_model(path, lines, grid)
        return _Written(stored, ("marks",), notes)
    stored, notes = write_particles(path, lines, grid, options)
    return _Written(stored, (), notes)


def _beside_tomogram(path: Path, lines: Lines, grid: Grid | None) -> list[str]:
    """Say if a file that counts from its tomogram would miss it, as with the wrong tomogram or unit."""
    if path.suffix.lower() not in (".mod", ".star") or not grid or not grid.shape or not len(lines):
        return []
    points = lines.packed.points
    index = grid.to_index(points[:: len(points) // 10_000 + 1])
    outside = ((index < -1) | (index > grid.shape)).any(axis=1).mean()
    if outside < 0.25:
        return []
    return [f"{outside:.0%} of the points lie outside {grid.name}. Is it their tomogram, and is their unit right?"]


def _only_in_record(path: Path, written: _Written) -> list[str]:
    lines, held, imod = written.lines, written.held, path.suffix.lower() == ".mod"
    unheld = dict.fromkeys(name for field in FIELDS if field not in held for name in getattr(lines, field))
    names = [name for name in unheld if not (imod and name in ("label", "object"))]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more attributes"]
    names += ["the marks"] * bool(lines.marks and "marks" not in held)
    names += ["the labels' colours"] * bool(lines.metadata.get("colours") and "marks" not in held)
    names += ["the z scale"] * (lines.metadata.get("z_scale", 1) != 1 and not imod)
    if not names:
        return []
    return [f"This format has no place for {', '.join(names)}. Only {record_path(path).name} keeps that, for mtcryo."]
