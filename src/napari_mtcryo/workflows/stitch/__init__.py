"""Stitch files of lines, write the result with what goes beside it, and open it again."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
