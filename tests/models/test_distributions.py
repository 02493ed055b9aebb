import itertools

import jax
import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro.distributions import Beta
from numpyro.infer import Predictive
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
