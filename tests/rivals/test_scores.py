import json
import math
import runpy
from collections import defaultdict, deque
from itertools import permutations, product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from small_graphs import connected_graphs, world_of

from hierarchy_ppl import InputError, World
from hierarchy_ppl.learning.bridge_ends import pick_shares
from hierarchy_ppl.rivals import Trial, fit_subgoal_choices, load_theory, mcnamee, search_costs
from hierarchy_ppl.rivals.schapiro import backpropagate
from hierarchy_ppl.rivals.walks import adjacency, trajectory_entropy
from hierarchy_ppl.solway.graphs import arcs_of, hop_counts
from hierarchy_ppl.worlds import builtin

TELEPORT = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "teleport_choices.py"))
COLUMNS = {"qcut": "qcut", "betweenness": "log_betweenness", "degree": "log_degree"}
SEARCHES = ("rrtd_rw", "rrtd_bfs", "rrtd_iddfs")


def near(expected):
    return pytest.approx(expected, abs=1e-6, rel=0)


def scores(model, world):
    return list(load_theory(model, world).subgoal_scores().values())


@pytest.fixture(scope="module")
def reference(reference_data):
    return json.loads((reference_data / "rivals_reference.json").read_text())


@pytest.fixture(scope="module")
def questions(reference_data):
    return TELEPORT["read_questions"](reference_data / "correa2023")


def test_reference_subgoal_scores(reference):
    for case in reference["node_scores"]:
        world = tasked = world_of(case)
        if case["tasks"] != "all_ordered_pairs":
            tasked = world.replace(tasks=list(nx.complement(world.graph).to_directed().edges))
        assert set(case) <= {"name", "n", "edges", "tasks", *SEARCHES, *COLUMNS.values()}
        for model in SEARCHES:
            theory, expected = load_theory(model, tasked), case[model]
            assert list(theory.subgoal_scores().values()) == near(expected["value"])
            assert theory.value() == near(expected["no_subgoal"])
            costs = [theory.search_cost(0, goal) for goal in world.nodes]
            assert costs == near(expected["cost_from_node_0"])
        for model, key in COLUMNS.items():
            if key in case:
                assert scores(model, world) == near(case[key])


def test_reference_planning_lengths(reference):
    for case in reference["flat_planning_length"]:
        world = world_of(case)
        theory = load_theory("mcnamee_approx", world)
        assert theory.planning_length() == near(case["mean_bits"])
        assert trajectory_entropy(adjacency(world))[0].tolist() == near(case["bits_from_node_0"])
        assert list(theory.entropic_centrality().values()) == near(case["entropic_centrality"])
    for case in reference["modular_planning_length"]:
        theory = load_theory("mcnamee_approx", world_of(case))
        for value in case["values"]:
            assert theory.planning_length(value["partition"]) == near(value["mean_bits"])


@pytest.mark.parametrize(
    ("model", "beta", "chi_squared"),
    [
        ("betweenness", 0.579, 307.3),
        ("rrtd_iddfs", 0.733, 155.7),
        ("rrtd_bfs", 1.446, 55.1),
        ("degree", 0.447, 116.0),
        ("qcut", 0.042, 1.4),
        ("rrtd_rw", 0.291, 39.9),
    ],
)
def test_teleport_fits_come_out_to_the_printed_digit(questions, model, beta, chi_squared):
    fit = TELEPORT["fit"](model, questions)
    assert (round(fit.beta, 3), round(fit.chi_squared, 1)) == (beta, chi_squared)
    assert round(fit.chance_log_likelihood, 2) == -1676.03


def test_solways_teleport_fit_is_within_its_tie_break_noise(questions):
    fits = np.array([TELEPORT["fit"]("solway", questions, seed)[:2] for seed in range(10)])
    assert np.all(np.abs(fits.mean(axis=0) - [0.370, 114.3]) < 3 * fits.std(axis=0) + [5e-4, 0.05])


@pytest.mark.slow
def test_discoverys_published_fit_is_within_the_noise_of_forty_participants(questions):
    fits = TELEPORT["simulated_fits"](questions, 50, 0)
    assert np.all(np.abs(fits.mean(axis=0) - [0.41, 102.4]) < 3 * fits.std(axis=0))


