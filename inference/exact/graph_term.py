"""The likelihood of the graph, with p, q and p_high integrated out in closed form.

A gap is a pair seen to have no edge. One across clusters has probability 1 − pq = (1 − p) +
p(1 − q): it failed on p, or passed and was thinned by q. Given the number thinned, p and q are
independent Betas.
"""

from copy import copy
from typing import Self

import numpy as np
from scipy.special import gammaln

from hierarchy_ppl.inference.exact.beta import Prior, draw_columns, in_blocks, normalise_rows
from hierarchy_ppl.inference.exact.bridges import Tables, sum_bridges
from hierarchy_ppl.inference.moves.target import NO_LINKS, P_HIGH, Array, P, Q, Target

_NOTHING, _NO_COUNTS = np.empty(0), np.empty((0, 4), np.int64)


class GraphTerm:
    """Its `labels` are int8 arrays (partitions, states), in order of first appearance."""

    def __init__(self, target: Target) -> None:
        self._p, self._q, self._p_high = (Prior.of(target, which) for which in (P, Q, P_HIGH))
        self._num_states = num_states = target.num_states
        self._num_edges = num_edges = int(target.num_edges)
        self._num_gaps = num_states * (num_states - 1) // 2 - len(target.pairs)
        # A model without the term scores none of the trials.
        self._edge_trials = int(bool(target.has_edges))
        self._link_trials = int(target.link_rule != NO_LINKS)

        thinned, edges = np.arange(self._num_gaps + 1), np.arange(num_edges + 1)[:, None]
        self._p_moments = self._p.log_moment(*self._p_counts(edges, thinned))
        self._q_moments = self._q.log_moment(*self._q_counts(edges, thinned))
        across_gaps = thinned[::-1, None]
        # gammaln is infinite at 0, −1, …, so thinning more gaps than there are has no ways.
        self._log_ways = (
            gammaln(across_gaps + 1) - gammaln(thinned + 1) - gammaln(across_gaps - thinned + 1)
        ) - (1 - self._edge_trials) * np.log(2) * across_gaps

        pairs = np.array(target.pairs, np.int64, order="C").reshape(-1, 2)
        moments = self._edge_moments(), self._link_moments(len(pairs))
        self._tables = Tables(pairs, num_edges, int(target.link_rule), *moments)

    def on(self, pairs: Array) -> Self:
        """The same term on another graph, with as many edges and as many hidden pairs."""
        other = copy(self)
        other._tables = self._tables._replace(pairs=np.array(pairs, np.int64, order="C"))
        return other

    def log_likelihoods(self, labels: Array) -> Array:
        """Never above 0, which the bound on the mass left out relies on."""
        return sum_bridges(self._tables, labels, _NOTHING, _NOTHING, _NOTHING, _NO_COUNTS)

    def means(self, labels: Array, probabilities: Array) -> tuple[Array, Array]:
        """The posterior means of p, q and p_high, and each pair's probability of being a bridge."""
        means = np.zeros(3 + len(self._tables.pairs))
        sum_bridges(self._tables, labels, probabilities, means, _NOTHING, _NO_COUNTS)
        means = means.clip(0, 1)
        return means[:3], means[3:]

    def draw_logits(self, labels: Array, rng: np.random.Generator) -> Array:
        """(partitions, 3): a draw of p, q and p_high given each partition."""
        counts = np.zeros((len(labels), 4), np.int64)
        sum_bridges(self._tables, labels, _NOTHING, _NOTHING, rng.random(len(labels)), counts)
        gaps, across, on_edges, on_hidden = counts.T
        link_counts = self._p_high_counts(labels.max(axis=1).astype(int) + 1, on_edges + on_hidden)
        lower = self._draw_p_and_q(gaps, across, on_edges, rng)
        return np.column_stack([*lower, self._p_high.draw_logits(*link_counts, rng)])

    def _draw_p_and_q(
        self, gaps: Array, across: Array, bridges: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        thinned = np.empty_like(gaps)
        for rows in in_blocks(len(gaps), self._num_gaps + 1):
            mixture = self._log_ways[gaps[rows]] + self._moments(across[rows], bridges[rows])
            thinned[rows] = draw_columns(mixture, rng)
        return (
            self._p.draw_logits(*self._p_counts(bridges, thinned), rng),
            self._q.draw_logits(*self._q_counts(across - bridges, thinned), rng),
        )

    def _p_counts(self, bridges: Array, thinned: Array) -> tuple[Array, Array]:
        hits, misses = self._num_edges - bridges + thinned, self._num_gaps - thinned
        return hits * self._edge_trials, misses * self._edge_trials

    def _q_counts(self, plain_across: Array, thinned: Array) -> tuple[Array, Array]:
        return plain_across * self._edge_trials, thinned * self._edge_trials

    def _p_high_counts(self, clusters: Array, links: Array) -> tuple[Array, Array]:
        unlinked = np.maximum(clusters * (clusters - 1) // 2 - links, 0)
        return links * self._link_trials, unlinked * self._link_trials

    def _moments(self, across: Array, bridges: Array) -> Array:
        """(rows, thinned): the log moments of p and q together."""
        return self._p_moments[bridges] + self._q_moments[across - bridges]

    def _edge_moments(self) -> Array:
        across, bridges = np.tril_indices(self._num_edges + 1)
        thinned = np.arange(self._num_gaps + 1)
        moments = self._moments(across, bridges)
        p_means = self._p.mean(*self._p_counts(bridges[:, None], thinned))
        q_means = self._q.mean(*self._q_counts((across - bridges)[:, None], thinned))
        table = np.zeros((self._num_gaps + 1, self._num_edges + 1, self._num_edges + 1, 3))
        for gaps, log_ways in enumerate(self._log_ways):
            possible = np.s_[..., : self._num_gaps - gaps + 1]
            shares, log_moments = normalise_rows(log_ways[possible] + moments[possible])
            means = [np.vecdot(shares, given[possible]) for given in (p_means, q_means)]
            table[gaps, across, bridges] = np.column_stack([log_moments, *means])
        return table

    def _link_moments(self, most_links: int) -> Array:
        clusters, links = np.ogrid[: self._num_states + 1, : most_links + 1]
        counts = self._p_high_counts(clusters, links)
        return np.stack([self._p_high.log_moment(*counts), self._p_high.mean(*counts)], axis=-1)
