"""Trace on Dask distributed. The workers must see the tomograms and the project's folder under the same paths.

A task is a whole section, unless there are workers to spare and the tomogram is large. Then the workers take its tiles:
they read the working arrays from files that only this process writes, which is safe on a network file system.
"""

import ctypes
import getpass
import io
import logging
import os
import pickle
import platform
import re
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client, KilledWorker, get_worker, wait
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import cores
from napari_mtcryo.core.progress import Progress, Step, part
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io import open_voxels
from napari_mtcryo.tracing import Field, TraceParameters, device, match
from napari_mtcryo.tracing.tiles import Budget, Tile, TileWork, mapped_zeros
from napari_mtcryo.workflows.project.sections import Task

LARGE_VOXELS = 2e9
log = logging.getLogger(__name__)


def gpu_to_ourselves(chosen: device.Device) -> AbstractContextManager[object]:
    """Wait until no other task, in any of this user's workers on this machine, is using the device's GPU."""
    if not chosen.card:
        return nullcontext()
    return FileLock(Path(tempfile.gettempdir(), re.sub(r"\W", "-", f"mtcryo {getpass.getuser()} {chosen.card}")))


def _reuse_memory() -> None:
    """Dask's nanny has glibc hand back every freed array, so that each next one is faulted in anew. Undo that."""
    if sys.platform == "linux" and "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h; the values are those that glibc settles on by itself
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 64 << 20)


def _match_on_worker(volume: Volume, parameters: TraceParameters, progress: Progress) -> Field:
    with gpu_to_ourselves(device.choose(parameters.device)):
        return match(volume, parameters, progress)


def _trace_section(task: Task) -> str:
    """Give the task its share of the worker's cores and memory."""
    _reuse_memory()
    worker, given = get_worker(), task.parameters
    slots, limit = worker.state.nthreads, worker.memory_manager.memory_limit
    share = {
        "threads": given.threads or max(cores() // slots, 1),
        "memory_gb": given.memory_gb or (limit and float(np.clip(0.35e-9 * limit / slots, 0.5, 4))) or None,
    }
    return replace(task, parameters=given.model_copy(update=share)).run(matcher=_match_on_worker)


def _work_on_tile(work: bytes, wanted: str, tile: Tile) -> Any:
    _reuse_memory()
    chosen = device.choose(wanted)
    with gpu_to_ourselves(chosen):
        return pickle.loads(work)(chosen, tile)  # a function on its way from this run's client, as all of Dask's are


def _voxels(path: Path) -> Any:
    return open_voxels(path).data


class _ClusterBudget(Budget):
    """Keeps the working arrays in shared files, and sends tile work with paths in place of arrays."""

    def __init__(self, client: Client, task: Task, volume: Volume, folder: Path) -> None:
        super().__init__(replace(device.cpu(), name="cluster"), task.parameters.memory_gb, task.parameters.threads)
        self._client, self._wanted, self._folder = client, task.parameters.device, folder
        self._maps: list[np.memmap] = []
        self._recipes: dict[int, Any] = {id(volume.data): (_voxels, (task.tomogram,))}

    def array(self, shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
        path = self._folder / f"{len(self._maps)}.raw"
        with path.open("w+b") as file:
            self._maps.append(array := mapped_zeros(file, self._folder, shape, dtype))
        self._recipes[id(array)] = np.memmap, (str(path), dtype, "r", 0, tuple(shape))
        return array

    def tiled(
        self, work: TileWork, parts: Sequence[Tile], stage: str, progress: Progress
    ) -> Iterator[tuple[Tile, Any]]:
        recipes, packed = self._recipes, io.BytesIO()

        class ByPath(cloudpickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                return recipes.get(id(value)) or super().reducer_override(value)

        ByPath(packed).dump(work)
        for array in self._maps:
            array.flush()
        waiting, running = deque(parts), deque[Any]()
        for done, tile in enumerate(parts):
            while waiting and len(running) < 2 * _slots(self._client) + 2:
                arguments = packed.getvalue(), self._wanted
                running.append(self._client.submit(partial(_work_on_tile, *arguments, waiting.popleft()), pure=False))
            _wait_for_one([running[0]], progress, Step(stage, done / len(parts)))
            yield tile, running.popleft().result()


def _slots(client: Client) -> int:
    return sum(client.nthreads().values())


def _wait_for_one(futures: list[Any], progress: Progress, step: Step) -> set[Any]:
    while True:
        progress(step)
        with suppress(TimeoutError):
            return wait(futures, timeout=0.5, return_when="FIRST_COMPLETED").done


def _is_large(task: Task) -> bool:
    try:
        return bool(np.prod(_voxels(task.tomogram).shape, dtype=float) > LARGE_VOXELS)
    except (InputError, OSError):
        return False


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check the address, or leave it out."
        ) from error
    with client, client.as_current():
        yield client


def trace_on_cluster(
    address: str, tasks: Sequence[Task], scratch: Path, progress: Progress
) -> Iterator[tuple[Task, str]]:
    """Yield each task as it ends, with what `Task.run` returns. Dask gives a lost worker's tasks to the others."""
    with _connected(address) as client:
        slots = _slots(client)
        log.info(f"Task slots in the cluster: {slots}." if slots else "Waiting for workers to join.")
        by_tile = [task for task in tasks if len(tasks) < slots and _is_large(task)]
        futures = {
            client.submit(partial(_trace_section, task), pure=False): task for task in tasks if task not in by_tile
        }

        def match_by_tile(task: Task, volume: Volume, parameters: TraceParameters, progress: Progress) -> Field:
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            # A new folder each time, since workers on other machines may have cached the last one's files.
            return match(
                volume, parameters, progress, _ClusterBudget(client, task, volume, Path(tempfile.mkdtemp(dir=scratch)))
            )

        try:
            for done in range(len(tasks)):
                share = done / len(tasks)
                try:
                    if done < len(by_tile):
                        task = by_tile[done]
                        within = part(progress, share, share + 1 / len(tasks), f"{task.name}: ")
                        problem = task.run(within, partial(match_by_tile, task))
                    else:
                        future = _wait_for_one(list(futures), progress, Step("Tracing on the cluster", share)).pop()
                        task = futures.pop(future)
                        problem = future.result()
                except KilledWorker:
                    problem = f"{task.tomogram}: every worker that tried it died. Give the workers more memory."
                yield task, problem
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
