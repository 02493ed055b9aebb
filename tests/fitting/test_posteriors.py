"""NUTS and the held-out scores, against quadrature on a model whose likelihood is binomial."""

import json
import warnings
from pathlib import Path

import jax
import networkx as nx
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import sample
from quadrature import assert_mean, held_out
from scipy import stats
from scipy.special import expit, logit, logsumexp, softmax

from hierarchy_ppl import InputError, World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import FitWarning, fit, load_fit
from hierarchy_ppl.fitting.likelihood.population import FitLayout, RawDraws
from hierarchy_ppl.fitting.likelihood.rules import Rule
from hierarchy_ppl.fitting.sampling.identification import unidentified
from hierarchy_ppl.readers import write_trials
from hierarchy_ppl.rivals.resolver import choice_rule

RING = World(nx.cycle_graph(5))
TRIALS = 40
USUAL = np.array([22, 25, 27, 28, 30, 31, 32, 33, 35, 36, 38, 40])
LOGITS = np.linspace(-14, 14, 1_401)


def trials_with(hits, length=TRIALS):
    """Each participant takes the shortest way from 0 to 1 that many times."""
    rows = [
        (person, 0, 1, (0, 1) if trial < count else (0, 4))
        for person, count in enumerate(hits)
        for trial in range(length)
    ]
    return pd.DataFrame(rows, columns=["participant", "start", "goal", "path"])


def log_likelihoods(hits, logits=LOGITS, length=TRIALS):
    """(participants, ...logits)."""
    hits = np.reshape(hits, (-1,) + (1,) * np.ndim(logits))
    return hits * np.log((1 + expit(logits)) / 2) + (length - hits) * np.log(expit(-logits) / 2)


@pytest.mark.slow
def test_pooled_fit_matches_quadrature():
    result = fit(
        trials_with(USUAL), RING, models=["flat", "chance"], pooling="pooled", checks=False
    )
    prior, terms = stats.logistic.logpdf(LOGITS), log_likelihoods(USUAL)
    assert_mean(result["flat"].samples["epsilon"], expit(LOGITS), prior + terms.sum(axis=0))
    scores = held_out(prior, terms)
    np.testing.assert_allclose(result["flat"].participants["elpd"], scores, atol=0.15)
    assert result["chance"].elpd == pytest.approx(len(USUAL) * TRIALS * np.log(0.5))
    gaps, table = TRIALS * np.log(0.5) - scores, result.comparison()
    assert list(table.index) == ["flat", "chance"]
    assert table.loc["chance", "difference_se"] == pytest.approx(gaps.std(ddof=1) * 12**0.5, 0.02)


@pytest.mark.slow
def test_an_unreliable_score_is_refitted_or_else_flagged(monkeypatch):
    def last_participant(hits, **options):
        given = {"models": "flat", "pooling": "pooled", "checks": False, **options}
        return fit(trials_with(hits), RING, **given)["flat"].participants.iloc[-1]

    hits = [39] * 11 + [22]
    exact = held_out(stats.logistic.logpdf(LOGITS), log_likelihoods(hits))[-1]
    with pytest.warns(FitWarning, match="unreliable for 1 of 12 .* such as 11. Allow 1 refit"):
        flagged = last_participant(hits, refits=0)
    with warnings.catch_warnings(action="error", category=FitWarning):
        mended = last_participant(hits)
    assert flagged["pareto_k"] > 0.7 and not flagged["refitted"] and mended["refitted"]
    assert mended["elpd"] == pytest.approx(exact, abs=0.3)
    # Here the posteriors with and without the outlier hardly meet.
    hits = [40] * 11 + [0]
    exact = held_out(stats.logistic.logpdf(LOGITS), log_likelihoods(hits))[-1]
    assert last_participant(hits)["elpd"] == pytest.approx(exact, abs=0.3)
    monkeypatch.setattr("hierarchy_ppl.fitting.sampling.held_out.log_integral", lambda *_: None)
    assert last_participant(hits)["elpd"] == pytest.approx(exact, abs=0.3)  # by NUTS


@pytest.mark.slow
def test_a_parameter_that_the_trials_cannot_show_is_warned_of():
    # Both ways round are shortest, so a plan looks like a lapse.
    ties = trials_with(USUAL).assign(goal=2, path=[(0, 1), (0, 3)] * 240)
    ties.loc[0, "goal"] = 1  # but for this one
    given = {"models": "flat", "checks": False, "held_out": False}
    with pytest.warns(FitWarning, match="do not identify epsilon or epsilon_sd"):
        fit(ties, World(nx.cycle_graph(4)), **given)
    with pytest.warns(FitWarning, match="epsilon is at the edge of its prior"):
        fit(trials_with([0] * 12), RING, pooling="pooled", **given)
    assert fit(trials_with(USUAL), RING, **given)["flat"].warnings == []


