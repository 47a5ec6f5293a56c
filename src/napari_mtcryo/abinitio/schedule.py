"""The paper's two stages of Gibbs sampling."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_mtcryo.abinitio.deconvolution import deconvolve
from napari_mtcryo.abinitio.fitting import with_atoms
from napari_mtcryo.abinitio.gaussian import FILTER_MEAN, State, transfer
from napari_mtcryo.abinitio.gibbs import Mixture, Sampler
from napari_mtcryo.abinitio.prior import PositionPrior
from napari_mtcryo.abinitio.problem import Moment, Problem
from napari_mtcryo.abinitio.refine import MOST_SAMPLES
from napari_mtcryo.abinitio.rotations import Array, random_rotations

FIRST_SIZE, FIRST_ATOMS, ROUNDS, ROUND_STEPS = 32, 100, 25, 100
ATOMS, STEPS = 2000, 5000
_NO_HALO = np.array([-30.0, FILTER_MEAN[2]])
_REPORT_EVERY = 10  # steps


def quantise(images: NDArray, points: int) -> NDArray[np.int32]:
    """Return whole numbers in proportion to non-negative images, about `points` in each."""
    return np.rint(images * (points / (images.sum((1, 2), keepdims=True) + 1e-30))).astype(np.int32)


def _sampler(problem: Problem, size: int, halo: Array) -> Sampler:
    squared = (fft.fftfreq(size)[:, None] ** 2 + fft.rfftfreq(size) ** 2) * size**2
    images = deconvolve(problem.cut_out(problem.used, size), transfer(np.r_[-30, halo], squared)[0])
    prior = PositionPrior(problem.prior.spread * size, problem.prior.centres * size)
    return Sampler(quantise(images, problem.parameters.points), problem.group, prior, size / FIRST_SIZE, 0.1 * size)


def _mixture(state: State, size: int) -> Mixture:
    weights = np.exp(state.log_weights)
    weights = np.append(0.99 * weights / weights.sum(), 0.01)
    return Mixture(state.positions * size, weights, state.sigma * size, state.rotations, state.shifts * size)


def _state(mixture: Mixture, size: int) -> State:
    return replace(
        State.plain(mixture.positions / size, mixture.rotations),
        log_weights=np.log(mixture.weights[:-1] / mixture.weights[:-1].mean()),
        shifts=mixture.shifts / size,
        filter=np.r_[np.log(mixture.sigma / size), _NO_HALO],
    )


def _gain(sampler: Sampler, log_posterior: float) -> float:
    """Count the log-posterior from points that lie anywhere, so that it compares between the stages."""
    return log_posterior + float(sampler.counts.sum() * np.log(sampler.counts[0].size))


def initial_stage(problem: Problem, share: float) -> Generator[Moment, None, State]:
    """Alternate between updating a few large atoms, and updating the poses after a draw from the whole sphere."""
    rng, used, sampler = problem.rng, problem.used, _sampler(problem, FIRST_SIZE, _NO_HALO)
    mixture = _mixture(State.plain(problem.first_atoms(FIRST_ATOMS, rng), random_rotations(len(used), rng)), FIRST_SIZE)
    if problem.start is not None:
        mixture = sampler.draw_rotations_globally(mixture, rng)
    for step in range(total := 2 * ROUNDS * ROUND_STEPS):
        run, within = divmod(step, ROUND_STEPS)
        if run % 2 and not within:
            mixture = sampler.draw_rotations_globally(mixture, rng)
        mixture, log_posterior = sampler.step(mixture, rng, atoms=not run % 2, poses=bool(run % 2))
        if step % _REPORT_EVERY == 0:
            yield Moment(
                "Initial stage", share * step / total, _state(mixture, FIRST_SIZE), used, _gain(sampler, log_posterior)
            )
    return _state(mixture, FIRST_SIZE)


def refinement_stage(problem: Problem, state: State, atoms: int, steps: int, begin: float) -> Iterator[Moment]:
    """Sample everything with more atoms, at the images' own pixel size up to 64 across. Half the steps are burn-in."""
    size, used = int(np.clip(round(problem.particle.width), FIRST_SIZE, 64)), problem.used
    sampler = _sampler(problem, size, state.filter[1:])
    mixture = _mixture(with_atoms(state, atoms, problem.rng), size)
    thinning = max(steps // 2 // MOST_SAMPLES, 1)
    for step in range(1, steps + 1):
        mixture, log_posterior = sampler.step(mixture, problem.rng)
        kept = step > steps // 2 and step % thinning == 0
        if kept or step % _REPORT_EVERY == 0:
            yield Moment(
                "Gibbs sampling",
                begin + (1 - begin) * step / steps,
                _state(mixture, size),
                used,
                _gain(sampler, log_posterior),
                kept,
            )
