"""The filter against the exact method, after each trial. Tolerances come from repeated runs."""

from functools import cache
from itertools import combinations, pairwise

import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest
from numpyro import sample
from scipy.special import logsumexp, rel_entr
from scipy.stats import entropy
from small_targets import all_partitions, brute_force, random_target

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.inference import ParticleFilter, probe
from hierarchy_ppl.inference.moves.target import FORBIDDING
from hierarchy_ppl.inference.online import draws, filter, lean, particles, revisions, reweighting
from hierarchy_ppl.inference.online.scores import Nodes
from hierarchy_ppl.models import tomov

RUNS, PARTICLES, MOST_ERRORS = 12, 100, 6.0
# Entropy and KL average logarithms of noisy sums, so they have a small bias as well.
BIAS_BITS = 0.03
PAIRS = np.array(list(combinations(range(5), 2)))
EDGES, HIDDEN = [(0, 1), (3, 4)], [(1, 2), (2, 3), (0, 4)]
TRIALS = [
    ("task", 0, 2),
    ("pair", 2, 1, True),
    ("reward", 1, 30.0),
    ("pair", 0, 4, False),
    ("pair", 2, 3, True),
    ("reward", 1, 45.0),
    ("reward", 4, -150.0),
    ("task", 4, 0),
]
SETTINGS = {
    "default": {},
    "low penalty": {"model": "tomov_adjacent", "penalty": 0.7, "alpha": 0.5, "reward_sd": 2.0},
}


def world_after(trials):
    def rows(kind):
        return [trial[1:] for trial in trials if trial[0] == kind]

    graph = nx.empty_graph(5)
    graph.add_edges_from(EDGES + [pair[:2] for pair in rows("pair") if pair[2]])
    hidden = [pair for pair in HIDDEN if set(pair) not in [set(seen[:2]) for seen in rows("pair")]]
    return hp.World(
        graph, [(3, 4, 2), *rows("task")], [(0, 20.0), *rows("reward")], hidden, reward_span=(0, 30)
    )


def apart(labels, weights):
    return weights @ (labels[:, PAIRS[:, 0]] != labels[:, PAIRS[:, 1]])


@cache
def truth(setting):
    posteriors = [
        hp.infer(world_after(TRIALS[:done]), method="exact", draws=1, **SETTINGS[setting])
        for done in range(len(TRIALS) + 1)
    ]
    found = [
        dict(zip(map(bytes, p.partitions()[0]), p.partitions()[1], strict=True)) for p in posteriors
    ]
    divergences = []
    for before, after in pairwise(found):
        # Where an edge lets pieces join, the earlier list lacks some of the later's partitions.
        old, kept = np.transpose([(before[key], after[key]) for key in after if key in before])
        nats = rel_entr(kept / kept.sum(), old).sum() - np.log(kept.sum())
        divergences.append(nats / np.log(2))
    return {
        "log_evidence": [posterior.log_evidence for posterior in posteriors[1:]],
        "apart": [apart(*posterior.partitions()) for posterior in posteriors[1:]],
        "entropy": [entropy(list(after.values()), base=2) for after in found[1:]],
        "kl_update": divergences,
    }


def worst_errors(setting, trials=TRIALS):
    """For each quantity, its largest miss in standard errors."""
    runs = []
    for seed in range(RUNS):
        learner = ParticleFilter(
            world_after([]), particles=PARTICLES, seed=seed, **SETTINGS[setting]
        )
        shares = []
        for kind, *details in trials:
            getattr(learner, f"observe_{kind}")(*details)
            shares.append(apart(*learner.partitions()))
        runs.append({"apart": shares, **learner.table()})
        assert learner.log_evidence == runs[-1]["log_evidence"].iloc[-1]
    allowances = {"log_evidence": 1e-6, "apart": 5 / (RUNS * PARTICLES)}
    worst = {}
    for name, exact in truth(setting).items():
        values = np.array([run[name] for run in runs])
        assert np.isfinite(values).all()
        miss = abs(values.mean(axis=0) - exact[: len(trials)]) - allowances.get(name, BIAS_BITS)
        worst[name] = np.nanmax(miss / (values.std(axis=0, ddof=1) / RUNS**0.5 + 1e-12))
    return worst


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS)
def test_filter_matches_the_exact_method_after_each_trial(setting):
    worst = worst_errors(setting)
    assert max(worst.values()) < MOST_ERRORS, worst


