"""The links of one registered interface, given what a person decided."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from napari_mtcryo.stitching.elastic import Meeting
from napari_mtcryo.stitching.factors import Field
from napari_mtcryo.stitching.graph import NO_PARTNER, FactorGraph
from napari_mtcryo.stitching.parameters import StitchParameters
from napari_mtcryo.stitching.plane import Floats, Indices
from napari_mtcryo.stitching.propagation import Beliefs, decode, infer


class Links(NamedTuple):
    """Pairs of a lower and an upper tip."""

    lower: Indices
    upper: Indices
    probability: Floats
    decided: NDArray[np.bool_]

    @classmethod
    def none(cls) -> "Links":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool))

    def take(self, rows: NDArray) -> "Links":
        return Links(*(column[rows] for column in self))


@dataclass(frozen=True, eq=False)
class Matching:
    meeting: Meeting
    field: Field
    parameters: StitchParameters
    decided: dict[int, int | None]
    """The partner that a person gave to a lower tip."""
    taken: set[int]
    """The upper tips that a person decided on."""
    unary: Floats
    """The single factors, with the decisions as evidence."""
    beliefs: Beliefs

    @property
    def tips(self) -> Indices:
        """The lower tip of each variable."""
        return self.meeting.lower.end[self.field.lower]

    @cached_property
    def states(self) -> Indices:
        """The state that each variable is given."""
        graph = self.field.graph
        if self.parameters.matcher == "weights":
            return heaviest_matching(graph, self.unary)
        states = decode(graph, self.beliefs)
        likely = self.beliefs.probability[states] >= self.parameters.least_probability
        return np.where(likely, states, graph.starts[:-1])

    @cached_property
    def links(self) -> Links:
        partner = self.field.graph.partner[self.states]
        free = (partner != NO_PARTNER) & ~np.isin(self.tips, list(self.decided))
        given = np.array([pair for pair in self.decided.items() if pair[1] is not None], np.int64).reshape(-1, 2)
        return Links(
            np.r_[self.tips[free], given[:, 0]],
            np.r_[self.meeting.upper.end[partner[free]], given[:, 1]],
            np.r_[self.beliefs.probability[self.states[free]], np.ones(len(given))],
            np.r_[np.zeros(free.sum(), bool), np.ones(len(given), bool)],
        )

    @cached_property
    def critical(self) -> Indices:
        """In each component that oscillates, the variable whose messages disagree most."""
        disagreement = self.beliefs.disagreement * ~np.isin(self.tips, list(self.decided))
        restless = np.flatnonzero(disagreement)
        restless = restless[np.argsort(-disagreement[restless], kind="stable")]
        return restless[np.sort(np.unique(self.field.graph.component[restless], return_index=True)[1])]


def match(
    meeting: Meeting,
    field: Field,
    parameters: StitchParameters,
    decided: dict[int, int | None],
    taken: set[int],
    earlier: Matching | None = None,
) -> Matching:
    """Solve the field. Where an `earlier` matching of it had the same evidence, its beliefs are kept."""
    graph = field.graph
    own = meeting.lower.end[field.lower]
    other = np.where(graph.partner == NO_PARTNER, NO_PARTNER, meeting.upper.end[graph.partner])
    unary = np.where(np.isin(other, list(taken)), 0.0, graph.unary)
    for variable in np.flatnonzero(np.isin(own, list(decided))).tolist():
        states = graph.states(variable)
        wanted = other[states] == decided[own[variable]]
        wanted[0] = not wanted.any()  # a partner that was no candidate is linked outside the field
        unary[states] = wanted
    if earlier is None or earlier.field is not field:
        return Matching(meeting, field, parameters, decided, taken, unary, infer(graph, unary))
    changed = np.unique(graph.component[graph.variable[unary != earlier.unary]])
    return Matching(meeting, field, parameters, decided, taken, unary, infer(graph, unary, earlier.beliefs, changed))


def heaviest_matching(graph: FactorGraph, unary: Floats) -> Indices:
    """Return the one-to-one states with the greatest product of single factors: the baseline."""
    if not len(graph):
        return np.zeros(0, np.int64)
    column = np.where(graph.partner == NO_PARTNER, graph.variable, len(graph) + graph.partner)
    allowed = np.flatnonzero(unary)
    costs = sparse.csr_array((100 - np.log(unary[allowed]), (graph.variable[allowed], column[allowed])))
    return np.flatnonzero(column == min_weight_full_bipartite_matching(costs)[1][graph.variable])
