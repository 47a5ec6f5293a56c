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
    """One draw from the posterior: the atoms, and a pose for each class that was used."""

    atoms: PseudoAtoms
    poses: Poses


@dataclass(frozen=True, eq=False)
class InitialModel:
    """The result of `initial_model`. Classes are numbered from 0, and arrays have a row for each class in `used`."""

    ensemble: list[Sample]
    """Up to about 50 samples, all in one frame."""
    used: NDArray[np.intp]
    """The numbers of the classes that the map was built from."""
    poses: Poses
    """The mean of the samples' poses."""
    uncertainty_deg: NDArray[np.float64]
    """The angle within which each true rotation lies, nine times in ten. It is NaN if the run ended before sampling."""
    shift_uncertainty_angstrom: NDArray[np.float64]
    """The same for each shift."""
    ambiguous: list[int]
    """Classes that the starts see in different views of the same map. Their `uncertainty_deg` spans those views."""
    pairs: NDArray[np.float32]
    """(n, 2, s, s): each class, centred and bright, beside its reprojection."""
    likeness: dict[int, float]
    """Each class's correlation, in its detail, with a model that was fitted without it."""
    set_aside: dict[int, str]
    """The reason for each class that was not used."""
    starts: list[Start]
    """The searches, the best first."""
    coverage: float
    """The share of directions in Fourier space that the views reach."""
    doubts: list[str]
    """Sentences on why the map is not settled, and what to do."""
    symmetry: str
    """The point group that was imposed."""
    inverted: bool
    """Whether the protein was dark in the classes."""
    diameter_angstrom: float
    """The particle's, as given or found."""
    box: int
    """The classes' width in pixels."""
    pixel_size_angstrom: float
    """The classes'."""
    mean: Volume
    """The mean density in a cubic nanometre, on an odd grid that just resolves the atoms. `map` resamples it."""
    spread: Volume
    """The standard deviation of the samples' densities, on the same grid."""

    @property
    def settled(self) -> bool:
        """Whether there is no reason to doubt the map."""
        return not self.doubts

    @property
    def atoms(self) -> PseudoAtoms:
        """The last sample. Atoms trade places between samples, so there is no mean of them."""
        return self.ensemble[-1].atoms

    def summary(self) -> str:
        """Return the result in a few sentences. The doubts are not among them."""
        text = "A " if self.settled else "NOT SETTLED: a "
        text += f"model of {len(self.atoms):,} atoms from {len(self.used)} classes."
        if 4 * len(self.ambiguous) > len(self.used):
            text += f" {len(self.ambiguous)} of them fit more than one view."
        elif self.settled and len(self.ensemble) > 1:  # it holds only if the map is right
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
        if 4 * len(self.ambiguous) > len(self.used):
            notes.append(
                f"The starts agree on the map, but see {len(self.ambiguous)} classes in different views. "
                f"The particle may have more symmetry than {self.symmetry}: if so, give it for a better map."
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
