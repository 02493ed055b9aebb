"""`tomov_nested` and `tomov_walks` against reference values, identities and their own densities."""

import json
from collections import Counter
from itertools import combinations

import jax
import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from reference_cases import reference_case
from scipy.special import logsumexp, softmax
from small_targets import all_partitions

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.inference import HierarchyGibbs
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.models import tomov_nested, tomov_walks

PATH = nx.path_graph(4)
SMALL = hp.World(PATH, tasks=[(0, 3)], hidden=[(0, 2), (0, 3)], walks=[[0, 1, 0, 1, 2], [3]])
UNWALKED = SMALL.replace(walks=[])


@pytest.mark.parametrize("name", ["nested", "nested with tasks", "walks"])
def test_the_reference_cases(reference_data, name):
    case = reference_case(reference_data, name)
    graph = nx.compose(nx.empty_graph(range(1, 7)), nx.Graph(case["edges"]))
    world = hp.World(graph, case["tasks"], hidden=case["hidden"], walks=case.get("walks", ()))
    exact = hp.infer(world, model=case["model"], method="exact", draws=1)
    assert exact.log_evidence == pytest.approx(case["log_evidence"], abs=1e-5)
    for key in {"num_clusters", "coclustering", "upper_coclustering", "edge_probabilities"}:
        if key in case:
            np.testing.assert_allclose(getattr(exact, key)(), case[key], atol=1e-5)

    drawn = hp.infer(world, model=case["model"], method="mcmc", draws=2_000, evidence=True)
    assert abs(drawn.log_evidence - case["log_evidence"]) < 4 * drawn.log_evidence_error < 0.12
    sites = {site: np.concatenate(values) for site, values in drawn.samples.items()}
    for site, key in (("cluster", "coclustering"), ("cluster_2", "upper_coclustering")):
        if key in case:
            truth = np.array(case[key])[np.triu_indices(6, 1)]
            assert errors(label_free(sites[site])[:, :-1], truth).max() < MOST_ERRORS
    if "graph" in sites:
        assert errors(sites["graph"][:, 7:], case["edge_probabilities"]).max() < MOST_ERRORS


@pytest.mark.slow
def test_at_no_penalty_the_evidence_is_the_chance_of_generating_the_graph():
    blank = hp.World.unobserved(4, num_tasks=0)
    generate = Predictive(tomov_nested.model, num_samples=9_000, return_sites=["edges"])
    masks = np.asarray(jax.jit(generate)(jax.random.key(0), blank)["edges"])
    # On four states, the degrees tell a graph up to renaming.
    incidence = np.eye(4)[blank.pairs].sum(axis=1)
    every = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(bool)
    kinds, first, counts = np.unique(np.sort(every @ incidence), True, False, True, axis=0)
    chances = []
    for mask, count in zip(every[first], counts, strict=True):
        graph = nx.compose(nx.empty_graph(4), nx.Graph(blank.pairs[mask].tolist()))
        found = hp.infer(graph, model="tomov_nested", method="exact", penalty=0, draws=1)
        chances.append(count * np.exp(found.log_evidence))
    assert sum(chances) == pytest.approx(1.0)
    is_kind = (np.sort(masks @ incidence)[:, None] == kinds).all(axis=2)
    assert errors(is_kind, chances).max() < MOST_ERRORS


def test_with_no_walk_and_no_hidden_pair_it_is_tomov():
    world = hp.World(PATH, tasks=[(0, 3)], rewards=[(1, 4.0)])
    ours, plain = (hp.infer(world, model=model, draws=1) for model in ("tomov_walks", "tomov"))
    assert ours.log_evidence == pytest.approx(plain.log_evidence)
    np.testing.assert_allclose(ours.coclustering(), plain.coclustering())


def test_at_no_penalty_latent_edges_are_the_summed_out_ones():
    ours, plain, drawn = (
        hp.infer(UNWALKED, model=model, method=method, penalty=0)
        for model, method in (("tomov_walks", "exact"), ("tomov", "exact"), ("tomov", "mcmc"))
    )
    assert ours.log_evidence == pytest.approx(plain.log_evidence)
    np.testing.assert_allclose(ours.edge_probabilities(), plain.edge_probabilities())
    np.testing.assert_allclose(ours.bridge_probabilities(), plain.bridge_probabilities())
    assert plain.edge_probabilities().index.tolist() == [(0, 2), (0, 3)]
    error = 0.5 / drawn.diagnostics.min_ess**0.5
    np.testing.assert_allclose(
        drawn.edge_probabilities(), ours.edge_probabilities(), atol=4 * error
    )


