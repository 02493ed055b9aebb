"""Exact draws from any prior that is a product over clusters."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_STATES = 1_000


def relabel(labels: NDArray[Any]) -> NDArray[Any]:
    """The same partition, with labels from 0 in order of first appearance."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[inverse]


def draw_partition(
    size_weights: NDArray[Any], count_weights: NDArray[Any], rng: np.random.Generator
) -> NDArray[Any]:
    """The log weights are indexed from 0 to the number of states. The time is cubic in that."""
    size = len(size_weights) - 1
    weights, ways, by_count = _sums(tuple(size_weights), tuple(count_weights))

    def choose(log_weights: NDArray[Any]) -> int:
        return int(np.argmax(log_weights + rng.gumbel(size=len(log_weights))))

    sizes: list[int] = []
    for others in reversed(range(max(choose(by_count), 1))):
        left = size - sum(sizes)
        sizes.append(choose(weights[: left + 1] + ways[others, left::-1]) if others else left)
    return relabel(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)))


def log_total_weight(size_weights: NDArray[Any], count_weights: NDArray[Any]) -> float:
    """Of all partitions, so 0 for a prior that is normalised."""
    return float(np.logaddexp.reduce(_sums(tuple(size_weights), tuple(count_weights))[2]))


@lru_cache(maxsize=1)
def _sums(
    size_weights: tuple[float, ...], count_weights: tuple[float, ...]
) -> tuple[NDArray[Any], ...]:
    """Log weights of each size, of K ordered clusters of n states, and of each K in all."""
    size = len(size_weights) - 1
    log_factorials = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, size + 1)))])
    # The sizes of K ordered clusters have weight count(K) / K! × Π size(n) / n!.
    weights = np.subtract(size_weights, log_factorials)
    weights[0] = -np.inf
    ways = np.full((size + 1, size + 1), -np.inf)  # by clusters, then states
    ways[0, 0] = 0.0
    rest = np.arange(size + 1)[:, None] - np.arange(size + 1)
    for count in range(1, size + 1):
        terms = np.where(rest >= 0, ways[count - 1][rest] + weights, -np.inf)
        ways[count] = np.logaddexp.reduce(terms, axis=1)
    return weights, ways, ways[:, size] + count_weights - log_factorials + log_factorials[size]
