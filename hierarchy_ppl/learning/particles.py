"""The posterior before each trial on a larger world, from particle filters.

Particles drawn at one alpha can be reweighted only to values near it. So five filters run, from a
low to a high alpha, and their particles are pooled.
"""

import copy
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.online.filter import LeanFilter
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning.belief import NO_MASS, Belief, Weighed
from hierarchy_ppl.learning.trial import Trial, observations
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World

PARTICLES = 200  # in each filter
_LOG_ALPHAS = np.array([-4.0, -2.0, 0.0, 2.0, 4.0])
_LINK_REPEATS = 4  # draws of links for each particle
_MOST_ROUNDS, _TOLERANCE = 200, 1e-6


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

    def follow(
        self, trials: Sequence[Trial], at: Sequence[int], seed: int, retention: float
    ) -> Iterator[Weighed]:
        filters, done = copy.deepcopy(self._untrained(seed)), 0
        for position in at:
            for seen in observations(self._world, trials[done:position], retention):
                for learner in filters:
                    learner.observe(seen)
            done = position
            if self._sampled_links:
                own = derive_seed(seed, position)
                yield self._pool([each.hierarchies(_LINK_REPEATS, own) for each in filters])
            else:
                yield self._pool([learner.partitions() for learner in filters])

    def _start(self, seed: int) -> list[LeanFilter]:
        given: dict[str, Any] = {"model": self._inference.model, "particles": self._particles}
        given |= self._inference.parameters
        alphas: list[dict[str, Any]] = (
            [{"alpha": float(np.exp(each))} for each in _LOG_ALPHAS] if self.has_alpha else [{}]
        )
        return [
            LeanFilter(self._world, seed=own, **given, **alpha)
            for own, alpha in enumerate(alphas, start=seed * len(_LOG_ALPHAS))
        ]

    def _pool(self, parts: Sequence[tuple[Array, ...]]) -> Weighed:
        labels, weights, *bridges = map(np.concatenate, zip(*parts, strict=True))
        counts = labels.max(axis=1).astype(np.int64) * self.has_alpha
        columns = counts - counts.min()
        # Given the number of clusters, every filter samples the same distribution.
        totals = np.bincount(columns, weights)
        log_mass = _untilted(totals) if self.has_alpha else np.zeros(1)
        log_weights = (
            np.log(weights.clip(1e-300) / totals[columns].clip(1e-300)) + log_mass[columns]
        )
        belief = Belief(self._world, labels[:, None], log_weights, *bridges)
        return Weighed(belief, columns, len(totals))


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
