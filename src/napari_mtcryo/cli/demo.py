"""`mtcryo demo`."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.cli.terminal import terminal


def _can_show() -> bool:
    screen = sys.platform in ("win32", "darwin") or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(screen and importlib.util.find_spec("napari"))


def demo(*, output: Annotated[Path, Parameter(alias="-o")] = Path("mtcryo-demo"), viewer: bool = True) -> int | None:
    """Simulate three serial sections, then trace, stitch and measure them.

    Parameters
    ----------
    output
        The folder for the tomograms and the results.
    viewer
        Open the result in napari, where there is a display.
    """
    from napari_mtcryo.workflows import demo as workflow

    with terminal() as progress:
        outcome, comparisons = workflow.demo(output, progress)
    for number, each in enumerate(comparisons, 1):
        print(f"Section {number}: {each.missed:.1%} of the planted length was missed, and {each.false:.1%} is false.")
    print(*outcome.notices, f"Report: {outcome.project.report}", sep="\n")
    print("For links that are in doubt, try File > Open Sample > mtcryo > Simulated serial sections in napari.")
    if viewer and _can_show():
        print("Opening napari.")
        command = [sys.executable, "-m", "napari", "--plugin", "napari-mtcryo", str(output.absolute())]
        quiet = subprocess.DEVNULL
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return None if outcome.complete else 3
