"""The sampler that finds the hierarchies behind a person's answers, against a sum over all."""

from functools import cache

import networkx as nx
import numpy as np
import plain_people as plain
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from plain_people import GRAPH, task
from scipy import stats

from hierarchy_ppl import World
from hierarchy_ppl.fitting.data.keeping import given_answers
from hierarchy_ppl.inference.online.filter import LeanFilter
from hierarchy_ppl.learning import annealing
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.posterior.partitions import in_order
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES
from hierarchy_ppl.responses.question import question_in

RING = nx.compose(nx.cycle_graph(9), nx.Graph([(0, 2), (0, 3), (0, 7), (4, 6)]))
ANSWERS = plain.judged(RING, (0, 1, 0, 2, 2, 3, 3, 0, 4), 60, 0.8, np.random.default_rng(1))
TASKS = [task(4, 5), task(1, 0, 8)] * 3


def with_likelihoods(graph, trials):
    """As the sampler takes them, and their likelihood under each of `plain.partitions`."""
    world, answers = World(graph), [each for t in trials for each in plain.answers(graph, t)]
    questions = [question_in(world, BUILT_IN_RESPONSES[plain.kind(t)], posed(t)) for t in trials]
    likelihoods = np.prod([plain.lapsing(chances, 0.8)[:, at] for chances, at in answers], axis=0)
    return given_answers(world, questions, [at for _, at in answers]), likelihoods


def posed(trial):
    return {name: trial[name] for name in trial.keys() - {"choice", "answer"}}


@pytest.mark.parametrize("has_hastings", [True, False])
def test_its_moves_keep_the_posterior(has_hastings, monkeypatch):
    propose = annealing._Swarm._proposals

    def as_if_symmetric(swarm):
        proposed, log_ratios = propose(swarm)
        return proposed, np.where(log_ratios > -np.inf, 0.0, log_ratios)

    if not has_hastings:
        monkeypatch.setattr(annealing._Swarm, "_proposals", as_if_symmetric)
    rng, world = np.random.default_rng(0), World(GRAPH)
    answers, likelihoods = with_likelihoods(
        GRAPH, plain.judged(GRAPH, (0, 1, 1, 1, 0, 0), 4, 0.8, rng)
    )
    population = LeanFilter(world, model="any_partition", particles=3_000, seed=0).population()
    swarm = annealing._Swarm(world, [population], answers, [np.log(2.0)], rng)
    swarm.reweigh(0.8)
    for _ in range(40):
        swarm.move()
    joint = plain.restaurant(GRAPH, 2.0) * likelihoods
    expected = joint @ label_free(np.array(plain.partitions(GRAPH))) / joint.sum()
    found = errors(label_free(in_order(swarm.state()[0])), expected)
    assert (found.max() < MOST_ERRORS) == has_hastings


@cache
def case(model):
    theory = Discovery(World(RING), model=model, method="particles")
    beliefs = [plain.ideal(RING, TASKS[:n]) for n in (0, 6)] if model == "tomov" else []
    return (
        theory,
        np.array(beliefs or [plain.restaurant(RING)] * 2),
        *with_likelihoods(RING, ANSWERS),
    )


def summary(priors, likelihoods):
    """For each belief: ln P(answers), and each pair's co-clustering given them."""
    joint = priors * likelihoods
    pairs = label_free(np.array(plain.partitions(RING)))[:, :-1]
    return np.column_stack([np.log(joint.sum(axis=1)), joint @ pairs / joint.sum(axis=1)[:, None]])


def is_unbiased(model):
    """Within the error of a mean of five runs. The answers carry 12 bits."""
    theory, beliefs, answers, likelihoods = case(model)
    places = {labels: place for place, labels in enumerate(plain.partitions(RING))}
    trials, found = [Trial(each["start"], each["goal"]) for each in TASKS], []
    for seed in range(5):
        support = theory.with_changes(seed=seed).keepable(trials, [0, 6], answers)
        rows = [places[tuple(labels)] for labels in support.hierarchies.levels[:, 0].tolist()]
        priors = np.zeros(beliefs.shape)
        priors[:, rows] = support.priors[support.which]
        found.append(summary(priors, likelihoods))
    misses = np.array(found) - summary(beliefs, likelihoods)
    assert misses.std(axis=0).max() < 0.5  # or noise would hide a bias
    unseen = 0.005  # a partition that is too rare to be drawn leaves no spread
    return (abs(misses.mean(axis=0)) < stats.t.isf(1e-3, 4) * stats.sem(misses) + unseen).all()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["any_partition", pytest.param("tomov", marks=pytest.mark.slow)])
def test_it_finds_the_likelihood_and_the_posterior(model):
    assert is_unbiased(model)


def test_that_fails_if_the_draws_are_not_weighted_back(monkeypatch):
    monkeypatch.setattr(annealing, "_stands_for", lambda sources, shares, draws: shares)
    assert not is_unbiased("any_partition")
