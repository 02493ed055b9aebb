"""The filter as a user meets it: its tables, the paper's form, and what it refuses."""

from types import SimpleNamespace

import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.spatial.distance import cosine
from scipy.stats import entropy

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.inference import ParticleFilter, probe
from hierarchy_ppl.inference.online import draws, revisions
from hierarchy_ppl.models import tomov
from hierarchy_ppl.plots import plot_learning

STATES = ["a", 2, (3, 4), "$d$"]
PATH = hp.World(nx.path_graph(4), hidden=[(0, 3), (0, 2)])


def taught(seed=0):
    learner = ParticleFilter.from_states(STATES, particles=100, seed=seed)
    learner.observe_pair("a", 2, True)
    learner.observe_task((3, 4), "a")
    learner.observe_reward("$d$", 12)
    learner.observe_pair(2, (3, 4), False)
    learner.observe_pair(2, "a", np.True_)
    return learner


@pytest.fixture(scope="module")
def learner():
    return taught()


def test_the_tables_keep_the_users_labels(learner):
    table = learner.table()
    assert table.index.tolist() == [1, 2, 3, 4, 5]
    assert table["first"].tolist() == ["a", (3, 4), "$d$", 2, 2]
    assert table["second"].tolist() == [2, "a", None, (3, 4), "a"]
    assert repr(learner.world) == "World(4 states, 1 edge, 4 hidden pairs, 1 task, 1 reward)"
    boundaries = learner.boundary_probabilities()
    assert boundaries.columns.tolist() == [("a", 2)]
    assert table["boundary_before"][1] == pytest.approx(1.0)
    assert np.allclose(boundaries.iloc[[0, 4], 0], table["boundary_after"][[1, 5]])


def test_seeing_a_pair_again_is_no_news(learner):
    again = learner.table().loc[5, ["kl_update", "surprise"]]
    assert again.tolist() == pytest.approx([0, 0], abs=1e-9)


def test_dissimilarity_is_the_distance_between_boundaries(learner):
    # With one edge, only its two states can share a cluster. There are six pairs.
    boundary = learner.boundary_probabilities().to_numpy()
    np.testing.assert_allclose(
        learner.dissimilarity(), abs(boundary - boundary.T) / 6**0.5, atol=1e-9
    )


def test_the_same_seed_gives_the_same_table(learner):
    pd.testing.assert_frame_equal(learner.table(), taught().table())
    assert not learner.table().equals(taught(seed=1).table())


def test_an_edge_is_as_surprising_as_probe_says():
    """Its ratio of evidences is not a probability, since it lifts a penalty."""
    chance = probe(PATH).set_index(["source", "target"])["edge_probability"][0, 3]
    learner = ParticleFilter(PATH, particles=4_000, sweeps=0)
    learner.observe_pair(0, 3, True)
    row = learner.table().loc[1]
    error = 0.5 / 4_000**0.5
    assert 2 ** -row["surprise"] == pytest.approx(chance, abs=4 * error)
    assert np.exp(row["log_evidence_gain"]) > chance + 8 * error


def test_no_trial_reads_a_built_in_model_again(monkeypatch):
    learner = ParticleFilter(PATH, particles=10)
    learner.observe_task(1, 2)
    monkeypatch.setattr(revisions.Inference, "target", None)
    for _ in range(3):
        learner.observe_pair(0, 2, True)
        learner.observe_task(1, 2)
    assert len(learner.table()) == 7


def test_a_world_too_diffuse_for_its_evidence_says_so():
    def unstructured(world):
        cluster = numpyro.sample("cluster", hd.ChineseRestaurant(world.num_states, 5.0))
        numpyro.sample("tasks", hd.Tasks(world, cluster, 0.5), obs=world.observed("tasks"))
        return cluster

    learner = ParticleFilter(nx.empty_graph(24), particles=50, model=unstructured)
    assert learner.table().empty
    learner.observe_task(0, 1)
    table = learner.table()
    assert table.attrs["entropy_is_lower_bound"]
    assert np.isnan(learner.log_evidence)
    assert np.isfinite(table[["entropy", "kl_update", "log_evidence_gain"]]).all(axis=None)


def test_without_resampling_it_follows_the_papers_steps():
    learner = ParticleFilter(nx.empty_graph(4), resample=False, sweeps=0, particles=30, penalty=2)
    weights = [learner._particles.weights]
    labels = learner._particles.labels.copy()
    for edge in [(0, 1), (2, 3)]:
        learner.observe_pair(*edge, True)
        weights.append(learner._particles.weights)
    table = learner.table()
    assert np.array_equal(labels, learner._particles.labels)
    assert table["kl_update"].tolist() == pytest.approx(entropy(weights[1:], weights[:2], 2, 1))
    assert table["entropy"].tolist() == pytest.approx(entropy(weights[1:], base=2, axis=1))
    assert table[["surprise", "log_evidence"]].isna().all(axis=None)
    assert learner.dissimilarity()[1][2] == pytest.approx(cosine(*weights[1:]))
    logarithms = learner.dissimilarity(logarithms=True)
    assert logarithms[1][2] == pytest.approx(cosine(*np.log(weights[1:])))
    assert learner.world.edges == ((0, 1), (2, 3))


def test_without_resampling_the_penalty_is_the_papers():
    tables = []
    for given in ({}, {"penalty": 100}):
        learner = ParticleFilter(nx.empty_graph(4), resample=False, particles=10, **given)
        learner.observe_pair(0, 1, True)
        tables.append(learner.table())
    pd.testing.assert_frame_equal(*tables)


