"""The posterior as a list of partitions, with a bound on the mass that the list leaves out."""

from collections.abc import Callable
from functools import cached_property
from math import log

import numpy as np

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.inference.exact.cost import too_many_partitions, usual_budget
from hierarchy_ppl.inference.exact.nested_term import NestedTerm, graph_term
from hierarchy_ppl.inference.exact.reward_term import RewardTerm
from hierarchy_ppl.inference.exact.search import log_totals, partitions_above
from hierarchy_ppl.inference.exact.task_term import TaskTerm
from hierarchy_ppl.inference.exact.topology import WeighedPartitions, topology_of
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, P_TASK, Array, Target
from hierarchy_ppl.posterior.partitions import Partitions

_MOST_UNSEARCHED = 5e-8
_MOST_TRIMMED = 1e-8
_DEPTHS = (24.0, 30.0, 40.0, 60.0)  # nats below the evidence at which the search stops
LogFactor = Callable[[Array], Array]


class Enumeration:
    """An exact posterior. Made by `enumerate_posterior`.

    Attributes
    ----------
    labels : int8 array (partitions, states)
        In order of first appearance, and the most probable partition first.
    probabilities : array (partitions,)
        They sum to 1.
    log_evidence : float
    left_out : float
        An upper bound, below 1e-7, on the posterior mass of the partitions that are not listed.
    is_bounded : bool
        False if `left_out` assumes that a plain factor favours no partition that is not listed
        over the best that is.
    is_possible : bool
        False if the model rules out every partition.
    """

    def __init__(self, target: Target, log_factor: LogFactor | None = None) -> None:
        assert not target.has_latent_edges, "each completed graph is enumerated apart"
        self._target = target
        self._topology = topology_of(target, usual_budget(target, log_factor is not None))
        self._log_factor, self._best_factor = log_factor, 0.0 if log_factor is None else -np.inf
        has_plain_factor = log_factor is not None or target.formula.layout.has_partition_score
        self.is_bounded = self._topology.is_complete or not has_plain_factor
        self._tasks, self._rewards = TaskTerm(target), RewardTerm(target)
        labels, log_weights, unsearched = self._search()
        log_total = _log_sum(log_weights)
        self.log_evidence = log_total + self._rewards.log_constant + float(target.log_constant)

        probabilities = np.exp(log_weights - log_weights.max())
        probabilities /= probabilities.sum()
        # Most partitions weigh nothing. Dropping them spares the sort and every summary.
        is_slight = probabilities < _MOST_TRIMMED / (2 * len(labels))
        order = np.flatnonzero(~is_slight)
        order = order[np.argsort(-probabilities[order], kind="stable")]
        tails = probabilities[is_slight].sum() + np.append(0.0, probabilities[order[::-1]].cumsum())
        trimmed = int(np.searchsorted(tails, _MOST_TRIMMED)) - 1
        order = order[: len(order) - trimmed]
        self.labels: Array = labels[order]
        self.probabilities: Array = probabilities[order] / probabilities[order].sum()
        self.left_out = unsearched + float(tails[trimmed])
        best = self.labels[:1]
        without_data = self._topology.weigh(best).log_weights + self._of_factor(best)
        self.is_possible = bool(without_data[0] > IMPOSSIBLE / 2)

    @cached_property
    def density_means(self) -> Array:
        """The posterior means of p, q, p_high and p_task, and of any upper densities."""
        return np.insert(
            self._graph_means[0], P_TASK, self._tasks.mean(self.labels, self.probabilities)
        )

    @cached_property
    def edge_probabilities(self) -> Array:
        """(hidden pairs,): a gap changes no penalty, so its chance is a ratio of likelihoods."""
        target, graph = self._target, self._topology.graph
        if not (rows := range(target.num_edges, len(target.pairs))):
            return np.empty(0)
        known, gapped = (
            graph.log_likelihoods(self.labels),
            graph_term(target._replace(pairs=target.pairs[:-1])),
        )
        ratios = (
            gapped.on(np.delete(target.pairs, row, axis=0)).log_likelihoods(self.labels) - known
            for row in rows
        )
        return np.array([-self.probabilities @ np.expm1(ratio) for ratio in ratios]).clip(0, 1)

    @cached_property
    def upper(self) -> Partitions | None:
        """A nested model's partitions of the states into groups."""
        graph = self._topology.graph
        if isinstance(graph, NestedTerm):
            return graph.upper_partitions(self.labels, self.probabilities)
        return None

    @property
    def bridge_probabilities(self) -> Array:
        """(pairs,): the probability that each edge, then each hidden pair, is a bridge."""
        return self._graph_means[1]

    @cached_property
    def reward_means(self) -> Array:
        """(states,): the posterior mean of mu."""
        return self._rewards.means(self.labels, self.probabilities)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Independent draws: int32 labels (count, states), and `logits` without the scalars."""
        count = require_count("count", count, least=0)
        labels = self.labels[rng.choice(len(self.labels), count, p=self.probabilities)]
        logits = self._topology.graph.draw_logits(labels, rng)
        logits = np.insert(logits, P_TASK, self._tasks.draw_logits(labels, rng), axis=1)
        return labels.astype(np.int32), logits

    @cached_property
    def _graph_means(self) -> tuple[Array, Array]:
        return self._topology.graph.means(self.labels, self.probabilities)

    def _with_data(self, partitions: WeighedPartitions) -> Array:
        labels, log_weights, _ = partitions
        log_weights = log_weights + self._tasks.log_likelihoods(labels)
        return log_weights + self._rewards.log_likelihoods(labels) + self._of_factor(labels)

    def _of_factor(self, labels: Array) -> Array | float:
        if self._log_factor is None:
            return 0.0
        scores = np.maximum(self._log_factor(labels), IMPOSSIBLE)
        self._best_factor = scores.max(initial=self._best_factor)
        return scores

    def _search(self) -> tuple[Array, Array, float]:
        """Labels and log weights, and a bound on the posterior mass of all other partitions.

        To the topology's own partitions this adds those that the data could lift over their
        penalty. They are found by branch and bound, under a ceiling that adds over clusters.
        """
        topology = self._topology
        labels, log_weights = topology.partitions.labels, self._with_data(topology.partitions)
        if topology.is_complete:
            return labels, log_weights, 0.0
        constant, ceilings = topology.ceilings()
        constant += self._best_factor
        ceilings += self._tasks.ceilings() + self._rewards.scores
        totals, log_total = log_totals(ceilings), _log_sum(log_weights)
        for depth in _DEPTHS:
            floor = log_total - depth
            others, pruned = partitions_above(
                floor - constant, ceilings, totals, topology.broken, topology.most_broken + 1
            )
            all_weights = np.append(log_weights, self._with_data(topology.weigh(others)))
            unsearched = pruned * float(np.exp(floor - _log_sum(all_weights)))
            if unsearched < _MOST_UNSEARCHED:
                return np.concatenate([labels, others]), all_weights, unsearched
        raise too_many_partitions()


def _log_sum(log_weights: Array) -> float:
    peak = float(log_weights.max())
    return peak + log(np.exp(log_weights - peak).sum())


def enumerate_posterior(target: Target, log_factor: LogFactor | None = None) -> Enumeration:
    """The exact posterior of a small world, times `log_factor` of rows of labels if there is one.

    Raises
    ------
    InputError
        If the world has over `MAX_STATES` states or needs over `MAX_PARTITIONS` partitions.
    """
    return Enumeration(target, log_factor)
