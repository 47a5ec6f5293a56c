"""The Markov random field of one interface: a variable for each lower end, whose states are its possible partners."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from napari_mtcryo.stitching.plane import Floats, Indices

NO_PARTNER = -1


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """Factors on single variables and on pairs of them, packed flat."""

    starts: Indices
    """Variable `v` has the states `starts[v] : starts[v + 1]`. The first of them is "no partner"."""
    partner: Indices
    """The upper end that each state stands for."""
    unary: Floats
    edges: Indices
    """(e, 2): the variables of each pair factor."""
    table_starts: Indices
    tables: Floats
    """Each pair factor as a row-major table of its first variable's states by its second's."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def variable(self) -> Indices:
        """The variable that each state belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def component(self) -> Indices:
        joined = sparse.coo_array((np.ones(len(self.edges)), tuple(self.edges.T)), (len(self),) * 2)
        return connected_components(joined, directed=False)[1].astype(np.int64)

    @cached_property
    def members(self) -> list[tuple[Indices, Indices]]:
        """The variables and the edges of each component."""
        count = self.component.max(initial=-1) + 1
        return list(zip(_grouped(self.component, count), _grouped(self.component[self.edges[:, 0]], count)))

    @cached_property
    def inbox(self) -> tuple[Indices, Indices, Indices]:
        """Message `2 * e + k` goes to `edges[e, k]`. This is where each variable's messages start in a list of
        them, that list, and where each message's values start in a flat array."""
        targets = self.edges.ravel()
        received, sizes = np.bincount(targets, minlength=len(self)), np.diff(self.starts)[targets]
        return offsets(received), np.argsort(targets, kind="stable"), offsets(sizes)

    def states(self, variable: int) -> slice:
        return slice(self.starts[variable], self.starts[variable + 1])

    def factors(self, unary: Floats | None = None) -> Iterator[tuple[tuple[int, ...], Floats]]:
        """Yield each factor's variables and its table, which has one axis for each. `unary` replaces the graph's."""
        sizes = np.diff(self.starts)
        for variable in range(len(self)):
            yield (variable,), (self.unary if unary is None else unary)[self.states(variable)]
        for pair, start, stop in zip(self.edges, self.table_starts, self.table_starts[1:]):
            yield tuple(pair.tolist()), self.tables[start:stop].reshape(sizes[pair])


def offsets(sizes: Indices) -> Indices:
    return np.r_[0, np.cumsum(sizes)].astype(np.int64)


def table_entries(starts: Indices, edges: Indices) -> tuple[Indices, Indices, Indices, Indices]:
    """Return where each edge's table starts, and for each entry its edge and the two states that it joins."""
    sizes = np.diff(starts)[edges]
    table_starts = offsets(sizes.prod(axis=1))
    edge = np.repeat(np.arange(len(edges)), np.diff(table_starts))
    row, column = np.divmod(np.arange(table_starts[-1]) - table_starts[edge], sizes[edge, 1])
    return table_starts, edge, starts[edges[edge, 0]] + row, starts[edges[edge, 1]] + column


def _grouped(labels: Indices, count: int) -> list[Indices]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=count)))[:-1]
