"""The states at the ends of a partition's bridges, among which a bus stop is picked."""

import math

import numpy as np

from hierarchy_ppl.posterior.partitions import Array

_ALWAYS_LISTED = 256  # choices of bridges


def pick_shares(edges: Array, clusters: Array, draws: int, rng: np.random.Generator) -> Array:
    """The chance that a uniform pick from the distinct ends of the bridges is each state.

    As for the planner, each two adjacent clusters have one bridge, uniform over the edges between
    them. The choices are all listed if they are few, and are otherwise drawn. With no bridge, the
    pick is from all states.
    """
    size = len(clusters)
    sides = np.sort(clusters[edges].astype(np.int64), axis=1)
    crosses = sides[:, 0] != sides[:, 1]
    if not crosses.any():
        return np.full(size, 1 / size)
    links = sides[crosses, 0] * (sides.max() + 1) + sides[crosses, 1]
    order = np.argsort(links)
    _, firsts, counts = np.unique(links[order], return_index=True, return_counts=True)
    combinations = math.prod(counts.tolist())
    if combinations <= max(draws, _ALWAYS_LISTED):
        chosen = np.arange(combinations)[:, None] // (np.cumprod(counts) // counts) % counts
    else:
        chosen = rng.integers(counts, size=(draws, len(counts)))
    ends = edges[crosses][order][firsts + chosen].reshape(len(chosen), -1)
    is_end = np.zeros((len(chosen), size), dtype=bool)
    np.put_along_axis(is_end, ends, True, axis=1)
    return (1 / is_end.sum(axis=1)) @ is_end / len(is_end)
