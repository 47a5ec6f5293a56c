"""Advance several generators side by side, so that their work can be watched, held and dropped between pieces."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

from napari_mtcryo.core.parallel import cores

T = TypeVar("T")


def interleaved(runs: Iterable[Iterator[T]]) -> Iterator[tuple[int, T]]:
    """Yield a run's number and its next value, as they come. Each core finishes one run before it takes another.

    No piece of work begins while the caller holds a value.
    """
    waiting = enumerate(runs)
    with ThreadPoolExecutor(cores()) as pool:
        busy = {pool.submit(next, run): (number, run) for number, run in islice(waiting, cores())}
        while busy:
            for piece in wait(busy, return_when=FIRST_COMPLETED).done:
                following = [busy.pop(piece)]
                if isinstance(piece.exception(), StopIteration):
                    following = list(islice(waiting, 1))
                else:
                    yield following[0][0], piece.result()
                busy |= {pool.submit(next, run): (number, run) for number, run in following}
