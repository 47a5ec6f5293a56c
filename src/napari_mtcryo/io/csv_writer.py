"""Write lines as CSV: one row a point, with the attributes of its line and ends repeated."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io.spreadsheet import as_text

END_PREFIXES = ("start_", "end_")
_LINES_AT_ONCE = 1000


def write_csv(path: Path, lines: Lines) -> None:
    """Write `line,x_nm,y_nm,z_nm`, then the attributes of points, lines and ends."""
    ends = [(p + name, both[:, k]) for name, both in lines.end_attributes.items() for k, p in enumerate(END_PREFIXES)]
    per_line = [*lines.attributes.items(), *ends]
    names = ["line", "x_nm", "y_nm", "z_nm", *lines.point_attributes, *(name for name, _ in per_line)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two columns would be named {repeated[0]!r}. Rename that attribute.")
    tails = zip(*(_cells(values) for _, values in per_line)) if per_line else [()] * len(lines)
    rows = [
        f"{line_id},%.3f,%.3f,%.3f{',%s' * len(lines.point_attributes)}{','.join(['', *tail]).replace('%', '%%')}\n"
        for line_id, tail in zip(lines.ids.tolist(), tails)
    ]
    _write(path, ",".join(map(_quoted, names)), rows, lines, 1.0, list(lines.point_attributes))


def write_tardis_csv(path: Path, lines: Lines) -> None:
    """Write ids and points in ångströms under TARDIS's header."""
    rows = [f"{line_id},%.2f,%.2f,%.2f\n" for line_id in lines.ids.tolist()]
    _write(path, "IDs,X [A],Y [A],Z [A]", rows, lines, 10.0, [])


def _write(path: Path, header: str, rows: list[str], lines: Lines, scale: float, columns: list[str]) -> None:
    """Fill each line's row template once for each of its points. One `%` for many rows is what makes this quick."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(header + "\n")
        for start in range(0, len(lines), _LINES_AT_ONCE):
            batch = slice(start, start + _LINES_AT_ONCE)
            xyz = np.concatenate(lines.paths[batch])[:, ::-1] * scale
            table = np.empty((len(xyz), 3 + len(columns)), object)
            table[:, :3] = xyz
            for k, name in enumerate(columns):
                table[:, 3 + k] = _cells(np.concatenate(lines.point_attributes[name][batch]))
            template = "".join(row * len(points) for row, points in zip(rows[batch], lines.paths[batch]))
            file.write(template % tuple(table.ravel().tolist()))


def _cells(values: NDArray[Any]) -> NDArray[np.object_]:
    """Return each value as a cell. Truth is 1 or 0, which a spreadsheet in any language leaves alone."""
    distinct, which = np.unique(values.astype(str) if values.dtype.kind == "O" else values, return_inverse=True)
    if distinct.dtype.kind in "biu":
        cells = [str(int(value)) for value in distinct.tolist()]
    elif distinct.dtype.kind == "f":
        cells = np.where(np.isnan(distinct), "", distinct.astype(str)).tolist()
    else:
        cells = [_quoted(str(value)) for value in distinct.tolist()]
    return np.array(cells, object)[which]


def _quoted(text: str) -> str:
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if text != text.strip() or set(text) & set(',;"\t\r\n') else text
