"""Judgements, each move's time and scrambled steps, between trials or steps."""

import math

import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting import screen
from hierarchy_ppl.readers import load_world, read_trials, write_trials

RING = load_world("subway10")
TRIALS = """participant,trial,start,goal,path,times_ms,Cue,Options,CHOICE,target,answer,rt_first_ms
a,1,1,3,1 2 3,500 NA,,,,,,500
a,2,,,,,2,1 5,5,,,900
a,3,,,,,2,,,3,TRUE,
a,4,1,4,,,,,,7,0.0,1200
a,5,1,4,,,,,,2,,
a,6,,,,,2,1 5,,,,
"""
HEADER = "participant,start,goal,path,cue,options,choice,target,answer\na,1,2,1 2,,,,,\n"
PATHS = [(1,), (1, 2), (), (), (2, 3)]
quietly = pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")


@pytest.fixture
def read(tmp_path):
    """The trials, which must read back unchanged as a DataFrame and as a file."""

    def checked(text, **options):
        (file := tmp_path / "a.csv").write_text(text, "utf-8")
        trials, _ = read_trials(file, RING, **options)
        asked = {"questions": options.get("questions")}
        write_trials(trials, file, RING, **asked)
        for source in (trials, file):
            again, report = read_trials(source, RING, **asked)
            pd.testing.assert_frame_equal(again, trials)
            assert not report.dropped
        return trials

    return checked


def test_each_kind_is_read_between_trials(read):
    trials = read(TRIALS)
    names = ["start", "goal", "path", "cue", "options", "choice", "target", "answer"]
    assert trials[names].to_numpy().tolist()[1:] == [
        [None, None, (), 2, (1, 5), 5, None, None],
        [None, None, (), 2, (), None, 3, "yes"],
        [1, 4, (), None, (), None, 7, "no"],
        [1, 4, (), None, (), None, 2, None],
        [None, None, (), 2, (1, 5), None, None, None],
    ]
    assert trials["rt_first_ms"][3] == 1200
    assert screen(trials, RING).loc["a", ["trials", "answered"]].tolist() == [6, 4]


@pytest.mark.parametrize(
    ("heading", "numbers"),
    [
        ("trial", "1 2 3 4 5"),
        ("trial", "0 10 20 30 40"),
        ("trial", "1 1 1 1 1"),
        ("step", "1 2 NA NA 3"),
        ("step", "1 2 3 4 5"),
        ("note", "a b c d e"),
    ],
)
def test_a_judgement_does_not_break_a_walk(read, heading, numbers):
    cells = ["1,0,,,,,,,", "2,1,,,,,,,", ",,4,5 9,,,,,", ",,,,,1,4,2,y", "3,0,,,,,,,"]
    rows = "".join(f"a,{n},{row}\n" for n, row in zip(numbers.split(), cells, strict=True))
    header = f"subject,{heading},state,press,cue,options,choice,start,goal,target,answer\n"
    trials = read(header + rows)
    assert trials["path"].tolist() == PATHS
    assert trials["press"].fillna(-1).tolist() == [0, 1, -1, -1, 0]
    assert screen(trials, RING).loc["a", ["trials", "answered"]].tolist() == [5, 4]


@quietly
def test_only_a_missing_step_breaks_a_walk_at_a_judgement(read):
    text = "subject,trial,kind,state,cue,target,answer,rt_first_ms\n"
    text += "a,1,s,1,,,,400\na,2,s,2,,,,400\na,3,j,,1,2,no,900\na,4,s,3,,,,400\n"
    assert read(text, where={"kind": "s"})["path"].tolist() == [(1,), (1, 2), (2, 3)]
    assert read(text.replace("a,4,", "a,5,"))["path"].tolist() == [(1,), (1, 2), (), (3,)]


