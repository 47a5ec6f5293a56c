"""The judge's opinion of lines that came from anywhere, for the review queue."""

from collections.abc import Sequence

import numpy as np

from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.centring import centred
from napari_mtcryo.tracing.field import Field
from napari_mtcryo.tracing.judge import judge
from napari_mtcryo.tracing.masking import in_mask
from napari_mtcryo.tracing.strands import Floats, Strands


def odds_along(field: Field, mask: Volume | None, paths_nm: Sequence[Floats]) -> list[tuple[Floats, Floats]]:
    """For each path, return evenly spaced points near it and the log-odds of a tube at each.

    Those are NaN outside the field or the mask.
    """
    strands = centred(field, Strands.of(paths_nm))
    if not len(strands):
        return []
    low, high = field.scene.bounds_nm
    points = np.clip(strands.points, low, high)
    odds = judge(field, Strands(points, strands.offsets)).odds
    outside = np.linalg.norm(points - strands.points, axis=1) > field.tube.ring_nm / 4
    odds[outside | ~in_mask(mask, points)] = np.nan
    return list(zip(strands.paths, np.split(odds, strands.offsets[1:-1])))
