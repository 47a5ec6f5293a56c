"""What a file of lines may leave unsaid, and the tomogram that pixel coordinates refer to."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.units import nanometres
from napari_mtcryo.io.volumes import read_volume


class ReadOptions(Parameters):
    """For files of lines that do not say where their points are in nm."""

    unit: Literal["nm", "angstrom", "um", "pixel"] | None = Field(
        None, description="The unit of the coordinates, for CSV and Amira files that name none."
    )
    tomogram: Path | None = Field(
        None, description="The tomogram that the lines belong to. It places pixel coordinates and RELION particles."
    )
    voxel_size_nm: float | None = Field(
        None, gt=0, description="The size of a pixel, where the lines' file or the tomogram lacks it or has it wrong."
    )
    tomogram_name: str | None = Field(
        None, description="rlnTomoName: the one to write, or the one to read from a STAR file of several tomograms."
    )


class WriteOptions(ReadOptions):
    """The choices that some formats of lines offer."""

    spacing_nm: float = Field(8.2, ge=0.1, description="The distance between RELION particles along a line.")
    amira_ascii: bool = Field(False, description="Write an Amira file as text instead of binary.")
    tardis: bool = Field(False, description="Write a CSV file as TARDIS does: in ångströms, without attributes.")


@dataclass(frozen=True)
class Grid:
    """A tomogram without its voxels, as zyx. The shape is None where only a pixel size is known."""

    voxel_size_nm: NDArray[np.float64]
    origin_nm: NDArray[np.float64]
    shape: tuple[int, ...] | None = None
    name: str = ""

    def to_nm(self, index: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.origin_nm + index * self.voxel_size_nm


def on_tomogram(lines: Lines, volume: Volume, name: str) -> Lines:
    """Return lines that remember their tomogram's grid, so that IMOD and RELION files can be written without it."""
    grid = {
        "name": name,
        "shape": list(volume.shape),
        "voxel_size_nm": volume.voxel_size_nm.tolist(),
        "origin_nm": volume.origin_nm.tolist(),
    }
    return replace(lines, metadata={**lines.metadata, "tomogram": grid})


def grid_of(options: ReadOptions, lines: Lines | None = None) -> Grid | None:
    """Return the grid of the given tomogram, or else the one that the lines remember, or else a bare pixel size."""
    if options.tomogram:
        volume = read_volume(options.tomogram, options.voxel_size_nm)
        name = Path(options.tomogram.name.removesuffix(".gz")).stem
        return Grid(volume.voxel_size_nm, volume.origin_nm, volume.shape, name)
    if lines is not None and (known := lines.metadata.get("tomogram")):
        return Grid(
            np.array(known["voxel_size_nm"]), np.array(known["origin_nm"]), tuple(known["shape"]), known["name"]
        )
    return Grid(np.full(3, options.voxel_size_nm), np.zeros(3)) if options.voxel_size_nm else None


def pixel_grid(options: ReadOptions) -> Grid:
    """Return the grid for a file whose coordinates are pixels of unknown size."""
    if grid := grid_of(options):
        return grid
    raise InputError("its coordinates are in pixels of unknown size. Give --tomogram or --voxel-size-nm.")


def to_nm(points: NDArray[np.float64], unit: str, options: ReadOptions) -> NDArray[np.float64]:
    """Return zyx points in nm, from a unit of length or from "pixel"."""
    return pixel_grid(options).to_nm(points) if unit == "pixel" else points * (nanometres(unit) or np.nan)
