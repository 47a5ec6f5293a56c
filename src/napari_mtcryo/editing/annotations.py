"""Labels of lines, shapes and polarities of ends, and labelled points."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.editing.line import checked_end, checked_path, named

SHAPES = ("open", "closed", "unclear")
OPPOSITE = {"plus": "minus", "minus": "plus"}


def set_label(lines: Lines, ids: Iterable[int], label: str) -> Lines:
    """Label these lines. Empty text takes their label away."""
    labels = _text(lines.attributes, "label", (len(lines),), label)
    labels[named(lines, ids)] = label
    return replace(lines, attributes={**lines.attributes, "label": labels})


def set_end_shape(lines: Lines, line_id: int, end: int, shape: str) -> Lines:
    """Call an end "open", "closed" or "unclear", or with empty text nothing."""
    _check(shape, SHAPES, "An end's shape")
    shapes = _text(lines.end_attributes, "shape", (len(lines), 2), shape)
    shapes[lines.row(line_id), checked_end(end)] = shape
    return replace(lines, end_attributes={**lines.end_attributes, "shape": shapes})


def set_polarity(lines: Lines, line_id: int, end: int, polarity: str) -> Lines:
    """Call an end "plus" or "minus", and the other end the opposite. Empty text clears both."""
    _check(polarity, tuple(OPPOSITE), "A polarity")
    polarities = _text(lines.end_attributes, "polarity", (len(lines), 2), "minus")
    polarities[lines.row(line_id), [checked_end(end), 1 - end]] = polarity, OPPOSITE.get(polarity, "")
    return replace(lines, end_attributes={**lines.end_attributes, "polarity": polarities})


def add_mark(lines: Lines, label: str, position_nm: ArrayLike) -> Lines:
    """Place a labelled point, such as a spindle pole."""
    z, y, x = checked_path(position_nm)[0].tolist()
    return replace(lines, marks=(*lines.marks, Mark(label, (z, y, x))))


def delete_mark(lines: Lines, index: int) -> Lines:
    """Remove the labelled point at this index of `lines.marks`."""
    if not 0 <= index < len(lines.marks):
        raise InputError(f"There are {len(lines.marks)} labelled points, so there is none at {index}.")
    return replace(lines, marks=lines.marks[:index] + lines.marks[index + 1 :])


def _text(table: Mapping[str, NDArray[Any]], name: str, shape: tuple[int, ...], value: str) -> NDArray[np.str_]:
    """Return a copy of a column, or an empty one, that is wide enough for `value`."""
    column = np.asarray(table.get(name, np.full(shape, "")), str)
    return column.astype(np.result_type(column, np.array(value)))


def _check(value: str, allowed: tuple[str, ...], what: str) -> None:
    if value and value not in allowed:
        raise InputError(f"{what} is one of {', '.join(allowed)}, and not {value!r}.")
