"""Tables of several worlds, offered options, counts and steps."""

import json

import networkx as nx
import pandas as pd
import pytest

from hierarchy_ppl import InputError, InputWarning, World
from hierarchy_ppl.readers import load_worlds, read_trials, write_trials

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")

RING = World(nx.cycle_graph("abcd"))
WORLDS = {"1": RING, "Old Town": World(nx.path_graph([(0, 0), (0, 1), (1, 1)]))}


@pytest.fixture
def read(tmp_path):
    def of(text, world=RING, **options):
        (tmp_path / "t.csv").write_text(text)
        return read_trials(tmp_path / "t.csv", world, **options)[0]

    return of


def test_a_folder_and_a_table_give_the_same_worlds(tmp_path):
    (tmp_path / "all.csv").write_text("Graph;u;v;weight\nx;a;b;1,5\ny;a;c;2\nx;b;c;1\n")
    (folder := tmp_path / "graphs").mkdir()
    (folder / "x.csv").write_text("source,target,weight\na,b,1.5\nb,c,1\n")
    nx.write_graphml(nx.Graph([("a", "c", {"weight": 2.0})]), folder / "y.graphml")
    (folder / "notes.md").write_text("Two graphs")
    with pytest.warns(InputWarning, match="Skipped 1 file"):
        from_folder = load_worlds(folder)
    for worlds in (from_folder, load_worlds(tmp_path / "all.csv")):
        assert {name: list(w.graph.edges(data="weight")) for name, w in worlds.items()} == {
            "x": [("a", "b", 1.5), ("b", "c", 1)],
            "y": [("a", "c", 2)],
        }
    with pytest.raises(InputError, match="use load_world"):
        load_worlds(folder / "x.csv")
    (tmp_path / "all.csv").write_text("world,u,v\nx,a,b\nX,b,c\n")
    with pytest.raises(InputError, match="'x' and 'X' look alike"):
        load_worlds(tmp_path / "all.csv")
    (folder / "x.txt").write_text("a b\n")
    with pytest.raises(InputError, match="would both be the world 'x'"):
        load_worlds(folder)


@pytest.mark.parametrize("heading", ["Graph", "WORLD"])
def test_each_row_is_read_on_its_own_world_and_written_back(read, tmp_path, heading):
    trials = read(
        f"subject,{heading},goal,path,options\np,,,,\np,1.0,c,a b c,d b\n"
        'p,old town,"1,1","(0,0) (0,1)",\n',
        WORLDS,
    )
    assert trials["world"].tolist() == ["1", "Old Town"]
    assert trials["path"].tolist() == [("a", "b", "c"), ((0, 0), (0, 1))]
    assert trials["options"].tolist() == [("d", "b"), ()]
    write_trials(trials, tmp_path / "tidy.csv", WORLDS)
    for source in (tmp_path / "tidy.csv", trials):
        pd.testing.assert_frame_equal(read_trials(source, WORLDS)[0], trials)


@pytest.mark.parametrize(
    ("text", "world", "message"),
    [
        ("goal,path\nc,a b\n", WORLDS, "no column world"),
        ("world,goal,path\n2,c,a b\n", WORLDS, "line 2: The world '2' is not among"),
        ("world,goal,path\n,c,a b\n", WORLDS, "line 2: The world is missing"),
        ("goal,path,options\nc,a b,d\n", RING, "line 2: 'b' was chosen, but is not among"),
        ("goal,path,options\nc,a b,b c\n", RING, "line 2: The option 'c' is no neighbour"),
        ("bus_stop,count\na,1.5\n", RING, "line 2: The count 1.5 is not a whole number"),
        ("state\na\nc\n", RING, "line 3: The path moves from 'a' to 'c', along no edge"),
        ("state\na\nz\n", RING, "line 3: In the state: State 'z' is not in the graph"),
        ("step,state\n1,a\n1,b\n", RING, "line 3: The step 1 comes twice"),
        ("state,press\na,f\nb,j\n", RING, "line 3: The press is 'j' here, and 'f' before"),
        ("goal,state\nb,a\nb,b\n", RING, "Add a column trial"),
        ("trial,goal,state\n1,b,a\n1,c,b\n", RING, "line 3: The goal changes"),
    ],
)
def test_refusals(read, text, world, message):
    with pytest.raises(InputError, match=message):
        read(text, world)


def test_the_steps_towards_a_goal_are_joined(read):
    trials = read(
        "trial,step,goal,state,reward\n1,1,c,b,1\n1,0,c,a,\n1,2,c,c,4\n2,0,a,d,\n2,1,a,a,2\n"
    )
    assert trials["path"].tolist() == [("a", "b", "c"), ("d", "a")]
    assert trials["reward"].tolist() == [5, 2] and "state" not in trials


@pytest.mark.parametrize(
    "text",
    [
        "walk,state,press\n1,a,0\n1,b,1\n1,c,0\n2,a,0\n2,d,1\n",
        "Block;State;Press\nx;a;\nx;b;space\nx;c;\ny;a;\ny;d;space\n",
        "trial,step,state,press\n1,2,b,TRUE\n1,1,a,FALSE\n1,3,c,FALSE\n2,1,a,FALSE\n2,2,d,TRUE\n",
        "trial,phase,state,press\n4,y,a,no\n1,x,a,no\n2,x,b,yes\n5,y,d,yes\n3,x,c,no\n",
    ],
)
def test_each_step_of_a_sequence_is_a_trial(read, text):
    trials = read(text)
    assert trials["path"].tolist() == [("a",), ("a", "b"), ("b", "c"), ("a",), ("a", "d")]
    assert trials["press"].tolist() == [0, 1, 0, 0, 1] and trials["goal"].isna().all()
    pd.testing.assert_frame_equal(read_trials(trials, RING)[0], trials)


def test_a_blank_beside_explicit_noes_is_no_answer():
    steps = pd.DataFrame({"subject": "p", "state": list("abc"), "press": [None, 0, 1]})
    assert read_trials(steps, RING)[0]["press"].fillna(-1).tolist() == [-1, 0, 1]


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_jspsych_saves_the_space_bar_as_a_space(tmp_path, suffix):
    rows = [(None, "ok", 3000), ("a", None, None), ("b", " ", 512), ("c", None, None)]
    records = [
        {"trial_type": "image", "trial_index": n, "node": state, "response": key, "rt": time}
        for n, (state, key, time) in enumerate(rows)
    ]
    file = tmp_path / f"p1.{suffix}"
    as_csv = pd.DataFrame(records).to_csv(index=False, na_rep="null", quoting=1)
    file.write_text(as_csv if suffix == "csv" else json.dumps(records))
    trials, report = read_trials(file, RING, columns={"state": "node", "press": "response"})
    assert trials["press"].tolist() == [0, 1, 0] and report.counts == {"not a trial": 1}
    assert trials["rt_first_ms"].fillna(0).tolist() == [0, 512, 0]
