"""Files that earlier releases wrote must open whole. Never regenerate those in tests/stored/."""

import json
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.design import Workers, lists, write_trial_lists
from hierarchy_ppl.fitting import load_fit
from hierarchy_ppl.fitting.results.storage import FORMAT as FIT
from hierarchy_ppl.jobs.running import run_jobs
from hierarchy_ppl.posterior.storage import FORMAT as POSTERIOR
from hierarchy_ppl.readers import read_trials

STORED = Path(__file__).with_name("stored")


def test_each_format_version_has_a_file():
    versions = {"posterior": POSTERIOR.version, "fit": FIT.version, "lists": lists.FORMAT}
    for kind, latest in versions.items():
        for version in range(1, latest + 1):
            assert list(STORED.glob(f"{kind}-{version}*"))


@pytest.mark.parametrize(
    ("version", "method"), [(1, "exact"), (1, "mcmc"), (2, "mcmc"), (3, "mcmc")]
)
def test_posteriors(version, method):
    posterior = hp.load(STORED / f"posterior-{version}-{method}.nc")
    world = posterior.world
    assert world.nodes == ("a", 2, (3, "c"), "東", 5.5)
    assert (world.tasks, world.rewards) == ([("a", 2, 30)], (("東", 40.0),))
    assert (world.hidden, world.one_way) == ((("a", 5.5),), (("東", 5.5),))
    assert (posterior.method, posterior.seed, posterior.parameters) == (method, 7, {"alpha": 2.0})
    assert world.reward_span.tolist() == ([0, 30] if version < 3 else [-10, 50])
    assert posterior.samples["mu"].shape == (2, 10, 5)
    assert posterior.samples["links"].dtype == posterior.samples["bridges"].dtype == bool
    assert posterior.coclustering().iloc[0, 1] > 0.99
    assert hp.plan(posterior.point_estimate(), "a", "東", cost="minutes").cost == 6
    if method == "exact":
        again = hp.infer(world, alpha=2.0, penalty=100.0)
        assert posterior.log_evidence == pytest.approx(again.log_evidence)


def test_a_posterior_of_version_2_with_features_an_evidence_and_nuts():
    posterior = hp.load(STORED / "posterior-2-nuts.nc")
    features = posterior.world.features
    assert features["colour"].dropna().to_dict() == {"a": "red", "b": "red", "d": "東"}
    assert features["size"].dropna().to_dict() == {"a": 0.5, "c": 2.0, "d": 3.0}
    assert posterior.log_evidence < 0 < posterior.log_evidence_error
    stats = posterior.to_arviz(log_likelihood=False)["sample_stats"]
    assert {"lp", "diverging", "n_steps", "energy"} <= set(stats) and stats["n_steps"].min() >= 1


def test_a_fit_of_version_1():
    fit = load_fit(STORED / "fit-1.nc")
    assert list(fit.models) == ["tomov", "flat"]
    for model in fit.models.values():
        low, mean, high = model.parameters.loc["epsilon", ["low", "mean", "high"]]
        assert 0 < low < mean < high < 1 and model.elpd < 0
        assert model.to_arviz()["posterior"]["epsilon"].shape == (2, 20)


def test_trial_lists_of_version_2_are_read_and_written(tmp_path):
    path, world = STORED / "lists-2.json", hp.World(nx.DiGraph([(0, 1), (1, 0), (1, 2)]))
    stored = json.loads(path.read_text())
    table = pd.json_normalize(stored["participants"], "trials", ["participant", "condition"])
    trials = read_trials(table.assign(path=None), world, names=path)[0]
    assert trials[["start", "goal"]].to_numpy().tolist() == [[0, 2], [0, 2]]
    trials = trials.drop(columns="path").astype({"participant": int})
    write_trial_lists(trials, tmp_path / "lists.json", world, names=path)
    assert json.loads((tmp_path / "lists.json").read_text()) == stored


def test_a_fit_of_version_2_on_two_worlds():
    fit = load_fit(STORED / "fit-2.nc")
    assert {name: world.nodes for name, world in fit.world.items()} == {
        "line": ("a", "b", "c"),
        "star": (0, 1, 2, 3),
    }
    assert fit["degree"].scores["trials"].to_dict() == {"line": 9, "star": 12}
    assert fit.comparison().loc["chance", "elpd"] == pytest.approx(-9 * np.log(3) - 12 * np.log(4))
    assert fit["degree"].to_arviz()["log_likelihood"]["responses"].dims[-1] == "world"


def test_a_fit_of_version_3_with_its_span_of_rewards():
    fit = load_fit(STORED / "fit-3.nc")
    assert fit.world.reward_span.tolist() == fit.settings["reward_span"] == [-2, 150]
    assert fit["flat"].samples["epsilon"].shape == (2, 20) and fit.best is None
    assert fit["chance"].elpd == pytest.approx(6 * np.log(0.5))


def test_trial_lists_of_version_1_are_still_written(tmp_path):
    """Only users' own programs read them, so it is the writer that must not change."""
    stored = json.loads((STORED / "lists-1.json").read_text())
    table = pd.json_normalize(stored["participants"], "trials", ["participant", "condition"])
    table = table.astype({"start": int, "goal": int})
    write_trial_lists(table, tmp_path / "lists.json", hp.load_world("subway10"))
    assert len(table) == 6 and json.loads((tmp_path / "lists.json").read_text()) == stored


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.filterwarnings("error::hierarchy_ppl.InputWarning")
def test_a_checkpoint_of_version_1_is_left_alone(tmp_path, monkeypatch):
    """It is of this very run, but its draws of p were changed to -1."""
    monkeypatch.setattr("hierarchy_ppl.report.write_report", lambda *_, **__: None)
    before = contents(shutil.copytree(STORED / "checkpoint-1", tmp_path / ".unfinished-run"))
    run = ["--method=mcmc", "--chains=1", "--warmup=0", "--draws=20", f"--out={tmp_path}"]
    assert main(["infer", "subway10", *run]) == 0
    assert np.all(hp.load(tmp_path).samples["p"] > 0)
    assert before and contents(tmp_path / ".unfinished-run") == before


@pytest.mark.filterwarnings("error::hierarchy_ppl.InputWarning")
def test_kept_jobs_of_version_1_are_left_alone(tmp_path):
    """They are of these very jobs and settings, but were done by `str`."""
    before = contents(shutil.copytree(STORED / "jobs-1", tmp_path / "jobs"))
    assert run_jobs(abs, [(-1,), (-2,)], 0, Workers(processes=1, folder=tmp_path / "jobs")) == [
        1,
        2,
    ]
    assert len(before) == 2 and before.items() < contents(tmp_path / "jobs").items()
