"""The pairs of ends that may continue each other under a registration, and the model that they suggest."""

from dataclasses import dataclass, replace

import numpy as np

from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.field import Shifts
from napari_mtcryo.stitching.pairs import LinkModel, Pairs, Placed, measure, nearby, one_to_one
from napari_mtcryo.stitching.plane import Floats, Indices

_LEAST_LOG_ODDS = -9.0


@dataclass(frozen=True, eq=False)
class Candidates:
    registration: Registration
    placed: Placed
    shifts: Shifts
    pairs: Pairs
    """Ordered by their upper end."""
    model: LinkModel

    @classmethod
    def find(cls, registration: Registration, blind_nm: float) -> "Candidates":
        """Place each upper end without the anchors this close to it, and pair it with the lower ends about it."""
        lower, upper, model = registration.meeting.lower, registration.meeting.upper, registration.model
        placed, shifts = registration.placed(blind_nm)
        every = np.arange(len(upper))
        found = np.c_[nearby(lower, placed, every, 10), nearby(lower, placed, every[placed.slope < 0.2], 30, 12.0)]
        j, i = np.divmod(np.unique(found[1] * len(lower) + found[0]), len(lower))
        every_pair = cls(registration, placed, shifts, measure(lower, upper, placed, i, j, model.gap_nm, shifts), model)
        return every_pair.take(every_pair.log_odds() > _LEAST_LOG_ODDS)

    def take(self, rows: np.ndarray) -> "Candidates":
        return replace(self, pairs=self.pairs.take(rows))

    def log_odds(self) -> Floats:
        """Return the odds of each pair's being one tube, against both ends having no partner."""
        lower, upper, pairs = self.registration.meeting.lower, self.registration.meeting.upper, self.pairs
        ends = self.model.partner_log_odds(lower)[pairs.lower] + self.model.partner_log_odds(upper)[pairs.upper]
        return self.model.log_ratio(pairs, lower, upper) + ends

    def probabilities(self) -> Floats:
        return one_to_one(self.pairs.lower, self.pairs.upper, self.log_odds())

    def refitted(self, rounds: int, confirmed: tuple[Indices, Indices] | None = None) -> "Candidates":
        """Refit the model. Spreads are estimated from all probable links, or from the `confirmed` ones alone."""
        lower, upper, pairs = self.registration.meeting.lower, self.registration.meeting.upper, self.pairs
        overlap, fitted = np.concatenate(self.registration.overlap(self.placed)), self
        for _ in range(rounds):
            probability = fitted.probabilities()
            linked = np.r_[
                np.bincount(pairs.lower, probability, len(lower)), np.bincount(pairs.upper, probability, len(upper))
            ]
            inside = overlap | (linked > 0.5)
            model = fitted.model.with_partners_of(np.r_[lower.traits, upper.traits][inside], linked[inside])
            if confirmed is None:
                links, weights = pairs.take(probability > 0.02), probability[probability > 0.02]
            else:
                links = measure(lower, upper, self.placed, *confirmed, model.gap_nm, self.shifts)
                weights = np.ones(len(links.lower))
            fitted = replace(fitted, model=model.with_noise_of(links, weights).with_tails_of(links, weights))
        return fitted