def held(model, **more):
    values = {"p": 0.8, "q": 0.3, "p_task": 0.4, **more}
    return lambda world: numpyro.handlers.condition(model, values)(world, penalty=1.0)


def brute_force(model, world, own_site):
    """Every setting of the discrete sites, scored by nothing but the model's own log density."""
    masks = (np.arange(32)[:, None] >> np.arange(5) & 1).astype(bool)
    partitions = np.array(all_partitions(4))
    states = []
    for labels in partitions:
        ends = np.sort(labels[world.pairs]) @ [4, 1]
        for bridges in masks:
            if max(Counter(ends[bridges]).values(), default=0) < 2 and all(ends[bridges] % 5):
                for own in partitions if own_site == "cluster_2" else masks[7::8]:
                    states.append((labels, np.isin(ends, ends[bridges]), bridges, own))
    columns = map(np.array, zip(*states, strict=True))
    sites = dict(zip(("cluster", "links", "bridges", own_site), columns, strict=True))
    rest = {"theta": np.full(4, 15.0), "mu": np.full(4, 15.0)}
    with jax.enable_x64():
        scores = jax.jit(jax.vmap(lambda x: log_density(model, (world,), {}, x | rest)[0]))(sites)
    scores = np.asarray(scores) + 4 * np.log(2 * np.pi * 100)  # less theta's and mu's densities
    features = {k: label_free(v) if k.startswith("cluster") else v for k, v in sites.items()}
    return logsumexp(scores), {name: softmax(scores) @ rows for name, rows in features.items()}


def with_a_factor_on_the_groups(world):
    with numpyro.handlers.trace() as sites:
        cluster = held(tomov_nested.model, p_2=0.7, q_2=0.2, p_top=0.6)(world)
    numpyro.factor("apart", 1.5 * sites["cluster_2"]["value"][3] - sites["links"]["value"][4])
    return cluster


@pytest.mark.parametrize(
    ("model", "world", "site", "methods"),
    [
        (held(tomov_nested.model, p_2=0.7, q_2=0.2, p_top=0.6), UNWALKED, "cluster_2", 2),
        (held(tomov_walks.model, p_high=0.6), SMALL, "graph", 2),
        pytest.param(with_a_factor_on_the_groups, UNWALKED, "cluster_2", 1, marks=pytest.mark.slow),
    ],
    ids=["nested", "walks", "in JAX"],
)
def test_every_site_follows_the_models_own_density(model, world, site, methods):
    evidence, truth = brute_force(model, world, site)
    for method in ("mcmc", "exact")[:methods]:
        found = hp.infer(world, model=model, method=method, chains=2, draws=1_500)
        for name, expected in truth.items():
            rows = np.concatenate(found.samples[name])
            rows = label_free(rows) if name.startswith("cluster") else rows
            assert errors(rows, expected).max() < MOST_ERRORS, (method, name)
        if method == "exact":
            assert found.log_evidence == pytest.approx(evidence)
            np.testing.assert_allclose(found.bridge_probabilities(), truth["bridges"], atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "site"), [(tomov_nested, "q_2"), (tomov_walks, "q")])
def test_numpyros_own_mcmc_runs_them(model, site):
    mcmc = numpyro.infer.MCMC(
        HierarchyGibbs(model.model), num_warmup=200, num_samples=3_000, progress_bar=False
    )
    world = SMALL if model is tomov_walks else UNWALKED
    with jax.enable_x64():
        mcmc.run(jax.random.key(0), world)
        drawn = jax.device_get(mcmc.get_samples())
    exact = hp.infer(world, model=model, method="exact", draws=1).exact
    truth = [*exact.probabilities @ label_free(exact.labels), exact.means[site]]
    assert errors(np.c_[label_free(drawn["cluster"]), drawn[site]], truth).max() < MOST_ERRORS


