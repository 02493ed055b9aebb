"""Few people with thousands of trials each, whose gain multiplies a weight, against quadrature."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from quadrature import assert_mean, held_out
from scipy import stats
from scipy.special import expit, log_expit, logsumexp

from hierarchy_ppl import World
from hierarchy_ppl.fitting import fit
from hierarchy_ppl.fitting.sampling import held_out as scoring

MODEL = """
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import sample

THEORY, VARYING, CENTRED = "chance", ["gain"], ["gain"]

def model(choices):
    a, b, c = (sample(name, dist.Normal(0.0, 2.0)) * choices.columns[name] for name in "abc")
    pull = jnp.exp(sample("gain", dist.Normal())) * a + b + c
    return choices.logit(pull * choices.terms["is_goal"])
"""
TRIALS, RNG = 3_000, np.random.default_rng(0)
# Each kind of trial has one weight. People really differ in the two that the model shares.
PULLS = np.column_stack([RNG.lognormal(0, 0.5, 6), RNG.normal(0.5, 0.3, (6, 2))])
HITS = RNG.binomial(TRIALS, expit(PULLS))


def of_kind(kind, pulls):
    hits = HITS[:, kind, None]
    return hits * log_expit(pulls) + (TRIALS - hits) * log_expit(-pulls)


@pytest.mark.slow
def test_the_ridge_is_followed_and_doubtful_scores_need_no_nuts(tmp_path, monkeypatch):
    monkeypatch.delattr(scoring.HeldOut, "_refitted")
    rows = [
        (person, 0, 1, path, count, *np.eye(3)[kind])
        for (person, kind), hits in np.ndenumerate(HITS)
        for path, count in (((0, 1), hits), ((0, 4), TRIALS - hits))
    ]
    trials = pd.DataFrame(rows, columns=["participant", "start", "goal", "path", "count", *"abc"])
    (path := tmp_path / "gained.py").write_text(MODEL)
    model = fit(trials, World(nx.cycle_graph(5)), models=path, checks=False)["gained.py"]

    logs, spreads = np.linspace(-2.5, 2.2, 95), np.arange(0.03, 3, 0.03)
    own = np.linspace(-1.5, 1.5, 301)
    densities = stats.norm.logpdf(own, logs[:, None, None], spreads[:, None]) + np.log(0.01)
    terms = np.array([logsumexp(densities + each, axis=-1) for each in of_kind(0, np.exp(own))])
    prior = (stats.norm.logpdf(np.exp(logs), 0, 2) + logs)[:, None] + stats.halfnorm.logpdf(spreads)
    assert_mean(np.log(model.samples["a"]), logs[:, None], prior + terms.sum(axis=0))
    assert_mean(model.samples["gain_sd"], spreads, prior + terms.sum(axis=0))
    shared = sum(held_out(stats.norm.logpdf(own, 0, 2), of_kind(kind, own)) for kind in (1, 2))
    assert model.reliable and model.participants["refitted"].sum() >= 4
    # At least 60 atoms count in each score: 3 / √60 is 0.4.
    np.testing.assert_allclose(model.participants["elpd"], held_out(prior, terms) + shared, 0, 0.4)
