import json

import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import pandas as pd
import pytest
from matplotlib.figure import Figure
from synthetic import AWKWARD_NAMES, full_posterior, posterior_of

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.comparing.caveats import caveats
from hierarchy_ppl.models import tomov

WORLD = hp.World(nx.barbell_graph(3, 0), tasks=[(0, 1, 4)])


class Flat(hd.PartitionPrior):
    def log_size_weight(self, size):
        return jnp.zeros_like(size)

    log_count_weight = log_size_weight


def flat(world):
    with hd.swap_priors(cluster=Flat(world.num_states)):
        return tomov.model(world, penalty=3.0)


def test_a_sweep_gives_the_evidence_of_infer_at_each_value(tmp_path, capsys):
    status = main(
        f"compare subway10 --model tomov --model pitman_yor --sweep discount=0,0.5 --set alpha=2 "
        f"--json --out {tmp_path}".split()
    )
    found = json.loads(capsys.readouterr().out)
    assert status == 0 and not found["warnings"] and "not normalised" in found["notes"][0]
    plain, same, other = (
        found["models"][name]
        for name in ("tomov", "pitman_yor (discount=0)", "pitman_yor (discount=0.5)")
    )
    alone = hp.infer(hp.load_world("subway10"), model="pitman_yor", discount=0.5, alpha=2)
    assert (other["log_evidence"], other["error"], other["converged"]) == (alone.log_evidence, 0, 1)
    np.testing.assert_allclose(other["coclustering"], alone.coclustering())
    assert plain["value"] is None and same["log_evidence"] == pytest.approx(plain["log_evidence"])
    assert pd.read_csv(tmp_path / "comparison.csv")["run"].tolist() == list(found["models"])
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_what_is_no_bayes_factor_is_pointed_out():
    with pytest.warns(hp.InputWarning) as caught:
        found = hp.compare(WORLD, ["tomov", "block_model", flat], draws=10, method="exact")
    data, penalty, prior = found.warnings
    assert [str(warning.message) for warning in caught] == found.warnings
    assert "'tasks' is in tomov, flat, but not in block_model" in data
    assert "penalties differ" in penalty
    assert "no Bayes factor" in str(found).splitlines()[0] and "highest" not in str(found)
    assert f"of flat does not sum to 1. Its log total, {np.log(203):.4g}," in prior  # Bell's number


@pytest.mark.parametrize(("seen", "is_same"), [([3.0, 8.0], True), ([3.0, 9.0], False)])
def test_rewards_under_another_likelihood_are_the_same_data(seen, is_same):
    def heavy_tails(world):
        tomov.model(world.replace(rewards=[]))
        numpyro.sample("own", numpyro.distributions.StudentT(3.0), obs=np.array(seen))

    world = WORLD.replace(rewards=[(0, 3.0), (4, 8.0)])
    runs = {name: full_posterior(world, [0] * 6, (1, 2), 0) for name in ("tomov", "own")}
    runs["own"].model_function = heavy_tails
    assert any("'rewards' is in tomov" in fault for fault in caveats(runs)[0]) != is_same


def test_errors_add_in_squares_and_names_stay_text():
    evidences = [(-10.0, 0.3), (-10.5, 0.4), (-14.0, 0.0)]
    runs = {
        name: posterior_of(WORLD, np.zeros((1, 1, 6), int), evidence=evidence)
        for name, evidence in zip(AWKWARD_NAMES, evidences, strict=False)
    }
    found = hp.Comparison(runs, list(runs), None, [], [])
    assert found.table["log_bayes_factor"].tolist() == [0, -0.5, -4]
    assert found.table["log_bayes_factor_error"].tolist() == pytest.approx([0, 0.5, 0.3])
    assert "equal within error" in str(found) and "<img" not in found._repr_html_()
    [ax] = found.plot(Figure()).axes
    assert ax.get_yticklabels()[1].get_text() == "$5 or $6 (not converged)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "two or more models"),
        ("--model tomov --model tomov", "Give each once"),
        ("--sweep alhpa=1,2", "None of the models has a parameter 'alhpa'"),
        ("--model learned_alpha --sweep alpha=1,2", "None of the models"),
        ("--sweep seed=1,2", "None of the models"),
        ("--sweep alpha=1,1.0", "different numbers"),
        ("--sweep alpha=1,-1", "alpha must be a positive number"),
        ("--sweep alpha=1,2 --set alpha=3", "both set and swept"),
        ("--sweep alpha=1,2 --sweep penalty=1,2", "one parameter"),
        (f"--sweep alpha={','.join(map(str, range(1, 102)))}", "limited to 100"),
    ],
)
def test_a_bad_request_is_refused_before_any_run(arguments, message, capsys, monkeypatch):
    monkeypatch.setattr("hierarchy_ppl.comparing.run.tqdm", None)
    assert main(["compare", "subway10", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
