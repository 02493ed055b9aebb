"""Particles for a caller that reads only the partitions, as a learner who predicts moves does."""

from math import nan

import numpy as np

from hierarchy_ppl.inference.mcmc.advance import log_densities
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.online.draws import Recapture, posterior_sample
from hierarchy_ppl.inference.online.particles import Resampled, Stages, Update
from hierarchy_ppl.inference.online.reweighting import Descendants, normalised

_UNMEASURED = Update(nan, nan, nan, nan, Recapture(nan, False), nan)
_STILL_EFFECTIVE = 0.9  # the share of the particles above which they are not resampled or moved


class Lean(Resampled):
    """With no evidence or entropy to estimate, a task is weighed at each particle's own densities.

    The weights then build up over trials, until they are uneven enough to be worth a move.
    """

    def __init__(self, target: Target, count: int, sweeps: int, rng: np.random.Generator) -> None:
        self.target, self._count, self._sweeps, self._rng = target, count, sweeps, rng
        self.first = _UNMEASURED
        seed = int(rng.integers(2**32))
        self.labels, self.logits, _ = posterior_sample(target, count, seed, least_sweeps=count)
        self.weights, self._log_weights = np.full(count, 1 / count), np.zeros(count)

    def advance(
        self, after: Target, *, with_gap: Target | None = None, stages: Stages | None = None
    ) -> Update:
        if stages is not None or after.num_edges > self.target.num_edges:
            # A reward or an edge can move the posterior far. Its treatment needs equal weights.
            self._reweigh(self._log_weights, least_share=1 - 1e-9)
            super().advance(after, stages=stages)
        else:
            old, new = (log_densities(x, self.labels, self.logits) for x in (self.target, after))
            self.target = after
            self._reweigh(self._log_weights + new - old, least_share=_STILL_EFFECTIVE)
        return _UNMEASURED

    def _reweigh(self, log_weights: Array, least_share: float) -> None:
        count, unknown = len(log_weights), np.full(len(log_weights), nan)
        drawn = Descendants(np.arange(count), self.labels, self.logits, log_weights, *[unknown] * 2)
        if drawn.effective_size < least_share * count:
            self.labels, self.logits = self._renew(self.target, drawn)
            log_weights = np.zeros(len(self.labels))
        self.weights, self._log_weights = normalised(log_weights)[1], log_weights
