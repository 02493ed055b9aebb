"""Each move alone must leave the exact posterior unchanged, and must not once it is broken."""

import jax
import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from mutants import alone, mutant, sweeps
from scipy.special import expit
from small_targets import plain_target, random_target

from hierarchy_ppl.inference.exact import enumerate_posterior
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.conditionals import complete
from hierarchy_ppl.inference.mcmc.landmarks import Landmarks, leap_table
from hierarchy_ppl.inference.mcmc.starts import prior_partition
from hierarchy_ppl.inference.mcmc.warm_up import warm_up
from hierarchy_ppl.inference.moves import leap, patch, regroup, single_state, split_merge, swap
from hierarchy_ppl.inference.moves.chain import Ties
from hierarchy_ppl.inference.moves.sweep import MoveCounts
from hierarchy_ppl.inference.moves.target import FORBIDDING
from hierarchy_ppl.inference.tracing.formulas import LogWeights, make_formula

# A loop with a chord, a dead-end branch, a hidden pair, tasks and rewards.
EDGES = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (1, 3), (4, 5), (5, 6)]
WORLD = plain_target(
    7,
    EDGES,
    [(0, 2, 2), (5, 6, 1)],
    [(2, 6)],
    reward_means=np.linspace(-1, 1, 7),
    reward_precisions=np.full(7, 0.5),
)
LOOSE = WORLD._replace(penalty=0.4)


def own_scores(scalars, labels, size, state_sums, edge_sums):
    cluster = 0.2 * state_sums[0] ** 2 / size + 0.3 * edge_sums[0] / size
    return LogWeights(cluster=cluster, partition=1.0 * (labels[1] == labels[4]) - 0.3 * labels[5])


with jax.enable_x64():
    FACTORED = WORLD._replace(
        formula=make_formula(own_scores, np.empty((0, 2)), 7, 1, 1),
        state_table=np.linspace(-2, 3, 7)[:, None].copy(),
        edge_table=np.linspace(3, -2, 8)[:, None].copy(),
    )
GROUPS = np.array([[0, 2, -1], [6, 5, -1], [3, 1, 2], [4, 0, -1], [2, 5, 6], [0, 4, 1]], np.int32)
# Any maps will do, so long as each comes with its inverse.
IMAGES = np.array([[0, 1, 2, 4, 5, 3, 6], [0, 1, 2, 5, 3, 4, 6]], np.int32)
# Every state starts a task, so that any two may swap, and their degrees differ widely.
HUBS = [(0, 1), (0, 2), (0, 3), (0, 4), (0, 5), (1, 2), (1, 3), (1, 6)]
BUSY = {
    "tasks": np.array([(state, (state + 2) % 7, 1.0) for state in range(7)]),
    "pairs": np.array([*HUBS, (2, 6)], np.int32),
    "priors": np.array([[20.0, 2.0], [1.0, 1.0], [1.0, 1.0], [1.0, 1.0]]),
}
RANDOM_MOVER = """    mover = np.random.randint(0, 7)
    state, clusters = chain.states[mover], chain.clusters
"""
EAGER = "_CONTACTS_AN_EDGE = 100, 10", "_CONTACTS_AN_EDGE = 1, 0"
SCHEDULES = {
    "gibbs": MoveCounts(scans=1),
    "jump": MoveCounts(jumps=8),
    "patch": MoveCounts(patches=60),
    "joint patch": MoveCounts(patches=60, joint_share=1.0),
    "near split-merge": MoveCounts(split_merges=4),
    "far split-merge": MoveCounts(split_merges=4, far_share=1.0),
    "joint split-merge": MoveCounts(split_merges=4, far_share=0.3, joint_share=1.0),
    "short block": MoveCounts(1, 2, 4, 3, 0.2, 0.5, random_moves=5),
    "guided split-merge": MoveCounts(split_merges=8, far_share=0.3, guided_share=1.0, reach=4.0),
    "swap": MoveCounts(swaps=60),
    "regroup": MoveCounts(regroups=20),
    "leap": MoveCounts(),
    "reflect": MoveCounts(),
}


def landmarks_of(exact, count=40):
    """Heights that are wrong on purpose: they may change the speed, but not the answer."""
    heights = np.random.default_rng(0).normal(size=count)
    return Landmarks(exact.labels[:count].astype(np.int32), heights, np.empty((count, 0), np.int32))


