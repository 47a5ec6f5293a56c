"""Read and write volumes and lines. In memory everything is zyx in nm; only this package knows other conventions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
