"""With no options, `infer` uses all the data, in any unit, and says when it has failed."""

import json
import warnings

import networkx as nx
import numpy as np
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main

RING = nx.cycle_graph(range(1, 11))
REWARDS = [(1, 3.0, 0), (2, 4.0, 0), (5, 28.0, 1), (6, 30.0, 1), (6, 27.0, 2), (9, 15.0, 2)]


@pytest.mark.parametrize(
    ("model", "parameters"), [("tomov", {}), ("tomov_drift", {"persistence": 0.8})]
)
def test_clusters_do_not_depend_on_the_unit_of_reward(model, parameters):
    def together(unit, **more):
        world = hp.World(RING, rewards=[(state, unit * x, time) for state, x, time in REWARDS])
        return hp.infer(world, model=model, draws=1, **parameters, **more).coclustering()

    papers = together(1, theta_mean=15.0, theta_sd=10.0, mu_sd=10.0, reward_sd=5.0)
    assert abs(papers - hp.infer(RING, draws=1).coclustering()).max().max() > 0.05
    for unit in (1, 1e-4, 1e6, -10):
        np.testing.assert_allclose(together(unit), papers, atol=1e-8)


def test_the_span_covers_zero_and_stays_once_it_is_fixed():
    def span(world):
        return world.reward_span.tolist()

    world = hp.World(RING, rewards={1: 150.0, 2: 280.0})
    assert span(world) == [0, 280] and span(world.replace(rewards={1: -2.0, 2: 5.0})) == [-2, 5]
    assert span(world.replace(rewards={1: 0.0})) == span(hp.World(RING)) == [0, 30]
    assert span(world.expecting([-1.0, np.nan]).replace(rewards={1: 999.0})) == [-1, 280]
    assert "Reward span:   0 to 280" in str(hp.infer(world, draws=1))
    with pytest.raises(hp.InputError, match="a low and a higher number"):
        world.replace(reward_span=(3, 3))


@pytest.mark.parametrize("method", ["exact", "mcmc"])
@pytest.mark.parametrize("trips", [200, 20_000])
def test_a_frequent_task_makes_a_corridor(method, trips):
    posterior = hp.infer(hp.World(RING, tasks=[(1, 4, trips)]), method=method)
    assert {1, 2, 3, 4} in posterior.point_estimate().clusters
    assert posterior.coclustering().loc[1, [2, 3, 4]].min() > 0.999


def test_groups_are_connected_in_a_graph_of_two_pieces():
    graph = nx.disjoint_union(nx.complete_graph(3), nx.path_graph(3))
    posterior = hp.infer(graph, model="tomov_nested", method="mcmc")
    assert posterior.upper_coclustering().loc[0, 3] == 0 and posterior.log_density.min() > -100


DATA = {
    "tomov_features": {"features": {0: "red", 1: "red", 3: "blue"}},
    "tomov_drift": {"rewards": [(0, 1.0, 0), (0, 2.0, 1), (3, 0.0, 1)]},
    "tomov_walks": {"walks": [[0, 1, 2, 1]]},
}


@pytest.mark.parametrize("model", DATA)
def test_the_default_model_explains_all_the_data(model):
    world = hp.World(nx.path_graph(4), hidden=[(0, 2)], **DATA[model])
    assert hp.infer(world).model == model
    held = {"persistence": 0.5} if model == "tomov_drift" else {}
    alone, combined = (hp.infer(world, model=one, **held) for one in (model, "tomov_combined"))
    assert alone.log_evidence == pytest.approx(combined.log_evidence)


@pytest.mark.slow
def test_with_several_kinds_of_data_each_one_counts():
    def inferred(*models):
        data = {key: value for model in models for key, value in DATA[model].items()}
        held = {"persistence": 0.5} if "tomov_drift" in models else {}
        return hp.infer(hp.World(nx.path_graph(4), hidden=[(0, 2)], **data), **held)

    whole = inferred(*DATA)
    assert whole.model == "tomov_combined"
    for model in DATA:
        without = inferred(*(DATA.keys() - {model}))
        assert abs(whole.coclustering() - without.coclustering()).max().max() > 1e-3


def test_the_command_reads_features_with_no_model_named(tmp_path, capsys):
    (tmp_path / "looks.csv").write_text("state,colour\n1,red\n2,red\n3,blue\n")
    assert main(["infer", "subway10", "--features", str(tmp_path / "looks.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["model"] == "tomov_features"


def test_a_run_that_has_not_converged_warns():
    with pytest.warns(hp.ConvergenceWarning, match="Convergence is unknown"):
        hp.infer(RING, method="mcmc", draws=10)
    with pytest.warns(hp.ConvergenceWarning, match="2 of 2 runs did not converge"):
        hp.infer_many([RING, RING], method="mcmc", draws=10)
    with warnings.catch_warnings(action="error", category=hp.ConvergenceWarning):
        hp.infer(RING, method="mcmc")