def drift(exact, move):
    """Start from independent exact draws, and measure how far the moves take their means."""
    labels, logits = exact.draw(4_500, np.random.default_rng(1))
    after, after_logits = move(labels, logits)
    assert (after != labels).any(axis=1).mean() > 0.2, "the move hardly moved"
    truth = np.append(exact.probabilities @ label_free(exact.labels), exact.density_means)
    return errors(np.column_stack([label_free(after), expit(after_logits)]), truth).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    "target",
    [WORLD._replace(penalty=FORBIDDING), LOOSE, FACTORED],
    ids=["connected", "low penalty", "factors"],
)
@pytest.mark.parametrize("move", SCHEDULES)
def test_each_move_keeps_the_posterior(move, target):
    target = target._replace(**BUSY) if move in ("swap", "reflect") else target
    exact, blank = enumerate_posterior(target), advance.blank(7)._replace(groups=GROUPS)
    if move in ("leap", "guided split-merge"):
        blank = blank._replace(landmarks=landmarks_of(exact))
    if move == "reflect":
        blank = blank._replace(symmetries=IMAGES)
    assert drift(exact, sweeps(target, blank, SCHEDULES[move], 12)) < MOST_ERRORS


def drift_of(move, exact, *arguments, target=WORLD):
    return drift(exact, alone(target, move, *arguments))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name", "right", "wrong"),
    [
        (single_state, "jump", "margin = hastings + ", "margin = "),
        (split_merge, "split_merge", "hastings -= log(merge_share)", "pass"),
        (patch, "move_patch", "hastings += log(product * ways_back / ways_there)", "pass"),
        (leap, "leap", "margin = hastings + ", "margin = "),
        (regroup, "regroup", "margin -= log(_chance(chain, place, size))", "pass"),
        (swap, "swap", "margin += hastings + ", "margin += "),
    ],
    ids=["jump", "split-merge", "patch", "leap", "regroup", "swap"],
)
def test_a_broken_hastings_term_is_caught(module, name, right, wrong):
    target = WORLD._replace(**BUSY) if name == "swap" else WORLD
    exact, broken = enumerate_posterior(target), mutant(module, name, (right, wrong))
    arguments = {
        "swap": (),
        "jump": (),
        "split_merge": (0.2, np.inf, np.empty(0), False),
        "move_patch": (0.0,),
        "leap": (leap_table(landmarks_of(exact), np.zeros(8)),),
        "regroup": (GROUPS,),
    }
    assert drift_of(broken, exact, *arguments[name], target=target) > MOST_ERRORS


def test_reflections_with_no_inverses_are_caught():
    target = WORLD._replace(**BUSY)
    exact, blank = enumerate_posterior(target), advance.blank(7)._replace(symmetries=IMAGES[:1])
    assert drift(exact, sweeps(target, blank, MoveCounts(), 12)) > MOST_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize("is_weighted", [True, False])
def test_gibbs_among_a_sample_of_clusters_is_exact_if_they_are_weighted(is_weighted):
    changes = [
        ("_MOST_CHOICES = 6", "_MOST_CHOICES = 2"),
        ("if count <= _MOST_CHOICES:", "if count < _MOST_CHOICES:"),
        ("    state, clusters = chain.states[mover], chain.clusters\n", RANDOM_MOVER),
    ]
    changes += [] if is_weighted else [("-log(_MOST_CHOICES * chance)", "-1.0")]
    moved = drift_of(mutant(single_state, "gibbs", *changes), enumerate_posterior(WORLD), 0)
    assert (moved < MOST_ERRORS) == is_weighted


@pytest.mark.slow
@pytest.mark.parametrize("is_blind", [True, False])
@pytest.mark.parametrize("name", ["gibbs", "split_merge"])
def test_putting_moves_off_beside_a_hub_is_exact_if_blind_to_the_move(name, is_blind):
    target = LOOSE._replace(pairs=BUSY["pairs"])
    if name == "gibbs":
        changes = [
            EAGER,
            ("    state, clusters = chain.states[mover], chain.clusters\n", RANDOM_MOVER),
        ]
        changes += [] if is_blind else [("num_clusters - is_alone)", "num_clusters)")]
        move, arguments = mutant(single_state, name, *changes), (0,)
    else:
        changes = [] if is_blind else [("num_clusters + is_split", "num_clusters")]
        move, arguments = mutant(split_merge, name, *changes), (0.2, np.inf, np.empty(0), False)
        move.__globals__["is_put_off"] = mutant(single_state, "is_put_off", EAGER)
    moved = drift_of(move, enumerate_posterior(target), *arguments, target=target)
    assert (moved < MOST_ERRORS) == is_blind


