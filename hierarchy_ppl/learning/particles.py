"""The posterior before each trial on a larger world, from particle filters.

Particles drawn at one alpha can be reweighted only to values near it. So three filters run, at a
low, a middle and a high alpha, and their particles are pooled.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hierarchy_ppl.inference.online import ParticleFilter
from hierarchy_ppl.learning.plans import Plans
from hierarchy_ppl.learning.predictors import NO_MASS, Belief
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World

PARTICLES = 200  # in each filter
_LOG_ALPHAS = np.array([-2.0, 0.0, 2.0])
_MOST_ROUNDS, _TOLERANCE = 200, 1e-6


class ParticleLearner:
    """The filters' seeds are fixed, so that the likelihood is a function of the trials alone."""

    uses_paths = False

    def __init__(
        self, world: World, model: Any, settings: Mapping[str, Any], has_alpha: bool, particles: int
    ) -> None:
        self._world, self._plans, self.has_alpha = world, Plans(world), has_alpha
        alphas: list[dict[str, Any]] = (
            [{"alpha": float(np.exp(value))} for value in _LOG_ALPHAS] if has_alpha else [{}]
        )
        self._untrained = [
            ParticleFilter(world, model=model, particles=particles, seed=seed, **settings, **alpha)
            for seed, alpha in enumerate(alphas)
        ]

    def follow(self, history: Sequence[Trial], positions: Sequence[int]) -> Iterator[Belief]:
        filters, done = copy.deepcopy(self._untrained, {id(self._world): self._world}), 0
        for position in positions:
            for learner in filters:
                for trial in history[done:position]:
                    if trial.goal is not None:
                        learner.observe_task(trial.start, trial.goal)
                    if trial.reward is not None:
                        learner.observe_reward(trial.end, trial.reward)
            done = position
            yield self._pool([learner.partitions() for learner in filters])

    def _pool(self, parts: list[tuple[Array, Array]]) -> Belief:
        labels, weights = map(np.concatenate, zip(*parts, strict=True))
        counts = labels.max(axis=1).astype(np.int64) * self.has_alpha
        columns = counts - counts.min()
        # Given the number of clusters, every filter samples the same distribution.
        totals = np.bincount(columns, weights)
        log_mass = _untilted(totals) if self.has_alpha else np.zeros(1)
        shares = weights / np.maximum(totals[columns], 1e-300)
        return Belief(self._plans, labels, columns, shares, log_mass)


def _untilted(totals: Array) -> Array:
    """The log mass of each column at alpha = 1, from the filters' summed histograms.

    This is the weighted histogram method of Ferrenberg and Swendsen (1989).
    """
    log_totals = np.log(totals, out=np.full(len(totals), NO_MASS), where=totals > 0)
    tilts, normalisers = _LOG_ALPHAS[:, None] * np.arange(len(totals)), np.zeros(len(_LOG_ALPHAS))
    for _ in range(_MOST_ROUNDS):
        log_mass = log_totals - np.logaddexp.reduce(tilts - normalisers[:, None], axis=0)
        earlier, normalisers = normalisers, np.logaddexp.reduce(log_mass + tilts, axis=1)
        if np.ptp(normalisers - earlier) < _TOLERANCE:
            break
    return log_mass
