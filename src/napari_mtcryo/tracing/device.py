"""The array library that filters and sweeps: numpy on the CPU, or CuPy on a GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, ndimage

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import cores
from napari_mtcryo.tracing import line_sums


@dataclass(frozen=True)
class Device:
    """`xp`, `fft` and `ndimage` are numpy's and scipy's modules or CuPy's. Only `best_sums` is written twice."""

    name: str
    xp: Any
    fft: Any
    ndimage: Any
    best_sums: Callable[..., Any]
    to_host: Callable[[Any], Any]
    threads: int
    card: str = ""
    """What tells this GPU from the machine's others."""


def cpu() -> Device:
    return Device("CPU", np, fft, ndimage, line_sums.best_sums, np.asarray, cores())


def choose(wanted: str) -> Device:
    """Return the device for `auto`, `cpu` or `gpu`."""
    if wanted == "cpu":
        return cpu()
    try:
        from napari_mtcryo.tracing.cuda import gpu

        return gpu()
    except Exception as error:  # CuPy raises unrelated types for a missing package, driver, card or compiler
        if wanted == "gpu":
            raise InputError(
                f"no GPU can be used ({error}). It takes an NVIDIA card and the extra cuda12 or cuda13; "
                "otherwise choose the device cpu or auto."
            ) from error
        return cpu()
