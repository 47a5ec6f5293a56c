"""Rows of text from columns of numbers, several times quicker than formatting them one by one.

A column is a matrix of bytes, one row for each cell, padded with a byte that UTF-8 never uses.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError

Column = NDArray[np.uint8]
_PAD = b"\xff"
_ROWS_AT_ONCE = 16_384


def batches(count: int) -> Iterator[slice]:
    """Cut rows into batches that stay in the processor's cache."""
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE))


def star_header(name: str, labels: Sequence[str], version: int) -> str:
    """Return what stands above the rows of a table in one of RELION's STAR files."""
    columns = "".join(f"_{label} #{number}\n" for number, label in enumerate(labels, 1))
    return f"\n# version {version}\n\ndata_{name}\n\nloop_\n{columns}"


def words(texts: Sequence[str]) -> Column:
    encoded = [text.encode(errors="replace") for text in texts]
    width = max(map(len, encoded), default=0)
    return np.frombuffer(b"".join(each.ljust(width, _PAD) for each in encoded), np.uint8).reshape(len(texts), width)


def numbers(values: NDArray[Any]) -> Column:
    """Return integers in full, and floats with three decimals."""
    plain, negative, filled, fraction = range(1000, 5000, 1000)
    real = values.dtype.kind == "f"
    if real and not (np.abs(values) < 1e15).all():
        raise InputError("a coordinate is too large to be meant. Check the unit and the voxel size.")
    signed = np.rint(values * 1000.0).astype(np.int64) if real else values.astype(np.int64)
    rest, leading, groups = np.abs(signed), np.where(signed < 0, negative, plain), []
    if real:
        rest, digits = rest // 1000, rest
        groups.append(fraction + digits - 1000 * rest)
    unwritten: Any = True
    while np.any(unwritten):  # three digits at a time, from the right
        rest, digits = rest // 1000, rest
        groups.append((np.where(rest > 0, filled, leading) + digits - 1000 * rest) * unwritten)
        unwritten = rest > 0
    return _groups()[np.stack(groups[::-1], axis=1)].view(np.uint8)


@cache
def _groups() -> NDArray[np.uint32]:
    forms = ("", "{}", "-{}", "{:03}", ".{:03}")
    return words([form.format(digits) for form in forms for digits in range(1000)]).view(np.uint32)[:, 0]


def rows(columns: Sequence[Column], separator: str, end: str = "\n") -> bytes:
    """Return the cells side by side."""
    gaps = [words([gap]) for gap in [separator] * (len(columns) - 1) + [end]]
    parts = [part for pair in zip(columns, gaps) for part in pair]
    table, at = np.empty((len(columns[0]), sum(part.shape[1] for part in parts)), np.uint8), 0
    for part in parts:
        cell = np.dtype((np.void, part.shape[1]))  # copying whole cells is quicker than copying their bytes
        if cell.itemsize:
            table[:, at : at + cell.itemsize].view(cell)[:] = part.view(cell)
        at += cell.itemsize
    return table.tobytes().translate(None, _PAD)
