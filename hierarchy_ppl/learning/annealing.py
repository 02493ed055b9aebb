"""Move particles towards the hierarchies that explain one person's answers.

Draws from the ideal observer's belief seldom hit those. So the answers come in by stages, with a
falling lapse rate, and the particles are resampled and moved at each (Neal 2001). The draws of all
the stages are then pooled, and weighted back to the ideal observer's belief. The lapse rule only
decides where the draws lie: any choice model, at any parameters, can then be summed over them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, softmax

from hierarchy_ppl.inference.mcmc.advance import log_densities
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.learning.support import GivenAnswers
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.partitions import Array, distinct_rows, thin
from hierarchy_ppl.worlds.world import World

Population = tuple[Target, Array, Array, Array]  # with its labels, logits and weights

_EPSILONS = (0.02, 0.04, 0.07, 0.11, 0.16, 0.23, 0.32, 0.43, 0.56, 0.7, 0.85, 0.95)
_SWEEPS = 2  # at each stage, unless that is more work than this for a particle:
_WORK = 7_000
_KEPT = 15  # hierarchies, for each particle of one filter
_MOST_ROUNDS, _LAST_ROUNDS, _TOLERANCE = 200, 8, 1e-6


def annealed(
    world: World,
    populations: Sequence[Population],
    targets: Sequence[Target],
    answers: GivenAnswers,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Distinct partitions, and their probabilities as (targets, partitions)."""
    swarm = _Swarm(world, populations, answers, rng)
    steps = max(min(_SWEEPS * world.num_states, _WORK // answers.work), 1)
    stages, gains = [swarm.state()], [np.zeros(len(populations))]
    for epsilon in _EPSILONS:
        gains.append(gains[-1] + swarm.reweigh(epsilon))
        for _ in range(steps):
            swarm.move()
        stages.append(swarm.state())
    labels, logits, chances = map(np.concatenate, zip(*stages, strict=True))
    beliefs = np.array([log_densities(each[0], labels, logits) for each in populations])
    count = len(stages[0][0])
    at_first = pooled(beliefs[:, :count], np.zeros(count))[1]
    scores = np.array([answers.log_likelihoods(chances, each) for each in (0.0, *_EPSILONS)])
    tilts = (scores[:, None] + beliefs).reshape(-1, len(labels))
    guess = (np.array(gains) + at_first + scores[0, 0]).ravel()
    log_weights = pooled(tilts, np.zeros(len(labels)), guess, _LAST_ROUNDS)[0]

    labels = _in_order(labels)
    first, places = distinct_rows(labels)
    counts = np.bincount(places)
    rows, shares = thin(counts, _KEPT * len(populations[0][1]))
    weights = (softmax(log_weights + log_densities(each, labels, logits)) for each in targets)
    priors = np.array([np.bincount(places, own)[rows] for own in weights]) * shares / counts[rows]
    return labels[first[rows]], priors / priors.sum(axis=1, keepdims=True)


def pooled(
    tilts: Array, log_counts: Array, guess: Array | None = None, rounds: int = _MOST_ROUNDS
) -> tuple[Array, Array]:
    """Each outcome's log weight with no tilt, and each distribution's log normaliser.

    The distributions differ by `tilts`, as (distributions, outcomes), and each gave as many of the
    draws. This is the weighted histogram method of Ferrenberg and Swendsen (1989).
    """
    normalisers = np.zeros(len(tilts)) if guess is None else guess
    for _ in range(rounds):
        log_weights = log_counts - _log_sum(tilts - normalisers[:, None], 0)
        earlier, normalisers = normalisers, _log_sum(log_weights + tilts, 1)
        if np.ptp(normalisers - earlier) < _TOLERANCE:
            break
    return log_weights, normalisers


class _Swarm:
    """The particles of all the populations, which answer each question in one batch."""

    def __init__(
        self,
        world: World,
        populations: Sequence[Population],
        answers: GivenAnswers,
        rng: np.random.Generator,
    ) -> None:
        self._targets, self._answers, self._rng = [each[0] for each in populations], answers, rng
        labels, self._logits, weights = (
            np.concatenate([each[place] for each in populations]) for place in (1, 2, 3)
        )
        self._labels, self._size = labels.astype(np.int32), len(populations[0][1])
        self._chances, self._epsilon = answers.chances(self._labels), 0.0
        self._resample(np.log(weights.clip(1e-300)))
        arcs = np.vstack([edges_of(world), edges_of(world)[:, ::-1]])
        arcs = arcs[np.argsort(arcs[:, 0], kind="stable")]
        self._degrees = np.bincount(arcs[:, 0], minlength=world.num_states)
        self._neighbours = np.zeros((world.num_states, self._degrees.max() + 1), int)
        self._neighbours[np.arange(self._neighbours.shape[1]) < self._degrees[:, None]] = arcs[:, 1]

    def state(self) -> tuple[Array, Array, Array]:
        return self._labels.copy(), self._logits, self._chances.astype(np.float32)

    def reweigh(self, epsilon: float) -> Array:
        """Go on to the next stage, and give the gain in each population's log normaliser."""
        before, self._epsilon = self._scores, epsilon
        gains = self._answers.log_likelihoods(self._chances, epsilon) - before
        self._resample(gains)
        return logsumexp(gains.reshape(-1, self._size), axis=1) - np.log(self._size)

    def move(self) -> None:
        """A Metropolis step in two parts, so that answers are scored only if the belief agrees."""
        proposed, log_hastings = self._proposals()
        rows = np.flatnonzero(log_hastings > -np.inf)
        densities = self._log_densities(proposed, rows)
        is_likely = self._accepts(densities - self._densities[rows] + log_hastings[rows])
        if len(rows := rows[is_likely]):
            chances = self._answers.chances(proposed[rows])
            scores = self._answers.log_likelihoods(chances, self._epsilon)
            is_taken = self._accepts(scores - self._scores[rows])
            rows = rows[is_taken]
            self._labels[rows], self._chances[rows] = proposed[rows], chances[is_taken]
            self._scores[rows] = scores[is_taken]
            self._densities[rows] = densities[is_likely][is_taken]

    def _proposals(self) -> tuple[Array, Array]:
        """One state joins a random neighbour's cluster, or stands alone. A null move has −∞."""
        labels, (count, size) = self._labels, self._labels.shape
        every, states = np.arange(count), self._rng.integers(size, size=count)
        degrees, old = self._degrees[states], labels[every, states]
        around = np.take_along_axis(labels, self._neighbours[states], axis=1)
        around[np.arange(around.shape[1]) >= degrees[:, None]] = -1
        new = around[every, self._rng.integers(degrees + 1)]
        was_alone = (labels == old[:, None]).sum(axis=1) == 1
        is_used = np.zeros((count, size), bool)
        is_used[every[:, None], labels] = True
        forth = np.where(new < 0, 1, (around == new[:, None]).sum(axis=1))
        back = np.where(was_alone, 1, (around == old[:, None]).sum(axis=1))
        new = np.where(new >= 0, new, np.where(was_alone, old, is_used.argmin(axis=1)))
        proposed = labels.copy()
        proposed[every, states] = new
        with np.errstate(divide="ignore"):
            return proposed, np.log(back * (new != old) / forth)

    def _accepts(self, log_ratios: Array) -> Array:
        return log_ratios > -self._rng.exponential(size=len(log_ratios))

    def _log_densities(self, labels: Array, rows: Array) -> Array:
        parts = np.split(rows, np.searchsorted(rows, np.arange(0, len(labels), self._size)[1:]))
        pairs = zip(self._targets, parts, strict=True)
        return np.concatenate(
            [log_densities(t, labels[own], self._logits[own]) for t, own in pairs]
        )

    def _resample(self, log_weights: Array) -> None:
        """Systematically, within each population."""
        totals = np.cumsum(softmax(log_weights.reshape(-1, self._size), axis=1))
        every = np.arange(len(totals))
        marks = (every + self._rng.uniform(1e-6, 1 - 1e-6)) / self._size
        picks = np.searchsorted(totals, marks)
        self._labels, self._logits = self._labels[picks], self._logits[picks]
        self._chances = self._chances[picks]
        self._scores = self._answers.log_likelihoods(self._chances, self._epsilon)
        self._densities = self._log_densities(self._labels, every)


def _log_sum(values: Array, axis: int) -> Array:
    """SciPy's takes ten times as long on the small arrays of each trial."""
    peaks = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(np.maximum(values - peaks, -600.0)).sum(axis=axis)) + peaks.squeeze(axis)


def _in_order(labels: Array) -> Array:
    """Each row, labelled in order of first appearance."""
    count, size = labels.shape
    firsts = np.full((count, size), size)
    np.minimum.at(firsts, (np.arange(count)[:, None], labels), np.arange(size))
    return np.take_along_axis(firsts.argsort(axis=1).argsort(axis=1), labels, axis=1)
