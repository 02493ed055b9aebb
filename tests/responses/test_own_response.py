"""A user's file of one response goes through every command, with no change to the package."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monte_carlo import MOST_ERRORS, errors

import hierarchy_ppl as hp
from hierarchy_ppl import studies as st
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.design import Workers, design, recover
from hierarchy_ppl.fitting import Response, fit, load_fit, predict, simulate
from hierarchy_ppl.readers import write_trials

FILE = Path(__file__).parents[2] / "examples" / "responses" / "odd_one_out.py"
RING, HERE = hp.load_world("subway9"), Workers(processes=1)
TASKS = [(1, 3, 2), (4, 6, 2), (9, 7, 2)]
TRIADS = [{"options": triad} for triad in [(2, 3, 4), (3, 4, 5), (5, 6, 7), (1, 8, 9)]]
SCHEDULE = st.Schedule(st.Stage(TASKS), questions=TRIADS)


@pytest.fixture(scope="module")
def odd_of_2_3_4():
    """The chance of choosing 4, from the exact posterior, at epsilon = 0.6."""
    labels, weights = hp.infer(RING.replace(tasks=TASKS), method="exact").partitions()
    two, three, four = labels[:, 1:4].T
    is_tied = ((two == three) & (three == four)) | (
        (two != three) & (three != four) & (two != four)
    )
    return 0.6 * weights @ np.where(is_tied, 1 / 3, two == three) + 0.4 / 3


def test_predict_design_and_a_study_give_the_posteriors_answer(odd_of_2_3_4):
    assert len(FILE.read_text().splitlines()) < 30
    table = predict(RING, SCHEDULE.table(RING, 1), response=FILE)
    assert table["options"][0] == (2, 3, 4) and table["option"][:3].tolist() == [2, 3, 4]
    assert table["probability"][2] == pytest.approx(odd_of_2_3_4)

    effects = design(RING, SCHEDULE, models="tomov", response=FILE, schedules=2, workers=HERE)
    assert effects.loc[0, ["options", "odd_one_out"]].tolist() == [(2, 3, 4), 4]
    assert effects.loc[0, ["expected", "null"]].tolist() == pytest.approx([odd_of_2_3_4, 1 / 3])

    asked = st.Condition(RING, st.Ask(FILE, 4, options=[2, 3, 4]), 30, schedule=SCHEDULE)
    study = st.Study({"main": asked}, {"it": st.Rate("main", 1 / 3)})
    assert study.run(schedules=2, runs=10)["it"].expected == pytest.approx(odd_of_2_3_4)


@pytest.mark.slow
def test_simulated_answers_are_written_read_and_fitted(tmp_path):
    repeated = st.Schedule(st.Stage(TASKS), questions=TRIADS * 10)
    trials = simulate(RING, repeated, 30, response=FILE, epsilon=0.8)
    write_trials(trials, tmp_path / "trials.csv", RING)
    given = {"models": ["tomov", "chance"], "pooling": "pooled", "alpha": 1.0}
    result = fit(tmp_path / "trials.csv", RING, response=FILE, **given)
    low, high = result["tomov"].parameters.loc["epsilon", ["low", "high"]]
    assert abs((low + high) / 2 - 0.8) < high - low < 0.25 and result.best == "tomov"
    assert result["chance"].elpd == pytest.approx(-1_200 * np.log(3))
    hp.fitting.write_results(result, tmp_path / "fit")
    assert load_fit(tmp_path / "fit").extent == "1,200 responses of 30 participants"


def test_simulate_fills_in_a_table_of_questions_alone(odd_of_2_3_4):
    asked = pd.DataFrame({"participant": range(1_000), "options": [[2, 3, 4]] * 1_000})
    trials = simulate(RING.replace(tasks=TASKS), asked, response=FILE)
    assert errors(trials["choice"].to_numpy() == 4, odd_of_2_3_4) < MOST_ERRORS


def test_recover_takes_a_table_of_questions():
    asked = pd.DataFrame(TRIADS * 10)
    given = {"models": "tomov", "datasets": 1, "pooling": "pooled", "alpha": 1.0, "workers": HERE}
    found = recover(
        RING.replace(tasks=TASKS), asked, 30, response=FILE, truth={"epsilon": 0.8}, **given
    )
    [(mean, low, high)] = found.estimates[["mean", "low", "high"]].to_numpy()
    assert abs(mean - 0.8) < high - low < 0.25


def test_the_commands_take_the_file(tmp_path, capsys):
    (tmp_path / "triads.csv").write_text("Options\n2 3 4\n\n3 4 5\n")
    asked = ["subway9", "--response", str(FILE), "--questions", str(tmp_path / "triads.csv")]
    out = str(tmp_path / "trials.csv")
    assert main(["simulate", *asked, "--participants", "3", "--out", out]) == 0
    assert main(["fit", out, "--world", *asked[:3], "--model", "chance"]) == 0
    assert "6 responses of 3 participants" in capsys.readouterr().out
    assert main(["design", *asked, "--schedules", "2", "--processes", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["effects"][0]["options"] == ["2", "3", "4"]


class Together(Response):
    question, answer = ("cue", "target"), "answer"
    slack = 0.0

    def options(self, world, trial):
        return ["yes", "no"]

    def probabilities(self, hierarchy, trial):
        is_same = hierarchy.partition[trial["cue"]] == hierarchy.partition[trial["target"]]
        return {"yes": is_same - self.slack, "no": (not is_same) + self.slack}


def test_answers_that_are_no_states_are_read_as_typed(tmp_path):
    (tmp_path / "a.csv").write_text("Subject;Cue;Target;Answer\na;1;2;YES\na;1;5;no\na;2;3;\n")
    given = {"models": "flat", "response": Together, "epsilon": 0.5, "checks": False}
    assert fit(tmp_path / "a.csv", RING, **given)["flat"].elpd == pytest.approx(np.log(0.75 * 0.25))
    (tmp_path / "a.csv").write_text("subject,cue,target,answer\na,1,2,yes\na,1,55,no\n")
    with pytest.raises(hp.InputError, match=r"a\.csv, line 3: In the target: .*55"):
        fit(tmp_path / "a.csv", RING, **given)
    (tmp_path / "a.csv").write_text("subject,cue,target,answer\na,1,2,maybe\n")
    with pytest.raises(hp.InputError, match="trial 1: The together 'maybe' is not among"):
        fit(tmp_path / "a.csv", RING, **given)


def test_an_edit_takes_effect_at_once(monkeypatch):
    asked = pd.DataFrame({"cue": [1], "target": [2]})
    assert predict(RING, asked, model="flat", response=Together, epsilon=1)["probability"][0] == 1
    monkeypatch.setattr(Together, "slack", 0.25)
    assert (
        predict(RING, asked, model="flat", response=Together, epsilon=1)["probability"][0] == 0.75
    )


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("1 / len(odd)", "2.0", "probabilities that sum to 1"),
        ("hierarchy.partition", "hierarchy.parts", r"mine\.py, line 21: AttributeError"),
        ('("options",)', '"options"', "question is a tuple of headings"),
        ('    answer = "choice"', "    __eq__ = object.__eq__", "must not define __eq__"),
        ("(Response)", "", "defines 0 subclasses of Response"),
    ],
)
def test_a_fault_in_the_file_is_named(right, wrong, message, tmp_path):
    (tmp_path / "mine.py").write_text(FILE.read_text().replace(right, wrong))
    with pytest.raises(hp.ModelError, match=message):
        predict(RING, pd.DataFrame(TRIADS), model="flat", response=tmp_path / "mine.py")
