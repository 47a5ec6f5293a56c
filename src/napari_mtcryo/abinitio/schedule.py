"""The paper's two stages of Gibbs sampling."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_mtcryo.abinitio.deconvolution import deconvolve
from napari_mtcryo.abinitio.fitting import with_atoms
from napari_mtcryo.abinitio.gaussian import FILTER_MEAN, SHIFT_SPREAD, State, transfer
from napari_mtcryo.abinitio.gibbs import Mixture, Sampler
from napari_mtcryo.abinitio.prior import PositionPrior
from napari_mtcryo.abinitio.problem import Moment, Problem
from napari_mtcryo.abinitio.refine import MOST_SAMPLES
from napari_mtcryo.abinitio.rotations import Array, random_rotations

FIRST_SIZE, FIRST_ATOMS, ROUNDS, ROUND_STEPS = 32, 100, 25, 100
ATOMS, STEPS = 2000, 5000
_NO_HALO = np.array([-30.0, FILTER_MEAN[2]])
_SMOOTHNESS = 0.01  # as for a class of 1,000 particles
_REPORT_EVERY = 20  # steps


def quantise(images: NDArray, points: int) -> NDArray[np.int32]:
    """Return whole numbers in proportion to non-negative images, `points` in each.

    What rounding takes from one pixel goes to the next, so that faint arms of the particle keep their points.
    """
    passed = images.reshape(len(images), -1).cumsum(1, dtype=float)
    passed = np.rint(passed * points / (passed[:, -1:] + 1e-30))
    return np.diff(passed, prepend=0).reshape(images.shape).astype(np.int32)


def _sampler(problem: Problem, scale: int, size: int, halo: Array) -> Sampler:
    """Return the sampler for images of `size` pixels, of which the usual cut-out would span `scale`."""
    squared = (fft.fftfreq(size)[:, None] ** 2 + fft.rfftfreq(size) ** 2) * scale**2
    images = problem.cut_out(problem.used, size, size / scale)
    counts = quantise(
        deconvolve(images, transfer(np.r_[-30, halo], squared)[0], _SMOOTHNESS), problem.parameters.points
    )
    prior = PositionPrior(problem.prior.spread * scale, problem.prior.centres * scale)
    return Sampler(counts, problem.group, prior, scale / FIRST_SIZE, SHIFT_SPREAD * scale)


def _mixture(state: State, scale: int) -> Mixture:
    weights = np.exp(state.log_weights)
    weights = np.append(0.99 * weights / weights.sum(), 0.01)
    return Mixture(state.positions * scale, weights, state.sigma * scale, state.rotations, state.shifts * scale)


def _state(mixture: Mixture, scale: int) -> State:
    return replace(
        State.plain(mixture.positions / scale, mixture.rotations),
        log_weights=np.log(mixture.weights[:-1] / mixture.weights[:-1].mean()),
        shifts=mixture.shifts / scale,
        filter=np.r_[np.log(mixture.sigma / scale), _NO_HALO],
    )


def _gain(sampler: Sampler, log_posterior: float) -> float:
    """Count the log-posterior from points that lie anywhere, so that it compares between the stages."""
    return log_posterior + float(sampler.counts.sum() * np.log(sampler.counts[0].size))


def initial_stage(problem: Problem, share: float) -> Generator[Moment, None, State]:
    """Alternate between updating a few large atoms, and updating the poses after a draw from the whole sphere."""
    rng, used, sampler = problem.rng, problem.used, _sampler(problem, FIRST_SIZE, FIRST_SIZE, _NO_HALO)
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
    """Sample everything with more atoms, on finer pixels. Half the steps are burn-in."""
    scale, used = int(np.clip(round(problem.particle.width), FIRST_SIZE, 50)), problem.used
    # These images are wider, since a faint arm that the mask cuts in some views would bias their rotations.
    sampler = _sampler(problem, scale, round(1.28 * scale), state.filter[1:])
    mixture = _mixture(with_atoms(state, atoms, problem.rng), scale)
    thinning = max(steps // 2 // MOST_SAMPLES, 1)
    for step in range(1, steps + 1):
        mixture, log_posterior = sampler.step(mixture, problem.rng)
        kept = step > steps // 2 and step % thinning == 0
        if kept or step % _REPORT_EVERY == 0:
            yield Moment(
                "Gibbs sampling",
                begin + (1 - begin) * step / steps,
                _state(mixture, scale),
                used,
                _gain(sampler, log_posterior),
                0 if kept else None,
            )
