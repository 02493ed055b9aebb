"""The posterior before each trial on a larger world, from particle filters.

Particles drawn at one alpha can be reweighted only to values near it. So several filters run, from
a low to a high alpha, and their particles are pooled.
"""

import copy
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid

from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.online.filter import LeanFilter
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning.annealing import Population, annealed
from hierarchy_ppl.learning.belief import NO_MASS, Belief, Weighed
from hierarchy_ppl.learning.support import GivenAnswers, Support
from hierarchy_ppl.learning.trial import Trial, observations, without_route
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World

PARTICLES = 200  # in each filter
_LOG_ALPHAS = (-4.0, -2.0, 0.0, 2.0, 4.0)  # of the first filters
_HIGHEST = 6.0  # on a large world, the clusters break up into single states only above those
_REACH = 2.5  # of a filter, in standard deviations of its number of clusters
_LEAST_GAP = 0.25  # between two filters, in log alpha
_BETWEEN_FILTERS = (-0.75, -0.25, 0.25, 0.75)  # so that the numbers of clusters leave no gaps
_LINK_REPEATS = 4  # draws of links for each particle
_REMEMBERED_LABELS = 2_000_000  # of each filter, over all the trials
_MOST_ROUNDS, _TOLERANCE = 200, 1e-6
_ANCHORS = (0.0, 0.1, 0.4, 1.0)  # shares of the trials, since beliefs change fastest at first

Ladder = dict[float, LeanFilter]  # by log alpha


class ParticleFollower:
    """All participants' filters start alike, so the likelihood is a function of trials and seed."""

    method = "particles"

    def __init__(
        self,
        world: World,
        inference: Inference,
        has_alpha: bool,
        particles: int,
        *,
        sampled_links: bool = False,
    ) -> None:
        self._world, self.has_alpha = world, has_alpha
        self._inference, self._particles, self._sampled_links = inference, particles, sampled_links
        self._untrained = lru_cache(2)(self._start)
        self._latest: tuple[Any, list[Weighed]] = None, []

    def follow(
        self, trials: Sequence[Trial], at: Sequence[int], seed: int, retention: float
    ) -> Iterator[Weighed]:
        """People who had the same trials share their beliefs, and the filters run only once."""
        seen = tuple(map(without_route, trials[: at[-1]]))
        key, beliefs = (seen, tuple(at), seed, retention), []
        if key == self._latest[0]:
            yield from self._latest[1]
            return
        is_small = len(at) * self._particles * self._world.num_states <= _REMEMBERED_LABELS
        for position, filters in zip(at, self._filters(seen, at, seed, retention), strict=True):
            parts: Sequence[tuple[Array, ...]]
            if self._sampled_links:
                own = derive_seed(seed, position)
                parts = [each.hierarchies(_LINK_REPEATS, own) for each in filters.values()]
            else:
                parts = [each.partitions() for each in filters.values()]
            weighed = self._pool(parts, np.array([*filters]))
            beliefs += [weighed] * is_small
            if len(beliefs) == len(at):
                self._latest = key, beliefs
            yield weighed

    def towards(
        self,
        answers: GivenAnswers,
        trials: Sequence[Trial],
        at: Sequence[int],
        seed: int,
        retention: float,
    ) -> Support:
        """Hierarchies that cover both the beliefs at these positions, and a person's answers."""
        targets: list[Target] = []
        which, populations = [], list[Population]()
        anchors = {at[round(share * (len(at) - 1))] for share in _ANCHORS}
        for position, filters in zip(at, self._filters(trials, at, seed, retention), strict=True):
            at_unit_alpha = filters[0.0].population()
            if not targets or at_unit_alpha[0] is not targets[-1]:
                targets.append(at_unit_alpha[0])
            which.append(len(targets) - 1)
            if position in anchors and not any(targets[-1] is each[0] for each in populations):
                populations += [each.population() for each in filters.values()]
        rng = np.random.default_rng([seed, len(trials)])
        tilts = _BETWEEN_FILTERS if self.has_alpha else (0.0,)
        labels, priors = annealed(self._world, populations, targets, answers, tilts, rng)
        return Support(Belief.of(self._world, labels), priors, np.array(which))

    def _filters(
        self, trials: Sequence[Trial], at: Sequence[int], seed: int, retention: float
    ) -> Iterator[Ladder]:
        filters = copy.deepcopy(self._untrained(seed))
        for done, position in pairwise([0, *at]):
            for seen in observations(self._world, trials[done:position], retention):
                for learner in filters.values():
                    learner.observe(seen)
            yield filters

    def _start(self, seed: int) -> Ladder:
        given: dict[str, Any] = {"model": self._inference.model, "particles": self._particles}
        given |= self._inference.parameters
        first_seed = seed * len(_LOG_ALPHAS)
        if not self.has_alpha:
            return {0.0: LeanFilter(self._world, seed=first_seed, **given)}
        wanted = {log_alpha: own for own, log_alpha in enumerate(_LOG_ALPHAS, start=first_seed)}
        unit = LeanFilter(self._world, seed=wanted.pop(0.0), **given, alpha=1.0)
        filters = {0.0: unit}
        while wanted:
            filters |= {log_alpha: unit.tilted(log_alpha, own) for log_alpha, own in wanted.items()}
            gaps = enumerate(_gaps(filters, self._world.num_states), start=len(filters))
            wanted = {log_alpha: derive_seed(seed, number) for number, log_alpha in gaps}
        return dict(sorted(filters.items()))

    def _pool(self, parts: Sequence[tuple[Array, ...]], log_alphas: Array) -> Weighed:
        labels, weights, *bridges = map(np.concatenate, zip(*parts, strict=True))
        counts = labels.max(axis=1).astype(np.int64) * self.has_alpha
        columns = counts - counts.min()
        # Given the number of clusters, every filter samples the same distribution.
        totals = np.bincount(columns, weights)
        log_mass = np.zeros(1)
        if self.has_alpha:
            means = [np.average(own.max(axis=1), weights=shares) for own, shares, *_ in parts]
            log_mass = _untilted(totals, log_alphas, np.array(means) - counts.min())
        log_weights = (
            np.log(weights.clip(1e-300) / totals[columns].clip(1e-300)) + log_mass[columns]
        )
        belief = Belief(self._world, labels[:, None], log_weights, *bridges)
        return Weighed(belief, columns, len(totals))


