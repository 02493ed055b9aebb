"""Move particles towards the hierarchies that explain one person's answers.

Draws from the ideal observer's belief seldom hit those. So the answers come in by stages, with a
falling lapse rate, and the particles are resampled and moved at each (Neal 2001). The draws of all
the stages are then pooled, and weighted back to the ideal observer's belief. The lapse rule only
decides where the draws lie: any choice model, at any parameters, can then be summed over them.
"""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
from scipy.special import softmax

from hierarchy_ppl.inference.mcmc.advance import log_densities
from hierarchy_ppl.inference.moves.target import FORBIDDING, Target
from hierarchy_ppl.inference.online.scores import Nodes
from hierarchy_ppl.learning.support import GivenAnswers
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.partitions import (
    Array,
    distinct_rows,
    in_order,
    pieces,
    resample,
    thin,
)
from hierarchy_ppl.worlds.world import World

Population = tuple[Target, Array, Array, Array]  # with its labels, logits and weights

_EPSILONS = (0.0, 0.015, 0.03, 0.05, 0.075, 0.11, 0.16, 0.23, 0.32, 0.45, 0.62, 0.8, 0.95)
_BONDS = (0.0, 0.2, 0.5, 0.8)  # the chance that an edge in a cluster holds a patch together
_SWEEPS = 1  # at each stage, unless that is more work than this for a particle:
_WORK = 7_000
_KEPT = 15  # hierarchies, for each particle of one filter
_ROUNDS, _SURE_COUNT = 400, 5.0


