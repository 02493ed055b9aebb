"""`probe` against a brute force that shares no code with it."""

import json

import networkx as nx
import numpy as np
import numpyro
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import entropy
from small_targets import brute_force

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.inference import active, probe
from hierarchy_ppl.inference.online import draws
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.models import block_model

# An edge on either of the first two pairs would lift a penalty.
GRAPH = nx.Graph([(0, 1), (1, 2), (3, 4)])
WORLD = hp.World(GRAPH, [(0, 2, 3)], [(0, 30.0), (4, 2.0)], hidden=[(2, 3), (0, 2), (4, 0)])
SETTINGS = [{}, {"penalty": 0.7}, {"model": "tomov_adjacent"}]


def revealed(target, row, is_edge):
    edges, hidden = np.split(target.pairs, [target.num_edges])
    pairs = np.vstack([edges, hidden[[row] * is_edge], np.delete(hidden, row, axis=0)])
    return target._replace(pairs=pairs, num_edges=len(edges) + is_edge)


def by_brute_force(model="tomov", **parameters):
    target, rows = closed_target(model, WORLD, parameters), []
    now = brute_force(target)
    for row in range(len(WORLD.hidden)):
        edge, gap = (brute_force(revealed(target, row, is_edge)) for is_edge in (True, False))
        chance = 1 - np.exp(gap.log_evidence - now.log_evidence)
        bits = [entropy(list(found.probabilities.values()), base=2) for found in (edge, gap, now)]
        expected = chance * bits[0] + (1 - chance) * bits[1]
        rows.append((chance, expected, bits[2] - expected))
    return np.transpose(rows)


def in_given_order(table, world=WORLD):
    return table.set_index(["source", "target"]).loc[list(world.hidden)]


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_both_methods_match_brute_force(setting):
    chances, expected, gains = by_brute_force(**setting)
    table = probe(WORLD, **setting)
    assert table.attrs["method"] == "exact"
    assert table["expected_entropy"].is_monotonic_increasing
    np.testing.assert_allclose(
        in_given_order(table).iloc[:, :3].T, [chances, expected, gains], atol=1e-5
    )

    sampled = in_given_order(probe(WORLD, method="mcmc", **setting))
    # Beyond the jackknife's error there is the nodes', which the docs put at 0.01 bits.
    assert (sampled["standard_error"] < 0.1).all()
    assert (abs(sampled["information_gain"] - gains) < 5 * sampled["standard_error"] + 0.01).all()
    np.testing.assert_allclose(sampled["edge_probability"], chances, atol=4 * 0.5 / 4_000**0.5)
    np.testing.assert_allclose(sampled["expected_entropy"], expected, atol=0.15)


def test_edge_probability_is_the_mean_of_one_or_p_or_pq():
    samples = hp.infer(WORLD, method="exact", chains=1, draws=20_000).samples
    cluster, p, q, bridges = (samples[name][0] for name in ("cluster", "p", "q", "bridges"))
    found = in_given_order(probe(WORLD))["edge_probability"]
    for row, (first, second) in enumerate(WORLD.hidden, start=len(WORLD.edges)):
        chances = np.where(cluster[:, first] == cluster[:, second], p, p * q)
        chances = np.maximum(chances, bridges[:, row])
        assert abs(chances.mean() - found[first, second]) < 4 * chances.std() / 20_000**0.5


@pytest.mark.slow
def test_gains_hold_where_no_partition_repeats():
    """With held densities, no links and the penalty, unjoined parts of a world are independent."""

    def model(world):
        with numpyro.handlers.condition(data={"p": 0.7, "q": 0.4}):
            return block_model.model(world)

    hidden = [(0, 2), (4, 5), (0, 7)]
    small = hp.World(nx.disjoint_union_all([nx.path_graph(5)] * 2), hidden=hidden)
    large = hp.World(nx.disjoint_union_all([nx.path_graph(5)] * 12), hidden=hidden)
    exact = in_given_order(probe(small, model=model), small)["information_gain"]
    table = probe(large, model=model)
    assert table.attrs["entropy_is_lower_bound"]
    sampled = in_given_order(table, large)
    assert (abs(sampled["information_gain"] - exact) < 5 * sampled["standard_error"]).all()
    assert sampled["standard_error"].max() < np.ptp(exact) / 10


def test_the_papers_estimator_weighs_each_draw_by_its_density(monkeypatch):
    target = closed_target("tomov", WORLD, {})
    sample = draws.posterior_sample(target, 3, seed=0)
    monkeypatch.setattr(active.sampling, "posterior_sample", lambda *arguments: sample)
    found = in_given_order(probe(WORLD, method="paper", draws=3)).loc[2, 3]

    def bits(is_edge):
        densities = []
        for labels, values in zip(sample.labels, expit(sample.logits), strict=True):
            held = revealed(target, 0, is_edge)._replace(densities=values, priors=np.zeros((4, 2)))
            exact = brute_force(held)
            densities.append(exact.probabilities[tuple(labels)] * np.exp(exact.log_evidence))
        return entropy(densities, base=2)

    p, q = expit(sample.logits[:, :2]).T
    chance = np.where(sample.labels[:, 2] == sample.labels[:, 3], p, p * q).mean()
    assert found["edge_probability"] == pytest.approx(chance)
    assert found["expected_entropy"] == pytest.approx(
        chance * bits(True) + (1 - chance) * bits(False)
    )


def test_the_same_seed_gives_the_same_table():
    first, again, other = (probe(WORLD, method="mcmc", draws=400, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("world", "options", "message"),
    [
        (hp.World(GRAPH), {}, "no hidden pair"),
        (WORLD, {"method": "best"}, "method must be"),
        (WORLD, {"draws": 5}, "draws must be"),
        (
            WORLD,
            {"model": "learned_alpha", "method": "paper"},
            "paper cannot take a model",
        ),
        (hp.World(nx.path_graph(21), hidden=[(0, 2)]), {"method": "exact"}, "20 states"),
    ],
)
def test_refusals_name_the_cause(world, options, message):
    with pytest.raises(hp.InputError, match=message):
        probe(world, **options)


def test_the_command_ranks_the_pairs_of_a_file(tmp_path, capsys):
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n1,2\n3,4\n")
    (tmp_path / "hidden.csv").write_text("source,target\n2,3\n0,2\n")
    command = ["probe", str(tmp_path / "edges.csv"), "--set", "alpha=2"]
    assert main(command) == 2
    assert "--hidden" in capsys.readouterr().err

    command += ["--hidden", str(tmp_path / "hidden.csv")]
    assert main([*command, "--json"]) == 0
    ranking = json.loads(capsys.readouterr().out)["ranking"]
    expected = probe(hp.World(GRAPH, hidden=[(2, 3), (0, 2)]), alpha=2)
    assert [row["pair"] for row in ranking] == expected.iloc[:, :2].astype(str).to_numpy().tolist()
    for key in ("edge_probability", "expected_entropy"):
        assert [row[key] for row in ranking] == pytest.approx(expected[key].tolist())
    assert main(command) == 0
    assert f"{expected['expected_entropy'][0]:.4f}" in capsys.readouterr().out


def test_sampling_follows_an_edge_that_merges_two_large_clusters():
    """The merged partitions favour densities far from those of the draws."""
    world = hp.load_world("active_2")
    exact, sampled = (probe(world, method=method).loc[0] for method in ("exact", "mcmc"))
    assert sampled[["source", "target"]].tolist() == exact[["source", "target"]].tolist() == [2, 10]
    assert sampled["information_gain"] == pytest.approx(exact["information_gain"], abs=0.015)
