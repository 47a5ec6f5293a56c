"""The posterior of atoms and poses when images are filtered projections plus Gaussian noise of any radial spectrum.

Lengths are fractions of the cut-outs' width, so that a state can be carried from one resolution to the next.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import expit

from napari_mtcryo.abinitio import splat
from napari_mtcryo.abinitio.prepare import soft_mask
from napari_mtcryo.abinitio.prior import PositionPrior
from napari_mtcryo.abinitio.rotations import Array
from napari_mtcryo.core.atoms import PseudoAtoms
from napari_mtcryo.core.symmetry import copies

BAND = 0.4  # cycles a pixel, beyond which the splines alias
WEIGHT_SHAPE = 4.0  # of the gamma prior on each weight
# Normal priors on the logarithm of the atoms' size, the logit of the halo's depth and the logarithm of its width.
FILTER_MEAN, FILTER_SPREAD = np.array([np.log(0.03), -2.0, np.log(0.12)]), np.array([0.7, 2.0, 0.4])
SHIFT_SPREAD, GAIN_SPREAD = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class State:
    """One asymmetric unit of atoms, a pose and a gain for each image, and the filter's three numbers."""

    positions: Array
    log_weights: Array
    rotations: Array
    shifts: Array
    log_gains: Array
    filter: Array

    @classmethod
    def plain(cls, positions: Array, rotations: Array) -> "State":
        """Return equal atoms of the expected size, and no shifts."""
        count = len(rotations)
        return cls(positions, np.zeros(len(positions)), rotations, np.zeros((count, 2)), np.zeros(count), FILTER_MEAN)

    @property
    def sigma(self) -> float:
        return float(np.exp(self.filter[0]))

    @property
    def halo(self) -> float:
        """The share of the lowest frequencies that the images lack."""
        return float(expit(self.filter[1]))

    def atoms(self, group: Array, width_nm: float = 1.0) -> PseudoAtoms:
        """Return all symmetry mates, with weights that add up to one, for cut-outs of this width."""
        weights = np.tile(np.exp(self.log_weights), len(group))
        return PseudoAtoms(copies(self.positions, group) * width_nm, weights / weights.sum(), self.sigma * width_nm)

    def of_images(self, chosen: NDArray) -> "State":
        return replace(
            self, rotations=self.rotations[chosen], shifts=self.shifts[chosen], log_gains=self.log_gains[chosen]
        )

    def with_images(self, chosen: NDArray, part: "State") -> "State":
        """Return `part`, which holds only the chosen images, with this state's poses for the others."""
        rotations, shifts, log_gains = self.rotations.copy(), self.shifts.copy(), self.log_gains.copy()
        rotations[chosen], shifts[chosen], log_gains[chosen] = part.rotations, part.shifts, part.log_gains
        return replace(part, rotations=rotations, shifts=shifts, log_gains=log_gains)


class Spectrum:
    """The layout of a square image's half spectrum, flattened to real numbers. Frequencies are cycles an image."""

    def __init__(self, size: int, limit: int) -> None:
        self.size, self.limit = size, limit
        y, x = np.meshgrid(fft.fftfreq(size, 1 / size), fft.rfftfreq(size, 1 / size), indexing="ij")
        y, x = np.repeat(y.ravel(), 2), np.repeat(x.ravel(), 2)
        self.squared = (y**2 + x**2).astype(np.float32)
        ring = np.rint(np.hypot(y, x)).astype(int)
        used = (ring >= 1) & (ring <= limit)
        self.ring = np.clip(ring, 1, limit) - 1
        self.copies = np.repeat(np.float32(1), len(x)) + (x > 0)  # the other half of the spectrum mirrors these
        self.counts = used * self.copies / 2
        self.by_ring = (np.eye(limit)[self.ring] * self.counts[:, None]).astype(np.float32)
        self.centred = ((-1.0) ** (y + x) * (np.arange(len(x)) % 2 == 0)).astype(np.float32)  # a point in the middle
        self.unspline = (used / (np.sinc(y / size) * np.sinc(x / size)) ** 4).astype(np.float32)

    def of(self, images: NDArray) -> NDArray[np.float32]:
        return fft.rfft2(images).view(np.float32).reshape(len(images), -1)

    def without_round_part(self, spectra: NDArray) -> NDArray[np.float32]:
        means = (spectra * self.centred) @ self.by_ring / (self.centred**2 @ self.by_ring)
        return spectra - means[:, self.ring] * self.centred

    def adjoint(self, spectra: NDArray) -> NDArray[np.float32]:
        halves = (spectra / self.copies).view(np.complex64).reshape(len(spectra), self.size, -1)
        return fft.irfft2(halves, (self.size, self.size), norm="forward", overwrite_x=True)


spectrum_of = cache(Spectrum)


def transfer(filter: Array, squared: NDArray) -> NDArray[np.float32]:
    """Return (4, m): a Gaussian less a broad halo at these squared frequencies, and its derivatives by `filter`."""
    sigma, depth, width = float(np.exp(filter[0])), float(expit(filter[1])), float(np.exp(filter[2]))
    narrow, broad = squared * (2 * (np.pi * sigma) ** 2), squared * (2 * (np.pi * width) ** 2)
    atom, halo = np.exp(-np.minimum(narrow, 12)), depth * np.exp(-np.minimum(broad, 20))
    value, lost = atom * (1 - halo), atom * halo
    return np.array([value, -2 * narrow * value * (narrow < 12), (depth - 1) * lost, 2 * broad * lost], np.float32)


