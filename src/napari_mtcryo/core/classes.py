"""Class averages, and the raw particles that they are made from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError

BOX_RANGE, PIXEL_RANGE_NM = (16, limits.BOX.most), (0.02, 10.0)


def check_stack(shape: tuple[int, ...], pixel_size_nm: float) -> None:
    """Raise unless images of this (n, size, size) shape and pixel size can be class averages."""
    if len(shape) != 3 or shape[1] != shape[2]:
        raise InputError(f"class averages are a stack of square images, but this has the shape {shape}.")
    if not BOX_RANGE[0] <= shape[1] <= BOX_RANGE[1]:
        raise InputError(
            f"the images are {shape[1]} pixels wide. Rescale them to between {BOX_RANGE[0]} and {BOX_RANGE[1]}."
        )
    limits.CLASSES.check(shape[0])
    if not PIXEL_RANGE_NM[0] <= pixel_size_nm <= PIXEL_RANGE_NM[1]:
        raise InputError(f"a pixel size of {10 * pixel_size_nm:g} Å cannot be meant. Give --pixel-size-angstrom.")


@dataclass(frozen=True, eq=False)
class ClassAverages:
    """(n, size, size) images. `shares`, where known, is the fraction of the particles in each class."""

    images: NDArray
    pixel_size_nm: float
    shares: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        check_stack(self.images.shape, self.pixel_size_nm)

    def __len__(self) -> int:
        return len(self.images)

    @property
    def size(self) -> int:
        return self.images.shape[1]


@dataclass(frozen=True, eq=False)
class Particles:
    """Raw images that are classified and aligned in 2D. Every array has a row for each particle.

    `read(rows)` returns their images, and `classes` count from 1.
    The yx point `r` of its class lies in a particle at `turns @ r + shifts_nm`.
    `defocus_nm` is the (2, 2) yx matrix whose quadratic form gives the underfocus in each direction.
    `phases` is what amplitude contrast and a phase plate add, in radians.
    """

    read: Callable[[NDArray[np.intp]], NDArray[np.float32]]
    size: int
    pixel_size_nm: float
    classes: NDArray[np.intp]
    turns: NDArray[np.float64]
    shifts_nm: NDArray[np.float64]
    defocus_nm: NDArray[np.float64]
    wavelengths_nm: NDArray[np.float64]
    aberrations_nm: NDArray[np.float64]
    phases: NDArray[np.float64]
    phase_flipped: NDArray[np.bool_]

    def __post_init__(self) -> None:
        most = limits.CLASSES.most
        for wrong in self.classes[(self.classes < 1) | (self.classes > most)][:1]:
            raise InputError(f"a particle is in class {wrong}, but classes are numbered 1 to {most} at most.")
        check_stack((self.classes.max(), self.size, self.size), self.pixel_size_nm)

    def __len__(self) -> int:
        return len(self.classes)
