"""Particles that carry a whole graph each, for a model that learns it from walks."""

from math import ceil, inf, log, log2, nan

import numpy as np
from scipy.special import expit, log_expit, logsumexp, rel_entr, softmax

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.inference.mcmc.advance import log_densities
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array, Target
from hierarchy_ppl.inference.online.afresh import chao_shen
from hierarchy_ppl.inference.online.draws import MAX_LABELS, Recapture
from hierarchy_ppl.inference.online.history import Observation
from hierarchy_ppl.inference.online.lean import Lean
from hierarchy_ppl.inference.online.particles import Stages, Update
from hierarchy_ppl.inference.online.revisions import find_pair
from hierarchy_ppl.posterior.partitions import distinct_rows

_STILL_EFFECTIVE = 0.95  # the share of the particles above which they are not resampled or moved
_NATS_AT_ONCE = 8.0  # of a reward's surprise


class Walking(Lean):
    """A step over a known edge only divides each weight by a degree, which costs next to nothing.

    A step over a hidden pair is weighed by that edge's probability given the rest of the particle.
    So the particles that lack the edge gain it, and are not lost.
    """

    def __init__(self, target: Target, count: int, sweeps: int, rng: np.random.Generator) -> None:
        most = MAX_LABELS // target.columns.width
        require_count("With this many hidden pairs, particles", count, most=most)
        super().__init__(target, count, sweeps, rng)
        self._log_gain = 0.0
        self.first = self._update(0.0, nan, self.weights)._replace(divergence=nan)

    def observe(self, seen: Observation, stages: Stages) -> Update:
        after = stages(1.0)
        if seen.kind in ("step", "pair"):
            return self._meet_pair(seen, after)
        # A far reward can favour partitions that no particle holds, so it comes in by stages.
        nats = abs(after.log_constant - self.target.log_constant) * (seen.kind == "reward")
        halvings = ceil(log2(max(nats / _NATS_AT_ONCE, 1)))
        updates = [self._carry(stages(0.5**halved)) for halved in range(halvings, -1, -1)]
        log_ratio = sum(update.log_ratio for update in updates)
        return updates[-1]._replace(
            log_ratio=log_ratio,
            log_prediction=log_ratio,
            divergence=nan if halvings else updates[0].divergence,
            effective_size=min(update.effective_size for update in updates),
        )

    def _carry(self, after: Target) -> Update:
        old, new = (log_densities(each, self.labels, self.logits) for each in (self.target, after))
        self.target = after
        return self._weigh(new - old, 0.0, 0.0, least_share=inf)

    def _meet_pair(self, seen: Observation, after: Target) -> Update:
        before, gains, can_leave = self.target, np.zeros(len(self.labels)), 1.0
        row = find_pair(before.pairs, seen.first, seen.second)
        if seen.kind == "step":
            # A state with no edge cannot be left, which is possible only where a walk begins.
            can_leave = max(self.weights @ (self._degrees(seen.first) > 0), 1 / len(gains))
        if row is not None and row >= before.num_edges:
            sign = 1 if after.num_edges > before.num_edges else -1
            gains += log_expit(sign * self._log_odds(row))
            self.logits = np.delete(self.logits, self._column(row), axis=1)
        self.target = after
        if gains.max() < IMPOSSIBLE:  # every particle needed this pair to hold a cluster together
            Lean.__init__(self, after, len(gains), self._sweeps, self._rng)
            return self._update(nan, nan, self.weights)._replace(divergence=nan)
        if seen.kind == "step":
            gains -= np.log(self._degrees(seen.first))
        of_start = after.log_constant - before.log_constant
        return self._weigh(gains, of_start, log(can_leave), _STILL_EFFECTIVE)

    def _weigh(self, gains: Array, constant: float, given: float, least_share: float) -> Update:
        """The evidence gains `constant` too, and the prediction is conditional on `given`."""
        log_chance = float(logsumexp(gains, b=self.weights))
        log_weights = self._log_weights + gains
        update = self._update(log_chance + constant, log_chance - given, softmax(log_weights))
        self._reweigh(log_weights, least_share)
        return update

    def step_chances(self, state: int) -> Array:
        """The mean of [edge] / degree from `state` to each state."""
        target, degrees = self.target, self._degrees(state)
        chances = np.zeros(target.num_states)
        for row, end in np.argwhere(target.pairs == state):
            share, others = 1.0, degrees - 1
            if row >= target.num_edges:
                share, others = (
                    expit(self._log_odds(row)),
                    degrees - self.logits[:, self._column(row)],
                )
            chances[target.pairs[row, 1 - end]] = self.weights @ (share / (others + 1))
        return chances

    def _column(self, row: int) -> int:
        return int(self.target.columns.edges.start + row - self.target.num_edges)

    def _degrees(self, state: int) -> Array:
        rows = np.flatnonzero((self.target.pairs == state).any(axis=1))
        hidden = rows[rows >= self.target.num_edges]
        return len(rows) - len(hidden) + self.logits[:, hidden + self._column(0)].sum(axis=1)

    def _log_odds(self, row: int) -> Array:
        """That this hidden pair is an edge, given all else in each particle."""
        other, column = self.logits.copy(), self._column(row)
        other[:, column] = 1 - other[:, column]
        own, flipped = (log_densities(self.target, self.labels, x) for x in (self.logits, other))
        return np.where(other[:, column] > 0, flipped - own, own - flipped)

    def _update(self, log_ratio: float, log_prediction: float, weights: Array) -> Update:
        """The entropy and the divergence are those of the particles' partitions."""
        which = distinct_rows(self.labels)[1]
        before, after = np.bincount(which, self.weights), np.bincount(which, weights)
        self._log_gain += log_ratio
        return Update(
            log_ratio,
            log_prediction,
            max(float(rel_entr(after, before).sum()), 0.0),
            self._log_gain - chao_shen(np.bincount(which), after),
            Recapture(self._log_gain, False),
            float(1 / (weights @ weights)),
        )
