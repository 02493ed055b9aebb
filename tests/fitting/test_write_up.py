"""From data to paper: screening, exclusion, the figures' files and the methods paragraph."""

import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpyro import sample

import hierarchy_ppl as hp
from hierarchy_ppl import plots
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import fit, load_fit, screen, write_results
from hierarchy_ppl.fitting.candidates import Setting, find_candidates
from hierarchy_ppl.fitting.results.descriptions import describe

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")

RING = hp.load_world("subway10")
# 1 to 6 is five moves either way, so it says nothing of accuracy. 6 to 2 is shorter through 5.
TRIALS = """participant,condition,phase,start,goal,path,rt_first_ms
ann,_a,train,1,3,1 2 3,100
ann,_a,train,1,3,1 10 1 2 3,300
ann,_a,train,1,6,1 10,900
ann,_a,test,6,2,6 7,
bob,_a,train,1,3,1 2 3,500
bob,_a,train,1,3,,
bob,_a,train,4,6,4 5 6,700
bob,_a,test,6,2,6 5 4 3 2,
<i>,_a,train,1,3,1 10,50
dee,$b$,train,1,3,1 2 3,400
dee,$b$,test,6,2,6 7,
"""


@pytest.fixture
def trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trials.csv").write_text(TRIALS)
    return "trials.csv"


def test_measures_are_those_counted_by_hand(trials):
    table = screen(trials, RING).loc[["ann", "bob", "<i>", "dee"]]
    expected = {"trials": [4, 4, 1, 2], "answered": [4, 3, 1, 2], "accuracy": [0.5, 1, 0, 1]}
    expected |= {"completeness": [1, 0.75, 0.25, 1], "chance": [0.5] * 4}
    expected |= {"reached": [0.5, 1, 0, 0.5], "rt_ms": [300, 600, 50, 400]}
    assert table[list(expected)].to_dict("list") == expected


def test_measures_follow_each_trials_world_options_and_count():
    worlds = {"ring": hp.World(nx.cycle_graph(5)), "full": hp.World(nx.complete_graph(5))}
    rows = [("ring", "0 1", None, 3), ("full", "0 1", None, 1), ("full", "0 2", "1 2", 1)]
    rows.append(("full", "0 1", "1 3", 9))  # neither option is better
    table = pd.DataFrame(rows, columns=["world", "path", "options", "count"])
    (own,) = screen(table.assign(participant="a", start=0, goal=2), worlds).itertuples()
    assert (own.trials, own.accuracy) == (14, 0.8)
    assert own.chance == pytest.approx((3 / 2 + 1 / 4 + 1 / 2) / 5)


