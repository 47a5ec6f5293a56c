"""Measure a network of lines, and how good a tracing is."""

from napari_mtcryo.analysis.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
