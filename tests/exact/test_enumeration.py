from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import tomov_cases
from small_targets import brute_force, plain_target, random_target

from hierarchy_ppl import InputError, World
from hierarchy_ppl.inference.exact import (
    enumerate_posterior,
    enumeration,
    estimated_seconds,
    topology_partitions,
)
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, NO_LINKS
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.worlds import builtin


def ring(size, tasks=(), **changes):
    return plain_target(size, list(nx.cycle_graph(size).edges), tasks, **changes)


def mass_missed(found, truth):
    listed = set(map(tuple, found.labels.tolist()))
    assert len(listed) == len(found.labels)
    return sum(mass for labels, mass in truth.probabilities.items() if labels not in listed)


def assert_matches_brute_force(target):
    found, truth = enumerate_posterior(target), brute_force(target)
    assert mass_missed(found, truth) <= found.left_out * (1 + 1e-6) < 1e-7
    assert np.all(np.diff(found.probabilities) <= 0)
    expected = [truth.probabilities[tuple(labels)] for labels in found.labels.tolist()]
    np.testing.assert_allclose(found.probabilities, expected, rtol=1e-6)
    for name in ("log_evidence", "density_means", "reward_means", "bridge_probabilities"):
        np.testing.assert_allclose(getattr(found, name), getattr(truth, name), rtol=0, atol=1e-6)
    return found


def test_reference_values(reference_data):
    for case, world, parameters in tomov_cases(reference_data):
        found = enumerate_posterior(closed_target(case["model"], world, parameters))
        labels, probabilities = found.labels, found.probabilities
        means = dict(zip(("p", "q", "p_high", "p_task"), found.density_means, strict=True))
        values = {
            "log_evidence": found.log_evidence,
            "num_clusters": np.bincount(labels.max(axis=1), probabilities, case["states"]),
            "coclustering": np.tensordot(probabilities, labels[:, :, None] == labels[:, None], 1),
        }
        for name, value in values.items():
            np.testing.assert_allclose(value, case[name], rtol=0, atol=1e-5, err_msg=case["name"])
        assert {name: means[name] for name in case["means"]} == pytest.approx(
            case["means"], abs=1e-5
        )


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_random_worlds_match_brute_force(seed, size):
    assert_matches_brute_force(random_target(np.random.default_rng(seed), size))


def test_evidence_sums_to_one_over_all_graphs():
    target = closed_target("tomov", World(nx.empty_graph(4)), {"penalty": 0.0, "alpha": 1.7})
    pairs, total = np.array(list(combinations(range(4), 2))), 0.0
    for present in map(np.array, product([False, True], repeat=6)):
        graph = target._replace(pairs=pairs[present], num_edges=present.sum())
        total += np.exp(enumerate_posterior(graph).log_evidence)
    assert total == pytest.approx(1, abs=1e-12)


def sharp_rewards(level):
    """A surprising reward costs level²/2 for each cluster that has it."""
    means = level * np.array([1.0, -1.0, 1.0, -1.0, 0.0])
    return ring(5, reward_means=means, reward_precisions=np.full(5, 50.0), mu_sd=0.1)


@pytest.mark.parametrize(
    "target", [ring(5, [(0, 2, 300), (1, 3, 300)]), sharp_rewards(20)], ids=["tasks", "rewards"]
)
def test_data_can_outweigh_the_penalty(target):
    assert assert_matches_brute_force(target).labels[0].tolist() == [0, 1, 0, 1, 2]


@pytest.mark.parametrize(
    "targets",
    [
        [ring(5, [(0, 2, count), (2, 0, count)]) for count in range(50, 66, 3)],
        [sharp_rewards(level) for level in np.arange(9.4, 10.5, 0.2)],
    ],
    ids=["tasks", "rewards"],
)
def test_bound_holds_where_the_penalty_is_nearly_outweighed(monkeypatch, targets):
    """The search is cut short, since otherwise it misses too little to put the bound to a test."""
    monkeypatch.setattr(enumeration, "_MOST_UNSEARCHED", np.inf)
    monkeypatch.setattr(enumeration, "_DEPTHS", (0.0,))
    most_missed = 0.0
    for target in targets:
        # The graph term would give the bound slack.
        target = target._replace(has_edges=False, link_rule=NO_LINKS, penalty=51.0)
        found = enumerate_posterior(target)
        missed = mass_missed(found, brute_force(target))
        assert missed <= found.left_out
        most_missed = max(most_missed, missed)
    assert most_missed > 0.001


def test_a_prior_that_rules_out_every_connected_partition():
    target = plain_target(5, [(0, 1), (2, 3)])
    target.count_weights[[1, 3, 4, 5]] = IMPOSSIBLE
    assert np.all(assert_matches_brute_force(target).labels.max(axis=1) == 1)


def test_densities_held_at_their_ends():
    cliques = plain_target(4, [(0, 1), (2, 3)], [(0, 1, 2)], penalty=0.0, priors=np.zeros((4, 2)))
    found = enumerate_posterior(cliques._replace(densities=np.array([1.0, 0.0, 0.0, 0.0])))
    assert found.labels.tolist() == [[0, 0, 1, 1]]
    assert found.log_evidence == pytest.approx(np.log(1 / 24 / 2**2))
    assert found.draw(1, np.random.default_rng(0))[1].tolist() == [[150, -150, -150, -150]]


def test_schapiro_has_three_communities():
    graph = nx.convert_node_labels_to_integers(builtin("schapiro").graph)
    found = enumerate_posterior(plain_target(15, list(graph.edges)))
    communities = nx.community.greedy_modularity_communities(graph)
    assert sorted(len(set(found.labels[0, list(states)])) for states in communities) == [1, 1, 1]
    assert np.bincount(found.labels[0]).tolist() == [5, 5, 5]


def test_participants_share_a_topology_and_cannot_spoil_it():
    partitions = topology_partitions(ring(10))
    assert len(partitions.labels) == 2**10 - 10
    assert np.array_equal(partitions.num_clusters, partitions.labels.max(axis=1) + 1)
    evidence = np.logaddexp.reduce(partitions.log_weights)
    partitions.log_weights[:] = 0
    first, second = enumerate_posterior(ring(10)), enumerate_posterior(ring(10, [(0, 2, 1)]))
    assert first._topology is second._topology
    assert first.log_evidence == pytest.approx(evidence)
    assert len(topology_partitions(ring(6), most_broken=15).labels) == 203


@pytest.mark.parametrize(
    "target",
    [
        ring(21),
        ring(13, penalty=0.0),
        plain_target(15, list(combinations(range(15), 2))),
        ring(5, [(0, 1, 1)], priors=np.full((4, 2), 1e14)),
    ],
    ids=["states", "no penalty", "dense", "grid"],
)
def test_out_of_reach(target):
    assert estimated_seconds(target) == np.inf
    with pytest.raises(InputError, match="--method mcmc"):
        enumerate_posterior(target)


def test_estimate_grows_with_the_work():
    targets = [ring(10), ring(10, [(0, 1, 500)]), ring(10, penalty=0.0), ring(18)]
    seconds = [estimated_seconds(target) for target in targets]
    assert np.all(np.diff(seconds) > 0) and seconds[-1] < np.inf