def test_a_users_own_response_may_stand_between_steps(read):
    text = "subject,state,options,odd\na,1,,\na,2,,\na,,1 2 7,7\na,,1 2 7,1\na,3,,\n"
    assert read(text, questions={"odd": ["options"]})["path"].tolist() == PATHS


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (",,,2,,,,", "has cue, which is no known kind"),
        (",,,,1 5,5,,", "no known kind"),
        (",,,2,1 5,,,yes", "no known kind"),
        ("1,,,,,,3,yes", "no known kind"),
        (",,,22,1 5,5,,", "In the cue: State '22' is not in the graph"),
        (",,,2,,,33,no", "In the target: State '33'"),
        (",,,2,4 5,1,,", "not among the options .* not its position"),
        (",,,2,5 5,5,,", "repeat a state"),
        (",,,2,,,3,maybe", "'maybe' is neither yes nor no"),
        ("1,3,1 2 3,,,,2,yes\na,1,3,,,,,2,yes", "both a judgement and a path"),
    ],
)
def test_a_faulty_judgement_is_refused_at_its_line(read, row, words):
    with pytest.raises(InputError, match=f"a.csv, line 3: .*{words}"):
        read(f"{HEADER}a,{row}\n")


@pytest.mark.parametrize(
    ("text", "options", "kept"),
    [
        ("path,goal,choice\na,1 2,2,free", {}, {"choice": "free"}),
        ("path,goal,Cue,choice\na,1 2,2,red,left", {}, {"Cue": "red", "choice": "left"}),
        ("state,target,answer\na,1,0,old\na,2,1,new", {}, {"target": 0, "answer": "old"}),
        ("start,target,path,answer\na,1,2,1 2,ok", {"columns": {"goal": "target"}}, {"goal": 2}),
        ("cue,target,answer\na,1,2,7.5", {"questions": {"answer": ["cue"]}}, {"answer": "7.5"}),
    ],
)
def test_columns_that_are_no_judgement_stay_as_they_are(read, text, options, kept):
    assert read(f"subject,{text}\n", **options).loc[0, list(kept)].to_dict() == kept


def test_one_heading_may_hold_the_keys_of_steps_and_of_answers(read):
    text = "subject,state,left,right,key\na,1,,,f\na,,1,2,j\na,,1,7,f\na,,1,7,\na,2,,,j\n"
    columns = {"cue": "left", "target": "right", "answer": "key"}
    trials = read(text, columns=columns, press_key="j")
    assert trials["answer"].tolist() == [None, "yes", "no", None, None]
    assert trials["original_answer"].dropna().tolist() == ["f", "j"]
    with pytest.raises(InputError, match=r"line 3: .*--press-key"):
        read(text, columns=columns)
    with pytest.raises(InputError, match="no column 'kye'"):
        read(text, columns=columns | {"answer": "kye"})


def test_a_folder_has_steps_in_one_file_and_judgements_in_another(tmp_path):
    (tmp_path / "ann_day1.csv").write_text("object,response\n1,f\n2,j\n")
    (triads := tmp_path / "ann_day2.csv").write_text("cue,options,response\n2,1 5,5\n")
    columns = {"state": "object", "choice": "response"}
    trials, _ = read_trials(tmp_path, RING, columns=columns)
    assert trials[["path", "choice"]].to_numpy().tolist() == [[(1,), None], [(1, 2), None], [(), 5]]
    triads = triads.rename(tmp_path / "ann.csv")
    with pytest.raises(InputError, match="a column session"):
        read_trials(tmp_path, RING, columns=columns)
    triads.write_text("cue,opt1,opt2,response\n2,1,5,2\n")
    with pytest.raises(InputError, match=r"options \(all in one cell\) and choice \(a state\)"):
        read_trials(tmp_path, RING, columns=columns)


def test_each_persons_names_are_mapped_back(read, tmp_path):
    names = pd.DataFrame({"participant": "a", "state": range(1, 11), "name": list("nyabcdefgh")})
    trials = read(TRIALS)
    write_trials(trials, file := tmp_path / "named.csv", RING, names=names)
    assert pd.read_csv(file).loc[2, ["cue", "target", "answer"]].tolist() == ["y", "a", "yes"]
    pd.testing.assert_frame_equal(read_trials(file, RING, names=names)[0], trials)


