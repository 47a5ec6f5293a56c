"""Inference in one component of a factor graph: exact when it is small, else by loopy belief propagation."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.stitching.graph import NO_PARTNER, FactorGraph
from napari_mtcryo.stitching.plane import Floats, Indices

EXACT_STATES = 4096
"""A component with at most this many joint states is solved by listing them."""
SENDS = 60
"""A message that has not settled after it was sent this often is oscillating, and is then left as it is."""
_SETTLED = 0.01  # the largest change of a message's logarithm that counts as none
_REMEMBERED = 40
_LEAST_SWING = 0.02  # a belief that a message moves by less than this is not oscillating

Component = tuple[Indices, Indices, Indices, Floats, Indices, Indices, Floats]
"""Its variables and its edges, then the arrays of the whole graph."""


@dataclass(frozen=True, eq=False)
class Beliefs:
    probability: Floats
    """Of each state, by sum-product."""
    best: Floats
    """Of each state, the best joint assignment that holds it, relative to the best of all, by max-product."""
    disagreement: Floats
    """For each variable, the most by which one message still overturns its belief: zero unless it oscillates."""


def infer(
    graph: FactorGraph,
    unary: Floats,
    earlier: Beliefs | None = None,
    components: Iterable[int] = (),
    exact_states: int = EXACT_STATES,
) -> Beliefs:
    """Solve the graph with these single factors. Given `earlier` beliefs, solve only these components again."""
    if earlier is None:
        earlier = Beliefs(np.zeros(len(unary)), np.zeros(len(unary)), np.zeros(len(graph)))
        components = range(len(graph.members))
    beliefs = Beliefs(earlier.probability.copy(), earlier.best.copy(), earlier.disagreement.copy())
    bits, work, unused = np.log2(np.diff(graph.starts)), _workspace(graph), np.zeros(len(graph))
    for given in (_component(graph, unary, number) for number in components):
        variables = given[0]
        beliefs.disagreement[variables] = 0
        if bits[variables].sum() <= np.log2(exact_states):
            _enumerate(given, beliefs.probability, beliefs.best)
        else:
            _propagate(given, *work, False, beliefs.probability, unused, -1, unused[None])
            _propagate(given, *work, True, beliefs.best, beliefs.disagreement, -1, unused[None])
    return beliefs


def history(graph: FactorGraph, unary: Floats, variable: int) -> Floats:
    """Return one variable's max-product beliefs, at first and after each message to it, as (messages, states)."""
    given = _component(graph, unary, graph.component[variable])
    own = unary[graph.states(variable)]
    record = np.tile(own / own.sum(), (_REMEMBERED, 1))
    count = _propagate(given, *_workspace(graph), True, unary.copy(), np.zeros(len(graph)), variable, record)
    return np.roll(record, -count - 1, axis=0)[-count - 1 :]


def decode(graph: FactorGraph, beliefs: Beliefs) -> Indices:
    """Return a state for each variable, such that no two have the same partner.

    Where max-product has settled, this is its assignment. Where it oscillates, the likeliest states go first.
    """
    restless = np.isin(graph.component, graph.component[beliefs.disagreement > 0])[graph.variable]
    rank = np.where(restless, beliefs.probability, np.round(beliefs.best, 9) + 1e-10 * beliefs.probability)
    order = np.lexsort((-rank, graph.variable))
    chosen = order[graph.starts[:-1]]
    wanted = graph.partner[chosen]
    contested = (wanted != NO_PARTNER) & (np.bincount(wanted + 1)[wanted + 1] > 1)
    taken = set(wanted[~contested].tolist())
    for variable in sorted(np.flatnonzero(contested).tolist(), key=lambda each: -beliefs.probability[chosen[each]]):
        taken.discard(NO_PARTNER)
        chosen[variable] = next(state for state in order[graph.states(variable)] if graph.partner[state] not in taken)
        taken.add(graph.partner[chosen[variable]])
    return chosen


def _component(graph: FactorGraph, unary: Floats, number: int) -> Component:
    return *graph.members[number], graph.starts, unary, graph.edges, graph.table_starts, graph.tables


def _workspace(graph: FactorGraph) -> tuple[Indices, Indices, Indices, Floats, Indices]:
    return *graph.inbox, np.empty((2, graph.inbox[2][-1])), np.empty(2 * len(graph.edges), np.int64)


@kernel
def _enumerate(
    component: Component,
    probability: Floats,
    best: Floats,
) -> None:
    variables, edges, starts, unary, pairs, table_starts, tables = component
    state, ends = np.zeros(len(variables), np.int64), np.zeros((len(edges), 2), np.int64)
    for k, v in enumerate(variables):
        for s in range(starts[v], starts[v + 1]):
            probability[s] = best[s] = 0.0
        for n, e in enumerate(edges):
            for side in range(2):
                if pairs[e, side] == v:
                    ends[n, side] = k
    total, highest, digit = 0.0, 0.0, 0
    while digit < len(variables):
        weight = 1.0
        for k, v in enumerate(variables):
            weight *= unary[starts[v] + state[k]]
        for n, e in enumerate(edges):
            width = starts[pairs[e, 1] + 1] - starts[pairs[e, 1]]
            weight *= tables[table_starts[e] + state[ends[n, 0]] * width + state[ends[n, 1]]]
        total, highest = total + weight, max(highest, weight)
        for k, v in enumerate(variables):
            probability[starts[v] + state[k]] += weight
            best[starts[v] + state[k]] = max(best[starts[v] + state[k]], weight)
        digit = 0
        while digit < len(variables) and state[digit] + 1 == starts[variables[digit] + 1] - starts[variables[digit]]:
            state[digit] = 0
            digit += 1
        if digit < len(variables):
            state[digit] += 1
    for v in variables:
        for s in range(starts[v], starts[v + 1]):
            probability[s] /= total
            best[s] /= highest


