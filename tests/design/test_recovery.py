import json

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hierarchy_ppl.cli.main import main
from hierarchy_ppl.design import Recovery
from hierarchy_ppl.design.recovery import _draw_truth, _Plan
from hierarchy_ppl.fitting.specs import find_specs
from hierarchy_ppl.worlds import builtin


@pytest.mark.slow
def test_recover_finds_the_truth_and_the_model_and_resumes(tmp_path, capsys, monkeypatch):
    line = "recover subway9 --condition a=24 --condition b=40 --participants 6 --datasets 4"
    line += " --model flat --model chance"
    line += " --truth epsilon=0.7 --pooling pooled --chains 2 --processes 1 --json --out"
    assert main([*line.split(), str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    result = json.loads(printed)
    # 192 moves, each a shortest one with probability 0.85, give epsilon an error of 0.05.
    assert abs(result["parameters"]["flat"]["epsilon"]["bias"]) < 4 * 0.052 / 2
    assert result["parameters"]["flat"]["epsilon"]["width"] == pytest.approx(0.17, abs=0.04)
    assert result["confusion"]["flat"] == {"flat": 1.0, "chance": 0.0}
    assert result["confusion"]["chance"]["chance"] >= 0.5
    assert pd.read_csv(tmp_path / "estimates.csv")["mean"].nunique() == 4
    assert (tmp_path / "recovery.png").stat().st_size > 1_000

    monkeypatch.setattr("hierarchy_ppl.design.recovery.fit", None)
    assert main([*line.split(), str(tmp_path)]) == 0
    assert capsys.readouterr().out == printed


def test_truths_come_from_the_prior_of_the_fit():
    world, rng = builtin("subway9"), np.random.default_rng(0)
    (spec,) = find_specs(world, "flat", {})
    with jax.enable_x64():
        candidate, plan = spec.candidate(world), _Plan(2, {}, 0, {"pooling": "partial"})
        truths = pd.DataFrame([_draw_truth(candidate, plan, seed, rng) for seed in range(200)])
    assert stats.kstest(truths["epsilon"], "uniform").pvalue > 0.001
    assert stats.kstest(truths["epsilon_sd"], "halfnorm").pvalue > 0.001


def test_the_summary_counts_misses_and_splits_ties():
    estimates = pd.DataFrame({"truth": [1.0, 2.0], "mean": [1.5, 3.5], "low": [0.0, 3.0]})
    estimates = estimates.assign(high=[2.0, 4.0], model="a", parameter="x", dataset=[1, 2])
    fits = pd.DataFrame({"model": list("aabb"), "fitted": list("abab"), "elpd": [-2, -1, -3, -3]})
    found = Recovery(estimates, fits.assign(dataset=1, converged=True, reliable=True))
    row = found.summary().loc["a", "x"]
    assert row[["coverage", "bias", "width"]].tolist() == [0.5, 1.0, 1.5]
    assert found.confusion().to_numpy().tolist() == [[0.0, 1.0], [0.5, 0.5]]
    doubted = Recovery(estimates, found.fits.assign(reliable=[False, True, True, True]))
    assert doubted.confusion().to_numpy().tolist() == [[0.0, 0.0], [0.5, 0.5]]
