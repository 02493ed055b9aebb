"""The parts of `--as-published`, against calculations by hand."""

from itertools import combinations
from math import factorial, log, prod

import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free

from hierarchy_ppl import World
from hierarchy_ppl import studies as st
from hierarchy_ppl.inference.exact import enumerate_posterior
from hierarchy_ppl.inference.paper import run_paper_chain
from hierarchy_ppl.inference.paper.run import advance_particles, prior_particles
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.reproduction import pair_program
from hierarchy_ppl.reproduction.authors_particles import authors_updates
from hierarchy_ppl.studies.conditions import answers_of
from hierarchy_ppl.worlds import builtin


@pytest.mark.slow
def test_a_chain_that_is_stopped_again_and_again_still_reaches_the_posterior():
    world = World(nx.path_graph(4), [(0, 1, 3)], [(0, 30.0), (3, 2.0)])
    target = closed_target("tomov", world, {"mu_sd": 2.0, "theta_sd": 3.0, "penalty": 100.0})
    drawn, labels, rng = run_paper_chain(target, 0, 500, 1), [], np.random.default_rng(0)
    for _ in range(3_000):
        drawn = advance_particles(target, drawn, 50, rng)  # theta and mu move less than an sd
        labels.append(drawn.labels[0])
    exact = enumerate_posterior(target)
    expected = exact.probabilities @ label_free(exact.labels)
    assert errors(label_free(np.array(labels)), expected).max() < MOST_ERRORS


def test_particles_start_from_the_prior():
    target = closed_target("tomov_adjacent", World(nx.empty_graph(3)), {"alpha": 2.0})
    labels = prior_particles(target, 600, np.random.default_rng(0)).labels
    assert errors(label_free(labels), [1 / 3] * 3 + [2 / 3 + 2 / 4]).max() < MOST_ERRORS


def test_one_chain_carries_a_participant_from_probe_to_probe():
    probes = dict.fromkeys((61, 62), (6, 1))
    schedule = st.Schedule(st.Stage([(1, 3, 20), (4, 6, 20), (10, 7, 20)]), probes=probes)
    condition = st.Condition(builtin("subway10"), st.FirstMove(6, 1, 5), 10, schedule=schedule)
    answers = answers_of(condition, st.PaperLearner(sweeps=600, one_chain=True), 60, 0)
    first, second = (each.levels[each.weights.argmax(axis=1), 0] for each in answers.values())
    # These tasks freeze a chain, so two fresh ones would agree only as two participants do.
    own, others = ((first == rows).all(axis=1).mean() for rows in (second, second[::-1]))
    assert own > 0.7 > 0.5 > others


def test_the_density_of_the_program_for_exp8():
    edges, unscored = [(0, 1), (0, 2), (1, 3), (2, 4), (3, 4)], [(1, 2), (2, 3), (0, 4)]
    p, q, p_high = 0.7, 0.2, 0.4
    for labels in ([0, 0, 0, 0, 0], [0, 1, 0, 0, 1], [2, 0, 1, 1, 2]):
        sizes, density = np.bincount(labels), 1.0
        for a, b in set(combinations(range(5), 2)) - set(unscored):
            chance = p if labels[a] == labels[b] else p * q
            density *= chance if (a, b) in edges else 1 - chance
        for first, second in {(labels[a], labels[b]) for a, b in edges}:
            density *= p_high / (sizes[first] * sizes[second] * p * q)
        density *= prod(factorial(size - 1) for size in sizes)
        given = map(np.array, ([labels], [[p, q, p_high]], edges, unscored))
        assert pair_program._mean_log_density(*given) == pytest.approx(log(density))


@pytest.mark.slow
def test_the_program_prefers_the_pairs_that_its_saved_run_did():
    """In that run, all 40 participants chose B on graphs 3 and 4 before the lapse."""
    worlds = builtin("active_3"), builtin("active_4")
    picks = [pair_program.pair_scores(w, seed).argmin() for w in worlds for seed in range(10)]
    assert np.mean(picks) > 0.8


def test_the_authors_particles_give_a_signal_for_each_edge():
    updates = authors_updates(World(nx.cycle_graph(3)), [(0, 1), (1, 2), (2, 0)], seed=0)
    assert updates.trials["is_first_edge"].tolist() == [True, True, False]
    assert updates.trials["signal"][1] == 0 < updates.trials["signal"][2]
    assert updates.dissimilarity.shape == (3, 3)
