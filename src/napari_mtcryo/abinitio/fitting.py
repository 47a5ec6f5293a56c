"""Climb the Gaussian-noise posterior: local fits, and rounds that let images leave wrong poses."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from napari_mtcryo.abinitio.energy import Energy, Moving
from napari_mtcryo.abinitio.gaussian import Posterior, State
from napari_mtcryo.abinitio.matching import place
from napari_mtcryo.abinitio.rotations import Array


@dataclass(frozen=True, eq=False)
class Fit:
    """A state, the posterior with the noise that it leaves, and its log-posterior."""

    posterior: Posterior
    state: State
    score: float

    @classmethod
    def of(cls, posterior: Posterior, state: State) -> "Fit":
        posterior, score = posterior.with_noise(state)
        return cls(posterior, state, score)


def descend(posterior: Posterior, state: State, steps: int, moving: Moving = "all") -> State:
    energy = Energy(posterior, state, moving)
    options = {"maxiter": steps, "maxfun": steps + 5, "maxcor": 6}
    found = optimize.minimize(energy, np.zeros(len(energy.scale)), jac=True, method="L-BFGS-B", options=options)
    return energy.state_at(found.x)


def with_gains(posterior: Posterior, state: State) -> State:
    """Return the state with gains that give its projections the images' power."""
    ratio = (posterior.data**2 @ posterior.spectrum.counts) / (
        posterior.predicted(state) ** 2 @ posterior.spectrum.counts
    )
    return replace(state, log_gains=state.log_gains + 0.5 * np.log(ratio))


def settle(posterior: Posterior, state: State, passes: int, steps: int = 20) -> Fit:
    """Fit atoms, poses and noise in turn."""
    for _ in range(passes):
        state = descend(posterior, state, steps)
        posterior, score = posterior.with_noise(state)
    return Fit(posterior, state, score)


def revisit(fit: Fit, folds: int, views: int, rng: np.random.Generator) -> tuple[Fit, Array]:
    """Give each image the best of all poses under atoms that were fitted without it. Return its likeness there, too.

    Atoms that were fitted to an image always favour the pose that it had, right or wrong.
    """
    posterior, state, count = fit.posterior, fit.state, len(fit.posterior.data)
    likeness = np.empty(count)
    for held_out in np.array_split(rng.permutation(count), min(folds, count)):
        kept = np.setdiff1d(np.arange(count), held_out)
        state = state.with_images(kept, descend(posterior.of_images(kept), state.of_images(kept), 15))
        # Each held-out image tries its old pose and the best of the grid, both refined.
        first, twice = np.arange(len(held_out)), np.tile(held_out, 2)
        placed = place(posterior.of_images(held_out), state.of_images(held_out), views, rng)
        contest = posterior.of_images(twice)
        rivals = descend(contest, state.of_images(twice).with_images(first, placed), 6, "poses")
        winners = first + len(first) * contest.misfits(rivals).reshape(2, -1).argmin(0)
        likeness[held_out] = contest.likeness(rivals)[winners]
        state = state.with_images(held_out, rivals.of_images(winners))
        posterior = posterior.with_noise(state)[0]
    return settle(posterior, state, 1), likeness


def atoms_by_rule(state: State, size: int) -> int:
    """Return how many atoms would fill the same volume if each were the size of a pixel, in images of `size`."""
    return round(len(state.positions) * max(state.sigma * size, 1.0) ** 3)


def with_atoms(state: State, count: int, rng: np.random.Generator) -> State:
    """Return the same density as `count` smaller atoms of equal weight."""
    shares = np.exp(state.log_weights).cumsum()
    parents = np.searchsorted(shares, (np.arange(count) + rng.random()) / count * shares[-1])
    sigma = state.sigma * min(len(shares) / count, 1) ** (1 / 8)
    scatter = rng.normal(0, max(state.sigma**2 - sigma**2, 0.1 * sigma**2) ** 0.5, (count, 3))
    return replace(
        state,
        positions=state.positions[parents] + scatter,
        log_weights=np.zeros(count),
        log_gains=state.log_gains + np.log(shares[-1] / len(shares)),
        filter=np.r_[np.log(sigma), state.filter[1:]],
    )


def recentred(state: State, group: Array) -> State:
    """Return the same projections with the centre of mass at the origin, which keeps any symmetry."""
    atoms = state.atoms(group)
    centre = atoms.weights @ atoms.positions_nm
    return replace(state, positions=state.positions - centre, shifts=state.shifts + state.rotations[:, 1:] @ centre)
