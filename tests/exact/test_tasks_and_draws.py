import networkx as nx
import numpy as np
import pytest
from scipy.special import expit, log_expit, logsumexp
from scipy.stats import beta, kstest
from small_targets import all_partitions, plain_target, random_target

from hierarchy_ppl import InputError
from hierarchy_ppl.inference.exact import enumerate_posterior, task_log_likelihoods_by_trial
from hierarchy_ppl.inference.exact.task_term import TaskTerm

PRIORS = [(1, 1), (0.01, 0.3), (0.5, 0.02), (400, 3), (2, 900)]


def two_clusters(size, staying, crossing, prior):
    """Twelve states, with every task starting in a cluster of `size`."""
    tasks = [(0, 0, staying), (0, 11, crossing)]
    target = plain_target(12, [], tasks, priors=np.tile(np.array(prior, float), (4, 1)))
    return TaskTerm(target), (np.arange(12) >= size).astype(np.int8)[None]


def on_a_fine_grid(size, staying, crossing, prior):
    """Logits, and the logarithm of the joint density times each cell's width."""
    points, step = np.linspace(-9, 9, 60_001, retstep=True)
    logits = np.sinh(points)
    log_prior = prior[0] * log_expit(logits) + prior[1] * log_expit(-logits)
    log_prior += np.log(np.cosh(points) * step)
    normalisers = (staying + crossing) * np.log(size + expit(logits) * (12 - size))
    return logits, log_prior - logsumexp(log_prior) + crossing * log_expit(logits) - normalisers


@pytest.mark.parametrize("prior", PRIORS)
def test_task_integral_for_any_prior_and_number_of_tasks(prior):
    for size in (1, 3, 11):
        for counts in [
            (1, 0),
            (0, 1),
            (5, 9),
            (70, 10),
            (5000, 0),
            (0, 5000),
            (9e4, 7),
            (6e4, 4e4),
        ]:
            term, labels = two_clusters(size, *counts, prior)
            logits, log_joint = on_a_fine_grid(size, *counts, prior)
            total = logsumexp(log_joint)
            assert term.log_likelihoods(labels)[0] == pytest.approx(total, abs=1e-6)
            mean = np.exp(log_joint - total) @ expit(logits)
            assert term.mean(labels, np.ones(1)) == pytest.approx(mean, abs=1e-6)


@pytest.mark.parametrize("counts", [(3, 0), (60, 20), (0, 3000)])
@pytest.mark.parametrize("prior", [(1, 1), (0.2, 0.3)])
def test_draws_of_p_task(counts, prior):
    term, labels = two_clusters(3, *counts, prior)
    drawn = term.draw_logits(labels.repeat(10_000, axis=0), np.random.default_rng(0))
    logits, log_joint = on_a_fine_grid(3, *counts, prior)
    cumulative = np.exp(log_joint - logsumexp(log_joint)).cumsum()
    assert kstest(drawn, lambda x: np.interp(x, logits, cumulative)).pvalue > 1e-3


def test_a_density_with_no_data_is_drawn_from_its_prior():
    target = plain_target(1, [], priors=np.tile([0.2, 0.7], (4, 1)))
    for drawn in enumerate_posterior(target).draw(5000, np.random.default_rng(0))[1].T:
        assert kstest(expit(drawn), beta(0.2, 0.7).cdf).pvalue > 1e-3


@pytest.mark.parametrize("seed", range(8))
def test_draws_have_the_joint_distribution(seed):
    rng = np.random.default_rng(seed)
    target = random_target(rng, 5, shapes=(0.5, 1, 2.5))
    found = enumerate_posterior(target)
    labels, logits = found.draw(20_000, rng)
    values = expit(logits)

    def assert_mean(draws, expected):
        error = np.maximum(draws.std(axis=0), 0.02) / np.sqrt(len(draws))
        assert np.all(np.abs(draws.mean(axis=0) - expected) < 4.5 * error)

    assert_mean(values, found.density_means)
    # Weighting by a free density raises its first Beta parameter by one, which gives exact
    # cross-moments: draws with the right margins and the wrong dependence would fail.
    for which in np.flatnonzero(target.priors[:, 0]):
        priors = target.priors.copy()
        priors[which, 0] += 1
        tilted = enumerate_posterior(target._replace(priors=priors))
        together = tilted.probabilities @ (tilted.labels == tilted.labels[:, :1])
        expected = found.density_means[which] * np.append(tilted.density_means, together)
        assert_mean(values[:, [which]] * np.hstack([values, labels == labels[:, :1]]), expected)


@pytest.mark.parametrize("prior", [(1, 1), (0.05, 0.5), (0, 0)])
def test_trial_by_trial_matches_each_prefix(prior):
    # The long run of tasks that stay drives the weight of a high p_task below the smallest float.
    tasks = np.random.default_rng(0).integers(4, size=(70, 2)).tolist()
    tasks += [[0, 0]] * 1000 + [[0, 1]] * 6000
    target = plain_target(4, nx.path_graph(4).edges, priors=np.tile(prior, (4, 1)))
    labels = np.array(all_partitions(4), np.int8)
    scores = task_log_likelihoods_by_trial(target, labels, tasks)
    assert scores.shape == (len(tasks) + 1, 15)
    for count in (0, 1, 31, 32, 33, 70, 1070, 1075, len(tasks)):
        seen = np.array([[*task, 1] for task in tasks[:count]])
        expected = TaskTerm(target._replace(tasks=seen)).log_likelihoods(labels) - count * np.log(4)
        np.testing.assert_allclose(scores[count], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("tasks", [[(0, 4)], [(-1, 0)], [(0.5, 1)], [(0, 1, 1)]])
def test_trial_by_trial_refuses_bad_tasks(tasks):
    with pytest.raises(InputError, match="from 0 to 3"):
        task_log_likelihoods_by_trial(plain_target(4, []), all_partitions(4), tasks)
