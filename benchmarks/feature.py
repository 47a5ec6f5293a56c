"""Time one feature through Python, the command and the dock, on a small input and on one ten times the size."""

from abc import ABC, abstractmethod
from pathlib import Path

from benchmarks.inputs import scratch
from benchmarks.page import duration, gigabytes, table, times
from benchmarks.timing import Cost, command, fresh_process
from benchmarks.window import Window, show, window_in

SCALES = 1, 10


class Feature(ABC):
    """`given` is the folder that `inputs` made, and `out` an empty one."""

    dock: str | None = None
    """The dock to open before the clock starts."""
    only_opens = False
    """Whether napari only opens the result, so that the baseline says nothing about it."""

    @abstractmethod
    def inputs(self, scale: int) -> Path: ...

    @abstractmethod
    def baseline_s(self, given: Path, out: Path) -> float: ...

    @abstractmethod
    def in_python(self, given: Path, out: Path) -> None: ...

    def words(self, given: Path, out: Path) -> list[object]:
        """Return the command's arguments, if there is a command."""
        return []

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        """Open the files and do the work, if it can be done in napari."""
        raise NotImplementedError

    def report(self) -> str:
        folders = [self.inputs(scale) for scale in SCALES]
        with scratch() as empty:
            with fresh_process() as call:
                call(self.in_python, folders[0], empty())  # Imports, and compiles or loads the kernels.
                routes = {"Python": [call(self.in_python, given, empty()) for given in folders]}
                baselines = [call(self.baseline_s, given, empty()).result for given in folders]
            if self.words(folders[0], empty()):
                routes["Command"] = [command(*self.words(given, empty())) for given in folders]
            if type(self).in_window is not Feature.in_window:
                routes["napari"] = [self._cost_in_window(given, empty()) for given in folders]
        headings = "", "time", "growth", "CPU time", "speed against the baseline", "peak memory", "longest stall"
        rows = [
            [route, *_cells(costs, [] if route == "napari" and self.only_opens else baselines)]
            for route, costs in routes.items()
        ]
        return table(headings, [*rows, ["Baseline", _pair(map(duration, baselines)), *[""] * 5]])

    def _cost_in_window(self, given: Path, out: Path) -> Cost:
        with fresh_process() as call:
            call(show, out, self.dock)
            return call(self._longest_stall_s, given, out)

    def _longest_stall_s(self, given: Path, out: Path) -> float:
        window = window_in(out)
        window.stall_s = 0.0
        self.in_window(window, given, out)
        return window.stall_s


_pair = " → ".join


def _cells(costs: list[Cost], baselines_s: list[float]) -> list[str]:
    return [
        _pair(duration(cost.seconds) for cost in costs),
        times(costs[1].seconds / costs[0].seconds),
        _pair(duration(cost.cpu_s) for cost in costs),
        _pair(times(baseline / cost.seconds) for cost, baseline in zip(costs, baselines_s)),
        _pair(gigabytes(cost.peak_gb) for cost in costs),
        _pair(duration(cost.result) for cost in costs if cost.result is not None),
    ]
