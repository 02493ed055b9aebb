"""The planner and its probabilities against a list of every plan, made with networkx alone."""

import warnings
from collections import Counter, defaultdict
from itertools import pairwise, permutations, product
from math import inf, prod

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from hierarchy_ppl import InputWarning, World
from hierarchy_ppl.planning import (
    Hierarchy,
    NoRouteError,
    first_step,
    first_step_probabilities,
    flat_plan,
    plan,
    route_probability,
    subgoal_probabilities,
)


def random_problem(seed):
    """Clusters are mostly grown along edges, so that whole and broken ones both turn up."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 11))
    graph = nx.gnp_random_graph(size, rng.uniform(0.25, 0.6), seed=seed)
    nx.set_edge_attributes(graph, {e: int(rng.integers(1, 4)) for e in graph.edges}, "minutes")
    hidden = [pair for pair in nx.non_edges(graph) if rng.random() < 0.2]
    arcs = graph.to_directed()
    arcs.remove_edges_from([edge for edge in graph.edges if rng.random() < 0.15])
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        world = World(arcs, hidden=hidden)
    groups, partitions = nx.utils.UnionFind(graph), []
    for _ in range(rng.integers(1, 4)):
        for first, second in permutations(graph, 2):
            if rng.random() < (0.1 if graph.has_edge(first, second) else 0.008):
                groups.union(first, second)
        partitions.append({state: groups[state] for state in graph})
    label = partitions[0]
    pairs = [(a, b) for a, b in [*graph.edges, *hidden] if label[a] != label[b]]
    bridges = [pair for pair in pairs if rng.random() < 0.4]
    hierarchy = Hierarchy(world, label, bridges=bridges, upper=partitions[1:])
    options = {name: rng.random() < 0.3 for name in ("one_way", "sampled_links", "best_bridge")}
    options["cost"] = "minutes" if rng.random() < 0.3 else None
    return hierarchy, *rng.integers(size, size=2).tolist(), options


problems = st.integers(0, 10**6).map(random_problem)


def walkable_graph(world, options):
    graph = nx.DiGraph(world.graph)
    if options["one_way"]:
        graph.remove_edges_from(arc[::-1] for arc in world.one_way)
    for *_, data in graph.edges(data=True):
        data["weight"] = data[options["cost"]] if options["cost"] else 1
    return graph


def shortest(graph, start, goal):
    if not nx.has_path(graph, start, goal):
        return []
    lengths = {
        tuple(path): round(nx.path_weight(graph, path, "weight"), 9)
        for path in nx.all_simple_paths(graph, start, goal)
    }
    routes = [path for path, length in lengths.items() if length == min(lengths.values())]
    return [(route, 1 / len(routes)) for route in routes]


def hierarchical_routes(graph, parents, start, goal, bridges, sampled_links, best_bridge):
    """Each (path, probability) on which no search fails."""
    if not parents:
        return shortest(graph, start, goal)
    label = parents[0]
    above = nx.DiGraph()
    above.add_nodes_from(label.values())
    for origin, destination in permutations(above, 2):
        arcs = [(a, b) for a, b in graph.edges if (label[a], label[b]) == (origin, destination)]
        named = [arc for arc in arcs if arc in bridges or arc[::-1] in bridges]
        linked = any({label[a], label[b]} == {origin, destination} for a, b in bridges)
        if arcs and (linked or not sampled_links):
            best = best_bridge or bool(named)
            arcs = arcs if best_bridge else named or arcs
            weight = (min if best else np.mean)([graph.edges[arc]["weight"] for arc in arcs])
            above.add_edge(origin, destination, arcs=arcs, best=best, weight=weight)
    inside = nx.subgraph_view(graph, filter_edge=lambda a, b: label[a] == label[b])
    distance = nx.floyd_warshall(inside)

    def choices(state, route):
        link = above.edges[route[:2]]
        if not link["best"] or len(link["arcs"]) == 1:
            return link["arcs"]
        onward = above.edges[route[1:3]]["arcs"] if len(route) > 2 else [(goal, goal)]
        costs = {
            (a, b): distance[state][a]
            + graph[a][b]["weight"]
            + min(distance[b][c] + (c != d and graph[c][d]["weight"]) for c, d in onward)
            for a, b in link["arcs"]
        }
        return [arc for arc, cost in costs.items() if cost < min(min(costs.values()) + 1e-9, inf)]

    def follow(state, route):
        if len(route) == 1:
            return shortest(inside, state, goal)
        arcs = choices(state, route)
        return [
            (head + tail, first * second / len(arcs))
            for near, far in arcs
            for (head, first), (tail, second) in product(
                shortest(inside, state, near), follow(far, route[1:])
            )
        ]

    routes = hierarchical_routes(
        above, parents[1:], label[start], label[goal], (), False, best_bridge
    )
    return [(path, prod((p, q))) for route, p in routes for path, q in follow(start, route)]


def every_plan(hierarchy, start, goal, options):
    """(path, whether it fell back) -> probability. Empty if the goal is out of reach."""
    graph = walkable_graph(hierarchy.world, options)
    labels = [{state: state for state in graph}, hierarchy.partition, *hierarchy.upper]
    parents = [{fine[s]: coarse[s] for s in graph} for fine, coarse in pairwise(labels)]
    rules = hierarchy.bridges, options["sampled_links"], options["best_bridge"]
    plans = defaultdict(float)
    for path, chance in hierarchical_routes(graph, parents, start, goal, *rules):
        plans[path, False] += chance
    failure = 1 - sum(plans.values())
    if failure > 1e-9:
        plans |= {(path, True): failure * p for path, p in shortest(graph, start, goal)}
    return plans


def bridge_ends(hierarchy, path):
    label = hierarchy.partition
    ends = [end for a, b in pairwise(path) if label[a] != label[b] for end in (a, b)]
    return list(dict.fromkeys(ends))


@pytest.mark.slow
@settings(max_examples=1000)
@given(problems)
def test_probabilities_match_the_list_of_every_plan(problem):
    hierarchy, start, goal, options = problem
    plans = every_plan(*problem)
    if not plans:
        for function in (plan, first_step, first_step_probabilities, subgoal_probabilities):
            with pytest.raises(NoRouteError):
                function(hierarchy, start, goal, **options)
        return
    steps, subgoals, routes = Counter(), Counter(), Counter()
    for (path, fell_back), chance in plans.items():
        routes[path] += chance
        steps.update(dict.fromkeys(path[1:2], chance))
        ends = [] if fell_back else bridge_ends(hierarchy, path)
        subgoals[next((end for end in ends if end not in (start, goal)), None)] += chance
    assert first_step_probabilities(hierarchy, start, goal, **options) == pytest.approx(steps)
    assert subgoal_probabilities(hierarchy, start, goal, **options) == pytest.approx(subgoals)
    others = map(tuple, nx.all_simple_paths(hierarchy.world.graph, start, goal, cutoff=3))
    for path in {*routes, *others}:
        assert route_probability(hierarchy, path, **options) == pytest.approx(routes[path])


@settings(max_examples=200)
@given(problems, st.integers(0, 99))
def test_a_plan_is_walkable_and_first_step_begins_it(problem, seed):
    hierarchy, start, goal, options = problem
    graph = walkable_graph(hierarchy.world, options)
    if not nx.has_path(graph, start, goal):
        return
    found = plan(hierarchy, start, goal, seed=seed, **options)
    assert (found.path[0], found.path[-1]) == (start, goal)
    assert found.cost == nx.path_weight(graph, found.path, "weight")
    assert found.subgoals == ([] if found.fell_back else bridge_ends(hierarchy, found.path))
    beginning = first_step(hierarchy, start, goal, seed=seed, **options)
    assert beginning.path == found.path[: len(beginning.path)]
    assert beginning.path[-1] == (found.subgoals[1] if found.subgoals else goal)
    assert beginning.expanded <= found.expanded
    flat = flat_plan(hierarchy.world, start, goal, cost=options["cost"], one_way=options["one_way"])
    assert flat.cost == nx.dijkstra_path_length(graph, start, goal) <= found.cost


@pytest.mark.slow
def test_plans_are_drawn_with_their_probabilities():
    rng, draws, p_values, kinds = np.random.default_rng(0), 400, [], set()
    for seed in range(1200):
        hierarchy, start, goal, options = problem = random_problem(seed)
        expected = every_plan(*problem)
        if len(expected) < 3:
            continue
        found = (plan(hierarchy, start, goal, seed=rng, **options) for _ in range(draws))
        counts = Counter((tuple(one.path), one.fell_back) for one in found)
        assert counts.keys() <= expected.keys()
        p_values += [binomtest(counts[key], draws, p).pvalue for key, p in expected.items()]
        kinds |= {(hierarchy.levels > 2, fell_back) for _, fell_back in expected}
    assert len(kinds) == 4
    assert min(p_values) > 0.001 / len(p_values)
