"""Find the poses from several independent starts, rank those, and set junk aside."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.abinitio import common_lines
from napari_mtcryo.abinitio.align import Target
from napari_mtcryo.abinitio.fitting import Fit, descend, recentred, revisit, settle, with_gains
from napari_mtcryo.abinitio.gaussian import Posterior, State
from napari_mtcryo.abinitio.interleave import interleaved
from napari_mtcryo.abinitio.matching import place
from napari_mtcryo.abinitio.prepare import ring_power, thickness_and_length
from napari_mtcryo.abinitio.problem import FEWEST_CLASSES, Moment, Problem, Start
from napari_mtcryo.abinitio.resample import radii
from napari_mtcryo.abinitio.rotations import Array, pose_errors_deg, random_rotations
from napari_mtcryo.core.atoms import OTHER_HAND
from napari_mtcryo.core.progress import Step

SIZE, ATOMS, VIEWS = 32, 150, 400
_MOST_CLASSES = 80  # that are searched; the rest are placed afterwards
# Two starts agree if three in four poses are this close. Or else their maps are this similar, and their log-posteriors
# differ by no more than this for each Fourier coefficient: any two rods are similar.
_SAME_MAP, SAME_POSE_DEG, _SAME_FIT = 0.75, 10.0, 0.12
_LONG = 2.0  # a particle's length over its thickness, from which half the starts are rods


@dataclass(frozen=True, eq=False)
class _Outcome:
    kind: str
    fit: Fit
    likeness: Array
    detail: NDArray


class Found(NamedTuple):
    """The states of the best start and of those that agree with it, the best first, and the classes that they pose."""

    states: list[State]
    posed: NDArray[np.intp]


def posterior_of(problem: Problem, used: NDArray, size: int) -> Posterior:
    return Posterior.of(
        problem.cut_out(used, size), max(int(problem.particle.width / 2), 4), problem.group, problem.prior
    )


def junk_among(likeness: Array) -> NDArray[np.bool_]:
    """Return which classes the model explains far less well than it does the better ones."""
    good = np.quantile(likeness, 0.8)
    junk = likeness < min(0.75 * good, good - 0.2)
    return junk & (np.count_nonzero(~junk) >= 2 * FEWEST_CLASSES)


def search(problem: Problem, share: float) -> Generator[Moment | Step, None, Found]:
    """Run the starts and rank them. Much junk calls for a second search without it."""
    for attempt in range(2):
        used, shares = problem.used, problem.classes.shares
        order = problem.rng.permutation(len(used)) if shares is None else np.argsort(-shares[used], kind="stable")
        used = np.sort(used[order[:_MOST_CLASSES]])
        outcomes = yield from _ranked_starts(problem, used, share * 0.7 * attempt, share * (0.7 + 0.3 * attempt))
        best = outcomes[0]
        junk = junk_among(best.likeness) & problem.parameters.set_aside_junk
        if attempt or junk.mean() < 0.1:
            break
        # A class that the first model, spoilt by junk, only half explained gets another chance.
        worst = best.likeness < 0.65 * np.quantile(best.likeness, 0.8)
        if not (junk & worst).any():
            break
        problem.set_aside |= dict.fromkeys(used[junk & worst].tolist(), "junk")
        problem.likeness |= dict(zip(used.tolist(), best.likeness.tolist()))
        problem.locate()
    return Found([outcome.fit.state.of_images(~junk) for outcome in outcomes], used[~junk])


def _ranked_starts(
    problem: Problem, used: NDArray, begin: float, end: float
) -> Generator[Moment | Step, None, list[_Outcome]]:
    """Return the best start and those that agree with it. Meanwhile yield the best state so far, or a bare step."""
    posterior = posterior_of(problem, used, SIZE)
    wanted = problem.parameters.starts or (6 if len(problem.group) == 1 else 12)
    if problem.start is None:
        yield Step("Comparing the classes", begin)
        images, rings = problem.cut_out(used, 48), max(min(int(0.47 * problem.particle.width), 22), 4)
        scores = common_lines.line_scores(images, min(rings, 16), float(ring_power(images, rings)[-3:].mean()))
        # Common lines fail more often under symmetry, and random poses less often.
        kinds = ["common lines"] * (5 if len(problem.group) == 1 else 1) + ["random"]
        thickness, length = thickness_and_length(posterior.images)
        if length > _LONG * thickness:
            kinds = [each for kind in kinds for each in ("rod", kind)]
    else:
        scores, kinds = None, ["given map"]
    ended: dict[int, _Outcome] = {}
    fits: dict[int, Fit] = {}
    numbers = count()
    for batch in range(3):
        runs = [
            _run(problem, posterior, scores, kinds[next(numbers) % len(kinds)], rng)
            for rng in problem.rng.spawn(wanted)
        ]
        for number, reached in interleaved(runs):
            if isinstance(reached, _Outcome):
                ended[wanted * batch + number] = reached
            elif reached:
                fits[wanted * batch + number] = reached
            stage = f"Searching: {len(ended)} of {wanted * (batch + 1)} starts done"
            fraction = begin + (end - begin) * min(len(ended) / wanted, 1)
            best = max(fits.values(), key=lambda fit: fit.score, default=None)
            yield Moment(stage, fraction, best.state, used, best.score) if best else Step(stage, fraction)
        outcomes = sorted((ended[number] for number in sorted(ended)), key=lambda one: -one.fit.score)
        problem.starts = _compared(outcomes, problem.parameters.symmetry)
        if sum(start.agrees for start in problem.starts) >= min(3, wanted):
            break
    return [outcomes[0], *(outcome for outcome, start in zip(outcomes[1:], problem.starts[1:]) if start.agrees)]


def _run(
    problem: Problem, posterior: Posterior, scores: NDArray | None, kind: str, rng: np.random.Generator
) -> Iterator[Fit | _Outcome | None]:
    """Run one start until a round no longer helps the atoms to predict the images that they were not fitted to.

    Yield after each piece of work: nothing at first, then the fit so far, and last the outcome.
    """
    positions = problem.first_atoms(ATOMS, rng)
    if kind == "rod":  # all common lines of a rod look alike, but its outline gives the direction of its axis
        thickness, length = thickness_and_length(posterior.images)
        positions = rng.normal(0, 0.7 * thickness, positions.shape)
        positions[:, 0] = rng.uniform(-1, 1, len(positions)) * length * 3**0.5
    state = with_gains(posterior, State.plain(positions, random_rotations(len(posterior.data), rng)))
    if kind == "common lines" and scores is not None:
        # Under symmetry a try costs several times as much.
        tries = []
        for _ in range(3 if len(problem.group) == 1 else 1):
            tries.append(common_lines.synchronise(scores, problem.group, rng))
            yield None
        state = replace(state, rotations=max(tries, key=lambda found: found[1])[0])
    elif kind != "random":
        state = place(posterior, state, VIEWS, rng)
    state = descend(posterior, state, 25 if kind == "common lines" else 3, "atoms")
    fit = settle(posterior.with_noise(state)[0], state, 1, 20 if kind == "common lines" else 3)
    yield fit
    history = [0.0]
    for _ in range({"common lines": 5, "random": 7, "rod": 7, "given map": 20}[kind]):
        fit, likeness = revisit(fit, 3, VIEWS, rng)
        if problem.prior.is_round:
            fit = replace(fit, state=recentred(fit.state, problem.group))
        yield fit
        history.append(float(likeness.mean()))
        patience = 3 if kind == "given map" else 1
        if len(history) > patience and max(history[-patience:]) < max(history[:-patience]) + 0.015:
            break
    yield _Outcome(kind, fit, likeness, _detail(fit.state, problem.group))


def _detail(state: State, group: Array) -> NDArray:
    """Return a small map less its spherical mean, which any two maps of one size share."""
    cube = replace(state.atoms(group), sigma_nm=0.04).render(24, 1 / 24).data
    distance = radii(24, 3)
    shell = np.rint(distance).astype(int).ravel()
    radius, mean = (np.bincount(shell, values.ravel()) / np.bincount(shell) for values in (distance, cube))
    return ((cube - np.interp(distance, radius, mean)) / cube.std()).astype(np.float32)


def _compared(outcomes: list[_Outcome], symmetry: str) -> list[Start]:
    """Compare maps as well as poses, since a particle may have more symmetry than it was said to."""
    target, fitting, starts = Target(outcomes[0].detail), ~junk_among(outcomes[0].likeness), []
    for outcome in outcomes:
        back, poses = outcome.fit.state.rotations[:24].transpose(0, 2, 1), outcomes[0].fit.state.rotations[:24]
        frame = target.ranked(outcome.detail, np.concatenate([back @ poses, -back @ OTHER_HAND @ poses]))[0]
        similarity = target.refine(outcome.detail, frame, np.zeros(3), 4)[0]
        apart = pose_errors_deg(
            outcome.fit.state.rotations[fitting], outcomes[0].fit.state.rotations[fitting], symmetry
        )
        posterior = outcome.fit.posterior
        behind = (outcomes[0].fit.score - outcome.fit.score) / (len(posterior.data) * posterior.spectrum.counts.sum())
        same_map = similarity >= _SAME_MAP and behind <= _SAME_FIT
        agrees = bool(same_map or np.quantile(apart, 0.75) <= SAME_POSE_DEG)
        starts.append(Start(outcome.kind, outcome.fit.score, float(np.median(outcome.likeness)), similarity, agrees))
    return starts
