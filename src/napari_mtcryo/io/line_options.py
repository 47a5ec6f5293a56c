"""What a file of lines may leave unsaid, and the tomogram that pixel coordinates refer to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.units import nanometres
from napari_mtcryo.io.volumes import open_voxels, stem_of


class Unplaced(InputError):
    """A file of lines cannot be placed in nm without one of the `ReadOptions`."""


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
    imod_agrees: bool = False
    """Whether IMOD is sure to take the same voxel size and origin from the tomogram's header."""

    @property
    def centre_nm(self) -> NDArray[np.float64]:
        """The centre as RELION has it, at half the size."""
        return self.to_nm(np.array(self.shape) / 2)

    def to_nm(self, index: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.origin_nm + index * self.voxel_size_nm

    def to_index(self, position_nm: NDArray[np.float64]) -> NDArray[np.float64]:
        return (position_nm - self.origin_nm) / self.voxel_size_nm


def on_tomogram(lines: Lines, volume: Volume | Grid, name: str) -> Lines:
    """Return lines that remember their tomogram's grid, so that IMOD and RELION files can be written without it."""
    grid = {
        "name": name,
        "shape": list(volume.shape or ()),
        "voxel_size_nm": volume.voxel_size_nm.tolist(),
        "origin_nm": volume.origin_nm.tolist(),
    }
    return replace(lines, metadata={**lines.metadata, "tomogram": grid})


def remembered_grid(metadata: Mapping[str, Any]) -> Grid | None:
    """Return the grid that `on_tomogram` left in the lines' metadata."""
    if not (known := metadata.get("tomogram")):
        return None
    voxel_size_nm, origin_nm, shape = np.reshape(
        [known[key] for key in ("voxel_size_nm", "origin_nm", "shape")], (3, 3)
    )
    return Grid(voxel_size_nm * 1.0, origin_nm * 1.0, tuple(map(int, shape)), str(known["name"]))


def grid_of(options: ReadOptions, remembered: Grid | None = None) -> Grid | None:
    """Return the grid of the given tomogram, or else the remembered one, or else a bare pixel size."""
    if options.tomogram:
        voxels = open_voxels(options.tomogram)
        volume = voxels.placed(options.tomogram, options.voxel_size_nm)
        as_stated = voxels.voxel_size_nm is not None and np.allclose(voxels.voxel_size_nm, volume.voxel_size_nm)
        name = stem_of(options.tomogram)
        return Grid(volume.voxel_size_nm, volume.origin_nm, volume.shape, name, voxels.imod_agrees and as_stated)
    if options.voxel_size_nm and not (remembered and np.isclose(remembered.voxel_size_nm[2], options.voxel_size_nm)):
        return Grid(np.full(3, options.voxel_size_nm), np.zeros(3))
    return remembered


def to_nm(points: NDArray[np.float64], units: Sequence[str], options: ReadOptions) -> NDArray[np.float64]:
    """Return zyx points in nm, given for each axis a unit of length or "pixel"."""
    placed = points * [nanometres(unit) or np.nan for unit in units]
    if "pixel" not in units:
        return placed
    if (grid := grid_of(options)) is None:
        raise Unplaced("its coordinates are in pixels of unknown size. Give --tomogram or --voxel-size-nm.")
    return np.where(np.array(units) == "pixel", grid.to_nm(points), placed)
