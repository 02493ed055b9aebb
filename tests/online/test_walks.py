"""The filter on walks, against the exact posterior after the same observations."""

from itertools import islice, pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from monte_carlo import label_free

import hierarchy_ppl as hp
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.inference.online import walking
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.learning.watching import WatchingDiscovery

START = hp.World(nx.path_graph(5), hidden=[(0, 2), (0, 3), (1, 3), (2, 4), (0, 4)])


def exactly(world):
    return hp.infer(world, model="tomov_walks", method="exact", draws=1)


def follow(seed):
    learner = ParticleFilter(START, model="tomov_walks", seed=seed)
    learner.observe_walk([0, 1, 2, 0, 1, 0])
    learner.observe_task(3, 4)
    learner.observe_pair(1, 3, False)
    learner.observe_step(3, 4)  # a new walk
    learner.observe_step(4, 2)
    learner.observe_reward(0, 40.0)
    return learner


def largest_error():
    """In standard errors over seeds, of the partition, the next step and the evidence."""
    learners = [follow(seed) for seed in range(12)]
    world = learners[0].world
    assert world.walks == ((0, 1, 2, 0, 1, 0), (3, 4, 2)) and world.hidden == ((0, 3), (0, 4))
    exact = exactly(world)
    after = [exactly(world.replace(walks=[*world.walks, [0, state]])) for state in (1, 2, 3, 4)]
    truth = [
        *exact.exact.probabilities @ label_free(exact.exact.labels),
        *(5 * np.exp(each.log_evidence - exact.log_evidence) for each in after),
        exact.log_evidence - exactly(START).log_evidence,
    ]
    found = np.array(
        [
            [
                *each.partitions()[1] @ label_free(each.partitions()[0]),
                *each.next_probabilities(0).values(),
                each.table()["log_evidence_gain"].iloc[-1],
            ]
            for each in learners
        ]
    )
    return np.max(abs(found.mean(axis=0) - truth) / (found.std(axis=0, ddof=1) / 12**0.5))


@pytest.mark.slow
def test_the_filter_matches_the_exact_posterior():
    assert largest_error() < 6  # Student's t with 11 degrees of freedom, once in 10,000


@pytest.mark.slow
def test_a_new_edge_that_is_not_weighed_is_caught(monkeypatch):
    monkeypatch.setattr(walking, "log_expit", np.zeros_like)
    assert largest_error() > 6


def test_a_far_reward_is_followed_by_every_seed():
    world, gains = hp.World(nx.barbell_graph(4, 0), walks=[[0, 1, 2, 3]]), []
    for seed in range(5):
        learner = ParticleFilter(world, model="tomov_walks", seed=seed)
        for state, value in enumerate((0.0, 100.0, -100.0)):
            learner.observe_reward(state, value)
        gains.append(learner.table()["log_evidence_gain"].iloc[-1])
    truth = exactly(learner.world).log_evidence - exactly(world).log_evidence
    assert np.abs(np.subtract(gains, truth)).max() < 3  # a missed mode costs 28 nats


def test_surprise_is_of_the_predicted_step_and_falls_to_the_degree():
    learner = ParticleFilter.from_states("abcd", model="tomov_walks")
    assert list(learner.next_probabilities("a").values()) == pytest.approx([1 / 3] * 3, abs=0.06)
    learner.observe_walk(["a", "b", "a", "b", "c"])
    chance = learner.next_probabilities()["a"]
    learner.observe_step("c", "a")
    assert learner.table()["surprise"].iloc[-1] == pytest.approx(-np.log2(chance), abs=0.1)
    learner.observe_walk(list("abc" * 40))
    assert learner.table()["surprise"].iloc[-1] == pytest.approx(1.0, abs=0.01)


def test_the_communities_emerge_from_a_walk_alone():
    graph, rng, path = hp.load_world("schapiro").graph, np.random.default_rng(0), [1]
    for _ in range(400):
        path.append(list(graph[path[-1]])[rng.integers(4)])
    learner = ParticleFilter.from_states(sorted(graph), model="tomov_walks", particles=200)
    learner.observe_walk(path)
    assert learner.partitions()[0][0].tolist() == np.repeat(range(3), 5).tolist()
    table = learner.table().tail(100)
    crosses = (table["first"] - 1) // 5 != (table["second"] - 1) // 5
    assert (table["boundary_before"] > 0.5).equals(crosses)


def test_a_whole_walk_gives_what_its_steps_give():
    path = [0, 1, 2, 0, *[1, 2, 3, 2, 1, 0] * 30, 4, 3]
    whole, stepped = (ParticleFilter(START, model="tomov_walks", particles=100) for _ in range(2))
    whole.observe_walk(path)
    for step in pairwise(path):
        stepped.observe_step(*step)
    pd.testing.assert_frame_equal(whole.table(), stepped.table())
    pd.testing.assert_frame_equal(whole.boundary_probabilities(), stepped.boundary_probabilities())
    assert whole.next_probabilities() == pytest.approx(stepped.next_probabilities())


@pytest.mark.slow
def test_a_surprising_step_is_weighed_on_more_draws(monkeypatch):
    world = START.replace(walks=[[0, 1] * 6])
    before, after = exactly(world), exactly(world.replace(walks=[*world.walks, [0, 3]]))

    def rows():
        for seed in range(12):
            learner = ParticleFilter(world, model="tomov_walks", particles=160, seed=seed)
            learner.observe_step(0, 3)
            yield learner.table()

    pooled = pd.concat(rows())
    chances = np.exp(pooled["log_evidence_gain"])
    error = chances.mean() - np.exp(after.log_evidence - before.log_evidence)
    assert abs(error) < 6 * chances.sem()
    monkeypatch.setattr(walking, "_MOST_ROUNDS", 1)
    alone = pd.concat(islice(rows(), 3))
    assert pooled["effective_particles"].min() >= 160 / 2 > alone["effective_particles"].max()
    assert pooled["effective_particles"].mean() > 2 * alone["effective_particles"].mean()


def test_a_watcher_holds_the_belief_of_the_trial_that_it_last_yielded():
    theory = WatchingDiscovery(hp.World(nx.cycle_graph(4)), model="tomov_walks", particles=50)
    path = [0, 1, 2, 3, *[0, 1, 0, 3] * 10]
    trials = [Trial(0), Trial(0, 2), *(Trial(step[0], None, step) for step in pairwise(path))]
    for trial, steps in zip(trials, theory._watch(trials), strict=True):
        for step in steps:
            assert theory.boundary_score(*trial.path) == pytest.approx(step.boundary)


def test_to_tomov_a_step_is_a_seen_edge():
    stepped, shown = ParticleFilter(START), ParticleFilter(START)
    stepped.observe_step(0, 2)
    shown.observe_pair(0, 2, True)
    assert stepped.table()["surprise"].equals(shown.table()["surprise"])
    with pytest.raises(hp.ModelError, match="such as tomov_walks"):
        stepped.next_probabilities()


def test_a_bad_walk_changes_nothing():
    learner = ParticleFilter(START, model="tomov_walks", particles=20)
    with pytest.raises(hp.InputError, match="No walk has begun"):
        learner.next_probabilities()
    for path, message in (([0, 1, 4], "no edge"), ([0, 1, 1], "stays"), ([0], "two states")):
        with pytest.raises(hp.InputError, match=message):
            learner.observe_walk(path)
    assert not learner.world.walks
