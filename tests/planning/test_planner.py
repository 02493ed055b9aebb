import pickle
from math import comb

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl import InputError, InputWarning, World
from hierarchy_ppl.planning import (
    ChunkingPlanner,
    Hierarchy,
    NoRouteError,
    first_step,
    first_step_probabilities,
    flat_plan,
    plan,
    route_probability,
)
from hierarchy_ppl.planning.batch import mean_first_steps
from hierarchy_ppl.planning.levels import Rules

LINE = nx.path_graph("abcd")
HALVES = {"a": 0, "b": 0, "c": 1, "d": 1}


def blocks(graph, side):
    return {(row, column): (row // side, column // side) for row, column in graph}


@pytest.mark.parametrize(
    "partition",
    [HALVES, pd.Series(HALVES)[::-1], np.array([5, 5, 2, 2]), [{"a", "b"}, {"c", "d"}], "xxyy"],
)
def test_every_spelling_of_a_partition_gives_the_same_clusters(partition):
    assert Hierarchy(LINE, partition).clusters == ({"a", "b"}, {"c", "d"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"partition": {"a": 0}}, "state 'b' no cluster"),
        ({"partition": HALVES | {"z": 0}}, "'z', which is not in the graph"),
        ({"partition": HALVES | {"a": float("nan")}}, "nan as a label"),
        ({"partition": HALVES | {"a": pd.NA}}, "label"),
        ({"partition": HALVES | {"a": [0]}}, "number or a string"),
        ({"partition": [0, 1]}, "2 labels for 4 states"),
        ({"partition": 3}, "must map each state"),
        ({"partition": [{"a", "b"}, {"b", "c", "d"}]}, "in two clusters"),
        ({"bridges": [("a", "b")]}, "inside one cluster"),
        ({"bridges": [("a", "d")]}, "not an edge or a hidden pair"),
        ({"bridges": [("a", "z")]}, "'z' is not in the graph"),
        ({"bridges": ("b", "c")}, "pair of states"),
        ({"upper": [[0, 1, 1, 1]]}, "splits cluster 0"),
        ({"upper": HALVES}, "list of partitions"),
        ({"upper": [HALVES] * 31}, "limited to 32"),
    ],
)
def test_a_bad_hierarchy_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Hierarchy(LINE, **{"partition": HALVES} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "z"}, "'z' is not in the graph"),
        ({"seed": -1}, "seed must be"),
        ({"cost": "minutes"}, "has no 'minutes'"),
        ({"cost": ["minutes"]}, "name of an edge attribute"),
        ({"hierarchy": LINE}, "needs a Hierarchy"),
    ],
)
def test_a_bad_request_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        plan(**{"hierarchy": Hierarchy(LINE, HALVES), "start": "a", "goal": "d"} | options)


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), float("inf"), 10**400, "soon"])
def test_a_cost_must_be_a_positive_number(minutes):
    with pytest.raises(InputError, match="positive number"):
        flat_plan(nx.Graph([(0, 1, {"minutes": minutes})]), 0, 1, cost="minutes")


def test_a_used_hierarchy_survives_pickling():
    hierarchy = Hierarchy(LINE, HALVES, bridges=[("b", "c")], upper=["xxxx"])
    first_step_probabilities(hierarchy, "a", "d")
    copy = pickle.loads(pickle.dumps(hierarchy))
    assert (copy.levels, copy.bridges) == (3, (("b", "c"),))
    assert plan(copy, "a", "d") == plan(hierarchy, "a", "d")


def test_fewer_clusters_win_over_fewer_moves():
    ring = Hierarchy(nx.cycle_graph(8), [0, 0, 0, 1, 1, 1, 2, 3])
    assert plan(ring, 0, 5).path == [0, 1, 2, 3, 4, 5]
    assert flat_plan(ring.world, 0, 5).path == [0, 7, 6, 5]


def test_ties_are_uniform_over_routes_and_not_over_neighbours():
    grid = Hierarchy.flat(nx.grid_2d_graph(40, 10))
    steps = first_step_probabilities(grid, (0, 0), (39, 9))
    assert steps == pytest.approx({(1, 0): 39 / 48, (0, 1): 9 / 48})
    path = plan(grid, (0, 0), (39, 9)).path
    assert route_probability(grid, path) * comb(48, 9) == pytest.approx(1)


def test_costs_that_differ_by_rounding_tie():
    graph = nx.Graph()
    graph.add_weighted_edges_from([(0, 1, 0.1), (1, 2, 0.2), (0, 2, 0.3)])
    assert first_step_probabilities(Hierarchy.flat(graph), 0, 2, cost="weight") == {1: 0.5, 2: 0.5}


def test_a_fallback_says_why():
    assert "inside cluster 0" in plan(Hierarchy(LINE, [0, 1, 0, 0]), "a", "d").fallback
    unlinked = Hierarchy(LINE, HALVES)
    assert "no links" in plan(unlinked, "a", "d", sampled_links=True).fallback
    assert not plan(unlinked, "a", "d").fell_back


