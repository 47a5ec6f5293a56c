"""Choose the segments that show a document in a scene."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.gui.lines.colours import SELECTED
from napari_mtcryo.gui.lines.document import Document
from napari_mtcryo.gui.lines.index import Slab
from napari_mtcryo.gui.lines.scene import Scene

# Beyond this many segments, those off the canvas are left out and the rest are merged.
_BUDGET_2D, _BUDGET_3D = 10_000, 60_000
_PIECE_PX = 8
"""In 3D, where every segment costs 2 kB, those of a large set are merged until they are about this long."""
_MARK_COLOUR = (1.0, 1.0, 1.0, 1.0)


class Drawing(NamedTuple):
    starts_nm: NDArray[np.floating]
    steps_nm: NDArray[np.floating]
    colours: NDArray[np.floating]
    selected: NDArray[np.bool_]
    whole: bool
    """Whether it still holds when the camera moves."""


def draw(document: Document, scene: Scene | None, width_nm: float) -> Drawing:
    """Return the segments to show: on a slice, the parts near it, laid flat on it."""
    slab = scene.slab if scene else None
    selected = np.isin(document.lines.ids, document.selection)
    shown, index, slabs = document.shown | selected, document.index, [slab] if slab else []
    budget = _BUDGET_2D if slab else _BUDGET_3D
    segments = index.within(slabs, shown)
    whole = len(segments) <= budget
    if scene and not whole and not _sees_all(scene, index.corners_nm):
        segments = index.within(slabs + scene.window(1.5), shown)
    if scene and not slab and len(segments) > _BUDGET_2D:
        pieces = index.lengths_nm[shown].sum() / (_PIECE_PX * scene.pixel_nm)
        budget = int(np.clip(pieces, _BUDGET_2D, budget))
    first, last = _merged(segments, budget)
    rows, starts = index.rows(first), index.points(first)
    steps, colours = index.points(last + 1) - starts, document.colours[rows]
    colours[selected[rows]] = SELECTED

    if marks := document.lines.marks:
        arms = np.tile(10 * width_nm * np.eye(3), (len(marks), 1))
        centres = np.repeat([mark.position_nm for mark in marks], 3, axis=0)
        near = abs((centres - slab.point_nm) @ slab.normal) <= slab.reach_nm if slab else np.ones(len(arms), bool)
        starts, steps = np.r_[starts, (centres - arms / 2)[near]], np.r_[steps, arms[near]]
        colours = np.r_[colours, np.tile(_MARK_COLOUR, (near.sum(), 1))]
    if slab:
        starts, steps = flattened(*clipped(starts, steps, slab), slab)
    if scene:  # A line that is seen end on, or is a single point, becomes a dot.
        dots = np.einsum("ij,ij->i", steps, steps) < (width_nm / 2) ** 2
        starts[dots] -= width_nm / 2 * scene.across
        steps[dots] = width_nm * scene.across
    return Drawing(starts, steps, colours, np.pad(selected[rows], (0, len(colours) - len(rows))), whole)


def clipped(
    starts: NDArray[np.floating], steps: NDArray[np.floating], slab: Slab
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Return the part inside the slab of each segment that touches it."""
    height, rise = (starts - slab.point_nm) @ slab.normal, steps @ slab.normal
    rise[abs(rise) < 1e-9] = 1e-9
    bottom, top = (((edge - height) / rise).clip(0, 1) for edge in (-slab.reach_nm, slab.reach_nm))
    return starts + np.minimum(bottom, top)[:, None] * steps, abs(top - bottom)[:, None] * steps


def flattened(
    starts: NDArray[np.floating], steps: NDArray[np.floating], slab: Slab
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Project segments onto the slab's middle plane."""
    height, rise = (starts - slab.point_nm) @ slab.normal, steps @ slab.normal
    return starts - np.outer(height, slab.normal), steps - np.outer(rise, slab.normal)


def _sees_all(scene: Scene, corners_nm: NDArray[np.float64]) -> bool:
    middle, half = corners_nm.mean(axis=0), np.ptp(corners_nm, axis=0) / 2
    return all(abs((middle - point) @ side) + half @ abs(side) <= reach for point, side, reach in scene.window(1.5))


def _merged(segments: NDArray[np.intp], budget: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first and last segment of each piece, after merging consecutive ones into about `budget` pieces."""
    if len(segments) <= budget:
        return segments, segments
    run_starts = np.r_[0, np.flatnonzero(np.diff(segments) != 1) + 1]
    run_sizes = np.diff(run_starts, append=len(segments))
    pieces = np.maximum(np.rint(run_sizes * budget / len(segments)), 1).astype(np.intp)
    run = np.repeat(np.arange(len(pieces)), pieces)
    rank = np.arange(len(run)) - (np.cumsum(pieces) - pieces)[run]
    bounds = run_starts[run] + rank * run_sizes[run] // pieces[run]
    return segments[bounds], segments[np.append(bounds[1:], len(segments)) - 1]
