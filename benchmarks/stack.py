"""Time `mtcryo run` on a stack of full-sized sections, on this machine and on Dask, and opening it in napari.

    python benchmarks/stack.py make FOLDER [--sections 20]     # 0.8 GB for each
    python benchmarks/stack.py local FOLDER
    python benchmarks/stack.py dask FOLDER
    python benchmarks/stack.py show FOLDER                     # needs a display

The baseline is the FFT floor of `tracing.py`, for as many sections.
"""

import shutil
import time
from pathlib import Path

import mrcfile
import numpy as np
import psutil
from cyclopts import App

from tracing import command, fft_floor_s

app = App()


@app.command
def make(folder: Path, sections: int = 20) -> None:
    """Write sections of 2000 x 2000 x 200 voxels of 1.2 nm: one cut network, drawn into simulated cytoplasm."""
    from napari_mtcryo import simulate
    from napari_mtcryo.simulate.phantom import Canvas
    from napari_mtcryo.simulate.sections import Series, serial_sections

    patch = simulate.tomogram(simulate.Specimen(shape=(100, 250, 250), tubes=0, sheets=0))[0].data
    cytoplasm = np.pad(patch, [(0, 0), (0, 750), (0, 750)], "symmetric")
    series = Series(sections=sections, tubes=500, width_nm=2600, thickness_nm=250, jitter_nm=0.5, short_nm=1, false=0)
    (folder / "tomograms").mkdir(parents=True, exist_ok=True)
    for k, lines in enumerate(serial_sections(series).sections):
        canvas, points = Canvas(cytoplasm.shape, 2.4), lines.packed.points
        shift = np.r_[2 - points[:, 0].min(), 1200 - np.median(points[:, 1:], axis=0)]
        for path in lines.paths:
            canvas.tube(path + shift, 6, 10.5, 45.0)
        data = np.clip(cytoplasm - canvas.grid, -127, 127).astype(np.int8)
        with mrcfile.new_mmap(folder / "tomograms" / f"s{k + 1}.mrc", (200, 2000, 2000), 0, overwrite=True) as file:
            for z, plane in enumerate(data):
                file.data[2 * z : 2 * z + 2] = np.repeat(np.repeat(plane, 2, 0), 2, 1)
            file.voxel_size, file.header.dmin, file.header.dmax = 12, -128, 127


def afresh(folder: Path, *options: str) -> tuple[float, float]:
    shutil.rmtree(folder / "project", ignore_errors=True)
    return command("run", folder / "tomograms", "-o", folder / "project", *options)


@app.command
def local(folder: Path) -> None:
    count, (seconds, memory) = len(list(folder.glob("tomograms/*.mrc"))), afresh(folder)
    again = command("run", folder / "tomograms", "-o", folder / "project")[0]
    print(
        f"{count} sections: {seconds:.0f} s, {fft_floor_s(count * 1e8) / seconds:.0f} times the floor, {memory:.1f} GB"
    )
    print(f"Again, with nothing to do: {again:.2f} s")


@app.command
def dask(folder: Path) -> None:
    from distributed import LocalCluster

    here = afresh(folder)[0]
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        there = afresh(folder, "--scheduler", cluster.scheduler_address)[0]
    print(f"Two workers: {there:.0f} s, {there / here:.2f} times the local run's {here:.0f} s")


@app.command
def show(folder: Path) -> None:
    import napari

    start = time.perf_counter()
    viewer = napari.Viewer()
    viewer.screenshot(flash=False)
    empty, start = time.perf_counter() - start, time.perf_counter()
    viewer.open(folder / "project", plugin="napari-mtcryo")
    assert viewer.screenshot(flash=False).std() > 0
    seconds, memory = time.perf_counter() - start, psutil.Process().memory_info().rss / 1e9
    print(f"First picture: {seconds:.1f} s, {seconds / empty:.1f} times an empty viewer's start, {memory:.1f} GB")


if __name__ == "__main__":
    app()
