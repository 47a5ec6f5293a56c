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
    number = cupy.cuda.runtime.getDevice()
    name = cupy.cuda.runtime.getDeviceProperties(number)["name"].decode()
    module = cupy.RawModule(code=files(__package__).joinpath("line_sums.cu").read_text("utf-8"))
    segment_sums, add_segments = module.get_function("segment_sums"), module.get_function("best_sums")
    cupyx.scipy.fft.rfft(cupy.ones((4, 4), np.float32) @ cupy.ones((4, 4), np.float32))  # loads cuBLAS and cuFFT

    def best_sums(levels: Any, halo: tuple[int, int], fan: Fan, gains: Any) -> Any:
        planes, rows, width = levels.shape
        keys = cupy.empty((-(-(planes - 2 * halo[0]) // PLANE_STEP), rows - 2 * halo[1], width), np.uint16)
        tables, size, count = fan.flat(rows, width), keys.shape[1] * width, len(keys)
        most = np.int32(tables[2].max()), np.int32(tables[3].max())
        taps, arms, reach, rims, starts, gains = (
            cupy.asarray(np.ascontiguousarray(table, np.int32)) for table in (*tables, fan.starts, gains)
        )
        segments = cupy.empty((len(gains), count + 2 * int(most[0]), size + 2 * int(most[1])), np.int8)
        place = np.int64((halo[0] * rows + halo[1]) * width), np.int64(PLANE_STEP * rows * width)
        segment_sums(
            (-(-segments.shape[2] // _THREADS), segments.shape[1], len(segments)),
            (_THREADS,),
            (levels, taps, reach, rims, *place, np.int32(size), np.int32(count), *most, segments),
        )
        add_segments(
            (-(-size // _THREADS), count),
            (_THREADS,),
            (segments, arms, reach, starts, gains, np.int32(len(gains)), np.int32(size), *most, keys),
        )
        return keys

    modules, card = (cupy, cupyx.scipy.fft, cupyx.scipy.ndimage), cupy.cuda.runtime.deviceGetPCIBusId(number)
    return Device(f"GPU ({name})", *modules, best_sums, cupy.asnumpy, min(cores(), 4), card)
