"""Forgetting, against a learner that is written out here and does not use `simulate`."""

from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from hierarchy_ppl import InputError, World, infer, models
from hierarchy_ppl.fitting import fit, predict
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.planning import Hierarchy, first_step_probabilities
from hierarchy_ppl.posterior import load
from hierarchy_ppl.rivals import Trial, load_theory

RING = World(nx.cycle_graph(6))
# Blocks teach one way of pairing the states and then the other. A task across shows which holds.
BLOCKS = [[(0, 1), (2, 3), (4, 5)], [(1, 2), (3, 4), (5, 0)]]
TASKS = [task for block in BLOCKS * 2 for task in [*block, *block, (2, 5)] * 2]
TABLE = pd.DataFrame(TASKS, columns=["start", "goal"])


@cache
def before_tasks():
    labels, weights = infer(RING, method="exact", draws=1).partitions()
    rings = [Hierarchy(RING, row) for row in labels]
    clockwise = {
        (a, b): [first_step_probabilities(ring, a, b).get((a + 1) % 6, 0.0) for ring in rings]
        for a, b in set(TASKS)
    }
    return labels, weights, clockwise


def beliefs(retention):
    """The probability of each partition before each trial, and after the last."""
    labels, weights, _ = before_tasks()
    nodes, widths = np.polynomial.legendre.leggauss(200)
    p_task, widths = ((nodes + 1) / 2) ** 2, widths * (nodes + 1)
    scores = np.zeros((len(labels), len(nodes)))
    for start, goal in [*TASKS, (0, 0)]:
        joint = weights * (np.exp(scores) @ widths)
        yield joint / joint.sum()
        size = (labels == labels[:, [start]]).sum(axis=1, keepdims=True)
        stays = labels[:, [start]] == labels[:, [goal]]
        scores = retention * (
            scores + np.log(np.where(stays, 1, p_task) / (size + p_task * (6 - size)))
        )


def clockwise_chances(retention):
    moves = before_tasks()[2]
    return np.array([b @ moves[task] for b, task in zip(beliefs(retention), TASKS, strict=False)])


def predicted(table, **options):
    moves = predict(RING, table, epsilon=1, alpha=1, **options)
    return moves["probability"][moves["option"] == (moves["start"] + 1) % 6].to_numpy()


@pytest.mark.parametrize("retention", [0.0, 0.7, 1.0])
def test_a_task_seen_k_trials_ago_counts_retention_to_the_k(retention):
    truth = clockwise_chances(retention)
    np.testing.assert_allclose(predicted(TABLE, retention=retention), truth, atol=1e-5)
    theory = load_theory("tomov", RING, retention=retention)
    theory.learn([Trial(*task) for task in TASKS[:20]])
    assert theory.next_move_probabilities(*TASKS[20])[3] == pytest.approx(truth[20], abs=1e-5)


@pytest.mark.slow
def test_particles_and_fresh_posteriors_forget_too():
    truth, unfaded = (clockwise_chances(retention)[:21] for retention in (0.8, 1.0))
    sampled = predicted(TABLE[:21], retention=0.8, method="particles", particles=1000)
    limit = 4 * 0.5 / 1000**0.5
    assert np.abs(sampled - truth).max() < limit < np.abs(unfaded - truth).max() / 2
    last = TABLE[:21].assign(phase=[*"a" * 20, "b"])
    chains = predicted(last, retention=0.8, method="mcmc", phases="b")
    assert abs(chains[0] - truth[20]) < limit < abs(unfaded[20] - truth[20]) / 2


def test_the_filter_keeps_the_starting_worlds_tasks_and_the_evidence():
    def own(world):  # a user's model is checked against the filter's running target
        return models.tomov.model(world)

    learner = ParticleFilter(RING.replace(tasks=[(0, 1, 2)]), model=own, particles=2000)
    for task in [(0, 1), (3, 5)]:
        learner.observe_task(*task)
        learner.forget(0.5)
    assert learner.world.tasks == [(0, 1, 2.25), (3, 5, 0.5)]
    exact = infer(learner.world, method="exact", draws=1).log_evidence
    assert learner.table()["log_evidence"][4] == pytest.approx(exact, abs=4 / 2000**0.5)


@pytest.mark.slow
@pytest.mark.parametrize("retention", [0.8, 0.95])
def test_a_known_retention_is_recovered(retention):
    rng, count = np.random.default_rng(0), 150
    went = rng.random((count, len(TASKS))) < 0.05 + 0.9 * clockwise_chances(retention)
    rows = [
        (person, start, goal, (start, (start + (1 if is_clockwise else -1)) % 6))
        for person, moves in enumerate(went)
        for (start, goal), is_clockwise in zip(TASKS, moves, strict=True)
    ]
    trials = pd.DataFrame(rows, columns=["participant", "start", "goal", "path"])
    given = {"epsilon": 0.9, "alpha": 1, "pooling": "pooled", "held_out": False, "checks": False}
    found = fit(trials, RING, models="tomov", free="retention", **given)["tomov"]

    values, total = np.linspace(retention - 0.3, 1, 141), went.sum(axis=0)
    chances = 0.05 + 0.9 * np.array(list(map(clockwise_chances, values)))
    weights = softmax(np.log(chances) @ total + np.log1p(-chances) @ (count - total))
    mean = weights @ values
    spread = np.sqrt(weights @ (values - mean) ** 2)
    assert found.converged and spread < 0.05 and abs(mean - retention) < 3 * spread
    assert found.samples["retention"].mean() == pytest.approx(mean, abs=4 * spread / 400**0.5)


def test_a_models_own_parameter_of_that_name_stays_its_own():
    def own(world, *, retention=2.0):
        return models.tomov.model(world, alpha=retention)

    for given, alpha in [({}, 2.0), ({"retention": 1.0}, 1.0)]:
        ours = predict(RING, TABLE[:4], model=own, **given)["probability"]
        np.testing.assert_allclose(ours, predict(RING, TABLE[:4], alpha=alpha)["probability"])
    with pytest.raises(InputError, match="retention must be from 0 to 1"):
        predict(RING, TABLE, retention=1.5)


def test_a_world_with_faded_tasks_is_followed_and_stored(tmp_path):
    theory = load_theory("tomov", RING, retention=0.7)
    theory.learn([Trial(*task) for task in TASKS[:20]])
    moves = predict(theory.seen, TABLE[20:21], epsilon=1).set_index("option")["probability"]
    assert moves[3] == pytest.approx(clockwise_chances(0.7)[20], abs=1e-5)
    theory.posterior.save(tmp_path)
    assert load(tmp_path).world.tasks == theory.seen.tasks
