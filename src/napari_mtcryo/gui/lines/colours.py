"""Colours for values that lines have."""

from colorsys import hsv_to_rgb
from typing import Any

import numpy as np
from napari.utils.colormaps import ensure_colormap
from numpy.typing import ArrayLike, NDArray

GREY = (0.6, 0.6, 0.6, 1.0)
SELECTED = (1.0, 1.0, 0.0, 1.0)

# Bright hues in an order that keeps neighbours apart. Yellow is left to the selection.
_HUES = (0.25 + 0.83 * ((0.3 + 0.381966 * np.arange(89)) % 1)) % 1
_PALETTE = np.array([(*hsv_to_rgb(hue, 0.75, 1), 1) for hue in _HUES], np.float32)


def colours_for(values: ArrayLike, limits: tuple[float, float] | None = None) -> NDArray[np.float32]:
    """Return (n, 4) colours. Floats go on a scale, between `limits` if given; text and integers are categories.

    An array of shape (n, 3) or (n, 4) holds colours already. NaN and empty text are grey.
    """
    array: NDArray[Any] = np.asarray(values)
    if array.ndim == 2:
        return np.c_[array[:, :3], array[:, 3] if array.shape[1] == 4 else np.ones(len(array))].astype(np.float32)
    if array.dtype.kind in "biu":
        return _PALETTE[array.astype(np.int64) % len(_PALETTE)]
    if array.dtype.kind == "f":
        known = np.isfinite(array)
        low, high = limits or (np.percentile(array[known], [1, 99]) if known.any() else (0, 1))
        shares = np.clip((array - low) / ((high - low) or 1), 0, 1)
        colours = ensure_colormap("turbo").map(0.1 + 0.85 * np.nan_to_num(shares)).astype(np.float32)
    else:
        text = array.astype(str)
        known = text != ""
        colours = _PALETTE[np.unique(text, return_inverse=True)[1] % len(_PALETTE)]
    colours[~known] = GREY
    return colours
