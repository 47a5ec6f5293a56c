"""Write lines as CSV: one row a point, with the attributes of its line and ends repeated."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io.spreadsheet import as_cell
from napari_mtcryo.io.text_rows import batches, numbers, rows, words

END_PREFIXES = ("start_", "end_")


def write_csv(path: Path, lines: Lines) -> None:
    """Write `line,x_nm,y_nm,z_nm`, then the attributes of points, lines and ends."""
    ends = [(p + name, both[:, k]) for name, both in lines.end_attributes.items() for k, p in enumerate(END_PREFIXES)]
    per_line = [*lines.attributes.items(), *ends]
    names = ["line", "x_nm", "y_nm", "z_nm", *lines.point_attributes, *(name for name, _ in per_line)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two columns would be named {repeated[0]!r}. Rename that attribute.")
    tails = [",".join(cells) for cells in zip(*(_cells(values) for _, values in per_line))]
    per_point = [np.concatenate(each) for each in lines.point_attributes.values() if each]
    _write(path, ",".join(map(as_cell, names)), lines, 1.0, per_point, tails)


def write_tardis_csv(path: Path, lines: Lines) -> None:
    """Write ids and points in ångströms under TARDIS's header."""
    _write(path, "IDs,X [A],Y [A],Z [A]", lines, 10.0, [], [])


def _write(
    path: Path, header: str, lines: Lines, scale: float, per_point: list[NDArray[Any]], tails: list[str]
) -> None:
    points, offsets = lines.packed
    owners, ids = np.repeat(np.arange(len(lines)), np.diff(offsets)), numbers(lines.ids)
    with path.open("wb") as file:
        file.write(header.encode(errors="replace") + b"\n")
        for batch in batches(len(points)):
            owner = owners[batch]
            columns = [ids[owner], *(numbers(points[batch, axis] * scale) for axis in (2, 1, 0))]
            columns += [
                numbers(each[batch]) if each.dtype.kind in "bi" else words(_cells(each[batch])) for each in per_point
            ]
            if tails:
                columns.append(words(tails[owner[0] : owner[-1] + 1])[owner - owner[0]])
            file.write(rows(columns, ","))


def _cells(values: NDArray[Any]) -> list[str]:
    """Return each value as a cell. Truth is 1 or 0, which a spreadsheet in any language leaves alone."""
    distinct, which = np.unique(values.astype(str) if values.dtype.kind == "O" else values, return_inverse=True)
    if distinct.dtype.kind in "biu":
        cells = [str(int(value)) for value in distinct.tolist()]
    elif distinct.dtype.kind == "f":
        cells = np.where(np.isnan(distinct), "", distinct.astype(str)).tolist()
    else:
        cells = [as_cell(str(value)) for value in distinct.tolist()]
    return np.array(cells, object)[which].tolist()