def surprise_of(
    places: PositionPrior, positions: Array, log_weights: Array, shifts: Array, log_gains: Array, filter: Array
) -> tuple[float, list[Array]]:
    """Return the negative log-prior, and its derivatives by each of the arrays."""
    energy, by_place = places(positions)
    excess, gains, offset = np.expm1(log_weights), log_gains - log_gains.mean(), (filter - FILTER_MEAN) / FILTER_SPREAD
    energy += WEIGHT_SHAPE * (excess - log_weights).sum()
    energy += (np.vdot(shifts, shifts) / SHIFT_SPREAD**2 + gains @ gains / GAIN_SPREAD**2 + offset @ offset) / 2
    return energy, [
        by_place,
        WEIGHT_SHAPE * excess,
        shifts / SHIFT_SPREAD**2,
        gains / GAIN_SPREAD**2,
        offset / FILTER_SPREAD,
    ]


@dataclass(frozen=True, eq=False)
class Posterior:
    """Images at one resolution and their noise. A coefficient's precision is its ring's times its image's trust."""

    images: NDArray[np.float32]
    spectrum: Spectrum
    data: NDArray[np.float32]
    group: Array
    prior: PositionPrior
    ring_precision: Array
    trust: Array

    @classmethod
    def of(cls, images: NDArray, limit: int, group: Array, prior: PositionPrior) -> "Posterior":
        """Begin by taking all that differs between the images for noise."""
        spectrum = spectrum_of(images.shape[1], min(limit, int(BAND * images.shape[1])))
        data = spectrum.of(images)
        power = (data.var(0) + 1e-3 * (data**2).mean(0)) @ spectrum.by_ring / spectrum.by_ring.sum(0)
        return cls(images, spectrum, data, group, prior, 1 / power, np.ones(len(images)))

    def of_images(self, chosen: NDArray) -> "Posterior":
        return replace(self, images=self.images[chosen], data=self.data[chosen], trust=self.trust[chosen])

    @property
    def precision(self) -> NDArray[np.float32]:
        return (self.ring_precision[self.spectrum.ring] * self.spectrum.counts).astype(np.float32)

    def atoms(self, positions: Array, log_weights: Array) -> NDArray[np.float32]:
        """Return the rows z, y, x (in pixels) and weight of all symmetry mates. Typical weights add up to one."""
        rows = np.empty((4, len(self.group), len(positions)), np.float32)
        rows[:3] = copies(positions * self.spectrum.size, self.group).T.reshape(rows[:3].shape)
        rows[3] = np.exp(log_weights) / rows[3].size
        return rows.reshape(4, -1)

    def projections(self, state: State) -> NDArray[np.float32]:
        """Return the spectra of the atoms as points, before filter and gains."""
        size, atoms = self.spectrum.size, self.atoms(state.positions, state.log_weights)
        return self.spectrum.of(splat.splat(atoms, state.rotations, state.shifts * size, size)) * self.spectrum.unspline

    def predicted(self, state: State) -> NDArray[np.float32]:
        gains = np.exp(state.log_gains, dtype=np.float32)[:, None]
        return self.projections(state) * transfer(state.filter, self.spectrum.squared)[0] * gains

    def misfits(self, state: State) -> NDArray[np.float32]:
        """Return each image's weighted sum of squared residuals."""
        return (self.predicted(state) - self.data) ** 2 @ self.precision

    def whitened(self, spectra: NDArray) -> NDArray[np.float32]:
        """Return (n, size, size) images of the spectra, scaled so that the assumed noise would be white and of one."""
        spectrum = self.spectrum
        precision = np.outer(self.trust, self.ring_precision[spectrum.ring] * (spectrum.counts > 0))
        return spectrum.adjoint((spectra * spectrum.copies * np.sqrt(precision / 2) / spectrum.size).astype(np.float32))

    def likeness(self, state: State) -> Array:
        """Return each image's correlation with its prediction, in the detail that a round blob would lack."""
        spectrum, precision = self.spectrum, self.precision
        a, b = (spectrum.without_round_part(spectra) for spectra in (self.predicted(state), self.data))
        # Rings count as far as the atoms can show them, which leaves out those that hold only noise.
        weights = precision * transfer(state.filter * [1, 0, 1] - [0, 30, 0], spectrum.squared)[0]
        return (a * b) @ weights / np.sqrt((a**2 @ weights) * (b**2 @ weights) + 1e-30)

    def with_noise(self, state: State, rng: np.random.Generator | None = None) -> tuple["Posterior", float]:
        """Return this with the noise that the residuals show, or a draw of it, and the log-posterior there.

        That is counted from the likelihood of the images as pure noise, so that it compares between resolutions.
        """
        # The mask has removed the noise around the particle, and left that on it as it was.
        covered = float((soft_mask(self.spectrum.size) ** 2).mean())
        squares = (self.predicted(state) - self.data) ** 2 @ self.spectrum.by_ring / covered
        power = self.data**2 @ self.spectrum.by_ring / covered
        squares = squares + 1e-6 * power
        counts, trust = self.spectrum.by_ring.sum(0).astype(float), self.trust
        draw = (lambda count: count) if rng is None else (lambda count: rng.chisquare(count * covered) / covered)
        for _ in range(2):
            rings = draw(counts * len(trust)) / (trust @ squares)
            trust = draw(np.full(len(trust), counts.sum())) / (squares @ rings)
            trust = np.minimum(trust / np.median(trust), 2.0)  # no image may take the atoms for itself
        rings = draw(counts * len(trust)) / (trust @ squares)
        precision = np.outer(trust, rings)
        gained = counts * (1 + np.log(precision * power.mean(0) / counts)) - precision * squares
        surprise, _ = surprise_of(
            self.prior, state.positions, state.log_weights, state.shifts, state.log_gains, state.filter
        )
        return replace(self, ring_precision=rings, trust=trust), float(0.5 * covered * gained.sum() - surprise)
