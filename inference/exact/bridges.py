"""The sum over a partition's links and bridges, as a polynomial.

Two clusters in contact have no link, a bridge on a seen edge or a bridge on a hidden pair. Given
how many contacts are of each kind the densities integrate in closed form, so all that is needed is
the total weight of each two counts: a coefficient of Π (unlinked + on_edge·x + on_hidden·y).
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.inference.moves.target import ADJACENT_LINKS, NO_LINKS, Array

LOG_MOMENT = 0
_UNLINKED, _ON_EDGE, _ON_HIDDEN, _EDGES, _HIDDEN = range(5)


class Tables(NamedTuple):
    """The graph, and the integrals over the densities: a log moment, then the posterior means."""

    pairs: Array
    num_edges: int
    link_rule: int
    edge_moments: Array  # (inside gaps, edges across, of which bridges, 3): over p and q
    link_moments: Array  # (clusters, links, 2): over p_high


@compiled
def sum_bridges(
    tables: Tables, labels: Array, weights: Array, means: Array, uniforms: Array, counts: Array
) -> Array:
    """Each partition's log likelihood of the graph. Arguments that are not wanted are empty.

    Given `weights`, adds to `means` the weighted means of p, q, p_high and each pair's being a
    bridge. Given `uniforms`, draws for each partition a row of `counts`: inside gaps, edges
    across, bridges on edges, bridges on hidden pairs.
    """
    pairs, num_edges, num_states = tables.pairs, tables.num_edges, labels.shape[1]
    shape = (len(pairs) + 1, num_edges + 2, len(pairs) - num_edges + 2)
    products, terms = np.empty(shape), np.empty(shape[1:])
    factors = np.empty((len(pairs), 5))
    sizes, contact_of = np.empty(num_states, np.int64), np.empty(len(pairs), np.int64)
    slots = np.empty(num_states * num_states, np.int64)
    log_likelihoods = np.empty(len(labels))
    for slot in range(len(slots)):
        slots[slot] = -1

    for row in range(len(labels)):
        clusters, gaps, across, contacts = _tally(
            tables, labels[row], sizes, slots, contact_of, factors
        )
        rows, columns = _expand(factors, contacts, products)
        edge_moments = tables.edge_moments[gaps, across]
        link_moments = tables.link_moments[clusters]
        product, peak, total = products[contacts], -np.inf, 0.0
        for i in range(rows):
            for j in range(columns):
                terms[i, j] = -np.inf
                if product[i, j] > 0:
                    terms[i, j] = edge_moments[i, LOG_MOMENT] + link_moments[i + j, LOG_MOMENT]
                    peak = terms[i, j] if terms[i, j] > peak else peak
        for i in range(rows):
            for j in range(columns):
                terms[i, j] = exp(terms[i, j] - peak) if product[i, j] > 0 else 0.0
                total += terms[i, j] * product[i, j]
        log_likelihoods[row] = peak + log(total)

        if len(uniforms):
            counts[row, 0], counts[row, 1], remaining = gaps, across, uniforms[row] * total
            for i in range(rows):
                for j in range(columns):
                    if remaining >= 0 and terms[i, j] > 0:
                        counts[row, 2], counts[row, 3] = i, j
                        remaining -= terms[i, j] * product[i, j]
        if len(weights):
            for i in range(rows):
                for j in range(columns):
                    terms[i, j] *= weights[row] / total
                    share = terms[i, j] * product[i, j]
                    if share > 0:
                        means[0] += share * edge_moments[i, 1]
                        means[1] += share * edge_moments[i, 2]
                        means[2] += share * link_moments[i + j, 1]
            _unwind(factors, contacts, products, terms, rows, columns)
            for pair in range(len(pairs)):
                if contact_of[pair] >= 0:
                    kind = 0 if pair < num_edges else 1
                    factor = factors[contact_of[pair]]
                    means[3 + pair] += factor[_ON_EDGE + kind] / factor[_EDGES + kind]
    return log_likelihoods


@inner
def _tally(
    tables: Tables, labels: Array, sizes: Array, slots: Array, contact_of: Array, factors: Array
) -> tuple[int, int, int, int]:
    """Fill `factors`, and count the clusters, inside gaps, edges across and contacts."""
    pairs, num_states = tables.pairs, len(labels)
    clusters = gaps = across = contacts = 0
    for state in range(num_states):
        if labels[state] == clusters:
            sizes[clusters] = 0
            clusters += 1
        gaps += sizes[labels[state]]
        sizes[labels[state]] += 1
    for pair in range(len(pairs)):
        first, second = labels[pairs[pair, 0]], labels[pairs[pair, 1]]
        is_edge = pair < tables.num_edges
        contact_of[pair] = -1
        if first == second:
            gaps -= 1
            continue
        across += is_edge
        is_adjacent = tables.link_rule == ADJACENT_LINKS
        if tables.link_rule == NO_LINKS or (is_adjacent and not is_edge):
            continue
        contact = slots[first * num_states + second]
        if contact < 0:
            contact, contacts = contacts, contacts + 1
            slots[first * num_states + second] = slots[second * num_states + first] = contact
            for column in range(5):
                factors[contact, column] = 0.0
            factors[contact, _UNLINKED] = 0.0 if is_adjacent else 1.0
        contact_of[pair], kind = contact, 0 if is_edge else 1
        if not is_adjacent or factors[contact, _EDGES] == 0:
            factors[contact, _ON_EDGE + kind] += 1.0 / (sizes[first] * sizes[second])
        factors[contact, _EDGES + kind] += 1.0
    for first in range(clusters):
        for second in range(clusters):
            slots[first * num_states + second] = -1
    return clusters, gaps, across, contacts


@inner
def _expand(factors: Array, contacts: int, products: Array) -> tuple[int, int]:
    """Put the product of the first c factors in `products[c]`. Returns the shape of the last."""
    products[0, 0, 0] = 1.0
    rows = columns = 1
    for c in range(contacts):
        unlinked, on_edge = factors[c, _UNLINKED], factors[c, _ON_EDGE]
        on_hidden = factors[c, _ON_HIDDEN]
        for j in range(columns):
            carried = 0.0
            for i in range(rows):
                products[c + 1, i, j] = unlinked * products[c, i, j] + carried
                carried = on_edge * products[c, i, j]
            products[c + 1, rows, j] = carried
        if on_hidden > 0:
            for i in range(rows + 1):
                products[c + 1, i, columns] = 0.0
            for i in range(rows):
                for j in range(columns):
                    products[c + 1, i, j + 1] += on_hidden * products[c, i, j]
        rows, columns = rows + (on_edge > 0), columns + (on_hidden > 0)
    return rows, columns


@inner
def _unwind(
    factors: Array, contacts: int, products: Array, terms: Array, rows: int, columns: int
) -> None:
    """The backward pass: turn each contact's two bridge weights into posterior probabilities."""
    for c in range(contacts - 1, -1, -1):
        on_edge, on_hidden = factors[c, _ON_EDGE], factors[c, _ON_HIDDEN]
        rows, columns = rows - (on_edge > 0), columns - (on_hidden > 0)
        edge_share = hidden_share = 0.0
        for j in range(columns):
            for i in range(rows):
                by_edge = on_edge * terms[i + 1, j] if on_edge > 0 else 0.0
                by_hidden = on_hidden * terms[i, j + 1] if on_hidden > 0 else 0.0
                edge_share += by_edge * products[c, i, j]
                hidden_share += by_hidden * products[c, i, j]
                terms[i, j] = factors[c, _UNLINKED] * terms[i, j] + by_edge + by_hidden
        factors[c, _ON_EDGE], factors[c, _ON_HIDDEN] = edge_share, hidden_share
