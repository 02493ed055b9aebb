"""What a posterior was conditioned on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.words import shortened
from hierarchy_ppl.worlds.world import World

_MOST_PINS = 6


class Pin(NamedTuple):
    """Two states, by position, that share a cluster at some level or do not."""

    first: int
    second: int
    is_together: bool
    level: int

    def holds_in(self, labels: Array) -> Array:
        return (labels[..., self.first] == labels[..., self.second]) == self.is_together


class Conditioning(NamedTuple):
    """The constraints of all calls to `Posterior.given` so far, and the draws that meet them.

    Attributes
    ----------
    probability
        The probability that the constraints hold, in the original posterior. None after `rerun`.
    kept
        Which of the run's draws, as (chain, draw), agree with them. None if too few did, so that
        new partitions were drawn from an exact posterior.
    failed_verdict
        The run's verdict, unless it had converged.
    """

    pins: tuple[Pin, ...]
    probability: float | None
    kept: Array | None
    failed_verdict: str | None

    def times(self, share: float) -> float | None:
        return None if self.probability is None else self.probability * share


def chain_of_draws(shape: tuple[int, ...], condition: Conditioning | None) -> tuple[Array, int]:
    """The run's chain that each draw came from, with chains end to end, and how many there were."""
    kept = (
        np.ones(shape[:2], bool) if condition is None or condition.kept is None else condition.kept
    )
    return np.nonzero(kept)[0], len(kept)


def pins_in_words(world: World, pins: Sequence[Pin]) -> str:
    def in_words(pin: Pin) -> str:
        first, second = (shortened(world.names[state]) for state in pin[:2])
        level = f" at level {pin.level}" if pin.level else ""
        return f"{first} {'with' if pin.is_together else 'apart from'} {second}{level}"

    more = f" and {len(pins) - _MOST_PINS:,} more" if len(pins) > _MOST_PINS else ""
    return " and ".join(map(in_words, pins[:_MOST_PINS])) + more
