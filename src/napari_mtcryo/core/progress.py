"""One callback reports progress, carries previews, and cancels by raising."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Step(NamedTuple):
    """What is being done, the finished share of the whole job, and anything worth showing meanwhile."""

    stage: str
    fraction: float
    preview: Any = None


Progress = Callable[[Step], None]


def silent(step: Step) -> None:
    """Report nothing."""


def part(progress: Progress, start: float, stop: float, prefix: str = "") -> Progress:
    """Return the callback for a piece of work that fills `start` to `stop` of the whole."""
    return lambda step: progress(Step(prefix + step.stage, start + (stop - start) * step.fraction, step.preview))
