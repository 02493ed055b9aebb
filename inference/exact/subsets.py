"""Tables with an entry for each set of states, indexed by the set's bitmask."""

import numpy as np

from hierarchy_ppl.inference.moves.target import Array


def subset_sizes(num_states: int) -> Array:
    return np.bitwise_count(np.arange(1 << num_states)).astype(np.int64)


def subset_sums(num_states: int, masks: Array, values: Array) -> Array:
    """For each set, the sum of the values whose masks lie within it."""
    table = np.bincount(masks, values, 1 << num_states).astype(np.float64, copy=False)
    for state in range(num_states):
        halves = table.reshape(-1, 2, 1 << state)
        halves[:, 1] += halves[:, 0]
    return table


def broken_pairs(num_states: int, edges: Array) -> Array:
    """For each set, the number of its pairs of states that no path inside it joins."""
    adjacent = np.eye(num_states, dtype=np.int32)
    adjacent[edges[:, 0], edges[:, 1]] = adjacent[edges[:, 1], edges[:, 0]] = 1
    within_a_step = np.zeros(1, np.int32)
    for neighbours in adjacent @ (1 << np.arange(num_states, dtype=np.int32)):
        within_a_step = np.concatenate([within_a_step, within_a_step | neighbours])

    sets = np.arange(1 << num_states, dtype=np.int32)
    piece = sets & -sets  # grows into the piece that holds the set's lowest state
    growing = sets
    while len(growing):
        grown = within_a_step[piece[growing]] & growing
        has_grown = grown != piece[growing]
        piece[growing] = grown
        growing = growing[has_grown]

    sizes, rest = subset_sizes(num_states), sets ^ piece
    broken = (sizes[piece] * sizes[rest]).astype(np.float64)
    # A set without its first piece has a higher lowest state, so those are finished first.
    for lowest in reversed(range(num_states)):
        these = slice(1 << lowest, None, 2 << lowest)
        broken[these] += broken[rest[these]]
    return broken
