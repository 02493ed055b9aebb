"""The moves' density for many partitions, at given p, q and so on, or with those integrated out."""

from math import exp, log
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, log_expit

from hierarchy_ppl.compiled import compiled, inlined, inner
from hierarchy_ppl.inference.mcmc.advance import log_densities, with_held
from hierarchy_ppl.inference.moves.build import build_chain, set_partition
from hierarchy_ppl.inference.moves.chain import NONE, ROSTER, Chain, Ties
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.scores import (
    clusters_score,
    costly_score,
    link_factor,
    multiply,
    set_density,
    starts_score,
    totals_score,
)
from hierarchy_ppl.inference.moves.target import NO_LINKS, P_TASK, Array, Target

_NODES_EACH = 128
_POOL_FOR_EACH, _LARGEST_POOL = 16, 65_536
# Of a chain's totals: what `set_density` works out, and the constants that are read with it.
_FIELDS = (
    *("log_inside_edge", "log_inside_gap", "log_across_edge", "log_across_gap", "log_unlinked"),
    *("edge_odds", "hidden_odds", "p_task", "log_p_task", "link_rule", "num_states"),
)
_NODE = np.dtype([(name, "f8") for name in _FIELDS])
_GRAPH, _TASKS = range(2)  # the two factors of the density, which share no parameter


def log_joint_at(target: Target, labels: Array, logits: Array) -> Array:
    """As a density of p, q and so on themselves, and not of their logits."""
    log_slopes = (log_expit(logits) + log_expit(-logits)) @ (target.priors[:, 0] > 0)
    return log_densities(target, labels, logits) - log_slopes


class NodeScores(NamedTuple):
    log_joint: Array  # (partitions,)
    logits: Array  # (partitions, 4): a node, drawn in proportion to its share of the sum


class Nodes:
    """Values of the densities that integrate them out for each particle, by importance sampling.

    A particle's own densities are its first node, and its others are a run of rows in a shared
    pool. That makes the ratio of two such sums an exact importance weight, however few the nodes
    (conditional importance sampling).
    """

    def __init__(self, target: Target, logits: Array, rng: np.random.Generator) -> None:
        # Nearly twice as wide as the particles: a merged partition can favour other densities.
        centre, scale = logits.mean(axis=0), logits.std(axis=0) + 0.01 + 2 / len(logits)
        pool = min(_POOL_FOR_EACH * len(logits), _LARGEST_POOL)
        nodes = np.vstack([logits, rng.logistic(centre, scale, (pool + _NODES_EACH, 4))])
        standard, is_free = (nodes - centre) / scale, target.priors[:, 0] > 0
        log_proposal = 2 * log_expit(standard) - standard - np.log(scale)
        a, b = np.where(is_free, target.priors.T, 1.0)
        log_prior = (a + b) * log_expit(nodes) - b * nodes - betaln(a, b)
        log_weights = np.where(abs(nodes) > LOGIT_LIMIT, -np.inf, log_prior - log_proposal)
        self._log_weights = np.add.reduceat(np.where(is_free, log_weights, 0.0), [0, P_TASK], 1)
        self._runs = len(logits) + rng.integers(pool, size=len(logits))
        self._logits = with_held(target, nodes)
        self._table = _tabulate(target, np.zeros(target.num_states, np.int32), self._logits)

    def score(
        self,
        target: Target,
        labels: Array,
        owners: Array | None = None,
        rng: np.random.Generator | None = None,
    ) -> NodeScores:
        """Score each row of `labels` on the nodes of its owner. The draws need `rng`."""
        if not len(labels):
            return NodeScores(np.empty(0), np.empty((0, 4)))
        owners = np.arange(len(labels)) if owners is None else owners
        uniforms = np.zeros((len(labels), 2)) if rng is None else rng.random((len(labels), 2))
        labels = np.ascontiguousarray(labels, np.int32)
        log_joint, picks = _sum_over_nodes(
            target, labels, self._table, self._log_weights, owners, self._runs, uniforms
        )
        logits = self._logits[picks[:, _GRAPH]]
        logits[:, P_TASK] = self._logits[picks[:, _TASKS], P_TASK]
        return NodeScores(log_joint, logits)


@compiled
def _tabulate(target: Target, labels: Array, logits: Array) -> Array:
    chain = build_chain(target, labels, logits[0], Ties(labels, 0.0), None)
    table = np.zeros(len(logits), _NODE)
    for node in range(len(logits)):
        for which in range(4):
            set_density(chain, which, logits[node, which])
        _copy_node(chain.totals, 0, table, node)
        table[node].link_rule, table[node].num_states = target.link_rule, len(labels)
    return table


