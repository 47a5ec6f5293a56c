"""Measure a network of lines, and how good a tracing is. The names in `__init__.pyi` load when first used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