def test_warm_up_lets_a_hub_take_in_its_leaves_at_once():
    target = plain_target(2_000, [(0, leaf) for leaf in range(1, 2_000)], [], [])
    walk = warm_up(target, advance.start(target, 0), 0, 2, 0.0)
    assert walk.labels.max() > 1_000
    assert warm_up(target, walk, 1, 1, 0.1).labels.max() < 10


def test_ties_tilt_the_posterior_as_they_say():
    exact, partners = enumerate_posterior(LOOSE), np.array([0, 0, 1, 3, 3, 0, 6], np.int32)
    broken = (exact.labels != exact.labels[:, partners]).sum(axis=1)
    tilted = exact.probabilities * np.exp(-0.4 * (2 * broken - exact.labels.max(axis=1)))
    walk = advance.blank(7)._replace(ties=Ties(partners, 0.4), landmarks=landmarks_of(exact))
    drawn = advance.draw(LOOSE, walk, 0, 12_000, 1)[1]
    truth = tilted @ label_free(exact.labels) / tilted.sum()
    assert errors(label_free(drawn.labels), truth).max() < MOST_ERRORS
    untied = advance.log_densities(LOOSE, drawn.labels, drawn.logits)
    assert drawn.log_density == pytest.approx(untied)


@pytest.mark.slow
def test_a_rough_bias_changes_nothing():
    exact = enumerate_posterior(WORLD)
    bias = -np.array([0.0, 2.5, 0.3, 1.0, 3.0, 0.0, 2.0, 0.5])
    walk = advance.blank(7)._replace(bias=bias, landmarks=landmarks_of(exact))
    _, drawn, made = advance.draw(WORLD, walk, 0, 30_000, 1)
    assert made > 45_000
    truth = exact.probabilities @ label_free(exact.labels)
    assert errors(label_free(drawn.labels), truth).max() < MOST_ERRORS


@pytest.mark.parametrize("seed", range(25))
def test_any_small_world_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    target = random_target(rng, int(rng.integers(1, 8)))
    exact, walk = enumerate_posterior(target), advance.start(target, seed, 100)
    for tenth in range(10):
        walk = warm_up(target, walk, 10 * seed + tenth, 100, tenth / 10)
    drawn = advance.draw(target, walk, 1_000 + seed, 12_000, 1)[1]
    redrawn = complete(target, seed, drawn.labels, drawn.logits)
    comparisons = [
        (label_free(drawn.labels), exact.probabilities @ label_free(exact.labels)),
        (expit(drawn.logits), exact.density_means),
        (redrawn.mu, exact.reward_means),
    ]
    if len(target.pairs):
        comparisons.append((redrawn.bridges, exact.bridge_probabilities))
    assert max(errors(*pair).max() for pair in comparisons) < MOST_ERRORS


def test_running_counts_stay_true_on_a_larger_world():
    rng, pairs = np.random.default_rng(0), list(nx.gnm_random_graph(60, 110, seed=0).edges)
    target = plain_target(60, pairs[:90], rng.integers(60, size=(20, 3)), pairs[90:], penalty=0.05)
    walk, schedule = advance.start(target, 0), MoveCounts(1, 20, 40, 10, 0.3, 0.5)
    for seed in range(10):
        walk, drawn, _ = advance.run(target, walk, schedule, seed, 1, 30)
        held = target._replace(priors=np.zeros((4, 2)), densities=expit(walk.logits))
        recounted = advance.run(held, walk, MoveCounts(), 0)[1].log_density[0]
        priors = np.log(expit(walk.logits) * expit(-walk.logits)).sum()
        assert drawn.log_density[0] == pytest.approx(recounted + priors, abs=1e-6)


def test_starts_from_the_prior_follow_it():
    rng = np.random.default_rng(0)
    target = random_target(rng, 5, penalty=0.0, has_edges=False, link_rule=0)
    target = target._replace(tasks=target.tasks[:0], reward_precisions=np.zeros(5))
    exact = enumerate_posterior(target)
    starts = np.array([prior_partition(target, rng) for _ in range(3_000)])
    truth = exact.probabilities @ label_free(exact.labels)
    assert errors(label_free(starts), truth).max() < MOST_ERRORS
