"""Joubert and Habeck's Gibbs sampler: images are histograms of points, drawn from projected atoms.

Lengths are in pixels, from the pixel `size // 2`. Points are never stored, only their sums for each image and atom.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio import splat
from napari_mtcryo.abinitio.assignments import assign
from napari_mtcryo.abinitio.matrix_fisher import draw_rotations
from napari_mtcryo.abinitio.prior import PositionPrior
from napari_mtcryo.abinitio.rotations import Array, random_rotations
from napari_mtcryo.core.parallel import cores, in_threads
from napari_mtcryo.core.symmetry import copies

F = np.float32


@dataclass(frozen=True, eq=False)
class Mixture:
    """One asymmetric unit of atoms, and the poses. The weights add up to one; the last is the background's."""

    positions: Array
    weights: Array
    sigma: float
    rotations: Array
    shifts: Array


@dataclass(frozen=True, eq=False)
class Points:
    """For each image and symmetry mate of an atom: (n, k) its number of points, and (n, 3, k) their sum.

    Sums are in the image's frame. `squares` is the sum of all squared distances between the points and their atoms.
    """

    numbers: NDArray[np.float32]
    sums: NDArray[np.float32]
    squares: float
    strays: float
    log_likelihood: float

    @cached_property
    def totals(self) -> NDArray[np.float32]:
        """Each mate's number of points in all images."""
        return np.ones(len(self.numbers), F) @ self.numbers


