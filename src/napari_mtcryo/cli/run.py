"""`mtcryo run`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.analysis import MeasureParameters
from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.stitching import StitchParameters
from napari_mtcryo.tracing import TraceParameters


def run(
    *tomograms: Path,
    output: Annotated[Path, Parameter(alias="-o")],
    scheduler: str | None = None,
    voxel_size_nm: float | None = None,
    settings: Path | None = None,
    trace: Annotated[TraceParameters | None, Parameter(name="*", group="Tracing")] = None,
    stitch: Annotated[StitchParameters | None, Parameter(name="*", group="Stitching")] = None,
    measure: Annotated[MeasureParameters | None, Parameter(name="*", group="Measuring")] = None,
) -> int | None:
    """Trace, stitch and measure a stack of tomograms. Running again redoes only what has changed.

    Parameters
    ----------
    tomograms
        One for each section, bottom first, or one folder that holds them. Without any, the project's last run is
        repeated, with its settings.
    output
        The project's folder.
    scheduler
        The address of a Dask scheduler whose workers are to trace, such as tcp://127.0.0.1:8786.
    voxel_size_nm
        The voxel size, where the files have none or a wrong one.
    settings
        A TOML file with tables named trace, stitch and measure. Flags take precedence over it.
    """
    from napari_mtcryo.io.recognise import content_of
    from napari_mtcryo.io.settings import with_settings
    from napari_mtcryo.workflows.project import run as workflow
    from napari_mtcryo.workflows.project.sections import tomograms_in

    whole_folder = len(tomograms) == 1 and tomograms[0].is_dir() and not content_of(tomograms[0])
    files = tomograms_in(tomograms[0]) if whole_folder else tomograms
    with terminal() as progress:
        outcome = workflow.run(
            files,
            output,
            with_settings(trace or TraceParameters(), settings, "trace"),
            with_settings(stitch or StitchParameters(), settings, "stitch"),
            with_settings(measure or MeasureParameters(), settings, "measure"),
            voxel_size_nm=voxel_size_nm,
            scheduler=scheduler,
            progress=progress,
        )
    idle = ["Nothing had to be done again."] * (not outcome.done)
    print(*outcome.notices, *idle, f"Report: {outcome.project.report}", sep="\n")
    return None if outcome.complete else 3
