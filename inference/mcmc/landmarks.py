"""The best partitions that a chain met in warm-up, kept for it to leap between."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.moves.leap import LeapTable
from hierarchy_ppl.inference.moves.target import Array

# Partitions this many nats below the best are not worth a place.
_DEPTH = 30.0
_FEWEST_FOR_BONDS, _MOST_FOR_BONDS = 8, 400
_SHARPNESS = 1.4  # growth meets many edges, and one stray refusal spoils it


class Landmarks(NamedTuple):
    labels: Any  # (capacity, states)
    heights: Any  # (capacity,): the log density at which each was met; −∞ in unused places


def no_landmarks(num_states: int, capacity: int) -> Landmarks:
    return Landmarks(np.zeros((capacity, num_states), np.int32), np.full(capacity, -np.inf))


def with_visits(known: Landmarks, labels: Array, heights: Array) -> Landmarks:
    """The best of the old and the new, shared evenly among degrees of coarseness.

    By height alone, one sharp mode would crowd out broader ones that hold as much mass.
    """
    capacity, size = known.labels.shape
    labels = np.concatenate([known.labels.astype(np.int32), labels])
    heights = np.concatenate([known.heights, heights])
    order = np.argsort(-heights, kind="stable")
    order = order[heights[order] > heights.max(initial=-np.inf) - _DEPTH]
    order = order[np.sort(np.unique(labels[order] @ _salts(size), return_index=True)[1])]
    steps = coarseness(labels[order]) * min(size, 30) // size
    by_step = np.argsort(steps, kind="stable")
    ranks = np.empty(len(order))
    ranks[by_step] = np.arange(len(order)) - np.searchsorted(steps[by_step], steps[by_step])
    kept = order[np.argsort(ranks, kind="stable")[:capacity]]
    updated = no_landmarks(size, capacity)
    updated.labels[: len(kept)], updated.heights[: len(kept)] = labels[kept], heights[kept]
    return updated


def pooled(collections: list[Landmarks]) -> Landmarks:
    labels, heights = (np.concatenate(parts) for parts in zip(*collections, strict=True))
    return with_visits(no_landmarks(labels.shape[1], len(collections[0].heights)), labels, heights)


def leap_table(landmarks: Landmarks, bias: Array) -> LeapTable:
    """Proposals in proportion to the biased posterior, as nearly as the heights tell it."""
    used = np.flatnonzero(landmarks.heights > -np.inf)
    labels = landmarks.labels[used].astype(np.int32)
    salts = _salts(labels.shape[1])
    if not len(used):
        return LeapTable(labels, np.empty(0), salts, np.empty(0), np.empty(0))
    keys = labels @ salts
    order = np.argsort(keys)
    log_chances = (landmarks.heights[used] + bias[coarseness(labels)])[order]
    log_chances = np.maximum(log_chances - log_chances.max(), -_DEPTH / 2)
    cumulative = np.cumsum(np.exp(log_chances))
    return LeapTable(labels[order], keys[order], salts, log_chances, cumulative / cumulative[-1])


def bonds_of(landmarks: Landmarks, edges: Array) -> Array:
    """Each edge's log odds of lying inside a cluster, sharpened. Empty with few landmarks."""
    used = np.flatnonzero(landmarks.heights > -np.inf)
    if len(used) < _FEWEST_FOR_BONDS:
        return np.empty(0)
    labels = landmarks.labels[used[:: 1 + len(used) // _MOST_FOR_BONDS]]
    is_cut = labels[:, edges[:, 0]] != labels[:, edges[:, 1]]
    cut = (is_cut.sum(axis=0) + 0.5 * is_cut.mean() + 1e-3) / (len(labels) + 1)
    return _SHARPNESS * np.log(1 / cut - 1).clip(min=0.3)


@lru_cache(maxsize=8)
def _salts(num_states: int) -> Array:
    # Whole numbers, small enough that a key is exact in whatever order it is summed.
    return np.random.default_rng(0).integers(1, 2**52 // num_states**2, num_states).astype(float)


def coarseness(labels: Array) -> Array:
    """As `moves.scores.coarseness`, for many partitions at once."""
    count, size = labels.shape
    sizes = np.bincount((labels + size * np.arange(count)[:, None]).ravel(), minlength=labels.size)
    expected = (sizes.reshape(count, size) ** 2).sum(axis=1) / size
    return (size * np.log(expected) / np.log(max(size, 2)) + 0.5).astype(int)
