"""Plots as SVG, with text that a drawing program can still edit.

They are written directly: matplotlib took longer over a report's plots than all the measuring of a large spindle.
"""

from itertools import repeat
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.findings import SERIES_COLOURS, Plot

Floats = NDArray[np.float64]

_WIDTH, _HEIGHT = 340, 238  # in points, as are all places on the page: 120 mm wide
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 324, 48, 204
_LETTER = 4.8  # the mean width of one


class _Scale(NamedTuple):
    """Values from `low` to `high` lie from `start` to `stop` on the page."""

    low: float
    high: float
    start: float
    stop: float

    def __call__(self, values: Any) -> Any:
        return self.start + (values - self.low) / (self.high - self.low) * (self.stop - self.start)

    def ticks(self, label: str, most: int) -> dict[str, float]:
        """Return round values as text, with their places. Counts get whole numbers, and angles multiples of 15."""
        least = max((self.high - self.low) / most, 1 if label.endswith("(count)") else 0)
        steps = 10 ** np.floor(np.log10(least)) * np.array([1, 1.5, 3, 10] if "(°)" in label else [1, 2, 5, 10])
        step = steps[steps >= least * (1 - 1e-9)][0]
        values = step * np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) + 0.0
        decimals = len(np.format_float_positional(step, precision=12, trim="-").partition(".")[2])
        return {f"{value:.{decimals}f}".replace("-", "\N{MINUS SIGN}"): self(value) for value in values}


def _add(svg: Element, tag: str, **attributes: object) -> Element:
    return SubElement(svg, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})


def _write(svg: Element, text: str, x: float, y: float, anchor: str = "middle", **looks: object) -> None:
    _add(svg, "text", x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor, **looks).text = text


def _stroke(svg: Element, path: str, colour: str = "black", width: float = 0.8, **looks: object) -> None:
    _add(svg, "path", d=path, fill="none", stroke=colour, stroke_width=width, stroke_linejoin="round", **looks)


def _draw_series(svg: Element, x: Floats, y: Floats, colour: str, histogram: bool) -> None:
    """Draw a curve, or the steps of a histogram, through places on the page. NaN leaves a gap."""
    if histogram:
        x, y = np.repeat(x, 2)[1:-1], np.repeat(y, 2)
    for first, last in np.flatnonzero(np.diff(np.r_[0, np.isfinite(y), 0])).reshape(-1, 2):
        points = " L".join(f"{a:.2f},{b:.2f}" for a, b in zip(x[first:last], y[first:last]))
        if histogram:
            points = f"{x[first]:.2f},{_BOTTOM} L{points} V{_BOTTOM}"
            _add(svg, "path", d=f"M{points}", fill=colour, fill_opacity=0.15)
        _stroke(svg, f"M{points} h0", colour, 1.5, stroke_linecap="round")


def _draw_axes(svg: Element, plot: Plot, across: _Scale, up: _Scale) -> None:
    _stroke(svg, f"M{_LEFT},{_TOP} V{_BOTTOM} H{_RIGHT}")
    for text, x in across.ticks(plot.x_label, 7).items():
        _stroke(svg, f"M{x:.2f},{_BOTTOM} v3.5")
        _write(svg, text, x, _BOTTOM + 14)
    for text, y in up.ticks(plot.y_label, 6).items():
        _stroke(svg, f"M{_LEFT},{y:.2f} h-3.5")
        _write(svg, text, _LEFT - 6, y + 3, "end")
    _write(svg, plot.x_label, (_LEFT + _RIGHT) / 2, _BOTTOM + 28)
    _write(svg, plot.y_label, -(_TOP + _BOTTOM) / 2, 11, transform="rotate(-90)")


def plot_svg(plot: Plot) -> bytes:
    """Draw a plot 120 mm wide. Its legend lies above the axes, where it covers nothing."""
    page = {"width": f"{_WIDTH}pt", "height": f"{_HEIGHT}pt", "viewBox": f"0 0 {_WIDTH} {_HEIGHT}"}
    font = {"font-family": "Arial, Helvetica, sans-serif", "font-size": "9"}
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", **page, **font})
    _add(svg, "title").text = plot.title
    _add(svg, "rect", width=_WIDTH, height=_HEIGHT, fill="white")
    _write(svg, plot.title, 7, 13, "start", font_size=10, font_weight="bold")

    x, series = np.asarray(plot.x, float), {name: np.asarray(y, float) for name, y in plot.series.items()}
    places = np.r_[x, list(plot.marks.values())]
    low, high = (places.min(), places.max()) if len(places) else (0, 1)
    margin, top = 0.02 * (high - low) or 1, max(y[np.isfinite(y)].max(initial=0) for y in series.values())
    across, up = _Scale(low - margin, high + margin, _LEFT, _RIGHT), _Scale(0, 1.05 * top or 1, _BOTTOM, _TOP)

    left = 12.0
    for (name, y), colour in zip(series.items(), SERIES_COLOURS):
        _draw_series(svg, across(x), up(y), colour, plot.is_histogram)
        if len(series) > 1 or plot.y_label.split()[0] not in series:
            _stroke(svg, f"M{left:.1f},26 h11", colour, 1.5)
            _write(svg, name, left + 15, 29, "start")
            left += 26 + _LETTER * len(name)
    close = len(plot.marks) == 2 and np.ptp(list(plot.marks.values())) < 0.3 * (high - low)
    for (name, at), anchor in zip(plot.marks.items(), ("end", "start") if close else repeat("middle")):
        _stroke(svg, f"M{across(at):.2f},{_TOP} V{_BOTTOM}", "#737373", stroke_dasharray="3 1.5")
        _write(svg, name, across(at), _TOP - 3, anchor, font_size=8, fill="#595959")
    _draw_axes(svg, plot, across, up)
    return tostring(svg, "utf-8", xml_declaration=True)
