"""`mtcryo compare`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from napari_mtcryo.analysis import CompareParameters
from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.line_options import ReadOptions

Box = tuple[float, float, float, float, float, float]


def compare(
    found: Path,
    reference: Path,
    /,
    *more: Path,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    consensus: Path | None = None,
    parameters: Annotated[CompareParameters | None, Parameter(name="*")] = None,
    sweep: Annotated[Path | None, Parameter(group="Sweep")] = None,
    region_xyz_nm: Annotated[Box | None, Parameter(group="Sweep", allow_leading_hyphen=True)] = None,
    preset: Annotated[Literal["plastic", "cryo"] | None, Parameter(group="Sweep")] = None,
    settings: Annotated[Path | None, Parameter(group="Sweep")] = None,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group="Reading")] = None,
) -> None:
    """Say how far a tracing is from a reference.

    Parameters
    ----------
    found
        The lines to judge, or with --sweep the tomogram.
    reference
        The lines to judge them by.
    more
        Other people's tracings. The reference is then the consensus of them all.
    output
        A folder for a report, with the error against search radius and direction.
    consensus
        Judge nothing, but write the consensus of all the files given to this file of lines.
    sweep
        Trace the tomogram with many settings, and write those that best match the reference to this TOML file.
    region_xyz_nm
        X Y Z of two corners of the region that was corrected. Without it, the box round the reference.
    preset
        The kind of tomogram.
    settings
        A TOML file of the tracing settings to start from.
    """
    from napari_mtcryo.workflows.compare import compare_files, merge_files

    parameters = parameters or CompareParameters()
    if sweep and (more or consensus):
        raise InputError("--sweep takes one tomogram and one reference. Write a consensus first, in a run of its own.")
    if not sweep and (region_xyz_nm or preset or settings):
        raise InputError("--region-xyz-nm, --preset and --settings only apply together with --sweep.")
    with terminal() as progress:
        if sweep:
            from napari_mtcryo.io.files import refuse_overwriting
            from napari_mtcryo.io.settings import with_settings
            from napari_mtcryo.tracing import TraceParameters
            from napari_mtcryo.workflows.sweep import sweep_file

            refuse_overwriting(sweep, [settings] if settings else [])
            start = with_settings(TraceParameters(preset=preset) if preset else TraceParameters(), settings, "trace")
            box = [region_xyz_nm[2::-1], region_xyz_nm[:2:-1]] if region_xyz_nm else None
            chapters = [sweep_file(found, reference, sweep, output, box, start, parameters, reading, progress).chapter]
        elif consensus:
            chapters = [
                merge_files([found, reference, *more], consensus, output, parameters, reading, progress).chapter
            ]
        else:
            chapters = compare_files(found, [reference, *more], output, parameters, reading, progress)
    for chapter in chapters:
        print(*chapter.statements, sep="\n")
    for written in filter(None, [sweep, consensus, output and output / "report.html"]):
        print(f"Written: {written}")
