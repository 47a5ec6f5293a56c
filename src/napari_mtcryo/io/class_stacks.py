"""Read class averages from a stack or from RELION's STAR files, or the aligned particles of a 2D classification."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_mtcryo.core.classes import ClassAverages, Particles, check_stack
from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.io.files import AnyPath
from napari_mtcryo.io.problems import naming
from napari_mtcryo.io.star import numbers, read_tables
from napari_mtcryo.io.volumes import open_voxels

_NAME_COLUMNS = ["rlnReferenceImage", "rlnImageName"]


class ClassFile(NamedTuple):
    """What a file holds, RELION's name for each image, and every file that was read for it."""

    content: ClassAverages | Particles
    names: list[str]
    files: list[Path]


def image_names(stack: AnyPath, count: int) -> list[str]:
    return [f"{number:06d}@{Path(stack).as_posix()}" for number in range(1, count + 1)]


def read_classes(path: AnyPath, pixel_size_angstrom: float | None = None) -> ClassFile:
    """Read a stack, whatever its suffix, or a `model.star`, `class_averages.star` or `data.star`.

    `pixel_size_angstrom` replaces the file's own. Where there is neither, MissingVoxelSize is raised.
    """
    path = Path(path)
    if path.suffix.lower() == ".star":
        path.stat()
        with naming(path):
            return _read_star(path, pixel_size_angstrom)
    stack = open_voxels(path)
    with naming(path):
        classes = ClassAverages(stack.data, _pixel_nm(pixel_size_angstrom, _stated_angstrom(stack.voxel_size_nm)))
    return ClassFile(classes, image_names(path, len(classes)), [path])


def _stated_angstrom(voxel_size_nm: object) -> float | None:
    return None if voxel_size_nm is None else 10 * float(np.ravel(np.array(voxel_size_nm))[-1])


def _pixel_nm(*angstroms: float | None) -> float:
    for size in angstroms:
        if size is not None:
            return size / 10
    raise MissingVoxelSize(
        "it does not state its pixel size. Give --pixel-size-angstrom, or in napari fill in the field."
    )


def _read_star(path: Path, given_angstrom: float | None) -> ClassFile:
    tables = read_tables(path, _NAME_COLUMNS)
    found = [(table, column) for column in _NAME_COLUMNS for table in tables if column in table and len(table)]
    if not found:
        raise InputError("it lists no images. Give a 2D classification's model.star, class_averages.star or data.star.")
    table, column = found[0]
    if any(
        "rlnReferenceDimensionality" in other and (other["rlnReferenceDimensionality"] == 3).any() for other in tables
    ):
        raise InputError("it describes 3D maps. Give the model.star of a 2D classification.")
    images = _Images(path, table[column])
    stated = [
        numbers(other, [label]) for label in ("rlnImagePixelSize", "rlnPixelSize") for other in tables if label in other
    ]
    if given_angstrom is None and stated and stated[0].size and np.ptp(stated[0]) > 0.01 * stated[0].max():
        raise InputError("its optics groups differ in pixel size. Select one of them.")
    pixel_nm = _pixel_nm(
        given_angstrom, *(float(sizes.mean()) for sizes in stated if sizes.size), images.pixel_angstrom
    )

    content: ClassAverages | Particles
    if column == "rlnImageName" and "rlnDefocusU" in table:
        optics = next((other for other in tables if other is not table and "rlnOpticsGroup" in other), None)
        content = _particles(table, optics, images, pixel_nm)
    else:
        check_stack((len(table), images.size, images.size), pixel_nm)
        shares = numbers(table, ["rlnClassDistribution"])[:, 0] if "rlnClassDistribution" in table else None
        content = ClassAverages(images.read(np.arange(len(table))), pixel_nm, shares)
    return ClassFile(content, table[column].tolist(), [path, *images.files])


