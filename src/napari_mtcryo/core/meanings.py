"""The attributes that mtcryo computes with, and the values that they can have."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError

KINDS = {
    "attributes": {"confidence": "f", "weakest_link": "f", "label": "U"},
    "end_attributes": {"cut": "b", "shape": "U", "polarity": "U"},
    "point_attributes": {"section": "i", "source_line": "i"},
}
"""numpy's kind of each, under the field of Lines that holds it."""

_NEEDED = {"f": "a number", "i": "a whole number", "b": "1 (true) or 0 (false)"}
_FITTING = {"f": "biuf", "i": "iu", "b": "b"}


def fits(values: NDArray[Any], kind: str) -> bool:
    """Return whether the type of these values is enough to use them as this kind. Anything can be shown as text."""
    return kind not in _FITTING or values.dtype.kind in _FITTING[kind]


def as_kind(name: str, values: NDArray[Any], kind: str) -> NDArray[Any]:
    """Return the values as this kind, or raise with the first that is not. Blanks become NaN or false."""
    if fits(values, kind):
        return values
    if values.dtype.kind in "biuf":
        numbers = values.astype(float)
    else:
        numbers = np.array([_number(name, value, kind) for value in values.ravel().tolist()]).reshape(values.shape)
    if kind == "f":
        return numbers
    wrong = ~np.isin(np.nan_to_num(numbers), (0, 1)) if kind == "b" else np.round(numbers.clip(-1e15, 1e15)) != numbers
    if wrong.any():
        raise refusal(name, "" if np.isnan(first := numbers[wrong][0]) else f"{first:g}", kind)
    return numbers == 1 if kind == "b" else numbers.astype(np.int64)


def refusal(name: str, value: object, kind: str) -> InputError:
    found = repr(str(value)[:40]) if str(value) else "a blank"
    return InputError(f"{name} has {found} where {_NEEDED[kind]} is needed. Correct that, or rename the column.")


def _number(name: str, value: Any, kind: str) -> float:
    try:
        return np.nan if value is None or str(value) == "" else float(value)
    except (TypeError, ValueError):
        raise refusal(name, value, kind) from None