@pytest.mark.parametrize(
    ("heading", "marks"), [("phase", ("main", "Scrambled")), ("Scrambled", ("no", "1"))]
)
def test_scrambled_steps_are_walks_of_one_state(read, heading, marks):
    steps = zip([1, 2, 3, 7, 7, 2, 9, 10, 1], "001111100", strict=True)
    rows = "".join(f"a,1,{state},{marks[int(mark)]}\n" for state, mark in steps)
    paths = read(f"subject,walk,state,{heading}\n{rows}")["path"].tolist()
    assert paths == [(1,), (1, 2), (3,), (7,), (7,), (2,), (9,), (10,), (10, 1)]


@quietly
@pytest.mark.parametrize(
    ("path", "cell", "times"),
    [
        *[("1 2 3", cell, (800, 450.5)) for cell in ("800 450.5", "[800,450.5]", "800; 450.5")],
        *[("1 2 3", cell, (800, 450)) for cell in ("c(800, 450)", "[800. 450.  nan]", "800,450")],
        *[("1 2 3", cell, (math.nan, 450)) for cell in ("[null,450]", "NA 450", "-1 450", ",450")],
        ("1 2 3", "", ()),
        ("2 3", "800 450", (800, 450)),
        ("1 2 2 3", "800 50 400", (800, 450)),
    ],
)
def test_there_is_a_time_for_each_move(read, path, cell, times):
    trials = read(f'subject,start,goal,path,times_ms\na,1,3,{path},"{cell}"\n')
    np.testing.assert_array_equal(trials["times_ms"][0], times)


def test_times_are_checked_for_their_number_and_unit(read):
    text = "subject;start;goal;path;times_ms\na;1;4;1 2 3 4;0,8 0,45 1,2\n"
    assert read(text, time_unit="s")["times_ms"][0] == (800, 450, 1200)
    with pytest.raises(InputError, match="looks like seconds"):
        read(text)
    with pytest.raises(InputError, match="line 2: The path has 3 moves, but times_ms has 2"):
        read(text.replace("0,8 0,45 1,2", "800 450"))
    frame = pd.DataFrame({"subject": "a", "goal": 3, "path": ["1 2 3"]})
    frame["times_ms"] = [np.array([800, 450])]
    assert read_trials(frame, RING)[0]["times_ms"][0] == (800, 450)


def test_the_times_of_steps_are_joined(read):
    text = "subject,trial,start,goal,state,times_ms,target,answer\n"
    text += "a,1,1,3,1,,,\na,1,1,3,2,800,,\na,1,1,3,3,450,,\na,2,1,3,,,2,yes\n"
    assert read(text)[["path", "times_ms"]].to_numpy().tolist() == [
        [(1, 2, 3), (800, 450)],
        [(), ()],
    ]
    with pytest.raises(InputError, match=r"line 2: .*the start's is blank"):
        read(text.replace("1,3,1,,", "1,3,1,300,").replace("450", ""))


@pytest.mark.parametrize(
    ("heading", "keys", "times"),
    [
        ("", "39 39 32", (100, 20)),
        ("", "39 32 39", ()),
        ("", "37 39 39", ()),
        (",valid_keys", "37 39 39,2 3", (120, 3)),
        (",valid_keys", "37 39 39,2 4", ()),
    ],
)
def test_tomovs_keys_give_the_times_of_moves(read, heading, keys, times):
    text = f"subj_id,start,goal,path,RT_tot,RTs,keys{heading}\na,1,3,1 2 3,123,100 20 3,{keys}\n"
    assert read(text)["times_ms"][0] == times


def test_the_triads_of_a_real_sequence_study(reference_data):
    folder = reference_data / "tesser"
    rows = pd.read_csv(folder / "trials.csv.gz", nrows=3255, dtype=str)
    trials, report = read_trials(rows, load_world(folder / "graph.csv"))
    moves = trials["path"].map(len).groupby(trials["phase"]).max().to_dict()
    assert moves == {"learn": 2, "struct": 2, "scrambled": 1, "induct": 0, "parse": 2}
    assert (len(trials), report.remarks()) == (3255, [])
    assert trials["choice"].dropna().tolist() == rows["choice"].dropna().tolist()
