"""Users' terms drawn at random: every method against a brute force that shares no code with it."""

from math import fsum

import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro import sample
from scipy.special import softmax
from small_targets import brute_force, plain_target

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.fitting import predict
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.models import tomov
from hierarchy_ppl.planning.batch import mean_first_steps

SIZE, PARTICLES = 6, 4_000
RING = hp.World(nx.cycle_graph(SIZE), reward_span=(0, 30))
# Of a cluster's size and of a sum, with `xp` as NumPy or jax.numpy. All have a branch at 0.
SCORES = [
    lambda xp, size, total: xp.where(total != 0, -0.5 * xp.log(abs(total) / size + 1e-300), 0.0),
    lambda xp, size, total: xp.where(total == 0, 0.5 * size, -total * (size - 1)),
    lambda xp, size, total: xp.where((size > 3) & (total != 0), -xp.inf, xp.sign(total)),
]
# What scales the table, from each state's numbers of arrivals and of rewards, and its mean reward.
SOURCES = {
    "nothing": lambda arrivals, counts, means: 1.0,
    "tasks": lambda arrivals, counts, means: arrivals * (np.arange(SIZE) % 5 > 0),
    "rewards": lambda arrivals, counts, means: counts * (means > 4) * means / 7,
}


def decimals(rng):
    return rng.uniform(0.1, 1, SIZE).round(2) * rng.permutation([0, 0, 1, 1, 1, 1])


class Case:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.source = list(SOURCES.values())[seed % 3]
        self.scores = SCORES[(seed + seed // 3) % 3], SCORES[rng.integers(2)]
        self.states, self.edges = decimals(rng), decimals(rng)
        starts = rng.integers(SIZE, size=3)
        goals = (starts + rng.integers(1, SIZE, 3)) % SIZE
        self.trials = list(zip(starts, goals, rng.uniform(0, 30, 3).round(1), strict=True))

    def model(self, world):
        def score(size, state_sums, edge_sums):
            return self.scores[0](jnp, size, state_sums[0]) + self.scores[1](
                jnp, size, edge_sums[0]
            )

        _, goals, repeats = world.task_table.T
        arrivals = jnp.zeros(SIZE).at[goals].add(repeats)
        table = self.states * self.source(arrivals, world.reward_counts, world.reward_summary[:, 0])
        term = hd.ClusterFactor(world, tomov.model(world), score, states=table, edges=self.edges)
        sample("own", term, obs=True)

    def truth(self):
        """The connected partitions, and their probabilities."""
        starts, goals, rewards = map(np.array, zip(*self.trials, strict=True))
        counts = np.bincount(goals, minlength=SIZE)
        means = np.bincount(goals, rewards, SIZE) / np.maximum(counts, 1)
        priors = {"theta_mean": 15.0, "theta_sd": 10.0, "mu_sd": 10.0, "penalty": 1e4}
        seen = {"reward_means": means, "reward_precisions": counts / (100 * counts + 25)}
        tasks = np.column_stack([starts, goals, np.ones(3)])
        usual = brute_force(plain_target(SIZE, RING.edges, tasks, **priors, **seen)).probabilities
        labels = np.array([row for row in usual if usual[row] > 0])
        log_weights = np.log([chance for chance in usual.values() if chance > 0])
        table = self.states * self.source(counts, counts, means)
        for number, row in enumerate(labels):
            for members in (row == label for label in set(row)):
                inner = self.edges[members[np.array(RING.edges)].all(axis=1)]
                for score, values in zip(self.scores, (table[members], inner), strict=True):
                    log_weights[number] += score(np, members.sum(), fsum(values))
        return labels, softmax(log_weights)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*changes as the data arrive", "ignore:Not converged")
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 9))]
)
def test_every_method_agrees_with_a_brute_force(seed):
    case = Case(seed)
    labels, weights = case.truth()
    expected = weights @ label_free(labels)
    tasks, rewards = [trial[:2] for trial in case.trials], [trial[1:] for trial in case.trials]
    seen = RING.replace(tasks=tasks, rewards=rewards)

    found, shares = hp.infer(seen, model=case.model, method="exact", draws=1).partitions()
    assert shares @ label_free(found) == pytest.approx(expected, abs=1e-5)

    draws = hp.infer(seen, model=case.model, method="mcmc", draws=3_000).samples["cluster"]
    assert errors(label_free(np.concatenate(draws)), expected).max() < MOST_ERRORS

    learner = ParticleFilter(RING, model=case.model, particles=PARTICLES)
    for task, reward in zip(tasks, rewards, strict=True):
        learner.observe_task(*task)
        learner.observe_reward(*reward)
    found, shares = learner.partitions()
    # At least 30% of the particles stay effective.
    variances = weights @ (label_free(labels) - expected) ** 2
    limit = MOST_ERRORS * np.sqrt(variances / (0.3 * PARTICLES)) + 2 / PARTICLES
    assert (abs(shares @ label_free(found) - expected) < limit).all()

    trials = pd.DataFrame([*case.trials, (0, 3, None)], columns=["start", "goal", "reward"])
    moves = predict(RING, trials.assign(phase=[*"aaab"]), model=case.model, epsilon=1, phases="b")
    steps = mean_first_steps(RING, labels, weights, 0, 3)
    assert dict(moves[["option", "probability"]].values) == pytest.approx(steps, abs=1e-5)
