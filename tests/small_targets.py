"""Random small targets, and their posteriors by a brute force that shares no code with ours."""

from itertools import combinations
from types import SimpleNamespace

import networkx as nx
import numpy as np
from scipy.special import logsumexp, roots_sh_jacobi
from scipy.stats import multivariate_normal

from hierarchy_ppl.inference.moves.target import ADJACENT_LINKS, NO_LINKS, RANDOM_LINKS, Target
from hierarchy_ppl.inference.tracing.formulas import LogWeights, make_formula

REWARDS_ALONE = make_formula(lambda *_: LogWeights(), np.empty((0, 2)), 0, 0, 0)


def plain_target(size, edges, tasks=(), hidden=(), **changes):
    """The Chinese restaurant with flat densities, penalty 100 and no rewards."""
    log_factorials = np.append(0, np.log(np.arange(1, size + 1)).cumsum())
    return Target(
        pairs=np.array([*edges, *hidden], np.int32).reshape(-1, 2),
        num_edges=len(edges),
        tasks=np.array(tasks, float).reshape(-1, 3),
        size_weights=np.append(0, log_factorials[:-1]),
        count_weights=np.full(size + 1, -log_factorials[-1]),
        densities=np.full(4, 0.5),
        priors=np.ones((4, 2)),
        has_edges=True,
        link_rule=RANDOM_LINKS,
        penalty=100.0,
        reward_means=np.zeros(size),
        reward_precisions=np.zeros(size),
        theta_mean=0.0,
        theta_sd=1.0,
        mu_sd=1.0,
        log_constant=0.0,
        formula=REWARDS_ALONE,
        state_table=np.zeros((size, 0)),
        edge_table=np.zeros((len(edges), 0)),
    )._replace(**changes)


def random_target(rng, size, shapes=(0.05, 0.5, 1, 2.5, 30), **changes):
    pairs = [pair[:: rng.choice([1, -1])] for pair in combinations(range(size), 2)]
    kinds = rng.choice(3, len(pairs), p=rng.dirichlet([3, 1.5, 3]))
    edges, hidden = ([pair for pair, k in zip(pairs, kinds, strict=True) if k == n] for n in (0, 1))
    tasks = rng.integers(0, [size, size, 4], (rng.integers(5), 3))
    mu_sd = rng.uniform(0.7, 1.5)
    return plain_target(
        size,
        edges,
        tasks,
        hidden,
        size_weights=np.append(0, rng.normal(size=size)),
        count_weights=np.append(0, rng.normal(size=size)),
        densities=rng.uniform(0.1, 0.9, 4),
        priors=rng.choice(shapes, (4, 2)) * (rng.random((4, 1)) < 0.8),
        has_edges=bool(rng.random() < 0.9),
        link_rule=int(rng.choice([RANDOM_LINKS, RANDOM_LINKS, ADJACENT_LINKS, NO_LINKS])),
        penalty=rng.choice([0.0, 0.7, 18.0, 100.0]),
        reward_means=rng.normal(1, 2, size),
        reward_precisions=rng.choice([0, 0, 0.4, 0.8, 1], size) / mu_sd**2,
        theta_mean=rng.normal(),
        theta_sd=rng.uniform(0.7, 2),
        mu_sd=mu_sd,
        log_constant=rng.normal(),
    )._replace(**changes)


def all_partitions(size):
    found = [(0,)]
    for _ in range(size - 1):
        found = [(*labels, label) for labels in found for label in range(max(labels) + 2)]
    return found


def brute_force(target):
    """Every partition's probability, and the means, by Gauss–Jacobi quadrature."""
    size = len(target.reward_means)
    rules = [_rule(target, which, count) for which, count in enumerate((12, 12, 12, 200))]
    partitions, scores, means = all_partitions(size), [], []
    for labels in map(np.array, partitions):
        graph, graph_means = _graph(target, labels, rules[:3])
        tasks, p_task = _tasks(target, labels, *rules[3])
        rewards, mu = _rewards(target, labels)
        prior = (
            target.size_weights[np.bincount(labels)].sum() + target.count_weights[max(labels) + 1]
        )
        scores.append(prior - target.penalty * _broken(target, labels) + graph + tasks + rewards)
        means.append([*graph_means[:3], p_task, *mu, *graph_means[3:]])
    probabilities = np.exp(scores - logsumexp(scores))
    densities, mu, bridges, links = np.split(
        probabilities @ means, np.cumsum([4, size, len(target.pairs)])
    )
    return SimpleNamespace(
        probabilities=dict(zip(partitions, probabilities, strict=True)),
        log_evidence=logsumexp(scores) + target.log_constant,
        density_means=densities,
        reward_means=mu,
        bridge_probabilities=bridges,
        link_probabilities=links,
    )


