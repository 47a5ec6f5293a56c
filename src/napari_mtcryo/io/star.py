"""The tables of a STAR file as RELION writes them, and the numbers in them.

starfile is not used: it is slower, and after an error it keeps reading the file's old content.
"""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.problems import parsing

_BLOCK = re.compile(r"\n[ \t]*+data_\S*+")
_LOOP = re.compile(r"(?:\s++|#.*+)*+loop_((?:\s++|[#_].*+)*+)")
_LABEL = re.compile(r"^[ \t]*+_(\S++)(.*)", re.MULTILINE)
_SINGLE_QUOTES = re.compile(r"(?<!\S)'([^'\n]*+)'(?!\S)")


def read_tables(path: Path, text_columns: list[str]) -> list[pd.DataFrame]:
    """Return each block as a table. A block of single values has one row."""
    with parsing("a STAR file"):
        blocks = _BLOCK.split("\n" + path.read_text(encoding="utf-8-sig", errors="replace"))[1:]
        if not blocks:
            raise InputError("no line starts with data_, so it is not a STAR file in UTF-8. Check the file.")
        limits.STAR_TABLES.check(len(blocks))
        return [_table(block, text_columns) for block in blocks]


def _table(block: str, text_columns: list[str]) -> pd.DataFrame:
    if loop := _LOOP.match(block):
        labels, rows = [label for label, _ in _LABEL.findall(loop[1])], block[loop.end() :]
    else:
        pairs = _LABEL.findall(block)
        labels, rows = [label for label, _ in pairs], " ".join(value.partition(" #")[0] for _, value in pairs)
    limits.ATTRIBUTES.check(len(labels))
    if len(set(labels)) < len(labels):
        raise InputError(f"two columns are named {max(labels, key=labels.count)}. Delete one.")
    if not rows.strip():
        return pd.DataFrame(columns=labels)
    table = pd.read_csv(
        io.BytesIO((_SINGLE_QUOTES.sub(r'"\1"', rows) if "'" in rows else rows).encode()),
        sep=r"\s+",
        header=None,
        comment="#",
        dtype={k: str for k, label in enumerate(labels) if label in text_columns},
        keep_default_na=False,
        na_values=[] if '""' in rows else [""],
        low_memory=False,
    ).dropna(how="all")
    short = table.index[table.iloc[:, -1].isna()]
    if table.shape[1] != len(labels) or len(short):
        raise InputError(
            f"row {short[0] + 1 if len(short) else 1} does not have the {len(labels)} values that its table's header "
            "lists. The file is truncated or damaged: copy it again."
        )
    return table.set_axis(labels, axis=1)


def numbers(table: pd.DataFrame, columns: list[str]) -> NDArray[np.float64]:
    """Return (rows, columns) numbers of a size that can be meant, or raise and name the first row without one."""
    values = table[columns].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    for row, column in np.argwhere(~(np.abs(values) < 1e15))[:1]:
        raise InputError(f"row {table.index[row] + 1} has no number for {columns[column]}. Correct or delete that row.")
    return values
