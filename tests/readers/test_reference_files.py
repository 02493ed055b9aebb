import networkx as nx
import pytest

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers import load_world, read_trials
from hierarchy_ppl.readers.table import read_table
from hierarchy_ppl.worlds import builtin
from hierarchy_ppl.worlds.study_graphs import STUDY_GRAPHS


@pytest.mark.parametrize(
    ("name", "first", "warnings"),
    [
        ("clean.csv", "1", []),
        ("repeated_edge.gml", "1", ["2 repeated edges"]),
        ("place_names.csv", "Old Mill", []),
        ("gaps.edgelist", "101", []),
        ("loops.csv", "1", ["2 self-loops", "2 repeated edges", "attribute: weight"]),
        ("directed.graphml", "1", ["1 one-way arc"]),
    ],
)
def test_awkward_graphs_are_two_cliques(reference_data, load, name, first, warnings):
    world, said = load(reference_data / "awkward" / name)
    assert set(map(tuple, world.pairs.tolist())) == set(nx.barbell_graph(4, 0).edges)
    assert world.nodes[0] == first
    assert all(part in line for part, line in zip(warnings, said.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("name", "states", "edges", "member"),
    [
        ("awkward/pieces.json", 9, 12, "9"),
        ("awkward/no_edges.json", 3, 0, "c"),
        ("awkward/ring.csv", 8, 8, "8"),
        ("awkward/place_names.csv", 8, 13, 'The "Hub"'),
        ("awkward/place_names.csv", 8, 13, "Pier #4"),
        ("real/london_underground.csv", 302, 349, "Regent's Park"),
        ("real/football.gml", 115, 613, "TexasA&M"),
        ("real/dolphins.gml", 62, 159, "Beak"),
        ("real/lesmis.graphml", 77, 254, "Valjean"),
        ("extra/florentine_families.json", 15, 20, "Medici"),
    ],
)
def test_sizes_and_names(reference_data, load, name, states, edges, member):
    world, _ = load(reference_data / name)
    assert (world.num_states, len(world.edges)) == (states, edges)
    assert member in world.nodes


def test_attributes_are_kept(reference_data, load):
    tube, _ = load(reference_data / "real/london_underground.csv")
    assert nx.shortest_path_length(tube.graph, "Baker Street", "Bank") == 5
    assert tube.graph["Baker Street"]["Regent's Park"]["minutes"] == 2.0
    football, _ = load(reference_data / "real/football.gml")
    assert len(set(nx.get_node_attributes(football.graph, "value").values())) == 12
    one, other = (load(reference_data / p)[0] for p in ("real/lesmis.graphml", "extra/lesmis.gml"))
    assert one.nodes == other.nodes
    assert one.graph.adj == other.graph.adj


@pytest.mark.parametrize("name", STUDY_GRAPHS)
def test_authors_files_match_the_builtins(reference_data, load, name):
    (world, said), expected = load(reference_data / "graphs" / f"{name}.txt"), builtin(name)
    assert (world.nodes, said) == (expected.names, "")
    assert world.pairs.tolist() == expected.pairs.tolist()
    assert world.reward_summary.tolist() == expected.reward_summary.tolist()


@pytest.mark.parametrize("graph", ["clean.csv", "directed.graphml"])
def test_tasks_as_floats(reference_data, load, graph):
    folder = reference_data / "awkward"
    world, _ = load(folder / graph, tasks=folder / "tasks_as_floats.csv")
    assert world.tasks == [("1", "8", 1), ("2", "6", 1), ("7", "3", 1)]


def test_unknown_state_is_not_an_index(reference_data):
    folder = reference_data / "awkward"
    with pytest.raises(InputError, match=r"tasks_unknown_state\.csv, line 3: State '0'"):
        load_world(folder / "clean.csv", tasks=folder / "tasks_unknown_state.csv")


@pytest.mark.parametrize(
    ("name", "rows", "path"),
    [
        ("awkward/jspsych.csv", 7, "[1,4,5,8]"),
        ("awkward/psychopy.csv", 7, "['1', '4', '5', '8']"),
        ("raw_samples/exp1_participant_1.csv", 83, "10 9 8 7"),
        ("human/exp2.csv.gz", 241 * 81, "4 5 6"),
    ],
)
def test_trial_files_are_tables(reference_data, name, rows, path):
    table = read_table(reference_data / name, ("start", "goal", "path"))
    assert len(table) == rows
    assert path in table.column("path", allow_empty=True)


@pytest.mark.parametrize(
    ("name", "format", "states", "edges", "first", "warning"),
    [
        ("isolated.mtx", None, 10, 13, "1", ""),
        ("table_named.csv", "matrix", 9, 13, "Mill", ""),
        ("table_small.csv", "matrix", 4, 4, "1", ""),
        ("labelled.net", None, 8, 13, "Mill", ""),
        ("town.gexf", None, 8, 13, "Mill", ""),
        ("cube.adjlist", None, 8, 12, "1", ""),
        ("vertices.json", None, 8, 13, "1", ""),
        ("r_edges.csv", None, 8, 13, "1", ""),
        ("two_rooms.map", None, 9, 10, (1, 1), ""),
        ("all_pairs.csv", None, 8, 13, "1", "38 rows for no edge"),
        ("streets.graphml", None, 8, 13, "1", "can use length as a cost"),
        ("minutes_error.csv", None, 4, 4, "Mill", "'#DIV/0!'"),
    ],
)
def test_field_graphs(reference_data, load, name, format, states, edges, first, warning):
    world, said = load(reference_data / "field" / name, format=format)
    assert (world.num_states, len(world.edges), world.nodes[0]) == (states, edges, first)
    assert warning in said and bool(warning) == bool(said)
    if edges == 13:
        assert set(map(tuple, world.pairs.tolist())) == set(nx.barbell_graph(4, 0).edges)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("other_walls.maze", "no # wall"),
        ("table_named.csv", "--format matrix"),
        ("table_small.csv", "--format matrix"),
        ("town.sif", "SIF"),
        ("counts_first.txt", "line 1: .*counts"),
        ("letters.tgf", "TGF"),
        ("town.dot", "DOT"),
        ("town.mat", "MATLAB"),
        ("spaced_rooms.txt", "spaces"),
    ],
)
def test_field_graphs_that_are_refused(reference_data, name, message):
    with pytest.raises(InputError, match=message):
        load_world(reference_data / "field" / name)


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")
@pytest.mark.parametrize(
    ("name", "people", "remark"),
    [
        ("sub_id.csv", 2, "2 participants"),
        ("retyped_name.csv", 3, "'Anna' and 'anna'"),
        ("walks.csv", 2, "no column goal"),
        ("printed_paths.csv", 2, "2 participants"),
        ("missing_times.csv", 2, "1 time below zero"),
    ],
)
def test_field_trials(reference_data, name, people, remark):
    world = load_world(reference_data / "awkward/clean.csv")
    trials, report = read_trials(reference_data / "field" / name, world)
    assert sorted(map("".join, trials["path"])) == ["12458", "1458", "6542", "8543"]
    assert report.participants == people and remark in str(report)


def test_field_steps(reference_data):
    world = load_world(reference_data / "awkward/clean.csv")
    with pytest.raises(InputError, match="a row for each move"):
        read_trials(reference_data / "field/steps.csv", world, columns={"path": "state"})
    trials, _ = read_trials(reference_data / "field/steps.csv", world)
    assert sorted(map("".join, trials["path"])) == ["12458", "1458", "6542", "8543"]
