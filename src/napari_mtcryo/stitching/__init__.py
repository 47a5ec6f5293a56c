"""Stitch serial sections, and ask a person about the rest. The names in `__init__.pyi` load when first used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
