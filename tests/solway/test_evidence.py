import json
import math
from itertools import permutations

import networkx as nx
import numpy as np
import plain_solway
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_graphs import connected_graphs, world_of

from hierarchy_ppl import InputError, World
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.solway import SolwayModel, optimal_hierarchy, regions_of
from hierarchy_ppl.solway.exhaustive import connected_partitions
from hierarchy_ppl.solway.graphs import arcs_of
from hierarchy_ppl.worlds import builtin, four_rooms

PATH = World(nx.path_graph(3))


def test_reference_values(reference_data):
    reference = json.loads((reference_data / "rivals_reference.json").read_text())
    for case in reference["solway"]:
        world = world_of(case)
        costs = dict(zip(map(frozenset, case["edges"]), case["edge_costs"], strict=True))
        model = SolwayModel(
            world,
            tasks=None if case["tasks"] == "all_ordered_pairs" else case["tasks"],
            edge_costs=[costs[frozenset(edge)] for edge in world.edges],
        )
        for value in case["values"]:
            evidence = model.evidence(value["partition"])
            assert evidence.log_evidence == pytest.approx(value["log_evidence"], abs=1e-6)
            assert evidence.description_length == pytest.approx(value["bits"], abs=1e-6)
        if "best_partitions" in case:
            assert sorted(optimal_hierarchy(model).ties.tolist()) == sorted(case["best_partitions"])
            listed = connected_partitions(arcs_of(world), 10_000)
            assert len(np.unique(listed, axis=0)) == len(listed) == case["n_connected_partitions"]

    rooms = reference["rooms_example"]
    model = SolwayModel(world_of(rooms), tasks=[(path[0], path[-1]) for path in rooms["paths"]])
    assert model.factors(rooms["partition"])["factor"].tolist() == rooms["phi"][0] + rooms["phi"][1]
    evidence = model.evidence(rooms["partition"])
    assert evidence.log_evidence == pytest.approx(rooms["log_evidence"], abs=1e-6)
    assert evidence.description_length == pytest.approx(rooms["bits"], abs=1e-6)


def test_rooms_example_of_the_supplement():
    world = four_rooms()
    model = SolwayModel(world, tasks=[((3, 4), (3, 9)), ((2, 5), (3, 7))])
    rooms = dict(world.graph.nodes(data="community"))
    steps = model.factors(rooms)
    assert steps["factor"].tolist() == [24, 4, 2, 6, 4, 15, 1, 1]
    assert steps["exit"].tolist() == [(3, 7)] * 3 + [None] * 2 + [(3, 7)] * 3
    assert model.evidence(rooms).log_evidence == pytest.approx(-math.log(69_120))


def test_factors_of_each_task_on_a_path():
    steps = SolwayModel(PATH).factors([0, 0, 1])
    assert steps.groupby(["start", "goal"])["factor"].prod().tolist() == [2, 4, 3, 3, 6, 2]


@given(connected_graphs(9), st.integers(0, 1000), st.booleans())
def test_every_route_to_the_evidence_agrees_with_plain_python(graph, seed, all_tasks):
    rng = np.random.default_rng(seed)
    world = World(graph)
    costs = rng.uniform(0.99, 1.01, (2, len(world.edges)))
    pairs = list(permutations(graph, 2))
    tasks = None if all_tasks else [pairs[row] for row in rng.permutation(len(pairs))[:5]]
    regions = regions_of(world, rng.integers(3, size=len(graph)), split=True)
    partition = {state: number for number, region in enumerate(regions) for state in region.states}
    expected = [
        plain_solway.log_evidence(
            dict(graph.adj), plain_solway.cheapest_paths(world.graph, row, tasks), partition
        )
        for row in costs
    ]
    model = SolwayModel(world, tasks=tasks, edge_costs=costs)
    evidence = model.evidence(partition)
    assert evidence.log_evidence == pytest.approx(np.mean(expected))
    assert evidence.num_options == sum(len(region.exits) for region in regions)
    factors = model.factors(partition, tie_break=1)["factor"]
    assert -np.log(factors).sum() == pytest.approx(expected[1])
    assert model.stochastic_evidence(partition, 0.0).log_evidence == pytest.approx(
        np.mean(expected)
    )


