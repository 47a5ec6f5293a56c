"""Build the review queue for any lines, with the tracer's opinion of the tomogram."""

from functools import partial

import numpy as np

from napari_mtcryo import tracing
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, part, silent
from napari_mtcryo.editing import Review, find_doubts
from napari_mtcryo.editing.absorbing import Cover
from napari_mtcryo.tracing.opinion import odds_along

_SHORTEST_NM = 25.0
_FAINTER = 0.85
"""The share of the seed threshold. On simulated tomograms, a lower one takes longer and finds hardly more."""


def review(lines: Lines, traced: tracing.Tracing, progress: Progress = silent) -> Review:
    """Return the queue for lines from any program, given a tracing of their tomogram.

    The stored field is traced again for shorter and fainter tubes than the tracing took, since those are often missed.
    """
    threshold = _FAINTER * traced.estimates["seed_threshold"]
    generous = traced.parameters.model_copy(update={"shortest_nm": _SHORTEST_NM, "seed_threshold": threshold})
    again = tracing.trace_field(traced.field, generous, traced.mask, part(progress, 0, 0.5)).candidates
    paths, confidence, cover = list(again.paths), list(again.attributes["confidence"]), Cover(list(again.paths))
    for path, its_confidence in zip(traced.candidates.paths, traced.candidates.attributes["confidence"]):
        for stretch in cover.uncovered(path):
            paths.append(stretch)
            confidence.append(its_confidence)
    candidates = Lines.from_paths(paths, attributes={"confidence": np.array(confidence)})
    judge = partial(odds_along, traced.field, traced.mask)
    return Review(find_doubts(lines, candidates, judge, part(progress, 0.5, 1)))
