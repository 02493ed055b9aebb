"""A chain's variables and running counts, and their start from the prior."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.target import (
    ADJACENT_LINKS,
    P_HIGH,
    RANDOM_LINKS,
    Array,
    Target,
)

EDGE, HIDDEN, TASK = range(3)
_LEAST_DENSITY = float(np.exp(-LOGIT_LIMIT))


def _record(whole: str, real: str = "") -> np.dtype:
    fields = [(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()]
    return np.dtype(fields)


# `trust` is the weight of a state's rewards against theta in the mean of mu; at 1, mu is held.
STATE = _record("cluster first last starts mark queued", "mu reward trust")
NEIGHBOUR = _record("state kind count")
# `roster` lists the labels in use, then the others; `place` is a label's position in it.
CLUSTER = _record("size starts roster place renamed", "theta running_sum")
CONTACT = np.dtype([("edges", "i4"), ("hidden", "i4"), ("is_linked", "i4")])
DENSITY = _record("", "value complement a b")
TOTALS = _record(
    "num_clusters num_edges num_gaps inside_edges inside_gaps crossing_tasks broken searches "
    "has_edges link_rule",
    "penalty theta_mean theta_sd mu_sd",
)


class PaperChain(NamedTuple):
    states: Array
    neighbours: Array  # each state's edges, then its hidden pairs and tasks
    clusters: Array
    contacts: Array  # (labels, labels), symmetric, with nothing on the diagonal
    densities: Array
    totals: Array  # of one record
    growth: Array  # (2, states): prior weight of joining a cluster of n, and of opening beside K


class PaperDraws(NamedTuple):
    labels: Array  # (draws, states) int32, in order of first appearance
    logits: Array  # (draws, 4): of p, q, p_high and p_task
    links: Array  # (draws, pairs): True where the two states lie in linked clusters
    theta: Array  # (draws, states): by label; the labels not in use are drawn from the prior
    mu: Array  # (draws, states)


def start_chain(
    target: Target, rng: np.random.Generator, start: PaperDraws | None = None
) -> PaperChain:
    """A draw from the prior, less the links that no edge or hidden pair could bridge.

    Or else the last draw of `start`. Unless links follow adjacency, its pairs must be the target's.
    """
    num_states, tasks = target.num_states, np.reshape(target.tasks, (-1, 3)).astype(int)
    growth = np.exp([np.diff(target.size_weights), np.diff(target.count_weights)])
    growth[1] *= np.exp(target.size_weights[1])
    labels = _seat(growth, rng) if start is None else start.labels[-1].astype(np.int64)

    states = np.zeros(num_states, STATE)
    neighbours, bounds = _list_neighbours(target, tasks)
    states["cluster"], states["first"], states["last"] = labels, bounds[:-1], bounds[1:]
    states["starts"] = np.bincount(tasks[:, 0], tasks[:, 2], num_states)

    # One label more than there are states, for a proposal by a state that is already alone.
    clusters = np.zeros(num_states + 1, CLUSTER)
    clusters["size"] = np.bincount(labels, minlength=len(clusters))
    clusters["starts"] = np.bincount(labels, states["starts"], len(clusters))
    clusters["roster"] = clusters["place"] = np.arange(len(clusters))
    clusters["theta"] = rng.normal(target.theta_mean, target.theta_sd, len(clusters))
    if start is not None:
        clusters["theta"][:-1] = start.theta[-1]

    trust = target.mu_sd**2 * target.reward_precisions
    states["reward"], states["trust"] = target.reward_means, np.where(trust > 1 - 1e-12, 1, trust)
    mu = rng.normal(clusters["theta"][labels], target.mu_sd) if start is None else start.mu[-1]
    states["mu"] = np.where(states["trust"] == 1, target.reward_means, mu)

    densities = _draw_densities(target, rng, start)
    contacts = _draw_contacts(target, labels, densities["value"][P_HIGH], rng)
    if start is not None and target.link_rule == RANDOM_LINKS:
        first, second = labels[target.pairs].T
        contacts["is_linked"][first, second] = start.links[-1]
        contacts["is_linked"][second, first] = start.links[-1]
    totals = _count(target, labels, tasks)
    return PaperChain(states, neighbours, clusters, contacts, densities, totals, growth)


def _seat(growth: Array, rng: np.random.Generator) -> Array:
    """Seat the states in turn, which is the prior itself for the two restaurant processes."""
    labels, sizes = np.zeros(growth.shape[1], np.int64), [1]
    for state in range(1, len(labels)):
        weights = np.append(growth[0, sizes], growth[1, len(sizes)])
        labels[state] = label = rng.choice(len(weights), p=weights / weights.sum())
        sizes += [0] * (label == len(sizes))
        sizes[label] += 1
    return labels


def _list_neighbours(target: Target, tasks: Array) -> tuple[Array, Array]:
    moving = tasks[(tasks[:, 0] != tasks[:, 1]) & (tasks[:, 2] > 0)]
    ends = np.concatenate([target.pairs, moving[:, :2]])
    lengths = [target.num_edges, len(target.pairs) - target.num_edges, len(moving)]
    listed = np.zeros((len(ends), 2), NEIGHBOUR)
    listed["state"] = ends[:, ::-1]
    listed["kind"] = np.repeat([EDGE, HIDDEN, TASK], lengths)[:, None]
    listed["count"] = np.append(np.ones(len(target.pairs)), moving[:, 2])[:, None]
    order = np.argsort(ends.ravel(), kind="stable")
    bounds = np.searchsorted(ends.ravel()[order], np.arange(target.num_states + 1))
    return listed.ravel()[order], bounds


def _draw_densities(target: Target, rng: np.random.Generator, start: PaperDraws | None) -> Array:
    densities = np.zeros(4, DENSITY)
    densities["a"], densities["b"] = target.priors.T
    values, is_free = np.array(target.densities, float), densities["a"] > 0
    values[is_free] = (
        rng.beta(*target.priors[is_free].T) if start is None else expit(start.logits[-1, is_free])
    )
    densities["value"] = np.maximum(values, _LEAST_DENSITY)
    densities["complement"] = np.maximum(1 - values, _LEAST_DENSITY)
    return densities


def _draw_contacts(target: Target, labels: Array, p_high: float, rng: np.random.Generator) -> Array:
    contacts = np.zeros((len(labels) + 1, len(labels) + 1), CONTACT)
    ends = labels[target.pairs]
    for field, listed in zip(("edges", "hidden"), np.split(ends, [target.num_edges]), strict=True):
        first, second = listed[listed[:, 0] != listed[:, 1]].T
        np.add.at(contacts[field], (np.append(first, second), np.append(second, first)), 1)
    used = contacts[: labels.max() + 1, : labels.max() + 1]
    if target.link_rule == RANDOM_LINKS:
        drawn = np.triu(rng.random(used.shape) < p_high)
        used["is_linked"] = (drawn | drawn.T) & (used["edges"] + used["hidden"] > 0)
    elif target.link_rule == ADJACENT_LINKS:
        used["is_linked"] = used["edges"] > 0
    return contacts


def _count(target: Target, labels: Array, tasks: Array) -> Array:
    def pairs_together(groups: Array) -> int:
        return int(np.sum(np.bincount(groups) ** 2) - len(groups)) // 2

    totals, num_states = np.zeros(1, TOTALS), len(labels)
    for name in ("num_edges", "has_edges", "link_rule", "penalty", "theta_mean", "theta_sd"):
        totals[name] = getattr(target, name)
    totals["mu_sd"], totals["num_clusters"] = target.mu_sd, labels.max() + 1
    is_inside = labels[target.pairs[:, 0]] == labels[target.pairs[:, 1]]
    inside = target.pairs[: target.num_edges][is_inside[: target.num_edges]]
    totals["num_gaps"] = num_states * (num_states - 1) // 2 - len(target.pairs)
    totals["inside_edges"] = len(inside)
    totals["inside_gaps"] = pairs_together(labels) - is_inside.sum()
    totals["crossing_tasks"] = tasks[labels[tasks[:, 0]] != labels[tasks[:, 1]], 2].sum()
    graph = coo_array((np.ones(len(inside)), inside.T), shape=(num_states, num_states))
    totals["broken"] = pairs_together(labels) - pairs_together(
        connected_components(graph, False)[1]
    )
    return totals
