import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.readers import load_world, read_trials, write_trials
from hierarchy_ppl.worlds import World, builtin

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")

RING = builtin("subway10")
TOWN = World(nx.path_graph(["Old Mill", "Quay, East", "NA", "-1"]))
MAZE = World(nx.grid_2d_graph(2, 2))
HEADER = "participant,trial,start,goal,path\n"
CORE = ["participant", "trial", "start", "goal", "path"]


def rows_of(trials, columns=CORE):
    return list(trials[columns].itertuples(index=False, name=None))


def test_rows_are_ordered_and_typed(save):
    text = (
        "Path;Goal;Start;Trial;Participant;RT total (ms);score;code;note\n"
        "6 5;1;6;2;p10;1,5;3;007;\n2;;2;10;p2;;4;8;x\n1 2;2;1;9;p2;7;5;9;472 158\n"
    )
    trials, report = read_trials(save("trials.csv", text), RING)
    assert rows_of(trials) == [
        ("p2", 9, 1, 2, (1, 2)),
        ("p2", 10, 2, None, (2,)),
        ("p10", 2, 6, 1, (6, 5)),
    ]
    np.testing.assert_array_equal(trials["rt_total_ms"], [7, np.nan, 1.5])
    assert rows_of(trials, ["score", "code"]) == [(5, "9"), (4, "8"), (3, "007")]
    assert trials["note"][0] == "472 158"
    assert str(report) == "Read 3 trials of 2 participants."


@pytest.mark.parametrize(
    ("world", "cell", "path"),
    [
        *(
            (RING, cell, (1, 2, 3))
            for cell in [
                *("1 2  3", "1,2,3", "1, 2, 3", "1;2;3;", "1|2|3", "1 -> 2 -> 3", "1-2-3"),
                *("[1,2,3]", "['1', '2', '3']", "(1, 2, 3)", "[1 2 3]", "c(1, 2, 3)"),
                *("[1.0, 2.0, 3.0]", "[np.int64(1), np.int64(2), np.int64(3)]"),
            ]
        ),
        (TOWN, "Old Mill > Quay, East > NA", ("Old Mill", "Quay, East", "NA")),
        (TOWN, "Old Mill", ("Old Mill",)),
        (TOWN, "NA", ("NA",)),
        (TOWN, "-1", ("-1",)),
        *(
            (MAZE, cell, ((0, 0), (0, 1)))
            for cell in ["[[0,0],[0,1]]", "[(0, 0), (0, 1)]", "(0, 0) (0, 1)", "0,0 0,1"]
        ),
        (MAZE, "(0, 1)", ((0, 1),)),
    ],
)
def test_spellings_of_a_path(save, world, cell, path):
    trials, _ = read_trials(save("path.csv", f'{HEADER}a,1,,,"{cell}"\n'), world)
    assert rows_of(trials) == [("a", 1, path[0], None, path)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a,1,1,2,1 2\n\na,2,1,3,1 3\n", r"bad\.csv, line 4: The path moves from 1 to 3"),
        (HEADER + "a,1,1,2,1 2\na,2,1,3,2 3\n", "line 3: The path begins at 2, but the start is 1"),
        (HEADER + "a,1,1,2,1 0 2\n", "line 2: In the path: State '0' is not"),
        (HEADER + "a,1,1,11,1 2\n", "line 2: In the goal: State '11' is not"),
        (HEADER + "a,1,1,2,[1 2\n", "line 2: In the path"),
        (HEADER + "a,1.5,1,2,1 2\n", "line 2: The trial 1.5"),
        (HEADER + "a,1,1,2,1 2\na,1,2,3,2 3\n", "line 3: .*already has a trial 1, at line 2"),
        (HEADER + "a,1,1,2,1 2\nb,1,1,2,1 2\n,2,1,2,1 2\n", "line 4: The participant is missing"),
        (HEADER + "a,1,1,,\n", "no usable trials. Dropped 1 trial with no response"),
        (HEADER, "no usable trials"),
        ("start,goal,visited\n1,2,1 2\n", "line 1: .*column mapping"),
        ("start,goal,path,Path\n1,2,1 2,1 10\n", "line 2: The 2 columns named 'path'"),
        (
            "phase,trial,start,goal,path\nx,1,1,2,1 2\ny,1,1,2,1 2\nx,2,1,2,1 2\n",
            "line 3: .*already has a trial 1",
        ),
        ('[{"start": 1, "goal": 3, "path": [1, 3]}]', "record 1: The path moves"),
        ('[{"start": 1},\n 4]', "record 2: Expected an object"),
        ('[{"start": 1},\n {"goal"', "line 2: This is not valid JSON"),
        ('[{"start": 1, "goal": 2}]', "no column 'path'"),
    ],
)
def test_refusals(save, text, message):
    with pytest.raises(InputError, match=message):
        read_trials(save("bad.csv", text), RING)


