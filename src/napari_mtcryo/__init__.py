"""Microtubule tracing, editing, stitching and measuring, and initial models, for electron microscopy."""

import lazy_loader

from napari_mtcryo.core.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
