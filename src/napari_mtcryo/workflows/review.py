"""Build the review queue for any lines, with the tracer's opinion of the tomogram."""

from functools import partial

import numpy as np

from napari_mtcryo import tracing
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, part, silent
from napari_mtcryo.editing import Review, find_doubts
from napari_mtcryo.tracing.opinion import odds_along

_SHORTEST_NM = 25.0


def review(lines: Lines, traced: tracing.Tracing, progress: Progress = silent) -> Review:
    """Return the queue for lines from any program, given a tracing of their tomogram.

    The stored field is traced again for tubes below the tracing's limit on length, since those are often missed.
    """
    generous = traced.parameters.model_copy(update={"shortest_nm": _SHORTEST_NM})
    again = tracing.trace_field(traced.field, generous, progress=part(progress, 0, 0.5)).candidates
    both = traced.candidates, again.take(again.lengths_nm < traced.parameters.shortest_nm - 1)
    confidence = np.concatenate([each.attributes["confidence"] for each in both])
    candidates = Lines.from_paths([path for each in both for path in each.paths], attributes={"confidence": confidence})
    return Review(find_doubts(lines, candidates, partial(odds_along, traced.field), part(progress, 0.5, 1)))
