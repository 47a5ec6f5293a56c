"""Build the review queue for any lines, with the tracer's opinion of the tomogram."""

from functools import partial

from napari_mtcryo import tracing
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, part, silent
from napari_mtcryo.editing import Review, find_doubts
from napari_mtcryo.tracing.opinion import odds_along

_SHORTEST_NM = 25.0


def review(lines: Lines, traced: tracing.Tracing, progress: Progress = silent) -> Review:
    """Return the queue for lines from any program, given a tracing of their tomogram.

    The stored field is traced again with a lower limit on length, since short tubes are the ones most often missed.
    """
    generous = traced.parameters.model_copy(update={"shortest_nm": _SHORTEST_NM})
    candidates = tracing.trace_field(traced.field, generous, progress=part(progress, 0, 0.6)).candidates
    return Review(find_doubts(lines, candidates, partial(odds_along, traced.field), part(progress, 0.6, 1)))
