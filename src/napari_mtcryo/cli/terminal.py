"""Progress and messages on the terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from napari_mtcryo.core.progress import Progress


class _Printer(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            self.console.out("Warning: " * (record.levelno >= logging.WARNING) + message, highlight=False)


@contextmanager
def terminal() -> Iterator[Progress]:
    """Show the package's log on standard error and, in a terminal, a progress bar."""
    console = Console(stderr=True)
    log, printer = logging.getLogger("napari_mtcryo"), _Printer(console)
    log.setLevel(logging.INFO)
    log.addHandler(printer)
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    try:
        with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=1)
            yield lambda step: bar.update(task, description=step.stage, completed=step.fraction)
    finally:
        log.removeHandler(printer)
