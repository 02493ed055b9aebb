"""Tables of trials as experiment software and people write them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.readers import read_trials, write_trials
from hierarchy_ppl.worlds import World, builtin

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")

RING = builtin("subway10")
HEADER = "participant,trial,start,goal,path"


@pytest.fixture(params=["file", "DataFrame"])
def read(request, save):
    """Read rows of text, as a file or as the DataFrame that holds the same cells."""

    def read_rows(header, *rows, **options):
        source = pd.DataFrame([row.split(",") for row in rows], columns=header.split(","))
        if request.param == "file":
            source = save("rows.csv", "\n".join([header, *rows]))
        return read_trials(source, RING, **options)

    return read_rows


def test_unanswered_trials_are_kept(read, save):
    rows = f"{HEADER},reward", "a,1,1,3,null,0", "a,2,4,6,4,", "a,3,2,,,", "a,4,6,4,6 5 4,9"
    assert len(read(*rows, keep_unanswered=False)[0]) == 1
    trials, report = read(*rows)
    assert trials[["start", "goal", "path"]].values.tolist() == [
        [1, 3, (1,)],
        [4, 6, (4,)],
        [6, 4, (6, 5, 4)],
    ]
    np.testing.assert_array_equal(trials["reward"], [np.nan, np.nan, 9])
    assert report.counts == {"no response": 1}
    assert "Kept 2 trials with no response" in str(report)
    write_trials(trials, path := save("kept.csv", ""), RING)
    pd.testing.assert_frame_equal(read_trials(path, RING)[0], trials)


@pytest.mark.parametrize("heading", ["world", "Graph"])
def test_trials_on_several_worlds_are_refused(read, heading):
    header, first = f"{HEADER},{heading}", "a,1,1,2,1 2,ring"
    with pytest.raises(InputError, match=f"(?i)column '{heading}' has 2 values.*'ring' and 'grid'"):
        read(header, first, "a,2,77,78,77 78,grid")
    assert len(read(header, first, "a,2,1,2,1 2,", "a,,,,,welcome")[0]) == 2
    assert len(read(header, first, "a,2,1,2,1 2,grid", columns={heading: None})[0]) == 2


def test_a_folder_with_a_world_for_each_file_is_refused(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"start,goal,path,world\n1,2,1 2,{name}\n")
    with pytest.raises(InputError, match="column 'world' has 2 values"):
        read_trials(tmp_path, RING)


def test_columns_that_agree_are_one(read):
    header = f"{HEADER},x,Participant"
    trials, _ = read(header, ",,,,,0,a", "a,1,1,2,1 2,1,a", ",1,2,3,2 3,2,b")
    assert list(trials) == [*HEADER.split(","), "x"]
    assert trials["participant"].tolist() == ["a", "b"]
    with pytest.raises(InputError, match="named 'participant' differ: '1' and 'anna'"):
        read(header, "1,1,1,2,1 2,0,anna")


@pytest.mark.parametrize(
    "rows",
    [
        (HEADER, "a,1,1,3,", "a,1,1,3,1 2 3", "a,1,1,3,None", "b,1,1,3,", "b,1,1,3,"),
        (
            "participant,trial_index,start,goal,path,trial_type",
            *("a,0,1,3,,cross", "a,1,1,3,1 2 3,walk", "a,2,1,3,,feedback"),
            *("b,0,1,3,,cross", "b,1,1,3,null,walk"),
        ),
    ],
)
def test_rows_that_only_repeat_a_task_are_not_trials(read, rows):
    trials, report = read(*rows)
    assert report.counts == {"not a trial": 3}
    assert trials[["participant", "path"]].values.tolist() == [["a", (1, 2, 3)], ["b", (1,)]]


def test_a_timeout_is_not_taken_for_an_echo_of_another_block(read):
    trials, _ = read(f"{HEADER},block", "a,1,1,3,,x", "a,1,1,3,1 2,y")
    assert trials["path"].tolist() == [(1,), (1, 2)]


CELLS = np.array([[0, 0], [0, 1]])
PRINTED = [
    *(
        (["1", "2", "12"], text, ("1", "2"))
        for array in (np.array(["1", "2"]), np.array([1, 2]), np.array([1, 2, np.nan, np.nan]))
        for text in (str(array), repr(array), str(list(array)), str(array.tolist()))
    ),
    *(
        (["1", "2"], text, ("1", "2"))
        for text in ('c("1", "2", NA)', "c(1, 2)", "[1 2 NaN]", "1 2 NA NA", "[1,2,null]", "1;2;-1")
    ),
    (["Old Inn", "it's"], str(np.array(["Old Inn", "it's"])), ("Old Inn", "it's")),
    (["1", "NA"], "[1 NA]", ("1", "NA")),
    *(([(0, 0), (0, 1)], show(CELLS), ((0, 0), (0, 1))) for show in (str, repr)),
    ([(0, 0), (0, 1)], str(list(CELLS)), ((0, 0), (0, 1))),
]


@pytest.mark.parametrize(("states", "text", "path"), PRINTED, ids=[case[1] for case in PRINTED])
def test_printed_paths(states, text, path):
    trials, _ = read_trials(pd.DataFrame({"path": [text]}), World(nx.path_graph(states)))
    assert trials["path"].tolist() == [path]


@pytest.mark.parametrize(
    ("text", "message"), [("1:3", "Write a path as"), ("1 NA 3", "'NA' is not")]
)
def test_paths_that_cannot_be_read(read, text, message):
    with pytest.raises(InputError, match=message):
        read(HEADER, f"a,1,1,3,{text}")


def test_tables_without_the_usual_columns(read):
    usual = ["start", "goal", "path"]
    trials, report = read("participant,bus_stop", "a,4", "a,7", "b,")
    assert trials[[*usual, "bus_stop"]].values.tolist() == [[None, None, (), n] for n in (4, 7)]
    assert (report.counts, report.notes) == ({"not a trial": 1}, [])
    trials, _ = read("participant,start,goal,subgoal", "a,1,5,3")
    assert trials[[*usual, "subgoal"]].values.tolist() == [[1, 5, (), 3]]
    trials, report = read("participant,route", "a,3 4 5")
    assert trials[usual].values.tolist() == [[3, None, (3, 4, 5)]]
    assert "no column goal" in report.notes[0]


def test_a_list_of_stimuli_beside_the_trials_is_skipped(tmp_path):
    (tmp_path / "images.csv").write_text("path\nmill.png\n")
    (tmp_path / "p1.csv").write_text("start,goal,path,name\n1,2,1 2,x\n1,2,1 2,y\n1,2,1 2,y\n")
    assert read_trials(tmp_path, RING)[1].notes == [
        "Skipped 1 file not read as trials: images.csv."
    ]


TWO_PEOPLE = ("x,1,1,2,1 2", "x,2,2,3,2 3", "y,1,1,2,1 2")


@pytest.mark.parametrize("heading", ["sub_id", "subj_idx", "Participant Private ID", "subject_nr"])
def test_other_headings_of_the_participant(read, heading):
    trials, _ = read(f"{heading},trial,start,goal,path", *TWO_PEOPLE)
    assert trials["participant"].tolist() == ["x", "x", "y"]


@pytest.mark.parametrize("heading", ["ID", "pid", "Sub", "participant.code", "user_name"])
def test_a_column_that_may_name_people_is_not_passed_over(read, heading):
    header = f"{heading},n,start,goal,path"
    with pytest.raises(InputError, match=f"'{heading}' has 2 values.*participant={heading}"):
        read(header, *TWO_PEOPLE)
    assert read(header, *TWO_PEOPLE, columns={"participant": heading})[1].participants == 2
    assert read(header, *TWO_PEOPLE, columns={"participant": None})[1].participants == 1


def test_a_refusal_never_advises_merging_people(read):
    with pytest.raises(InputError, match="name of their own") as refusal:
        read("vp,trial,start,goal,path", *TWO_PEOPLE)
    assert "nothing" not in str(refusal.value)


@pytest.mark.parametrize("names", [("Bo", "bo"), ("7", "7.0"), ("7", "７"), ("A  B", "A B")])
def test_one_person_never_silently_becomes_two(read, names):
    _, report = read(HEADER, *(f"{name},1,1,2,1 2" for name in names))
    assert report.participants == 2
    assert all(repr(name) in report.notes[0] for name in names)


@pytest.mark.parametrize(
    "rows",
    [
        (HEADER, "a,1,1,3,1", "a,1,1,3,2", "a,1,1,3,3"),
        (HEADER, "a,1,1,3,2", "a,1,2,3,3"),
        ("participant,start,goal,path", "a,1,3,1", "a,1,3,2", "a,1,3,3"),
        ("participant,path", "a,1", "a,2"),
    ],
)
def test_a_row_for_each_move_is_refused(read, rows):
    with pytest.raises(InputError, match="a row for each move"):
        read(*rows)


def test_first_moves_alone_are_trials(read):
    trials, _ = read("participant,start,goal,path", "a,1,6,2", "a,1,6,10", "a,1,6,2")
    assert trials["path"].tolist() == [(1, 2), (1, 10), (1, 2)]


def test_negative_times_are_missing(read):
    header = f"{HEADER},rt_first_ms,rt_total_ms,reward"
    trials, report = read(header, "a,1,1,2,1 2,-1,0,-5", "a,2,1,2,1 2,8,-999,1")
    np.testing.assert_array_equal(trials.iloc[:, -3:], [[-5, np.nan, 0], [1, 8, np.nan]])
    assert report.notes == ["Took 2 times below zero to be missing."]


@pytest.mark.parametrize("kind", ["condition", "phase"])
@pytest.mark.parametrize("other", ["cafe\u0301", "café.", "CAFÉ"])
def test_two_spellings_of_a_condition_or_phase_are_pointed_out(read, kind, other):
    rows = f"{HEADER},{kind}", "a,1,1,2,1 2,café", "a,2,1,2,1 2,", f"a,3,1,2,1 2,{other}"
    with pytest.warns(InputWarning, match=f"1 pair of {kind}s with look-alike names"):
        read(*rows)
