"""`mtcryo run`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.analysis import MeasureParameters
from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.stitching import StitchParameters
from napari_mtcryo.tracing import TraceParameters


def _volumes(given: Sequence[Path]) -> Sequence[Path]:
    """Return the volumes that were named, or those in the one folder that was."""
    from napari_mtcryo.io.recognise import content_of
    from napari_mtcryo.workflows import tomograms_in

    return tomograms_in(given[0]) if len(given) == 1 and given[0].is_dir() and not content_of(given[0]) else given


def run(
    *tomograms: Path,
    output: Annotated[Path, Parameter(alias="-o")],
    masks: Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)] = (),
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
    masks
        For each section a volume that is above zero where to look, in the same order, or one folder that holds them.
    scheduler
        The address of a Dask scheduler whose workers are to trace, such as tcp://127.0.0.1:8786.
    voxel_size_nm
        The voxel size, where the files have none or a wrong one.
    settings
        A TOML file with tables named trace, stitch and measure. Flags take precedence over it.
    """
    from napari_mtcryo import workflows
    from napari_mtcryo.io.settings import with_settings

    with terminal() as progress:
        outcome = workflows.run(
            _volumes(tomograms),
            output,
            with_settings(trace or TraceParameters(), settings, "trace"),
            with_settings(stitch or StitchParameters(), settings, "stitch"),
            with_settings(measure or MeasureParameters(), settings, "measure"),
            masks=_volumes(masks),
            voxel_size_nm=voxel_size_nm,
            scheduler=scheduler,
            progress=progress,
        )
    idle = ["Nothing had to be done again."] * (not outcome.done)
    print(*outcome.notices, *idle, f"Report: {outcome.project.report}", sep="\n")
    return None if outcome.complete else 3
