"""Running a stack from tomograms to report, on this machine and on Dask."""

from pathlib import Path

import numpy as np

from benchmarks.feature import Feature
from benchmarks.inputs import SEED, cached, mirrored, scratch, write_unbinned
from benchmarks.page import duration, gigabytes, table, times
from benchmarks.timing import command, fresh_process
from benchmarks.trace import fft_floor_s
from benchmarks.window import Window, show, window_in


def stack(folder: Path, count: int, side: int) -> None:
    """Write sections of `side` x `side` x 200 voxels of 1.2 nm: one cut network, drawn into simulated cytoplasm."""
    from napari_mtcryo import simulate
    from napari_mtcryo.simulate.phantom import Canvas
    from napari_mtcryo.simulate.sections import Series, serial_sections

    patch = simulate.tomogram(simulate.Specimen(seed=SEED, shape=(100, 250, 250), tubes=0, sheets=0))[0].data
    cytoplasm = np.stack([mirrored(plane, side // 2, side // 2) for plane in patch])
    kind = {"layout": "scattered", "elevation_deg": 45, "jitter_nm": 0.5, "short_nm": 1, "false": 0}
    series = Series(seed=SEED, sections=count, tubes=max(side**2 // 8000, 70), width_nm=1.3 * side, **kind)
    for k, lines in enumerate(serial_sections(series).sections):
        canvas, points = Canvas(cytoplasm.shape, 2.4), lines.packed.points
        shift = np.r_[2 - points[:, 0].min(), 0.6 * side - np.median(points[:, 1:], axis=0)]
        for path in lines.paths:
            canvas.tube(path + shift, 6, 10.5, 45.0)
        planes = np.clip(cytoplasm - canvas.grid, -127, 127).astype(np.int8)
        write_unbinned(folder / f"s{k + 1:02}.mrc", planes.shape, planes)


def project(folder: Path, count: int, side: int) -> None:
    command("run", cached(stack, count, side), "-o", folder)


def _first_picture(window: Window, folder: Path) -> None:
    window.open(folder)
    assert window.viewer.screenshot(flash=False).std() > 0


class Run(Feature):
    only_opens = True
    SIDE = 470

    def inputs(self, scale: int) -> Path:
        cached(project, 2 * scale, self.SIDE)
        return cached(stack, 2 * scale, self.SIDE)

    def baseline_s(self, given: Path, out: Path) -> float:
        return fft_floor_s(given)

    def in_python(self, given: Path, out: Path) -> None:
        from napari_mtcryo.workflows.project.run import run

        assert run(sorted(given.glob("*.mrc")), out).complete

    def words(self, given: Path, out: Path) -> list[object]:
        return ["run", given, "-o", out]

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        _first_picture(window, cached(project, len(list(given.glob("*.mrc"))), self.SIDE))


def _opened(folder: Path, settings: Path) -> None:
    _first_picture(window_in(settings), folder)


def full_sized() -> str:
    given = cached(stack, 20, 2000)
    with scratch() as empty, fresh_process() as call:
        out, settings = empty(), empty()
        costs = {name: command("run", given, "-o", out) for name in ("From files to report", "With nothing to do")}
        call(show, settings)
        costs["From dropping the folder on napari to the first picture"] = call(_opened, out, settings)
    speeds = times(fft_floor_s(given) / costs["From files to report"].seconds), "", ""
    rows = [
        [name, duration(cost.seconds), speed, gigabytes(cost.peak_gb)]
        for (name, cost), speed in zip(costs.items(), speeds)
    ]
    return table(["20 sections of 0.8 GB", "time", "speed against the floor", "peak memory"], rows)


def on_dask() -> str:
    from distributed import LocalCluster

    given, loopback = cached(stack, 6, 2000), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with scratch() as empty:
        here = command("run", given, "-o", empty()).seconds
        with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
            there = command("run", given, "-o", empty(), "--scheduler", cluster.scheduler_address).seconds
    return table(["6 sections of 0.8 GB", "as long as the local run"], [["On two Dask workers", times(there / here)]])