@dataclass(frozen=True, eq=False)
class Sampler:
    """The (n, size, size) counts, the priors, and a method for each conditional distribution."""

    counts: NDArray[np.int32]
    group: Array
    prior: PositionPrior
    expected_sigma: float
    shift_spread: float
    precision_shape: float = 10.0
    weight_shape: float = 1000.0
    background_shape: float = 1.0

    def step(
        self, mixture: Mixture, rng: np.random.Generator, atoms: bool = True, poses: bool = True
    ) -> tuple[Mixture, float]:
        """Return the next state, and the log-posterior of this one."""
        points = self.draw_points(mixture, rng)
        log_posterior = points.log_likelihood + self.log_prior(mixture)
        if atoms:
            mixture = replace(mixture, weights=self.draw_weights(points, rng), sigma=self.draw_sigma(points, rng))
            mixture = replace(mixture, positions=self.draw_positions(mixture, points, rng))
        if poses:
            mixture = replace(mixture, rotations=self.draw_rotations(mixture, points, rng))
            mixture = replace(mixture, shifts=self.draw_shifts(mixture, points, rng))
        return mixture, log_posterior

    def log_prior(self, mixture: Mixture) -> float:
        shape, ratio, atoms = self.precision_shape, (self.expected_sigma / mixture.sigma) ** 2, mixture.weights[:-1]
        weights = (self.weight_shape - 1) * np.log(atoms * len(atoms)).sum() + (self.background_shape - 1) * np.log(
            mixture.weights[-1]
        )
        shifts = np.vdot(mixture.shifts, mixture.shifts) / (2 * self.shift_spread**2)
        return float(weights + (shape - 1) * np.log(ratio) - shape * ratio - shifts - self.prior(mixture.positions)[0])

    def _mates(self, mixture: Mixture) -> NDArray[np.float32]:
        return copies(mixture.positions, self.group).astype(F)

    def _mate_weights(self, mixture: Mixture) -> NDArray[np.float32]:
        return np.tile(mixture.weights[:-1] / len(self.group), len(self.group)).astype(F)

    def draw_points(self, mixture: Mixture, rng: np.random.Generator) -> Points:
        """Draw each point's atom, and then its missing depth."""
        images, size, weights = len(self.counts), self.counts.shape[1], self._mate_weights(mixture)
        stray, positions, placing = (
            mixture.weights[-1] / size**2,
            np.ones((4, len(weights)), F),
            np.zeros((images, 3, 4), F),
        )
        positions[:3], placing[..., :3], placing[:, 1:, 3] = (
            self._mates(mixture).T,
            mixture.rotations,
            mixture.shifts + size // 2,
        )
        sums, numbers = np.empty((images, 3, len(weights)), F), np.empty((images, len(weights)), F)

        def draw(chosen: slice, seed: int) -> tuple[float, float, float]:
            own, counts = np.random.Generator(np.random.SFC64(seed)), self.counts[chosen]
            seen = (placing[chosen].reshape(-1, 4) @ positions).reshape(len(counts), 3, -1)
            bits = own.bit_generator.random_raw((len(counts), self._totals.max() // 2 + 5)).view(np.uint32)
            normals = own.standard_normal(dtype=F, out=numbers[chosen])
            likelihood, squares, assigned, freedom = assign(
                counts, seen, weights, mixture.sigma, stray, bits, normals, sums[chosen]
            )
            return likelihood, squares + mixture.sigma**2 * 2 * own.gamma(freedom / 2), assigned

        seeds = rng.integers(2**63, size=len(self._batches)).tolist()
        mine = -(-len(seeds) // cores())
        others = self._pool.map(draw, self._batches[mine:], seeds[mine:])
        likelihood, squares, assigned = np.sum([*map(draw, self._batches[:mine], seeds), *others], 0)
        return Points(numbers, sums, squares, self._totals.sum() - assigned, likelihood)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """Threads that last as long as the sampler, since a step is too short to start them anew."""
        return ThreadPoolExecutor(max(cores() - 1, 1))

    @cached_property
    def _totals(self) -> NDArray:
        return self.counts.sum((1, 2))

    @cached_property
    def _batches(self) -> list[slice]:
        """The images that share a stream of random numbers, whatever the number of cores."""
        ends = np.linspace(0, len(self.counts), 2 if len(self.counts) < 8 else 3 + 2 * min(len(self.counts) // 32, 7))
        return [slice(*pair) for pair in pairwise(ends.astype(int).tolist())]

    def _folded(self, points: Points) -> Array:
        return points.totals.reshape(len(self.group), -1).sum(0, dtype=float)

    def draw_weights(self, points: Points, rng: np.random.Generator) -> Array:
        return rng.dirichlet(np.append(self._folded(points) + self.weight_shape, points.strays + self.background_shape))

    def draw_sigma(self, points: Points, rng: np.random.Generator) -> float:
        shape = self.precision_shape + 1.5 * self._folded(points).sum()
        return float(rng.gamma(shape) / (self.precision_shape * self.expected_sigma**2 + points.squares / 2)) ** -0.5

    def draw_positions(self, mixture: Mixture, points: Points, rng: np.random.Generator) -> Array:
        returned = mixture.rotations.reshape(-1, 3).T.astype(F) @ points.sums.reshape(-1, points.sums.shape[2])
        returned -= (mixture.shifts[:, None] @ mixture.rotations[:, 1:])[:, 0].T.astype(F) @ points.numbers
        returned = self.group.reshape(-1, 3).T @ returned.reshape(3, len(self.group), -1).swapaxes(0, 1).reshape(
            3 * len(self.group), -1
        )
        precision = self._folded(points) / mixture.sigma**2 + self.prior.curvature
        pull = returned / mixture.sigma**2 + self.prior.curvature * self.prior.draw_centres(mixture.positions, rng).T
        return (pull / precision + rng.standard_normal(pull.shape) / np.sqrt(precision)).T

    def draw_rotations(self, mixture: Mixture, points: Points, rng: np.random.Generator) -> Array:
        positions = self._mates(mixture)
        matrices = (points.sums.reshape(-1, len(positions)) @ positions).reshape(-1, 3, 3).astype(float)
        matrices[:, 1:] -= mixture.shifts[:, :, None] * (points.numbers @ positions)[:, None]
        return draw_rotations(matrices / mixture.sigma**2, rng)

    def draw_shifts(self, mixture: Mixture, points: Points, rng: np.random.Generator) -> Array:
        atoms = points.numbers @ self._mates(mixture)
        left = points.sums[:, 1:].sum(2) - (mixture.rotations[:, 1:] @ atoms[:, :, None])[..., 0]
        precision = points.numbers.sum(1, keepdims=True) / mixture.sigma**2 + self.shift_spread**-2
        return left / mixture.sigma**2 / precision + rng.normal(size=left.shape) / np.sqrt(precision)

    def log_likelihoods(self, mixture: Mixture, rotations: Array) -> NDArray[np.float32]:
        """Return (n, m): the log-likelihood of each image, at its present shift, in each of m rotations."""
        size = self.counts.shape[1]
        apart = np.arange(size) - np.arange(size)[:, None]
        # Cubic splines have a variance of a third. The rest of the atom's size is a blur.
        variance = max(mixture.sigma**2 - 1 / 3, 0.05)
        blur = np.exp(-np.minimum(apart**2 / (2 * variance), 25))
        blur = (blur / blur[size // 2].sum()).astype(F)
        moves = np.maximum(1 - np.abs(apart - mixture.shifts[:, :, None, None]), 0)
        centred = (moves[:, 0] @ self.counts @ moves[:, 1].transpose(0, 2, 1)).reshape(len(moves), -1).astype(F)
        atoms = np.ascontiguousarray(np.vstack([self._mates(mixture).T, self._mate_weights(mixture)]), F)

        def some(chosen: Array) -> NDArray:
            images = blur @ splat.splat(atoms, chosen, np.zeros((len(chosen), 2)), size) @ blur
            return centred @ np.log(images.reshape(len(chosen), -1) + F(mixture.weights[-1] / size**2)).T

        return np.hstack(list(in_threads(some, np.array_split(rotations, len(rotations) // 250 + 1))))

    def draw_rotations_globally(self, mixture: Mixture, rng: np.random.Generator, count: int = 10_000) -> Mixture:
        """Draw each rotation from its conditional, the points left out, as `count` random rotations approximate it."""
        rotations = random_rotations(count, rng)
        scores = self.log_likelihoods(mixture, rotations)
        return replace(mixture, rotations=rotations[(scores + rng.gumbel(size=scores.shape)).argmax(1)])