@pytest.mark.slow
def test_both_levels_of_hanoi_are_reported_stored_and_planned_on(tmp_path, capsys):
    line = ["infer", "solway4", "--model", "tomov_nested", "--json", "--out", str(tmp_path)]
    assert main(line) == 0
    printed, posterior = json.loads(capsys.readouterr().out), hp.load(tmp_path)
    assert printed["diagnostics"]["converged"]
    assert "number of groups" in posterior.diagnostics.table.index
    assert list(printed["upper"][0].values()) == np.repeat(range(3), 9).tolist()
    np.testing.assert_allclose(printed["upper_coclustering"], posterior.upper_coclustering())
    assert np.array_equal(posterior.upper[:, :, 0], posterior.samples["cluster_2"])
    assert posterior.point_estimate().levels == 3
    assert "share a group" in (tmp_path / "report.html").read_text("utf-8")


def test_further_levels_go_above_the_groups():
    deep = hp.infer(nx.path_graph(5), model="tomov_nested", levels=4, chains=1, draws=40)
    assert deep.upper.shape == (1, 40, 2, 5)
    assert np.array_equal(deep.upper[:, :, 0], deep.samples["cluster_2"])
    together = deep.upper[..., None] == deep.upper[..., None, :]
    assert np.all(together[:, :, 1] >= together[:, :, 0])
    with pytest.raises(hp.InputError, match="No level lies above"):
        hp.infer(PATH).upper_coclustering()


def test_walks_reveal_their_pairs_and_are_stored(tmp_path):
    world = hp.World.from_walks([np.array([3, 1, 2, 1]), [4]], states=range(5))
    assert (world.edges, world.walks) == (((1, 2), (1, 3)), ((3, 1, 2, 1), (4,)))
    assert set(world.hidden) == set(combinations(range(5), 2)) - set(world.edges)
    assert world.replace(tasks=[(0, 1)]).walks == world.walks
    assert world.replace(tasks=[]).replace(walks=[[3, 4]]).edges == ((3, 4),)
    posterior = hp.infer(SMALL, model="tomov_walks", draws=5)
    posterior.save(tmp_path)
    loaded = hp.load(tmp_path)
    assert loaded.world.walks == SMALL.walks
    assert loaded.edge_probabilities().equals(posterior.edge_probabilities())
    with pytest.warns(hp.InputWarning, match="only as seen edges"):
        hp.infer(SMALL, model="tomov", draws=1)


@pytest.mark.parametrize(
    ("walks", "message"),
    [
        ([[0, 1], [1, 3]], "Walk 2 steps from 1 to 3, which are known to have no edge"),
        ([[0, 0]], "stays at 0"),
        ([[0, 9]], "Walk 1: state 9 is not in the graph"),
        ([0, 1, 2], "list of walks"),
        (["012"], "list of walks"),
        ([[]], "empty"),
        (np.array([[0, 1, np.nan]]), "missing value"),
        ([[0, None]], "missing value"),
    ],
)
def test_impossible_walks_are_refused(walks, message):
    with pytest.raises(hp.InputError, match=message):
        hp.World(PATH, walks=walks)


def test_what_cannot_be_done_is_refused():
    for world, model in (
        (hp.World.from_walks([], range(7)), "tomov_walks"),
        (nx.complete_graph(9), "tomov_nested"),
    ):
        with pytest.raises(hp.InputError, match="Use --method mcmc"):
            hp.infer(world, model=model, method="exact")
    with pytest.raises(hp.ModelError, match="'cluster_2' goes beyond"):
        hp.infer(PATH, model="tomov_nested", method="paper")
    with pytest.raises(hp.ModelError, match="groups of clusters"):
        hp.predictive_check(hp.infer(PATH, model="tomov_nested", draws=2))


def test_a_parameter_of_the_upper_level_is_left_to_jax():
    def learned(world):
        return tomov_nested.model(world, alpha=numpyro.sample("alpha", dist.Gamma(2.0, 1.0)))

    def other_prior(world):
        with hd.swap_priors(q_2=dist.Beta(1.0, 9.0)):
            return tomov_nested.model(world)

    assert Inference(learned, {}).program(UNWALKED).structure.jax_sites == ("alpha",)
    assert hp.infer(hp.World(nx.empty_graph(1)), model=other_prior).means()["q_2"] == pytest.approx(
        0.1
    )