def test_a_hidden_bridge_links_clusters_but_is_not_walked():
    hierarchy = Hierarchy(World(LINE, hidden=[("a", "d")]), HALVES, bridges=[("a", "d")])
    found = plan(hierarchy, "a", "d", sampled_links=True)
    assert (found.path, found.fell_back) == (list("abcd"), False)


def test_one_way_edges_count_by_default():
    with pytest.warns(InputWarning):
        hierarchy = Hierarchy(nx.path_graph("abcd", nx.DiGraph), HALVES)
    assert plan(hierarchy, "d", "a", one_way=False).cost == 3
    with pytest.raises(NoRouteError, match="one-way"):
        plan(hierarchy, "d", "a")


def test_no_plan_passes_a_terminal_state():
    lake = nx.cycle_graph(5)
    lake.nodes[1]["terminal"] = "failure"
    world = World(lake)
    assert (flat_plan(world, 0, 2).path, flat_plan(world, 0, 1).path) == ([0, 4, 3, 2], [0, 1])
    assert mean_first_steps(world, np.array([[0, 0, 0, 1, 1]]), np.ones(1), 0, 2) == {1: 0, 4: 1}


def test_a_cost_that_differs_each_way_counts_in_its_own_direction():
    hill = nx.DiGraph()
    arcs = [("a", "b", 9), ("b", "a", 3), *((*arc, 2) for arc in ("ac", "ca", "bc", "cb"))]
    hill.add_weighted_edges_from(arcs, "minutes")
    world, rules = World(hill), Rules("minutes")
    for labels in ([0, 0, 0], [0, 1, 2]):
        for route in ("acb", "ba"):
            task = route[0], route[-1]
            assert plan(Hierarchy(world, labels), *task, cost="minutes").path == list(route)
            steps = mean_first_steps(world, np.array([labels]), np.ones(1), *task, rules=rules)
            assert steps[route[1]] == 1


def test_the_best_bridge_is_not_merely_the_nearest():
    graph = nx.cycle_graph(10)
    hierarchy = Hierarchy(graph, [0, 0, 0] + [1] * 7, bridges=[(0, 9), (2, 3)])
    assert plan(hierarchy, 0, 4).path == [0, 1, 2, 3, 4]


def test_the_best_bridge_allows_for_the_crossing_after_it():
    graph = nx.Graph()
    graph.add_weighted_edges_from([(0, 1, 1), (0, 2, 1), (1, 2, 5), (1, 3, 4), (2, 3, 1)])
    hierarchy = Hierarchy(graph, "abbc")
    assert first_step_probabilities(hierarchy, 0, 3, cost="weight", best_bridge=True) == {2: 1.0}


def test_first_step_searches_one_cluster_at_each_level():
    graph = nx.grid_2d_graph(64, 64)
    world, task = World(graph), ((0, 0), (63, 63))
    two = Hierarchy(world, blocks(graph, 8))
    three = Hierarchy(world, blocks(graph, 4), upper=[blocks(graph, 16)])
    assert flat_plan(world, *task).expanded == 64**2
    assert first_step(two, *task).expanded <= 2 * 64
    assert first_step(three, *task).expanded <= 3 * 16


def test_long_routes_through_broken_clusters_need_no_deep_recursion():
    labels = [state // 2 for state in range(6000)]
    labels[-1] = labels[-5]
    hierarchy = Hierarchy(nx.path_graph(6000), labels)
    assert first_step_probabilities(hierarchy, 0, 5999) == {1: 1.0}


@pytest.fixture
def corridor():
    graph = nx.path_graph(10)
    graph.add_edge(2, "shop")
    return Hierarchy(graph, [{0, 1, 2, 3, 4, "shop"}, {5, 6, 7, 8, 9}])


def test_practice_leaves_only_the_search_over_clusters(corridor):
    agent = ChunkingPlanner(corridor, practice=3)
    journeys = [agent.travel(0, 9) for _ in range(4)]
    assert [one.expanded for one in journeys] == [plan(corridor, 0, 9).expanded] * 3 + [2]
    assert journeys[2].chunks == []
    assert journeys[3].chunks == list(agent.chunks.values()) == [(0, 1, 2, 3, 4), (5, 6, 7, 8, 9)]


@pytest.mark.parametrize(
    ("trips", "new_goal", "after", "path", "overrun", "slipped"),
    [
        (0, "shop", 1, [0, 1, 2, "shop"], 0, False),
        (3, "shop", 0, [0, 1, 2, "shop"], 0, False),
        (3, "shop", 1, [0, 1, 2, 3, 4, 3, 2, "shop"], 3, True),
        (3, 6, 1, [0, 1, 2, 3, 4, 5, 6], 3, False),
        (3, 8, 99, [*range(10), 8], 0, False),
    ],
)
def test_only_a_running_chunk_slips(corridor, trips, new_goal, after, path, overrun, slipped):
    agent = ChunkingPlanner(corridor)
    for _ in range(trips):
        agent.travel(0, 9)
    journey = agent.travel(0, 9, new_goal=new_goal, after=after)
    assert (journey.path, journey.overrun, journey.slipped) == (path, overrun, slipped)
