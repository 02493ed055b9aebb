"""Slopes on covariates against quadrature, on people made with plain NumPy."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from quadrature import assert_mean, held_out
from scipy import stats
from scipy.special import expit, log_expit, logit, logsumexp

from hierarchy_ppl import InputError, World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import fit, load_fit
from hierarchy_ppl.fitting.data.formulas import Formulas
from hierarchy_ppl.readers import write_trials

RING, PEOPLE, TRIALS = World(nx.cycle_graph(5)), 12, 40
RNG = np.random.default_rng(0)
AGES, OWN = RNG.integers(20, 70, PEOPLE), RNG.normal(0, 0.7, (PEOPLE, 1))
PARTICIPANTS = pd.DataFrame({"participant": range(PEOPLE), "age": AGES, "group": [*"ab"] * 6})
SPREADS, UNIT = np.arange(0.05, 3.5, 0.1), np.linspace(-5, 5, 41)
LOG_WEIGHTS = stats.norm.logpdf(UNIT) - logsumexp(stats.norm.logpdf(UNIT))
WIDTH = logit(0.84)  # of a uniform prior, on the logit scale


def trials_with(hits, **columns):
    """A hit is the shortest way from 0 to 1."""
    paths = [(0, 1) if hit else (0, 4) for hit in hits.ravel()]
    people = np.repeat(range(len(hits)), hits.shape[1])
    given = {name: np.broadcast_to(own, hits.shape).ravel() for name, own in columns.items()}
    return pd.DataFrame({"participant": people, "start": 0, "goal": 1, "path": paths, **given})


def lapsing(logits, seed):
    return np.random.default_rng(seed).random((PEOPLE, TRIALS)) < (1 + expit(logits)) / 2


def on_grid(hits, covariate, means, slopes, log_chances):
    """(people, means, slopes, spreads), for a covariate with few values in any one person."""
    terms = []
    for own, values in zip(hits, np.broadcast_to(covariate, hits.shape), strict=True):
        total = LOG_WEIGHTS
        for value in np.unique(values):
            group = (means[:, None] + slopes * value)[..., None, None]
            hit, miss = log_chances(group + SPREADS[:, None] * UNIT)
            total = total + hit * own[values == value].sum() + miss * (~own)[values == value].sum()
        terms.append(logsumexp(total, axis=-1))
    return np.array(terms)


def of_lapses(logits):
    return np.log((1 + expit(logits)) / 2), np.log(expit(-logits) / 2)


@pytest.mark.slow
def test_a_slope_on_age_matches_quadrature_from_the_command_line(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hits = lapsing(0.5 + 0.06 * (AGES[:, None] - 45) + OWN, 1)
    write_trials(trials_with(hits, trial=range(TRIALS)), "trials.csv", RING)
    table = PARTICIPANTS.assign(age=AGES + 0.5)[::-1].rename(columns=str.title)
    table.to_csv("people.csv", index=False, sep=";", decimal=",")
    nx.write_edgelist(RING.graph, "ring.txt", data=False)
    command = "fit trials.csv --world ring.txt --model flat --model chance --json"
    command += " --participants people.csv"
    assert main([*command.split(), "--formula", "epsilon ~ age", "--out", "out"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [*found["models"]["flat"]["effects"]] == ["epsilon:age"] and "~ age" in found["methods"]
    assert found["prevalence"]["flat"]["frequency"] > 0.7 and len(found["membership"]) == PEOPLE
    assert pd.read_csv("out/membership.csv").columns.tolist() == ["participant", "flat", "chance"]
    assert {"membership.svg", "flat-effects.svg"} < {p.name for p in Path("out/figures").iterdir()}
    assert "Who follows which model" in Path("out/report.html").read_text()
    model, means, slopes = (
        load_fit("out")["flat"],
        np.linspace(-2, 3, 26),
        np.linspace(-0.1, 0.25, 36),
    )
    terms = on_grid(hits, (AGES - AGES.mean())[:, None], means, slopes, of_lapses)
    prior = stats.logistic.logpdf(means)[:, None] + stats.norm.logpdf(slopes * AGES.std(), 0, WIDTH)
    prior = prior[..., None] + stats.halfnorm.logpdf(SPREADS)
    assert_mean(model.samples["epsilon:age"], slopes[:, None], prior + terms.sum(axis=0))
    assert_mean(model.samples["epsilon"], expit(means)[:, None, None], prior + terms.sum(axis=0))
    assert_mean(model.samples["epsilon_sd"], SPREADS, prior + terms.sum(axis=0))
    np.testing.assert_allclose(model.participants["elpd"], held_out(prior, terms), atol=0.2)
    assert np.corrcoef(model.individuals["mean"], hits.mean(axis=1))[0, 1] > 0.9


@pytest.mark.slow
def test_a_contrast_of_trials_is_paired_where_only_some_parameters_vary(tmp_path):
    path = tmp_path / "gained.py"
    path.write_text(
        "import numpyro, numpyro.distributions as dist\n"
        'THEORY, VARYING, CENTRED = "chance", ["gain"], ["gain"]\n'
        "def model(choices):\n"
        '    pull = numpyro.sample("gain", dist.Normal()) + numpyro.sample("base", dist.Normal())\n'
        '    return choices.logit(pull * choices.terms["is_goal"])\n'
    )
    is_late = np.arange(TRIALS) % 4 == 0
    hits = np.random.default_rng(2).random((PEOPLE, TRIALS)) < expit(2 * OWN + 0.9 * is_late)
    trials = trials_with(hits, time=np.where(is_late, "late", "early"))
    model = fit(trials, RING, models=path, formulas="gain ~ time", checks=False)["gained.py"]
    means, slopes = np.linspace(-2, 2.5, 31), np.linspace(-0.5, 2.2, 28)
    terms = on_grid(hits, is_late - 0.25, means, slopes, lambda x: (log_expit(x), log_expit(-x)))
    prior = stats.norm.logpdf(means)[:, None] + stats.norm.logpdf(slopes)
    prior = prior[..., None] + stats.halfnorm.logpdf(SPREADS)
    assert_mean(model.samples["gain:time[late]"], slopes[:, None], prior + terms.sum(axis=0))
    assert_mean(model.samples["gain_sd"], SPREADS, prior + terms.sum(axis=0))
    np.testing.assert_allclose(model.participants["elpd"], held_out(prior, terms), atol=0.2)
    assert model.individuals["participant"].tolist() == list(map(str, range(PEOPLE)))


def test_a_number_on_each_trial_gives_a_pooled_fit_its_individuals():
    doses = np.random.default_rng(3).normal(AGES[:, None] / 10, 1.0, (PEOPLE, TRIALS))
    hits, centred = lapsing(0.5 * (doses - 4), 4), doses - doses.mean()
    given = {"models": ["flat", "chance"], "formulas": ["epsilon ~ dose"], "pooling": "pooled"}
    result = fit(trials_with(hits, dose=doses), RING, **given)
    means, slopes = np.linspace(-1, 1.5, 41), np.linspace(-0.2, 1.4, 41)
    hit, miss = of_lapses(means[:, None] + slopes * centred[..., None, None])
    terms = np.where(hits[..., None, None], hit, miss).sum(axis=1)
    prior = stats.logistic.logpdf(means)[:, None] + stats.norm.logpdf(
        slopes * doses.std(), 0, WIDTH
    )
    model, joint = result["flat"], prior + terms.sum(axis=0)
    assert_mean(model.samples["epsilon:dose"], slopes, joint)
    own = expit(means[:, None] + slopes * centred[3].mean())
    assert_mean(model.samples["epsilon_by_individual"][..., 3], own, joint)
    np.testing.assert_allclose(model.participants["elpd"], held_out(prior, terms), atol=0.15)
    assert result["chance"].elpd == pytest.approx(hits.size * np.log(0.5))


def covariates_of(formula, table):
    formulas, trials = Formulas([formula], table), trials_with(np.ones((PEOPLE, 1)), trial=1)
    variables = formulas.variables(trials.astype({"participant": str}))
    return formulas.covariates(variables, np.zeros(PEOPLE, int), np.full(PEOPLE, 1 / PEOPLE))


def test_the_prior_of_an_interaction_does_not_depend_on_the_origin_of_age():
    usual, shifted = (
        covariates_of("epsilon ~ age * group", PARTICIPANTS.assign(age=AGES + origin))
        for origin in (0, 1_900)
    )
    assert usual.names == ["epsilon:age", "epsilon:group[b]", "epsilon:age:group[b]"]
    np.testing.assert_allclose(usual.values, shifted.values, atol=1e-8)
    raw = np.column_stack([AGES, is_b := np.arange(PEOPLE) % 2, AGES * is_b])
    np.testing.assert_allclose((raw - raw.mean(axis=0)) @ usual.to_units, usual.values, atol=1e-8)


def test_a_pandas_category_keeps_its_order_and_codes_can_be_categories():
    table = PARTICIPANTS.assign(site=pd.Categorical([3, 1, 2] * 4, [2, 3, 1, 9]), drug="none")
    table.loc[:4, "drug"] = "some"
    names = covariates_of("epsilon ~ site + drug", table.set_index("participant")).names
    assert names == ["epsilon:site[3]", "epsilon:site[1]", "epsilon:drug[some]"]
    assert len(covariates_of("epsilon ~ C(code)", table.assign(code=[1, 2, "x"] * 4)).names) == 2


@pytest.mark.parametrize(
    ("formula", "columns", "options", "message"),
    [
        ("epsilon ~ weight", {}, {}, "no column 'weight'"),
        ("epsilon ~ age", {"age": [None, *AGES[1:]]}, {}, "row 0: The age is missing"),
        ("epsilon ~ age", {"age": [*AGES[1:], "old"]}, {}, "row 11: The age 'old' is not a"),
        ("epsilon ~ age", {"age": 30}, {}, "age is the same on every"),
        ("epsilon ~ age + born", {"born": 2020 - AGES}, {}, "born is collinear with age"),
        ("epsilon ~ group", {}, {"by": "group"}, r"group\[b\] is collinear with the conditions"),
        ("epsilon ~ group", {"group": [*"abB"] * 4}, {}, "both 'b' and 'B'"),
        ("epsilon ~ log(age - 40)", {}, {}, "is not a finite number on every"),
        ("epsilon ~ age", {"participant": range(1, 13)}, {}, "Participant '0' has no row"),
        ("epsilon ~ age", {"participant": [0, *range(11)]}, {}, "'0' has a second row"),
        ("epsilon ~ age + (1 | participant)", {}, {}, "Leave out the part"),
        ("epsilon ~ age +", {}, {}, r"epsilon ~ age \+: Operator"),
        ("epsilon ~ 0 + group", {}, {}, "Keep the intercept"),
        ("epsilon", {}, {}, "A formula is like"),
        ("alpha ~ age", {}, {}, "'alpha' has a formula, but no model estimates it"),
        ("epsilon ~ age", {}, {"pooling": "individual"}, "cannot be individual"),
        ("epsilon ~ trial", {}, {"models": "tomov", "inertia": 0.9}, "trial must stay the same"),
    ],
)
def test_refusals_name_the_covariate(formula, columns, options, message):
    given = {"models": "flat", "participants": PARTICIPANTS.assign(**columns), **options}
    with pytest.raises(InputError, match=message):
        fit(trials_with(np.ones((PEOPLE, 2))), RING, formulas=formula, **given)
