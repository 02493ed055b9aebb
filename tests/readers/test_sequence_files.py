"""Sequences as programs save them: each is read rightly, or refused with a remedy that works."""

import ast
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl import InputError, load_world
from hierarchy_ppl.cli import trials as flags
from hierarchy_ppl.cli.main import build_parser, main
from hierarchy_ppl.fitting import screen
from hierarchy_ppl.limits import ANY_WORLD
from hierarchy_ppl.readers import read_trials

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")

WORLD = load_world("schapiro")
A = [(1, 2), (2, 5), (5, 3), (3, 6), (6, 7)]
B = [(8, 10), (10, 12), (12, 14), (14, 11), (11, 13)]
T, MISSED, PRESSES = [548, 701, 587, 733, 529], [548, -1, 587, 733, 529], [0, 1, 0, 1, 0]


def in_python(path, columns, remedy=""):
    options = {"columns": dict(columns)}
    if found := re.search(r"\(in read_trials, (\w+)=(.*?)\)", remedy):
        name, value = found[1], ast.literal_eval(found[2])
        options[name] = columns | value if name == "columns" else value
    return read_trials(path, WORLD, **options)[0]


def by_command(path, columns, remedy=""):
    given = [f"--column={name}={heading}" for name, heading in columns.items()]
    given += shlex.split(re.search(r"(--[\w-]+ (?:'.*?'|\S+)) \(in", remedy)[1]) if remedy else []
    arguments = build_parser().parse_args(["screen", str(path), "--world=schapiro", *given])
    return flags.read_trials(arguments, ANY_WORLD)[0]


def check(path, mapping, cause, expected):
    """Where there is a `cause`, the refusal names it, and its advice is followed to the letter."""
    columns = dict(pair.split("=") for pair in mapping.split(",") if pair)
    for read in (in_python, by_command):
        remedy = ""
        if cause:
            with pytest.raises(InputError, match=cause) as refusal:
                read(path, columns)
            remedy = str(refusal.value)
        trials = read(path, columns, remedy)
        steps = trials[trials["path"].map(len) == 2]
        for name, values in expected.items():
            if name == "people":
                assert steps.groupby("participant")["path"].agg(list).to_dict() == values
            else:
                assert steps[name].fillna(-1).tolist() == values


def timed(steps, times):
    return {"path": steps, "rt_first_ms": times}


def pressed(presses):
    return {"path": A, "press": presses}


