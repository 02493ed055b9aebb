"""The terms of a step in a sequence that need no hierarchy: recency, and learned successors."""

from math import log
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebfit, chebpts2

from hierarchy_ppl.choices import MOST_DISCOUNT, SUCCESSOR_TERMS
from hierarchy_ppl.fitting.data.sessions import UNKNOWN, Array, Session
from hierarchy_ppl.learning.trial import steps_of
from hierarchy_ppl.rivals.diffusion import LEARNING_RATE, learn_step
from hierarchy_ppl.rivals.walks import MAX_DENSE_STATES
from hierarchy_ppl.solway.graphs import require_size
from hierarchy_ppl.worlds.world import World

RECENCY, SINCE_PRESS = ("since_state", "since_step"), "since_press"
_RAREST = 1e-6  # so that a step's surprise stays smooth in the discount


def recency(session: Session) -> Array:
    """(`RECENCY`, questions, 1): ln of the steps since each was seen, or since the first step."""
    table, latest = np.zeros((len(session.history) + 1, len(RECENCY))), dict[Any, int]()
    for now, trial in enumerate(session.history):
        seen = ("state", trial.end), frozenset(trial.path)
        table[now] = [log(now - latest.get(each, -1)) for each in seen]
        latest |= dict.fromkeys(seen, now)
    return table[list(session.positions)].T[..., None]


class PressClock:
    """Counts the steps since the last press, or since the walk or the pressing began."""

    def __init__(self) -> None:
        self._latest = self._asked = -2

    def log_steps(self, position: int) -> float:
        if position != self._asked + 1:
            self._latest = position - 1
        self._asked = position
        return log(position - self._latest)

    def press(self) -> None:
        self._latest = self._asked


def since_press(world: World, session: Session) -> Array:
    """(questions, 1)."""
    table, clock = np.zeros((len(session.questions), 1)), PressClock()
    for row, position, question, answer in zip(table, *session[2:5], strict=True):
        if question.options(world)[0] is True:
            row[:] = clock.log_steps(position)
            if answer == 0:
                clock.press()
            elif answer == UNKNOWN:  # as in a fit, which leaves that step out
                clock = PressClock()
    return table


def successors(world: World, session: Session) -> Array:
    """(`SUCCESSOR_TERMS`, questions, 1): Chebyshev coefficients, over the discount, of one number.

    For a time it is the step's surprise in bits. For a press it is minus the correlation of the
    two states' successors. Both are from before the step is learned, and less their mean over the
    steps so far. Otherwise the discount would shift everyone's intercept, along a curve that NUTS
    cannot follow.
    """
    require_size(world, "A successor representation", MAX_DENSE_STATES)
    nodes, size = chebpts2(len(SUCCESSOR_TERMS)), world.num_states
    discounts = MOST_DISCOUNT * (nodes + 1) / 2
    occupancy = np.full((size, size, len(nodes)), 1 / size)
    rows = np.zeros((len(session.history) + 1, 2, len(nodes)))
    totals, count = np.zeros(rows.shape[1:]), 0
    for position, trial in enumerate(session.history[: max(session.positions) + 1]):
        for step in steps_of(trial):
            first, second = map(world.index, step)
            pair = occupancy[[first, second]] - 1 / size
            products = np.einsum("asd,bsd->abd", pair, pair)
            likeness = products[0, 1] / (np.sqrt(products[0, 0] * products[1, 1]) + 1e-12)
            chance = occupancy[first, second] / (1 - occupancy[first, first])
            terms = np.array([-likeness, -np.log2(chance + _RAREST)])
            totals, count = totals + terms, count + 1
            rows[position] = terms - totals / count
            learn_step(occupancy, first, second, discounts, LEARNING_RATE)
    is_timed = [int(question.response.is_timed) for question in session.questions]
    return chebfit(nodes, rows[list(session.positions), is_timed].T, len(nodes) - 1)[..., None]
