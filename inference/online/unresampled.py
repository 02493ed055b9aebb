"""The particles of Tomov et al.'s Figure 17: from the prior, moved, and never resampled."""

from math import nan

import numpy as np
from scipy.special import log_softmax

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.inference.mcmc.starts import prior_partition
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.online.draws import Recapture, move
from hierarchy_ppl.inference.online.history import ALL_PAIRS_UP_TO
from hierarchy_ppl.inference.online.particles import Stages, Update
from hierarchy_ppl.inference.online.scores import log_joint_at


class Unresampled:
    """Each weighs as its joint density, which counts the data twice once it has moved."""

    def __init__(self, target: Target, count: int, sweeps: int, rng: np.random.Generator) -> None:
        size = target.num_states
        # Any pair can turn into an edge here, so the history has to watch them all.
        require_count("Without resampling, the number of states", size, most=ALL_PAIRS_UP_TO)
        self.target, self._sweeps, self._rng = target, sweeps, rng
        self.labels = np.stack([prior_partition(target, rng) for _ in range(count)])
        shapes = np.where(target.priors > 0, target.priors, 1.0)
        gammas = np.log(rng.gamma(shapes, size=(count, 4, 2)).clip(min=1e-60))
        self.logits = gammas[..., 0] - gammas[..., 1]
        self.log_weights = self._weigh(target)
        self.first = self._update(nan, self.log_weights)

    @property
    def weights(self) -> Array:
        return np.exp(self.log_weights)

    def advance(
        self, after: Target, *, with_gap: Target | None = None, stages: Stages | None = None
    ) -> Update:
        log_weights = self._weigh(after)
        divergence = float(np.exp(log_weights) @ (log_weights - self.log_weights))
        labels, logits = self.labels.copy(), self.logits.copy()
        move(after, labels, logits, self._sweeps, self._rng)
        self.target, self.labels, self.logits = after, labels, logits
        self.log_weights = self._weigh(after)
        return self._update(max(divergence, 0.0), log_weights)

    def _weigh(self, target: Target) -> Array:
        return log_softmax(log_joint_at(target, self.labels, self.logits))

    def _update(self, divergence: float, reweighted: Array) -> Update:
        # The weights sum to 1, so with a level of 0 the entropy is theirs.
        mean, size = self.weights @ self.log_weights, 1 / np.exp(2 * reweighted).sum()
        return Update(nan, nan, divergence, float(mean), Recapture(0.0, True), float(size))
