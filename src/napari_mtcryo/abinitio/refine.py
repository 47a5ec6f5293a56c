"""From the best start to an ensemble, under Gaussian noise."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio import langevin
from napari_mtcryo.abinitio.fitting import Fit, atoms_by_rule, descend, revisit, settle, with_atoms, with_gains
from napari_mtcryo.abinitio.gaussian import BAND, State
from napari_mtcryo.abinitio.matching import place
from napari_mtcryo.abinitio.prepare import ring_power
from napari_mtcryo.abinitio.problem import Moment, Problem
from napari_mtcryo.abinitio.search import SIZE, junk_among, posterior_of
from napari_mtcryo.core.parallel import in_threads

STEPS, FEWEST_ATOMS, MOST_ATOMS, MOST_SAMPLES = 1600, 250, 1500, 50
_CHAINS = 2  # the same on every computer, so that a seed gives one result
_VIEWS = 1200


def working_size(problem: Problem, used: NDArray) -> int:
    """Return the smallest cut-out, in pixels, that holds all the rings with signal, up to 48."""
    power = ring_power(problem.cut_out(used[:100], 72), max(min(int(0.47 * problem.particle.width), 32), 4))
    last = np.flatnonzero(power > 1.5 * power[-3:].mean()).max(initial=0) + 1
    return int(np.clip(8 * np.ceil(last / BAND / 8), SIZE, 48))


def polish(problem: Problem, state: State, posed: NDArray, begin: float, end: float) -> Generator[Moment, None, Fit]:
    """Return the fit of more atoms, on a finer grid, to all classes but the junk."""
    rng, used, size = problem.rng, problem.used, working_size(problem, posed)
    whole, known = posterior_of(problem, used, size), np.isin(used, posed)
    # Few classes cannot fix many atoms: each of an atom's four numbers should rest on ten Fourier coefficients.
    supported = int(len(used) * whole.spectrum.by_ring.sum() / 40)
    count = max(min(atoms_by_rule(state, size), supported) * len(problem.group), FEWEST_ATOMS)
    count = problem.per_unit(problem.parameters.atoms or min(count, MOST_ATOMS))
    state = with_gains(whole.of_images(known), with_atoms(state, count, rng))
    fit = settle(whole.of_images(known).with_noise(state)[0], state, 2)
    yield Moment("Refining", (begin + end) / 2, fit.state, posed, fit.score)

    whole, state = (
        replace(whole, ring_precision=fit.posterior.ring_precision),
        fit.state.of_images(np.zeros(len(used), int)),
    )
    if len(rest := np.flatnonzero(~known)):
        others, part = whole.of_images(rest), replace(state.of_images(rest), shifts=np.zeros((len(rest), 2)))
        state = state.with_images(
            rest, descend(others, place(others, part, np.arange(len(rest)), _VIEWS, rng), 15, "poses")
        )
    fit, likeness = revisit(Fit.of(whole, state.with_images(known, fit.state)), 4, _VIEWS, rng)
    junk = junk_among(likeness) & problem.parameters.set_aside_junk
    problem.likeness |= dict(zip(used.tolist(), likeness.tolist()))
    problem.set_aside |= dict.fromkeys(used[junk].tolist(), "junk")
    fit = settle(fit.posterior.of_images(~junk), fit.state.of_images(~junk), 1)
    yield Moment("Refining", end, fit.state, problem.used, fit.score)
    return fit


def sample(problem: Problem, fit: Fit, begin: float) -> Iterator[Moment]:
    """Run the chains side by side. The first quarter of each is its warm-up."""
    blocks = max((problem.parameters.steps or STEPS) // langevin.BLOCK // _CHAINS, 2)
    warm_up, used = max(blocks // 4, 1), problem.used
    thinning = -((warm_up - blocks) * _CHAINS // MOST_SAMPLES)
    chains = [langevin.chain(fit, warm_up, rng) for rng in problem.rng.spawn(_CHAINS)]
    for block in range(blocks):
        for fit in list(in_threads(next, chains)):
            kept = block >= warm_up and (block - warm_up) % thinning == 0
            yield Moment("Sampling", begin + (1 - begin) * (block + 1) / blocks, fit.state, used, fit.score, kept)
