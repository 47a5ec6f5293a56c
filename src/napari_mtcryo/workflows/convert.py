"""Write lines in another format."""

from pathlib import Path

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, silent
from napari_mtcryo.io import WriteOptions, check_lines_path, read_lines, write_lines
from napari_mtcryo.io.backup import keep_if_edited
from napari_mtcryo.io.files import AnyPath, refuse_overwriting
from napari_mtcryo.io.record import run_record


def convert_file(
    source: AnyPath, output: AnyPath, options: WriteOptions | None = None, progress: Progress = silent
) -> Lines:
    """Read `source` and write `output` with its run record. Return the lines that were read."""
    source, output, options = Path(source), Path(output), options or WriteOptions()
    inputs = [source, *([options.tomogram] if options.tomogram else [])]
    check_lines_path(output)
    refuse_overwriting(output, inputs)
    for flag, given, suffix in (("--tardis", options.tardis, ".csv"), ("--amira-ascii", options.amira_ascii, ".am")):
        if given and output.suffix.lower() != suffix:
            raise InputError(f"{output}: {flag} needs a file whose name ends with {suffix}.")
    progress(Step(f"Reading {source.name}", 0.0))
    lines = read_lines(source, options)
    progress(Step(f"Writing {output.name}", 0.5))
    keep_if_edited(output)
    write_lines(output, lines, run_record("convert", inputs, options), options)
    return lines
