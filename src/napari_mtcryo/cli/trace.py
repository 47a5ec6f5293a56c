"""`mtcryo trace`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.tracing import TraceParameters


def trace(
    tomogram: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    voxel_size_nm: float | None = None,
    mask: Path | None = None,
    score: Path | None = None,
    settings: Path | None = None,
    parameters: Annotated[TraceParameters | None, Parameter(name="*", group="Tracing")] = None,
) -> None:
    """Trace the microtubules in a tomogram.

    Parameters
    ----------
    tomogram
        An MRC, TIFF, Amira or OME-Zarr volume.
    output
        The file of lines to write: .csv, .am, .mod or .star.
    voxel_size_nm
        The voxel size, where the file has none or a wrong one.
    mask
        A volume that is above zero where to look.
    score
        Also write the score field to this MRC file.
    settings
        A TOML file with a table named trace. Flags take precedence over it.
    """
    from napari_mtcryo.io.settings import with_settings
    from napari_mtcryo.workflows.trace import trace_file

    chosen = with_settings(parameters or TraceParameters(), settings, "trace")
    with terminal() as progress:
        result = trace_file(tomogram, output, chosen, voxel_size_nm, mask, score, progress)
    print(f"{result.summary()} Written to {output}.")
