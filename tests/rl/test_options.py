import runpy
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_graphs import connected_graphs

from hierarchy_ppl import InputError, InputWarning, World
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.rl import (
    options_from_hierarchy,
    options_from_subgoals,
    world_from_gymnasium,
    world_from_transitions,
)
from hierarchy_ppl.solway import regions_of
from hierarchy_ppl.worlds import four_rooms


def follow(option, state):
    path = [state]
    while not option.terminates(path[-1]):
        path.append(option.policy[path[-1]])
    return path


@given(connected_graphs(9), st.integers(0, 1000))
def test_each_exit_has_an_option_that_takes_a_shortest_way_there(graph, seed):
    world = World(graph)
    regions = regions_of(
        world, np.random.default_rng(seed).integers(3, size=len(graph)), split=True
    )
    options = options_from_hierarchy(Hierarchy(world, [set(region.states) for region in regions]))
    assert sorted((sorted(option.initiation), option.subgoal) for option in options) == sorted(
        (sorted(region.states), state) for region in regions for state in region.exits
    )
    for option in options:
        inside = graph.subgraph([*option.initiation, option.subgoal])
        for state in option.initiation:
            assert follow(option, state) in list(
                nx.all_shortest_paths(inside, state, option.subgoal)
            )


def test_a_cluster_in_pieces_offers_an_option_only_where_it_works():
    options = options_from_hierarchy(Hierarchy(nx.path_graph(5), [0, 1, 1, 1, 0]))
    assert [set(option.initiation) for option in options if option.subgoal in (1, 3)] == [{0}, {4}]


def test_upper_levels_give_longer_options():
    hierarchy = Hierarchy(nx.path_graph(4), [0, 1, 2, 3], upper=[[0, 0, 0, 1]])
    assert follow(options_from_hierarchy(hierarchy, level=2)[0], 0) == [0, 1, 2, 3]
    with pytest.raises(InputError, match="level"):
        options_from_hierarchy(hierarchy, level=3)


def test_options_keep_to_one_way_arcs():
    with pytest.warns(InputWarning, match="4 one-way"):
        world = world_from_transitions([(0, 1), (1, 2), (2, 3), (3, 0)])
    assert follow(options_from_subgoals(world, [3])[0], 0) == [0, 1, 2, 3]
    options = options_from_hierarchy(Hierarchy(world, [0, 0, 1, 1]))
    assert [option.subgoal for option in options] == [2, 0]


def test_a_log_gives_edges_rewards_and_the_most_reliable_actions():
    log = [("a", "slow", 0, "a"), ("a", "slow", 2, "b"), ("a", "fast", 4, "b"), ("b", "up", 0, "a")]
    table = pd.DataFrame(log, columns=["State", "ACTION", " reward", "Next state"]).iloc[:, ::-1]
    for world in map(world_from_transitions, (log, table)):
        assert (world.nodes, len(world.edges)) == (("a", "b"), 1)
        assert world.reward_summary[:, 0].tolist() == [0, 3]
        assert options_from_subgoals(world, ["b"])[0].actions == {"a": "fast"}


def test_array_states_become_tuples():
    cells = np.array([[0, 0], [0, 1], [0, 0]])
    assert world_from_transitions(pairwise(cells)).nodes == ((0, 0), (0, 1))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ([], "no transitions"),
        ([(0, 1), (1,)], "Transition 2 is"),
        ([(0, None)], "Transition 1: next_state"),
        ([(0, "go", "lots", 0)], "Transition 1: reward"),
        ([(0, "go", 0, 1, "no")], "terminated is"),
        (pd.DataFrame({"from": [0], "to": [1]}), "state and next_state"),
    ],
)
def test_a_faulty_log_is_refused(log, message):
    with pytest.raises(InputError, match=message):
        world_from_transitions(log)


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_options_drive_a_real_taxi():
    gymnasium = pytest.importorskip("gymnasium")
    name = max(name for name in gymnasium.registry if name.startswith("Taxi"))
    taxi = gymnasium.make(name)
    world = world_from_gymnasium(taxi)
    assert world.num_states == 404
    state, _ = taxi.reset(seed=0)
    *_, destination = taxi.unwrapped.decode(state)
    done = taxi.unwrapped.encode(*taxi.unwrapped.locs[destination], destination, destination)
    (option,) = options_from_subgoals(world, [done])
    while not option.terminates(state):
        state, reward, finished, _, _ = taxi.step(option.actions[state])
    assert (state, reward, finished) == (done, 20, True)


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_environments_by_name():
    pytest.importorskip("gymnasium")
    lake = world_from_gymnasium("FrozenLake-v1")
    assert lake.num_states == 16
    assert (4, 5) in lake.one_way  # into a hole
    with pytest.raises(InputError, match="no transition table"):
        world_from_gymnasium("CartPole-v1")
    with pytest.raises(InputError, match="cannot make"):
        world_from_gymnasium("Nowhere-v0")


def marks(world):
    return nx.get_node_attributes(world.graph, "terminal")


@pytest.mark.filterwarnings("ignore:.*one-way")
@pytest.mark.parametrize("knows_starts", [True, False])
def test_no_option_leads_into_a_hole(knows_starts):
    lake = pytest.importorskip("gymnasium").make("FrozenLake-v1", map_name="8x8").unwrapped
    if not knows_starts:
        del lake.initial_state_distrib
    holes = set(np.flatnonzero(lake.desc == b"H").tolist())
    world = world_from_gymnasium(lake)
    assert marks(world) == dict.fromkeys(holes, "failure") | {63: "goal"}
    blocks = {
        state: "goal" if state == 63 else (state // 24, state % 8 // 3) for state in world.nodes
    }
    options = options_from_hierarchy(Hierarchy(world, blocks))
    assert 63 in [option.subgoal for option in options]
    for option in options:
        assert option.policy and not holes & {*option.policy, *option.policy.values()}
    # Of the three actions that may slide from 20 to 12, only right avoids the hole at 19.
    assert options_from_subgoals(world, [12])[0].actions[20] == 2
    with pytest.warns(InputWarning, match="19, end the episode in failure"):
        options_from_subgoals(world, [63, 19])


@pytest.mark.filterwarnings("ignore:.*one-way")
def test_where_every_move_costs_the_end_is_the_goal():
    registry = pytest.importorskip("gymnasium").registry
    name = max(name for name in registry if name.startswith("CliffWalking-"))
    assert marks(world_from_gymnasium(name)) == {47: "goal"}


@pytest.mark.filterwarnings("ignore:.*one-way")
def test_a_log_marks_where_episodes_ended_and_options_go_round():
    log = [("a", 0, -5, "pit", True), ("pit", 0, 0, "z", True), ("a", 1, None, "b", False)]
    log += [("b", 1, 0, "c", False), ("c", 1, 1, "z", np.True_)]
    world = world_from_transitions(log)
    assert marks(world) == {"pit": "failure", "z": "goal"}
    assert follow(options_from_subgoals(world, ["z"])[0], "a") == list("abcz")


def test_the_examples_agent_learns():
    learn = runpy.run_path(str(Path(__file__).parents[2] / "examples/options_learning.py"))["learn"]
    world = four_rooms()
    rooms = Hierarchy(world, dict(world.graph.nodes(data="community")))
    moves = learn(world, options_from_hierarchy(rooms), 200, 0)
    assert np.mean(moves[-50:]) < np.mean(moves[:10]) / 3