@pytest.mark.slow
def test_it_fails_if_a_lifted_penalty_is_left_to_the_old_particles(monkeypatch):
    def no_merges(self, first, second):
        return np.arange(len(self._labels)), self._labels, self.log_joint, self.log_joint

    monkeypatch.setattr(reweighting.Reweighting, "_with_merges", no_merges)
    assert worst_errors("default", TRIALS[:2])["log_evidence"] > MOST_ERRORS


def test_it_fails_if_resampling_ignores_the_weights(monkeypatch):
    renew = particles.Resampled._renew

    def evenly(self, target, drawn):
        return renew(self, target, drawn._replace(log_weights=0 * drawn.log_weights))

    monkeypatch.setattr(particles.Resampled, "_renew", evenly)
    monkeypatch.setattr(particles, "move", lambda *arguments: None)
    assert worst_errors("low penalty", TRIALS[:2])["apart"] > MOST_ERRORS


def test_it_fails_if_a_reward_is_weighed_at_the_wrong_value(monkeypatch):
    right = revisions.with_reward

    def shifted(target, state, value, variance):
        return right(target, state, value + 10, variance)

    monkeypatch.setattr(revisions, "with_reward", shifted)
    assert worst_errors("default", TRIALS[:3])["log_evidence"] > MOST_ERRORS


def worst_share(learner, trials, exact):
    """The largest miss of a P(different clusters), in standard errors, over seeds."""
    runs = np.empty((RUNS, *np.shape(exact)))
    for seed, shares in enumerate(runs):
        own = learner(seed)
        for row, (kind, *details) in enumerate(trials):
            getattr(own, f"observe_{kind}")(*details)
            shares[row] = apart(*own.partitions())
    miss = abs(runs.mean(axis=0) - exact) - 5 / (RUNS * PARTICLES)
    return np.max(miss / (runs.std(axis=0, ddof=1) / RUNS**0.5 + 1e-12))


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS)
def test_lean_particles_match_the_exact_method_and_need_their_weights(setting, monkeypatch):
    def learner(seed):
        options = {"particles": 4 * PARTICLES, "seed": seed, **SETTINGS[setting]}
        return filter.LeanFilter(world_after([]), **options)

    assert worst_share(learner, TRIALS, truth(setting)["apart"]) < MOST_ERRORS
    monkeypatch.setattr(lean.Lean, "_reweigh", lambda *arguments, least_share: None)
    assert worst_share(learner, TRIALS[:1], truth(setting)["apart"][:1]) > MOST_ERRORS


def no_singletons(world):
    def score(size, state_sums, edge_sums):
        return jnp.where(size > 1, 0.4 * state_sums[0] ** 2 / size, -jnp.inf)

    cluster, marks = tomov.model(world), np.array([1.0, 2.0, -2.0, -1.0, 0.0])
    sample("own", hd.ClusterFactor(world, cluster, score, states=marks), obs=True)
    return cluster


def exactly(world):
    return hp.infer(world, model=no_singletons, method="exact", draws=1)


def test_particles_follow_a_factor_that_rules_partitions_out():
    start = hp.World(nx.cycle_graph(5), reward_span=(0, 30))
    trials = [("task", 0, 2), ("reward", 1, 30.0), ("reward", 2, -10.0)]
    rewards = [trial[1:] for trial in trials[1:]]
    found = [exactly(start.replace(tasks=[(0, 2)], rewards=rewards[:done])) for done in range(3)]
    learner = ParticleFilter(start, model=no_singletons, particles=2_000)
    for (kind, *details), exact in zip(trials, found, strict=True):
        getattr(learner, f"observe_{kind}")(*details)
        labels, weights = learner.partitions()
        assert all(np.bincount(row).min() > 1 for row in labels)
        # At least 30% of the particles stay effective, and a share's variance is at most 1/4.
        error = 0.5 / (0.3 * 2_000) ** 0.5
        assert apart(labels, weights) == pytest.approx(apart(*exact.partitions()), abs=3 * error)
        assert learner.log_evidence == pytest.approx(exact.log_evidence, abs=6 * error)


