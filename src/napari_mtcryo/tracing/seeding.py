"""Trace one tube from a point on it, and centre a line that was drawn by hand.

Both work in a stored field or, without one, match the template in small boxes along the way.
"""

import numpy as np
from numpy.typing import ArrayLike

from napari_mtcryo.core.geometry import arc_length, at_arc, resample, unit
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.centring import around, centred, frames, node_step, smoothed
from napari_mtcryo.tracing.device import cpu
from napari_mtcryo.tracing.field import Field, Scene, Tube, field_of, scene_of
from napari_mtcryo.tracing.parameters import TraceParameters
from napari_mtcryo.tracing.pieces import Pieces, judged, stretches
from napari_mtcryo.tracing.proposing import Walker
from napari_mtcryo.tracing.strands import Floats, Strands
from napari_mtcryo.tracing.survey import guesses, seen
from napari_mtcryo.tracing.template import DIRECTIONS
from napari_mtcryo.tracing.tiles import Budget
from napari_mtcryo.tracing.tracer import DEFAULTS, POINT_SPACING_NM

_LENIENT = -1.5  # log-odds: a person has said that there is a tube
_LEG_IN_RINGS = 18.0
_MARGIN_IN_RINGS = 3.0


def _budget() -> Budget:
    return Budget(cpu(), threads=1)


def _scene_around(volume: Volume, points_nm: Floats, parameters: TraceParameters) -> Scene:
    margin = _MARGIN_IN_RINGS * parameters.expected_ring_nm
    inside = np.clip(points_nm, volume.origin_nm, volume.to_nm(volume.shape))
    return scene_of(
        volume.crop(inside.min(axis=0) - margin, inside.max(axis=0) + margin), parameters, _budget(), silent
    )


def _field_like(field: Field, volume: Volume, points_nm: Floats, parameters: TraceParameters) -> Field:
    known = parameters.model_copy(update=vars(field.scene.wedge))
    return field_of(_scene_around(volume, points_nm, known), field.tube, _budget(), silent)


def _through(field: Field, seed_nm: Floats, heading: Floats | None) -> Pieces:
    """Return the best piece that passes the seed, if there is one, running along `heading`."""
    ring, score = field.tube.ring_nm, field.score
    reach = np.ceil(ring / score.voxel_size_nm).astype(int)
    cells = np.argwhere(np.ones(2 * reach + 1)) - reach + np.rint(score.to_index(seed_nm)).astype(int)
    cells = cells[((cells >= 0) & (cells < score.shape)).all(axis=1)]
    rows, aside = field.direction[*cells.T], np.linalg.norm(score.to_nm(cells) - seed_nm, axis=1) / ring
    merit = score.data[*cells.T] * (aside < 0.9) * (1 - 0.3 * aside)
    starts = []
    if heading is not None:
        merit *= abs(DIRECTIONS[rows] @ heading) > 0.85
        starts.append((field.scene.image.to_index(seed_nm), int(abs(DIRECTIONS @ heading).argmax())))
    starts += [(2 * cells[k] + 0.5, rows[k]) for k in np.argsort(-merit, kind="stable")[:2] if merit[k] > 0]
    walks = [Walker(field, np.zeros((1, 1, 1), np.uint8)).through(*start, claim=False) for start in starts]
    rough = Strands.of([field.scene.image.to_nm(walk[:, :3]) for walk in walks if len(walk) > 1])
    strands, odds = pieces = stretches(field, judged(field, rough), _LENIENT)
    near = np.bincount(strands.owner, np.linalg.norm(strands.points - seed_nm, axis=1) < ring) > 0
    if not near.any():
        return Pieces.joined([])
    best = np.argmax(near * np.bincount(strands.owner, np.logaddexp(0, np.minimum(odds, 3))))
    strands, odds = pieces.between(strands.ends[[best]].astype(float), field)
    nearest = np.linalg.norm(strands.points - seed_nm, axis=1).argmin()
    step = -1 if heading is not None and strands.tangents()[nearest] @ heading < 0 else 1
    return Pieces(Strands(strands.points[::step], strands.offsets), odds[::step])


