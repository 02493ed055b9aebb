import json
from itertools import combinations, compress, product

import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import pandas as pd
import pytest
from matplotlib.figure import Figure
from monte_carlo import MOST_ERRORS, errors
from synthetic import AWKWARD_NAMES, full_posterior, posterior_of

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.comparing.caveats import review
from hierarchy_ppl.models import tomov
from hierarchy_ppl.posterior.diagnostics import independent

WORLD = hp.World(nx.barbell_graph(3, 0), tasks=[(0, 1, 4)])


class Flat(hd.PartitionPrior):
    def log_size_weight(self, size):
        return jnp.zeros_like(size)

    log_count_weight = log_size_weight


def flat(world):
    with hd.swap_priors(cluster=Flat(world.num_states)):
        return tomov.model(world, penalty=3.0)


@pytest.mark.slow
def test_a_sweep_gives_the_evidence_of_infer_at_each_value(tmp_path, capsys):
    status = main(
        f"compare subway10 --model tomov --model pitman_yor --sweep discount=0,0.5 --set alpha=2 "
        f"--json --out {tmp_path}".split()
    )
    found = json.loads(capsys.readouterr().out)
    assert status == 0 and not found["warnings"] and "connected clusters" in found["notes"][0]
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


def with_bonus(world):
    cluster = tomov.model(world)
    numpyro.factor("bonus", 5.0 + 0.1 * (cluster[0] == cluster[1]))


@pytest.mark.slow
def test_no_model_wins_by_what_is_no_bayes_factor():
    with pytest.warns(hp.InputWarning) as caught:
        found = hp.compare(WORLD, ["tomov", "block_model", flat, with_bonus], method="exact")
    prior, factor, data = found.warnings
    assert [str(warning.message) for warning in caught] == found.warnings
    assert f"does not sum to 1. Subtract {np.log(203):.8g} " in prior  # Bell's number
    assert "its factor 'bonus'" in factor
    assert "'tasks' is in tomov, flat, with_bonus, but not in block_model" in data
    assert "no model wins" in str(found).splitlines()[0] and found.best is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "parameters", "hidden"),
    [
        ("tomov", {}, []),
        ("pitman_yor", {"penalty": 1.0}, [(0, 1)]),
        ("tomov_adjacent", {"alpha": 2.0}, [(0, 1)]),
        ("tomov_nested", {"alpha": 2.0}, [(0, 1)]),
    ],
)
def test_corrected_evidences_sum_to_one_over_all_graphs(model, parameters, hidden):
    seen = [pair for pair in combinations(range(3), 2) if pair not in hidden]
    graphs = [nx.empty_graph(3) for _ in range(2 ** len(seen))]
    for graph, mask in zip(graphs, product((0, 1), repeat=len(seen)), strict=True):
        graph.add_edges_from(compress(seen, mask))
    worlds = [hp.World(graph, hidden=hidden) for graph in graphs]
    runs = hp.infer_many(worlds, model=model, method="exact", chains=1, draws=1, **parameters)
    total = sum(np.exp(run.log_evidence) for run in runs)
    weights = review({model: runs[-1]}).weights[model]
    assert errors(weights, total) < MOST_ERRORS < errors(weights, 1.0)


@pytest.mark.slow
def test_a_model_does_not_win_by_expecting_connected_clusters():
    """On two states that are joined, the Bayes factors follow by hand."""
    found = hp.compare(nx.path_graph(2), "block_model", sweep={"alpha": [1e-6, 1e6]}).table
    # One cluster is connected only by that edge, and two are joined with probability E[pq].
    assert np.exp(found["log_evidence"]).tolist() == pytest.approx([1 / 2, 1 / 4], abs=1e-4)
    factor, error = found.iloc[1][["log_bayes_factor", "log_bayes_factor_error"]]
    assert abs(factor - np.log(1 / 4)) < MOST_ERRORS * error < 0.06


@pytest.mark.slow
@pytest.mark.parametrize(("seen", "is_same"), [([3.0, 8.0], True), ([3.0, 9.0], False)])
def test_rewards_under_another_likelihood_are_the_same_data(seen, is_same):
    def heavy_tails(world):
        tomov.model(world.replace(rewards=[]))
        numpyro.sample("own", numpyro.distributions.StudentT(3.0), obs=np.array(seen))

    world = WORLD.replace(rewards=[(0, 3.0), (4, 8.0)])
    runs = {name: full_posterior(world, [0] * 6, (1, 2), 0) for name in ("tomov", "own")}
    runs["own"].model_function = heavy_tails
    assert any("'rewards' is in tomov" in fault for fault in review(runs).faults) != is_same


def test_errors_add_in_squares_and_names_stay_text():
    evidences = [(-10.0, 0.3), (-10.5, 0.4), (-14.0, 0.0)]
    runs = {
        name: posterior_of(WORLD, np.zeros((1, 1, 6), int), evidence=evidence)
        for name, evidence in zip(AWKWARD_NAMES, evidences, strict=False)
    }
    found = hp.Comparison(runs, list(runs), None, [], {})
    assert found.table["log_bayes_factor"].tolist() == [0, -0.5, -4]
    assert found.table["log_bayes_factor_error"].tolist() == pytest.approx([0, 0.5, 0.3])
    assert "no model wins" in str(found) and "<img" not in found._repr_html_()
    for run in runs.values():
        run._diagnostics = independent(400)
    settled = hp.Comparison(runs, list(runs), None, [], {})
    assert "equal within error" in str(settled) and settled.best is None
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
