"""Microtubule tracing, editing, stitching and measuring, and initial models, for electron microscopy."""

from napari_mtcryo.core.version import __version__

__all__ = ["__version__"]
