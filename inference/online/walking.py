"""Particles that carry a whole graph each, for a model that learns it from walks."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from math import ceil, inf, log, log2, nan

import numpy as np
from scipy.special import expit, log_expit, rel_entr

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import require_count
from hierarchy_ppl.inference.mcmc.advance import log_densities
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array, Target
from hierarchy_ppl.inference.online.afresh import chao_shen
from hierarchy_ppl.inference.online.draws import MAX_LABELS, Recapture, move
from hierarchy_ppl.inference.online.history import Observation
from hierarchy_ppl.inference.online.lean import Lean
from hierarchy_ppl.inference.online.particles import Stages, Update
from hierarchy_ppl.inference.online.revisions import find_pair, with_exits
from hierarchy_ppl.inference.online.reweighting import normalised
from hierarchy_ppl.posterior.partitions import distinct_rows

# Shares of the particles that stay effective: above one they are not resampled or moved, and below
# the other more are drawn.
_STILL_EFFECTIVE, _ENOUGH = 0.6, 0.5
_NATS_AT_ONCE = 8.0  # of a reward's surprise
_MOST_ROUNDS = 16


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
        self._known = {*map(frozenset, target.pairs[: target.num_edges].tolist())}
        self.first = self._as_drawn(0.0)

    def coast(self, steps: Sequence[Observation]) -> tuple[Update, Array, Array] | None:
        """Take at once the first of these steps, until the particles must move.

        The result is as for `History.add`, or None if the first is over a hidden pair.
        """
        sources = [step.first for step in takewhile(self._is_known, steps)]
        if not sources:
            return None
        losses = np.cumsum(np.log(self._degrees(*sources)), axis=0)
        log_weights = np.vstack([self._log_weights, self._log_weights - losses])
        log_totals, weights = normalised(log_weights)
        is_effective = _effective_sizes(weights[1:-1]) >= _STILL_EFFECTIVE * self._count
        count = 1 + int(np.logical_and.accumulate(is_effective).sum())
        after = with_exits(self.target, sources[:count], int(steps[0].value))
        log_chances = np.diff(log_totals[: count + 1])
        log_ratios = log_chances.copy()
        log_ratios[0] += after.log_constant - self.target.log_constant
        found = self._measure(log_ratios, log_chances, weights[: count + 1])
        self.target = after
        self._reweigh(log_weights[count], _STILL_EFFECTIVE)
        return found

    def _is_known(self, step: Observation) -> bool:
        return frozenset((step.first, step.second)) in self._known

    def observe(self, seen: Observation, after: Target, stages: Stages) -> Update:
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
        before, can_leave = self.target, 1.0
        row = find_pair(before.pairs, seen.first, seen.second)
        is_hidden = row is not None and row >= before.num_edges

        def gains_of_particles() -> Array:
            gains, (degrees,) = np.zeros(len(self.labels)), self._degrees(seen.first)
            if row is not None and is_hidden:
                sign = 1 if after.num_edges > before.num_edges else -1
                gains += log_expit(sign * self._log_odds(row))
                degrees += 1 - self.logits[:, self._column(row)]
            return gains - np.log(degrees) if seen.kind == "step" else gains

        gains = self._draw_enough(gains_of_particles)
        if seen.kind == "step":
            # A state with no edge cannot be left, which is possible only where a walk begins.
            can_leave = max(self.weights @ (self._degrees(seen.first)[0] > 0), 1 / len(gains))
        if row is not None and is_hidden:
            self.logits = np.delete(self.logits, self._column(row), axis=1)
        if after.num_edges > before.num_edges:
            self._known.add(frozenset((seen.first, seen.second)))
        self.target = after
        if gains.max() < IMPOSSIBLE:  # every particle needed this pair to hold a cluster together
            Lean.__init__(self, after, self._count, self._sweeps, self._rng)
            return self._as_drawn(nan)
        of_start = after.log_constant - before.log_constant
        least_share = inf if len(gains) > self._count else _STILL_EFFECTIVE
        return self._weigh(gains, of_start, log(can_leave), least_share)

    def _draw_enough(self, gains_of_particles: Callable[[], Array]) -> Array:
        """Add particles, each round a move on from the last, until enough would bear their gains.

        Nearly all the filter's error comes from a few surprising steps, so the work goes there.
        """
        rounds = [(self.labels, self.logits, self._log_weights, gains_of_particles())]
        room = MAX_LABELS // self.logits.size if self._sweeps else 1
        while len(rounds) < min(_MOST_ROUNDS, room):
            log_weights = np.concatenate([prior + gains for _, _, prior, gains in rounds])
            if _effective_sizes(normalised(log_weights)[1]) >= _ENOUGH * self._count:
                break
            self.labels, self.logits = self.labels.copy(), self.logits.copy()
            move(self.target, self.labels, self.logits, self._sweeps, self._rng)
            rounds.append((self.labels, self.logits, self._log_weights, gains_of_particles()))
        self.labels, self.logits, self._log_weights, gains = map(
            np.concatenate, zip(*rounds, strict=True)
        )
        self.weights = normalised(self._log_weights)[1]
        return gains

    def _weigh(self, gains: Array, constant: float, given: float, least_share: float) -> Update:
        """The evidence gains `constant` too, and the prediction is conditional on `given`."""
        log_weights = self._log_weights + gains
        log_totals, weights = normalised(np.array([self._log_weights, log_weights]))
        log_chance = np.diff(log_totals)
        update = self._measure(log_chance + constant, log_chance - given, weights)[0]
        self._reweigh(log_weights, least_share)
        return update

    def step_chances(self, state: int) -> Array:
        """The mean of [edge] / degree from `state` to each state."""
        target, degrees = self.target, self._degrees(state)[0]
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

    def _degrees(self, *states: int) -> Array:
        """(states, particles)."""
        target, wanted = self.target, np.array(states, np.int64)
        shift = self._column(0)
        return _count_edges(target.pairs, target.num_edges, self.logits, shift, wanted)

    def _log_odds(self, row: int) -> Array:
        """That this hidden pair is an edge, given all else in each particle."""
        labels, logits = self.labels.repeat(2, axis=0), self.logits.repeat(2, axis=0)
        logits[::2, self._column(row)], logits[1::2, self._column(row)] = 1.0, 0.0
        scores = log_densities(self.target, labels, logits)
        return scores[::2] - scores[1::2]

    def _as_drawn(self, log_ratio: float) -> Update:
        weights = np.array([self.weights] * 2)
        update = self._measure(np.array([log_ratio]), np.array([nan]), weights)[0]
        return update._replace(divergence=nan)

    def _measure(
        self, log_ratios: Array, log_predictions: Array, weights: Array
    ) -> tuple[Update, Array, Array]:
        """Some trials' updates, and the distinct partitions with their shares after each.

        `weights` has a row for before the first trial, and one for after each. The entropy and the
        divergence are those of the particles' partitions.
        """
        first, which = distinct_rows(self.labels)
        slots = which + len(first) * np.arange(len(weights))[:, None]
        shares = np.bincount(slots.ravel(), weights.ravel()).reshape(len(weights), -1)
        log_gains = self._log_gain + np.cumsum(log_ratios)
        self._log_gain = float(log_gains[-1])
        update = Update(
            log_ratios,
            log_predictions,
            rel_entr(shares[1:], shares[:-1]).sum(axis=1).clip(min=0.0),
            log_gains - chao_shen(np.bincount(which), shares[1:]),
            Recapture(log_gains, False),
            _effective_sizes(weights[1:]),
        )
        return update, self.labels[first], shares[1:]


@compiled
def _count_edges(pairs: Array, num_seen: int, logits: Array, shift: int, states: Array) -> Array:
    """The hidden pair in a row of `pairs` has the column `shift` further on in `logits`."""
    degrees = np.zeros((len(states), len(logits)))
    for place, state in enumerate(states):
        for row in range(len(pairs)):
            if state in (pairs[row, 0], pairs[row, 1]):
                for particle in range(len(logits)):
                    degrees[place, particle] += row < num_seen or logits[particle, row + shift] > 0
    return degrees


def _effective_sizes(weights: Array) -> Array:
    return 1 / np.sum(weights**2, axis=-1)
