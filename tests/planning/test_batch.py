"""The compiled first steps against the planner, which defines them."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest

from hierarchy_ppl import World
from hierarchy_ppl.planning import NoRouteError, batch, first_step_probabilities, plan
from hierarchy_ppl.planning.batch import (
    as_hierarchy,
    fallback_table,
    first_step_table,
    mean_first_steps,
)
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.planning.probabilities import fallback_probability
from hierarchy_ppl.posterior.partitions import in_order, pieces

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
GRAPHS = [nx.cycle_graph(9), nx.grid_2d_graph(4, 5), nx.petersen_graph(), nx.barbell_graph(4, 2)]
GRAPHS += [nx.connected_watts_strogatz_graph(16, 4, 0.4, seed=1), nx.hypercube_graph(4)]
RULES = [Rules(), Rules("minutes"), Rules(one_way=False), Rules(sampled_links=True)]
RULES += [Rules("minutes", True, True), Rules(best_bridge=True)]


def world_of(graph, rng):
    # 0.1 + 0.2 and 0.3 must tie.
    minutes = {edge: rng.choice([0.1, 0.2, 0.3]) for edge in graph.edges}
    nx.set_edge_attributes(graph := graph.copy(), minutes, "minutes")
    arcs = graph.to_directed()
    arcs.remove_edge(*next(edge for edge in graph.edges if edge not in set(nx.bridges(graph))))
    return World(arcs, hidden=list(nx.non_edges(graph))[:2])


def random_levels(world, rng, depth, is_whole):
    levels, size = [np.arange(world.num_states)], world.num_states
    for colours in (4, 3, 2)[:depth]:
        labels = rng.integers(colours, size=size)[levels[-1]]
        levels.append(
            in_order(pieces(labels, world.pairs[: len(world.edges)])) if is_whole else labels
        )
    crosses = np.ptp(levels[1][world.pairs], axis=1) > 0
    return levels[1:], crosses & (rng.random(len(crosses)) < 0.4)


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_the_table_equals_the_planner(rules, monkeypatch):
    rng, left = np.random.default_rng(0), Counter()
    monkeypatch.setattr(batch, "as_hierarchy", lambda *a: left.update([kind]) or as_hierarchy(*a))
    for world in [world_of(graph, rng) for graph in GRAPHS]:
        for kind in [(1, True), (1, False), (2, True), (3, True), (2, False)]:
            drawn = [random_levels(world, rng, *kind) for _ in range(8)]
            levels, masks = map(np.array, zip(*drawn, strict=True))
            for bridges in (None, masks):
                start, goal = (world.nodes[i] for i in rng.choice(world.num_states, 2, False))
                table = first_step_table(world, levels, start, goal, bridges=bridges, rules=rules)
                for row, (labels, *upper) in enumerate(levels):
                    own = None if bridges is None else bridges[row]
                    hierarchy = as_hierarchy(world, labels, upper, own)
                    steps = first_step_probabilities(hierarchy, start, goal, **rules._asdict())
                    expected = [steps.get(option, 0.0) for option in world.graph[start]]
                    assert table[row] == pytest.approx(expected, abs=1e-12)
                    assert ((table[row] > 0) == (np.array(expected) > 0)).all()
    # Of each kind's 96, only those with bridges may be left to the planner.
    if rules == Rules(one_way=False):
        assert max(left[kind] for kind in [(1, True), (1, False), (2, True), (3, True)]) < 48


def test_the_chance_of_no_route_is_how_often_plans_fall_back(monkeypatch):
    monkeypatch.setattr(batch, "_ARCS_AT_ONCE", 200)
    rng, rules = np.random.default_rng(0), Rules(sampled_links=True)
    world = world_of(GRAPHS[1], rng)
    drawn = [random_levels(world, rng, 1, is_whole) for is_whole in [True, False] * 8]
    levels, masks = map(np.array, zip(*drawn, strict=True))
    chances = fallback_table(world, levels, (0, 0), (1, 2), masks, rules)
    assert chances.min() == 0 and chances.max() == 1
    for [labels], mask, chance in zip(levels, masks, chances, strict=True):
        task = as_hierarchy(world, labels, (), mask), (0, 0), (1, 2)
        assert chance == pytest.approx(fallback_probability(*task, rules))
        fell = np.mean([plan(*task, seed=rng, sampled_links=True).fell_back for _ in range(200)])
        assert abs(fell - chance) <= 4 * (chance * abs(1 - chance) / 200) ** 0.5 + 1e-9


def test_any_labels_do_and_weights_are_averaged():
    ring = World(nx.cycle_graph(6))
    for labels in ([[7, 7, 7, 7, -1, -1], [90] * 6], [list("aaaabb"), list("cccccc")]):
        steps = mean_first_steps(ring, np.array(labels), np.array([3, 1]), 0, 3)
        assert steps == {1: 0.875, 5: 0.125}


def test_a_goal_out_of_reach_is_refused():
    with pytest.raises(NoRouteError):
        first_step_table(World(nx.Graph([(0, 1), (2, 3)])), np.array([[0, 0, 1, 1]]), 0, 3)


def test_more_routes_than_a_float_can_count():
    hubs = range(0, 3 * 1_100, 3)
    world = World(
        nx.Graph([(h + a, h + b) for h in hubs for a, b in [(0, 1), (0, 2), (1, 3), (2, 3)]])
    )
    table = first_step_table(world, np.zeros((1, world.num_states), int), 0, 3_300)
    assert table.tolist() == [[0.5, 0.5]]
