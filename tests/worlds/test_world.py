import pickle

import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.posterior.plain import describe_world, dumps, loads, rebuild_world
from hierarchy_ppl.worlds import World, builtin

PATH = nx.path_graph("abcd")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graph": [("a", "b")]}, "networkx graph"),
        ({"graph": nx.Graph()}, "no states"),
        ({"tasks": [("a", "z")]}, "Task 1: goal 'z'"),
        ({"tasks": ["ab"]}, "give a start"),
        ({"tasks": [("a", "b", -1)]}, "count of task 1"),
        ({"tasks": [("a", "b", 2 * 10**9)]}, "limited"),
        ({"rewards": [("a", float("nan"))]}, "finite"),
        ({"rewards": [("a", "3")]}, "finite"),
        ({"rewards": [("a", 3, 1), ("a", 3, float("inf"))]}, "time of reward 2 is inf"),
        ({"hidden": [("a", "b")]}, "also an edge"),
        ({"hidden": [("a", "a")]}, "to itself"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        World(**{"graph": PATH} | arguments)


def test_arrays_summarise_the_data():
    tasks = pd.DataFrame({"start": ["d", "a", "d"], "goal": ["a", "c", "a"]})
    world = World(PATH, tasks, rewards=[("b", 1), ("b", 5), ("d", -2)], hidden=[("d", "a")])
    assert world.tasks == [("a", "c", 1), ("d", "a", 2)]
    assert world.pairs.tolist() == [[0, 1], [1, 2], [2, 3], [3, 0]]
    assert world.observed("edges").tolist() == [True, True, True, False]
    assert world.reward_counts.tolist() == [0, 2, 0, 1]
    assert world.reward_summary.tolist() == [[0, 0], [3, 8], [0, 0], [-2, 0]]


def test_loops_repeats_and_directions_are_counted():
    with pytest.warns(InputWarning) as caught:
        world = World(nx.MultiDiGraph([(1, 2), (1, 2), (2, 1), (2, 3), (3, 3)]))
    assert [str(warning.message)[:16] for warning in caught] == [
        "Dropped 1 self-l",
        "Merged 1 repeate",
        "Made 1 one-way a",
    ]
    assert world.edges == ((1, 2), (2, 3))
    assert world.replace(hidden=[(1, 3)]).one_way == ((2, 3),)


def test_names_tell_states_apart():
    assert World(nx.Graph([(1, "1")])).names == ("1", "'1'")


def test_world_survives_flattening_and_pickling():
    world = World(PATH, tasks=[("a", "d", 3)], rewards={"b": 2.0}, hidden=[("a", "c")])
    for copy in (jax.tree.map(np.array, world), pickle.loads(pickle.dumps(world))):
        assert (copy.nodes, copy.hidden, copy.tasks) == (world.nodes, world.hidden, world.tasks)
        np.testing.assert_array_equal(copy.reward_summary, world.reward_summary)


def test_rewards_keep_their_times():
    world = World(PATH, rewards=[("b", 1, 4), ("d", -2), ("b", 5, 0.5)])
    assert World(PATH, rewards=world.rewards).reward_times is None
    stored = rebuild_world(loads(dumps(describe_world(world))), world.pairs)
    revealed = world.replace(hidden=[("a", "d")])._revealing({("a", "d"): True})
    for copy in (world, pickle.loads(pickle.dumps(world)), stored, revealed):
        assert copy.rewards == (("b", 1), ("d", -2), ("b", 5))
        assert copy.reward_times == (4, None, 0.5)
    assert world.replace(rewards={"a": 1}).reward_times is None


def test_two_participants_share_one_compilation():
    traces = []

    @jax.jit
    def num_tasks(world):
        traces.append(world.num_states)
        return world.task_table[:, 2].sum()

    assert num_tasks(builtin("subway10").replace(tasks=[(1, 3)])) == 1
    assert num_tasks(builtin("subway10").replace(tasks=[(4, 6, 5), (9, 2)], rewards={1: 3})) == 6
    assert traces == [10]
    num_tasks(builtin("solway1"))
    assert traces == [10, 10]


def test_a_plain_graph_is_copied_as_any_other_is():
    class Other(nx.Graph):
        pass

    graph = nx.Graph(nx.gnm_random_graph(9, 20, seed=0).edges, title="town")
    nx.set_edge_attributes(graph, 2.0, "minutes")
    nx.set_node_attributes(graph, "red", "colour")
    plain, other = World(graph).graph, World(Other(graph)).graph
    graph.edges[next(iter(graph.edges))]["minutes"] = graph.nodes[0]["colour"] = None
    graph.remove_node(1)
    assert repr(dict(plain.adjacency())) == repr(dict(other.adjacency()))
    assert (plain.graph, dict(plain.nodes)) == (other.graph, dict(other.nodes))
    assert nx.is_frozen(plain)


def test_worlds_that_a_model_could_tell_apart_share_no_compilation():
    def structure(value):
        return jax.tree.structure(World(nx.Graph(PATH, extra=value)))

    assert structure(np.zeros(5000)) == structure(np.zeros(5000))
    assert structure(np.zeros(5000)) != structure(1.0 * (np.arange(5000) == 2500))
    assert structure([1, lambda: 0]) != structure([2, lambda: 0])


def test_other_hidden_pairs_share_the_graph():
    world = World(PATH, hidden=[("a", "c")])
    assert jax.tree.structure(world) == jax.tree.structure(World(PATH, hidden=[("a", "c")]))
    other = world.replace(hidden=[("a", "d")])
    assert other.graph is world.graph
    assert (world.pairs[-1].tolist(), other.pairs[-1].tolist()) == ([0, 2], [0, 3])
    assert jax.tree.structure(other) != jax.tree.structure(world)


def test_a_count_may_be_a_whole_float():
    tasks = pd.DataFrame({"start": ["a"], "goal": ["c"], "count": [2.0]})
    assert World(PATH, tasks).tasks == [("a", "c", 2)]
    with pytest.raises(InputError, match="whole number"):
        World(PATH, tasks.assign(count=2.5))


def test_a_different_number_each_way_is_kept():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(1, 2, 9), (2, 1, 3), (2, 3, 4), (3, 2, 4)])
    assert World(graph).graph.graph == {"dearer_arcs": {(1, 2): {"weight": 9}}}
    parallel = nx.MultiGraph([(1, 2, {"weight": 9}), (1, 2, {"weight": 3})])
    with pytest.warns(InputWarning, match="1 repeated edge"):
        assert World(graph).graph[1][2] == World(parallel).graph[1][2] == {"weight": 3}
