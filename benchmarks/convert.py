"""Reading and writing lines."""

from pathlib import Path

import numpy as np

from benchmarks.feature import Feature
from benchmarks.inputs import cached, crowded_section, scratch
from benchmarks.page import duration, table, times
from benchmarks.timing import fresh_process, seconds
from benchmarks.window import Window
from napari_mtcryo import io

FORMATS = {
    "CSV": (".csv", {}),
    "Amira, binary": (".am", {}),
    "Amira, text": (".am", {"amira_ascii": True}),
    "IMOD": (".mod", {}),
    "RELION, particles 20 nm apart": (".star", {"spacing_nm": 20}),
}


def plain_reading_s(*paths: Path) -> float:
    """Return the time in which pandas reads tables of lines and splits them into one array a line."""
    import pandas as pd

    def read(path: Path) -> list[np.ndarray]:
        points = pd.read_csv(path, low_memory=False).set_index("line")[["z_nm", "y_nm", "x_nm"]]
        return [rows.to_numpy() for _, rows in points.groupby("line")]

    return sum(seconds(read, path) for path in paths)


class Convert(Feature):
    def inputs(self, scale: int) -> Path:
        return cached(crowded_section, 3000 * scale)

    def baseline_s(self, given: Path, out: Path) -> float:
        return plain_reading_s(given / "lines.csv")

    def in_python(self, given: Path, out: Path) -> None:
        io.write_lines(out / "lines.am", io.read_lines(given / "lines.csv"))

    def words(self, given: Path, out: Path) -> list[object]:
        return ["convert", given / "lines.csv", out / "lines.am"]

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        window.open(given / "lines.csv")
        window.do(lambda: window.viewer.layers.save(str(out / "lines.am"), plugin="napari-mtcryo"))
        (out / "lines.am").stat()


def _libraries_s(given: Path, out: Path) -> dict[str, tuple[str, float, float]]:
    """Return what the usual library takes to write and to read, for the formats that have one."""
    import imodmodel
    import pandas as pd
    import starfile

    lines, text = io.read_lines(given / "lines.csv"), out / "points.txt"
    io.write_lines(out / "lines.mod", lines)
    io.write_lines(out / "lines.star", lines, options=io.WriteOptions(spacing_nm=20))
    rows, model = pd.read_csv(given / "lines.csv"), imodmodel.ImodModel.from_file(out / "lines.mod")
    particles, read_model = starfile.read(out / "lines.star"), imodmodel.ImodModel.from_file
    return {
        "CSV": ("pandas", seconds(rows.to_csv, out / "rows.csv", index=False), plain_reading_s(given / "lines.csv")),
        "Amira, text": ("numpy", seconds(np.savetxt, text, lines.packed.points, "%.3f"), seconds(np.loadtxt, text)),
        "IMOD": ("imodmodel", seconds(model.to_file, out / "again.mod"), seconds(read_model, out / "lines.mod")),
        "RELION, particles 20 nm apart": (
            "starfile",
            seconds(starfile.write, particles, out / "again.star"),
            seconds(starfile.read, out / "lines.star"),
        ),
    }


def _ours_s(given: Path, out: Path) -> dict[str, tuple[float, float]]:
    lines, taken = io.read_lines(given / "lines.am"), {}
    for name, (suffix, options) in FORMATS.items():
        path = out / f"{len(taken)}{suffix}"
        writing = seconds(io.write_lines, path, lines, options=io.WriteOptions(**options))
        taken[name] = writing, seconds(io.read_lines, path)
    return taken


def formats() -> str:
    small, large = Convert().inputs(1), Convert().inputs(10)
    with scratch() as empty, fresh_process() as call:
        _, few, many = (call(_ours_s, given, empty()).result for given in (small, small, large))
        libraries = call(_libraries_s, small, empty()).result
    rows = []
    for name in FORMATS:
        library, *theirs = libraries.get(name, [""])
        speeds = " and ".join(times(other / ours) for other, ours in zip(theirs, few[name]))
        spans = [f"{duration(short)} → {duration(long)}" for short, long in zip(few[name], many[name])]
        rows.append([name, *spans, f"{speeds} {library}".strip()])
    return table(["format", "writing", "reading", "speed of each against a library, on the small input"], rows)
