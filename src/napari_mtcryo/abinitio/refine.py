"""From the best start to an ensemble, under Gaussian noise."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio import langevin
from napari_mtcryo.abinitio.fitting import Fit, atoms_by_rule, descend, revisit, settle, with_atoms, with_gains
from napari_mtcryo.abinitio.gaussian import BAND, Posterior, State
from napari_mtcryo.abinitio.matching import place
from napari_mtcryo.abinitio.prepare import ring_power
from napari_mtcryo.abinitio.problem import Moment, Problem
from napari_mtcryo.abinitio.rotations import Array, angles_deg, in_frame_of
from napari_mtcryo.abinitio.search import SAME_POSE_DEG, SIZE, Found, junk_among, posterior_of
from napari_mtcryo.abinitio.uncertainty import excess_variance
from napari_mtcryo.core.parallel import in_threads

STEPS, FEWEST_ATOMS, MOST_ATOMS, MOST_SAMPLES = 1400, 250, 1500, 50
_CHAINS = 4  # the same on every computer, so that a seed gives one result
_VIEWS = 1200
_OTHER_VIEW_DEG = 15.0  # a class is ambiguous if a third of the starts, and at least two, see it this far away


def working_size(problem: Problem, used: NDArray) -> int:
    """Return the smallest cut-out, in pixels, that holds all the rings with signal, up to 48."""
    power = ring_power(problem.cut_out(used[:100], 72), max(min(int(0.47 * problem.particle.width), 32), 4))
    last = np.flatnonzero(power > 1.5 * power[-3:].mean()).max(initial=0) + 1
    return int(np.clip(8 * np.ceil(last / BAND / 8), SIZE, 48))


def _atom_count(problem: Problem, start: State, posterior: Posterior) -> int:
    """Return the atoms of one asymmetric unit that a start's density calls for, at the posterior's resolution."""
    # Few classes cannot fix many atoms: each of an atom's four numbers should rest on ten Fourier coefficients.
    supported = int(len(posterior.data) * posterior.spectrum.by_ring.sum() / 40)
    count = max(min(atoms_by_rule(start, posterior.spectrum.size), supported) * len(problem.group), FEWEST_ATOMS)
    return problem.per_unit(problem.parameters.atoms or min(count, MOST_ATOMS))


def polish(problem: Problem, found: Found, begin: float, end: float) -> Generator[Moment, None, Fit]:
    """Return the best start's fit with more atoms, on a finer grid, to all classes but the junk."""
    rng, used, state, posed = problem.rng, problem.used, found.states[0], found.posed
    whole, known = posterior_of(problem, used, working_size(problem, posed)), np.isin(used, posed)
    count = _atom_count(problem, state, whole)
    state = with_gains(whole.of_images(known), with_atoms(state, count, rng))
    fit = settle(whole.of_images(known).with_noise(state)[0], state, 2)
    yield Moment("Refining", (begin + end) / 2, fit.state, posed, fit.score)

    whole, state = (
        replace(whole, ring_precision=fit.posterior.ring_precision),
        fit.state.of_images(np.zeros(len(used), int)),
    )
    if len(rest := np.flatnonzero(~known)):
        others, part = whole.of_images(rest), replace(state.of_images(rest), shifts=np.zeros((len(rest), 2)))
        state = state.with_images(rest, descend(others, place(others, part, _VIEWS, rng), 15, "poses"))
    fit, likeness = revisit(Fit.of(whole, state.with_images(known, fit.state)), 4, _VIEWS, rng)
    junk = junk_among(likeness) & problem.parameters.set_aside_junk
    problem.likeness |= dict(zip(used.tolist(), likeness.tolist()))
    problem.set_aside |= dict.fromkeys(used[junk].tolist(), "junk")
    fit = Fit.of(fit.posterior.of_images(~junk), fit.state.of_images(~junk))
    apart = angles_deg(_rotations_by_start(problem, found, fit.state.rotations), fit.state.rotations)
    split = (apart > _OTHER_VIEW_DEG).sum(0) >= max(len(apart) / 3, 2)
    problem.ambiguous_deg = dict(zip(problem.used[split].tolist(), apart.max(0)[split].tolist()))
    yield Moment("Refining", end, fit.state, problem.used, fit.score)
    return fit


def _rotations_by_start(problem: Problem, found: Found, rotations: Array) -> Array:
    """Return (starts, n, 3, 3): `rotations` of the classes in use, with each start's own for those that it posed."""
    known, kept = np.isin(problem.used, found.posed), np.isin(found.posed, problem.used)
    theirs = np.tile(rotations, (len(found.states), 1, 1, 1))
    if known.any():
        theirs[:, known] = [
            in_frame_of(start.rotations[kept], rotations[known], problem.group) for start in found.states
        ]
    return theirs


def _climbed(problem: Problem, fit: Fit, start: State, rotations: Array, rng: np.random.Generator) -> Fit:
    """Return `fit` climbed again from a start's halo, its number of atoms, and its rotations where those are near."""
    posterior, state = fit.posterior, fit.state
    near = angles_deg(rotations, state.rotations) < SAME_POSE_DEG
    rotations = np.where(near[:, None, None], rotations, state.rotations)
    state = replace(state, rotations=rotations, filter=np.r_[state.filter[0], start.filter[1:]])
    state = with_gains(posterior, with_atoms(state, _atom_count(problem, start, posterior), rng))
    return settle(posterior, descend(posterior, state, 20, "atoms"), 1, 30)


def sample(problem: Problem, fit: Fit, found: Found, begin: float) -> Iterator[Moment]:
    """Run the chains side by side, each from a start of its own. The first quarter of each is its warm-up."""
    blocks = max((problem.parameters.steps or STEPS) // langevin.BLOCK // _CHAINS, 2)
    warm_up, used = max(blocks // 4, 1), problem.used
    thinning = -((warm_up - blocks) * _CHAINS // MOST_SAMPLES)
    starts = zip(found.states, _rotations_by_start(problem, found, fit.state.rotations))

    def chain(start: State, rotations: Array, rng: np.random.Generator) -> Iterator[tuple[Fit, bool, Array | None]]:
        fits = langevin.chain(_climbed(problem, fit, start, rotations, rng), warm_up, rng)
        for block, reached in enumerate(fits):
            count, beside = divmod(block - warm_up, thinning)
            kept = count >= 0 and not beside
            yield reached, kept, excess_variance(reached.posterior, reached.state) if kept and count % 6 == 0 else None

    chains = [chain(*start, rng) for start, rng in zip(cycle(starts), problem.rng.spawn(_CHAINS))]
    for block in range(blocks):
        fraction = begin + (1 - begin) * (block + 1) / blocks
        for number, (reached, kept, excess) in enumerate(list(in_threads(next, chains))):
            yield Moment("Sampling", fraction, reached.state, used, reached.score, number if kept else None, excess)
