"""Find the table of points in a CSV file, however a spreadsheet or a person has dressed it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.io.spreadsheet import from_text
from napari_mtcryo.io.units import nanometres

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_HEADER, _PIECE_CHARACTERS = 100_000, 1 << 21
_ID_NAMES = (
    "line lineid lines filament filamentid microtubule mt mtid tube tubeid contour contourid track trackid ids id"
)
_PIXEL_NAMES = ("px", "pix", "pixel", "pixels", "voxel", "voxels")
_AXIS = re.compile(r"(?:pos|position|coord|coordinate)?([xyz])(?:position|pos|coordinate|coord)?(?:in(?=..))?(.*)")


class Header(NamedTuple):
    """Where the table starts and what its columns are."""

    row: int
    delimiter: str
    names: list[str]
    id_column: int | None
    zyx_columns: list[int]
    zyx_units: list[str]
    """For each axis a unit of length, "pixel", or "" where the name gives none."""
    decimal_commas: bool


def plain(name: str) -> str:
    """Return a column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def find_header(path: Path, errors: str = "strict") -> Header | None:
    """Return the first row near the top that names x, y and z columns, and if possible one for the line."""
    with path.open(encoding="utf-8-sig", errors=errors) as file:
        rows = list(islice(iter(lambda: file.readline(_LONGEST_HEADER), ""), limits.TITLE_ROWS.most + 1))
    without_id = None
    for number, delimiter in product(range(len(rows)), ",;\t| "):
        row = rows[number].strip() if delimiter == " " else rows[number]
        cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), [])
        keys = [plain(cell) for cell in cells]
        if axes := _axes(keys):
            id_column = next((keys.index(name) for name in _ID_NAMES.split() if name in keys), None)
            commas = delimiter == ";" and any(_has_decimal_comma(below, axes[0]) for below in rows[number + 1 :])
            header = Header(number, delimiter, [from_text(cell.strip()) for cell in cells], id_column, *axes, commas)
            if id_column is not None:
                return header
            without_id = without_id or header
    return without_id


def _axes(keys: list[str]) -> tuple[list[int], list[str]] | None:
    """Return the columns of z, y and x and their units. Of several for one axis, lengths come before pixels."""
    found: dict[str, list[tuple[int, int, str]]] = {"z": [], "y": [], "x": []}
    for column, key in enumerate(keys):
        if match := _AXIS.fullmatch(key):
            axis, unit = match.groups()
            if nanometres(unit):
                found[axis].append((0, column, unit))
            elif unit in _PIXEL_NAMES or not unit:
                found[axis].append((1 if unit else 2, column, unit and "pixel"))
    if not all(found.values()):
        return None
    best = [min(choices) for choices in found.values()]
    return [column for _, column, _ in best], [unit for *_, unit in best]


def _has_decimal_comma(row: str, columns: list[int]) -> bool:
    return any("," in cell for column, cell in enumerate(row.split(";")) if column in columns)


def read_table(path: Path, header: Header, text_columns: Collection[int]) -> "pd.DataFrame":
    """Return the rows that are not blank. Columns are numbered, and the index is the row's number in a spreadsheet."""
    import pandas as pd

    limits.ATTRIBUTES.check(width := len(header.names))

    def parse(text: str) -> "pd.DataFrame":
        table = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if header.delimiter == " " else header.delimiter,
            decimal="," if header.decimal_commas else ".",
            names=range(width + 1),
            dtype=dict.fromkeys(text_columns, object),
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
        if len(table) and (not isinstance(table.index, pd.RangeIndex) or table.pop(width).notna().any()):
            raise InputError("some rows have more cells than the header. With decimal commas, separate by semicolons.")
        return table

    with path.open(encoding="utf-8-sig", newline="") as file:
        for _ in range(header.row + 1):
            file.readline()
        pieces = list(iter(lambda: file.read(_PIECE_CHARACTERS) + file.readline(), ""))
    try:
        table = _side_by_side(parse, pieces)
    except pd.errors.ParserError as error:
        raise InputError(f"its rows do not fit its header ({str(error).strip()}). Check quotes and commas.") from error
    table.index += header.row + 2
    unfilled = table[table[header.zyx_columns[0]].isna()]
    blank = unfilled.index[unfilled.isna().all(axis=1)]
    if not len(blank):
        return table
    table = table.drop(index=blank)
    floats = table.select_dtypes(float)  # blank rows have made floats of whole numbers
    return table.astype({k: np.int64 for k in floats if ((table[k] % 1 == 0) & (table[k].abs() < 2**53)).all()})


def _side_by_side(parse: Callable[[str], "pd.DataFrame"], pieces: list[str]) -> "pd.DataFrame":
    """Parse the pieces on all cores, or as one where they were cut inside quotes or disagree on a column's type."""
    import pandas as pd

    if len(pieces) > 1:
        with suppress(pd.errors.ParserError, InputError):
            tables = list(in_threads(parse, pieces))
            if len({tuple(dtype.kind.replace("i", "f") for dtype in table.dtypes) for table in tables}) == 1:
                return pd.concat(tables, ignore_index=True)
    return parse("".join(pieces))


def numbers(cells: "pd.DataFrame", header: Header) -> NDArray[np.float64]:
    """Return columns as floats, with NaN where a cell is no number. They share one decimal mark."""
    import pandas as pd

    worded = [column for column in cells if cells[column].dtype.kind not in "iuf"]
    if not worded:
        return cells.to_numpy(float)
    text = {column: cells[column].astype(str).str.replace("−", "-").str.strip() for column in worded}
    fractions = any((cells[column] % 1 > 0).any() for column in cells if column not in worded)
    mark = ".,"[header.decimal_commas] if fractions else _decimal_mark(pd.concat(text.values()), header)
    groups = rf"[{'.' if mark == ',' else ','}\s'’]"
    columns: dict[Any, Any] = {column: cells[column] for column in cells}
    for column, values in text.items():
        grouped = values.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:[{mark}]\d*)?", na=False)
        values = values.mask(grouped, values.str.replace(groups, "", regex=True))
        columns[column] = pd.to_numeric(values.str.replace(mark, "."), errors="coerce")
    return pd.DataFrame(columns).to_numpy(float)


def _decimal_mark(text: "pd.Series", header: Header) -> str:
    commas = text[text.str.fullmatch(r"[\d\s'’.,eE+-]*,\d+(?:[eE][+-]?\d+)?", na=False)]
    if commas.empty or text.str.contains(r",\d{3}\.\d", na=False).any():
        return "."
    if header.delimiter == ";" or not commas.str.fullmatch(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+").all():
        return ","
    raise InputError(
        f"in row {commas.index[0]}, the comma of {commas.iloc[0]!r} may mark decimals or thousands. "
        "Save the file with decimal points and no thousands separators."
    )
