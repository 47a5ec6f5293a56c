"""The solver, against brute force and pgmpy."""

from itertools import combinations, product

import numpy as np
import pytest

from napari_mtcryo.io.alignment import write_factor_graph
from napari_mtcryo.stitching import hypotheses
from napari_mtcryo.stitching.field import SCALES_NM
from napari_mtcryo.stitching.graph import NO_PARTNER, FactorGraph, offsets, table_entries
from napari_mtcryo.stitching.matching import heaviest_matching
from napari_mtcryo.stitching.propagation import decode, history, infer


def random_graph(seed, count=6, tree=False, coupling=1.0):
    """In a tree, only a variable and the next can want the same partner."""
    rng = np.random.default_rng(seed)
    wanted = [
        [v, v + 1] if tree else rng.choice(count, rng.integers(1, 4), replace=False).tolist() for v in range(count)
    ]
    starts = offsets(np.array([len(each) + 1 for each in wanted]))
    partner = np.concatenate([[NO_PARTNER, *each] for each in wanted])
    edges = np.array([(a, b) for a, b in combinations(range(count), 2) if set(wanted[a]) & set(wanted[b])]).reshape(
        -1, 2
    )
    table_starts, _, first, second = table_entries(starts, edges)
    tables = np.exp(coupling * rng.normal(size=len(first)))
    tables[(partner[first] == partner[second]) & (partner[first] != NO_PARTNER)] = 0
    return FactorGraph(starts, partner, np.exp(2 * rng.normal(size=len(partner))), edges, table_starts, tables)


def joint(graph, factors=None):
    weights, factors = np.ones(np.diff(graph.starts)), list(factors or graph.factors())
    for states in product(*map(range, weights.shape)):
        for variables, table in factors:
            weights[states] *= table[tuple(states[v] for v in variables)]
    return weights / weights.sum()


def marginals(weights):
    return np.concatenate([np.moveaxis(weights, v, 0).reshape(n, -1).sum(1) for v, n in enumerate(weights.shape)])


def best_states(graph, weights):
    return graph.starts[:-1] + np.unravel_index(weights.argmax(), weights.shape)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("by_messages", [False, True])
def test_small_components_and_trees_are_solved_exactly(seed, by_messages):
    graph = random_graph(seed, tree=by_messages)
    beliefs, weights = infer(graph, graph.unary, exact_states=1 if by_messages else 4096), joint(graph)
    assert beliefs.probability == pytest.approx(marginals(weights), abs=5e-3 if by_messages else 1e-9)
    assert (decode(graph, beliefs) == best_states(graph, weights)).all()
    assert not beliefs.disagreement.any()


def test_loopy_propagation_is_close_to_brute_force():
    agree, errors = 0, []
    for seed in range(20):
        graph = random_graph(seed, coupling=0.3)
        beliefs, weights = infer(graph, graph.unary, exact_states=1), joint(graph)
        agree += (decode(graph, beliefs) == best_states(graph, weights)).all()
        errors.append(np.abs(beliefs.probability - marginals(weights)).mean())
    assert agree >= 17
    assert np.mean(errors) < 0.02


def test_agrees_with_pgmpy():
    pytest.importorskip("pgmpy")
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteMarkovNetwork

    for graph, exact_states in ((random_graph(1), 4096), (random_graph(2, 12, tree=True), 1)):
        model = DiscreteMarkovNetwork([(f"v{a}", f"v{b}") for a, b in graph.edges])
        model.add_nodes_from(f"v{v}" for v in range(len(graph)))
        model.add_factors(*(DiscreteFactor([f"v{v}" for v in vs], table.shape, table) for vs, table in graph.factors()))
        exact, beliefs = VariableElimination(model), infer(graph, graph.unary, exact_states=exact_states)
        for v in range(len(graph)):
            expected = exact.query([f"v{v}"], show_progress=False).values
            assert beliefs.probability[graph.states(v)] == pytest.approx(expected / expected.sum(), abs=5e-3)
        best = exact.map_query([f"v{v}" for v in range(len(graph))], show_progress=False)
        assert (decode(graph, beliefs) - graph.starts[:-1]).tolist() == [best[f"v{v}"] for v in range(len(graph))]