def _onward(volume: Volume, field: Field, path: Floats, parameters: TraceParameters) -> Floats:
    """Lengthen a line at its last point, box by box, for as long as it runs into a box's side."""
    ring, known = field.tube.ring_nm, path
    while True:
        length, (low, high) = arc_length(path)[-1], field.scene.bounds_nm
        before, anchor = at_arc(path, [length - 5 * ring, length - 1.5 * ring])
        heading = unit(anchor - before)
        ahead = np.clip(path[-1] + 3 * ring * heading, *volume.bounds_nm)
        if ((ahead >= low - 1e-6) & (ahead <= high + 1e-6)).all():
            return path
        field = _field_like(field, volume, np.array([anchor, anchor + _LEG_IN_RINGS * ring * heading]), parameters)
        more = _through(field, anchor, heading).strands.points
        if not len(more):
            return path
        more = more[np.linalg.norm(more - anchor, axis=1).argmin() + 1 :]
        if len(more) < 7 or np.linalg.norm(known - more[-1], axis=1).min() < ring:  # no gain, or a closed loop
            return path
        known = path = np.vstack([path[arc_length(path) < length - 1.5 * ring], more])


def trace_from_seed(
    source: Volume | Field, seed_nm: ArrayLike, parameters: TraceParameters = DEFAULTS, heading: ArrayLike | None = None
) -> Floats | None:
    """Return the (k, 3) centerline of the tube at a zyx point, or None if there is none.

    With `heading`, only a tube in about that direction counts, and the line runs that way.
    """
    seed, along = np.asarray(seed_nm, float), None if heading is None else unit(heading)
    if isinstance(source, Field):
        path = _through(source, seed, along).strands.points
        return resample(path, POINT_SPACING_NM) if len(path) else None
    scene = _scene_around(source, seed + np.array([[-1], [1]]) * parameters.expected_ring_nm, parameters)

    def attempt(tube: Tube) -> tuple[Field, Pieces]:
        field = field_of(scene, tube, _budget(), silent)
        return field, _through(field, seed, along)

    def evidence(found: tuple[Field, Pieces]) -> float:
        return np.logaddexp(0, np.minimum(found[1].odds, 5)).sum()

    tubes = guesses(parameters)
    field, pieces = best = max(in_threads(attempt, tubes[:2]), key=evidence)
    if seen(field, pieces).length_nm < 2 * field.tube.ring_nm:
        field, pieces = max([best, *in_threads(attempt, tubes[2:])], key=evidence)
    path = pieces.strands.points
    if not len(path):
        return None
    back, forth = in_threads(lambda start: _onward(source, field, start, parameters), (path[::-1], path))
    middle = len(path) // 2
    return resample(np.vstack([back[: len(path) - 1 - middle : -1], forth[middle:]]), POINT_SPACING_NM)


def _snapped(field: Field, path: Floats) -> tuple[Floats, float]:
    """Return one centred point for each point of an evenly sampled line, and the mean response along them."""
    strands = Strands.of([path])
    disc = np.array([(0, a, b) for a, b in np.mgrid[-6:7, -6:7].reshape(2, -1).T / 10 if np.hypot(a, b) <= 0.6])
    axes = frames(field, strands)
    heights = strands.running_means(around(field, field.response, path, axes, disc), 9)
    shifts = disc[heights.argmax(axis=1)] * field.tube.ring_nm
    strands = centred(field, smoothed(strands, path + np.einsum("nk,nkj->nj", shifts, axes)))
    height = around(field, field.response, strands.points, frames(field, strands), np.zeros((1, 3))).mean()
    return at_arc(strands.points, np.linspace(0, strands.lengths[0], len(path))), float(height)


def snap_to_centre(source: Volume | Field, path_nm: ArrayLike, parameters: TraceParameters = DEFAULTS) -> Floats:
    """Return a smooth line on the axis of the tube that a rough one runs in. Its ends move only sideways."""
    path = np.asarray(path_nm, float)
    if arc_length(path)[-1] < POINT_SPACING_NM:
        return path
    if isinstance(source, Field):
        return resample(_snapped(source, resample(path, node_step(source)))[0], POINT_SPACING_NM)
    path = resample(path, parameters.expected_ring_nm / 3)
    leg, overlap = round(3 * _LEG_IN_RINGS), 10
    scene = _scene_around(source, path[: leg + overlap], parameters)
    fields = in_threads(lambda tube: field_of(scene, tube, _budget(), silent), guesses(parameters)[:2])
    field = max(fields, key=lambda field: _snapped(field, path[: leg + overlap])[1])

    def snap(start: int) -> Floats:
        first = max(start - overlap, 0)
        rough = path[first : start + leg + overlap]
        local = _field_like(field, source, rough, parameters) if start else field
        return _snapped(local, rough)[0][start - first : start - first + leg]

    return resample(np.vstack(list(in_threads(snap, range(0, len(path), leg)))), POINT_SPACING_NM)
