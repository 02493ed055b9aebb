"""A target's scores for given partitions and parameters, for the methods that make no moves."""

from typing import Any

import numpy as np

from hierarchy_ppl.compiled import allocating, compiled, inner
from hierarchy_ppl.inference.moves.factors import or_else
from hierarchy_ppl.inference.moves.formula import (
    REWARD_COLUMNS,
    SIZE,
    SUMS,
    THETA_MEAN,
    THETA_VARIANCE,
    WRITTEN,
    run_steps,
    tabulate,
)
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array, Target, softened

_ROWS_AT_ONCE = 1 << 16


@inner
def reward_row(target: Target, state: int) -> tuple[float, float]:
    """A state's row for the rewards' score, with rewards measured from `theta_mean`."""
    precision = target.reward_precisions[state]
    return precision, precision * (target.reward_means[state] - target.theta_mean)


@allocating
def new_registers(target: Target) -> Array:
    registers = target.formula.registers.copy()
    registers[THETA_MEAN], registers[THETA_VARIANCE] = 0.0, target.theta_sd * target.theta_sd
    run_steps(target.formula.steps, 0, target.formula.layout.scalars_end, registers)
    return registers


def factor_scores(target: Target, labels: Array) -> Array:
    """Each partition's rewards, cluster factors and plain factors, as three columns.

    A row of labels may skip some, but stays below its length. −∞ rules a partition out.
    """
    scores = np.zeros((len(labels), 3))
    if target.has_own_factors or target.reward_precisions.any():
        for first in range(0, len(labels), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            _score_rows(target, np.array(labels[rows], np.int32, order="C"), scores[rows])
    return scores


@compiled
def _score_rows(target: Target, labels: Array, scores: Array) -> None:
    registers = new_registers(target)
    steps, layout, size = target.formula.steps, target.formula.layout, labels.shape[1]
    width = 1 + REWARD_COLUMNS + target.state_table.shape[1] + target.edge_table.shape[1]
    sums, renamed = np.empty((size, width)), np.empty(size, np.int64)
    for row in range(len(labels)):
        given, used = labels[row], 0
        for label in range(size):
            renamed[label] = -1
        for state in range(size):
            if renamed[given[state]] < 0:
                renamed[given[state]] = used
                for column in range(width):
                    sums[used, column] = 0.0
                used += 1
            given[state] = renamed[given[state]]
            _add_state(target, state, sums[given[state]])
        for edge in range(target.num_edges if target.edge_table.shape[1] else 0):
            if given[target.pairs[edge, 0]] == given[target.pairs[edge, 1]]:
                _add_edge(target, edge, sums[given[target.pairs[edge, 0]]])
        for label in range(used):
            for column in range(width):
                registers[SIZE + column] = sums[label, column]
            run_steps(steps, layout.partition_end, len(steps), registers)
            scores[row, 0] += registers[layout.reward_score]
            if layout.has_cluster_score:
                scores[row, 1] += or_else(registers[layout.cluster_score], -np.inf)
        if layout.has_partition_score:
            for state in range(size):
                registers[layout.labels_at + state] = given[state]
            run_steps(steps, layout.writes_end, layout.partition_end, registers)
            scores[row, 2] = or_else(registers[layout.partition_score], -np.inf)


def set_scores(target: Target) -> Array:
    """The cluster factors' score for every set of states, indexed by its bitmask."""
    scores = np.zeros(1 << target.num_states)
    if target.formula.layout.has_cluster_score:
        _score_sets(target, scores)
    return scores


@compiled
def _score_sets(target: Target, scores: Array) -> None:
    steps, layout, registers = target.formula.steps, target.formula.layout, new_registers(target)
    width = 1 + REWARD_COLUMNS + target.state_table.shape[1] + target.edge_table.shape[1]
    sums = registers[SIZE : SIZE + width]
    for members in range(1, len(scores)):
        for column in range(width):
            sums[column] = 0.0
        for state in range(len(target.state_table)):
            if members >> state & 1:
                _add_state(target, state, sums)
        for edge in range(target.num_edges if target.edge_table.shape[1] else 0):
            if members >> target.pairs[edge, 0] & members >> target.pairs[edge, 1] & 1:
                _add_edge(target, edge, sums)
        run_steps(steps, layout.partition_end, len(steps), registers)
        scores[members] = or_else(registers[layout.cluster_score], IMPOSSIBLE)


@compiled
def pair_scores(target: Target, pairs: Array) -> Array:
    """The rewards and cluster factors of two states as a cluster, or one if it is named twice."""
    steps, layout, registers = target.formula.steps, target.formula.layout, new_registers(target)
    width = 1 + REWARD_COLUMNS + target.state_table.shape[1] + target.edge_table.shape[1]
    sums, scores = registers[SIZE : SIZE + width], np.empty(len(pairs))
    for row in range(len(pairs)):
        for column in range(width):
            sums[column] = 0.0
        for end in range(1 + (pairs[row, 0] != pairs[row, 1])):
            _add_state(target, pairs[row, end], sums)
        run_steps(steps, layout.partition_end, len(steps), registers)
        scores[row] = registers[layout.reward_score]
        scores[row] += registers[layout.cluster_score] if layout.has_cluster_score else 0.0
    return scores


@inner
def _add_state(target: Target, state: int, sums: Array) -> None:
    precision, pull = reward_row(target, state)
    sums[0], sums[1], sums[2] = sums[0] + 1, sums[1] + precision, sums[2] + pull
    for column in range(target.state_table.shape[1]):
        sums[1 + REWARD_COLUMNS + column] += target.state_table[state, column]


@inner
def _add_edge(target: Target, edge: int, sums: Array) -> None:
    first = 1 + REWARD_COLUMNS + target.state_table.shape[1]
    for column in range(target.edge_table.shape[1]):
        sums[first + column] += target.edge_table[edge, column]


def centred_reward_scores(target: Target, precisions: Array, theta_means: Array) -> Array:
    """The rewards' score for clusters whose rewards are measured from their own mean."""
    inputs = np.array([THETA_MEAN, THETA_VARIANCE, SUMS, SUMS + 1])
    values = np.column_stack(np.broadcast_arrays(theta_means, target.theta_sd**2, precisions, 0.0))
    outputs = np.array([target.formula.layout.reward_score])
    return tabulate(target.formula, inputs, values, outputs)[:, 0]


def _at_scalars(target: Target, scalars: Array, outputs: Array) -> Array:
    inputs = target.formula.layout.scalars_at + np.arange(scalars.shape[1])
    rows = np.array(scalars, float, order="C")
    return tabulate(target.formula, inputs, rows, outputs.astype(np.int64))


def scalar_values(target: Target, scalars: Array) -> Array:
    """Rows of unconstrained scalars, as the model sees them."""
    if not scalars.size:
        return scalars
    layout = target.formula.layout
    return _at_scalars(target, scalars, layout.values_at + np.arange(layout.num_values))


def with_scalars(target: Target, scalars: Array) -> tuple[Target, float]:
    """The target with its numbers worked out at these scalars, and their own log weight."""
    formula, layout = target.formula, target.formula.layout
    writes = formula.steps[layout.scalars_end : layout.writes_end]
    found = _at_scalars(target, scalars[None], np.append(writes[:, 1], layout.scalars_score))[0]
    changes: dict[str, Any] = {}
    for field in np.unique(writes[:, 0]):
        values, rows = np.array(getattr(target, WRITTEN[field])), writes[:, 0] == field
        table = values.reshape(max(values.shape[:1], default=1), -1)
        table[writes[rows, 2], writes[rows, 3]] = found[:-1][rows]
        changes[WRITTEN[field]] = values if values.ndim else float(values)
    registers = formula.registers.copy()
    registers[layout.scalars_at : layout.scalars_at + len(scalars)] = scalars
    changed = target._replace(formula=formula._replace(registers=registers), **changes)
    return softened(changed), float(found[-1])


def fixed_at(target: Target, scalars: Array) -> Target:
    """The target that remains when the scalars are held at these values."""
    held, log_weight = with_scalars(target, scalars)
    formula = held.formula._replace(ranges=np.empty((0, 2)))
    return held._replace(formula=formula, log_constant=held.log_constant + log_weight)
