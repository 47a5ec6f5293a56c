"""What a piece of work costs. It runs in another process, whose memory is watched from this one."""

import logging
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psutil

PATIENCE_S = 1200
_COMMAND = "import sys; from napari_mtcryo.cli import main; sys.exit(main())"


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_gb: float
    """Allocated by the whole process. On Linux, mapped files do not count."""
    result: Any = None


def seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    """Time a call in this process."""
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def _watched(process: psutil.Process, finished: Callable[[], bool]) -> Cost:
    began, peak = time.perf_counter(), 0
    cpu_before = cpu = sum(process.cpu_times()[:2])
    while True:
        with suppress(psutil.Error):
            memory, cpu = process.memory_info(), sum(process.cpu_times()[:2])
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        if finished():
            return Cost(time.perf_counter() - began, cpu - cpu_before, peak / 1e9)
        if time.perf_counter() - began > PATIENCE_S:
            process.kill()
            raise TimeoutError(f"no result after {PATIENCE_S} s")
        time.sleep(0.005)


def command(*arguments: object, code: str = _COMMAND, **environment: str) -> Cost:
    """Run `mtcryo`, or other Python code, from the start of its process to the end."""
    with tempfile.TemporaryFile() as log:
        words = [sys.executable, "-c", code, *map(str, arguments)]
        process = psutil.Popen(words, stdout=log, stderr=log, env=os.environ | environment)
        cost = _watched(process, lambda: process.poll() is not None)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{arguments} exited with {process.returncode}: {log.read().decode(errors='replace')}")
    return cost


def _clocked(work: Callable[..., object], *arguments: Any) -> tuple[object, float]:
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


@contextmanager
def fresh_process() -> Iterator[Callable[..., Cost]]:
    """Yield a function that calls `work(*arguments)` in one new process, which keeps its state between calls."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), logging.disable, (logging.WARNING,)) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())

        def call(work: Callable[..., object], *arguments: Any) -> Cost:
            future = pool.submit(_clocked, work, *arguments)
            cost, (result, took) = _watched(process, future.done), future.result()
            return cost._replace(seconds=took, result=result)

        try:
            yield call
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()  # A window with unsaved lines would ask a question.