def test_equal_edge_costs_still_give_one_action_per_option_and_state():
    model = SolwayModel(World(nx.grid_2d_graph(4, 4)), edge_costs=np.ones(24))
    halves = [0] * 8 + [1] * 8
    by_steps = -np.log(model.factors(halves)["factor"]).sum()
    assert model.evidence(halves).log_evidence == pytest.approx(by_steps)


def test_noise_never_makes_a_longer_path_cheaper():
    model = SolwayModel(World(nx.cycle_graph(3)), edge_costs=[1, 9, 1], tasks=[(0, 2)])
    assert len(model.factors()) == 1


def test_a_repeated_task_counts_once():
    once = SolwayModel(PATH, tasks=[(0, 2)]).evidence([0, 0, 1])
    assert SolwayModel(PATH.replace(tasks=[(0, 2, 7), (1, 1)])).evidence([0, 0, 1]) == once


def test_trial_and_error_confirms_the_geometric_mean():
    world, halves, runs = builtin("solway1"), [0] * 5 + [1] * 5, 400
    model = SolwayModel(world, tie_breaks=1)
    waits = model.trial_and_error(halves, runs=runs)
    assert waits["kind"].value_counts().to_dict() == {"task": 90, "option": 2}
    predicted = math.log(model.evidence(halves).attempts)
    assert np.log(waits["expected"]).mean() == pytest.approx(predicted)
    # The log of a mean of geometric waits has variance (1 - p) / runs, and half that as its bias.
    variances = (1 - 1 / waits["expected"]) / runs
    error = np.log(waits["simulated"]).mean() + variances.mean() / 2 - predicted
    assert 0 < abs(error) < 4 * math.sqrt(variances.sum()) / len(waits)


def test_slipping_charges_for_every_state_that_can_be_reached():
    ring = SolwayModel(World(nx.cycle_graph(5)), tasks=[(0, 1)])
    assert ring.stochastic_evidence(None, 0.1).description_length == pytest.approx(4)

    # On 0-1-2-3 in halves, the task 1 to 3 can slip back to 0, and re-enter its first region.
    line = SolwayModel(World(nx.path_graph(4)), tasks=[(1, 3)])
    root, option = (2 + 1) * (2 + 1), 2 * 1
    evidence = line.stochastic_evidence([0, 0, 1, 1], 0.1)
    assert evidence.log_evidence == pytest.approx(-math.log(root * option))


def test_the_policy_goes_round_an_unreliable_move():
    model = SolwayModel(World(nx.cycle_graph(4)), tasks=[(0, 1)])
    assert model.stochastic_evidence(None, {(0, 1): {0: 0.5, 1: 0.5}}).description_length == 1
    detour = model.stochastic_evidence(None, {(0, 1): {0: 0.9, 1: 0.1}})
    assert detour.description_length == pytest.approx(3)


def test_exits_count_states_and_not_edges():
    triangle = World(nx.complete_graph("abc"))
    pair, single = regions_of(triangle, Hierarchy(triangle, {"a": "x", "b": "x", "c": "y"}))
    assert (pair.entrances, pair.exits, single.exits) == (("a", "b"), ("c",), ("a", "b"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SolwayModel(PATH).evidence([0, 1, 0]), "joins 0 and 2"),
        (lambda: SolwayModel(World(nx.empty_graph(3))), "3 pieces"),
        (lambda: SolwayModel(World(nx.path_graph(1001))), "1,000 states"),
        (lambda: SolwayModel(nx.path_graph(3)), "needs a World"),
        (lambda: SolwayModel(PATH, tasks=[]), "No task"),
        (lambda: SolwayModel(PATH, tasks=[(0, 9)]), "9 is not in the graph"),
        (lambda: SolwayModel(PATH, edge_costs=[1.0]), "each of the 2 edges"),
        (lambda: SolwayModel(PATH).factors(tie_break=10), "from 0 to 9"),
        (lambda: SolwayModel(PATH).stochastic_evidence(None, 1.5), "slipping"),
        (lambda: SolwayModel(PATH).stochastic_evidence(None, {(0, 1): {1: 0.5}}), "sum to 1"),
        (lambda: SolwayModel(PATH).stochastic_evidence(None, {(0, 1): {0: 1}}), "out of reach"),
        (lambda: SolwayModel(World(nx.path_graph(40))).trial_and_error(), "fewer runs"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