def test_oscillation_is_noticed_and_the_result_is_still_one_to_one():
    restless = 0
    for seed in range(40):
        graph = random_graph(seed, 14, coupling=2.5)
        beliefs = infer(graph, graph.unary, exact_states=1)
        partners = graph.partner[decode(graph, beliefs)]
        assert len(set(partners[partners >= 0])) == (partners >= 0).sum()
        if beliefs.disagreement.max() > 0.5:
            restless += 1
            assert np.ptp(history(graph, graph.unary, beliefs.disagreement.argmax())[-20:], axis=0).max() > 0.02
    assert restless >= 3


@pytest.mark.parametrize("seed", range(4))
def test_the_baseline_is_the_heaviest_matching(seed):
    graph = random_graph(seed, coupling=0)
    assert (heaviest_matching(graph, graph.unary) == best_states(graph, joint(graph))).all()


def test_libdai_file_holds_the_same_distribution(tmp_path):
    graph = random_graph(0, 5)
    write_factor_graph(tmp_path / "a.fg", graph.factors(), "a remark")
    rows = (tmp_path / "a.fg").read_text().splitlines()
    assert rows[2] == ""  # libDAI insists on an empty line after the number of factors
    words, factors = iter(" ".join(row for row in rows if not row.startswith("#")).split()), []
    for _ in range(int(next(words))):
        count = int(next(words))
        variables, sizes = ([int(next(words)) for _ in range(count)] for _ in range(2))
        table = np.zeros(sizes)
        for _ in range(int(next(words))):
            index = int(next(words))  # the first variable changes fastest
            table[(index % sizes[0], index // sizes[0])[:count]] = float(next(words))
        factors.append((variables, table))
    assert joint(graph, factors) == pytest.approx(joint(graph))


def test_the_beam_search_gives_the_marginals_of_all_assignments_with_the_warp_integrated_out():
    rng, ends, tubes, warp = np.random.default_rng(3), hypotheses._FREE, 3, np.array([200.0, 100, 400])
    counts = np.where(np.arange(ends) < tubes, 2, 0)
    points, lower = rng.normal(size=(ends, 2)) @ [120, 120j], np.array([0, 1, 1, 2, 0, 2])
    upper, bearing = np.repeat(np.arange(ends), counts), np.exp(1j * rng.normal(size=6))
    seen, miss, noise = np.c_[1j * bearing, 0.4 * bearing], rng.normal(size=(6, 2)) * 9, rng.uniform(20, 60, (6, 2))
    options = hypotheses._Options(offsets(counts), lower, rng.normal(6, 0.5, 6), seen, miss, noise, 1e9)
    found, around = np.zeros(6), np.tile(np.arange(ends), (ends, 1))
    hypotheses._sweep(np.array([0]), points, around, ends, options, warp, 0.0, found, np.zeros(3), np.full(ends, ends))

    expected, total = np.zeros(6), 0
    for choice in product(*([None, 2 * k, 2 * k + 1] for k in range(tubes))):
        chosen = np.array([p for p in choice if p is not None], int)
        if len(set(lower[chosen])) == len(chosen):
            at, way, values = np.repeat(points[upper[chosen]], 2), seen[chosen].ravel(), miss[chosen].ravel()
            shared = np.exp(-0.5 * (np.abs(at - at[:, None])[..., None] / SCALES_NM) ** 2) @ warp
            matrix = shared * (way[:, None] * way.conj()).real + np.diag(noise[chosen].ravel())
            weight = np.exp(options.log_odds[chosen].sum() - values @ np.linalg.inv(matrix) @ values / 2)
            expected[chosen] += weight / np.sqrt(np.linalg.det(matrix))
            total += weight / np.sqrt(np.linalg.det(matrix))
    assert expected.min() / total > 0.05 and found == pytest.approx(expected / total, abs=1e-3)
