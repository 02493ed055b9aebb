from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.worlds import builtin, builtin_names, four_rooms, hanoi, planted_rooms
from hierarchy_ppl.worlds.study_graphs import SOLWAY4_EDGES, STUDY_GRAPHS


def authors_blocks(path):
    """Edges, tasks, rewards and hidden pairs, read without the package's reader."""
    numbers = iter(map(int, path.read_text().split("\n", 1)[1].split()))
    size = next(numbers)
    return size, [[(next(numbers), next(numbers)) for _ in range(next(numbers, 0))] for _ in "ETRH"]


def groups(world, attribute="community"):
    return nx.utils.groups(nx.get_node_attributes(world.graph, attribute)).values()


@pytest.mark.parametrize("name", STUDY_GRAPHS)
def test_study_graph_is_the_authors(reference_data, name):
    size, (edges, _, rewards, hidden) = authors_blocks(reference_data / "graphs" / f"{name}.txt")
    world = builtin(name)
    assert world.nodes == tuple(range(1, size + 1))
    assert set(map(frozenset, world.edges)) == set(map(frozenset, edges))
    assert list(world.rewards) == rewards
    assert list(world.hidden) == hidden


def test_no_study_graph_is_missing_and_solway4_keeps_its_order(reference_data):
    assert {path.stem for path in (reference_data / "graphs").iterdir()} == set(STUDY_GRAPHS)
    assert list(SOLWAY4_EDGES) == authors_blocks(reference_data / "graphs" / "solway4.txt")[1][0]


@pytest.mark.parametrize("name", [*builtin_names()[:-1], "rooms50"])
def test_states_have_their_own_place_and_communities_are_connected(name):
    world = builtin(name.upper())
    assert len({at for _, at in world.graph.nodes(data="pos") if at}) == world.num_states
    assert sum(map(len, groups(world))) in (0, world.num_states)
    assert all(nx.is_connected(world.graph.subgraph(group)) for group in groups(world))


def test_a_street_map_is_connected_planar_and_sparse():
    graph = builtin("streets200").graph
    assert nx.is_connected(graph) and nx.is_planar(graph) and len(graph.edges) == 280


@pytest.mark.parametrize("discs", [1, 2, 3, 4])
def test_hanoi_has_exactly_the_legal_moves(discs):
    graph = hanoi(discs).graph
    assert len(graph) == 3**discs
    for state in graph:
        legal = {
            state[:disc] + peg + state[disc + 1 :]
            for disc in range(discs)
            for peg in "ABC"
            if peg != state[disc] and not {peg, state[disc]} & set(state[disc + 1 :])
        }
        assert set(graph[state]) == legal
    assert nx.shortest_path_length(graph, "A" * discs, "C" * discs) == 2**discs - 1


@pytest.mark.parametrize("name", ["hanoi4", "solway4", "four_rooms"])
def test_drawing_puts_neighbours_one_step_apart(name):
    world = builtin(name)
    at = nx.get_node_attributes(world.graph, "pos")
    lengths = [np.hypot(*np.subtract(at[one], at[other])) for one, other in world.edges]
    np.testing.assert_allclose(lengths, 1)


def test_hanoi_nests_from_finest_to_coarsest():
    levels = zip(*nx.get_node_attributes(hanoi(4).graph, "nesting").values(), strict=True)
    assert [set(Counter(level).values()) for level in levels] == [{3}, {9}, {27}]


def test_four_rooms():
    world = four_rooms()
    assert (world.num_states, len(world.edges), world.graph.graph["maze"]) == (104, 168, True)
    assert [len(room) for room in groups(world)] == [26, 30, 26, 22]


@given(st.integers(8, 300), st.integers(0, 1000))
def test_planted_rooms_are_connected_and_sized(num_states, seed):
    world = planted_rooms(num_states, seed=seed)
    assert world.nodes == tuple(range(num_states))
    assert nx.is_connected(world.graph)
    for room in groups(world):
        assert 8 <= len(room) <= 16
        assert nx.is_connected(world.graph.subgraph(room))


def test_planted_rooms_density_doors_shuffle_and_seed():
    world = builtin("rooms3000")
    room = nx.get_node_attributes(world.graph, "community")
    doors = sum(room[one] != room[other] for one, other in world.edges)
    pairs = sum(len(members) * (len(members) - 1) / 2 for members in groups(world))
    assert abs((len(world.edges) - doors) / pairs - 0.6) < 4 * np.sqrt(0.24 / pairs)
    assert 1.8 < doors / len(groups(world)) <= 2
    assert sum(room[state] == room[state + 1] for state in range(2999)) < 50
    assert world.edges == planted_rooms(3000).edges != planted_rooms(3000, seed=1).edges


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hanoi13", "limited to 12"),
        ("hanoi0", "at least 1"),
        ("rooms7", "at least 8"),
        ("rooms2000001", "limited to 2,000,000"),
        ("atlantis", "Try schapiro"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(InputError, match=message):
        builtin(name)
