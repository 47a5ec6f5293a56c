"""Where atoms are expected before any image is seen."""

from dataclasses import dataclass, field

import numpy as np

from napari_mtcryo.abinitio.rotations import Array


@dataclass(frozen=True, eq=False)
class PositionPrior:
    """A mixture of equal Gaussians: one at the origin, or many that were fitted to a low-resolution map."""

    spread: float
    centres: Array = field(default_factory=lambda: np.zeros((1, 3)))

    @property
    def is_round(self) -> bool:
        """Whether it leaves the model free to turn."""
        return len(self.centres) == 1

    @property
    def curvature(self) -> float:
        return self.spread**-2

    def _shares(self, positions: Array) -> tuple[Array, Array]:
        """Return (k, c) the chance that each position came from each centre, and (k,) its log-density."""
        exponents = (positions @ self.centres.T - 0.5 * (self.centres**2).sum(1)) * self.curvature
        largest = exponents.max(1, keepdims=True)
        shares = np.exp(np.maximum(exponents - largest, -50))
        totals = shares.sum(1, keepdims=True)
        return shares / totals, (np.log(totals) + largest)[:, 0] - 0.5 * self.curvature * (positions**2).sum(1)

    def __call__(self, positions: Array) -> tuple[float, Array]:
        """Return the negative log-density of (k, 3) positions, but for a constant, and its gradient."""
        if self.is_round:
            offsets = positions - self.centres
            return 0.5 * self.curvature * float(np.vdot(offsets, offsets)), self.curvature * offsets
        shares, log_density = self._shares(positions)
        return -float(log_density.sum()), self.curvature * (positions - shares @ self.centres)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.centres, count) + rng.normal(0, self.spread, (count, 3))

    def draw_centres(self, positions: Array, rng: np.random.Generator) -> Array:
        """Return the centre that each position came from, drawn from its conditional."""
        if self.is_round:
            return self.centres
        passed = self._shares(positions)[0].cumsum(1)[:, :-1] < rng.random((len(positions), 1))
        return self.centres[passed.sum(1)]
