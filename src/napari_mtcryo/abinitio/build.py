"""Build an initial model from class averages."""

import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from napari_mtcryo.abinitio import refine, schedule
from napari_mtcryo.abinitio.ensemble import summarise
from napari_mtcryo.abinitio.parameters import InitialModelParameters
from napari_mtcryo.abinitio.problem import Moment, Problem
from napari_mtcryo.abinitio.result import NOT_CHOSEN, InitialModel
from napari_mtcryo.abinitio.search import search
from napari_mtcryo.core.atoms import PseudoAtoms
from napari_mtcryo.core.classes import ClassAverages
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, Step, silent
from napari_mtcryo.core.volume import Volume

log = logging.getLogger(__name__)


class Preview(NamedTuple):
    """What a progress callback is shown, as soon as there are atoms."""

    atoms: PseudoAtoms
    """Of the best start so far, or of the latest sample."""
    log_posterior: float
    """Counted from that of the images as pure noise."""


class Stop(Exception):
    """Raised by a progress callback to end the run and keep the state that it has reached."""


def initial_model(
    classes: ClassAverages,
    parameters: InitialModelParameters | None = None,
    *,
    chosen: Iterable[int] | None = None,
    start: Volume | None = None,
    prior: Volume | None = None,
    progress: Progress = silent,
) -> InitialModel:
    """Return a 3D map of the particle in the classes, their poses, and how certain both are.

    `chosen` numbers the classes to use, from 0. The search begins at the map `start`, and forgets it. The map `prior`
    keeps drawing the atoms towards its density. `progress` finds a `Preview` in each step's `preview` once there are
    atoms, and may raise `Stop`. A doubtful map is returned too, so check `settled`. Fewer than three usable classes
    raise `InputError`.
    """
    every = set(range(len(classes)))
    chosen = every if chosen is None else set(chosen)
    if chosen - every:
        raise InputError(f"class {max(chosen - every) + 1} was chosen, but they are numbered 1 to {len(classes)}.")
    left_out = every - chosen
    samples, finished = [], True

    def report(step: Step) -> None:
        nonlocal finished
        try:
            progress(step)
        except Stop:
            finished = False

    report(Step("Preparing the classes", 0.0))
    with threadpool_limits(1):  # the work is shared out between threads here, in pieces too small for BLAS to split
        problem = Problem(
            classes, parameters or InitialModelParameters(), start, prior, dict.fromkeys(left_out, NOT_CHOSEN)
        )
        for reached in _moments(problem):
            if isinstance(reached, Step):  # there is no state to keep yet, so a stop waits for the first
                report(reached)
                continue
            moment = reached
            samples += [moment] * (moment.chain is not None)
            preview = Preview(moment.state.atoms(problem.group, problem.width_nm), moment.log_posterior)
            report(Step(moment.stage, moment.fraction, preview))
            if not finished:
                break
        model = summarise(problem, samples or [moment], finished)
    for note in model.notes():
        log.info("%s", note)
    for doubt in model.doubts:
        log.warning("%s", doubt)
    return model


def _moments(problem: Problem) -> Iterator[Moment | Step]:
    given = problem.parameters
    if given.method == "paper":
        state = yield from schedule.initial_stage(problem, 0.3)
        atoms = problem.per_unit(given.atoms or schedule.ATOMS)
        yield from schedule.refinement_stage(problem, state, atoms, given.steps or schedule.STEPS, 0.3)
        return
    found = yield from search(problem, 0.5)
    fit = yield from refine.polish(problem, found, 0.5, 0.6)
    if given.method == "gibbs":
        yield from schedule.refinement_stage(
            problem, fit.state, len(fit.state.positions), given.steps or refine.STEPS, 0.6
        )
    else:
        yield from refine.sample(problem, fit, found, 0.6)