def test_every_dropped_row_is_accounted_for(save):
    path = save(
        "mixed.csv", HEADER + "a,,,,\na,1,1,3,1 3\na,2,1,3,1\na,3,1,3,null\na,4,1,2,1 1 2\n"
    )
    with pytest.warns(InputWarning) as caught:
        trials, report = read_trials(path, RING, drop_impossible=True, keep_unanswered=False)
    assert rows_of(trials) == [("a", 4, 1, 2, (1, 2))]
    assert [(row.place, row.reason) for row in report.dropped] == [
        ("line 2", "not a trial"),
        ("line 3", "impossible move"),
        ("line 4", "no response"),
        ("line 5", "no response"),
    ]
    assert report.notes == ["Merged a state that follows itself in 1 path."]
    assert [str(warning.message) for warning in caught] == str(report).splitlines()[1:]


def test_answers_need_no_path(save):
    text = "start,goal,path,subgoal,Bus stop\n1,5,,3,\n,,,,7\n1,,,,\n"
    trials, report = read_trials(save("anna.csv", text), RING)
    assert rows_of(trials, [*CORE, "subgoal", "bus_stop"]) == [
        ("anna", 1, 1, 5, (), 3, None),
        ("anna", 2, None, None, (), None, 7),
    ]
    assert report.counts == {"no response": 1}
    assert "no participant's name" in report.notes[0]


def test_paths_may_all_leave_out_the_start(save):
    trials, report = read_trials(save("moves.csv", HEADER + "a,1,1,3,2 3\na,2,6,1,5\n"), RING)
    assert trials["path"].tolist() == [(1, 2, 3), (6, 5)]
    assert "start in front of 2 paths" in report.notes[0]


def test_numbers_that_restart_with_each_block(save):
    text = "subject,block,trial,start,goal,path\na,z,2,2,,2\na,z,1,1,,1\na,y,1,3,,3\n"
    trials, report = read_trials(save("blocks.csv", text), RING)
    assert rows_of(trials, ["trial", "start"]) == [(1, 1), (2, 2), (3, 3)]
    assert "restart" in report.notes[0]


def test_column_mapping(save):
    path = save("own.csv", "who,trial,goal,start,path,visited,rt\na,x,1,2,/img.png,1 2,310\n")
    columns = {"participant": "Who", "start": "goal", "goal": "start", "path": "visited"}
    trials, _ = read_trials(path, RING, columns=columns | {"trial": None, "rt_first_ms": "rt"})
    assert rows_of(trials, list(trials)) == [("a", 1, 1, 2, (1, 2), 310.0, "x", "/img.png")]
    assert list(trials)[-2:] == ["original_trial", "original_path"]
    with pytest.raises(InputError, match="'visited' on the left"):
        read_trials(path, RING, columns={"visited": "path"})
    with pytest.raises(InputError, match="no column 'part'"):
        read_trials(path, RING, columns={"phase": "part"})


@pytest.mark.parametrize("layout", ["list", "lines", "lists", "wrapped"])
def test_jspsych_json(save, layout):
    records = [
        {"trial_index": 0, "subject": "007", "view_history": [{"page_index": 0}]},
        {"trial_index": 1, "subject": "007", "start": 1, "goal": 3, "path": [1, 2, 3], "rt": 2.5},
        {"trial_index": 2, "subject": "007", "start": 3, "goal": 7, "path": None, "rt": None},
    ]
    text = {
        "list": json.dumps(records, indent=1),
        "lines": "\n".join(map(json.dumps, records)),
        "lists": json.dumps(records[:1]) + json.dumps(records[1:]),
        "wrapped": json.dumps({"trials": records}),
    }[layout]
    trials, report = read_trials(save("export.json", text), RING)
    assert rows_of(trials, [*CORE, "rt"])[:1] == [("007", 1, 1, 3, (1, 2, 3), 2.5)]
    assert (trials["path"][1], report.counts) == ((3,), {"not a trial": 1})


def test_a_folder_with_one_file_per_person(tmp_path):
    with pytest.raises(InputError, match="no file that ends in"):
        read_trials(tmp_path, RING)
    (tmp_path / "p10.csv").write_text("start,goal,path,keys\n1,2,1 2,39\n")
    (tmp_path / "p2.json").write_text('[{"start": 2, "goal": 3, "path": [2, 3], "keys": "up"}]')
    (tmp_path / "p3.csv").write_text("welcome.keys\nspace\n")
    (tmp_path / "p4.csv").write_text("\ufeff")
    (tmp_path / "p10.log").write_text("start,goal,path")
    (tmp_path / "._p10.csv").write_bytes(b"\0\5")
    trials, report = read_trials(tmp_path, RING)
    assert rows_of(trials, ["participant", "start", "keys"]) == [("p2", 2, "up"), ("p10", 1, "39")]
    assert report.notes == ["Skipped 3 files not read as trials: p3.csv, p4.csv, p10.log."]
    (tmp_path / "q.csv").write_text(HEADER + "p2,5,1,2,1 2\n")
    with pytest.raises(InputError, match=r"q\.csv, line 2: Participant 'p2' is also in p2\.json"):
        read_trials(tmp_path, RING)


