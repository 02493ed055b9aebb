import itertools
from contextlib import ExitStack

import jax
import networkx as nx
import numpy as np
import numpyro
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro.distributions import Beta, Normal
from numpyro.infer import Predictive
from numpyro.infer.inspect import get_model_relations
from small_targets import all_partitions

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl import models

PARTITIONS = np.array(all_partitions(5))


@pytest.mark.parametrize("prior", [hd.ChineseRestaurant(5, 0.7), hd.PitmanYor(5, 2.0, 0.4)])
def test_a_partition_prior_sums_to_one_and_draws_itself(prior):
    chances = np.exp(prior.log_prob(PARTITIONS))
    draws = np.asarray(prior.sample(jax.random.key(0), (6_000,)))
    assert chances.sum() == pytest.approx(1, abs=1e-5) and hd.partitions(draws).all()
    assert errors(label_free(draws), chances @ label_free(PARTITIONS)).max() < MOST_ERRORS


def test_links_bridges_and_edges_sum_to_one():
    world, cluster = hp.World.unobserved(3), np.array([0, 1, 0])
    masks = np.array(list(itertools.product([False, True], repeat=3)))

    def score(links, bridges, edges):
        total = hd.Links(world, cluster, 0.3).log_prob(links)
        total += hd.Bridges(world, cluster, links).log_prob(bridges)
        return total + hd.Edges(world, cluster, 0.6, 0.2, bridges).log_prob(edges)

    every = np.array(list(itertools.product(masks, repeat=3))).swapaxes(0, 1)
    assert np.exp(jax.jit(jax.vmap(score))(*every)).sum() == pytest.approx(1, abs=1e-5)


def test_connectivity_counts_the_pairs_with_no_path_inside():
    graph = nx.gnm_random_graph(30, 35, seed=0)
    world, labels = hp.World(graph), np.random.default_rng(0).integers(3, size=(20, 30))
    edges = world.observed("edges")
    found = jax.vmap(lambda x: hd.Connectivity(world, x, edges, 2.0).log_prob(True))(labels)
    for row, score in zip(labels, found, strict=True):
        parts = [graph.subgraph(np.flatnonzero(row == label)) for label in range(3)]
        pairs = [(part, *pair) for part in parts for pair in itertools.combinations(part, 2)]
        assert score == -2 * sum(not nx.has_path(*pair) for pair in pairs)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["block_model", "learned_alpha", "pitman_yor"])
def test_models_generate_worlds(name):
    blank = hp.World.unobserved(6, num_tasks=4)
    generate = jax.jit(Predictive(getattr(models, name).model, num_samples=2))
    draws = jax.device_get(generate(jax.random.key(0), blank))
    world = blank.observe({site: values[0] for site, values in draws.items()})
    assert len(world.edges) == draws["edges"][0].sum()
    assert np.all(draws["edges"] >= draws.get("bridges", False))


def test_links_that_follow_the_edges_cannot_generate():
    generate = jax.jit(Predictive(models.tomov_adjacent.model, num_samples=1))
    with pytest.raises(hp.ModelError, match="cannot generate"):
        generate(jax.random.key(0), hp.World.unobserved(6))


def test_swapping_a_site_that_does_not_exist_is_refused():
    def model(world):
        with hd.swap_priors(pp=Beta(2.0, 2.0)):
            return models.tomov.model(world)

    with pytest.raises(hp.ModelError, match="'pp'"):
        hp.infer(nx.path_graph(3), model=model)


