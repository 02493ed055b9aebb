"""A participant's experience, as theories take it in."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from hierarchy_ppl.errors import InputError, require_number
from hierarchy_ppl.inference.online.history import Observation
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MAX_TRIALS = 10_000  # of one participant, in a fit


class Trial(NamedTuple):
    """One piece of a participant's experience.

    Attributes
    ----------
    start
    goal
        None if the participant was free to go anywhere.
    path
        The states visited, from the start. It may stop short of the goal, or be empty if unknown.
    reward
        What was collected at the end of the path (at the goal, if there is no path), or None.
    """

    start: State
    goal: State | None = None
    path: Sequence[State] = ()
    reward: float | None = None

    @property
    def end(self) -> State:
        """The state in which the trial ended."""
        if len(self.path):
            return self.path[-1]
        return self.start if self.goal is None else self.goal


class CarriedTrial(Trial):
    """From the same states at another time, when its path may have had other edges to follow."""

    __slots__ = ()


Trials: TypeAlias = Iterable[Trial] | pd.DataFrame


class Watched(NamedTuple):
    """What a theory makes of one step of a sequence."""

    probability: float  # that it gave the step beforehand
    boundary: float  # from 0 to 1: that the step led from one cluster to another
    entropy: float = math.nan  # of the partition afterwards, in bits
    update: float = math.nan  # KL(after ‖ before), in bits


def steps_of(trial: Trial) -> list[tuple[State, State]]:
    """Those that were watched. The moves towards a goal are the participant's own."""
    return list(pairwise(trial.path)) if trial.goal is None else []


def without_route(trial: Trial) -> Trial:
    """All that a generative model learns from: the task, and a reward with its state."""
    return trial._replace(path=() if trial.reward is None else (trial.end,))


def observations(world: World, trials: Iterable[Trial], retention: float) -> Iterator[Observation]:
    """What a generative model meets. A task fades once for each trial since, its own included."""
    for trial in trials:
        if trial.goal is not None:
            yield Observation("task", world.index(trial.start), world.index(trial.goal))
        if trial.reward is not None:
            reward = require_number("A reward", trial.reward, -1e100, 1e100)
            yield Observation("reward", world.index(trial.end), value=reward)
        if retention < 1:
            yield Observation("forgetting", value=retention)


def check_trials(world: World, trials: Trials) -> list[Trial]:
    if isinstance(trials, Trial):
        raise InputError("Give a list of trials, such as [Trial(start, goal)].")
    if isinstance(trials, pd.DataFrame):
        trials = trials_of(trials)
    checked = []
    for number, trial in enumerate(trials, start=1):
        try:
            checked.append(_check_trial(world, trial))
        except InputError as error:
            raise InputError(f"Trial {number}: {error}") from None
    return checked


def _check_trial(world: World, trial: Trial) -> Trial:
    if not isinstance(trial, Trial):
        raise InputError(f"{trial!r} is not a Trial. Use Trial(start, goal, path, reward).")
    if isinstance(trial, CarriedTrial):
        return trial
    start, *path = (world.nodes[world.index(state)] for state in (trial.start, *trial.path))
    goal = None if trial.goal is None else world.nodes[world.index(trial.goal)]
    if path and path[0] != start:
        raise InputError(f"The path begins at {path[0]!r}; it must begin at the start, {start!r}.")
    for source, target in pairwise(path):
        if not world.graph.has_edge(source, target):
            raise InputError(f"The path moves from {source!r} to {target!r}, which is no edge.")
        if not moves_of(world).has_edge(source, target):
            raise InputError(
                f"The path moves from {source!r} to {target!r}, against a one-way edge."
            )
    reward = trial.reward
    if reward is not None and not (isinstance(reward, Real) and math.isfinite(reward)):
        raise InputError(f"The reward must be a finite number, not {reward!r}.")
    return Trial(start, goal, tuple(path), reward)


def trials_of(table: pd.DataFrame) -> list[Trial]:
    if not {"start", "goal", "path"} <= set(table) or not all(
        isinstance(path, tuple) for path in table["path"]
    ):
        raise InputError("A table of trials needs the form that read_trials gives it.")
    if "participant" in table and table["participant"].nunique() > 1:
        raise InputError('Give one person at a time, such as by trials.groupby("participant").')
    rewards = table["reward"] if "reward" in table else [None] * len(table)
    rows = zip(table["start"], table["goal"], table["path"], rewards, strict=True)
    return [Trial(*map(_none_if_blank, row)) for row in rows]


def _none_if_blank(cell: Any) -> Any:
    return None if pd.isna(cell) is True else cell
