"""`mtcryo convert`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.io.line_options import WriteOptions
from napari_mtcryo.workflows.convert import convert_file

_DEFAULTS = WriteOptions()


def convert(lines: Path, output: Path, /, *, options: Annotated[WriteOptions, Parameter(name="*")] = _DEFAULTS) -> None:
    """Write lines in another format. The suffix chooses it: .csv, .am (Amira), .mod (IMOD) or .star (RELION).

    Parameters
    ----------
    lines
        The lines to read.
    output
        The file to write.
    """
    with terminal() as progress:
        read = convert_file(lines, output, options, progress)
    print(f"Wrote {len(read):,} lines to {output}")