def annealed(
    world: World,
    populations: Sequence[Population],
    targets: Sequence[Target],
    answers: GivenAnswers,
    tilts: Sequence[float],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Distinct partitions, and their probabilities as (targets, partitions).

    Each population is divided among the `tilts`, which are added to its ln alpha.
    """
    swarm = _Swarm(world, populations, answers, tilts, rng)
    steps = max(min(_SWEEPS * world.num_states, _WORK // answers.work), 1)
    stages = []
    for ends in pairwise((0.0, *_EPSILONS)):
        for epsilon in np.linspace(*ends, steps + 1)[1:]:
            swarm.reweigh(epsilon)
            swarm.move()
        stages.append(swarm.state())
    labels, logits = map(np.concatenate, zip(*stages, strict=True))
    first, places = distinct_rows(labels := in_order(labels))
    draws = _KEPT * len(populations[0][1])
    rows, shares = thin(np.bincount(places), draws)
    labels, logits = labels[first[rows]], logits[first[rows]]
    nodes = Nodes(targets[0], logits, rng)  # which integrate p, q and so on out
    beliefs = np.array([nodes.score(each[0], labels).log_joint for each in populations])
    beliefs = np.vstack([beliefs + tilt * labels.max(axis=1) for tilt in tilts])
    chances = answers.chances(labels)
    scores = np.array([answers.log_likelihoods(chances, each) for each in _EPSILONS])
    sources = (scores[:, None] + beliefs).reshape(-1, len(labels))
    log_sizes = np.log(_stands_for(sources, shares, min(draws, len(places))))
    priors = [softmax(log_sizes + nodes.score(each, labels).log_joint) for each in targets]
    return labels, np.array(priors)


def _stands_for(sources: Array, shares: Array, draws: int) -> Array:
    """How many partitions each one stands for, given its share of the draws.

    The draws are in equal parts from the log densities `sources`, whose normalisers are found by
    iteration (Shirts and Chodera 2008). A rare partition stands for its count over its expected
    count. One that could hardly be missed stands only for itself, however often it came, which
    keeps a population that was slow to find a mode from distorting that mode's weight.
    """
    densities = np.exp(np.maximum(sources - sources.max(axis=1, keepdims=True), -300.0))
    sizes = np.ones(len(shares))
    for _ in range(_ROUNDS):
        expected = (1 / (densities @ sizes)) @ densities / len(sources)
        may_be_missed = np.exp(-draws * expected / _SURE_COUNT)
        sizes = may_be_missed * shares / expected + 1 - may_be_missed
    return sizes


class _Swarm:
    """The particles of all the populations, which answer each question in one batch."""

    def __init__(
        self,
        world: World,
        populations: Sequence[Population],
        answers: GivenAnswers,
        tilts: Sequence[float],
        rng: np.random.Generator,
    ) -> None:
        self._targets, self._answers, self._rng = [each[0] for each in populations], answers, rng
        self._size, starts = max(len(populations[0][1]) // len(tilts), 2), []
        for (_, labels, logits, weights), tilt in product(populations, tilts):
            tilted = softmax(np.log(weights.clip(1e-300)) + tilt * _num_clusters(labels))
            rows = rng.choice(len(labels), self._size, p=tilted)
            starts.append((labels[rows].astype(np.int32), logits[rows], np.full(len(rows), tilt)))
        self._labels, self._logits, self._tilts = map(np.concatenate, zip(*starts, strict=True))
        self._chances, self._epsilon = answers.chances(self._labels), 0.0
        self._scores = answers.log_likelihoods(self._chances, 0.0)
        self._densities = self._log_densities(self._labels, np.arange(len(self._labels)))
        self._ends = edges_of(world).T

    def state(self) -> tuple[Array, Array]:
        return self._labels.copy(), self._logits

    def reweigh(self, epsilon: float) -> None:
        before, self._epsilon = self._scores, epsilon
        self._scores = self._answers.log_likelihoods(self._chances, epsilon)
        self._resample(self._scores - before)

    def move(self) -> None:
        """One Metropolis–Hastings step for each particle."""
        proposed, log_ratios = self._proposals()
        rows = np.flatnonzero(log_ratios > -np.inf)
        densities = self._log_densities(proposed, rows)
        is_allowed = densities - self._densities[rows] > -FORBIDDING / 2
        rows, densities = rows[is_allowed], densities[is_allowed]
        if not len(rows):
            return
        chances = self._answers.chances(proposed[rows])
        scores = self._answers.log_likelihoods(chances, self._epsilon)
        gains = densities - self._densities[rows] + scores - self._scores[rows] + log_ratios[rows]
        is_taken = gains > -self._rng.exponential(size=len(rows))
        rows = rows[is_taken]
        self._labels[rows], self._chances[rows] = proposed[rows], chances[is_taken]
        self._scores[rows], self._densities[rows] = scores[is_taken], densities[is_taken]

    def _proposals(self) -> tuple[Array, Array]:
        """A patch joins a neighbour's cluster, or stands alone (Barbu and Zhu 2005).

        The log Hastings ratio of a move that changes nothing is −∞.
        """
        labels, (count, size), (first, second) = self._labels, self._labels.shape, self._ends
        every, bonds = np.arange(count), self._rng.choice(_BONDS, count)
        is_bound = self._rng.random((count, len(first))) < bonds[:, None]
        row, edge = np.nonzero(is_bound & (labels[:, first] == labels[:, second]))
        patches = pieces(np.zeros(labels.size), (row * size + self._ends[:, edge]).T)
        patches, states = patches.reshape(count, size), self._rng.integers(size, size=count)
        inside, old = patches == patches[every, states, None], labels[every, states]
        # The cluster across each edge that leaves the patch, and last the choice to stand alone.
        is_cut = np.pad(inside[:, first] != inside[:, second], ((0, 0), (0, 1)), constant_values=1)
        across = np.where(inside[:, first], labels[:, second], labels[:, first])
        across = np.where(is_cut, np.pad(across, ((0, 0), (0, 1)), constant_values=-1), -2)
        picks = self._rng.integers(is_cut.sum(axis=1))
        new = across[every, (is_cut.cumsum(axis=1) > picks[:, None]).argmax(axis=1)]
        to_old, to_new = ((across == each[:, None]).sum(axis=1) for each in (old, new))
        was_alone = (labels == old[:, None]).sum(axis=1) == inside.sum(axis=1)
        is_used = np.zeros((count, size), bool)
        is_used[every[:, None], labels] = True
        target = np.where(new >= 0, new, np.where(was_alone, old, is_used.argmin(axis=1)))
        with np.errstate(divide="ignore"):
            log_ratios = np.log((to_old + was_alone) * (target != old) / to_new)
        log_ratios += (to_new * (new >= 0) - to_old) * np.log1p(-bonds)
        return np.where(inside, target[:, None], labels).astype(np.int32), log_ratios

    def _log_densities(self, labels: Array, rows: Array) -> Array:
        each = len(labels) // len(self._targets)
        parts = np.split(rows, np.searchsorted(rows, np.arange(each, len(labels), each)))
        pairs = zip(self._targets, parts, strict=True)
        found = [log_densities(target, labels[own], self._logits[own]) for target, own in pairs]
        return np.concatenate(found) + self._tilts[rows] * _num_clusters(labels[rows])

    def _resample(self, log_weights: Array) -> None:
        """Systematically, within each population."""
        weights = softmax(log_weights.reshape(-1, self._size), axis=1)
        picks = resample(weights, weights.size, self._rng.uniform(1e-6, 1 - 1e-6))
        self._labels, self._logits = self._labels[picks], self._logits[picks]
        self._chances, self._scores = self._chances[picks], self._scores[picks]
        self._densities = self._densities[picks]


def _num_clusters(labels: Array) -> Array:
    return np.count_nonzero(np.diff(np.sort(labels, axis=1), axis=1), axis=1) + 1
