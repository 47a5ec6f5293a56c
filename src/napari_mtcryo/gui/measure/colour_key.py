"""What the colours of a measure mean."""

from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QLabel

from napari_mtcryo.gui.lines import colours_for

_MOST_CATEGORIES = 12


def _painted(colour: NDArray[Any], text: str) -> str:
    return f'<span style="color:{QColor.fromRgbF(*colour.tolist()).name()}">{text}</span>'


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class ColourKey(QLabel):
    """A scale between its limits for numbers, or a swatch for each category."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.RichText)

    def colours(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """Return a colour for each value, and show their key."""
        if values.dtype.kind == "f":
            known = values[np.isfinite(values)]
            low, high = np.percentile(known, [1, 99]) if len(known) else (0, 1)
            colours = colours_for(values, (low, high))
            scale = "".join(_painted(colour, "█") for colour in colours_for(np.linspace(0, 1, 14), (0, 1)))
            entries = [f"{_number(low)} {scale} {_number(high)}"] * bool(len(known))
            entries += [_painted(colour, "█") + "&nbsp;none" for colour in colours[~np.isfinite(values)][:1]]
        else:
            colours = colours_for(values)
            names, rows = np.unique(values.astype(str), return_index=True)
            entries = [
                f"{_painted(colours[row], '█')}&nbsp;{escape(name[:30]) or 'none'}"
                for name, row in zip(names[:_MOST_CATEGORIES], rows)
            ]
            entries += [f"and {len(names) - _MOST_CATEGORIES:,} more"] * (len(names) > _MOST_CATEGORIES)
        self.setText(" &nbsp; ".join(entries))
        return colours
