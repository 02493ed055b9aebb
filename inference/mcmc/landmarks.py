"""The best partitions that a chain met in warm-up, kept for it to leap between."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.moves.leap import LeapTable
from hierarchy_ppl.inference.moves.sweep import Draws
from hierarchy_ppl.inference.moves.target import Array, Target

# Partitions this many nats below the best are not worth a place.
_DEPTH = 30.0
_FEWEST_FOR_BONDS, _MOST_FOR_BONDS = 8, 400
_SHARPNESS = 1.4  # growth meets many edges, and one stray refusal spoils it


class Landmarks(NamedTuple):
    labels: Any  # (capacity, states)
    heights: Any  # (capacity,): the log density at which each was met; −∞ in unused places
    upper: Any  # (capacity, states): the groups, in a nested model; else it has no columns


def no_landmarks(num_states: int, capacity: int, is_nested: bool = False) -> Landmarks:
    labels = np.zeros((capacity, num_states), np.int32)
    return Landmarks(labels, np.full(capacity, -np.inf), labels[:, : num_states * is_nested].copy())


def visits(target: Target, drawn: Draws) -> Landmarks:
    upper = drawn.logits[:, target.columns.upper].astype(np.int32)
    return Landmarks(drawn.labels, drawn.log_density, upper)


def pooled(*collections: Landmarks) -> Landmarks:
    """The best, as many as the first has room for, shared evenly among degrees of coarseness.

    By height alone, one sharp mode would crowd out broader ones that hold as much mass.
    """
    capacity, size = collections[0].labels.shape
    labels, heights, upper = map(np.concatenate, zip(*collections, strict=True))
    labels = labels.astype(np.int32)  # a callback hands them over as floats
    order = np.argsort(-heights, kind="stable")
    order = order[heights[order] > heights.max(initial=-np.inf) - _DEPTH]
    order = order[np.sort(np.unique(_keys(labels[order], upper[order]), return_index=True)[1])]
    steps = coarseness(labels[order]) * min(size, 30) // size
    by_step = np.argsort(steps, kind="stable")
    ranks = np.empty(len(order))
    ranks[by_step] = np.arange(len(order)) - np.searchsorted(steps[by_step], steps[by_step])
    kept = order[np.argsort(ranks, kind="stable")[:capacity]]
    updated = no_landmarks(size, capacity, upper.shape[1] > 0)
    for room, values in zip(updated, (labels, heights, upper), strict=True):
        room[: len(kept)] = values[kept]
    return updated


def leap_table(landmarks: Landmarks, bias: Array) -> LeapTable:
    """Proposals in proportion to the biased posterior, as nearly as the heights tell it."""
    used = np.flatnonzero(landmarks.heights > -np.inf)
    labels, upper = landmarks.labels[used].astype(np.int32), landmarks.upper[used].astype(np.int32)
    salts = _salts(labels.shape[1] + upper.shape[1])
    if not len(used):
        return LeapTable(labels, upper, np.empty(0), salts, np.empty(0), np.empty(0))
    keys = _keys(labels, upper)
    order = np.argsort(keys)
    log_chances = (landmarks.heights[used] + bias[coarseness(labels)])[order]
    log_chances = np.maximum(log_chances - log_chances.max(), -_DEPTH / 2)
    cumulative = np.cumsum(np.exp(log_chances))
    cumulative /= cumulative[-1]
    return LeapTable(labels[order], upper[order], keys[order], salts, log_chances, cumulative)


def bonds_of(landmarks: Landmarks, edges: Array) -> Array:
    """Each edge's log odds of lying inside a cluster, sharpened. Empty with few landmarks."""
    used = np.flatnonzero(landmarks.heights > -np.inf)
    if len(used) < _FEWEST_FOR_BONDS:
        return np.empty(0)
    labels = landmarks.labels[used[:: 1 + len(used) // _MOST_FOR_BONDS]]
    is_cut = labels[:, edges[:, 0]] != labels[:, edges[:, 1]]
    cut = (is_cut.sum(axis=0) + 0.5 * is_cut.mean() + 1e-3) / (len(labels) + 1)
    return _SHARPNESS * np.log(1 / cut - 1).clip(min=0.3)


def _keys(labels: Array, upper: Array) -> Array:
    salts = _salts(labels.shape[1] + upper.shape[1])
    return labels @ salts[: labels.shape[1]] + upper @ salts[labels.shape[1] :]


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
