"""Sample the Gaussian-noise posterior by Langevin dynamics, with Gibbs draws of the noise between blocks of steps.

The integrator is Leimkuhler and Matthews's BAOAB, whose positions are exact for a Gaussian target at any stable stride.
"""

from collections.abc import Callable, Iterator

import numpy as np

from napari_mtcryo.abinitio.energy import Energy
from napari_mtcryo.abinitio.fitting import Fit
from napari_mtcryo.abinitio.rotations import Array

BLOCK = 25  # steps between samples
# The share of the momentum that outlasts a step. Friction warms a chain up, and then only holds its slow moves back.
_WARMING, _COASTING = 0.96, 0.996

Gradient = Callable[[Array], tuple[float, Array]]


def stable_stride(energy: Gradient, point: Array, rng: np.random.Generator) -> float:
    """Return a stride well within the limit that the stiffest direction sets, which power iteration finds."""
    base, direction = energy(point)[1], rng.normal(size=len(point))
    for _ in range(8):
        direction = energy(point + direction / np.linalg.norm(direction))[1] - base
    return 1.3 / float(np.linalg.norm(direction)) ** 0.5


def advance(
    energy: Gradient, point: Array, momentum: Array, stride: float, rng: np.random.Generator, memory: float = _WARMING
) -> tuple[Array, Array] | None:
    """Return the point and momentum one block later, or None if the stride proved unstable."""
    for kick in rng.normal(0, (1 - memory**2) ** 0.5, (BLOCK, len(point))):
        arriving = momentum - stride * energy(point)[1]
        momentum = memory * arriving + kick
        point = point + stride / 2 * (arriving + momentum)
        if not np.abs(momentum).max() < 12:
            return None
    return point, momentum


def chain(fit: Fit, warm_up: int, rng: np.random.Generator) -> Iterator[Fit]:
    """Yield states without end. The first `warm_up` tune the scales and the stride, and are no samples."""
    done, caution = 0, 1.0
    while True:
        if done < warm_up and done % 4 == 0:
            energy = Energy(fit.posterior, fit.state)
            point, momentum = np.zeros(len(energy.scale)), rng.normal(size=len(energy.scale))
            stride = stable_stride(energy, point, rng)
        if moved := advance(energy, point, momentum, caution * stride, rng, _WARMING if done < warm_up else _COASTING):
            point, momentum = moved
        else:
            caution, momentum = 0.8 * caution, rng.normal(size=len(point))
        state = energy.state_at(point)
        posterior, score = fit.posterior.with_noise(state, rng)
        energy.use(posterior)
        fit, done = Fit(posterior, state, score), done + 1
        yield fit