@kernel
def _propagate(
    component: Component,
    inbox_starts: Indices,
    inbox: Indices,
    at: Indices,
    messages: Floats,
    leaf: Indices,
    maximise: bool,
    beliefs: Floats,
    disagreement: Floats,
    watched: int,
    record: Floats,
) -> int:
    """Always send the message that would change most, and return how many went to the `watched` variable.

    `messages[0]` are those sent and `messages[1]` those waiting. Their differences are the leaves of a tournament
    tree. The watched variable's beliefs go round the rows of `record`, from the second, until a message to it is
    given up.
    """
    variables, edges, starts, unary, pairs, table_starts, tables = component
    count, leaves, widest = 2 * len(edges), 1, 1
    while leaves < count:
        leaves *= 2
    for v in variables:
        widest = max(widest, starts[v + 1] - starts[v])
    residual, sends = np.zeros(2 * leaves), np.zeros(2 * leaves, np.int64)
    cavity, before = np.empty(widest), np.empty(widest)
    for k in range(count):
        m = 2 * edges[k // 2] + k % 2
        leaf[m] = leaves + k
        for s in range(at[m], at[m + 1]):
            messages[0, s] = 1.0

    # The first steps only fill the queue. Each later one sends a message, and renews those that depend on it.
    recorded, given_up = 0, False
    for step in range(-len(variables), SENDS * count):
        if step < 0:
            v, sent = variables[step], -1
        elif residual[1] < _SETTLED:
            break
        else:
            node = 1
            while node < leaves:
                node = 2 * node + (residual[2 * node + 1] > residual[2 * node])
            sent = 2 * edges[(node - leaves) // 2] + (node - leaves) % 2
            sends[node] += 1
            v, late, given_up = pairs[sent // 2, sent % 2], 2 * sends[node] > SENDS, given_up or sends[node] == SENDS
            if late:
                _gather(v, -1, starts, unary, inbox_starts, inbox, at, messages, False, before)
            kept = 0.0 if maximise or sends[node] < 8 else 0.5  # damping helps the probabilities to settle
            for s in range(at[sent], at[sent + 1]):
                messages[0, s] = kept * messages[0, s] + (1 - kept) * messages[1, s]
            _rank(sent, at, messages, leaf, sends, residual)
            if late or v == watched:
                _gather(v, -1, starts, unary, inbox_starts, inbox, at, messages, False, cavity)
                recorded += v == watched
                for s in range(starts[v + 1] - starts[v]):
                    if late:
                        disagreement[v] = max(disagreement[v], abs(cavity[s] - before[s]))
                    if v == watched:
                        record[recorded % len(record), s] = cavity[s]
                if v == watched and sends[node] == SENDS:
                    return recorded
        size = starts[v + 1] - starts[v]
        for back in inbox[inbox_starts[v] : inbox_starts[v + 1]]:
            if back == sent:
                continue
            _gather(v, back, starts, unary, inbox_starts, inbox, at, messages, maximise, cavity)
            out, largest = back ^ 1, 1e-300
            other = at[out + 1] - at[out]
            own_stride, other_stride = (other, 1) if out % 2 else (1, size)
            for t in range(other):
                value = 0.0
                for s in range(size):
                    term = cavity[s] * tables[table_starts[out // 2] + s * own_stride + t * other_stride]
                    value = max(value, term) if maximise else value + term
                messages[1, at[out] + t], largest = value, max(largest, value)
            for t in range(at[out], at[out + 1]):
                messages[1, t] = messages[1, t] / largest + 1e-14
            _rank(out, at, messages, leaf, sends, residual)

    for v in variables:
        _gather(v, -1, starts, unary, inbox_starts, inbox, at, messages, maximise, beliefs[starts[v] : starts[v + 1]])
        if not given_up or disagreement[v] < _LEAST_SWING:
            disagreement[v] = 0.0
    return recorded


@kernel
def _gather(
    v: int,
    skipped: int,
    starts: Indices,
    unary: Floats,
    inbox_starts: Indices,
    inbox: Indices,
    at: Indices,
    messages: Floats,
    maximise: bool,
    belief: Floats,
) -> None:
    """Multiply a variable's own factor with all its messages but one, and normalise."""
    size, scale = starts[v + 1] - starts[v], 1e-300
    for s in range(size):
        value = unary[starts[v] + s]
        for k in range(inbox_starts[v], inbox_starts[v + 1]):
            if inbox[k] != skipped:
                value *= messages[0, at[inbox[k]] + s]
        belief[s], scale = value, max(scale, value) if maximise else scale + value
    for s in range(size):
        belief[s] /= scale


@kernel
def _rank(m: int, at: Indices, messages: Floats, leaf: Indices, sends: Indices, residual: Floats) -> None:
    """Enter in the tree how much a message would change."""
    ratio = 1.0
    for s in range(at[m], at[m + 1]):
        change = (messages[0, s] + 1e-9) / (messages[1, s] + 1e-9)
        ratio = max(ratio, change, 1 / change)
    node = leaf[m]
    residual[node] = np.log(ratio) if sends[node] < SENDS else 0.0
    while node > 1:
        node //= 2
        residual[node] = max(residual[2 * node], residual[2 * node + 1])
