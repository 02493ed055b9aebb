"""With groups of clusters or latent edges, each move must still keep the exact posterior."""

from functools import cache

import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from mutants import alone, mutant, sweeps
from scipy.special import expit, logit

import hierarchy_ppl as hp
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.landmarks import Landmarks, pooled
from hierarchy_ppl.inference.moves import flips, single_state, upper_patch
from hierarchy_ppl.inference.moves.sweep import MoveCounts
from hierarchy_ppl.inference.repeated import Inference

EDGES = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5)]
WALK = [0, 1, 2, 3, 2, 0, 2, 3, 4]
CASES = {
    "nested": ("tomov_nested", 100.0, hp.World(nx.Graph(EDGES), hidden=[(0, 5)])),
    "loosely nested": ("tomov_nested", 0.5, hp.World(nx.Graph(EDGES[:5]), tasks=[(0, 4, 2)])),
    "walks": (
        "tomov_walks",
        1.5,
        hp.World(nx.Graph(EDGES), hidden=[(0, 5), (1, 3), (5, 3), (0, 3), (1, 5)], walks=[WALK]),
    ),
}
SCHEDULES = {
    "own move": MoveCounts(flips=1, upper_patches=4),
    "gibbs": MoveCounts(scans=1, flips=1),
    "jump": MoveCounts(jumps=8),
    "patch": MoveCounts(patches=30, joint_share=0.5, flips=1),
    "split-merge": MoveCounts(split_merges=5, far_share=0.3, joint_share=0.5),
    "regroup": MoveCounts(regroups=12),
    "leap": MoveCounts(),
}
GROUPS = np.array([[0, 2, -1], [3, 1, 2], [4, 3, -1]], np.int32)
DRAWS = 4_500


@cache
def exactly(case):
    """The target, independent draws of its whole state, and the true means of `watched`."""
    model, penalty, world = CASES[case]
    target = Inference(model, {"penalty": penalty}).target(world, is_closed=False)
    found = hp.infer(world, model=model, method="exact", chains=1, draws=DRAWS, penalty=penalty)
    exact, sites = found.exact, {name: values[0] for name, values in found.samples.items()}
    if target.is_nested:
        names, rest = ["p", "q", "p_2", "p_task", "q_2", "p_top"], sites["cluster_2"]
        of_rest = exact.upper_probabilities @ label_free(exact.upper_labels)
    else:
        names, rest = ["p", "q", "p_high", "p_task"], sites["graph"][:, len(world.edges) :]
        of_rest = exact.edge_probabilities
    logits = np.column_stack([*(logit(sites[name]) for name in names), rest])
    truth = [
        exact.probabilities @ label_free(exact.labels),
        [exact.means[x] for x in names],
        of_rest,
    ]
    return target, sites["cluster"], logits, np.concatenate(truth)


def watched(target, labels, logits):
    count = 6 if target.is_nested else 4
    rest = label_free(logits[:, count:]) if target.is_nested else logits[:, count:]
    return np.column_stack([label_free(labels), expit(logits[:, :count]), rest])


def drift(case, move):
    target, labels, logits, truth = exactly(case)
    after, after_logits = move(labels, logits)
    changed = (after != labels).any(axis=1) | (after_logits[:, -5:] != logits[:, -5:]).any(axis=1)
    assert changed.mean() > 0.15, "the move hardly moved"
    return errors(watched(target, after, after_logits), truth).max()


@pytest.mark.parametrize("move", SCHEDULES)
@pytest.mark.parametrize("case", CASES)
def test_each_move_keeps_the_posterior(case, move):
    target, labels, logits, _ = exactly(case)
    walk = advance.blank(target.num_states, 60, target.columns)._replace(groups=GROUPS)
    if move == "leap":  # the heights are wrong on purpose
        heights = np.random.default_rng(0).normal(size=60)
        met = Landmarks(labels[:60], heights, logits[:60, target.columns.upper].astype(np.int32))
        walk = walk._replace(landmarks=pooled(walk.landmarks, met))
    assert drift(case, sweeps(target, walk, SCHEDULES[move], 8)) < MOST_ERRORS


def test_rewiring_keeps_the_posterior():
    target = exactly("walks")[0]
    walk = advance.blank(target.num_states, 0, target.columns)
    assert drift("walks", sweeps(target, walk, MoveCounts(rewires=12), 8)) < MOST_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "module", "name", "changes"),
    [
        ("nested", upper_patch, "move_upper_patch", [("margin = hastings - ", "margin = -")]),
        ("nested", single_state, "jump", [("+ seat(", "+ 0 * seat(")]),
        (
            "walks",
            flips,
            "flip",
            [
                (
                    "flip(chain: Chain, row: int) -> None:",
                    "flip(chain):\n    row = np.random.randint(6, 11)",
                ),
                ("log(degree / (degree + 1))", "0.0"),
            ],
        ),
        ("walks", flips, "rewire", [("margin += log(product) + ", "margin += ")]),
        ("walks", flips, "rewire", [(" - rough / 2", "")]),
    ],
    ids=["upper patch", "seating", "flip", "rewire", "first test of rewire"],
)
def test_a_broken_move_is_caught(case, module, name, changes):
    assert drift(case, alone(exactly(case)[0], mutant(module, name, *changes))) > MOST_ERRORS