@pytest.mark.parametrize(
    ("rule", "people"),
    [
        ("accuracy<0.5", {"<i>"}),
        ("Accuracy <= Chance", {"<i>", "ann"}),
        ("completeness < 75%", {"<i>"}),
        ("rt_ms >= 400", {"bob", "dee"}),
        ("participant == <i>", {"<i>"}),
    ],
)
def test_rules(trials, rule, people):
    assert set(screen(trials, RING, exclude=rule).query("excluded != ''").index) == people


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("accuracy", "no rule"),
        ("accuracy < 60", "a share from 0 to 1"),
        ("acuracy < 0.6", "must compare one of"),
        ("press_rate > 0.5", "must compare one of"),
        ("accuracy < 0.6 or trials < 2", "one number"),
        ("participant=eve", "names no participant"),
        ("trials > 0", "Everyone is excluded"),
    ],
)
def test_a_bad_rule_gets_one_line(trials, rule, message, capsys):
    assert main(["fit", trials, "--world", "subway10", "--exclude", rule]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_exclusions_are_applied_and_recorded(trials, capsys):
    rules = ["--exclude", "completeness<0.5", "--exclude", "accuracy<0.6"]
    assert main(["screen", trials, "--world", "subway10", *rules, "--out", "people.csv"]) == 0
    assert "Excluded: 2 of 4." in capsys.readouterr().out
    line = f"fit {trials} --world subway10 --model flat --set epsilon=0.8 --out out --json"
    assert main([*line.split(), *rules]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["models"]["flat"]["elpd"] == pytest.approx(np.log(0.9**4 * 0.1))
    reasons = {"<i>": ["completeness < 0.5", "accuracy < 0.6"], "ann": ["accuracy < 0.6"]}
    assert found["excluded"] == reasons
    assert Path("out/participants.csv").read_text() == Path("people.csv").read_text()
    text, page = load_fit("out").methods(), Path("out/report.html").read_text()
    assert text == found["methods"] == Path("out/methods.txt").read_text().strip()
    assert text.startswith("Of 4 participants, we excluded 2: 1 with completeness < 0.5")
    assert "5 moves of 2 participants (1 in _a and 1 in $b$)" in text and "epsilon = 0.8" in text
    assert "Hoffman" not in text and "Tomov" not in text
    assert page.count('class="flagged"') == 2 and "<i>" not in page and "we excluded 2" in page


@pytest.mark.slow
def test_figures_show_conditions_and_tests_and_replace_earlier_ones(trials):
    result = fit(trials, RING, models={"../A b": "flat"}, epsilon=0.8)
    (model,) = result.models.values()
    ax = plots.plot_tests(model, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["6 → 2: chose 5"]
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    rates = [line.get_xdata().item() for line in ax.lines]
    assert dict(zip(names, rates, strict=True)) == {"_a": 0.5, "$b$": 0.0}
    curves = model.checks["conditions"].set_index(["condition", "phase", "first_trial"])
    assert curves["observed"].to_dict() == pytest.approx(
        {("_a", "train", 1): 2 / 3, ("_a", "train", 2): 0, ("_a", "train", 3): 1}
        | {("_a", "test", 4): 0.5, ("$b$", "train", 1): 1, ("$b$", "test", 2): 0}
    )
    write_results(result, "out")
    assert Path("out/figures/a_b-tests.png").read_bytes().startswith(b"\x89PNG")
    Path("out/figures/mine-tests.png").touch()
    write_results(replace(result, models={"x": replace(model, name="x", checks={})}), "out")
    assert [path.name for path in Path("out/figures").iterdir()] == ["mine-tests.png"]


def test_tests_that_offer_different_options_have_rows_of_their_own():
    rows = {"participant": "a", "phase": "Test", "goal": 3, "path": ["0 1", "0 2", "0 1"]}
    table = pd.DataFrame(rows | {"options": ["1 2", "1 2", "1 3"]})
    model = fit(table, hp.World(nx.complete_graph(4)), models="chance")["chance"]
    ax = plots.plot_tests(model, ax=Figure().subplots())
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["0 → 3: chose 1 of 1, 2", "0 → 3: chose 1 of 1, 3"]
    assert ax.lines[0].get_xdata().tolist() == [0.5, 1.0]


def test_a_users_model_is_described_by_its_own_words_and_priors():
    def mine(choices):
        """Guess, as in Solway et al. (2014). Nothing after this is quoted."""
        share = sample("share", dist.Beta(2.0, 5.0))
        sample("cut", dist.TruncatedNormal(1.0, 3.0, low=0.0))
        sample("second", dist.Normal(share, 1.0))
        return share * choices.flat + (1 - share) * choices.chance

    found = describe(find_candidates([mine], Setting(hp.World(nx.path_graph(3))), "move", {})[0])
    assert found["rule"] == "Guess, as in Solway et al. (2014)"
    assert found["priors"] == {
        "share": "Beta(2, 5)",
        "cut": "LeftTruncatedDistribution(Normal(1, 3), 0)",
        "second": "Normal(given other parameters)",
    }


@pytest.mark.slow
def test_a_fit_stored_without_its_priors_says_so(tmp_path):
    result = load_fit(Path(__file__).parents[1] / "stored" / "fit-1.nc")
    write_results(result, tmp_path)
    text = (tmp_path / "methods.txt").read_text()
    assert "priors that this file does not record" in text and "did not converge" in text
    assert "in 2 chains" in text and "20 draws" in text and "\nHoffman MD" in text