SIX = hp.World(nx.path_graph(6), tasks=[(0, 2)], rewards=[(1, 3.0)])
LABELS, SEEN, EACH = np.array([0, 0, 0, 1, 1, 1]), SIX.observed("edges"), np.full(6, 0.5)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("p", lambda: hd.Edges(SIX, LABELS, EACH, 0.3)),
        ("q", lambda: hd.Edges(SIX, LABELS, 0.3, EACH[LABELS])),
        ("bridges", lambda: hd.Edges(SIX, LABELS, 0.3, 0.3, np.zeros(1, bool))),
        ("cluster", lambda: hd.Edges(SIX, LABELS[:4], 0.3, 0.3)),
        ("value", lambda: hd.Edges(SIX, LABELS, 0.3, 0.3).log_prob(np.ones(1, bool))),
        ("p_high", lambda: hd.Links(SIX, LABELS, EACH)),
        ("links", lambda: hd.Bridges(SIX, LABELS, False)),
        ("penalty", lambda: hd.Connectivity(SIX, LABELS, SEEN, EACH)),
        ("p_task", lambda: hd.Tasks(SIX, LABELS, EACH)),
        ("alpha", lambda: hd.ChineseRestaurant(6, EACH)),
        ("discount", lambda: hd.PitmanYor(6, 1.0, EACH)),
        ("theta", lambda: hd.StateMeans(LABELS, EACH[:1], 1.0)),
        ("mu_sd", lambda: hd.StateMeans(LABELS, EACH, EACH[:, None])),
        ("mu", lambda: hd.Rewards(SIX, EACH[:, None], 1.0)),
        ("reward_sd", lambda: hd.Rewards(SIX, EACH, EACH[:, None])),
        ("states", lambda: hd.ClusterFactor(SIX, LABELS, lambda *_: 0.0, states=np.ones((5, 2)))),
        ("edges", lambda: hd.ClusterFactor(SIX, LABELS, lambda *_: 0.0, edges=EACH)),
        ("score", lambda: hd.ClusterFactor(SIX, LABELS, lambda *_: EACH).log_prob(True)),
    ],
)
def test_a_parameter_of_a_shape_that_is_not_modelled_is_refused(name, make):
    with pytest.raises(hp.ModelError, match=f"'s {name} "):
        make()


def test_a_cluster_factor_sums_states_and_inner_edges():
    def score(size, state_sums, edge_sums, *, weight):
        return weight * state_sums[1] / size + edge_sums[0] ** 2

    table = np.arange(12.0).reshape(6, 2)
    factor = hd.ClusterFactor(SIX, LABELS, score, states=table, edges=[1, 2, 50, 3, 4], weight=2.0)
    assert factor.log_prob(True) == pytest.approx(2 * 3 + 9 + 2 * 9 + 49)
    slope = jax.grad(lambda term: term.log_prob(True), allow_int=True)(factor).parameters["weight"]
    assert slope == pytest.approx(12)


@pytest.mark.parametrize("plates", [0, 1, 2])
@pytest.mark.parametrize("mask", [None, False, np.array([True, False, True, True])])
def test_a_swapped_prior_is_as_if_written_in_place(plates, mask):
    def site(prior):
        with ExitStack() as stack:
            for name, size in [("people", 4), ("days", 3)][:plates]:
                stack.enter_context(numpyro.plate(name, size))
            if mask is not None:
                stack.enter_context(numpyro.handlers.mask(mask=mask))
            numpyro.sample("b", prior)

    def drawn(model):
        b = numpyro.handlers.trace(numpyro.handlers.seed(model, 0)).get_trace()["b"]
        return np.asarray(b["value"]).tolist(), np.asarray(b["fn"].log_prob(b["value"])).tolist()

    swapped = hd.swap_priors(b=Normal(0.0, 5.0))
    swapped.fn = lambda: site(Normal(3.0, 1.0))
    assert drawn(swapped) == drawn(lambda: site(Normal(0.0, 5.0)))


def test_a_substituted_site_is_refused_with_the_remedy():
    model = numpyro.handlers.substitute(models.tomov.model, {"p": 0.9})
    with pytest.raises(hp.ModelError, match=r"'p'.*handlers\.condition"):
        hp.infer(SIX, model=lambda world: model(world))


class PreferredSize(hd.PartitionPrior):
    def __init__(self, num_states, size):
        self.size = size
        super().__init__(num_states)

    def log_size_weight(self, size):
        return -((size - self.size) ** 2)

    def log_count_weight(self, num_clusters):
        return 0.0


def test_a_users_prior_works_as_numpyros_own_do():
    prior = PreferredSize(5, 2.0)
    scores = jax.jit(lambda given: given.log_prob(PARTITIONS))(prior)
    assert np.allclose(scores, [-((np.bincount(row) - 2) ** 2).sum() for row in PARTITIONS])
    draws = np.asarray(prior.sample(jax.random.key(0), (1_500,)))
    truth = jax.nn.softmax(scores) @ label_free(PARTITIONS)
    assert errors(label_free(draws), np.asarray(truth)).max() < MOST_ERRORS

    def model(world):
        with hd.swap_priors(cluster=PreferredSize(6, 3)):
            return models.tomov.model(world)

    assert "cluster" in get_model_relations(model, (SIX,))["sample_sample"]["edges"]


def test_validation_rules_out_labels_that_are_not_in_order():
    prior = hd.ChineseRestaurant(3, validate_args=True)
    assert np.exp(prior.log_prob([0, 0, 0])) == pytest.approx(1 / 3)
    with pytest.warns(UserWarning, match="Out-of-support"):
        assert prior.log_prob([1, 1, 0]) == -np.inf