BIDS = {"people": {"sub-01": A + B, "sub-02": A + B}}
FILES = {
    "seconds.csv": ("state=node,rt_first_ms=key_resp.rt", "like seconds", timed(A, T)),
    "bids_runs": ("", "", BIDS),
    "bids_tree": ("", "", BIDS),
    "reloaded.csv": ("", "", {"people": {"p1": A, "p2": [(8, 10), *B]}}),
    "run_restart.csv": ("", "", timed(A + B, T + T)),
    "run_break.csv": ("", "", timed(A + B, T + T)),
    "two_days": ("", "", {"people": {"p1": A + B}}),
    "fixation.csv": ("state=node,press=response", "two rows", pressed(PRESSES)),
    "gorilla.csv": ("state=node,rt_first_ms=Reaction Time", "two rows", timed(A, T)),
    "space_bar.csv": ("state=node,press=response", "", pressed(PRESSES)),
    "never_pressed.csv": ("state=node,press=key_press", "", pressed([0] * 5)),
    "key_codes.csv": ("state=node,press=key_press", "", pressed(PRESSES)),
    "buttons.csv": ("state=node,press=response", "", pressed(PRESSES)),
    "trimmed.csv": ("", "", timed([(1, 2), (3, 6), (6, 7)], [548, 733, 529])),
    "retry.csv": ("", "", timed(A[:4], MISSED[:4])),
    "deadline.csv": ("state=node,rt_first_ms=response_time", "", timed(A, MISSED)),
    "listed_times.csv": ("state=node,rt_first_ms=mouse.time", "", timed(A, MISSED)),
    "run_id.csv": (
        "",
        "'sub' has 2 values",
        {"people": {"a": [(1, 2), (2, 3), (7, 8), (8, 9)], "b": [(5, 2), (2, 1), (10, 8), (8, 7)]}},
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_files_from_the_field(reference_data, name):
    check(reference_data / "field-sequences" / name, *FILES[name])


def test_other_files_from_the_field(reference_data, tmp_path):
    folder = reference_data / "field-sequences"
    columns = {"state": "Node", "rt_first_ms": "Stim.RT"}
    with pytest.raises(InputError, match=r"'Block' cuts.*--column trial=Block"):
        read_trials(folder / "eprime.txt", WORLD, columns=columns, encoding="utf-16")
    (copy := tmp_path / "eprime.txt").write_text((folder / "eprime.txt").read_text("utf-16"))
    check(copy, "state=Node,rt_first_ms=Stim.RT", "Block", timed(A, MISSED))
    table = screen(folder / "gave_up.csv", WORLD, exclude="completeness < 0.9")
    assert table["completeness"].tolist() == [1, 1 / 3] and table["rt_ms"]["p2"] == 580
    assert table["excluded"].tolist() == ["", "completeness < 0.9"]
    assert list(load_world("schapiro", features=folder / "saved_twice.csv").features) == ["colour"]
    assert load_world("schapiro", walks=folder / "long_walks.csv").walks == ((1, 2, 5), (6, 7))


def test_a_published_bids_data_set_agrees_with_its_tidy_table(reference_data):
    folder = reference_data / "tesser"
    world, columns = load_world(folder / "graph.csv"), {"state": "object"}
    columns["rt_first_ms"] = "response_time"
    with pytest.raises(InputError, match="--where task=learn"):
        read_trials(folder / "bids", world, columns=columns, time_unit="s")
    own, _ = read_trials(
        folder / "bids", world, columns=columns, time_unit="s", where={"task": "learn"}
    )
    tidy = pd.read_csv(folder / "trials.csv.gz", nrows=1575)
    tidy, _ = read_trials(tidy, world, where={"phase": "learn"})
    assert [path[-1] for path in own["path"]] == [path[-1] for path in tidy["path"]]
    assert own["rt_first_ms"][tidy["rt_first_ms"] > 0].equals(tidy["rt_first_ms"].dropna())


def table(**columns):
    """Text for a file, from each column's cells with | between. The states default to walk A."""
    columns = {"participant": "p", "state": "1|2|5|3|6|7"} | columns
    cells = {name: text.split("|") for name, text in columns.items() if text is not None}
    size = len(cells["state"])
    rows = zip(*(own * size if len(own) == 1 else own for own in cells.values()), strict=True)
    return "\n".join(map(",".join, [list(cells), *rows]))


SPLIT = {"path": [(1, 2), (2, 5), (3, 6), (6, 7)]}
TIMES = "612|548|701|587|733|529"
KINDS = {
    "seconds": (table(rt_first_ms=".612|.548|.701|.587|.733|.529"), "", "seconds", timed(A, T)),
    "zero time": (table(rt_first_ms="9|548|0|587|733|529"), "", "", timed(A, MISSED)),
    "listed times": (
        table(t='[612]|"[548, 900]"|[]|[587 600]|[733]|[529]'),
        *("rt_first_ms=t", "", timed(A, MISSED)),
    ),
    "wrong key": (table(rt_first_ms=TIMES, Correct="1|1|0|1|1|1"), "", "", timed(A, MISSED)),
    "accuracy beside the time": (
        table(**{"key.rt": TIMES, "key.corr": "1|1|0|1|1|1"}),
        *("rt_first_ms=key.rt", "", timed(A, MISSED)),
    ),
    "unused accuracy": (table(rt_first_ms=TIMES, correct="0"), "", "", timed(A, T)),
    "deadline": (table(rt_first_ms=TIMES, response="z|z|None|z| |z"), "", "", timed(A, MISSED)),
    "retry": (
        table(
            state="1|2|5|5|3", trial="1|2|3|3|4", ok="1|1|0|1|1", rt_first_ms="9|548|190|455|587"
        ),
        *("correct=ok", "", timed(A[:3], MISSED[:3])),
    ),
    **{
        f"break at {name}": (table(**{name: "1|1|1|2|2|2"}), "", "", SPLIT)
        for name in ("run", "Run Number", "session", "day", "blocks.thisN", "walk", "trial")
    },
    "walk in each session": (table(walk="1", session="1|1|1|2|2|2"), "", "", SPLIT),
    "restart": (table(trial="1|2|3|1|2|3"), "", "", SPLIT),
    "restart of steps": (table(step="1|2|3|1|2|3"), "", "", SPLIT),
    "another's restart": (
        table(participant="p|p|p|q|q|q|q", state="1|2|5|3|6|8|10", trial="1|2|3|1|2|1|2"),
        *("", "", {"people": {"p": A[:2], "q": [(3, 6), (8, 10)]}}),
    ),
    "gap": (table(trial="1|2|3|5|6|7"), "", "", SPLIT),
    "gap among odd numbers": (table(trial="1|3|5|9|11|13"), "", "", SPLIT),
    "a lost state": (table(state="1|2|5||3|6|7", rt_first_ms=f"{TIMES}|600"), "", "", SPLIT),
    "numbered rest": (table(state="1|2|5||3|6|7", trial="1|2|3|4|5|6|7"), "", "", {"path": A}),
    "block counts rows": (table(Block="1|2|3|4|5|6"), "", "'Block' cuts", {"path": A}),
    "block beside trial": (
        table(trial="1|2|3|4|5|6", block="a|b|c|d|e|f"),
        "",
        "cuts",
        {"path": A},
    ),
    "two screens": (
        table(
            state="1|1|2|2|5|5",
            screen="+|go|+|go|+|go",
            rt_first_ms="9|612|9|548|9|701",
            key="|f||f||f",
        ),
        *("", "two rows.*screen=go", timed(A[:2], T[:2])),
    ),
    "silent feedback": (
        table(state="1|1|2|2|5|5", rt_first_ms="612||548||701|"),
        *("", "", timed(A[:2], T[:2])),
    ),
    "people beside runs": (
        table(participant=None, pp="a|a|a|b|b|b", run_id="1"),
        *("", "'pp' has 2", {"people": {"a": A[:2], "b": A[3:]}}),
    ),
    **{
        f"presses {cells}": (table(press=cells), "", "", pressed(PRESSES))
        for cells in (
            *('null|null|" "|null|" "|null', "|| || |", "-1|-1|32|-1|32|-1", "n|n|y|n|y|n"),
            *(
                "[]|[]|['space']|[]|['space']|[]",
                "0.0|0.0|1.0|0.0|1.0|0.0",
                "-999|-999|b|-999|b|NA",
            ),
        )
    },
    **{
        f"never {mark}": (table(press=mark), "", "", pressed([0] * 5))
        for mark in ("-1", "[]", "None", "0")
    },
    "an unknown mark": (table(press="timeout"), "", "mark for none", pressed([0] * 5)),
    "the key n": (
        table(response="null|null|n|null|n|null", rt="null|null|701|null|733|null"),
        *("press=response", "", pressed(PRESSES)),
    ),
    "two keys": (table(press="f|f|j|f|j|f"), "", "--press-key f", pressed([1, 0, 1, 0, 1])),
    "a stray key": (table(press="||b||b|x"), "", "--press-key b", pressed(PRESSES)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind(save, kind):
    text, *rest = KINDS[kind]
    check(save("kind.csv", text), *rest)


def test_a_filter_never_joins_the_steps_around_those_that_it_removes():
    steps = pd.DataFrame({"subject": "p", "state": [1, 2, 5, 3, 6], "keep": [1, 1, 0, 1, 1]})
    trials, report = read_trials(steps, WORLD, where={"Keep": ["1.0"]})
    assert trials["path"].tolist() == [(1,), (1, 2), (3,), (3, 6)]
    assert report.counts == {"filtered": 1} and "1 gap" in str(report)
    with pytest.raises(InputError, match="filter needs a column 'kept'"):
        read_trials(steps, WORLD, where={"kept": 1})


def test_what_has_no_one_reading_is_refused(save):
    twice = save("twice.csv", table(state="1|2|2|5|3|6", rt_first_ms=TIMES))
    with pytest.raises(InputError, match=r"line 4: There are two rows.*--drop-impossible"):
        read_trials(twice, WORLD)
    assert read_trials(twice, WORLD, drop_impossible=True)[0]["path"].tolist()[1:] == A[:4]
    with pytest.raises(InputError, match="Leave the time unit out"):
        read_trials(save("ms.csv", table(rt_first_ms=TIMES)), WORLD, time_unit="s")
    with pytest.raises(InputError, match="trial 1 comes twice, and no participant is named"):
        read_trials(save("who.csv", table(participant=None, trial="1|2|3|1|2|3")), WORLD)


@pytest.mark.parametrize(
    ("names", "person", "extra"),
    [
        (["sub-7_task-x_run-2_events.csv", "sub-7_task-x_run-10_events.csv"], "sub-7", [{}, {}]),
        (
            ["sub-7/ses-1/beh/sub-7_ses-1_events.tsv", "sub-7/sub-7_ses-2_events.tsv"],
            "sub-7",
            [{}, {}],
        ),
        (["ann_day1.csv", "ann_day2.csv"], "ann", [{}, {}]),
        (["z.csv", "a.csv"], "p", [{"participant": "p", "session": n} for n in "12"]),
    ],
)
def test_one_person_in_several_files(tmp_path, names, person, extra):
    for name, states, more in zip(names, ("1|2|5", "3|6|7"), extra, strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(
            table(**{"participant": None} | more, state=states, trial="1|2|3")
        )
    check(tmp_path, "", "", {"people": {person: SPLIT["path"]}, "trial": [2, 3, 5, 6]})


def test_a_column_that_names_one_person_in_two_files_is_not_passed_over(tmp_path):
    for name, states in (("1", "1|2|5"), ("2", "3|6|7")):
        (tmp_path / f"{name}.csv").write_text(
            table(participant=None, pp="a", run=name, state=states)
        )
    check(tmp_path, "", "participant=pp", {"people": {"a": SPLIT["path"]}})


def test_screen_counts_a_step_with_no_time_as_unanswered(capsys, tmp_path):
    steps = pd.DataFrame({"participant": np.repeat(["a", "b"], 6), "state": [1, 2, 5, 3, 6, 7] * 2})
    steps["phase"] = ["watch", "watch", *["respond"] * 4] * 2
    steps["rt_first_ms"] = [None, None, 5, 6, 7, 8, None, None, 500, 0, None, 0]
    steps.to_csv(path := tmp_path / "steps.csv", index=False)
    assert main(["screen", str(path), "--world=schapiro", "--json"]) == 0
    people = json.loads(capsys.readouterr().out)["participants"]
    assert [(own["completeness"], own["rt_ms"]) for own in people.values()] == [
        (1, 6.5),
        (0.5, 500),
    ]


def test_screen_never_writes_over_the_trials(save, capsys):
    path = save("trials.csv", text := table(rt_first_ms=TIMES))
    assert main(["screen", str(path), "--world=schapiro", f"--out={path}"]) == 2
    assert path.read_text() == text and str(path) in capsys.readouterr().err
