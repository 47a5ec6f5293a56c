"""From a file of lines to a folder of measurements."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from napari_mtcryo.analysis import Measurements, MeasureParameters, measure
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.io import ReadOptions, read_lines
from napari_mtcryo.io.files import AnyPath
from napari_mtcryo.io.record import check_folder, run_record
from napari_mtcryo.io.report import write_report


def save_measurements(
    measurements: Measurements,
    folder: Path,
    name: str,
    inputs: Iterable[Path] = (),
    notices: Iterable[str] = (),
    progress: Progress = silent,
) -> Path:
    """Write the tables, plots, summary, report and run record, and return the report's path.

    `name` says what was measured. `notices` are plain texts on what needs a person, and open the report.
    """
    notices = list(notices)
    places = {
        "centres_xyz_nm": [each.centre_nm[::-1] for each in measurements.centrosomes],
        "poles_xyz_nm": [pole[::-1] for pole in measurements.poles_nm],
    }
    record = run_record("measure", inputs, measurements.parameters, places, notices)
    return write_report(folder, f"Measurements of {name}", measurements.chapters, record, notices, progress)


def measure_file(
    path: AnyPath,
    folder: AnyPath,
    parameters: MeasureParameters | None = None,
    *,
    centres_nm: Sequence[ArrayLike] = (),
    poles_nm: Sequence[ArrayLike] = (),
    reading: ReadOptions | None = None,
    notices: Iterable[str] = (),
    progress: Progress = silent,
) -> Measurements:
    """Read lines, measure them as `analysis.measure` does, and save the results."""
    path, folder = Path(path), Path(folder)
    check_folder(folder, "measure")
    progress(Step("Reading lines", 0))
    lines = read_lines(path, reading)
    result = measure(lines, parameters, centres_nm=centres_nm, poles_nm=poles_nm, progress=part(progress, 0.1, 0.75))
    save_measurements(result, folder, path.name, [path], notices, part(progress, 0.75, 1))
    return result
