"""Put rough lines on the axis of their tubes, as smooth curves with evenly spaced nodes."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.tracing.field import Field
from napari_mtcryo.tracing.sampling import sample
from napari_mtcryo.tracing.strands import Floats, Strands

NODES_A_RING = 3
_STIFFNESS = 250.0  # halves a wiggle whose wavelength is 25 nodes, about 140 nm
_PROBE = 0.14  # of a ring: how far to either side the slope of the response is taken


def node_step(field: Field) -> float:
    return field.tube.ring_nm / NODES_A_RING


def frames(field: Field, strands: Strands) -> Floats:
    """Return (n, 3, 3) each node's tangent, the direction across both it and the beam, and the third."""
    along, beam = strands.tangents(), field.scene.wedge.beam
    chords = strands.points[strands.ends[:, 1]] - strands.points[strands.ends[:, 0]]
    up = np.cross(chords, np.cross(beam + 1e-6 * np.roll(beam, 1), chords))[strands.owner]
    side = unit(np.cross(along, up))
    return np.stack([along, side, np.cross(along, side)], axis=1)


def around(
    field: Field, volume: NDArray[np.int8], points: Floats, axes: Floats, pattern: Floats
) -> NDArray[np.float32]:
    """Return (n, m) the values of the image or the response at a pattern, in rings along `axes`, about each point."""
    image = field.scene.image
    return sample(volume, image.to_index(points), axes * (field.tube.ring_nm / image.voxel_size_nm), pattern)


def smoothed(strands: Strands, targets: Floats, weights: Floats | float = 1.0) -> Strands:
    """Return the smoothing spline through one target for each node. It gives way where the strands have a kink."""
    before, after = strands.shifted(-1), strands.shifted(1)
    bend = np.linalg.norm(strands.points[before] + strands.points[after] - 2 * strands.points, axis=1)
    turn = bend / np.maximum(np.linalg.norm(strands.points[after] - strands.points[before], axis=1) / 2, 1e-9)
    stiffness = np.where(after - before == 2, _STIFFNESS / (1 + np.minimum(turn / 0.04, 4) ** 2), 0)
    ahead, behind = np.roll(stiffness, -1), np.roll(stiffness, 1)
    bands = np.stack([weights + 4 * stiffness + ahead + behind, -2 * (stiffness + ahead), ahead])
    return Strands(solveh_banded(bands, (targets.T * weights).T, lower=True, check_finite=False), strands.offsets)


def within_bounds(field: Field, strands: Strands) -> Strands:
    """Return the parts that lie in the tomogram, with evenly spaced nodes. One that grazes a face stays whole."""
    low, high = field.scene.bounds_nm
    depth = np.minimum(strands.points - low, high - strands.points).min(axis=1)
    inside = np.r_[0, np.cumsum(depth > 0)]
    first, last = strands.ends[strands.owner].T
    between = (inside[1:] > inside[first]) & (inside[last + 1] > inside[:-1])
    grazing = between & (depth <= 0) & (depth > -field.tube.ring_nm / 3)
    parts = strands.between(strands.runs(np.where(grazing, 1e-3, depth)), node_step(field))
    return Strands(np.clip(parts.points, low, high), parts.offsets).take(parts.lengths > field.tube.ring_nm)


def centred(field: Field, strands: Strands, rounds: int = 3) -> Strands:
    """Climb the response sideways by Newton steps, with a price on curvature."""
    strands = strands.resampled(node_step(field))
    if len(strands):
        pattern = np.array([[0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1], [0, 0, 0]]) * _PROBE
        for _ in range(rounds):
            axes = frames(field, strands)
            values = around(field, field.response, strands.points, axes, pattern)
            slopes = (values[:, 0:4:2] - values[:, 1:4:2]) / 2
            curvatures = 2 * values[:, 4:] - values[:, 0:4:2] - values[:, 1:4:2]
            # Too low an estimate overshoots, so take the larger of a short and a long stretch's.
            curvatures = np.maximum(strands.running_means(curvatures, 3), strands.running_means(curvatures, 10))
            shifts = np.clip(slopes / np.maximum(curvatures, 14), -2, 2) * _PROBE * field.tube.ring_nm
            strands = smoothed(strands, strands.points + np.einsum("nk,nkj->nj", shifts, axes[:, 1:]))
    return strands
