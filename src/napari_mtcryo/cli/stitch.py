"""`mtcryo stitch`."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import part
from napari_mtcryo.io.line_options import ReadOptions
from napari_mtcryo.stitching import StitchParameters


def stitch(
    *sections: Path,
    output: Annotated[Path, Parameter(alias="-o")],
    decisions: Path | None = None,
    tomograms: Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    volume: Path | None = None,
    factor_graphs: Path | None = None,
    settings: Path | None = None,
    parameters: Annotated[StitchParameters | None, Parameter(name="*", group="Stitching")] = None,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group="Reading lines")] = None,
) -> int | None:
    """Join the lines of serial sections into one network.

    Parameters
    ----------
    sections
        One file of lines for each section, bottom first, or one folder that holds them.
    output
        The file of lines to write: .csv, .am, .mod or .star. Links and transforms are written beside it.
    decisions
        Decisions saved by the Stitch dock. Those that lie beside the output are always replayed.
    tomograms
        Each section's tomogram, in the same order.
    volume
        Also write the tomograms, registered, to this .mrc file or .zarr folder.
    factor_graphs
        Also write each interface's factor graph to this folder, in libDAI's format.
    settings
        A TOML file with a table named stitch. Flags take precedence over it.
    """
    from napari_mtcryo import io, stitching
    from napari_mtcryo.core.headings import counted
    from napari_mtcryo.io.files import in_shell_order
    from napari_mtcryo.io.settings import with_settings
    from napari_mtcryo.workflows import stitch as workflow

    chosen, log = with_settings(parameters or StitchParameters(), settings, "stitch"), logging.getLogger(__name__)
    files = workflow.sections_in(sections[0]) if len(sections) == 1 and sections[0].is_dir() else list(sections)
    if len(files) < 2:
        raise InputError("Stitching needs at least two sections. Name their files of lines, bottom first.")
    if (tomograms or volume) and len(tomograms) != len(files):
        given = counted(len(tomograms), "tomogram")
        raise InputError(f"There are {len(files)} sections but {given}. Give one for each after --tomograms.")
    if volume:
        workflow.check_registered_path(volume, [*files, *tomograms])
    with terminal() as progress:
        log.info("Bottom to top: %s", ", ".join(path.name for path in files))
        volumes = [io.read_volume(path, reading.voxel_size_nm if reading else None) for path in tomograms]
        share = 0.3 if volume else 1.0
        result = workflow.stitch_files(
            files,
            output,
            chosen,
            decisions=decisions,
            reading=reading,
            tomograms=volumes,
            progress=part(progress, 0, share),
        )
        if not result.trusted and in_shell_order(files):
            log.warning(
                "The files are in alphabetical order, with 10 before 2. Give their folder to sort them by number."
            )
        if factor_graphs:
            workflow.write_factor_graphs(factor_graphs, result)
        if volume:
            workflow.write_registered(volume, result, volumes, part(progress, share, 1))
    rows = stitching.summary(result)
    for row in rows:
        found = f"{counted(row['links'], 'link')}, {row['to_review']} to review"
        print(f"{' to '.join(row['sections'])}: {found if row['trusted'] else 'not trusted, so no links'}.")
    print(f"{counted(len(result.lines), 'line')} written to {output}.")
    if any(row["to_review"] or not row["trusted"] for row in rows):
        print("To review it, open it in napari and choose Plugins > mtcryo > Stitch.")
    return None if result.trusted else 3
