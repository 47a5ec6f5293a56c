"""Measure a network of lines, and how good a tracing is."""

import lazy_loader

# The names in `__init__.pyi` load when they are first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
