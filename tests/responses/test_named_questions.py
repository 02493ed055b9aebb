"""Each person's own names for the states are mapped back in a response's own columns."""

import networkx as nx
import pandas as pd
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.readers import read_trials, write_trials

WORLD = hp.World(nx.path_graph(3))
ASKED = {"choice": ["cue", "options"], "answer": ["pair"]}


def named(*names):
    return pd.DataFrame({"participant": "a", "state": [0, 1, 2], "name": names})


@pytest.mark.parametrize("names", [("cat", "dog", "owl"), ("2", "0", "1")])
def test_questions_and_answers_are_read_and_written_in_a_persons_names(names, tmp_path):
    file, given = tmp_path / "a.csv", {"names": named(*names), "questions": ASKED}
    rows = "participant,cue,options,choice,pair,answer\na,{0},{1} {2},{2},,\na,,,,{0} {2},yes\n"
    file.write_text(rows.format(*names))
    trials = read_trials(file, WORLD, **given)[0]
    assert trials.loc[0, ["cue", "options", "choice"]].tolist() == [0, (1, 2), 2]
    assert trials.loc[1, ["cue", "pair", "answer"]].tolist() == [None, (0, 2), "yes"]
    write_trials(trials, file, WORLD, **given)
    pd.testing.assert_frame_equal(read_trials(file, WORLD, **given)[0], trials)


def test_a_rating_is_not_taken_for_a_name():
    rows = pd.DataFrame({"participant": ["a"], "pair": ["0 1"], "answer": [2]})
    given = {"questions": {"answer": ["pair"]}}
    with pytest.raises(hp.InputError, match="may be a number or a state's name"):
        read_trials(rows, WORLD, names=named("2", "0", "1"), **given)
    rows["pair"] = "cat dog"
    assert read_trials(rows, WORLD, names=named("cat", "dog", "owl"), **given)[0]["answer"][0] == 2
    rows["answer"] = -1
    assert read_trials(rows, WORLD, names=named("cat", "dog", "owl"), **given)[0]["answer"][0] == -1
