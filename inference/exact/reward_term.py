"""The likelihood of the rewards, with theta and mu integrated out."""

import numpy as np

from hierarchy_ppl.inference.exact.search import sum_over_clusters
from hierarchy_ppl.inference.moves.scoring import centred_reward_scores
from hierarchy_ppl.inference.moves.target import Array, Target


class RewardTerm:
    """`scores` holds the log likelihood of each set of states as a cluster, less `log_constant`."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._precisions = np.asarray(target.reward_precisions, np.float64)
        self._offsets = np.asarray(target.reward_means, np.float64) - target.theta_mean
        self._has_rewards = bool(self._precisions.any())
        self.log_constant = 0.5 * float(self._precisions @ self._offsets**2)

        # Welford's update, so that sharp rewards far from theta_mean lose no digits.
        precision, mean, scatter = np.zeros((3, 1 << len(self._offsets)))
        for state in range(len(self._offsets) if self._has_rewards else 0):
            without, including = slice(1 << state), slice(1 << state, 2 << state)
            precision[including] = precision[without] + self._precisions[state]
            share = self._precisions[state] / np.maximum(precision[including], 1e-300)
            gap = self._offsets[state] - mean[without]
            mean[including] = mean[without] + share * gap
            scatter[including] = scatter[without] + share * precision[without] * gap**2
        gain = target.theta_sd**2 * precision
        self.scores = -0.5 * scatter
        if self._has_rewards:
            self.scores += centred_reward_scores(target, precision, -mean)
        self._theta_offsets = mean * gain / (1 + gain)

    def log_likelihoods(self, labels: Array) -> Array:
        if not self._has_rewards:
            return np.zeros(len(labels))
        return sum_over_clusters(labels, self.scores)

    def means(self, labels: Array, probabilities: Array) -> Array:
        """The posterior mean of each state's mu."""
        theta, sets = np.zeros(len(self._offsets)), np.arange(len(self.scores))
        for state in range(len(theta) if self._has_rewards else 0):
            own = self._theta_offsets * (sets >> state & 1)
            theta[state] = probabilities @ sum_over_clusters(labels, own)
        trust = self._target.mu_sd**2 * self._precisions
        return self._target.theta_mean + theta + trust * (self._offsets - theta)
