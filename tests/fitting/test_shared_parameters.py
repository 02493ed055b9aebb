"""Shared and centred parameters, and what a model adds to its baseline, against quadrature."""

import contextlib
import io
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from quadrature import assert_mean, held_out
from scipy import stats
from scipy.special import expit, log_expit, logsumexp

from hierarchy_ppl import load_world
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import fit, load_fit

pytestmark = pytest.mark.slow

MODEL = """
import numpyro.distributions as dist
from numpyro import sample

THEORY, VARYING, CENTRED = "chance", ["gain"], ["gain"]
{constants}

def model(choices):
    pull = sample("gain", dist.Normal(0.0, 1.0)) + {cue} * choices.columns["cue"]
    return choices.logit(pull * choices.terms["is_goal"])
"""
PEOPLE, PHASES = 12, np.array(["train"] * 10 + ["<probe>"] * 4 + ["train"] * 10 + ["<probe>"] * 6)
RNG = np.random.default_rng(0)
CUES = RNG.normal(0.5, 1.0, len(PHASES))
HITS = RNG.random((PEOPLE, len(PHASES))) < expit(RNG.normal(0, 0.8, (PEOPLE, 1)) + 0.7 * CUES)
SPREADS, UNIT = np.linspace(0.005, 3.5, 120), np.linspace(-6, 6, 81)


def by_quadrature(slopes):
    """The log prior on (slopes, spreads), and each person's terms for all trials and training."""
    pulls = slopes[:, None, None, None] * CUES + (SPREADS[:, None] * UNIT)[..., None]
    weights = stats.norm.logpdf(UNIT) - logsumexp(stats.norm.logpdf(UNIT))
    hit, miss = log_expit(pulls), log_expit(-pulls)

    def terms(counted):
        sums = hit @ (HITS * counted).T + miss @ (~HITS * counted).T
        return np.moveaxis(logsumexp(sums + weights[:, None], axis=2), -1, 0)

    prior = stats.norm.logpdf(slopes, 0, 2)[:, None] + stats.halfnorm.logpdf(SPREADS)
    return prior, terms(np.ones(len(PHASES), bool)), terms(PHASES == "train")


def scores_by_phase(prior, terms, training):
    others = prior + terms.sum(axis=0) - terms
    first = logsumexp(others + training, axis=(1, 2)) - logsumexp(others, axis=(1, 2))
    return {"elpd": (total := held_out(prior, terms)), "train": first, "<probe>": total - first}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    rows = [
        (person, phase, cue, 1, 2, "1 2" if hit else "1 10")
        for person, own in enumerate(HITS)
        for phase, cue, hit in zip(PHASES, CUES, own, strict=True)
    ]
    columns = ["participant", "phase", "cue", "start", "goal", "path"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "trials.csv", index=False)
    (folder / "plain.py").write_text(MODEL.format(constants="", cue="0"))
    constants, cue = 'BASELINE, ADDITION = "plain", "<a cue>"', 'sample("slope", dist.Normal(0, 2))'
    (folder / "cued.py").write_text(MODEL.format(constants=constants, cue=cue))
    words = ["fit", folder / "trials.csv", "--world", "subway10", "--out", folder / "out", "--json"]
    words += ["--model", folder / "plain.py", "--model", folder / "cued.py", "--draws", "1000"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(list(map(str, words))) == 0
    return folder, json.loads(printed.getvalue())


def test_posterior_and_held_out_phases_match_quadrature(study):
    result, slopes = load_fit(study[0] / "out"), np.linspace(0, 1.6, 41)
    cued, (prior, terms, training) = result["cued.py"], by_quadrature(slopes)
    assert cued.converged and set(cued.samples) == {"gain_sd", "gain_by_individual", "slope"}
    assert_mean(cued.samples["slope"], slopes[:, None], prior + terms.sum(axis=0))
    assert_mean(cued.samples["gain_sd"], SPREADS, prior + terms.sum(axis=0))

    full, base = (
        scores_by_phase(prior, terms, training),
        scores_by_phase(*by_quadrature(slopes[:1])),
    )
    for (phase, expected), row in zip(full.items(), study[1]["additions"], strict=True):
        column = phase if phase == "elpd" else f"elpd[{phase}]"
        # A person's terms vary over the draws with a standard deviation under 1: 4 / √1000 is 0.13.
        assert cued.participants[column].to_numpy() == pytest.approx(expected, abs=0.13)
        gaps = expected - base[phase]
        assert (row["phase"] or "elpd") == phase
        assert row["difference"] == pytest.approx(gaps.sum(), abs=0.13 * PEOPLE**0.5)
        assert row["se"] == pytest.approx(gaps.std(ddof=1) * PEOPLE**0.5, abs=0.13)
    assert [row["trials"] for row in study[1]["additions"]] == [360, 240, 120]


def test_each_report_says_what_is_added(study):
    finding, caution = study[1]["findings"]
    assert finding.startswith("Beyond plain.py, <a cue> adds")
    assert re.match("Beyond plain.py, <a cue> adds .* over two standard", study[1]["verdict"])
    assert "<probe>" in finding and "credited with habit" in caution
    assert finding in str(load_fit(study[0] / "out"))
    page = (study[0] / "out" / "report.html").read_text()
    assert "&lt;a cue&gt; adds" in page and "<td>&lt;probe&gt;</td>" in page
    assert len(pd.read_csv(study[0] / "out" / "additions.csv")) == 3


def test_without_spreads_a_centred_parameter_is_held_and_phases_still_add_up(study):
    models = {"base": study[0] / "plain.py", "full": study[0] / "cued.py"}
    options = {"models": models, "pooling": "individual", "checks": False, "draws": 100}
    with warnings.catch_warnings(action="ignore"):
        result = fit(study[0] / "trials.csv", load_world("subway10"), **options)
    assert result["base"].held == result["full"].held == {"gain": 0.0}
    slopes = np.linspace(-10, 10, 2_001)
    each = log_expit(np.where(HITS, 1, -1) * CUES * slopes[:, None, None]) - np.log(0.5)
    weights = stats.norm.logpdf(slopes, 0, 2)[:, None] + np.log(0.01)
    total, first = (
        logsumexp(each @ counted + weights, axis=0).sum()
        for counted in (np.ones(len(PHASES)), PHASES == "train")
    )
    found = result.additions()["difference"].tolist()
    assert found == pytest.approx([total, first, total - first], abs=0.02)
