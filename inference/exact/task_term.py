"""The likelihood of the tasks, with p_task integrated out."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from scipy.special import expit, xlogy

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.inference.exact.beta import Prior, draw_columns, in_blocks, normalise_rows
from hierarchy_ppl.inference.exact.cost import require_affordable_tasks
from hierarchy_ppl.inference.exact.subsets import subset_sizes, subset_sums
from hierarchy_ppl.inference.exact.task_grid import Grid, grid_for, log_prior, log_terms
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.target import P_TASK, Array, Target

# The density of the logit has one mode, and nodes are under a standard deviation apart. So between
# two of them its logarithm can top both by at most 1/8.
_OVERSHOOT = 0.25


@compiled
def count_tasks(labels: Array, tasks: Array) -> Array:
    """(partitions, states + 1): the tasks that cross, then the starts by size of their cluster."""
    num_states = labels.shape[1]
    counts, sizes = np.empty((len(labels), num_states + 1)), np.empty(num_states, np.int64)
    for row in range(len(labels)):
        for state in range(num_states):
            sizes[state], counts[row, state + 1] = 0, 0.0
        for state in range(num_states):
            sizes[labels[row, state]] += 1
        crossing = 0.0
        for task in range(len(tasks)):
            origin = labels[row, int(tasks[task, 0])]
            crossing += tasks[task, 2] * (origin != labels[row, int(tasks[task, 1])])
            counts[row, sizes[origin]] += tasks[task, 2]
        counts[row, 0] = crossing
    return counts


class TaskTerm:
    """As in a `Target`, each task's factor of 1/N for its start is left to the constant."""

    def __init__(self, target: Target) -> None:
        tasks = np.asarray(target.tasks, float).reshape(-1, 3)
        self._tasks = tasks[tasks[:, 2] > 0]
        self._num_tasks = ceil(tasks[:, 2].sum())
        self._num_states = target.num_states
        self._prior = Prior.of(target, P_TASK)

    def log_likelihoods(self, labels: Array) -> Array:
        scores = np.zeros(len(labels))
        if self._num_tasks:
            require_affordable_tasks(self._prior, self._num_tasks, len(labels))
            for rows, _, log_joint in self._on_grid(labels, self._grid.log_weights):
                scores[rows] = normalise_rows(log_joint)[1]
        return scores

    def ceilings(self) -> Array:
        """For each set of states, a bound on the tasks that start in it, were it a cluster.

        Each cluster takes the p_task that suits it best, which no shared value can beat.
        """
        num_states = self._num_states
        if not self._num_tasks:
            return np.zeros(1 << num_states)
        (origins, goals), repeats = 1 << self._tasks[:, :2].T.astype(int), self._tasks[:, 2]
        starts = subset_sums(num_states, origins, repeats)
        staying = subset_sums(num_states, origins | goals, repeats)
        sizes = subset_sizes(num_states)
        crossing, outside = np.maximum(starts - staying, 0.0), num_states - sizes
        best = (
            crossing * sizes / np.maximum(np.maximum(staying * outside, crossing * sizes), 1e-300)
        )
        return xlogy(crossing, best) - xlogy(starts, sizes + best * outside)

    def mean(self, labels: Array, probabilities: Array) -> float:
        """The posterior mean of p_task."""
        if not self._num_tasks:
            return float(self._prior.mean(0, 0))
        values = expit(self._grid.logits)
        return sum(
            float(probabilities[rows] @ normalise_rows(log_joint)[0] @ values)
            for rows, _, log_joint in self._on_grid(labels, self._grid.log_weights)
        )

    def draw_logits(self, labels: Array, rng: np.random.Generator) -> Array:
        """A draw of p_task given each partition, by rejection under a staircase on the grid."""
        if not self._num_tasks or self._prior.is_held:
            return self._prior.draw_logits(np.zeros(len(labels)), np.zeros(len(labels)), rng)
        nodes, drawn = self._grid.logits, np.empty(len(labels))
        widths, waiting = np.diff(nodes), np.arange(len(labels))
        while len(waiting):
            is_kept = np.empty(len(waiting), bool)
            for rows, counts, heights in self._on_grid(
                labels[waiting], log_prior(self._prior, nodes)
            ):
                roofs = np.maximum(heights[:, :-1], heights[:, 1:]) + _OVERSHOOT
                steps = draw_columns(roofs + np.log(widths), rng)
                drawn[waiting[rows]] = logits = nodes[steps] + widths[steps] * rng.random(
                    len(steps)
                )
                height = np.vecdot(counts, log_terms(self._num_states, logits).T)
                shortfall = roofs[np.arange(len(steps)), steps] - height
                shortfall -= log_prior(self._prior, logits)
                is_kept[rows] = shortfall < rng.exponential(size=len(steps))
            waiting = waiting[~is_kept]
        return drawn.clip(-LOGIT_LIMIT, LOGIT_LIMIT)

    @property
    def _grid(self) -> Grid:
        return grid_for(self._prior, self._num_states, self._num_tasks)

    def _on_grid(self, labels: Array, offsets: Array) -> Iterator[tuple[slice, Array, Array]]:
        """By blocks: the rows, their counts, and their log likelihood plus `offsets` by node."""
        terms = self._grid.log_terms
        for rows in in_blocks(len(labels), len(offsets)):
            counts = count_tasks(labels[rows], self._tasks)
            log_joint = counts @ terms
            log_joint += offsets
            yield rows, counts, log_joint
