"""How far a pose may be from the truth: the samples' spread, with what a sampler alone would leave out.

A chain explores slowly where many poses can move together with the atoms, so the chains begin at independent starts,
and their disagreement counts. And the likelihood takes the model's misfit for even, independent noise, so the
residuals are asked how hard they really pull at each pose.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from napari_mtcryo.abinitio import splat
from napari_mtcryo.abinitio.gaussian import Posterior, State
from napari_mtcryo.abinitio.rotations import Array

CREDIBLE = 0.9
_NUDGE = 0.005  # radians


def excess_variance(posterior: Posterior, state: State) -> Array:
    """Return by what factor each rotation's variance exceeds the one that the likelihood gives it.

    This is the sandwich estimate: the squared residuals, weighted by how much each pixel says about the rotation. It is
    one for even noise. Misfit lies on the particle, where the pixels say most, and so raises it.
    """
    predicted, spectrum = posterior.predicted(state), posterior.spectrum
    leverage = np.zeros(posterior.images.shape)
    for turn in _NUDGE * np.eye(3):
        nudged = replace(state, rotations=splat.turned(state.rotations, np.tile(turn, (len(predicted), 1))))
        leverage += posterior.whitened(posterior.predicted(nudged) - predicted) ** 2
    squares = posterior.whitened(posterior.data - predicted) ** 2 * spectrum.size**2 / spectrum.counts.sum()
    return np.average(squares, (1, 2), leverage + 1e-30)


def credible_radii(deviations: Array, chains: NDArray, excess: Array | float = 1.0) -> Array:
    """Return (n,) radii that hold the truth nine times in ten, from (samples, n, k) deviations from their mean.

    `chains` numbers each sample's chain. The covariance is Gelman and Rubin's, with the part within the chains
    raised by `excess`, and the radius that of a scaled chi-squared with the same two moments.
    """
    if len(deviations) < 2:
        return np.full(deviations.shape[1], np.nan)
    numbers, chain = np.unique(chains, return_inverse=True)
    means = np.array([deviations[chains == number].mean(0) for number in numbers])
    within, between = (np.einsum("snj,snk->njk", each, each) / len(each) for each in (deviations - means[chain], means))
    covariance = within * np.reshape(excess, (-1, 1, 1)) + between * (len(means) + 1) / max(len(means) - 1, 1)
    variance = np.trace(covariance, axis1=1, axis2=2)
    freedom = np.maximum(variance**2 / ((covariance**2).sum((1, 2)) + 1e-300), 1)
    return np.sqrt(variance * chdtri(freedom, 1 - CREDIBLE) / freedom)
