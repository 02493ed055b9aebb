"""A reset is no move, and no path passes through the end of an episode."""

import json
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl import InputError, World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.rivals import load_theory, theory_names
from hierarchy_ppl.rl import (
    options_from_hierarchy,
    options_from_subgoals,
    with_options,
    world_from_gymnasium,
    world_from_transitions,
)
from hierarchy_ppl.solway import SolwayModel, optimal_hierarchy, regions_of

gymnasium = pytest.importorskip("gymnasium")
pytestmark = pytest.mark.filterwarnings("ignore:.*one-way")

CLIFF = max(name for name in gymnasium.registry if name.startswith("CliffWalking-"))
ROOMS = ["SFHFF", "FFFFF", "FFHFG"]  # the door is 7
ENDS = {2: "failure", 12: "failure", 14: "goal"}


def lake(**settings):
    return gymnasium.make("FrozenLake-v1", is_slippery=False, **settings)


def random_log(environment, steps, reset, seed=0):
    """`reset` is "by hand", or one of a vector environment's two ways."""
    rng, rows = np.random.default_rng(seed), []
    state, _ = environment.reset(seed=seed)
    while len(rows) < steps:
        action = int(rng.integers(4))
        reached, reward, *ended, _ = environment.step(action)
        start = environment.reset()[0] if any(ended) else reached
        rows.append((state, action, reward, start if reset == "same step" else reached, *ended))
        if any(ended) and reset == "next step":
            rows.append((reached, int(rng.integers(4)), 0, start, False, False))
        state = start
    return rows[:steps]