def test_scores_on_the_thirty_graphs(questions, reference_data):
    table = pd.read_csv(reference_data / "correa2023" / "model_scores.csv")
    for (world, _), (_, rows) in zip(questions, table.groupby("graph"), strict=True):
        for model in (*SEARCHES, *COLUMNS):
            expected = rows.set_index("node")[COLUMNS.get(model, model)].to_dict()
            assert load_theory(model, world).subgoal_scores() == near(expected)


def test_discoverys_subgoal_score_follows_its_definition():
    graph = nx.lollipop_graph(3, 2)
    theory = load_theory("tomov", World(graph), method="exact", epsilon=0.7)
    shares = np.zeros(5)
    for labels, weight in zip(*theory.partitions(), strict=True):
        doors = defaultdict(list)
        for edge in graph.edges:
            if len(link := frozenset(labels[list(edge)])) == 2:
                doors[link].append(edge)
        choices = list(product(*doors.values()))
        for bridges in choices:
            ends = list({end for bridge in bridges for end in bridge} or graph)
            shares[ends] += weight / len(choices) / len(ends)
    picks = 120 * (0.7 * shares + 0.3 / 5)
    assert list(theory.subgoal_scores().values()) == near(np.log((picks + 1) / 125).tolist())


def test_drawn_bridges_agree_with_listed_ones():
    edges, draws = np.array(nx.lollipop_graph(8, 1).edges), 4_000
    clusters, rng = np.array([0, 0, 1, 1, 2, 2, 3, 3, 3]), np.random.default_rng(0)
    listed, drawn = (pick_shares(edges, clusters, count, rng) for count in (4**6, draws))
    # Four clusters have at least four ends, so one draw gives a share from 0 to 1/4.
    assert 0 < np.abs(drawn - listed).max() < 4 * 0.125 / math.sqrt(draws)


def deepening(graph, path, goal, depth):
    if path[-1] == goal or depth == 0:
        return 1, path[-1] == goal
    around = [state for state in graph[path[-1]] if state not in path]
    below = [deepening(graph, [*path, state], goal, depth - 1) for state in around]
    wins = [calls for calls, found in below if found]
    losses = sum(calls for calls, found in below if not found)
    return 1 + losses / (len(wins) + 1) + (np.mean(wins) if wins else 0), bool(wins)


def dequeued(graph, queue, seen, goal):
    queue = deque(queue)
    state = queue.popleft()
    if state == goal:
        return 0
    new = set(graph[state]) - seen
    later = [dequeued(graph, [*queue, *order], seen | new, goal) for order in permutations(new)]
    return 1 + np.mean(later)


@given(connected_graphs(7))
def test_search_costs_follow_their_definitions(graph):
    walk, breadth, depth = (load_theory(model, World(graph)) for model in SEARCHES)
    for goal in list(graph)[1:]:
        hops = nx.shortest_path_length(graph, 0, goal)
        rounds = sum(deepening(graph, [0], goal, limit)[0] for limit in range(hops + 1))
        assert depth.search_cost(0, goal) == near(hops + rounds)
        assert breadth.search_cost(0, goal) == near(hops + dequeued(graph, [0], {0}, goal))
        after_one_step = np.mean([walk.search_cost(state, goal) for state in graph[0]])
        assert walk.search_cost(0, goal) == near(1 + after_one_step)


def test_sampled_breadth_first_search_agrees_with_the_exact_mean():
    arcs, searches = arcs_of(builtin("solway1")), 20_000
    exact = search_costs.exact_queue_positions(arcs, hop_counts(arcs))
    sampled = search_costs.sampled_queue_positions(arcs, searches, np.random.default_rng(0))
    # A position varies within one level of at most five states, so its sd is at most 2.
    assert np.abs(sampled - exact).max() < 4 * 2 / math.sqrt(searches)


def test_searches_too_large_to_follow_are_sampled_or_refused(monkeypatch):
    monkeypatch.setattr(search_costs, "MAX_QUEUE_ORDERS", 10)
    monkeypatch.setattr(search_costs, "MAX_DEEPENING_WORK", 10)
    assert "random searches" in load_theory("rrtd_bfs", builtin("solway1")).caveat
    with pytest.raises(InputError, match="too many"):
        load_theory("rrtd_iddfs", builtin("solway1"))


def test_a_chain_of_subgoals_is_cheaper_in_any_order():
    theory = load_theory("rrtd_iddfs", World(nx.path_graph(10), tasks=[(0, 9)]))
    legs = sum(theory.search_cost(start, start + 3) for start in (0, 3, 6))
    assert theory.value([6, 3]) == theory.value([3, 6]) == pytest.approx(-legs)


