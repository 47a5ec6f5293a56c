"""Read lines from CSV: ours, TARDIS's, or any with a line id and x, y and z in each row."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.meanings import KINDS, as_kind, refusal
from napari_mtcryo.io.csv_table import Header, find_header, numbers, plain, read_table
from napari_mtcryo.io.csv_writer import END_PREFIXES
from napari_mtcryo.io.labels import texts
from napari_mtcryo.io.line_options import ReadOptions, Unplaced, to_nm
from napari_mtcryo.io.row_order import refuse_sorted
from napari_mtcryo.io.spreadsheet import from_text

if TYPE_CHECKING:
    import pandas as pd

Kinds = Mapping[str, Mapping[str, str]]
"""numpy's kind of each attribute ("b", "i", "f", "U"), under the name of the field of Lines that holds it."""

_KEYWORD_COLUMNS = [prefix + "polarity" for prefix in END_PREFIXES]
_SIGNS = {"+": "plus", "-": "minus"}
_SUMMARY = r"\D+"  # a word among numbered lines, such as "Total"
_GROUPED = "[0-9]{1,3}(?:[,.'’ \u00a0\u202f][0-9]{3})*(?:[.,]00?)?"  # a whole number that a spreadsheet has formatted
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"]


def read_csv(path: Path, options: ReadOptions, kinds: Kinds, unchanged: bool) -> Lines:
    """Read lines. `kinds` says what the columns were when we wrote them; it yields to what they hold now.

    Unless the file is `unchanged` since then, its text may have been typed, and is tidied.
    """
    try:
        return _read(path, options, kinds, unchanged)
    except UnicodeDecodeError as error:
        raise InputError('it is not UTF-8 text. Save it again as "CSV UTF-8".') from error


def _read(path: Path, options: ReadOptions, kinds: Kinds, unchanged: bool) -> Lines:
    header = find_header(path)
    if header is None:
        raise InputError(
            "no row names the columns x, y and z. Put line,x_nm,y_nm,z_nm above the points, "
            f"below at most {limits.TITLE_ROWS.most} other rows."
        )
    if header.id_column is None:
        raise InputError('no column says which line a point belongs to. Name that column "line".')
    stated = set(header.zyx_units) - {""}
    fallback = options.unit or (stated.pop() if len(stated) == 1 else None)
    if fallback is None and "" in header.zyx_units:
        raise Unplaced(
            "its columns name no unit. Give --unit (nm, angstrom, um or pixel), or name them x_nm, y_nm and z_nm."
        )
    expected = _expected_columns(kinds)
    needed = {name: kind for name, (_, kind) in _expected_columns({}).items() if kind != "U"}
    names = _attribute_names(header, expected)
    table = read_table(path, header, [k for k, name in names.items() if expected.get(name, "")[-1:] == ("U",)])

    points = to_nm(_points(table, header), [unit or str(fallback) for unit in header.zyx_units], options)
    offsets, ids, fields = _lines_of_rows(table[header.id_column])
    if not unchanged:
        refuse_sorted(points, offsets)
    for column, name in names.items():
        if name or table[column].notna().any():
            field, kind = expected.get(name, ("attributes", ""))
            if name in needed:
                values = _needed_values(name, table[column], kind := needed[name], header)
            else:
                values = _values(table[column], kind, header, str if unchanged else partial(_tidied, name))
            each, odd_rows = _one_for_each_line(values, offsets)
            if len(odd_rows) and field != "point_attributes" and (kind == "U" or (kind and kinds)):
                raise InputError(
                    f"{name} changes in row {table.index[odd_rows[0]]}, to {str(values[odd_rows[0]])[:40]!r}, but "
                    "a line has only one. Fill it down over the line's rows, or leave the other rows empty."
                )
            of_points = field == "point_attributes" or len(odd_rows)
            fields["point_attributes" if of_points else "attributes"][name or f"column_{column + 1}"] = _typed(
                values if of_points else each, kind
            )
    _pair_ends(fields, expected)
    return Lines.from_packed(points, offsets, ids, **fields)


def _expected_columns(kinds: Kinds) -> dict[str, tuple[str, str]]:
    return {
        prefix + name: (field, kind)
        for source in (KINDS, kinds)
        for field, names in source.items()
        for name, kind in names.items()
        for prefix in (END_PREFIXES if field == "end_attributes" else ("",))
    }


def _attribute_names(header: Header, expected: Mapping[str, Any]) -> dict[int, str]:
    spelling = {plain(name): name for name in expected}
    names = {
        column: name if name in expected else spelling.get(plain(name), name)
        for column, name in enumerate(header.names)
        if column not in (header.id_column, *header.zyx_columns)
    }
    named = [name for name in (*names.values(), *(header.names[k] for k in header.zyx_columns)) if name]
    if len(set(named)) < len(named):
        raise InputError(f"two columns are named {max(named, key=named.count)!r}. Rename or delete one.")
    return names


def _points(table: "pd.DataFrame", header: Header) -> NDArray[np.float64]:
    points = np.array(numbers(table[header.zyx_columns], header), order="C")
    for row, axis in np.argwhere(~np.isfinite(points))[:1]:
        column = header.zyx_columns[axis]
        found = table[column].astype(object).fillna("").iloc[row]
        raise InputError(
            f"row {table.index[row]} has {str(found)[:40]!r} for {header.names[column]}, which is no coordinate. "
            "Correct or delete that row."
        )
    return points