@pytest.mark.slow
def test_a_new_edge_reaches_clusters_whose_pieces_are_ruled_out(monkeypatch):
    """No draw has 2 standing alone, so no merge of two clusters gives {0, 1, 2}."""
    world = hp.World(nx.Graph([(0, 1), (1, 3), (3, 2), (3, 4)]), hidden=[(0, 2)])
    exact = exactly(world._revealing({(0, 2): True}))

    def miss():
        learner = ParticleFilter(world, model=no_singletons, particles=2_000)
        learner.observe_pair(0, 2, True)
        return abs(learner.log_evidence - exact.log_evidence)

    with pytest.warns(UserWarning, match="may rule partitions out"):
        assert miss() < 1e-6
    with pytest.warns(UserWarning, match="may rule partitions out"):
        probe(world, model=no_singletons, method="mcmc", draws=800)
    for module in (filter, reweighting):
        monkeypatch.setattr(module, "can_merge", lambda target: True)
    assert miss() > 0.05


@pytest.mark.parametrize("seed", range(12))
def test_scores_at_held_densities_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    target = random_target(rng, 5, priors=np.zeros((4, 2)))
    labels, exact = np.array(all_partitions(5), np.int32), brute_force(target)
    scores = Nodes(target, np.zeros((len(labels), 4)), rng).score(target, labels).log_joint
    assert logsumexp(scores) == pytest.approx(exact.log_evidence, abs=1e-9)
    expected = list(exact.probabilities.values())
    np.testing.assert_allclose(np.exp(scores - exact.log_evidence), expected, atol=1e-10)


@pytest.mark.parametrize("penalty", [0.0, 0.4, 2.0, 100.0, FORBIDDING])
@pytest.mark.parametrize("seed", range(4))
def test_weights_for_a_new_edge_are_exact_at_any_penalty(seed, penalty):
    """With held densities and every partition as a parent, no Monte Carlo error is left."""
    rng = np.random.default_rng(seed)
    pairs = rng.permuted(rng.permutation(PAIRS), axis=1).astype(np.int32)
    fixed = {"priors": np.zeros((4, 2)), "penalty": penalty, "num_edges": 2 + seed}
    before = random_target(rng, 5, pairs=pairs[:8], **fixed)
    after = revisions.with_pair(before, *pairs[7], True)
    old, new = brute_force(before), brute_force(after)
    labels = np.array(list(old.probabilities), np.int32)
    drawn = reweighting.Reweighting(before, labels, np.zeros((len(labels), 4)), rng).to(after)
    masses = np.array(list(old.probabilities.values()))[drawn.parents] * np.exp(drawn.log_weights)
    masses *= np.exp(old.log_evidence - new.log_evidence)
    for partition, probability in new.probabilities.items():
        assert masses[(drawn.labels == partition).all(axis=1)].sum() == pytest.approx(probability)


@pytest.mark.slow
@pytest.mark.parametrize("form", [ParticleFilter, filter.LeanFilter])
def test_particles_follow_a_far_task_into_its_corridors_and_stay_connected(form):
    grid, runs = hp.World(nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))), []
    for seed in range(8):
        learner = form(grid, particles=PARTICLES, seed=seed)
        for _ in range(60):
            learner.observe_task(0, 11)
        labels, weights = learner.partitions()
        runs.append(weights @ (labels == labels[:, :1]))
        clusters = {tuple(np.flatnonzero(row == label)) for row in labels for label in row}
        assert all(nx.is_connected(grid.graph.subgraph(cluster)) for cluster in clusters)
    exact = hp.infer(learner.world, method="exact", draws=1).coclustering().iloc[0]
    assert exact.sum() == pytest.approx(6, abs=0.1)  # a shortest path
    errors = np.std(runs, axis=0, ddof=1) / len(runs) ** 0.5 + 1 / PARTICLES / len(runs)
    assert (abs(np.mean(runs, axis=0) - exact) < MOST_ERRORS * errors).all()


@pytest.mark.slow
def test_a_start_by_mcmc_finds_the_evidence(monkeypatch):
    world = world_after(TRIALS[:5])
    monkeypatch.setattr(draws, "FOR_A_POSTERIOR", 0.0)
    found = [ParticleFilter(world, particles=50, seed=seed).log_evidence for seed in range(8)]
    miss = np.mean(found) - truth("default")["log_evidence"][4]
    assert abs(miss) < MOST_ERRORS * np.std(found, ddof=1) / 8**0.5 + BIAS_BITS
