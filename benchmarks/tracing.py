"""Time and score the tracer on tomograms that its judge was not trained on.

    python benchmarks/tracing.py speed [--side 2000] [--device cpu]    # --side 8700 makes a 15 GB file
    python benchmarks/tracing.py accuracy
    python benchmarks/tracing.py seeds

The baseline for speed is the least that a matcher built on FFTs must do at the working voxel size: a forward and an
inverse transform for each of 850 directions, on all cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mrcfile
import numpy as np
import psutil
from cyclopts import App
from scipy import fft

from napari_mtcryo import analysis, io, simulate, tracing
from napari_mtcryo.simulate import Specimen

app = App()
LARGE = {"shape": (90, 300, 300), "tubes": 45, "vesicles": 4}
KINDS = {
    "dual axis": Specimen(**LARGE),
    "single axis": Specimen(**LARGE, dual_axis=False),
    "faint": Specimen(**LARGE, texture=0.5, noise=0.6),
    "smooth, with granules": Specimen(**LARGE, texture=0.4, noise=0.8, smoothing_nm=2, granule_density=1.5),
    "bundles": Specimen(**LARGE, layout="bundles"),
    "membranes": Specimen(**LARGE, sheets=6),
    "kinked": Specimen(**LARGE, kinks_per_um=1, persistence_nm=8000),
    "cryo": simulate.CRYO.model_copy(update={"shape": (100, 320, 320), "tubes": 16}),
}


def write_mosaic(path: Path, side: int) -> None:
    """Write `side` x `side` x 200 voxels of 1.2 nm, from one simulated tile mirrored again and again."""
    tile = simulate.tomogram(Specimen(seed=9000, shape=(100, 250, 250), tubes=45))[0].data
    index = np.pad(np.arange(500), (0, max(side - 500, 0)), "symmetric")[:side] // 2
    with mrcfile.new_mmap(path, (200, side, side), mrc_mode=0) as file:
        for z in range(0, 200, 2):
            file.data[z : z + 2] = tile[z // 2][index][:, index]
        file.voxel_size, file.header.dmin, file.header.dmax = 12, -128, 127


def fft_floor_s(voxels: float) -> float:
    values, seconds = np.random.default_rng(0).standard_normal((100, 1000, 1000), np.float32), []
    for _ in range(3):
        start = time.perf_counter()
        fft.irfftn(fft.rfftn(values, workers=-1), values.shape, workers=-1)
        seconds.append(time.perf_counter() - start)
    return 850 * float(np.median(seconds)) * voxels / values.size


def command(*arguments: object, **environment: str) -> tuple[float, float]:
    """Return the seconds that mtcryo takes, and the most memory that it had allocated, without mapped files, in GB."""
    program, start, most = "import sys, napari_mtcryo.cli as c; sys.exit(c.main())", time.perf_counter(), 0
    words = [sys.executable, "-c", program, *map(str, arguments)]
    child = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | environment)
    while child.poll() is None:
        memory = child.memory_info()
        most = max(most, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.01)
    assert child.returncode == 0
    return time.perf_counter() - start, most / 1e9


@app.command
def speed(side: int = 2000, device: str = "cpu") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_mosaic(folder / "small.mrc", 300)
        write_mosaic(folder / "large.mrc", side)
        options = "-o", folder / "lines.csv", "--device", device
        print(f"--help: {command('--help')[0]:.2f} s")
        first, later = (command("trace", folder / "small.mrc", *options, NUMBA_CACHE_DIR=name)[0] for _ in range(2))
        print(f"300 x 300 x 200: {later:.1f} s, and {first - later:.1f} s more to compile on a first run")
        seconds, memory = command("trace", folder / "large.mrc", *options, NUMBA_CACHE_DIR=name)
        ratio, lines = fft_floor_s(25 * side**2) / seconds, len(io.read_lines(folder / "lines.csv"))
        print(
            f"{side} x {side} x 200: {seconds:.1f} s, {ratio:.0f} times the FFT floor, {memory:.1f} GB, {lines} lines"
        )


@app.command
def accuracy(seeds: int = 3) -> None:
    for name, specimen in KINDS.items():
        rows = []
        for seed in range(9001, 9001 + seeds):
            volume, truth = simulate.tomogram(specimen.model_copy(update={"seed": seed}))
            found = tracing.trace(volume, tracing.TraceParameters(preset="cryo" if name == "cryo" else "plastic")).lines
            outcome = analysis.compare(found, truth)
            rows.append((outcome.missed, outcome.false, len(found) / np.sum(truth.lengths_nm > 50)))
        print("| {} | {:.1%} | {:.1%} | {:.2f} |".format(name, *np.mean(rows, axis=0)), flush=True)


@app.command
def seeds() -> None:
    volume, truth = simulate.tomogram(Specimen(seed=9001, shape=(100, 500, 500), tubes=30))
    start = time.perf_counter()
    field = tracing.trace(volume).field
    whole = time.perf_counter() - start
    for name, source in (("a stored field", field), ("the tomogram alone", volume)):
        seconds, shares = [], []
        for path, length in zip(truth.paths, truth.lengths_nm):
            start = time.perf_counter()
            found = tracing.trace_from_seed(source, path[len(path) // 2] + 2)
            seconds.append(time.perf_counter() - start)
            shares.append(0 if found is None else np.linalg.norm(np.diff(found, axis=0), axis=1).sum() / length)
        print(
            f"With {name}: median {np.median(seconds):.3f} s ({np.median(seconds) / whole:.1%} of a whole trace), "
            f"longest {max(seconds):.2f} s; {np.mean(abs(np.array(shares) - 1) < 0.1):.0%} of the tubes whole"
        )


if __name__ == "__main__":
    app()
