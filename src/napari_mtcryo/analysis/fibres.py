"""Labelled bundles of lines: who belongs to them, and their cross-section and twist."""

import re

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.track import Floats, Rows, Track
from napari_mtcryo.core.geometry import arc_length, unit
from napari_mtcryo.core.lines import Lines

FIBRE_NAME = re.compile(r"Pole([12])_\d+", re.IGNORECASE)
STEP_NM = 100.0
_TURNS = np.linspace(0, 2 * np.pi, 90, endpoint=False)


def fibres_of(lines: Lines) -> dict[str, Rows]:
    """Return the rows of each fibre: from attributes named like `Pole1_00`, and from the lines' labels."""
    flagged = {
        name: np.flatnonzero(values != "" if values.dtype.kind in "UO" else values > 0)
        for name, values in lines.attributes.items()
        if FIBRE_NAME.fullmatch(name)
    }
    if "label" in lines.attributes:
        labels = pd.Series(lines.attributes["label"].astype(str))
        flagged |= {str(name): rows for name, rows in labels.groupby(labels).indices.items() if name}
    return {name: rows for name, rows in flagged.items() if len(rows)}


def right_handed_angle(axis: Floats, before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Return the sine and cosine, times both lengths, of the turn about a unit axis that `before` lies across.

    In zyx order a cross product has the opposite sign.
    """
    return -(np.cross(before, after) * axis).sum(axis=-1), (before * after).sum(axis=-1)


def _crossings(even: Track, rows: Rows, from_last: bool) -> Floats:
    """Return where lines pass planes across the longest of them, as (planes, lines, 3), with NaN where they do not."""
    paths = [even.points[even.offsets[row] : even.offsets[row + 1]] for row in rows]
    guide = paths[np.argmax(even.whole.length_nm[rows])][:: -1 if from_last else 1]
    rank, arc = np.arange(len(guide)), arc_length(guide)
    ahead = unit(guide[np.minimum(rank + 4, rank[-1])] - guide[np.maximum(rank - 4, 0)])
    points, line = np.concatenate(paths), np.repeat(np.arange(len(rows)), [len(path) for path in paths])
    nearest = cKDTree(guide).query(points)[1]
    along = arc[nearest] + ((points - guide[nearest]) * ahead[nearest]).sum(axis=1)
    step = max(STEP_NM, np.ptp(along) / 1000)
    planes = np.arange(along.min() + step / 2, along.max(), step)
    shift = (np.ptp(along) + 1) * np.arange(len(rows))  # puts every line on one ruler
    along += shift[line]
    order, wanted = np.argsort(along), planes[:, None] + shift
    crossings = np.stack([np.interp(wanted, along[order], axis) for axis in points[order].T], axis=-1)
    starts = np.flatnonzero(np.diff(line, prepend=-1))
    crossings[(wanted < np.minimum.reduceat(along, starts)) | (wanted > np.maximum.reduceat(along, starts))] = np.nan
    return crossings


def _hull_areas(flat: Floats, present: Mask) -> Floats:
    """Return the area of the convex hull of each row of (m, k, 2) points, from their extremes in 90 directions."""
    corners = np.empty((len(flat), len(_TURNS), 2))
    batch = max(20_000 // flat.shape[1], 1)
    for start in range(0, len(flat), batch):
        some = slice(start, start + batch)
        reach = np.where(present[some, :, None], flat[some] @ np.array([np.cos(_TURNS), np.sin(_TURNS)]), -np.inf)
        corners[some] = np.take_along_axis(flat[some], reach.argmax(axis=1)[..., None], axis=1)
    following = np.roll(corners, -1, axis=1)
    return np.abs((corners[..., 0] * following[..., 1] - corners[..., 1] * following[..., 0]).sum(axis=1)) / 2


def fibre_profile(even: Track, rows: Rows, from_last: bool) -> dict[str, Floats]:
    """Return a fibre's count of lines, cross-section and twist at each step along it.

    `even` has evenly spaced points. Steps start at the first point of the longest line, or at its last. Twist is
    the turn of the lines about their common middle, right-handed if positive; a bend alone gives none.
    """
    crossings = _crossings(even, rows, from_last)
    present = np.isfinite(crossings[:-1, :, 0] + crossings[1:, :, 0])
    counts = present.sum(axis=1)
    before, after = (np.where(present[..., None], each, 0) for each in (crossings[:-1], crossings[1:]))
    middles = [each.sum(axis=1, keepdims=True) / np.maximum(counts, 1)[:, None, None] for each in (before, after)]
    axis, steps = unit(middles[1] - middles[0]), np.linalg.norm(middles[1] - middles[0], axis=-1)[:, 0]
    before, after = (present[..., None] * (each - middle) for each, middle in zip((before, after), middles))
    before, after = (each - (each * axis).sum(axis=-1, keepdims=True) * axis for each in (before, after))
    sine, cosine = (each.sum(axis=1) for each in right_handed_angle(axis, before, after))
    side = unit(np.cross(axis[:, 0], np.eye(3)[np.abs(axis[:, 0]).argmin(axis=1)]))
    areas = _hull_areas(before @ np.stack([side, np.cross(axis[:, 0], side)], axis=-1), present)
    return {
        "along_nm": np.cumsum(steps) - steps,
        "step_nm": steps,
        "lines": counts,
        "cross_section_nm2": np.where(counts >= 3, areas, np.nan),
        "twist_deg": np.where(counts >= 2, np.degrees(np.arctan2(sine, cosine)), np.nan),
    }