@given(connected_graphs(8))
def test_betweenness_is_that_of_networkx(graph):
    expected = nx.betweenness_centrality(graph, endpoints=True)
    assert np.exp(scores("betweenness", World(graph))).tolist() == near(list(expected.values()))


def test_betweenness_weights_the_tasks():
    world = World(nx.cycle_graph(4), tasks=[(0, 2, 3), (0, 1, 1)])
    assert np.exp(scores("betweenness", world)).tolist() == near([1, 5 / 8, 3 / 4, 3 / 8])


def test_qcut_treats_the_states_of_a_ring_alike():
    assert scores("qcut", World(nx.cycle_graph(7))) == near([-1 / 7] * 7)


def test_modules_of_one_state_give_the_flat_length():
    theory = load_theory("mcnamee_approx", builtin("solway1"))
    assert theory.planning_length(range(10)) == pytest.approx(theory.planning_length())


def test_the_search_for_modules_finds_what_listing_them_finds(monkeypatch):
    world = builtin("subway10").replace(tasks=[(1, 3, 9), (4, 6, 9), (10, 7, 9), (2, 8), (9, 5)])
    listed = load_theory("mcnamee_approx", world)
    monkeypatch.setattr(mcnamee, "MAX_LISTED", 1)
    searched = load_theory("mcnamee_approx", world)
    assert "not proven" in searched.caveat
    best = listed.planning_length(listed.hierarchy())
    assert listed.planning_length(searched.hierarchy()) == pytest.approx(best)


def test_the_network_marks_community_boundaries():
    world = builtin("schapiro")
    theory = load_theory("schapiro", world, networks=5)
    community = dict(world.graph.nodes(data="community"))
    bridges = [edge for edge in world.edges if community[edge[0]] != community[edge[1]]]
    inner = [edge for edge in world.edges if edge not in bridges]
    weakest = min(theory.boundary_score(*edge) for edge in bridges)
    assert weakest > max(theory.boundary_score(*edge) for edge in inner)
    assert theory.similarity(1, 2) > 0 > theory.similarity(1, 8)
    by_state = theory.subgoal_scores()
    assert set(sorted(by_state, key=by_state.get)[-6:]) == {end for edge in bridges for end in edge}


def test_the_network_learns_from_the_transitions_that_it_saw():
    theory = load_theory("schapiro", World(nx.cycle_graph(6)), networks=5)
    theory.learn([Trial(0, 1, [0, 1]), Trial(2, 1, [2, 1]), Trial(4, 3, [4, 3]), Trial(3, 2)])
    assert theory.boundary_score(0, 2) < theory.boundary_score(4, 2)


def test_backpropagation_follows_the_gradient_of_the_squared_error():
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=(4, 2)), rng.normal(size=(3, 3))]

    def loss():
        hidden = 1 / (1 + np.exp(-layers[0][1] - layers[0][3]))
        output = 1 / (1 + np.exp(-np.append(hidden, 1) @ layers[1]))
        return np.sum((output - [0, 0, 1]) ** 2) / 2

    stepped = [layer.copy() for layer in layers]
    backpropagate(*stepped, np.array([[1, 2]]), 1.0)
    for layer, after in zip(layers, stepped, strict=True):
        for index in np.ndindex(layer.shape):
            weight, before = layer[index], loss()
            layer[index] += 1e-7
            slope = (loss() - before) / 1e-7
            layer[index] = weight
            assert weight - after[index] == near(slope)


def test_choice_rule_on_two_states():
    fit = fit_subgoal_choices([({"a": 5.0, "b": 1.0}, {"a": 30, "b": 10})])
    assert fit.beta == pytest.approx(math.log(3) / 2)
    assert fit.log_likelihood == pytest.approx(30 * math.log(0.75) + 10 * math.log(0.25))
    assert fit_subgoal_choices([({"a": 1, "b": 1}, {"a": 3})])[:2] == (0, 0)
    assert fit_subgoal_choices([({"a": 1, "b": 2}, {"a": 3})]).beta == -math.inf
    with pytest.raises(InputError, match="'c' was chosen"):
        fit_subgoal_choices([({"a": 1, "b": 2}, {"c": 3})])
