"""Grow a first guess into an elastic registration: coherent point drift with directions and an affine step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_mtcryo.stitching.cliques import Start
from napari_mtcryo.stitching.faces import USUAL_GAP_NM, Face, Section
from napari_mtcryo.stitching.field import Anchors, Shifts, measure_warp, predict
from napari_mtcryo.stitching.pairs import LinkModel, Pairs, Placed, measure, nearby, one_to_one, place
from napari_mtcryo.stitching.plane import Affine, Floats, Indices, Points, cells
from napari_mtcryo.stitching.votes import votes

_STRAIN = 0.08  # how far the affine map may differ from the first guess, for each entry
_LOST_NM = 130.0  # an end whose place is less certain than this waits for its neighbours
_GAP_DOUBT_NM = 15.0
_SUREST = 0.8  # in judging a registration, no end is expected to have a partner more firmly than this


@dataclass(frozen=True, eq=False)
class Meeting:
    """Two sections, and the face with which each is taken to meet the other: 0 for its lowest z, 1 for its highest."""

    below: Section
    above: Section
    sides: tuple[int, int] = (1, 0)

    @cached_property
    def lower(self) -> Face:
        return _plausible(self.below.faces[self.sides[0]])

    @cached_property
    def upper(self) -> Face:
        return _plausible(self.above.faces[self.sides[1]])


def _plausible(face: Face) -> Face:
    return face.take(face.chance > 0.005)


@dataclass(frozen=True, eq=False)
class Registration:
    """The map from the upper face to the lower: an affine part, and the pairs of ends that hold the rest in place."""

    meeting: Meeting
    start: Start
    affine: Affine
    lower: Indices
    upper: Indices
    weight: Floats
    slack_nm: float = 0.0
    model: LinkModel = LinkModel()  # noqa: RUF009 (frozen)
    strain: float = _STRAIN**2
    evidence: float = -np.inf
    """The log of how much likelier the ends lie as they do if they meet like this than if they lie by chance."""
    share: float = 0.0
    """Of the ends expected to have a partner where both sections have data, the share that found one."""

    @classmethod
    def begin(cls, meeting: Meeting, start: Start, model: LinkModel | None = None) -> "Registration":
        weight = np.ones(len(start.lower))
        guess = cls(meeting, start, start.affine, start.lower, start.upper, weight, start.slack_nm, model or cls.model)
        return guess.with_affine_fitted()

    def _measured(self) -> tuple[Placed, Pairs]:
        """Return the upper ends, and the pairs that hold them, under the affine part alone."""
        lower, upper = self.meeting.lower, self.meeting.upper
        placed = place(upper, self.affine, self.model.z_ratio)
        return placed, measure(lower, upper, placed, self.lower, self.upper, self.model.gap_nm)

    @cached_property
    def anchors(self) -> Anchors:
        placed, pairs = self._measured()
        noise = (1.3 * self.model.own_variances(pairs)[:2] + self.slack_nm**2) / self.weight
        return Anchors(placed.crossing[self.upper], pairs.bearing, pairs.slope, pairs.errors[:2], noise, self.upper)

    @cached_property
    def pattern_evidence(self) -> float:
        """The evidence, less what any two tight bundles of parallel tubes would give when laid on each other."""
        lower, upper, pairs = self.meeting.lower, self.meeting.upper, self._measured()[1]
        angle = float(np.median(self.model.own_variances(pairs)[2:].prod(0))) ** 0.25 / 1.5
        close = lower.density(70.0, angle)[self.lower] + upper.density(70.0, angle)[self.upper]
        usual = lower.crowding[self.lower] + upper.crowding[self.upper]
        return self.evidence - float(np.sqrt(self.weight) @ np.log(np.maximum(close / usual, 1)))

    def shifts_at(self, points: Points) -> Shifts:
        """Return the displacement that follows the affine map, at points of the lower frame."""
        return predict(self.anchors, self.model.warp, self.strain, points, np.full(len(points), -1))

    def to_lower(self, points: Points) -> Points:
        moved = self.affine(points)
        return moved + self.shifts_at(moved).mean

    def to_upper(self, points: Points) -> Points:
        return self.affine.inverse(points - self.shifts_at(points - self.shifts_at(points).mean).mean)

    def placed(self, blind_nm: float = 0.0) -> tuple[Placed, Shifts]:
        """Place each upper end as its neighbours further off than `blind_nm` would, whatever its own link says."""
        upper = self.meeting.upper
        points = self.affine(upper.crossing)
        shifts = predict(self.anchors, self.model.warp, self.strain, points, np.arange(len(upper)), blind_nm)
        return place(upper, self.affine, self.model.z_ratio, shifts), shifts

    def overlap(self, placed: Placed) -> tuple[np.ndarray, np.ndarray]:
        """Return which lower ends, and which upper ends, lie where the other section has data."""
        meeting = self.meeting
        below = meeting.above.covers(self.affine.inverse(meeting.lower.crossing), -10)
        return below, meeting.below.covers(placed.crossing, -10)

    def with_affine_fitted(self) -> "Registration":
        """Refit the affine part. Anchors close together share their warp, and so count as one."""
        anchors, source = self.anchors, self.meeting.upper.crossing[self.upper]
        cell = cells(anchors.point, 600.0)[1]
        offset = source - source.mean()
        terms = np.stack([offset, offset.conj(), np.ones(len(offset))], axis=1) * anchors.bearing.conj()[:, None]
        terms = np.c_[terms, 1j * terms]
        design = np.r_[terms.imag, terms.real * anchors.slope[:, None]]
        seen = np.stack([np.ones(len(offset)), anchors.slope**2 + 0.01])
        weights = 1 / (anchors.noise + seen * self.model.warp.sum() * np.bincount(cell)[cell]).ravel()
        prior = np.tile([2 / _STRAIN**2, 2 / _STRAIN**2, 1e-9], 2)
        away = np.array(self.start.affine) - np.array(self.affine)
        covariance = np.linalg.inv((design.T * weights) @ design + np.diag(prior))
        step = covariance @ (prior * np.r_[away.real, away.imag] - (design.T * weights) @ anchors.miss.ravel())
        change = Affine(*(step[:3] + 1j * step[3:])).through(source.mean(), complex(step[2], step[5]))
        affine = Affine(*(np.array(self.affine) + np.array(change)))
        return replace(self, affine=affine, strain=float(covariance.diagonal()[[0, 1, 3, 4]].sum()))

    def step(self, voting: bool = False, learning: bool = False) -> "Registration":
        """Do one round of expectation and maximisation.

        When `voting`, an end ignores where its near neighbours were put, and asks them to vote instead, so that a
        bundle that has settled one tube off comes free. When `learning`, the model is refitted too.
        """
        lower, upper, model = self.meeting.lower, self.meeting.upper, self.model
        placed, shifts = self.placed(200.0 if voting and not self.slack_nm else 0.0)
        if voting:
            shifts = shifts._replace(variance=shifts.variance + 20.0**2)
        rows = np.flatnonzero((shifts.variance - np.abs(shifts.excess) < _LOST_NM**2) & (upper.chance > 0.1))
        pairs = measure(lower, upper, placed, *nearby(lower, placed, rows, 16 if voting else 6), model.gap_nm, shifts)
        ratio = model.log_ratio(pairs, lower, upper)
        pairs, ratio = pairs.take(ratio > -7), ratio[ratio > -7]
        odds = [np.minimum(model.partner_log_odds(face), 2.0) for face in (lower, upper)]
        log_odds = ratio + odds[0][pairs.lower] + odds[1][pairs.upper]
        if voting:
            log_odds += votes(pairs, log_odds - 2, placed, model) - 2
        probability = one_to_one(pairs.lower, pairs.upper, log_odds)
        evidence, share = self._judge(placed, pairs, ratio, probability)
        kept = probability > 0.3
        pairs, probability = pairs.take(kept), probability[kept]
        i, j, weight = pairs.lower, pairs.upper, probability**2
        if not self.start.slack_nm:  # these pairs were given, and stay
            others = ~np.isin(i, self.start.lower) & ~np.isin(j, self.start.upper)
            i, j = np.r_[self.start.lower, i[others]], np.r_[self.start.upper, j[others]]
            weight = np.r_[np.ones(len(self.start.lower)), weight[others]]
        if not len(i):
            return replace(self, evidence=evidence, share=0.0)
        if len(probability) >= 8:
            model = _with_geometry(model, pairs, probability, shifts)
            if learning:
                model = replace(model.with_noise_of(pairs, probability), warp=measure_warp(self.anchors))
        moved = replace(self, lower=i, upper=j, weight=weight, slack_nm=0.0, model=model)
        return replace(moved.with_affine_fitted(), evidence=evidence, share=share)

    def _judge(self, placed: Placed, pairs: Pairs, ratio: Floats, probability: Floats) -> tuple[float, float]:
        evidence, shares = 0.0, []
        faces, ends = (self.meeting.lower, self.meeting.upper), (pairs.lower, pairs.upper)
        for face, rows, inside in zip(faces, ends, self.overlap(placed)):
            chance = np.minimum(face.chance, _SUREST) * inside
            found = np.bincount(rows, probability, len(face))
            fit = np.log(1 - chance + chance * np.bincount(rows, np.exp(ratio) * np.sqrt(probability), len(face)))
            evidence += fit.sum() / 2
            expected = chance * np.clip(face.slope / 0.3, 0, 1) ** 2
            shares.append(expected @ found / (expected.sum() + 1))
        return float(evidence), float(max(shares))


def _with_geometry(model: LinkModel, pairs: Pairs, probability: Floats, shifts: Shifts) -> LinkModel:
    """Refit the gap, from what the displacement cannot explain, and the ratio of heights, from the slopes."""
    variances, flat = model.variances(pairs), np.sqrt(pairs.causes[4])
    weights = probability / (variances + pairs.errors**2 / 6)
    by_gap = pairs.slope * (shifts.for_gap[pairs.upper] * pairs.bearing.conj()).real - flat
    # Noise in the directions alone would favour whatever gap leaves least to extrapolate.
    from_noise = variances[3] / 8 * pairs.along_nm / np.maximum(pairs.slope, 0.1)
    prior = 1 / (_GAP_DOUBT_NM**2 + (model.gap_nm - USUAL_GAP_NM) ** 2)  # long-tailed: a whole section may be lost
    # Parallel tubes cannot tell a gap from a shift.
    telling = weights[1] * np.clip(np.var(flat * pairs.bearing) / np.median(variances[2:].sum(0)) - 1, 0, 1)
    pull = (USUAL_GAP_NM - model.gap_nm) * prior - telling @ (by_gap * pairs.errors[1] - from_noise)
    gap = max(model.gap_nm + pull / (telling @ by_gap**2 + prior), 0.0)
    by_ratio = pairs.slope * flat
    pull = (weights[3] * by_ratio) @ pairs.errors[3] - np.log(model.z_ratio) / 0.1**2
    return replace(model, gap_nm=gap, z_ratio=model.z_ratio * np.exp(pull / (weights[3] @ by_ratio**2 + 1 / 0.1**2)))


def spread(registration: Registration, tick: Callable[[], None]) -> Registration:
    """Cover the faces by votes, and stop early where the guess is plainly wrong."""
    for done in range(8):
        tick()
        before, registration = registration, registration.step(voting=True)
        growing = registration.weight.sum() > 1.02 * before.weight.sum()
        if done and (not growing or (done >= 2 and registration.share < 0.3 and registration.strain < 0.03**2)):
            break
    return registration


def settle(registration: Registration, tick: Callable[[], None], rounds: int = 3) -> Registration:
    """Sharpen a registration and its model, for longer while the gap keeps widening."""
    for done in range(1, 5 * rounds):
        tick()
        before, registration = registration, registration.step(learning=True)
        if done >= rounds and registration.model.gap_nm < before.model.gap_nm + 2:
            break
    return registration