def _lines_of_rows(cells: "pd.Series") -> tuple[NDArray[np.int64], NDArray[np.int64] | None, dict[str, Any]]:
    """Return offsets, ids and the fields of attributes. Ids that are no whole numbers become the attribute `name`."""
    import pandas as pd

    if cells.isna().any():
        raise InputError(f"row {cells.isna().idxmax()} does not say which line it belongs to. Fill in every id.")
    keys = cells.to_numpy() if cells.dtype.kind in "iuf" else cells.astype(str).str.strip().to_numpy()
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
    firsts = pd.Series(keys[starts], cells.index[starts])
    if firsts.duplicated().any():
        row = firsts.duplicated().idxmax()
        raise InputError(
            f"line {firsts[row]} starts again in row {row}, so the order of its points is unclear. "
            "Keep each line's rows together and in order, and give each line an id of its own."
        )
    fields: dict[str, Any] = {"attributes": {}, "end_attributes": {}, "point_attributes": {}}
    grouped = cells.dtype.kind not in "iuf" and firsts.str.fullmatch(_GROUPED).all()
    digits = firsts.str.replace(r"[.,]00?$|\D", "", regex=True) if grouped else firsts
    ids = pd.to_numeric(digits, errors="coerce")
    if ids.notna().any() and (totals := firsts[firsts.astype(str).str.fullmatch(_SUMMARY)]).size:
        raise InputError(f"row {totals.index[0]} is a {totals.iloc[0]!r} and not a point. Delete that row.")
    if ((ids % 1 == 0) & (ids.abs() < 2**53)).all() and ids.is_unique:
        return np.r_[starts, len(keys)], ids.to_numpy(np.int64), fields
    fields["attributes"]["name"] = texts([from_text(str(key)) for key in firsts], np.arange(len(firsts)))
    return np.r_[starts, len(keys)], None, fields


def _tidied(name: str, text: str) -> str:
    """Drop the differences that nobody sees in a spreadsheet, and spell polarities in one way."""
    text = unicodedata.normalize("NFC", text).strip(" \u00a0")
    return _SIGNS.get(text, text.lower()) if name in _KEYWORD_COLUMNS else text


def _distinct(cells: "pd.Series") -> tuple["pd.Series", NDArray[np.intp]]:
    """Return a column's different texts, and which of them each cell has."""
    import pandas as pd

    which, distinct = pd.factorize(cells)
    return pd.Series([*map(str, distinct), ""]), which  # an empty cell has the code -1


def _shown_numbers(words: "pd.Series", header: Header) -> NDArray[np.float64]:
    """Return the numbers that these texts show, as 0.95 for "95%", and NaN for those that show none."""
    bare = words.str.strip()
    values = numbers(bare.str.removesuffix("%").to_frame(), header._replace(delimiter=";"))[:, 0]
    return np.where(bare.str.endswith("%"), values / 100, values)


def _needed_values(name: str, cells: "pd.Series", kind: str, header: Header) -> NDArray[Any]:
    """Return a column that mtcryo computes with as numbers, with NaN for blanks, or raise."""
    values = cells.to_numpy()
    if cells.dtype.kind not in "biuf":
        words, which = _distinct(cells)
        folded = words.str.strip().str.lower()
        values = _shown_numbers(folded.replace({"true": "1", "false": "0"}), header)
        for word in words[np.isnan(values) & ~folded.isin(_MISSING)][:1]:
            raise refusal(name, word, kind)
        values = values[which]
    as_kind(name, values, kind)  # only to check, since a blank must still agree with the line's other rows
    return values


def _values(cells: "pd.Series", kind: str, header: Header, tidy: Callable[[str], str]) -> NDArray[Any]:
    """Return a column as numbers or truth values where all its cells allow that, and else as text objects."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy()
    words, which = _distinct(cells)
    folded = words.str.strip().str.lower()
    missing = folded.isin(_MISSING)
    if kind != "U" and (missing | folded.isin(["true", "false", *(["0", "1"] if kind == "b" else [])])).all():
        return folded.isin(["true", "1"]).to_numpy()[which] if not missing.all() else np.full(len(which), np.nan)
    if kind != "U":
        values = _shown_numbers(words, header)
        if (missing | ~np.isnan(values)).all():
            return values[which]
    return np.array([tidy(from_text(word)) for word in words], object)[which]


def _one_for_each_line(values: NDArray[Any], offsets: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return each line's first value, and the rows that disagree with it. Empty cells agree."""
    filled = values != "" if values.dtype.kind == "O" else values == values
    starts = offsets[:-1]
    first = np.minimum.reduceat(np.where(filled, np.arange(len(values)), len(values)), starts)
    each = values[np.where(first < len(values), first, starts)]
    return each, np.flatnonzero(filled & (values != np.repeat(each, np.diff(offsets))))


def _typed(values: NDArray[Any], kind: str) -> NDArray[Any]:
    if not len(values):
        return np.zeros(0, {"b": bool, "i": np.int64, "u": np.int64, "U": str}.get(kind, float))
    if values.dtype.kind == "O":
        return texts(values.tolist(), np.arange(len(values)))
    if kind == "b" and np.isin(np.nan_to_num(values), (0, 1)).all():
        return values == 1
    if kind in ("i", "u") and np.isfinite(values).all() and (values % 1 == 0).all():
        return values.astype(np.int64)
    return values.astype(float) if kind == "f" else values


def _pair_ends(fields: dict[str, Any], expected: Mapping[str, tuple[str, str]]) -> None:
    """Turn each pair of `start_` and `end_` columns into one attribute of the ends."""
    columns = fields["attributes"]
    for first in [name for name in columns if name.startswith(END_PREFIXES[0])]:
        name = first.removeprefix(END_PREFIXES[0])
        last = END_PREFIXES[1] + name
        if last in columns and expected.get(first, ("end_attributes",))[0] == "end_attributes":
            fields["end_attributes"][name] = np.stack([columns.pop(first), columns.pop(last)], axis=1)
