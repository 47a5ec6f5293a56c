"""`mtcryo measure`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.analysis import MeasureParameters
from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.io.line_options import ReadOptions

Points = Annotated[list[tuple[float, float, float]] | None, Parameter(allow_leading_hyphen=True)]


def measure(
    lines: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    centre_xyz_nm: Points = None,
    pole_xyz_nm: Points = None,
    settings: Path | None = None,
    parameters: Annotated[MeasureParameters | None, Parameter(name="*", group="Measuring")] = None,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group="Reading")] = None,
) -> None:
    """Measure a network and write a report.

    Parameters
    ----------
    lines
        The lines, as .csv, .am, .mod or .star.
    output
        The folder for report.html, summary.json, the tables and the plots.
    centre_xyz_nm
        X Y Z in or near a centrosome: fit that one instead of searching. May be repeated.
    pole_xyz_nm
        X Y Z of a spindle pole; give it twice. Without it, poles are the points marked Pole1 and Pole2.
    settings
        A TOML file with a table named measure. Flags take precedence over it.
    """
    from napari_mtcryo.io.settings import with_settings
    from napari_mtcryo.workflows.measure import measure_file

    centres, poles = ([point[::-1] for point in points or ()] for points in (centre_xyz_nm, pole_xyz_nm))
    chosen = with_settings(parameters or MeasureParameters(), settings, "measure")
    with terminal() as progress:
        result = measure_file(
            lines, output, chosen, centres_nm=centres, poles_nm=poles, reading=reading, progress=progress
        )
    for chapter in result.chapters:
        print(*chapter.statements, sep="\n")
    print(f"Report: {output / 'report.html'}")
