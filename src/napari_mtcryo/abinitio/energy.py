"""The Gaussian-noise posterior as one function of one vector, for the optimiser and the sampler."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio import splat
from napari_mtcryo.abinitio.gaussian import (
    FILTER_SPREAD,
    GAIN_SPREAD,
    SHIFT_SPREAD,
    WEIGHT_SHAPE,
    Posterior,
    State,
    surprise_of,
    transfer,
)
from napari_mtcryo.abinitio.rotations import Array

Moving = Literal["all", "poses", "atoms"]


class Energy:
    """The negative log-posterior as a function of a step from `state`, scaled so that its curvature is near one."""

    def __init__(self, posterior: Posterior, state: State, moving: Moving = "all") -> None:
        """Moving the "atoms" holds only the rotations still."""
        self.state = state
        self.use(posterior)
        parts = (
            state.positions,
            state.log_weights,
            0 * state.rotations[:, 0],
            state.shifts,
            state.log_gains,
            state.filter,
        )
        ends = np.cumsum([part.size for part in parts])
        self.layout = [(slice(end - part.size, end), part.shape) for end, part in zip(ends, parts)]
        self.origin = np.concatenate([part.ravel() for part in parts])
        curvatures = self._curvatures()
        self.scale = (
            np.concatenate([np.broadcast_to(c, part.shape).ravel() for c, part in zip(curvatures, parts)]) ** -0.5
        )
        if moving == "poses":
            self.scale[: ends[1]] = self.scale[ends[4] :] = 0
        elif moving == "atoms":
            self.scale[ends[1] : ends[2]] = 0

    def use(self, posterior: Posterior) -> None:
        """Take another noise, and keep the scales."""
        self.posterior, self.precision = posterior, posterior.precision

    def _curvatures(self) -> list[NDArray]:
        posterior, state, spectrum = self.posterior, self.state, self.posterior.spectrum
        filters, bare = transfer(state.filter, spectrum.squared), posterior.projections(state)
        strength = posterior.trust * np.exp(2 * state.log_gains)
        passed, slope = self.precision * filters[0] ** 2, 4 * np.pi**2 * spectrum.squared
        each = (
            np.exp(2 * state.log_weights).mean() / len(posterior.group) / len(state.positions) ** 2 * strength.sum() / 2
        )
        nudge = np.full((len(bare), 3), 0.02 / 3**0.5)
        moved = posterior.projections(replace(state, rotations=splat.turned(state.rotations, nudge))) - bare
        turning = moved**2 @ passed / 0.02**2
        return [
            each * (passed @ slope) / 3 + posterior.prior.curvature,
            4 * each * passed.sum() + WEIGHT_SHAPE,
            (strength * (turning + turning.mean()) / 2 + 10)[:, None],
            (strength * (bare**2 @ (passed * slope)) / 2 + SHIFT_SPREAD**-2)[:, None],
            strength * (bare**2 @ passed) + GAIN_SPREAD**-2,
            2 * filters[1:] ** 2 @ (self.precision * (strength @ bare**2)) + 4 * FILTER_SPREAD**-2,
        ]

    def _parts(self, step: Array) -> list[Array]:
        values = self.origin + (self.scale * step).clip(-8, 8)  # a line search may try steps that would overflow
        return [values[where].reshape(shape) for where, shape in self.layout]

    def state_at(self, step: Array) -> State:
        positions, log_weights, turns, shifts, log_gains, filter = self._parts(step)
        return State(positions, log_weights, splat.turned(self.state.rotations, turns), shifts, log_gains, filter)

    def __call__(self, step: Array) -> tuple[float, Array]:
        """Return the energy and its gradient."""
        posterior, spectrum, size = self.posterior, self.posterior.spectrum, self.posterior.spectrum.size
        positions, log_weights, turns, shifts, log_gains, filter = self._parts(step)
        atoms, rotations = posterior.atoms(positions, log_weights), splat.turned(self.state.rotations, turns)
        filters = transfer(filter, spectrum.squared) * spectrum.unspline
        model = spectrum.of(splat.splat(atoms, rotations, shifts * size, size))
        energy, by_gain, by_transfer = splat.compare(
            model, posterior.data, filters[0], self.precision, np.exp(log_gains), posterior.trust
        )
        by_atom, by_pose = splat.gather(atoms, rotations, shifts * size, spectrum.adjoint(model))
        by_position = (by_atom[:3].T.reshape(len(posterior.group), -1, 3) @ posterior.group).sum(0)
        by_weight = (by_atom[3] * atoms[3]).reshape(len(posterior.group), -1).sum(0)

        surprise, pulls = surprise_of(posterior.prior, positions, log_weights, shifts, log_gains, filter)
        gradient = (
            pulls[0] + size * by_position,
            pulls[1] + by_weight,
            splat.by_turns(turns, by_pose),
            pulls[2] + size * by_pose[:, 3:],
            pulls[3] + by_gain,
            pulls[4] + filters[1:] @ by_transfer,
        )
        return energy + surprise, np.concatenate(gradient, axis=None) * self.scale
