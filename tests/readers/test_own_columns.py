"""The columns of a user's own response, in trials and in a table of questions."""

import pandas as pd
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.readers.questions import read_questions

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")
RING = hp.load_world("subway9")


def written(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text, "utf-8")
    return path


@pytest.mark.parametrize("answer", ["choice", "response", "correct"])
@pytest.mark.parametrize("path", ["", ",path"])
def test_an_answer_may_have_any_heading(tmp_path, answer, path):
    file = written(tmp_path, f"subject,Options,{answer.title()}{path}\na,2 3 4,4\n")
    trials, _ = read_trials(file, RING, questions={answer: ["options"]})
    assert trials[["options", answer]].to_numpy().tolist() == [[(2, 3, 4), 4]]


def test_ratings_below_zero_are_answers(tmp_path):
    cells = ["-2", "-1", "-1.0", "10.0", "none", "None", ""]
    file = written(tmp_path, "subject,options,rating\n" + "".join(f"a,2 3,{c}\n" for c in cells))
    trials, report = read_trials(file, RING, questions={"rating": ["options"]})
    assert trials["rating"].tolist() == ["-2", "-1", "-1", "10", "none"]
    assert report.counts == {"no response": 2}
    frame = pd.DataFrame({"subject": "a", "rating": [-2, -1, 1]})
    assert read_trials(frame, RING, questions={"rating": []})[0]["rating"].tolist() == [-2, -1, 1]


def test_a_question_about_a_state_is_no_sequence(tmp_path):
    file = written(tmp_path, "subject,state,answer\na,1,yes\na,2,no\n")
    for source in (file, pd.read_csv(file)):
        trials, _ = read_trials(source, RING, questions={"answer": ["state"]})
        rows = trials[["path", "state", "answer"]].to_numpy().tolist()
        assert rows == [[(), 1, "yes"], [(), 2, "no"]]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("options\n", ["options"], "has no rows"),
        ("options,Options\n1 2,3 4\n", ["options"], "2 columns named"),
        ("cue,target\n1,2\n1,NA\n", ["cue", "target"], "line 3: A question needs its target"),
        ("\noptions\n1 2\n", [], "Leave --questions out"),
    ],
)
def test_unusable_questions_are_refused(tmp_path, text, columns, message):
    with pytest.raises(hp.InputError, match=message):
        read_questions(written(tmp_path, text), RING, [columns], "utf-8")


def test_a_column_that_poses_no_question_is_reported(tmp_path):
    file = written(tmp_path, "options,count\n1 2,5\n")
    with pytest.warns(hp.InputWarning, match="Ignored 1 column.*count"):
        assert read_questions(file, RING, [["options"]], "utf-8") == [{"options": (1, 2)}]


def test_one_table_poses_the_questions_of_several_responses(tmp_path):
    kinds = [["start", "goal"], ["cue", "options"], ["cue", "target"]]
    file = written(tmp_path, "cue,options,target\n1,2 3,\n1,,4\n")
    found = read_questions(file, RING, kinds, "utf-8")
    assert found == [{"cue": 1, "options": (2, 3)}, {"cue": 1, "target": 4}]
