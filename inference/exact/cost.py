"""The limits of the exact method, and what it will cost, from counts alone."""

import random
from functools import cache, lru_cache
from math import ceil, comb, inf

import numpy as np

from hierarchy_ppl import limits
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.exact.beta import Prior
from hierarchy_ppl.inference.exact.task_grid import rough_size
from hierarchy_ppl.inference.moves.target import NO_LINKS, P_TASK, Target

MAX_STATES = limits.EXACT.max_states
MAX_PARTITIONS = 5_000_000  # all those of 12 states are 4,213,597
_MAX_TASK_NODES = 1_000_000
_MAX_TASK_WORK = 5e9  # partitions × nodes
_USUAL_PENALTY_PAID = 50.0
_MOST_STATES_TO_LIST = 10  # 115,975 partitions
_PROBES = 200
_STEP_NANOSECONDS = 6  # of a formula
_REMEDY = "Use --method mcmc."


def lists_every_partition(target: Target) -> bool:
    """With a plain factor, that is the only way to bound the mass left out."""
    is_small = target.num_states <= _MOST_STATES_TO_LIST
    return is_small or target.penalty == 0 or target.forbids_pieces


def usual_budget(target: Target, has_plain_factor: bool = False) -> int:
    """The most broken pairs that a partition can have and still matter without tasks or rewards."""
    if target.forbids_pieces:
        return 0
    any_number = len(target.size_weights) ** 2
    has_plain_factor |= target.formula.layout.has_partition_score
    is_listed = has_plain_factor and lists_every_partition(target)
    if is_listed or target.penalty * any_number <= _USUAL_PENALTY_PAID:
        return any_number
    return int(_USUAL_PENALTY_PAID / target.penalty)


def too_many_partitions() -> InputError:
    return InputError(
        f"The exact method is limited to {MAX_PARTITIONS:,} partitions, and this world needs more. "
        + _REMEDY
    )


def require_reachable(target: Target, most_broken: int) -> None:
    num_states = target.num_states
    limits.EXACT.check(num_states)
    # The estimate is rough, so near the limit the search itself decides.
    is_unlimited = most_broken >= comb(num_states, 2)
    if _num_partitions(target, most_broken if is_unlimited else 0) > 4 * MAX_PARTITIONS:
        raise too_many_partitions()


def require_affordable_tasks(prior: Prior, num_tasks: int, num_partitions: int) -> None:
    if not _are_tasks_affordable(rough_size(prior, num_tasks), num_partitions):
        raise InputError(
            f"With {num_tasks:,} tasks and this prior on p_task, the exact method would take too "
            f"long. {_REMEDY}"
        )


def estimated_seconds(target: Target) -> float:
    """About how long `enumerate_posterior` takes on a new graph; infinite if it is out of reach.

    The figure is for one 2 GHz core, compiling apart. It is no promise: near the limits, or where
    data outweigh the penalty on over 12 states, `enumerate_posterior` may still refuse.
    """
    num_states = target.num_states
    if num_states > MAX_STATES:
        return inf
    partitions = _num_partitions(target, usual_budget(target))
    num_tasks = ceil(np.reshape(target.tasks, (-1, 3))[:, 2].sum())
    nodes = rough_size(Prior.of(target, P_TASK), num_tasks) if num_tasks else 0
    if partitions > MAX_PARTITIONS or not _are_tasks_affordable(nodes, partitions):
        return inf
    edges, hidden = target.num_edges, len(target.pairs) - target.num_edges
    contacts = min(edges + hidden, 1.5 * num_states) * (target.link_rule != NO_LINKS)
    coefficients = (1 + min(edges, contacts) / 2) * (1 + min(hidden, contacts) / 2)
    nanoseconds = 400 + coefficients * (30 + 2 * contacts) + 12 * nodes
    if target.is_nested:
        # Each set of links is a call from Python, over about as many groupings as partitions.
        link_sets = 2.0**edges * 3.0**hidden * (1 + hidden)
        nanoseconds += 8e5 + link_sets * (1.5e5 / partitions**0.5 + 6e3)
    layout = target.formula.layout
    nanoseconds += _STEP_NANOSECONDS * (layout.partition_end - layout.writes_end)
    for_sets = (
        _STEP_NANOSECONDS * (len(target.formula.steps) - layout.rewards_end) * 2.0**num_states
    )
    return 0.01 + 1e-9 * (partitions * nanoseconds + 3.0**num_states + for_sets)


def _are_tasks_affordable(nodes: float, partitions: float) -> bool:
    return nodes <= _MAX_TASK_NODES and nodes * partitions <= _MAX_TASK_WORK


def _num_partitions(target: Target, most_broken: int) -> float:
    num_states = target.num_states
    if most_broken >= comb(num_states, 2):
        return _bell(num_states)
    edges = tuple(map(tuple, np.asarray(target.pairs)[: target.num_edges].tolist()))
    # Any two states that are not joined can be the pair that is broken.
    growth = 1 + most_broken * (comb(num_states, 2) - len(edges)) / num_states
    return min(_bell(num_states), _num_connected(num_states, edges) * growth**1.5)


@cache
def _bell(count: int) -> int:
    return sum(comb(count - 1, rest) * _bell(rest) for rest in range(count)) if count else 1


@lru_cache(maxsize=64)
def _num_connected(num_states: int, edges: tuple[tuple[int, int], ...]) -> float:
    """Knuth's (1975) estimate of the number of partitions into connected clusters.

    Each is one way to answer, edge by edge, whether its two clusters merge or stay apart for good.
    A random walk down that tree, weighted by its inverse probability, is unbiased for the count.
    """
    rng, total = random.Random(0), 0.0
    merge_chance = min(0.5, 0.5 * (num_states / max(len(edges), 1)) ** 0.6)
    for _ in range(_PROBES):
        members = [1 << state for state in range(num_states)]
        rivals, owner, weight = [0] * num_states, list(range(num_states)), 1.0
        for start, end in edges:
            first, second = owner[start], owner[end]
            if first == second or rivals[first] & members[second]:
                continue
            if rng.random() < merge_chance:
                members[first] |= members[second]
                rivals[first] |= rivals[second]
                owner = [first if cluster == second else cluster for cluster in owner]
                weight /= merge_chance
            else:
                rivals[first] |= members[second]
                rivals[second] |= members[first]
                weight /= 1 - merge_chance
        total += weight
    return total / _PROBES
