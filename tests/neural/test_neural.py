from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierarchy_ppl import InputError, World
from hierarchy_ppl.neural import Circuit, graded_synapses, hebbian_learning, navigate
from hierarchy_ppl.planning import Hierarchy, NoRouteError

SUBWAY = Hierarchy(nx.cycle_graph(range(1, 11)), [11] * 3 + [12] * 3 + [13] * 4)


@st.composite
def tasks(draw):
    graph = nx.grid_2d_graph(draw(st.integers(1, 4)), draw(st.integers(2, 6)))
    graph.remove_edges_from(draw(st.lists(st.sampled_from(list(graph.edges)), max_size=8)))
    states = st.sampled_from(list(graph))
    partition = {(row, column): (row // 2, column // 2) for row, column in graph}
    partition |= draw(st.dictionaries(states, st.sampled_from([(0, 0), "x"]), max_size=4))
    upper = [{state: label[0] for state, label in partition.items()}] * draw(st.integers(0, 2))
    return Hierarchy(graph, partition, upper=upper), draw(states), draw(states)


def joint_graph(hierarchy):
    graph, joint = hierarchy.world.graph, nx.Graph()
    levels = [{state: state for state in graph}, hierarchy.partition, *hierarchy.upper]
    for state in graph:
        nx.add_path(joint, [(level, labels[state]) for level, labels in enumerate(levels)])
    for level, labels in enumerate(levels):
        joint.add_edges_from(((level, labels[a]), (level, labels[b])) for a, b in graph.edges)
    return joint


def steps_at(row, value):
    return row.index[row == value].tolist()


@settings(max_examples=150)
@given(tasks())
def test_the_wave_is_breadth_first_search_on_the_joint_graph(task):
    hierarchy, start, goal = task
    joint = joint_graph(hierarchy)
    distance = nx.single_source_shortest_path_length(joint, (0, start))
    if (0, goal) not in distance:
        with pytest.raises(NoRouteError):
            Circuit(hierarchy).wave(start, goal)
        return
    wave = Circuit(hierarchy).wave(start, goal)
    assert wave.route in nx.all_shortest_paths(joint, (0, start), (0, goal))
    fired = {unit: steps_at(row, 1) for unit, row in wave.spikes.iterrows() if row.any()}
    assert fired == {unit: [far] for unit, far in distance.items() if far <= distance[0, goal]}


@settings(max_examples=150)
@given(tasks())
def test_navigation_arrives_with_a_signal_for_each_move_and_chunk(task):
    hierarchy, start, goal = task
    if not nx.has_path(hierarchy.world.graph, start, goal):
        with pytest.raises(NoRouteError):
            navigate(hierarchy, start, goal)
        return
    recording = navigate(hierarchy, start, goal)
    assert (recording.path[0], recording.path[-1]) == (start, goal)
    assert nx.is_path(hierarchy.world.graph, recording.path)
    assert recording.output.sum(axis=1).tolist() == [len(recording.chunks), len(recording.path) - 1]
    for step, state in zip(
        steps_at(recording.output.loc["motor"], 1), recording.path[1:], strict=True
    ):
        assert dict(recording.hippocampus[step + 1].items())[0, state] > 0


def test_the_subway_task_gives_the_sequence_that_the_paper_draws():
    recording = navigate(SUBWAY, 6, 1)
    assert recording.chunks == [[6, 5, 4], [4, 3, 2, 1]]
    activity = recording.hippocampus.droplevel("level")
    waves = {step: steps_at(units, 1) for step, units in activity.items() if units.max() == 1}
    first = dict(enumerate([[12], [11, 13], [6], [5], [4]], start=6))
    assert waves == first | dict(enumerate([[12], [11, 13], [4], [3], [2], [1]], start=21))
    assert steps_at(activity.loc[5], 0.5) == [16, 17, 18, 19, 20]
    assert steps_at(recording.output.loc["striatum"], 1) == [14, 30]
    assert steps_at(recording.output.loc["motor"], 1) == [15, 20, 31, 36, 41]


def test_new_edges_move_a_state_to_another_cluster():
    hierarchy = Hierarchy(nx.Graph({1: [2], 3: []}), {1: 4, 2: 4, 3: 5})
    weights = hebbian_learning(hierarchy, [(1, 3), (2, 3)] * 5, rate=0.25)
    assert weights.xs(3, level="state")[5].to_numpy() == pytest.approx(1.25 ** -np.arange(11))
    assert weights.loc[10].idxmax(axis=1).tolist() == [4, 4, 4]


@given(tasks(), st.floats(0, 5))
def test_learning_conserves_each_total_weight(task, rate):
    hierarchy = task[0]
    weights = hebbian_learning(hierarchy, pairwise(hierarchy.world.nodes), rate=rate)
    assert weights.sum(axis=1).to_numpy() == pytest.approx(1)
    assert weights.min(axis=None) >= 0


@given(tasks())
def test_certain_draws_give_the_plain_circuit(task):
    hierarchy = task[0]
    labels = [list(hierarchy.partition.values()).index(k) for k in hierarchy.partition.values()]
    sure = dict.fromkeys(hierarchy.world.edges, 1.0)
    graded = graded_synapses(hierarchy, draws=[labels], transitions=sure)
    assert Circuit(hierarchy, graded).synapses.equals(Circuit(hierarchy).synapses)


def test_soft_membership_ignores_the_labels_of_draws():
    draws = np.random.default_rng(0).integers(3, size=(2, 20, 10))
    together = (draws[..., None] == draws[..., None, :]).mean(axis=(0, 1))
    table = pd.DataFrame(together, SUBWAY.world.nodes, SUBWAY.world.nodes)
    graded = graded_synapses(SUBWAY, coclustering=table)
    pd.testing.assert_frame_equal(graded, graded_synapses(SUBWAY, draws=7 - draws))
    assert graded.xs(0).xs(1, axis=1).sum(axis=1).to_numpy() == pytest.approx(1)
    assert graded.equals(graded.T)


def test_an_uncertain_transition_slows_the_wave_and_weakens_the_link():
    hierarchy = Hierarchy(World(nx.cycle_graph(4)), "aabb")
    synapses = graded_synapses(hierarchy, transitions={(1, 2): 0.2, (0, 3): 0.5})
    assert synapses.loc[(1, "a"), (1, "b")] == pytest.approx(1 - 0.8 * 0.5)
    wave = Circuit(hierarchy, synapses).wave(0, 2)
    assert steps_at(wave.spikes.loc[0, 3], 1) == [2]
    assert [unit.label for unit in wave.route] == [0, 3, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Circuit(Hierarchy.flat(nx.empty_graph(5000))), "limited to 5,000"),
        (lambda: Circuit(nx.path_graph(2)), "needs a Hierarchy"),
        (lambda: Circuit(SUBWAY, np.eye(13)), "rows and columns"),
        (lambda: Circuit(SUBWAY, -Circuit(SUBWAY).synapses), "between 0 and 1"),
        (lambda: navigate(SUBWAY, 6, 0), "not in the graph"),
        (lambda: navigate(SUBWAY, 6, 1, move_steps=1), "at least 2"),
        (lambda: hebbian_learning(SUBWAY, [(1, 1)]), "to itself"),
        (lambda: hebbian_learning(SUBWAY, (1, 2)), "pair of states"),
        (lambda: hebbian_learning(SUBWAY, [], rate=-1), "rate must"),
        (lambda: graded_synapses(SUBWAY, draws=[[0, 1]]), "shape"),
        (lambda: graded_synapses(SUBWAY, coclustering=np.eye(3)), "10 rows"),
        (lambda: graded_synapses(SUBWAY, coclustering=pd.DataFrame(np.eye(10))), "labelled"),
        (lambda: graded_synapses(SUBWAY, coclustering=np.eye(10), draws=[]), "not both"),
        (lambda: graded_synapses(SUBWAY, transitions={(1, 5): np.nan}), "between 0 and 1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_an_agent_keeps_to_one_way_edges_and_out_of_dead_ends():
    ring = Hierarchy(nx.cycle_graph(6, nx.DiGraph), "aabbcc")
    assert navigate(ring, 2, 1).path == [2, 3, 4, 5, 0, 1]
    trap = nx.DiGraph([(0, 1), (0, 2), (2, 3), (3, 4), (4, 1)])
    assert navigate(Hierarchy(trap, [{0}, {1, 4}, {2}, {3}]), 0, 4).path == [0, 2, 3, 4]
