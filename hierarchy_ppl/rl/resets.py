"""Find the rows of a log, or of a transition table, that are resets and not moves."""

from collections.abc import Hashable, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.worlds.topology import Pair, State

_MOST_ENVIRONMENTS = 256
_NEARLY_ALL = 0.9  # a log may have seams, where runs were joined or time ran out unmarked


class LoggedStep(NamedTuple):
    """A row of a log, or an outcome in a transition table. None is a blank."""

    state: State
    action: Hashable
    reward: Any
    reached: State
    terminated: bool | None
    truncated: bool | None = None
    weight: float = 1.0

    @property
    def move(self) -> Pair:
        return self.state, self.reached

    @property
    def ends_episode(self) -> bool:
        return bool(self.terminated or self.truncated)


def without_resets(log: Sequence[LoggedStep]) -> tuple[Sequence[LoggedStep], set[State]]:
    """The rows of a log that are steps, and the states in which its episodes start.

    An environment that resets itself spends either the next row on that, which is dropped, or the
    episode's last row, which has then lost its next state and is refused.
    """
    if (width := _number_of_environments(log)) is None:
        _check_unordered(log)
        return log, set()
    after = [place + width for place, row in enumerate(log[:-width]) if row.ends_episode]
    starts = {row.state for row in log[:width]}
    unbroken = [place for place in after if log[place].state == log[place - width].reached]
    if len(unbroken) <= _NEARLY_ALL * len(after):
        return log, starts | {log[place].state for place in after}

    following = set(unbroken)
    others = [row for place, row in enumerate(log) if place not in following]
    usual = {row.move for row in others if not row.ends_episode}
    left = {state for state, _ in usual}
    jumps_after = sum(log[place].move not in usual for place in unbroken)
    last_rows = (log[place - width] for place in unbroken)
    jumps_at_end = sum(row.move not in usual and row.reached in left for row in last_rows)
    if jumps_after > jumps_at_end and not any(log[place].reward for place in unbroken):
        return others, starts | {log[place].reached for place in unbroken}
    if jumps_after or jumps_at_end:
        raise InputError(
            f"Transition {unbroken[0] - width + 1} ends an episode, yet the next episode starts in "
            "its next state, so the log seems to hold the reset in place of the last state. Log "
            'the true one, which Gymnasium gives as info["final_obs"]. If nothing was ever reset, '
            "leave out the columns that mark the ends."
        )
    return log, starts


def penalised_resets(steps: Sequence[LoggedStep], starts: Set[State]) -> set[Pair]:
    """Falls, as from a cliff: one-way moves to a start that cost more than any two-way move."""
    best: dict[Pair, float] = {}
    for step in steps:
        if step.state != step.reached and step.reward is not None:
            best[step.move] = max(step.reward, best.get(step.move, step.reward))
    moves = {step.move for step in steps}
    usual = min((reward for move, reward in best.items() if move[::-1] in moves), default=-np.inf)
    return {move for move, reward in best.items() if move[1] in starts and reward < min(usual, 0)}


def _number_of_environments(log: Sequence[LoggedStep]) -> int | None:
    """How many take turns in the log, each row going on from that many before. None if shuffled."""
    codes: dict[State, int] = {}
    states, reached = np.array([[codes.setdefault(s, len(codes)) for s in r.move] for r in log]).T
    goes_on = ~np.array([row.ends_episode for row in log])
    for width in range(1, min(len(log), _MOST_ENVIRONMENTS + 1)):
        follows = (states[width:] == reached[:-width])[goes_on[:-width]]
        if follows.sum() > _NEARLY_ALL * len(follows):
            return width
    return None


def _check_unordered(log: Sequence[LoggedStep]) -> None:
    usual = {(row.move, row.action) for row in log if not row.ends_episode}
    left = {state for (state, _), _ in usual}
    ends = [row for row in log if row.terminated and not row.truncated]
    jumps = [row for row in ends if (row.move, row.action) not in usual and row.reached in left]
    if len(jumps) > len(ends) / 2:
        raise InputError(
            f"Episodes end on reaching {jumps[0].reached!r}, yet other rows go on from there, as "
            "if resets were logged. Give the rows in the order of time, so that those can be found."
        )
