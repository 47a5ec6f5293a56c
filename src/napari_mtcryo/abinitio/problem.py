"""The classes as the methods see them, and what the methods report back."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio import prepare
from napari_mtcryo.abinitio.fit_map import fit_atoms
from napari_mtcryo.abinitio.gaussian import State
from napari_mtcryo.abinitio.parameters import InitialModelParameters
from napari_mtcryo.abinitio.prior import PositionPrior
from napari_mtcryo.abinitio.rotations import Array
from napari_mtcryo.core.classes import ClassAverages
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.symmetry import point_group
from napari_mtcryo.core.volume import Volume

FEWEST_CLASSES = 3
_LARGEST_BOX = 192  # larger images are shrunk to this first
_ATOM_SPREAD = 0.15  # of the round prior, as a fraction of the cut-out


class Moment(NamedTuple):
    """A state that a method has reached, with a pose for each class numbered in `used`.

    A sample of the ensemble has the number of its `chain`, and may have its `uncertainty.excess_variance`.
    """

    stage: str
    fraction: float
    state: State
    used: NDArray[np.intp]
    log_posterior: float
    chain: int | None = None
    excess: Array | None = None


class Start(NamedTuple):
    """How one search began and ended. `similarity` is the correlation of its map's detail with the best start's."""

    kind: str
    log_posterior: float
    likeness: float
    similarity: float
    agrees: bool


@dataclass(eq=False)
class Problem:
    """Images that may have been shrunk, and all that is known of them so far. Classes keep their numbers, from 0."""

    classes: ClassAverages
    parameters: InitialModelParameters
    start_map: Volume | None = None
    prior_map: Volume | None = None
    set_aside: dict[int, str] = field(default_factory=dict)
    likeness: dict[int, float] = field(default_factory=dict)
    ambiguous_deg: dict[int, float] = field(default_factory=dict)
    starts: list[Start] = field(default_factory=list)

    def __post_init__(self) -> None:
        step = max(self.classes.size / _LARGEST_BOX, 1.0)
        size = round(self.classes.size / step)
        self.pixel_size_nm, self.images = (
            self.classes.pixel_size_nm * step,
            np.zeros((len(self.classes), size, size), np.float32),
        )
        self.group, self.rng = point_group(self.parameters.symmetry), np.random.default_rng(self.parameters.seed)
        self._deviations = np.zeros(len(self.classes))
        for number in range(len(self.classes)):
            if number not in self.set_aside:
                self._take(number, step)
        self.locate()

    def _take(self, number: int, step: float) -> None:
        image, shares = np.asarray(self.classes.images[number], float), self.classes.shares
        if not np.isfinite(image).all():
            self.set_aside[number] = "not finite"
        elif np.ptp(image) == 0 or (shares is not None and shares[number] <= 0):
            self.set_aside[number] = "empty"
        else:
            self.images[number], self._deviations[number] = prepare.shrunk(image[None], step)[0], image.std()
            if self.parameters.set_aside_junk and prepare.is_noise(self.images[number]):
                self.set_aside[number] = "only noise"

    @property
    def used(self) -> NDArray[np.intp]:
        return np.array([number for number in range(len(self.classes)) if number not in self.set_aside], np.intp)

    @property
    def width_nm(self) -> float:
        return self.particle.width * self.pixel_size_nm

    def locate(self) -> None:
        """Find the particle in the classes still in use, and bring any given maps to its scale."""
        used, given = self.used, self.parameters
        if len(used) < FEWEST_CLASSES:
            reasons = " or ".join(sorted(set(self.set_aside.values())))
            rest = f" (the rest: {reasons})" if reasons else ""
            few = f"only {len(used)}" if len(used) else "none"
            raise InputError(
                f"{few} of the {len(self.classes)} classes can be used{rest}, "
                f"and a 3D map needs at least {FEWEST_CLASSES} different views. Give more classes."
            )
        diameter = given.diameter_angstrom and given.diameter_angstrom / 10 / self.pixel_size_nm
        if diameter and not 6 <= diameter <= 1.5 * self.images.shape[1]:
            raise InputError(
                f"a diameter of {given.diameter_angstrom:g} Å does not suit a box of "
                f"{10 * self.classes.size * self.classes.pixel_size_nm:g} Å. Check it and the pixel size."
            )
        found = prepare.locate(
            self.images[used], {"bright": 1, "dark": -1, None: None}[given.contrast], diameter, given.centre
        )
        centres = np.zeros((len(self.classes), 2))
        centres[used] = found.centres
        self.particle = prepare.Particle(found.sign, centres, found.diameter)
        self.prior, self.start = PositionPrior(_ATOM_SPREAD), None
        if self.prior_map is not None:
            self.start, sigma = self._atoms_of(self.prior_map, "The prior map")
            self.prior = PositionPrior(1.5 * sigma, self.start)
        if self.start_map is not None:
            self.start = self._atoms_of(self.start_map, "The starting map")[0]

    def _atoms_of(self, volume: Volume, name: str) -> tuple[Array, float]:
        atoms = fit_atoms(volume, 150, self.parameters.seed, name=name)
        positions = (atoms.positions_nm - atoms.weights @ atoms.positions_nm) / self.width_nm
        if not 0.04 < positions.std() < 0.35:
            raise InputError(
                f"{name} is about {10 * 20**0.5 * positions.std() * self.width_nm:.0f} Å across, "
                "and the particle in the classes "
                f"{10 * self.particle.diameter * self.pixel_size_nm:.0f} Å. Check the voxel size of both."
            )
        return positions, atoms.sigma_nm / self.width_nm

    def first_atoms(self, count: int, rng: np.random.Generator) -> Array:
        """Return one asymmetric unit of about `count` atoms, from the given map or else from the prior."""
        count = self.per_unit(count)
        return (
            0.8 * self.prior.draw(count, rng)
            if self.start is None
            else np.resize(rng.permutation(self.start), (count, 3))
        )

    def per_unit(self, count: int) -> int:
        return max(round(count / len(self.group)), 8)

    def cut_out(self, used: NDArray, size: int, widening: float = 1.0) -> NDArray[np.float32]:
        particle = prepare.Particle(self.particle.sign, self.particle.centres[used], widening * self.particle.diameter)
        images = prepare.cut_out(self.images[used], particle, size)
        deviations, masses = self._deviations[used], images.sum((1, 2), keepdims=True)
        if np.ptp(deviations) < 1e-3 * deviations.max() and masses.std() < 0.3 * masses.mean():
            # Each class was scaled to one standard deviation, as EMAN does. Projections have one mass instead.
            images /= np.clip(masses / np.median(masses), 0.7, 1.4)
        return images
