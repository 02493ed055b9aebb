"""A chain's use of its formula: the scores of clusters, and that of the whole partition."""

import numpy as np

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import LABELS, NONE, QUEUE, Chain
from hierarchy_ppl.inference.moves.formula import SIZE, SUMS, run_steps
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array


@inner
def or_else(score: float, impossible: float) -> float:
    """A chain needs a number that it can climb from, where a score is −∞ or undefined."""
    return score if abs(score) < np.inf else impossible


@inlined
def factor_with(chain: Chain, label: int, mover: int, sign: int) -> float:
    """The rewards and cluster factors of a cluster, with `mover` added (1) or taken out (−1)."""
    totals, registers, rows = chain.totals[0], chain.registers, chain.rows
    registers[SIZE] = chain.clusters[label].size + sign
    for column in range(totals.state_columns):
        registers[SUMS + column] = chain.sums[label, column] + sign * rows[mover, column]
    if totals.edge_columns:
        first, state = totals.state_columns, chain.states[mover]
        for column in range(first, first + totals.edge_columns):
            registers[SUMS + column] = chain.sums[label, column]
        for entry in range(state.edges_from, state.hidden_from if sign else 0):
            neighbour = chain.neighbours[entry]
            if chain.states[neighbour.state].cluster == label:
                for column in range(totals.edge_columns):
                    registers[SUMS + first + column] += sign * rows[neighbour.row, column]
    first_step = totals.partition_end if totals.has_rewards else totals.rewards_end
    run_steps(chain.steps, first_step, len(chain.steps), registers)
    score = registers[totals.reward_score] if totals.has_rewards else 0.0
    if totals.has_cluster_score:
        score += or_else(registers[totals.cluster_score], IMPOSSIBLE)
    return score


@inlined
def factor_of(chain: Chain, label: int) -> float:
    """The same for a cluster as it is, kept until the cluster changes."""
    cluster = chain.clusters[label]
    if cluster.factor != cluster.factor:
        cluster.factor = factor_with(chain, label, 0, 0) if chain.totals[0].has_factors else 0.0
    return cluster.factor


@inlined
def move_sums(chain: Chain, mover: int, source: int, target: int) -> None:
    """Before `mover` changes cluster: take its row, and its inner edges' rows, along."""
    totals, sums, rows, state = chain.totals[0], chain.sums, chain.rows, chain.states[mover]
    for column in range(totals.state_columns):
        sums[source, column] -= rows[mover, column]
        sums[target, column] += rows[mover, column]
    for entry in range(state.edges_from, state.hidden_from if totals.edge_columns else 0):
        neighbour = chain.neighbours[entry]
        label = chain.states[neighbour.state].cluster
        if label in (source, target):
            sign = 1 if label == target else -1
            for column in range(totals.edge_columns):
                sums[label, totals.state_columns + column] += sign * rows[neighbour.row, column]


@inner
def clear_sums(chain: Chain, label: int) -> None:
    for column in range(chain.sums.shape[1]):
        chain.sums[label, column] = 0.0


@inner
def fill_sums(chain: Chain) -> None:
    totals, sums, rows, states = chain.totals[0], chain.sums, chain.rows, chain.states
    for label in range(len(sums)):
        clear_sums(chain, label)
    for index in range(len(states)):
        state = states[index]
        for column in range(totals.state_columns):
            sums[state.cluster, column] += rows[index, column]
        for entry in range(state.edges_from, state.hidden_from if totals.edge_columns else 0):
            neighbour = chain.neighbours[entry]
            if neighbour.state > index and states[neighbour.state].cluster == state.cluster:
                for column in range(totals.edge_columns):
                    sums[state.cluster, totals.state_columns + column] += rows[
                        neighbour.row, column
                    ]


@inner
def plain_factor(chain: Chain) -> float:
    """The model's plain factors on `cluster`, which cost a pass over the whole partition."""
    totals, labels = chain.totals[0], chain.lists[LABELS]
    if not totals.has_partition_score:
        return 0.0
    read_labels(chain, labels)
    for state in range(len(chain.states)):
        chain.registers[totals.labels_at + state] = labels[state]
    run_steps(chain.steps, totals.writes_end, totals.partition_end, chain.registers)
    return or_else(chain.registers[totals.partition_score], IMPOSSIBLE)


@inner
def read_labels(chain: Chain, labels: Array) -> None:
    """Write out the partition, with labels in order of first appearance."""
    states, renamed = chain.states, chain.lists[QUEUE]
    for index in range(len(states)):
        labels[states[index].original] = states[index].cluster
        renamed[states[index].cluster] = NONE
    used = 0
    for index in range(len(states)):
        if renamed[labels[index]] == NONE:
            renamed[labels[index]] = used
            used += 1
        labels[index] = renamed[labels[index]]
