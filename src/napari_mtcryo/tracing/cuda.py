"""The GPU as a device. This is the only module that imports CuPy."""

from importlib.resources import files
from typing import Any

import cupy
import cupyx.scipy.fft
import cupyx.scipy.ndimage
import numpy as np

from napari_mtcryo.core.parallel import cores
from napari_mtcryo.tracing.device import Device
from napari_mtcryo.tracing.template import PLANE_STEP, Fan

_THREADS = 256


def gpu() -> Device:
    """Return the current GPU, or raise whatever CuPy raises when it cannot use one."""
    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
    compiled = cupy.RawKernel(files(__package__).joinpath("line_sums.cu").read_text("utf-8"), "best_sums")
    compiled.compile()
    cupyx.scipy.fft.rfft(cupy.ones((4, 4), np.float32) @ cupy.ones((4, 4), np.float32))  # loads cuBLAS and cuFFT

    def best_sums(levels: Any, halo: tuple[int, int], fan: Fan, gains: Any) -> Any:
        planes, rows, width = levels.shape
        keys = cupy.empty((-(-(planes - 2 * halo[0]) // PLANE_STEP), rows - 2 * halo[1], width), np.uint16)
        tables = fan.offsets @ np.array([rows * width, width, 1]), fan.starts, gains
        size = keys.shape[1] * width
        arguments = (
            levels,
            *(cupy.asarray(np.ascontiguousarray(table, np.int32)) for table in tables),
            np.int32(len(gains)),
            np.int64((halo[0] * rows + halo[1]) * width),
            np.int64(PLANE_STEP * rows * width),
            np.int32(size),
            keys,
        )
        compiled((-(-size // _THREADS), len(keys)), (_THREADS,), arguments)
        return keys

    return Device(f"GPU ({name})", cupy, cupyx.scipy.fft, cupyx.scipy.ndimage, best_sums, cupy.asnumpy, min(cores(), 4))