@compiled
def _sum_over_nodes(
    target: Target,
    labels: Array,
    table: Array,
    log_weights: Array,
    owners: Array,
    runs: Array,
    uniforms: Array,
) -> tuple[Array, Array]:
    """Each partition's log mean weight on its owner's nodes, and a node drawn for each factor."""
    chain = build_chain(target, labels[0], np.zeros(4, np.float64), Ties(labels[0], 0.0), None)
    log_joint, picks = np.empty(len(labels)), np.empty((len(labels), 2), np.int64)
    # A node's weight in each factor is exp(term) × product, which saves a logarithm.
    terms, products = np.empty((2, _NODES_EACH)), np.empty((2, _NODES_EACH))
    rows = np.empty(_NODES_EACH, np.int64)  # of `table`
    for row in range(len(labels)):
        for place in range(_NODES_EACH):
            rows[place] = runs[owners[row]] + place if place else owners[row]
        set_partition(chain, labels[row])
        _start_terms(chain, table, log_weights, rows, terms, products)
        _add_clusters(chain, table, rows, terms, products[_GRAPH])
        log_joint[row] = clusters_score(chain) + costly_score(chain) + target.log_constant
        for factor in range(2):
            log_mean, place = _log_mean(terms[factor], products[factor], uniforms[row, factor])
            log_joint[row] += log_mean
            picks[row, factor] = rows[place]
    return log_joint, picks


@inner
def _start_terms(
    chain: Chain, table: Array, log_weights: Array, rows: Array, terms: Array, products: Array
) -> None:
    """From each node's importance weights and its `totals_score`."""
    for place in range(len(rows)):
        node = rows[place]
        _copy_node(table, node, chain.totals, 0)
        crossings = chain.totals[0].crossing_tasks * table[node].log_p_task
        terms[_GRAPH, place] = log_weights[node, _GRAPH] + totals_score(chain) - crossings
        terms[_TASKS, place] = log_weights[node, _TASKS] + crossings
        products[_GRAPH, place] = products[_TASKS, place] = 1.0


@inner
def _add_clusters(chain: Chain, table: Array, rows: Array, terms: Array, products: Array) -> None:
    """Add each node's `links_score`, and by how much its `clusters_score` exceeds the chain's.

    With the nodes innermost, this is faster than calling those for each.
    """
    totals = chain.totals[0]
    for label in chain.lists[ROSTER, : totals.num_clusters]:
        size, starts = chain.clusters[label].size, chain.clusters[label].starts
        own = starts_score(totals, size, starts)
        for place in range(len(rows) if starts > 0 else 0):
            terms[_TASKS, place] += starts_score(table[rows[place]], size, starts) - own
        entry = chain.clusters[label].first_contact if totals.link_rule != NO_LINKS else NONE
        while entry != NONE:
            contact = chain.contacts[entry]
            edges, hidden = contact.edges, contact.hidden
            pairs = float(size) * chain.clusters[contact.other].size
            for place in range(len(rows) if entry & 1 else 0):  # one view of each contact
                factor = link_factor(table[rows[place]], edges, hidden, pairs)
                terms[_GRAPH, place], products[place] = multiply(
                    terms[_GRAPH, place], products[place], factor
                )
            entry = contact.following


@inlined
def _copy_node(sources: Array, source: int, copies: Array, copy: int) -> None:
    old, new = sources[source], copies[copy]
    new.log_inside_edge, new.log_inside_gap = old.log_inside_edge, old.log_inside_gap
    new.log_across_edge, new.log_across_gap = old.log_across_edge, old.log_across_gap
    new.edge_odds, new.hidden_odds = old.edge_odds, old.hidden_odds
    new.log_unlinked, new.p_task, new.log_p_task = old.log_unlinked, old.p_task, old.log_p_task


@inner
def _log_mean(terms: Array, products: Array, uniform: float) -> tuple[float, int]:
    """The log of the mean weight, and the place at which the share `uniform` is reached."""
    peak, total, chosen = -np.inf, 0.0, 0
    for term in terms:
        peak = max(peak, term)
    for place in range(len(terms)):
        total += exp(terms[place] - peak) * products[place]
        terms[place] = total
    while terms[chosen] < uniform * total:
        chosen += 1
    return peak + log(total / len(terms)), chosen
