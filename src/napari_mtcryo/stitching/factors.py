"""Fill the factors of an interface's random field, with parameters estimated from its own ends."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import cKDTree

from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.graph import NO_PARTNER, FactorGraph, offsets, table_entries
from napari_mtcryo.stitching.pairing import Candidates
from napari_mtcryo.stitching.pairs import LinkModel, Pairs, Placed, one_to_one
from napari_mtcryo.stitching.plane import Floats, Indices, Points, as_yx

BLIND_NM = 25.0
"""An end is placed without the anchors this close to it. What those say comes in through the pair factors."""
_CAUTION = 0.8  # the power of the single factors, whose parts are not quite independent; it calibrates probabilities
_MOST_CANDIDATES = 6
_LEAST_LOG_ODDS = -5.0
_NEIGHBOURS = 3
_NEIGHBOUR_NM = 150.0


@dataclass(frozen=True, eq=False)
class Field:
    """The random field, and what its variables and states stand for."""

    registration: Registration
    graph: FactorGraph
    lower: Indices
    """The lower end of each variable."""
    pairs: Pairs
    """The pair of each state that has a partner, in order."""
    model: LinkModel
    placed: Placed
    overlap: tuple[NDArray[np.bool_], NDArray[np.bool_]]


def build_field(registration: Registration, confirmed: tuple[Indices, Indices] | None = None) -> Field:
    """Build the field. Spreads are estimated from all probable links, or from the `confirmed` ones alone."""
    found = Candidates.find(registration, BLIND_NM).refitted(2 if confirmed is None else 4, confirmed)
    odds, lower = found.log_odds(), found.pairs.lower
    order = np.lexsort((-odds, lower))
    rank = np.arange(len(order)) - np.searchsorted(lower[order], lower[order])
    order = order[(rank < _MOST_CANDIDATES) & (odds[order] > _LEAST_LOG_ODDS)]
    pairs, (ends, counts) = found.pairs.take(order), np.unique(lower[order], return_counts=True)
    graph = _graph(pairs, odds[order], counts, registration.meeting.lower.crossing[ends], found.model)
    return Field(registration, graph, ends, pairs, found.model, found.placed, registration.overlap(found.placed))


def _graph(pairs: Pairs, log_odds: Floats, counts: Indices, points: Points, model: LinkModel) -> FactorGraph:
    starts = offsets(counts + 1)
    variable = np.repeat(np.arange(len(counts)), counts)
    states = np.arange(len(variable)) + variable + 1
    partner, unary, pair = np.full(starts[-1], NO_PARTNER), np.ones(starts[-1]), np.full(starts[-1], -1)
    partner[states], unary[states], pair[states] = (
        pairs.upper,
        np.exp(np.minimum(_CAUTION * log_odds, 20)),
        np.arange(len(states)),
    )

    wants = sparse.csr_array((np.ones(len(states)), (variable, pairs.upper)), (len(counts), partner.max(initial=0) + 1))
    likely = np.bincount(variable, one_to_one(pairs.lower, pairs.upper, log_odds), len(counts)) > 0.1
    ties = _neighbours(points, np.flatnonzero(likely))
    joined = sparse.triu(wants @ wants.T + ties, k=1).tocoo()
    edges = np.c_[joined.row, joined.col].astype(np.int64)
    table_starts, edge, first, second = table_entries(starts, edges)
    tables = np.where((partner[first] == partner[second]) & (partner[first] != NO_PARTNER), 0.0, 1.0)
    if len(edges):
        strength = ties[edges[:, 0], edges[:, 1]][edge]
        at = np.flatnonzero((pair[first] >= 0) & (pair[second] >= 0) & (strength > 0))
        apart = np.abs(points[edges[:, 0]] - points[edges[:, 1]])[edge[at]]
        weight = one_to_one(pairs.lower, pairs.upper, log_odds)
        tables[at] *= _shifting_alike(pairs, model, pair[first[at]], pair[second[at]], apart, weight) ** strength[at]
    return FactorGraph(starts, partner, unary, edges, table_starts, tables)


def _neighbours(points: Points, rows: Indices) -> sparse.csr_array:
    """Return the power of the factor between near neighbours: about the share of spanning trees that hold it.

    At full strength, the many paths through a bundle would count the same shift several times.
    """
    places = as_yx(points[rows])
    near = cKDTree(places).query(places, range(2, _NEIGHBOURS + 2), distance_upper_bound=_NEIGHBOUR_NM)[1]
    own, other = np.nonzero(near < len(rows))[0], near[near < len(rows)]
    i, j = np.unique(rows[np.c_[np.r_[own, other], np.r_[other, own]]], axis=0).T
    degree = np.bincount(i)
    return sparse.csr_array((np.minimum(1 / degree[i] + 1 / degree[j], 1), (i, j)), (len(points),) * 2)


def _shifting_alike(pairs: Pairs, model: LinkModel, p: Indices, q: Indices, apart: Floats, weight: Floats) -> Floats:
    """Return how much likelier the errors of pairs `p` and `q` are together than apart, as neighbours share a warp."""
    variances = model.variances(pairs)
    shared = np.sqrt(1 - model.own_variances(pairs)[:2] / variances[:2])
    scaled = pairs.errors / np.sqrt(variances)
    relative = pairs.bearing[q] * pairs.bearing[p].conj()
    closeness, both = np.exp(-0.5 * (apart / _NEIGHBOUR_NM) ** 2), weight[p] * weight[q]
    ratio = np.ones(len(p))
    for sideways, vertical in ((0, 1), (2, 3)):
        both_ways = scaled[vertical] + 1j * scaled[sideways]
        both_ways /= np.sqrt(1 + np.abs(both_ways) ** 2 / 24)
        mine, theirs = both_ways[p], both_ways[q] * relative
        for row, u, v in ((sideways, mine.imag, theirs.imag), (vertical, mine.real, theirs.real)):
            most = closeness * (shared[row, p] * shared[row, q] if row < 2 else np.abs(relative.real) ** 8)
            measured = (both * most) @ (u * v) / ((both * most**2) @ ((u**2 + v**2) / 2) + 10)
            r = np.clip(measured * most, 0, 0.9)
            ratio *= np.exp((2 * r * u * v - r**2 * (u**2 + v**2)) / (2 * (1 - r**2))) / np.sqrt(1 - r**2)
    return 0.03 + 0.97 * ratio