class _Images:
    """The images that names such as `000012@Class2D/job008/run_it025_classes.mrcs` stand for."""

    def __init__(self, star: Path, names: pd.Series) -> None:
        parts = names.astype(str).str.extract(r"^(?:0*(\d{1,9})@)?(.+)$")
        if parts[1].isna().any():
            raise InputError("a row has no image name. The file is truncated or damaged: copy it again.")
        self._slices = parts[0].fillna("1").astype(int).to_numpy() - 1
        self._stacks, stacks = pd.factorize(parts[1])
        self.files = [_find(star, name) for name in stacks]
        first = open_voxels(self.files[0])
        self.size, self.pixel_angstrom = first.data.shape[2], _stated_angstrom(first.voxel_size_nm)

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Stacks are opened as they are needed, since a project can have more of them than may be open at once."""
        images = np.empty((len(rows), self.size, self.size), np.float32)
        for stack in np.unique(self._stacks[rows]):
            here, data = self._stacks[rows] == stack, open_voxels(self.files[stack]).data
            slices = self._slices[rows[here]]
            if data.shape[1:] != images.shape[1:]:
                raise InputError(
                    f"the images in {self.files[stack]} are not all {self.size} pixels square. Extract them in one box."
                )
            for wrong in slices[(slices < 0) | (slices >= len(data))][:1]:
                raise InputError(
                    f"image {wrong + 1} is listed, but {self.files[stack]} holds 1 to {len(data)}. "
                    "Check that they belong together."
                )
            images[here] = data[slices]
        return images


def _find(star: Path, name: str) -> Path:
    """RELION counts paths from the project's folder, above the STAR file. A copied pair lies side by side."""
    for place in (*(folder / name for folder in star.absolute().parents), star.parent / Path(name).name, Path(name)):
        if place.is_file():
            return place
    raise InputError(f"{name}, which it lists, is not beside it, nor in a folder above it. Put that stack beside it.")


def _particles(table: pd.DataFrame, optics: pd.DataFrame | None, images: _Images, pixel_nm: float) -> Particles:
    if optics is not None and "rlnOpticsGroup" in table:
        table, optics = (
            each.assign(rlnOpticsGroup=numbers(each, ["rlnOpticsGroup"])[:, 0]) for each in (table, optics)
        )
        groups = optics.drop_duplicates("rlnOpticsGroup").set_index("rlnOpticsGroup")
        table = table.join(groups[groups.columns.difference(table.columns)], on="rlnOpticsGroup")
    needed = ["rlnClassNumber", "rlnAnglePsi", "rlnVoltage", "rlnSphericalAberration", "rlnAmplitudeContrast"]
    if missing := [label for label in needed if label not in table]:
        raise InputError(f"its particles have no {', '.join(missing)}. Give the data.star of a 2D classification.")

    def column(label: str, default: float | NDArray = 0.0) -> NDArray[np.float64]:
        return numbers(table, [label])[:, 0] if label in table else np.full(len(table), default)

    if column("rlnAngleTilt").any():
        raise InputError("its particles were aligned in 3D. Give the data.star of a 2D classification.")
    volts, contrast, defocus = 1000 * column("rlnVoltage"), column("rlnAmplitudeContrast"), column("rlnDefocusU")
    if (volts <= 0).any() or (contrast < 0).any() or (contrast > 1).any():
        raise InputError("rlnVoltage must be positive, and rlnAmplitudeContrast from 0 to 1. Correct them.")
    origins = [column(f"rlnOrigin{axis}Angst", 10 * pixel_nm * column(f"rlnOrigin{axis}")) for axis in "YX"]
    axes, lengths = _turns(column("rlnDefocusAngle")), np.column_stack([column("rlnDefocusV", defocus), defocus]) / 10
    return Particles(
        read=images.read,
        size=images.size,
        pixel_size_nm=pixel_nm,
        classes=column("rlnClassNumber").astype(np.intp),
        turns=_turns(column("rlnAnglePsi")),
        shifts_nm=-np.column_stack(origins) / 10,
        defocus_nm=axes.transpose(0, 2, 1) @ (lengths[:, :, None] * axes),
        wavelengths_nm=1.22643247 / np.sqrt(volts * (1 + 0.978466e-6 * volts)),
        aberrations_nm=1e6 * column("rlnSphericalAberration"),
        phases=np.arcsin(contrast) + np.radians(column("rlnPhaseShift")),
        phase_flipped=column("rlnCtfDataArePhaseFlipped") != 0,
    )


def _turns(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the yx matrices that bring the direction at this angle from x onto x."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.stack([cosine, -sine, sine, cosine], 1).reshape(-1, 2, 2)
