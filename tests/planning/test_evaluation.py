"""Effort and detour against routes counted by hand, and traffic against NetworkX."""

from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS
from synthetic import posterior_of

from hierarchy_ppl import InputError, World
from hierarchy_ppl.planning import Hierarchy, NoRouteError, evaluate, traffic
from hierarchy_ppl.planning.appraisal import appraise
from hierarchy_ppl.worlds import street_map

RING = World(nx.cycle_graph(8))
LABELS = [0, 0, 1, 2, 3, 3, 3, 3]
# From 1 to 4 the plan takes five moves through 0, where three would do. From 5 to 6 it takes one.
TASKS = [(1, 4, 1), (5, 6, 3)]


def test_tasks_weigh_by_their_counts_and_the_worlds_own_are_the_default():
    found = evaluate(Hierarchy(RING, LABELS), TASKS)
    assert (found.cost, found.flat_cost, found.plans) == (2.0, 1.5, 2_000)
    assert found.detour == pytest.approx(1 / 3)
    assert (found.effort, found.flat_effort) == ((9 + 3 * 2) / 4, (6 + 3 * 2) / 4)
    assert evaluate(posterior_of(RING.replace(tasks=TASKS), np.array([[LABELS]]))) == found


def test_with_no_tasks_every_two_states_count_and_the_errors_are_right():
    exact = evaluate(Hierarchy(RING, LABELS), permutations(range(8), 2), plans=5_600)
    assert exact.flat_cost == pytest.approx(nx.average_shortest_path_length(RING.graph))
    runs = [evaluate(Hierarchy(RING, LABELS), plans=100, seed=seed) for seed in range(40)]
    for name in ("effort", "detour"):
        values = np.array([getattr(run, name) for run in runs])
        stated = np.mean([getattr(run, f"{name}_error") for run in runs])
        assert abs(values.mean() - getattr(exact, name)) < MOST_ERRORS * stated / np.sqrt(40)
        assert 0.5 < values.std() / stated < 1.5


def test_one_cluster_is_flat_search():
    found = evaluate(Hierarchy.flat(street_map(40)), plans=100)
    assert (found.effort, found.detour) == (found.flat_effort, 0.0)


@pytest.mark.filterwarnings("ignore:Made 3 one-way")
def test_costs_and_directions_are_the_planners():
    roads = nx.DiGraph()
    roads.add_weighted_edges_from([("a", "b", 1), ("b", "c", 2), ("a", "c", 9)], "minutes")
    towns, tasks = Hierarchy(roads, [{"a"}, {"b"}, {"c"}]), [("a", "c"), ("c", "a")]
    found = evaluate(towns, tasks, cost="minutes")
    assert (found.flat_cost, found.unreachable) == (3.0, 0.5) and "50.0% of tasks" in str(found)
    assert evaluate(towns, tasks, one_way=False).unreachable == 0
    with pytest.raises(NoRouteError):
        evaluate(towns, tasks[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"tasks": []}, "empty"), ({"tasks": [(0, 99)]}, "99"), ({"plans": 0}, "plans")],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(Hierarchy(RING, LABELS), **arguments)


def test_the_sparse_model_is_named_only_where_smaller_clusters_would_help():
    grid = World(nx.grid_2d_graph(16, 16))
    halves, blocks = ([(r // 4 // k, c // 4 // k**2) for r, c in grid.nodes] for k in (2, 1))
    assert "tomov_sparse" in str(appraise(Hierarchy(grid, halves)))
    assert appraise(Hierarchy(grid, blocks)).better_model is None
    assert appraise(Hierarchy.flat(nx.star_graph(150))).better_model is None
    assert appraise(Hierarchy.flat(nx.empty_graph(3))).evaluation is None


def test_traffic_on_a_forest_is_betweenness_and_a_sample_of_goals_keeps_its_total(monkeypatch):
    forest = World(nx.disjoint_union(nx.random_labeled_tree(30, seed=1), nx.path_graph(2)))
    routes = nx.edge_betweenness_centrality(forest.graph, normalized=False)
    along = traffic.usual_traffic(forest._topology)[32:] * 32**2 / 2
    assert along == pytest.approx([routes[edge] for edge in forest.edges])

    monkeypatch.setattr(traffic, "_WORK", 50)
    laps = RING.replace(tasks=[(state, (state + 3) % 8, 1 + state) for state in range(8)])
    found = traffic.task_traffic(laps._topology, laps.task_table)
    assert (found[:8].sum(), found[8:].sum()) == pytest.approx((4 * 36, 3 * 36))
