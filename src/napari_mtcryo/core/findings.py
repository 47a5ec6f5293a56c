"""Results as a reader sees them. The report and the dock each draw the same chapters in their own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SERIES_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""


class Spans(NamedTuple):
    """Where on a plot's x axis lines lie: each entry from `low` to `high`, or nowhere if those are NaN."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    rows: NDArray[np.int64] | None = None
    """The line, or the several lines, of each entry. Without this there is one entry for each line."""

    def rows_between(self, low: float, high: float) -> NDArray[np.int64]:
        touching = (self.high >= low) & (self.low <= high)
        return np.flatnonzero(touching) if self.rows is None else np.unique(self.rows[touching])


@dataclass(frozen=True, eq=False)
class Plot:
    """Named series over one x axis. Labels end with their unit in brackets."""

    name: str
    """The stem of its file."""
    title: str
    x_label: str
    y_label: str
    x: NDArray[np.float64]
    series: Mapping[str, NDArray[Any]]
    """Each is as long as `x`, or in a histogram one shorter, because `x` holds the bins' edges."""
    caption: str = ""
    marks: Mapping[str, float] = field(default_factory=dict)
    """Named values of x, drawn as dashed lines."""
    spans: Spans | None = None
    """With these, picking a range of x selects lines."""

    @property
    def is_histogram(self) -> bool:
        return all(len(values) == len(self.x) - 1 for values in self.series.values())


@dataclass(frozen=True, eq=False)
class Chapter:
    """One topic: what can be said in words, its entries in `summary.json`, its plots and its tables."""

    title: str
    statements: Sequence[str]
    summary: Mapping[str, Any] = field(default_factory=dict)
    plots: Sequence[Plot] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By the stem of their file."""
    shown_tables: Sequence[str] = ()
    """The names of those that are worth reading in the report itself."""


def summary_of(chapters: Sequence[Chapter]) -> dict[str, Any]:
    """Return all summaries as one, in JSON's own types. What is undefined is None."""
    return _plain({name: value for chapter in chapters for name, value in chapter.summary.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
