"""`mtcryo initial-model`."""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_mtcryo.abinitio.parameters import InitialModelParameters, SaveOptions
from napari_mtcryo.cli.terminal import terminal
from napari_mtcryo.core.errors import InputError


def initial_model(
    classes: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    pixel_size_angstrom: float | None = None,
    select: str | None = None,
    start: Path | None = None,
    prior: Path | None = None,
    settings: Path | None = None,
    parameters: Annotated[InitialModelParameters | None, Parameter(name="*", group="Modelling")] = None,
    saving: Annotated[SaveOptions | None, Parameter(name="*", group="Saving")] = None,
) -> int | None:
    """Build a 3D map from class averages. The exit status is 3 if the map is written but not settled.

    Parameters
    ----------
    classes
        A stack (.mrcs or .mrc), or RELION's model.star or class_averages.star. The particles of a 2D classification's
        data.star are deconvolved first.
    output
        The folder for model.mrc, orientations.star and the rest.
    pixel_size_angstrom
        The images' pixel size, where the file has none or a wrong one.
    select
        Use only these classes, counted from 1, such as 1-12,15,20.
    start
        A map to begin the search at. The result does not depend on its details.
    prior
        A low-resolution map that the atoms are drawn towards throughout.
    settings
        A TOML file with a table named initial-model. Flags take precedence over it.
    """
    from napari_mtcryo.io.settings import with_settings
    from napari_mtcryo.workflows.initial_model import initial_model_file

    given = with_settings(parameters or InitialModelParameters(), settings, "initial-model")
    chosen = None if select is None else _numbers(select)
    with terminal() as progress:
        model = initial_model_file(
            classes,
            output,
            given,
            saving,
            pixel_size_angstrom=pixel_size_angstrom,
            chosen=chosen,
            start=start,
            prior=prior,
            progress=progress,
        )
    print(f"{model.summary()} Written to {output}.")
    return None if model.settled else 3


def _numbers(selection: str) -> set[int]:
    numbers: set[int] = set()
    for piece in re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", selection).strip(", ")):
        ends = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", piece)
        if not ends or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]):
            raise InputError(f"--select cannot read {piece!r}. Give class numbers from 1, such as 1-12,15,20.")
        numbers.update(range(int(ends[1]) - 1, int(ends[2] or ends[1])))
    return numbers