def interleaved(make, reset, count):
    logs = [random_log(make(), 6_000 // count, reset, seed) for seed in range(count)]
    return [row for rows in zip(*logs, strict=True) for row in rows]


def described(world):
    marks = nx.get_node_attributes(world.graph, "terminal")
    return set(map(frozenset, world.edges)), set(world.one_way), marks


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("desc", [ROOMS, ["SFFF", "FFFF"]], ids=["holes", "only time runs out"])
def test_each_kind_of_reset_is_read_rightly_or_refused(desc, count):
    def make():
        return lake(desc=desc, max_episode_steps=40)

    truth = described(world_from_gymnasium(make()))
    for reset in ("by hand", "next step"):
        assert described(world_from_transitions(interleaved(make, reset, count))) == truth
    with pytest.raises(InputError, match=r"reset in place of the last state.*final_obs"):
        world_from_transitions(interleaved(make, "same step", count))


def test_a_shuffled_log_is_refused_only_if_it_holds_resets():
    def shuffled(reset):
        rows = random_log(lake(desc=ROOMS), 6_000, reset)
        return [rows[place] for place in np.random.default_rng(0).permutation(len(rows))]

    truth = described(world_from_gymnasium(lake(desc=ROOMS)))
    assert described(world_from_transitions(shuffled("by hand"))) == truth
    for reset in ("next step", "same step"):
        with pytest.raises(InputError, match="resets were logged"):
            world_from_transitions(shuffled(reset))


def test_a_vector_environments_log_of_a_corridor(reference_data):
    world = world_from_transitions(pd.read_csv(reference_data / "field-sequences/autoreset.csv"))
    assert world.edges == ((0, 1), (1, 2), (2, 3)) and described(world)[2] == {3: "goal"}


def test_trials_that_go_on_from_where_they_ended_lose_no_move():
    states = [0, 1, 2, 1, 0, 1, 2, 1, 0, 1]
    log = [(states[i], 0, 0, states[i + 1], i in (1, 7)) for i in range(9)]
    assert len(world_from_transitions(log).rewards) == 9


def test_no_option_jumps_off_the_cliff():
    logged = world_from_transitions(random_log(gymnasium.make(CLIFF), 20_000, "by hand"))
    for world in (world_from_gymnasium(CLIFF), logged):
        assert list(world.graph[36]) == [24]
        cliff = with_options(CLIFF, options_from_subgoals(world, [28, 36]))
        cliff.reset()
        assert [cliff.step(option)[:2] for option in (4, 5)] == [(28, -5), (36, -5)]


def test_observations_that_are_not_the_options_states_are_refused():
    options = options_from_subgoals(world_from_gymnasium(lake()), [14])
    wrappers = gymnasium.wrappers
    for other in (wrappers.FlattenObservation(lake()), lake(desc=["SG"])):
        with pytest.raises(InputError, match="never gives"):
            with_options(other, options)
    undeclared = wrappers.TransformObservation(lake(), np.eye(16).__getitem__, None)
    with pytest.raises(InputError, match="never gives"):
        with_options(undeclared, options).reset()
    encoded = wrappers.FlattenObservation(with_options(lake(), options))
    encoded.reset()
    assert encoded.step(4)[0].argmax() == 14


@pytest.fixture(scope="module")
def rooms():
    """The lake, and the graph of the cells that can be walked on."""
    cells = nx.grid_2d_graph(3, 5)
    floor = nx.relabel_nodes(cells, {cell: 5 * cell[0] + cell[1] for cell in cells})
    floor.remove_nodes_from(ENDS)
    world = world_from_gymnasium(lake(desc=ROOMS))
    ordered = nx.empty_graph([state for state in world.nodes if state in floor])
    return world, World(nx.compose(ordered, floor))


@pytest.mark.parametrize("name", theory_names("subgoal_scores"))
def test_no_theory_scores_a_path_through_a_terminal_state(name, rooms):
    scores, on_floor = (load_theory(name, world).subgoal_scores() for world in rooms)
    assert [scores.pop(state) for state in ENDS] == [-np.inf] * 3
    if name == "schapiro":  # it also sees the steps into the holes
        return
    # `tomov` draws its bridges, in the order of the edges.
    assert scores == pytest.approx(on_floor, abs=0.05 if name == "tomov" else 1e-9)


def test_a_task_that_ends_at_the_goal_counts_the_paths_that_lead_there(rooms):
    world = rooms[0].replace(tasks=[(0, 14)])
    paths = list(nx.all_shortest_paths(world.graph.subgraph({*world.nodes} - {2, 12}), 0, 14))
    scores = load_theory("betweenness", world).subgoal_scores()
    for state in rooms[1].nodes:
        assert np.exp(scores[state]) == pytest.approx(np.mean([state in path for path in paths]))
    for name in ("rrtd_bfs", "solway", "successor"):
        moves = load_theory(name, world).next_move_probabilities(1, 14)
        assert moves[6] == pytest.approx(1)


def test_the_optimal_hierarchy_goes_round_the_holes(rooms, tmp_path, capsys):
    world, floor = rooms
    best = optimal_hierarchy(world)
    assert all(best.partition[a] != best.partition[b] for a, b in combinations(ENDS, 2))
    assert ENDS.keys().isdisjoint(SolwayModel(world).factors(best)["state"])
    halves = {state: state % 5 > 1 for state in world.nodes}
    costs = np.random.default_rng(0).uniform(0.99, 1.01, (15, 15))
    ours, theirs = (
        SolwayModel(each, edge_costs=[costs[min(e), max(e)] for e in each.edges]).evidence(
            {state: halves[state] for state in each.nodes}
        )
        for each in (world, floor)
    )
    assert ours == pytest.approx(theirs)
    assert [region.exits for region in regions_of(world, halves)] == [(7,), (6,)]
    assert not {2, 12} & {s for o in options_from_hierarchy(best) for s in o.policy.values()}
    graph = nx.Graph(world.edges)
    nx.set_node_attributes(graph, ENDS, "terminal")
    nx.write_graphml(graph, tmp_path / "lake.graphml")
    assert main(["optimal", str(tmp_path / "lake.graphml"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["num_tasks"] == 12 * 11


def test_with_no_rewards_one_end_is_the_goal_and_several_are_refused():
    rows = [(0, 1, False), (1, 2, True), (0, 1, False), (1, 3, True)]
    log = pd.DataFrame(rows, columns=["state", "next_state", "done"])
    assert world_from_transitions(log[:2]).graph.nodes[2]["terminal"] == "goal"
    with pytest.raises(InputError, match="no rewards to tell goals"):
        world_from_transitions(log)