def _rule(target, which, count):
    a, b = target.priors[which]
    if a == 0:
        return target.densities[[which]], np.ones(1)
    with np.errstate(all="ignore"):
        nodes, weights = roots_sh_jacobi(count, a + b - 1, a)
    return nodes, weights / weights.sum()


def _graph(target, labels, rules):
    (p, q, p_high), weights = (np.ix_(*part) for part in zip(*rules, strict=True))
    joint = weights[0] * weights[1] * weights[2]
    rows = {frozenset(pair): row for row, pair in enumerate(target.pairs.tolist())}
    for first, second in combinations(range(len(labels)), 2):
        row = rows.get(frozenset((first, second)))
        chance = p if labels[first] == labels[second] else p * q
        if target.has_edges and (row is None or row < target.num_edges):
            joint = joint * (1 - chance if row is None else chance)
    bridges, links = np.zeros((2, len(rows), *joint.shape))
    for ends in combinations(range(max(labels) + 1), 2) if target.link_rule != NO_LINKS else ():
        between = [row for pair, row in rows.items() if {labels[s] for s in pair} == set(ends)]
        edges = [row for row in between if row < target.num_edges]
        hidden = [row for row in between if row >= target.num_edges]
        on_hidden = p_high / (np.sum(labels == ends[0]) * np.sum(labels == ends[1]))
        on_edge, unlinked = on_hidden / (p * q if target.has_edges else 1), 1 - p_high
        if target.link_rule == ADJACENT_LINKS:
            on_edge, on_hidden = on_edge / max(len(edges), 1), 0
            unlinked = 0 if edges else unlinked
        factor = unlinked + len(edges) * on_edge + len(hidden) * on_hidden
        joint = joint * factor
        bridges[edges], bridges[hidden] = on_edge / factor, on_hidden / factor
        links[between] = 1 - unlinked / factor
    total = joint.sum()
    return np.log(total), [np.sum(joint * x) / total for x in (p, q, p_high, *bridges, *links)]


def _tasks(target, labels, p_task, weights):
    score = np.zeros(len(p_task))
    for (start, goal), count in zip(
        target.tasks[:, :2].astype(int), target.tasks[:, 2], strict=True
    ):
        goals = np.where(labels[:, None] == labels[start], 1, p_task)
        score += count * np.log(goals[goal] / goals.sum(axis=0))
    total = logsumexp(score, b=weights)
    return total, (weights * np.exp(score - total)) @ p_task


def _rewards(target, labels):
    seen = target.reward_precisions > 0
    if not seen.any():
        return 0.0, np.full(len(labels), target.theta_mean)
    offsets, noise = (
        target.reward_means[seen] - target.theta_mean,
        1 / target.reward_precisions[seen],
    )
    shared = target.theta_sd**2 * (labels[:, None] == labels)
    covariance = shared[np.ix_(seen, seen)] + np.diag(noise)
    # The target's constant holds the density that the rewards have when theta is at its mean.
    score = multivariate_normal.logpdf(offsets, cov=covariance)
    score += 0.5 * np.sum(offsets**2 / noise + np.log(2 * np.pi * noise))
    of_mu = shared + target.mu_sd**2 * np.eye(len(labels))
    return score, target.theta_mean + of_mu[:, seen] @ np.linalg.solve(covariance, offsets)


def _broken(target, labels):
    graph = nx.empty_graph(len(labels))
    edges = target.pairs[: target.num_edges].tolist()
    graph.add_edges_from(
        (first, second) for first, second in edges if labels[first] == labels[second]
    )
    pairs = combinations(range(len(labels)), 2)
    return sum(labels[a] == labels[b] and not nx.has_path(graph, a, b) for a, b in pairs)
