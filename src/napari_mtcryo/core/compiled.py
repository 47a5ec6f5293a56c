"""The decorator for numba kernels: cached on disk, free of the GIL, and announced when they have to be compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_FAST = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: F) -> F:
    """Compile `function` on first use. Run kernels side by side with `core.parallel`."""
    # Unless it is inlined, a kernel that another calls rounds differently when just compiled than when loaded.
    options = {"fastmath": _FAST, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
    compiled = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # neither the installation nor the home folder can be written, as in some containers
        compiled.enable_caching()
    return cast(F, compiled)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("napari_mtcryo"):
            self.announced = True
            kept = started.data["dispatcher"].stats.cache_path
            later = "Later runs skip this." if kept else "To keep them, set NUMBA_CACHE_DIR to a folder of yours."
            logging.getLogger(__name__).info("Compiling kernels for this computer. %s", later)

    def on_end(self, ended: event.Event) -> None:
        """Say nothing more."""


event.register("numba:compile", _Announcer())