def two_parameters(choices):
    share = sample("a", dist.Uniform()) * sample("b", dist.Uniform())
    return share * choices.flat + (1 - share) * choices.chance


def test_parameters_that_trade_off_are_warned_of():
    rng, layout = (
        np.random.default_rng(0),
        FitLayout(Rule.of(choice_rule(two_parameters), ()), "pooled", 1),
    )
    for correlation, count in ((-0.95, 1), (0.5, 0)):
        means = 0.1 * rng.multivariate_normal(
            [0, 0], [[1, correlation], [correlation, 1]], (2, 500, 1)
        )
        notes = unidentified(layout, RawDraws(means), rng.normal(size=(2_000, 2)), None, {})
        assert len(notes) == count and all("a apart from b" in note for note in notes)


@pytest.mark.slow
def test_partial_pooling_matches_quadrature_and_integrates_the_newcomer_out():
    model = fit(trials_with(USUAL), RING, models="flat", checks=False)["flat"]
    means, spreads = np.meshgrid(np.linspace(-4, 5, 91), np.arange(0.025, 4.5, 0.05))
    offsets = np.linspace(-6, 6, 161)
    weights = stats.norm.logpdf(offsets) - logsumexp(stats.norm.logpdf(offsets))
    logits = means[..., None] + spreads[..., None] * offsets
    each = [np.interp(logits, LOGITS, own) for own in log_likelihoods(USUAL)]
    terms = np.array([logsumexp(own + weights, axis=-1) for own in each])
    prior = stats.logistic.logpdf(means) + stats.halfnorm.logpdf(spreads)
    assert model.converged and model.table_error < 1e-4
    assert_mean(model.samples["epsilon"], expit(means), prior + terms.sum(axis=0))
    assert_mean(model.samples["epsilon_sd"], spreads, prior + terms.sum(axis=0))
    joint = (prior + terms[:-1].sum(axis=0))[..., None] + each[-1] + weights
    assert_mean(model.samples["epsilon_by_individual"][..., -1], expit(logits), joint)
    np.testing.assert_allclose(model.participants["elpd"], held_out(prior, terms), atol=0.15)


@pytest.mark.slow
def test_a_person_in_two_conditions_keeps_one_deviation():
    # People differ by far more than the effect, which nearly all of them show. One left early.
    before, after = np.array([21, 24, 27, 30, 33, 35, 37]), np.array([25, 28, 31, 33, 36, 38])
    parts = {"before": trials_with(before), "after": trials_with(after)}
    trials = pd.concat(parts, names=["time"]).reset_index("time")
    result = fit(trials, RING, models="flat", by="time", checks=False)
    line, spreads = np.linspace(-5, 6, 56), np.arange(0.05, 4.5, 0.1)
    offsets = np.linspace(-5, 5, 101)
    weights = softmax(stats.norm.logpdf(offsets))
    logits = line[:, None, None] + spreads[:, None] * offsets
    first, second = (np.exp(log_likelihoods(hits, logits)) for hits in (before, after))
    second = np.concatenate([second, np.ones_like(second[:1])])
    terms = np.log(np.einsum("paso,pbso,o->pabs", first, second, weights))
    prior = stats.logistic.logpdf(line)
    prior = prior[:, None, None] + prior[:, None] + stats.halfnorm.logpdf(spreads)
    model, joint = result["flat"], prior + terms.sum(axis=0)
    gaps = np.diff(logit(model.samples["epsilon_by_condition"]))[..., 0]
    assert model.converged and "same in each time" in result.methods()
    assert_mean(gaps, (line - line[:, None])[..., None], joint)
    assert_mean(model.samples["epsilon_sd"], spreads, joint)
    np.testing.assert_allclose(model.participants["elpd"], held_out(prior, terms), atol=0.15)
    assert model.parameters.loc["epsilon[after - before]", "low"] > 0


def test_conditions_that_differ_only_in_spelling_are_refused():
    trials = trials_with([20, 30, 35]).assign(group=np.repeat(["patient", "b", "Patient"], TRIALS))
    with pytest.raises(InputError, match="both 'patient' and 'Patient'"):
        fit(trials, RING, models="flat", by="group")


