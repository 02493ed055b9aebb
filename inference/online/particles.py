"""Particles that follow the posterior: reweighted, resampled and moved at each observation."""

from collections.abc import Callable
from math import log, nan
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.moves.target import FORBIDDING, Array, Target
from hierarchy_ppl.inference.online.draws import Recapture, move, posterior_sample, recapture
from hierarchy_ppl.inference.online.reweighting import Descendants, Reweighting
from hierarchy_ppl.posterior.partitions import resample

_FIRST_DRAWS = 4_000
# Shares of the particles that stay effective.
_FEW, _ENOUGH_FOR_A_STAGE = 0.5, 0.3
_EXTRA_SWEEPS = 5
_MOST_STAGES, _LEAST_SHARE = 200, 1e-30

# The target with a share, from 0 to 1, of a reward's precision.
Stages = Callable[[float], Target]


class Update(NamedTuple):
    """What one observation did or, as arrays, what each of several did. Logarithms are natural."""

    log_ratio: Any  # of the evidence after it to that before
    log_prediction: Any
    divergence: Any  # KL(after ‖ before), as `_divergence` extends it
    mean_log_joint: Any  # the entropy is the log evidence less this
    level: Recapture
    effective_size: Any


class Resampled:
    """Sequential Monte Carlo (Del Moral, Doucet and Jasra 2006) over partitions and densities."""

    def __init__(self, target: Target, count: int, sweeps: int, rng: np.random.Generator) -> None:
        self.target, self._count, self._sweeps, self._rng = target, count, sweeps, rng
        drawn = max(count, _FIRST_DRAWS)
        labels, logits, exact = posterior_sample(target, drawn, int(rng.integers(2**32)))
        log_joint = Reweighting(target, labels, logits, rng).log_joint
        level = recapture(labels, np.full(drawn, 1 / drawn), log_joint)
        level = level if exact is None else Recapture(exact, True)
        self.first = Update(0.0, nan, nan, float(log_joint.mean()), level, count)
        kept = np.arange(count) * drawn // count
        self.labels, self.logits = labels[kept], logits[kept]
        self.weights = np.full(count, 1 / count)

    def advance(
        self, after: Target, *, with_gap: Target | None = None, stages: Stages | None = None
    ) -> Update:
        """For a new edge, `with_gap` is the target that the other outcome would have given."""
        labels, logits, log_ratio, share = self.labels, self.logits, 0.0, 0.0
        now = Reweighting(self.target, labels, logits, self._rng)
        drawn = now.to(after, self._rng)
        effective_size = drawn.effective_size
        # A reward far from all predictions would leave one particle, so it comes in by stages.
        for _ in range(_MOST_STAGES):
            if stages is None or drawn.effective_size >= _ENOUGH_FOR_A_STAGE * len(labels):
                break
            share, drawn = self._next_stage(now, stages, share)
            log_ratio += drawn.log_ratio
            labels, logits = self._renew(stages(share), drawn)
            now = Reweighting(stages(share), labels, logits, self._rng)
            drawn = now.to(after, self._rng)
        else:
            raise too_far()

        log_ratio += drawn.log_ratio
        before = now.nodes.score(self.target, labels).log_joint if share else drawn.log_joint_before
        weights = drawn.weights
        update = Update(
            log_ratio,
            log_ratio if with_gap is None else _log_complement(now.to(with_gap).log_ratio),
            _divergence(drawn, before, log_ratio),
            float(weights @ drawn.log_joint),
            recapture(drawn.labels, weights, drawn.log_joint),
            effective_size,
        )
        self.target, (self.labels, self.logits) = after, self._renew(after, drawn)
        return update

    def _next_stage(
        self, now: Reweighting, stages: Stages, share: float
    ) -> tuple[float, Descendants]:
        step = 1.0 - share
        while step > _LEAST_SHARE:
            step /= 3
            drawn = now.to(stages(share + step), self._rng)
            if drawn.effective_size >= _ENOUGH_FOR_A_STAGE * len(self.labels):
                return share + step, drawn
        raise too_far()

    def _renew(self, target: Target, drawn: Descendants) -> tuple[Array, Array]:
        """Resample systematically, which keeps relatives together, and then move."""
        picks = resample(drawn.weights, self._count, self._rng.random())
        labels, logits = drawn.labels[picks], drawn.logits[picks]
        sweeps = self._sweeps * (_EXTRA_SWEEPS if drawn.effective_size < _FEW * len(picks) else 1)
        move(target, labels, logits, sweeps, self._rng)
        return labels, logits


def _divergence(drawn: Descendants, before: Array, log_ratio: float) -> float:
    """KL(after ‖ before), which would be infinite where an edge lets two pieces join.

    So it is taken over the partitions that were allowed before, and −log of the probability that
    they keep is added. `before` is the earlier log joint density.
    """
    was_allowed = before > -FORBIDDING / 2
    log_kept = logsumexp(drawn.log_weights[was_allowed]) - logsumexp(drawn.log_weights)
    gains = (drawn.log_joint - before)[was_allowed] - log_ratio - log_kept
    return float(max(softmax(drawn.log_weights[was_allowed]) @ gains, 0.0) - log_kept)


def _log_complement(log_chance: float) -> float:
    return log(max(-np.expm1(log_chance), np.finfo(float).eps))


def too_far() -> InputError:
    return InputError(
        "This reward is too far from what the model expects for the particles to follow it. "
        "Give a reward_span that covers the rewards."
    )
