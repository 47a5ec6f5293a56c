"""An initial model: the ensemble, its mean and spread, and how far it can be trusted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio.problem import Start
from napari_mtcryo.abinitio.resample import resample
from napari_mtcryo.core.atoms import Poses, PseudoAtoms
from napari_mtcryo.core.volume import Volume

NOT_CHOSEN = "not chosen"


class Sample(NamedTuple):
    atoms: PseudoAtoms
    poses: Poses


@dataclass(frozen=True, eq=False)
class InitialModel:
    """Classes are numbered from 0. `poses`, the uncertainties and `pairs` have a row for each class in `used`.

    Nine in ten of the ensemble's poses lie within the uncertainties. `pairs` is (n, 2, s, s): each class, centred and
    bright, beside its reprojection. `likeness` is a class's correlation with a model that was fitted without it.
    `coverage` is the share of directions in Fourier space that the views reach. `doubts` say why it is not settled.
    """

    ensemble: list[Sample]
    used: NDArray[np.intp]
    poses: Poses
    uncertainty_deg: NDArray[np.float64]
    shift_uncertainty_angstrom: NDArray[np.float64]
    pairs: NDArray[np.float32]
    likeness: dict[int, float]
    set_aside: dict[int, str]
    starts: list[Start]
    coverage: float
    doubts: list[str]
    symmetry: str
    inverted: bool
    diameter_angstrom: float
    box: int
    pixel_size_angstrom: float
    mean: Volume  # of density a cubic nanometre, on an odd grid that just resolves the atoms
    spread: Volume

    @property
    def settled(self) -> bool:
        return not self.doubts

    @property
    def atoms(self) -> PseudoAtoms:
        """The last sample. Atoms trade places between samples, so there is no mean of them."""
        return self.ensemble[-1].atoms

    def summary(self) -> str:
        """Return the result in a few sentences. The doubts are not among them."""
        text = "A " if self.settled else "NOT SETTLED: a "
        text += f"model of {len(self.atoms):,} atoms from {len(self.used)} classes."
        if self.settled and len(self.ensemble) > 1:  # it counts only noise, which says little of a doubtful map
            text += f" Poses are typically uncertain by {np.median(self.uncertainty_deg):.1f}°."
        if self.starts:
            return f"{text} {sum(start.agrees for start in self.starts)} of {len(self.starts)} starts found this map."
        return f"{text} No second start confirms it."

    def notes(self) -> list[str]:
        """Return what was done to the classes. They are counted from 1 here."""
        notes = ["The protein is dark, so the classes were inverted."] * self.inverted
        offset = 10 * np.linalg.norm(self.poses.shifts_nm, axis=1).max()
        notes.append(
            f"The particle is about {self.diameter_angstrom:.0f} Å across, and up to {offset:.0f} Å off centre."
        )
        return notes + self.set_aside_notes()

    def set_aside_notes(self) -> list[str]:
        """Return a sentence for each reason that classes were set aside for."""
        notes = []
        for reason in sorted(set(self.set_aside.values()) - {NOT_CHOSEN}):
            numbers = [str(number + 1) for number, why in self.set_aside.items() if why == reason]
            notes.append(f"Set aside as {reason}: class{'es' * (len(numbers) > 1)} {', '.join(numbers)}.")
        return notes

    def captions(self) -> list[str]:
        """Return a short text for each of `pairs`."""
        return [
            f"Class {number + 1}" + f"  ±{angle:.1f}°" * bool(np.isfinite(angle))
            for number, angle in zip(self.used, self.uncertainty_deg)
        ]

    def map(self, box: int | None = None, pixel_size_angstrom: float | None = None) -> Volume:
        """Return the posterior mean, by default on the classes' grid. Its projections have their grey scale."""
        return self._on_grid(self.mean, box, pixel_size_angstrom)

    def spread_map(self, box: int | None = None, pixel_size_angstrom: float | None = None) -> Volume:
        """Return the standard deviation of the ensemble's maps."""
        volume = self._on_grid(self.spread, box, pixel_size_angstrom)
        np.maximum(volume.data, 0, out=volume.data)
        return volume

    def _on_grid(self, volume: Volume, box: int | None, pixel_size_angstrom: float | None) -> Volume:
        voxel_nm = (pixel_size_angstrom or self.pixel_size_angstrom) / 10
        box = box or grid_size(self.box, self.pixel_size_angstrom, pixel_size_angstrom)
        return Volume(resample(volume.data * voxel_nm, box, voxel_nm / volume.voxel_size_nm), voxel_nm)

    def mirrored(self) -> "InitialModel":
        """Return the other hand, which explains the images equally well."""
        mean, spread = (
            Volume(v.data[::-1, ::-1, ::-1], v.voxel_size_nm, v.origin_nm) for v in (self.mean, self.spread)
        )
        ensemble = [Sample(atoms.mirrored(), poses.mirrored()) for atoms, poses in self.ensemble]
        return replace(self, ensemble=ensemble, poses=self.poses.mirrored(), mean=mean, spread=spread)


def grid_size(box: int, pixel_size: float, new_pixel_size: float | None) -> int:
    """Return the box that spans the same width: the same one, or an even one for another pixel size."""
    return box if new_pixel_size in (None, pixel_size) else 2 * round(box * pixel_size / (new_pixel_size or 1) / 2)
