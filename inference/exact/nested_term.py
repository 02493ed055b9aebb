"""The likelihood of the graph in a nested model, summed over the groups of clusters too.

Given which contacts are links, the two levels part. The links are then a seen graph on the
clusters, so the upper level is `GraphTerm` again.
"""

from functools import cache
from itertools import product
from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from hierarchy_ppl.inference.exact.bridges import LOG_MOMENT
from hierarchy_ppl.inference.exact.cost import usual_budget
from hierarchy_ppl.inference.exact.graph_term import GraphTerm
from hierarchy_ppl.inference.exact.search import partitions_above, sum_over_clusters
from hierarchy_ppl.inference.exact.subsets import broken_pairs, subset_sizes
from hierarchy_ppl.inference.moves.target import P_HIGH, Array, Target
from hierarchy_ppl.posterior.partitions import Partitions, distinct_rows

_UNLINKED, _ON_EDGE, _ON_HIDDEN = range(3)
_NEGLIGIBLE = 1e-13


class _Sum(NamedTuple):
    """One partition's terms. A *choice* says of each contact where its bridge is, if anywhere."""

    gaps: int  # inside clusters
    across: int  # edges
    ends: Array  # (contacts, 2)
    contact_of: Array  # (pairs,), or −1
    choices: Array  # (choices, contacts)
    groups: Array  # (groupings, clusters)
    log_weights: Array  # (choices, groupings)


class NestedTerm(GraphTerm):
    """Its densities are p, q, p_2, q_2 and p_top."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._target, self._blank_upper = target, cache(self._make_upper)

    def log_likelihoods(self, labels: Array) -> Array:
        return np.array([logsumexp(self._sum(row).log_weights) for row in labels])

    def means(self, labels: Array, probabilities: Array) -> tuple[Array, Array]:
        means, bridges = np.zeros(5), np.zeros(len(self._tables.pairs))
        kinds = np.where(np.arange(len(bridges)) < self._num_edges, _ON_EDGE, _ON_HIDDEN)
        for row, probability in zip(labels, probabilities, strict=True):
            found = self._sum(row)
            shares = probability * softmax(found.log_weights)
            by_choice, on_edges = shares.sum(axis=1), (found.choices == _ON_EDGE).sum(axis=1)
            means[:2] += (
                by_choice @ self._tables.edge_moments[found.gaps, found.across, on_edges, 1:]
            )
            for choice in np.flatnonzero(by_choice > _NEGLIGIBLE).tolist():
                means[2:] += self._upper(found, choice).means(found.groups, shares[choice])[0]
            for pair in np.flatnonzero(found.contact_of >= 0):
                alike = np.sum(
                    (found.contact_of == found.contact_of[pair]) & (kinds == kinds[pair])
                )
                is_chosen = found.choices[:, found.contact_of[pair]] == kinds[pair]
                bridges[pair] += by_choice @ is_chosen / alike
        return means, bridges

    def upper_partitions(self, labels: Array, probabilities: Array) -> Partitions:
        """The partitions of the states into groups."""
        rows, weights = [], []
        for row, probability in zip(labels, probabilities, strict=True):
            found = self._sum(row)
            rows.append(found.groups[:, row])
            weights.append(probability * softmax(found.log_weights).sum(axis=0))
        return Partitions.merged(rows, weights)

    def draw_logits(self, labels: Array, rng: np.random.Generator) -> Array:
        """The five densities' logits, and then each state's group."""
        drawn = np.empty((len(labels), 5 + self._num_states))
        counts, (first, which) = np.empty((3, len(labels)), int), distinct_rows(labels)
        for number, row in enumerate(labels[first]):
            found, places = self._sum(row), np.flatnonzero(which == number)
            shares = softmax(found.log_weights).ravel()
            picks = rng.choice(len(shares), len(places), p=shares)
            choices, groupings = np.divmod(picks, len(found.groups))
            counts[:2, places] = [[found.gaps], [found.across]]
            counts[2, places] = (found.choices[choices] == _ON_EDGE).sum(axis=1)
            drawn[places, 5:] = found.groups[groupings][:, row]
            for choice in np.unique(choices):
                groups = found.groups[groupings[choices == choice]]
                upper = self._upper(found, choice).draw_logits(groups, rng)
                drawn[places[choices == choice], 2:5] = upper
        drawn[:, 0], drawn[:, 1] = self._draw_p_and_q(counts[0], counts[1], counts[2], rng)
        return drawn

    def _sum(self, labels: Array) -> _Sum:
        sizes, ends = np.bincount(labels), np.sort(labels[self._tables.pairs]).astype(np.int64)
        crosses, contact_of = ends[:, 0] != ends[:, 1], np.full(len(ends), -1)
        contacts, contact_of[crosses] = np.unique(ends[crosses], axis=0, return_inverse=True)
        ways = np.zeros((len(contacts), 3))
        ways[:, _UNLINKED] = sizes[contacts].prod(axis=1)
        kinds = np.where(np.flatnonzero(crosses) < self._num_edges, _ON_EDGE, _ON_HIDDEN)
        np.add.at(ways, (contact_of[crosses], kinds), 1)
        choices = np.array(list(product(*map(np.flatnonzero, ways))), int)
        chances = (ways / ways[:, :1])[np.arange(len(contacts)), choices]

        gaps, across = sizes @ (sizes - 1) // 2 - np.sum(~crosses), int(ways[:, _ON_EDGE].sum())
        moments = self._tables.edge_moments[gaps, across, (choices == _ON_EDGE).sum(axis=1)]
        groups, log_priors = self._groupings(len(sizes), contacts[ways[:, _ON_EDGE] > 0])
        log_weights = (np.log(chances).sum(axis=1) + moments[:, LOG_MOMENT])[:, None] + log_priors
        found = _Sum(gaps, across, contacts, contact_of, choices, groups, log_weights)
        for choice in range(len(choices)):
            log_weights[choice] += self._upper(found, choice).log_likelihoods(groups)
        return found

    def _groupings(self, count: int, edges: Array) -> tuple[Array, Array]:
        """Those that can afford their penalty, with their log prior less that penalty."""
        alpha, penalty = self._target.nesting[:2]
        broken, budget = (
            broken_pairs(count, edges),
            usual_budget(self._target._replace(penalty=penalty)),
        )
        groups = partitions_above(-budget, -broken, np.zeros(len(broken)), broken)[0]
        scores = log(alpha) + gammaln(np.maximum(subset_sizes(count), 1)) - penalty * broken
        scores[0] = 0.0
        return groups, sum_over_clusters(groups, scores) + gammaln(alpha) - gammaln(alpha + count)

    def _upper(self, found: _Sum, choice: int) -> GraphTerm:
        links = found.ends[found.choices[choice] != _UNLINKED]
        return self._blank_upper(found.groups.shape[1], len(links)).on(links)

    def _make_upper(self, clusters: int, links: int) -> GraphTerm:
        target = self._target
        upper = target._replace(
            pairs=np.zeros((links, 2), int),
            num_edges=links,
            size_weights=np.zeros(clusters + 1),
            densities=np.append(target.densities[P_HIGH], target.nesting.densities),
            priors=np.vstack([target.priors[P_HIGH], target.nesting.priors]),
            has_edges=True,
        )
        return GraphTerm(upper)


def graph_term(target: Target) -> GraphTerm:
    return NestedTerm(target) if target.is_nested else GraphTerm(target)