def test_one_person_in_two_numbered_files(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "p,2,2,,2\n")
    (tmp_path / "b.csv").write_text(HEADER + "p,1,1,,1\n")
    assert read_trials(tmp_path, RING)[0]["start"].tolist() == [1, 2]
    (tmp_path / "c.csv").write_text(HEADER + "p,1,1,,1\n")
    with pytest.raises(InputError, match=r"also in b\.csv"):
        read_trials(tmp_path, RING)


def test_a_dataframe_keeps_its_other_columns():
    frame = pd.DataFrame(
        {
            "participant": [2.0, 1.0, 1.0],
            "start": [1, 2, 3],
            "goal": [2.0, np.nan, 4.0],
            "path": [np.array([1, 2]), "2", ["3", "4"]],
            "when": pd.to_datetime(["2020-01-03", "2020-01-01", "2020-01-02"]),
        },
        index=["x", "y", "z"],
    )
    trials, _ = read_trials(frame, RING)
    assert rows_of(trials) == [
        ("1", 1, 2, None, (2,)),
        ("1", 2, 3, 4, (3, 4)),
        ("2", 1, 1, 2, (1, 2)),
    ]
    assert trials["when"].dt.day.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="DataFrame, row y: The path moves from 2 to 4"):
        read_trials(frame.assign(path=[(1, 2), (2, 4), (3, 4)]), RING)


LABELS = (
    st.text("a1 ,;|>\t\r\n\"'=-#.[]()é東", max_size=4)
    | st.integers(-2, 11)
    | st.tuples(st.integers(0, 2), st.integers(0, 2) | st.text("a '", max_size=2))
    | st.sampled_from(["NA", "null", "1.0", "007", "[]", "[1]", "1 2", 0.5])
)


@st.composite
def worlds_with_trials(draw):
    states = draw(st.lists(LABELS, min_size=2, max_size=6, unique=True))
    rows = []
    for number in range(draw(st.integers(1, 5))):
        path = tuple(draw(st.lists(st.sampled_from(states), min_size=1, max_size=4, unique=True)))
        goal = draw(st.sampled_from([None, path[-1]]))
        answer = draw(st.sampled_from([None, *states]))
        rows.append(
            (draw(st.sampled_from(["007", "7", "=a, b", "NA"])), number, path[0], goal, path)
        )
        rows[-1] += (answer, draw(st.floats(-1e6, 1e6)))
    rows.sort(key=lambda row: row[0])
    frame = pd.DataFrame(rows, columns=[*CORE, "subgoal", "reward"], dtype=object)
    return World(nx.complete_graph(states)), frame


@pytest.mark.slow
@settings(max_examples=150)
@given(worlds_with_trials())
def test_round_trip(save, case):
    world, frame = case
    path = save("round.csv", "")
    write_trials(frame, path, world)
    for source in (path, frame):
        trials, report = read_trials(source, world)
        assert rows_of(trials, list(frame)) == rows_of(frame, list(frame))
        assert not report.remarks()


def test_writing_an_unknown_state_keeps_the_old_file(save):
    path = save("old.csv", "old")
    with pytest.raises(InputError, match="11 is not in the graph"):
        write_trials(pd.DataFrame([("a", 1, 1, 11, (1, 2))], columns=CORE), path, RING)
    assert path.read_text() == "old"


@pytest.mark.parametrize("name", ["jspsych.csv", "psychopy.csv"])
def test_awkward_exports(reference_data, name):
    folder = reference_data / "awkward"
    trials, report = read_trials(folder / name, load_world(folder / "clean.csv"))
    walks = [("007", "1458"), ("007", "6542"), ("007", "3"), ("7", "12458"), ("7", "8543")]
    assert rows_of(trials, ["participant", "start", "goal", "path"]) == [
        (who, path[0], path[-1] if path[1:] else "7", tuple(path)) for who, path in walks
    ]
    assert report.counts == {"not a trial": 2} and "Kept 1 trial with no response" in str(report)


@pytest.mark.parametrize(
    ("raw", "tidy", "world", "people", "each"),
    [
        ("exp1", "exp1.csv", "subway10", 87, 83),
        ("exp2_bad", "exp2.csv.gz", "subway9", 241, 81),
        ("exp3", "exp3.csv.gz", "subway10", 127, 246),
        ("exp7", "exp7.csv.gz", "mines10", 174, 101),
    ],
)
def test_raw_files_agree_with_the_tidy_tables(reference_data, raw, tidy, world, people, each):
    everyone, report = read_trials(reference_data / "human" / tidy, builtin(world))
    assert (report.participants, report.trials, report.remarks()) == (people, people * each, [])
    one, _ = read_trials(reference_data / f"raw_samples/{raw}_participant_1.csv", builtin(world))
    shared = [*CORE, "rt_first_ms", "rt_total_ms", *(["reward"] if raw == "exp7" else [])]
    assert rows_of(one, shared) == rows_of(everyone[:each], shared)
    assert set(one["phase"]) == {"train", "test"}
