"""The tables of a STAR file, and the numbers in them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import starfile
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.problems import parsing


def read_tables(path: Path, text_columns: list[str]) -> list[pd.DataFrame]:
    """Return each block as a table. A block of single values has one row."""
    with parsing("a STAR file"):
        blocks: Any = starfile.read(path, always_dict=True, parse_as_string=text_columns)
    return [pd.DataFrame([block]) if isinstance(block, dict) else block for block in blocks.values()]


def numbers(table: pd.DataFrame, columns: list[str]) -> NDArray[np.float64]:
    """Return (rows, columns) finite numbers, or raise and name the first row without one."""
    values = table[columns].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(f"row {table.index[row] + 1} has no number for {columns[column]}. Correct or delete that row.")
    return values