def _gaps(filters: Ladder, num_states: int) -> Iterator[float]:
    """The log alphas for numbers of clusters that no filter reaches."""
    reaches = {}
    for log_alpha, learner in filters.items():
        labels, weights = learner.partitions()
        counts = labels.max(axis=1) + 1
        mean = np.average(counts, weights=weights)
        reach = _REACH * np.average((counts - mean) ** 2, weights=weights) ** 0.5
        reaches[log_alpha] = mean - reach, mean + reach
    for low, high in pairwise(sorted(filters)):
        if high - low > _LEAST_GAP and reaches[high][0] - reaches[low][1] > 1:
            yield (low + high) / 2
    if (top := max(filters)) < _HIGHEST and num_states - reaches[top][1] > 1:
        yield _HIGHEST


def _untilted(totals: Array, log_alphas: Array, mean_columns: Array) -> Array:
    """The log mass of each column at alpha = 1, from the filters' summed histograms.

    This is the weighted histogram method of Ferrenberg and Swendsen (1989). Its rounds are slow
    where histograms overlap little, so they start from thermodynamic integration.
    """
    log_totals = np.log(totals, out=np.full(len(totals), NO_MASS), where=totals > 0)
    tilts = log_alphas[:, None] * np.arange(len(totals))
    normalisers = cumulative_trapezoid(mean_columns, log_alphas, initial=0)
    for _ in range(_MOST_ROUNDS):
        log_mass = log_totals - np.logaddexp.reduce(tilts - normalisers[:, None], axis=0)
        earlier, normalisers = normalisers, np.logaddexp.reduce(log_mass + tilts, axis=1)
        if np.ptp(normalisers - earlier) < _TOLERANCE:
            break
    return log_mass
