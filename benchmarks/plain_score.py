"""log P(data, partition) under `tomov` at the span 0 to 30, less a constant, by code of its own."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import networkx as nx
import numpy as np
from scipy.special import betaincc, betaln, expit, gammaln, logsumexp
from scipy.stats import multivariate_normal

Clusters = Sequence[set[Hashable]]

# A density's values, evenly spaced in log odds, and the log of each one's share of (0, 1).
GRID = expit(np.arange(-16, 9, 0.05))
LOG_SHARES = np.log(GRID * (1 - GRID))


def score(
    graph: nx.Graph,
    clusters: Clusters,
    tasks: Iterable[tuple[Hashable, Hashable, int]],
    rewards: dict[Hashable, float],
) -> float:
    label = {state: index for index, cluster in enumerate(clusters) for state in cluster}
    sizes = np.array([len(cluster) for cluster in clusters])
    total = gammaln(sizes).sum() + _edges(graph, label, sizes)
    by_p_task = LOG_SHARES.copy()
    for start, goal, count in tasks:
        size, weight = sizes[label[start]], 1.0 if label[start] == label[goal] else GRID
        by_p_task += count * np.log(weight / (size + GRID * (len(graph) - size)))
    for cluster in clusters:
        if not nx.is_connected(graph.subgraph(cluster)):
            return -np.inf
        if seen := [rewards[state] - 15 for state in cluster if state in rewards]:
            total += multivariate_normal.logpdf(
                seen, cov=10**2 + (10**2 + 5**2) * np.eye(len(seen))
            )
    return float(total + logsumexp(by_p_task))


def _edges(graph: nx.Graph, label: dict[Hashable, int], sizes: np.ndarray) -> float:
    """p is integrated in closed form, given the density across clusters, p × q."""
    between = Counter(tuple(sorted((label[a], label[b]))) for a, b in graph.edges)
    crossing = {pair: count for pair, count in between.items() if pair[0] != pair[1]}
    outer_edges, inner_pairs = sum(crossing.values()), (sizes * (sizes - 1)).sum() / 2
    inner_edges = max(graph.number_of_edges() - outer_edges, 1e-9)
    outer_gaps = len(graph) * (len(graph) - 1) / 2 - inner_pairs - outer_edges
    shape, across, p_high = (inner_edges, inner_pairs - inner_edges + 1), GRID[:, None], GRID[::5]
    with np.errstate(divide="ignore"):
        scores = betaln(*shape) + np.log(betaincc(*shape, across)) + LOG_SHARES[:, None]
    scores = scores + outer_edges * np.log(across) + outer_gaps * np.log1p(-across)
    unlinked = len(sizes) * (len(sizes) - 1) / 2 - len(crossing)
    scores = scores + unlinked * np.log1p(-p_high) + LOG_SHARES[::5]
    for (first, second), count in crossing.items():
        scores += np.log(1 - p_high + p_high * count / (across * sizes[first] * sizes[second]))
    return float(logsumexp(scores))
