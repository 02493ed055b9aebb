"""The likelihood of a sequence of tasks after each trial, for many partitions at once."""

from math import log

import numpy as np
from numpy.typing import ArrayLike

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.inference.exact.beta import Prior, in_blocks, normalise_rows
from hierarchy_ppl.inference.exact.cost import require_affordable_tasks
from hierarchy_ppl.inference.exact.task_grid import grid_for
from hierarchy_ppl.inference.exact.task_term import count_tasks
from hierarchy_ppl.inference.moves.target import P_TASK, Array, Target

MAX_ENTRIES = 200_000_000
# The posterior of p_task is updated by plain products, and rebuilt from the counts this often, so
# that a value whose weight has underflowed can come back.
_REFRESH_TRIALS = 32


def task_log_likelihoods_by_trial(target: Target, labels: ArrayLike, tasks: ArrayLike) -> Array:
    """log P(the first t tasks | partition), with p_task integrated out.

    Parameters
    ----------
    target
        Gives the number of states and the prior of p_task. Its own tasks are not used.
    labels : int array (partitions, states)
    tasks : int array (trials, 2)
        The positions of each start and goal, in the order in which they were met.

    Returns
    -------
    array (trials + 1, partitions)
        Row 0 is zero. Adding `topology_partitions(target).log_weights` to row t gives the log
        joint density of each partition, the graph and the tasks before trial t, counted from 0.
    """
    num_states, prior = target.num_states, Prior.of(target, P_TASK)
    require_count("The number of states", num_states, most=np.iinfo(np.int8).max)
    labels = _positions("labels", labels, num_states, num_states).astype(np.int8, order="C")
    tasks = _positions("tasks", tasks, 2, num_states)
    require_count("Trials × partitions", len(tasks) * len(labels), least=0, most=MAX_ENTRIES)
    require_affordable_tasks(prior, len(tasks), len(tasks) * len(labels) // 8)
    tasks = np.column_stack([tasks, np.ones(len(tasks))]).astype(np.int64, order="C")

    grid = grid_for(prior, num_states, len(tasks))
    staying = grid.log_terms[1:] - log(num_states)
    factors = np.exp(np.stack([staying, staying + grid.log_terms[0]], axis=1))
    scores = np.zeros((len(tasks) + 1, len(labels)))
    for rows in in_blocks(len(labels), len(grid.logits)):
        block = labels[rows]
        counts = np.zeros((len(block), num_states + 1))
        for first in range(0, len(tasks), _REFRESH_TRIALS):
            stretch = tasks[first : first + _REFRESH_TRIALS]
            weights = normalise_rows(counts @ grid.log_terms + grid.log_weights)[0]
            predictions = _predict(block, stretch, factors, weights)
            scores[first + 1 : first + 1 + len(stretch), rows] = np.log(predictions)
            counts += count_tasks(block, stretch.astype(float))
    return np.cumsum(scores, axis=0, out=scores)


def _positions(name: str, values: ArrayLike, columns: int, num_states: int) -> Array:
    array = np.asarray(values)
    if array.size == 0:
        return np.empty((0, columns), np.int64)
    is_table = array.dtype.kind in "iu" and array.shape[1:] == (columns,)
    if not is_table or array.min() < 0 or array.max() >= num_states:
        raise InputError(
            f"{name} must be rows of {columns} whole numbers from 0 to {num_states - 1}."
        )
    return array


@compiled
def _predict(labels: Array, tasks: Array, factors: Array, weights: Array) -> Array:
    """(tasks, partitions): each task's probability given those before it. Updates `weights`."""
    predictions, nodes = np.empty((len(tasks), len(labels))), weights.shape[1]
    for row in range(len(labels)):
        posterior, scale = weights[row], 1.0
        for task in range(len(tasks)):
            origin, size = labels[row, tasks[task, 0]], 0
            for state in range(labels.shape[1]):
                size += labels[row, state] == origin
            factor = factors[size - 1, 0 if labels[row, tasks[task, 1]] == origin else 1]
            for node in range(nodes):
                weight = posterior[node] * scale * factor[node]
                posterior[node] = weight if weight > 1e-200 else 0.0
            # Four running sums, since one would wait on each addition.
            first = second = third = fourth = 0.0
            for node in range(0, nodes - 3, 4):
                first, second = first + posterior[node], second + posterior[node + 1]
                third, fourth = third + posterior[node + 2], fourth + posterior[node + 3]
            for node in range(nodes - nodes % 4, nodes):
                first += posterior[node]
            predictions[task, row] = total = first + second + third + fourth
            scale = 1.0 / total
    return predictions
