"""A table of trials as each participant's history, with the questions that are scored."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.learning.questions import BUS_STOP, MOVE, ROUTE, SUBGOAL, Question
from hierarchy_ppl.learning.trial import MAX_TRIALS, Trial
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

Array = NDArray[Any]

UNKNOWN = -1
MAX_PARTICIPANTS = 10_000


class Session(NamedTuple):
    """One participant. All but `history` have an entry for each question."""

    participant: Any
    history: tuple[Trial, ...]
    positions: tuple[int, ...]  # how much of the history came before the question
    questions: tuple[Question, ...]
    answers: tuple[int, ...]  # the place of the response among the options, or UNKNOWN
    rows: tuple[int, ...]  # in the table of trials


def in_phases(trials: pd.DataFrame, phases: str | Iterable[str] | None) -> Array:
    """Which rows are scored. Letter case does not matter."""
    wanted = [phases] if isinstance(phases, str) else list(phases or ())
    if not wanted:
        return np.ones(len(trials), bool)
    if "phase" not in trials:
        raise InputError("The trials have no column phase, so no phase can be picked.")
    names = trials["phase"].fillna("").astype(str)
    folded, keys = names.str.casefold(), [str(phase).strip().casefold() for phase in wanted]
    for phase, key in zip(wanted, keys, strict=True):
        if not (folded == key).any():
            known = ", ".join(name for name in names.unique()[:20] if name)
            raise InputError(f"No trial has the phase {phase!r}. The phases are: {known}.")
    return folded.isin(keys).to_numpy()


def sessions_of(
    world: World, trials: pd.DataFrame, response: str, is_scored: Array, *, answered: bool = True
) -> list[Session]:
    """The participants who have a question to score, from rows in the order of the trials.

    With `answered`, a question needs a response and a choice: a forced move says nothing.
    """
    if answered and response in (SUBGOAL, BUS_STOP) and response not in trials:
        raise InputError(f"The trials have no column {response}, so there are no such answers.")
    reader = _Reader(world, trials, response, answered)
    groups = trials.groupby("participant", sort=False).indices
    require_count("The number of participants", len(groups), least=0, most=MAX_PARTICIPANTS)
    sessions = []
    for participant, rows in sorted(groups.items(), key=lambda item: item[1][0]):
        require_count("The number of trials of one participant", len(rows), most=MAX_TRIALS)
        history: list[Trial] = []
        asked = list(reader.walk(rows.tolist(), is_scored, history))
        if asked:
            sessions.append(Session(participant, tuple(history), *zip(*asked, strict=True)))
    if not sessions:
        needs = {
            SUBGOAL: "a start, another state as its goal, and a subgoal",
            BUS_STOP: "a bus stop",
        }.get(response, "a start, another state as its goal, and a move with an alternative")
        raise InputError(f"No trial can be scored as a {response}. That needs {needs}.")
    return sessions


class _Reader:
    def __init__(self, world: World, trials: pd.DataFrame, response: str, answered: bool) -> None:
        self._world, self._response, self._answered = world, response, answered
        names = ("participant", "trial", "start", "goal", "path", "reward", SUBGOAL, BUS_STOP)
        self._columns = {
            name: trials[name].astype(object).where(trials[name].notna(), None).tolist()
            if name in trials
            else [None] * len(trials)
            for name in names
        }
        pieces = enumerate(nx.connected_components(world.graph))
        self._piece_of = {state: number for number, piece in pieces for state in piece}
        self._known: dict[tuple[Any, ...], tuple[Question, int] | None] = {}

    def walk(
        self, rows: list[int], is_scored: Array, history: list[Trial]
    ) -> Iterator[tuple[int, Question, int, int]]:
        columns = self._columns
        for row in rows:
            start, goal = columns["start"][row], columns["goal"][row]
            path = tuple(columns["path"][row] or ())
            named = columns[self._response][row] if self._response in columns else None
            key = (start, goal, path, named)
            if is_scored[row] and key not in self._known:
                try:
                    self._known[key] = self._ask(*key)
                except InputError as error:
                    who, trial = columns["participant"][row], columns["trial"][row]
                    raise InputError(f"Participant {who}, trial {trial}: {error}") from None
            if is_scored[row] and (found := self._known[key]):
                yield len(history), *found, row
            if start is not None:
                history.append(Trial(start, goal, path, columns["reward"][row]))

    def _ask(
        self, start: State, goal: State, path: tuple[State, ...], named: State
    ) -> tuple[Question, int] | None:
        if self._response == BUS_STOP:
            if named is None and start is not None:
                return None
            question = Question(BUS_STOP)
        elif start is None or goal is None or start == goal:
            return None
        elif self._piece_of[start] != self._piece_of[goal]:
            raise InputError(f"No route leads from {start!r} to {goal!r}. Check the world.")
        elif self._response == ROUTE:
            # What follows the first arrival is no part of the plan.
            route = path[: path.index(goal) + 1] if goal in path else path
            question = Question(ROUTE, start, goal, route)
            is_forced = question.chance(self._world)[0] == 1
            return None if len(route) < 2 or (is_forced and self._answered) else (question, 0)
        else:
            question = Question(self._response, start, goal)
            if self._response == MOVE:
                named = path[1] if len(path) > 1 else None
        options = question.options(self._world)
        if self._answered and (named is None or len(options) < 2):
            return None
        if named is not None and named not in options:
            raise InputError(
                f"The {self._response} {named!r} is not among the options. "
                + ("To say that there is none, give the goal." if named == start else "")
            )
        return question, UNKNOWN if named is None else options.index(named)
