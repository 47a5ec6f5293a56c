"""Bins, counts and their plots, for values and for spans of values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.analysis.track import Floats, Rows
from napari_mtcryo.core.findings import Plot, Spans
from napari_mtcryo.core.headings import counted

Mask = NDArray[np.bool_]


def described(values: Floats) -> dict[str, Any]:
    """Return the count, mean, median and standard deviation of the finite values. What is undefined is NaN."""
    known = values[np.isfinite(values)]
    mean, median = (known.mean(), np.median(known)) if len(known) else (np.nan, np.nan)
    return {"count": len(known), "mean": mean, "median": median, "sd": known.std(ddof=1) if len(known) > 1 else np.nan}


def edges_for(values: Floats, start: float | None = None, tail_percent: float = 0.0) -> Floats:
    """Return round bin edges for the finite values, which may leave out their outer tails."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [tail_percent, 100 - tail_percent], method="nearest")
    low = low if start is None else start
    rough = max(high - low, 1e-3 * abs(high), 1e-6) / np.clip(2 * np.sqrt(len(known)), 10, 50)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
    step = steps[np.searchsorted(steps, rough)]
    return step * np.arange(np.floor(low / step + 1e-9), np.floor(high / step) + 2)


def histogram(
    name: str,
    title: str,
    x_label: str,
    values: Floats,
    *,
    groups: Mapping[str, Mask] | None = None,
    edges: Floats | None = None,
    start: float | None = None,
    tail_percent: float = 0.0,
    caption: str = "",
    marks: Mapping[str, float] | None = None,
    noun: str = "line",
    rows: Rows | None = None,
) -> list[Plot]:
    """Return the plot of the values by group, or no plot if none is finite. `rows` are as for `Spans`."""
    known, things = np.isfinite(values), f"{noun.capitalize()}s"
    if not known.any():
        return []
    edges = edges_for(values, start, tail_percent) if edges is None else edges
    members = {group: mask & known for group, mask in (groups or {things: known}).items() if (mask & known).any()}
    series = {group: np.histogram(values[mask], edges)[0] for group, mask in members.items()}
    if beyond := int(((values < edges[0]) | (values > edges[-1])).sum()):
        caption = f"{caption} Beyond the axis: {counted(beyond, noun)}.".strip()
    spans = Spans(values, values, rows)
    return [Plot(name, title, x_label, f"{things} (count)", edges, series, caption, marks or {}, spans)]


def below_and_above(levels: Floats, low: Floats, high: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return how many spans lie wholly below each level, and how many wholly above. The others cross it."""
    return np.searchsorted(np.sort(high), levels, "left"), len(low) - np.searchsorted(np.sort(low), levels, "right")


def spread(edges: Floats, low: Floats, high: Floats, weights: Floats) -> Floats:
    """Return the histogram of weights that are each spread evenly from `low` to `high`."""
    high = np.maximum(high, low + 1e-2)
    slopes = weights / (high - low)

    def ramps(feet: Floats) -> Floats:
        first = np.searchsorted(edges, feet)
        slope, offset = (np.cumsum(np.bincount(first, each, len(edges) + 1))[:-1] for each in (slopes, slopes * feet))
        return edges * slope - offset

    return np.maximum(np.diff(ramps(low) - ramps(high)), 0).round(2)
