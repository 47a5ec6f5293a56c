"""Labels and their colours, which lines hold as `metadata["colours"][attribute][label]`."""

import colorsys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits

Colour = Sequence[float]
"""Red, green and blue, from 0 to 1."""


def colour_of(label: str, number: int, known: Mapping[str, Colour]) -> Colour:
    """Return the colour that a label came with, or one that differs from those of its neighbours in number."""
    return known.get(label) or colorsys.hsv_to_rgb((0.33 + 0.382 * (number - 1)) % 1, 0.85, 1.0)


def texts(distinct: Sequence[str], which: NDArray[Any]) -> NDArray[np.str_]:
    """Return `distinct[which]`. numpy pads each to the longest, so one huge label could fill the memory."""
    limits.LABEL_CHARACTERS.check(max(map(len, distinct), default=0) * max(which.size, len(distinct)))
    return np.array(distinct, str)[which]