@pytest.mark.slow
def test_a_second_fit_of_one_shape_compiles_nothing_and_repeats_with_its_seed():
    given = {"models": "flat", "checks": False}
    first = fit(trials_with(USUAL), RING, seed=3, **given)["flat"]
    events = []

    def listen(name, *_, **__):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        other = fit(trials_with(USUAL - 2), World(nx.cycle_graph(5)), seed=4, **given)["flat"]
        again = fit(trials_with(USUAL), RING, seed=3, **given)["flat"]
        compiled = [name for name in events if "backend_compile" in name]
        jax.jit(lambda value: value + 1)(1.0)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not compiled and any("backend_compile" in name for name in events)
    np.testing.assert_array_equal(again.samples["epsilon"], first.samples["epsilon"])
    assert again.elpd == first.elpd != other.elpd
    assert not jax.config.jax_enable_x64


@pytest.mark.slow
def test_individuals_are_fitted_alone():
    model = fit(trials_with(USUAL), RING, models="flat", pooling="individual", checks=False)["flat"]
    joint = stats.logistic.logpdf(LOGITS) + log_likelihoods(USUAL)
    for person in (0, 5, 11):
        draws = model.samples["epsilon_by_individual"][..., person]
        assert_mean(draws, expit(LOGITS), joint[person])
    evidence = logsumexp(joint, axis=1) + np.log(LOGITS[1] - LOGITS[0])
    np.testing.assert_allclose(model.participants["elpd"], evidence, atol=0.01)


def test_too_short_a_run_is_not_called_converged():
    trials = trials_with(USUAL).assign(participant=np.repeat(list("abcdefghijkl"), TRIALS))
    with pytest.warns(FitWarning, match="Not converged"):
        result = fit(trials, RING, models=["flat", "chance"], draws=30, checks=False)
    assert not result["flat"].converged and result["flat"].elpd > result["chance"].elpd + 20
    assert result.best is None and "did not rank the models" in result.methods()
    assert result.verdict == "The models are not ranked, because flat did not converge."
    watched = result["flat"].diagnostics.table.index[2:]
    assert len(watched) and watched.str.fullmatch("epsilon of participant [a-l]").all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_a_high_pareto_k_names_no_winner_anywhere(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hierarchy_ppl.report.fit_figures.draw_figures", lambda _: {})
    write_trials(trials_with([39] * 11 + [22]).assign(trial=range(12 * TRIALS)), "trials.csv", RING)
    nx.write_edgelist(RING.graph, "ring.txt", data=False)
    command = "fit trials.csv --world ring.txt --model flat --model chance --pooling pooled --json"
    assert main(f"{command} --refits 0 --out out".split()) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["models"]["flat"]["converged"] and found["models"]["flat"]["max_pareto_k"] > 0.7
    assert found["best"] is None and "did not rank" in found["methods"]
    assert found["verdict"] == "The models are not ranked, because flat has unreliable scores."
    assert found["verdict"] in Path("out/report.html").read_text() and load_fit("out").best is None
    assert main(command.split()) == 0  # a refit mends the score
    assert json.loads(capsys.readouterr().out)["best"] == "flat"


def test_someone_with_nothing_to_score_is_named():
    trials = trials_with([30, 20])
    trials = pd.concat([trials, trials[:3].assign(participant="late", path=None)])
    with pytest.warns(FitWarning, match="Left out 1 participant .*: late"):
        result = fit(trials, RING, models="chance", checks=False)
    assert result.unscored == ["late"] and ": late." in str(result)


def test_forced_moves_and_other_phases_are_not_scored():
    line = World(nx.path_graph(4))
    paths = [(0, 1, 2), (1, 2, 3), (2, 1, 0), (2,), (1, 0)]
    trials = pd.DataFrame({"participant": "a", "path": paths, "goal": [2, 3, 0, 2, None]})
    trials = trials.assign(start=[0, 1, 2, 2, 1], phase=["test", "train", "Test", "test", "test"])
    result = fit(trials, line, models="flat", phases="test", epsilon=0.5, checks=False)
    assert result.trials["scored"].tolist() == [False, False, True, False, False]
    assert result["flat"].elpd == pytest.approx(np.log(0.75))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 1}, "participant 0 on trial 23. Allow lapses"),
        ({"response": "subgoal"}, "no column subgoal"),
        ({"by": "group"}, "no column 'group'"),
        ({"pooling": "some"}, "one of partial"),
        ({"chains": 1}, "at least 2"),
        ({"weight": 0.5}, "'weight' is not a parameter of flat"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        fit(trials_with(USUAL), RING, models="flat", **options)
