"""Cut a grid into tiles, and work through them within a memory budget."""

import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import prod
from typing import IO, Any, NamedTuple

import numpy as np
import psutil
from numpy.typing import ArrayLike, DTypeLike, NDArray
from threadpoolctl import ThreadpoolController

from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.tracing.device import Device

Box = tuple[slice, ...]

BLOCK = (128, 256, 256)
"""The filters' blocks. Their rounding depends on the block, so the budget never changes it."""
_BYTES_A_THREAD = 250e6
_LIBRARIES = ThreadpoolController()


class Tile(NamedTuple):
    """`core` and `outer` index the whole grid; `inner` is the core within the outer box."""

    core: Box
    outer: Box
    inner: Box


TileWork = Callable[[Device, Tile], Any]


def tiles(shape: Sequence[int], largest: Sequence[int], halo: ArrayLike = 0) -> list[Tile]:
    """Return tiles of nearly equal size, whose cores start at multiples of four."""
    axes = []
    for size, most, rim in zip(shape, largest, np.broadcast_to(halo, 3).tolist()):
        step = 4 * -(-size // (4 * -(-size // most)))
        spans = [(start, min(start + step, size), max(start - rim, 0)) for start in range(0, size, step)]
        axes.append([(slice(a, b), slice(low, min(b + rim, size)), slice(a - low, b - low)) for a, b, low in spans])
    return [Tile(*zip(*parts)) for parts in itertools.product(*axes)]


def pooled(array: Any, factors: Iterable[int], combine: Any, dtype: DTypeLike | None = None) -> Any:
    """Combine each cell of `factors` voxels with a ufunc. The last cells may be smaller."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            before = (slice(None),) * axis
            result = array[*before, ::factor].astype(dtype or array.dtype)
            for offset in range(1, factor):
                part = array[*before, offset::factor]
                target = result[*before, : part.shape[axis]]
                combine(target, part, out=target)
            array = result
    return array


def mapped_zeros(file: IO[bytes], folder: object, shape: Sequence[int], dtype: DTypeLike) -> np.memmap:
    """Fill an open file with zeros and map it. Through the map alone, a full disk would be a crash, not an error."""
    size, zeros = prod(shape) * np.dtype(dtype).itemsize, bytes(1 << 20)
    try:
        for _ in range(0, size, len(zeros)):
            file.write(zeros)
        file.flush()
    except OSError as error:
        advice = f"{error.strerror}. Working files need {size / 1e9:.1f} GB more there."
        raise OSError(error.errno, advice, str(folder)) from error
    return np.memmap(file, dtype, "r+", shape=tuple(shape))


class Budget:
    """Half the memory is for whole-volume arrays, which go to temporary files beyond that, and half for threads."""

    def __init__(self, device: Device, memory_gb: float | None = None, threads: int | None = None) -> None:
        total = memory_gb * 1e9 if memory_gb else min(psutil.virtual_memory().available / 2, 4e9)
        self.device, self._free = device, total / 2
        self.threads = int(np.clip(total / 2 // _BYTES_A_THREAD, 1, threads or device.threads))

    def array(self, shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
        """Return zeros."""
        size = prod(shape) * np.dtype(dtype).itemsize
        if size <= self._free:
            self._free -= size
            return np.zeros(shape, dtype)
        with tempfile.TemporaryFile() as file:
            return np.asarray(mapped_zeros(file, tempfile.gettempdir(), shape, dtype))

    def stream(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Yield `function` of each item, from threads in which the numerical libraries start none of their own."""
        with _LIBRARIES.limit(limits=1):
            yield from in_threads(function, items, self.threads)

    def each(
        self, function: Callable[[Any], Any], items: Sequence[Any], stage: str, progress: Progress
    ) -> Iterator[Any]:
        """Yield `function` of each item, and report. If memory runs out, the rest are done one at a time."""
        done = 0
        progress(Step(stage, 0.0))
        while done < len(items):
            try:
                for result in self.stream(function, items[done:]):
                    yield result
                    done += 1
                    progress(Step(stage, done / len(items)))
            except MemoryError:
                if self.threads == 1:
                    raise
                self.threads = 1

    def tiled(
        self, work: TileWork, parts: Sequence[Tile], stage: str, progress: Progress
    ) -> Iterator[tuple[Tile, Any]]:
        """Yield each tile with its result. `work` only reads, so that a subclass can run it on other machines."""
        return self.each(lambda tile: (tile, work(self.device, tile)), parts, stage, progress)
