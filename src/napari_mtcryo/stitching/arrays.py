"""Register evenly spaced tubes, such as the sheet under a trypanosome's membrane.

Such an array fits nearly as well one tube along, so a local method settles in patches that are one tube off. Only
small irregularities of the spacing tell, and only when summed over many tubes. Here the shift of each end is a
hidden state on a grid, which changes little from an end to its neighbour. On a spanning tree of the ends, the
posterior of all shifts is exact.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.spatial import cKDTree

from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.field import SCALES_NM, USUAL_WARP
from napari_mtcryo.stitching.pairs import Pairs, measure, nearby, place
from napari_mtcryo.stitching.plane import Floats, Indices, Points, as_yx

_GRID_NM = np.linspace(-160, 160, 65, dtype=np.float32)
_CANDIDATES = 12
_LARGEST_TREE = 3000


def in_phase(registration: Registration, barred: tuple[Registration, ...] = ()) -> Registration:
    """Pair all ends anew, keeping only the affine part. The pairs that hold any of `barred` are not allowed."""
    lower, upper, model = registration.meeting.lower, registration.meeting.upper, registration.model
    placed = place(upper, registration.affine, model.z_ratio)
    pairs = measure(
        lower, upper, placed, *nearby(lower, placed, np.flatnonzero(upper.chance > 0.3), _CANDIDATES), model.gap_nm
    )
    key = pairs.lower * len(upper) + pairs.upper
    variances = model.own_variances(pairs) + np.array([[2.0], [2.0], [1e-3], [0.0]])
    bends = (1 + (pairs.errors[2:] ** 2 / variances[2:]).sum(0) / 9) ** -5.5
    chance = (lower.crowding[pairs.lower] + upper.crowding[pairs.upper]) / 2
    peak = bends * np.maximum(pairs.slope, 0.08) / (4 * np.pi**2 * np.sqrt(variances.prod(0)) * chance)
    peak *= lower.chance[pairs.lower]
    for other in barred:
        peak[np.isin(key, other.lower * len(upper) + other.upper)] = 0
    alone = np.maximum(1 - upper.chance, 0.1)
    start = registration.start
    if not start.slack_nm:
        peak[np.isin(pairs.upper, start.upper)] = 0
        peak[np.isin(key, start.lower * len(upper) + start.upper)], alone[start.upper] = 1, 1e-20

    ends, first = np.unique(pairs.upper, return_index=True)
    rows = np.split(np.arange(len(key)), first[1:])
    probability = np.zeros(len(key))
    for order, parent, apart in _trees(placed.crossing[ends]):
        steps = 1 + 2 * (1 - np.exp(-0.5 * (apart[:, None] / SCALES_NM) ** 2)) @ np.minimum(model.warp, USUAL_WARP)
        fits = [alone[ends[k]] + _fits(pairs, variances, peak, rows[k]).sum(0) for k in order]
        for k, fit, posterior in zip(order, fits, _posteriors(fits, parent, steps)):
            probability[rows[k]] = (_fits(pairs, variances, peak, rows[k]) * (posterior / fit)).sum((1, 2))
    kept = probability > 0.6
    if kept.sum() < 3:
        return registration
    paired = replace(registration, lower=pairs.lower[kept], upper=pairs.upper[kept], weight=probability[kept] ** 2)
    return replace(paired, slack_nm=0.0).with_affine_fitted()


def _fits(pairs: Pairs, variances: Floats, peak: Floats, rows: Indices) -> Floats:
    """Return the odds against chance of each of these pairs, at each shift of the grid."""
    bearing, slope = pairs.bearing[rows], pairs.slope[rows]
    squares = np.float32(1)
    for k, seen in enumerate((1j * bearing, slope * bearing)):
        terms = np.stack([pairs.errors[k, rows], seen.real, seen.imag]) / np.sqrt(9 * variances[k, rows])
        miss, by_y, by_x = terms.astype(np.float32)[..., None, None]
        squares = squares + (miss + by_y * _GRID_NM[:, None] + by_x * _GRID_NM) ** 2
    tail = 1 / (squares * squares)
    return peak[rows, None, None].astype(np.float32) * tail * tail / squares


def _trees(points: Points) -> list[tuple[Indices, Indices, Floats]]:
    """Span the points with trees. Each has its points, parents first, their parents' places, and the distances."""
    if len(points) < 2:
        return []
    places = as_yx(points)
    apart, near = cKDTree(places).query(places, range(2, min(12, len(points)) + 1))
    own = np.repeat(np.arange(len(points)), near.shape[1])
    forest = minimum_spanning_tree(sparse.csr_matrix((apart.ravel() + 1, (own, near.ravel())), (len(points),) * 2))
    trees = []
    for root in np.unique(connected_components(forest, directed=False)[1], return_index=True)[1]:
        order, parents = breadth_first_order(forest, root, directed=False)
        parents[root] = root
        for piece in np.array_split(order, -(-len(order) // _LARGEST_TREE)):
            position = np.full(len(points), -1)
            position[piece] = np.arange(len(piece))
            parent = np.where(piece == root, -1, position[parents[piece]])
            trees.append((piece, parent, np.abs(points[piece] - points[parents[piece]])))
    return trees


def _posteriors(fits: list[Floats], parent: Indices, step_variances: Floats) -> list[Floats]:
    """Pass messages to the root of a tree and back. A shift differs from its parent's by a Gaussian step."""

    def blurred(belief: Floats, k: int) -> Floats:
        blur = np.exp(-np.minimum((_GRID_NM - _GRID_NM[:, None]) ** 2 / (2 * step_variances[k]), 200))
        blur /= blur[len(blur) // 2].sum()
        message = blur @ belief @ blur
        return message / message.max() + 1e-12

    beliefs, sent = [fit.astype(float) for fit in fits], {}
    for k in reversed(range(len(fits))):
        if parent[k] >= 0:
            sent[k] = blurred(beliefs[k], k)
            beliefs[parent[k]] *= sent[k]
    for k in range(len(fits)):
        if parent[k] >= 0:
            beliefs[k] *= blurred(beliefs[parent[k]] / sent.pop(k), k)
        beliefs[k] /= beliefs[k].sum()
    return beliefs