def test_a_model_without_a_term_ignores_those_data():
    learner = ParticleFilter(PATH, model="block_model", particles=10)
    learner.observe_task(0, 3)
    learner.observe_reward(0, 99.0)
    assert learner.table()["log_evidence_gain"].tolist() == pytest.approx([0, 0], abs=1e-9)


def test_a_users_model_decides_the_posterior():
    def model(world):
        with numpyro.handlers.condition(data={"p": 0.9, "q": 0.2, "p_high": 0.5, "p_task": 0.1}):
            return tomov.model(world, reward_sd=np.array([1.0, 2.0, 3.0, 4.0]))

    learner = ParticleFilter(PATH, model=model, particles=50)
    learner.observe_reward(2, 40.0)
    learner.observe_reward(2, 31.0)
    # One state's rewards say nothing of the partition, so this evidence has no sampling error.
    exact = hp.infer(learner.world, model=model, method="exact", draws=1)
    assert learner.table()["log_evidence"][2] == pytest.approx(exact.log_evidence, abs=1e-6)


def test_a_model_that_changes_late_is_gone_over_again():
    with pytest.raises(hp.ModelError, match="without resampling cannot take a model that has"):
        ParticleFilter(PATH, model="learned_alpha", resample=False)

    def tires(world):
        return tomov.model(world, alpha=1.0 + (world.task_table[:, 2].sum() > 2))

    learner = ParticleFilter(hp.World(nx.path_graph(3)), model=tires, particles=10)
    with pytest.warns(UserWarning, match="changes as the data arrive.*slow"):
        for _ in range(3):
            learner.observe_task(0, 1)
    found = learner.table()["log_evidence"][3]
    assert found == pytest.approx(hp.infer(learner.world, alpha=2.0, draws=1).log_evidence)


@pytest.mark.parametrize(
    ("kind", "details", "message"),
    [
        ("task", (0, "x"), "'x' is not in the graph"),
        ("reward", (0, np.nan), "finite"),
        ("reward", (0, "3"), "finite"),
        ("reward", (0, 1e60), "too far"),
        ("pair", (1, 1, True), "twice"),
        ("pair", (0, 3, "no"), "True or False"),
        ("pair", (1, 0, False), "have an edge"),
        ("pair", (1, 3, True), "have no edge"),
    ],
)
def test_a_bad_observation_changes_nothing(kind, details, message):
    learner = ParticleFilter(PATH.replace(rewards=[(1, 5.0)]), particles=20)
    before = learner.partitions()
    with pytest.raises(hp.InputError, match=message):
        getattr(learner, f"observe_{kind}")(*details)
    assert learner.table().empty
    np.testing.assert_equal(learner.partitions(), before)


@pytest.mark.parametrize(
    "options", [{"particles": 1}, {"particles": 10**9}, {"sweeps": -1}, {"seed": 0.5}, {"alfa": 1}]
)
def test_bad_options_are_named(options):
    with pytest.raises(hp.InputError, match=next(iter(options))):
        ParticleFilter(PATH, **options)


def test_the_figure_draws_a_column_or_the_boundaries(learner):
    table = learner.table()
    ax = plot_learning(learner, "surprise")
    assert ax.lines[0].get_ydata().tolist() == table["surprise"].tolist()
    ax = plot_learning(learner, "boundaries")
    np.testing.assert_array_equal(ax.images[0].get_array(), learner.boundary_probabilities().T)
    ax.figure.canvas.draw()
    pyplot.close("all")
    with pytest.raises(hp.InputError, match="kl_update"):
        plot_learning(learner, "kind")


@pytest.mark.slow
def test_a_prior_that_bars_partitions_is_inferred_afresh_from_its_first_new_edge():
    class NoSingletons(hd.ChineseRestaurant):
        def log_size_weight(self, size):
            return jnp.where(size > 1, super().log_size_weight(size), -jnp.inf)

    def model(world):
        with hd.swap_priors(cluster=NoSingletons(world.num_states)):
            return tomov.model(world)

    learner = ParticleFilter(PATH, model=model, particles=10)
    learner.observe_task(0, 1)
    with pytest.warns(UserWarning, match="may rule partitions out"):
        learner.observe_pair(0, 3, True)
    assert learner.table()["kind"].tolist() == ["task", "pair"]
    assert learner.log_evidence == pytest.approx(hp.infer(learner.world, model=model).log_evidence)


@pytest.mark.parametrize(("each", "shift", "rounds"), [(500, 0.0, 1), (500, 1.2, 2), (25, 0.0, 1)])
def test_chains_run_on_if_one_stands_apart(monkeypatch, each, shift, rounds):
    """One of eight chains, 1.2 standard deviations from the rest, gives an R-hat of about 1.08."""
    rng, calls = np.random.default_rng(0), []

    def run_chains(*arguments):
        density = rng.normal(size=(draws.CHAINS, each))
        density[0] += 0.0 if calls else shift
        calls.append(arguments)
        blank = np.zeros((*density.shape, 4), np.int32)
        return draws.Draws(blank, blank, density), 1

    monkeypatch.setattr(draws, "_run_chains", run_chains)
    monkeypatch.setattr(draws.advance, "is_possible", lambda *arguments: True)
    draws.mcmc_sample(SimpleNamespace(num_states=4, pairs=[]), draws.CHAINS * each, 0)
    assert len(calls) == rounds
