"""Measure a network."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_mtcryo.analysis.centrosome import Centrosome, find_centrosomes
from napari_mtcryo.analysis.line_measures import line_columns, lines_chapter
from napari_mtcryo.analysis.neighbours import neighbours_chapter
from napari_mtcryo.analysis.network import Network, Topic
from napari_mtcryo.analysis.parameters import MeasureParameters
from napari_mtcryo.analysis.shells import centrosome_chapter
from napari_mtcryo.analysis.spindle import marked_poles, spindle_chapter
from napari_mtcryo.analysis.track import Floats
from napari_mtcryo.core.errors import Cancelled, InputError
from napari_mtcryo.core.findings import Chapter, summary_of
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent


@dataclass(frozen=True, eq=False)
class Measurements:
    """The result of `measure`."""

    lines: Lines
    """The lines that were measured."""
    parameters: MeasureParameters
    """Those that were used."""
    chapters: Sequence[Chapter]
    """The report's topics, each with its `statements`, `plots` and `tables`."""
    centrosomes: Sequence[Centrosome]
    """The largest first."""
    poles_nm: Sequence[Floats]
    """The two zyx poles that the spindle was measured between, or none."""

    @property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return summary_of(self.chapters)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The CSV tables by name. `line_measures` has one row for each line, in the order of `lines`."""
        return {name: table for chapter in self.chapters for name, table in chapter.tables.items()}


def _positions(points: Sequence[ArrayLike], what: str) -> list[Floats]:
    positions = [np.asarray(point, float) for point in points]
    if any(position.shape != (3,) or not np.isfinite(position).all() for position in positions):
        raise InputError(f"Each {what} needs three finite coordinates.")
    return positions


@contextmanager
def _beside(work: Callable[[Progress], Topic], progress: Progress) -> Iterator[tuple[Future[Topic], Progress]]:
    """Do work in a thread while the block runs, each as half of the progress. Leaving the block stops the work."""
    fractions, left = [0.0, 0.0], Event()

    def report(half: int, step: Step) -> None:
        if left.is_set():
            raise Cancelled
        fractions[half] = step.fraction
        progress(Step(step.stage, sum(fractions) / 2))

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work, partial(report, 0)), partial(report, 1)
        finally:
            left.set()


def _structures(
    network: Network, centres: list[Floats], poles: list[Floats], progress: Progress
) -> tuple[list[Topic], list[Centrosome], list[Floats]]:
    """Measure the centrosomes and the spindle, and return the poles that were used."""
    topics: list[Topic] = []
    centrosomes: list[Centrosome] = []
    if network.parameters.centrosome or centres:
        centrosomes, remarks = find_centrosomes(network, centres, part(progress, 0, 0.6))
        topics.append(centrosome_chapter(network, centrosomes, remarks, part(progress, 0.6, 0.85)))
    fitted = [each.centre_nm for each in centrosomes] if len(centrosomes) == 2 else []
    sources = {"as given": poles, "as marked": marked_poles(network.lines), "taken from the centrosomes": fitted}
    source = next((name for name, points in sources.items() if points), "as given")
    topics.append(spindle_chapter(network, sources[source], source, part(progress, 0.85, 1)))
    progress(Step("Measuring neighbours", 1))
    return topics, centrosomes, sources[source]


def measure(
    lines: Lines,
    parameters: MeasureParameters | None = None,
    *,
    centres_nm: Sequence[ArrayLike] = (),
    poles_nm: Sequence[ArrayLike] = (),
    progress: Progress = silent,
) -> Measurements:
    """Measure the lines, their neighbours, their centrosomes if asked, and their spindle if its poles are known.

    `centres_nm` are zyx points in or near the centrosomes to fit. Poles are `poles_nm`, or else the marks labelled
    Pole1 and Pole2, or else the centres of the centrosomes if there are two.
    """
    parameters = parameters or MeasureParameters()
    centres, poles = _positions(centres_nm, "centre"), _positions(poles_nm, "pole")
    if len(poles) not in (0, 2):
        raise InputError(f"A spindle needs two poles, not {len(poles)}.")
    progress(Step("Measuring lines", 0))
    network = Network(lines, parameters)
    # The search for neighbours is compiled and lets go of the interpreter, so the rest runs beside it.
    with _beside(partial(neighbours_chapter, network), progress) as (neighbours, own_progress):
        table = line_columns(network)
        topics, centrosomes, poles = _structures(network, centres, poles, own_progress)
        topics.append(neighbours.result())
    table = table.assign(**{name: values for _, columns in topics for name, values in columns.items()})
    chapters = [lines_chapter(network, table), *(chapter for chapter, _ in topics)]
    return Measurements(lines, parameters, chapters, centrosomes, poles)
