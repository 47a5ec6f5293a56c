"""Simulate a small stack, run it, and check the result against what was planted."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from napari_mtcryo import analysis, io, simulate, stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.workflows.project.run import Outcome, run

SECTIONS = 3


def rehearse() -> None:
    """Stitch and measure a few lines, which compiles the kernels for both."""
    from napari_mtcryo.simulate.sections import Series, serial_sections

    analysis.measure(stitching.stitch(serial_sections(Series(sections=2, tubes=60, width_nm=1500)).sections).lines)


@contextmanager
def _compiling_ahead() -> Iterator[None]:
    """Rehearse in another process. A demo is a first run, and numba compiles one kernel at a time in each."""
    code, quiet = f"import gc; gc.disable(); from {__name__} import rehearse; rehearse()", subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-c", code], stdin=quiet, stdout=quiet, stderr=quiet) as helper:
        try:
            yield
        finally:
            helper.kill()


@_compiling_ahead()
def demo(folder: Path, progress: Progress = silent) -> tuple[Outcome, list[analysis.Comparison]]:
    """Return the run, whose folder also holds the tomograms, and how each section's lines compare with the truth."""
    tomograms = [folder / "simulated" / f"section_{k + 1}.mrc" for k in range(SECTIONS)]
    if folder.is_dir() and any(folder.iterdir()) and not tomograms[0].parent.is_dir():
        raise InputError(f"{folder} holds other things than a demo. Choose another output.")
    progress(Step("Simulating tomograms", 0))
    truths = []
    for path, (volume, truth) in zip(tomograms, simulate.serial_tomograms(SECTIONS)):
        if not path.exists():
            io.write_volume(path, volume)
        elif not np.array_equal(io.read_volume(path).data, volume.data):
            raise InputError(f"{path} is not this demo's tomogram. Choose another output.")
        truths.append(truth)
        progress(Step("Simulating tomograms", 0.3 * len(truths) / SECTIONS))
    outcome = run(tomograms, folder, progress=part(progress, 0.3, 1))
    found = (io.read_lines(outcome.project.lines_of(path.stem)) for path in tomograms)
    return outcome, list(map(analysis.compare, found, truths))
