"""Who follows which model, against quadrature, on people made with plain NumPy."""

import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

from hierarchy_ppl import InputError, World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import FitWarning, fit, load_fit, run
from hierarchy_ppl.fitting.sampling import kinds
from hierarchy_ppl.jobs.running import Workers

RING, TRIALS = World(nx.cycle_graph(5)), 40
HITS = np.array([33, 31, 35, 30, 26, 20, 17, 22, 19, 23, 18, 21])  # four plan, and the rest guess
SHARES, GUESSED = np.arange(0.005, 1, 0.01), TRIALS * np.log(0.5)
GIVEN = {"models": ["flat", "chance"], "checks": False, "held_out": False}


def trials_with(hits):
    paths = [(0, 1) if trial < count else (0, 4) for count in hits for trial in range(TRIALS)]
    people = np.repeat(range(len(hits)), TRIALS)
    return pd.DataFrame({"participant": people, "start": 0, "goal": 1, "path": paths})


def of_planner(logits):
    hits = HITS.reshape(-1, *(1,) * logits.ndim)
    return hits * np.log((1 + expit(logits)) / 2) + (TRIALS - hits) * np.log(expit(-logits) / 2)


def on_grid(pooling):
    """The log prior of each group value, and each person's score there."""
    line = np.linspace(-9, 7, 81)
    prior = stats.logistic.logpdf(line)
    if pooling == "pooled":
        return prior, of_planner(line)
    if pooling == "individual":
        return np.zeros(1), logsumexp(of_planner(line) + np.log(softmax(prior)), 1, keepdims=True)
    spreads, unit = np.arange(0.05, 4, 0.1), np.linspace(-5, 5, 41)
    terms = of_planner(line[:, None, None] + spreads[:, None] * unit)
    terms = logsumexp(terms + np.log(softmax(-(unit**2) / 2)), axis=-1)
    return (prior[:, None] + stats.halfnorm.logpdf(spreads)).ravel(), terms.reshape(len(HITS), -1)


def exactly(prior, terms):
    """The posterior of the planners' share, and each person's membership."""
    planning = terms[..., None] + np.log(SHARES)
    each = np.logaddexp(planning, GUESSED + np.log1p(-SHARES))
    joint = softmax(prior[:, None] + each.sum(axis=0))
    return joint.sum(axis=0), np.sum(joint * np.exp(planning - each), axis=(1, 2))


@pytest.mark.parametrize("pooling", ["partial", "pooled", "individual"])
def test_prevalence_and_membership_match_quadrature(pooling):
    result = fit(trials_with(HITS), RING, pooling=pooling, **GIVEN)
    assert not result.kinds.is_known
    shares, members = exactly(*on_grid(pooling))
    ends = SHARES[np.searchsorted(shares.cumsum(), [0.05, 0.95])]
    equal = (ratio := 50 * shares[49:51].sum()) / (1 + ratio)
    protected = (1 - equal) * shares[50:].sum() + equal / 2
    # The share's standard deviation is 0.2, and at least 150 atoms count: 3 / √150 of it is 0.05.
    expected = [shares @ SHARES, *ends, protected]
    np.testing.assert_allclose(result.prevalence().loc["flat"], expected, atol=0.05)
    np.testing.assert_allclose(result.membership()["flat"], members, atol=0.05)
    assert result.prevalence()["frequency"].sum() == pytest.approx(1) and not result.kinds.doubt


@pytest.mark.slow
def test_the_command_waits_for_the_prevalence_only_if_it_is_to_give_it(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(run, "find_kinds", lambda *_: asked.append(True) or {"refusal": "Not now."})
    monkeypatch.chdir(tmp_path)
    nx.write_edgelist(RING.graph, "ring.txt", data=False)
    trials = trials_with(HITS)
    trials.assign(path=[f"{a} {b}" for a, b in trials["path"]]).to_csv("trials.csv", index=False)
    command = [
        "fit",
        "trials.csv",
        "--world",
        "ring.txt",
        "--model",
        "flat",
        "--model",
        "chance",
        "--processes",
        "1",
    ]
    assert main(command) == 0 and not asked
    assert main([*command, "--json"]) == 0 and asked


def test_group_values_that_are_fitted_to_everyone_blur_the_kinds():
    result = fit(trials_with(HITS), RING, pooling="pooled", **GIVEN | {"held_out": True})
    blurred = exactly(np.zeros(1), result["flat"].participants[["elpd"]].to_numpy())[1]
    found, exact = result.membership()["flat"], exactly(*on_grid("pooled"))[1]
    assert np.abs(found - exact).max() < 0.05 and np.abs(blurred - exact).max() > 0.5


def test_it_survives_saving_pickling_and_resuming(tmp_path):
    given = GIVEN | {"workers": Workers(processes=1, folder=tmp_path / "jobs")}
    fit(trials_with(HITS), RING, **given).save(tmp_path)
    resumed, expected = fit(trials_with(HITS), RING, **given), load_fit(tmp_path).membership()
    assert not hasattr(resumed.kinds._source.args[0]["flat"][0], "run")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(resumed)).membership(), expected)
    assert "Rigoux L" in resumed.methods() and "Piray P" in load_fit(tmp_path).methods()


def test_too_few_atoms_are_reported(monkeypatch):
    monkeypatch.setattr(kinds, "_BATCH", 10)
    result = fit(trials_with(HITS), RING, pooling="pooled", **GIVEN)
    with pytest.warns(FitWarning, match="too few draws of the group values of flat"):
        result.prevalence()


def test_it_needs_two_models_and_a_fit_that_has_it():
    with pytest.raises(InputError, match="fit at least two"):
        fit(trials_with(HITS), RING, models="chance", checks=False).prevalence()
    for name in ("fit-1.nc", "fit-2.nc"):
        with pytest.raises(InputError, match=r"no membership to give.* Fit the models again"):
            load_fit(Path(__file__).parents[1] / "stored" / name).membership()
