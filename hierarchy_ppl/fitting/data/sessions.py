"""A table of trials as each participant's history, with the questions that are scored."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.learning.questions import (
    BUS_STOP,
    MOVE,
    OF_STEPS,
    PRESS,
    ROUTE,
    RT,
    SUBGOAL,
    Question,
    responses_of,
)
from hierarchy_ppl.learning.trial import MAX_TRIALS, Trial
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

Array = NDArray[Any]

UNKNOWN = -1
MAX_PARTICIPANTS = 10_000
ANSWER_COLUMNS = {SUBGOAL: SUBGOAL, BUS_STOP: BUS_STOP, PRESS: PRESS, RT: "rt_first_ms"}

_MOVES = "a start, another state as its goal, and a move with an alternative"
_STEPS = "a table with a row for each step, and the column state"
_NEEDS = {MOVE: _MOVES, ROUTE: _MOVES, PRESS: _STEPS, RT: _STEPS, BUS_STOP: "a bus stop"}
_NEEDS[SUBGOAL] = "a start, another state as its goal, and a subgoal"


class Session(NamedTuple):
    """One participant in one world. The tuples but `history` have an entry for each question."""

    participant: Any
    history: tuple[Trial, ...]
    positions: tuple[int, ...]  # how much of the history came before the question
    questions: tuple[Question, ...]
    answers: tuple[int, ...]  # the place of the response among the options, or UNKNOWN
    rows: tuple[int, ...]  # in the table of trials
    world: str = UNNAMED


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


def rows_by_session(worlds: Iterable[str], trials: pd.DataFrame) -> list[tuple[Any, str, Array]]:
    """Each participant, each world that they were in, and their rows there, in order."""
    names = trials["world"] if UNNAMED not in worlds else pd.Series(UNNAMED, trials.index)
    groups: Any = trials.groupby([trials["participant"], names], sort=False).indices
    people = trials["participant"].nunique()
    require_count("The number of participants", people, least=0, most=MAX_PARTICIPANTS)
    for rows in groups.values():
        require_count("The number of trials of one participant", len(rows), most=MAX_TRIALS)
    return sorted(((*key, rows) for key, rows in groups.items()), key=lambda item: item[2][0])


def trials_by_row(trials: pd.DataFrame) -> list[Trial]:
    """A row that only asks a question has no start, and nothing is learned from it."""
    columns = (_cells(trials, name) for name in Trial._fields)
    return [
        Trial(start, goal, tuple(path or ()), reward)
        for start, goal, path, reward in zip(*columns, strict=True)
    ]


def sessions_of(
    world: Worlds, trials: pd.DataFrame, response: str, is_scored: Array, *, answered: bool = True
) -> list[Session]:
    """The participants who have a question to score, from rows in the order of the trials.

    With `answered`, a question needs a response and a choice: a forced move says nothing.
    """
    responses, worlds = responses_of(response), by_name(world)
    for column in (ANSWER_COLUMNS[name] for name in responses if name in ANSWER_COLUMNS):
        if answered and column not in trials:
            raise InputError(f"The trials have no column {column}, so there are no such answers.")
    askers = {name: _Asker(each, answered) for name, each in worlds.items()}
    reader, sessions = _Reader(trials, responses, is_scored), []
    for participant, name, rows in rows_by_session(worlds, trials):
        history: list[Trial] = []
        if asked := list(reader.walk(askers[name], rows.tolist(), history)):
            positions, questions, answers, places = zip(*asked, strict=True)
            fields = tuple(history), positions, questions, answers, places
            sessions.append(Session(participant, *fields, name))
    found = {question.response for session in sessions for question in session.questions}
    for name in (name for name in responses if name not in found):
        raise InputError(f"No trial can be scored as a {name}. That needs {_NEEDS[name]}.")
    return sessions


def _cells(trials: pd.DataFrame, name: str) -> list[Any]:
    if name not in trials:
        return [None] * len(trials)
    return trials[name].astype(object).where(trials[name].notna(), None).tolist()


class _Reader:
    def __init__(self, trials: pd.DataFrame, responses: tuple[str, ...], is_scored: Array) -> None:
        self._table, self._responses, self._is_scored = trials, responses, is_scored
        self._trials, self._options = trials_by_row(trials), _cells(trials, "options")
        self._answers = {kind: _cells(trials, name) for kind, name in ANSWER_COLUMNS.items()}

    def walk(
        self, asker: "_Asker", rows: list[int], history: list[Trial]
    ) -> Iterator[tuple[int, Question, int, int]]:
        for row in rows:
            trial = self._trials[row]
            for response in self._responses if self._is_scored[row] else ():
                named = self._answers[response][row] if response in self._answers else None
                try:
                    found = asker.ask(response, *trial[:3], named, self._offered(response, row))
                except InputError as error:
                    who, number = self._table[["participant", "trial"]].iloc[row]
                    raise InputError(f"Participant {who}, trial {number}: {error}") from None
                if found:
                    yield len(history), *found, row
            if trial.start is not None:
                history.append(trial)

    def _offered(self, response: str, row: int) -> tuple[State, ...]:
        """On a row with both a named state and a path, the options are those of the name."""
        is_named = any(self._answers[kind][row] is not None for kind in (SUBGOAL, BUS_STOP))
        return () if is_named and response in (MOVE, ROUTE) else tuple(self._options[row] or ())


class _Asker:
    """Turns a row on one world into a question, and the place of its answer among the options."""

    def __init__(self, world: World, answered: bool) -> None:
        self._world, self._answered = world, answered
        self._moves = moves_of(world)
        self._leading_to = cache(partial(nx.ancestors, self._moves))
        self.ask = cache(self._ask)

    def _ask(
        self,
        response: str,
        start: State,
        goal: State,
        path: tuple[State, ...],
        named: Any,
        offered: tuple[State, ...],
    ) -> tuple[Question, int] | None:
        if response in OF_STEPS:
            return self._about_step(response, path, named) if goal is None else None
        if response == BUS_STOP:
            if named is None and start is not None:
                return None
            question = Question(BUS_STOP)
        elif start is None or goal is None or start == goal:
            return None
        elif start not in self._leading_to(goal):
            raise InputError(f"No route leads from {start!r} to {goal!r}. Check the world.")
        elif barred := [step for step in pairwise(path) if not self._moves.has_edge(*step)]:
            raise InputError(
                f"The world has no move from {barred[0][0]!r} to {barred[0][1]!r}. If people could "
                "go that way, give the world that edge, in that direction."
            )
        elif response == ROUTE:
            if self._limited(Question(MOVE, start, goal), offered).offered:
                raise InputError("Only some moves were offered, so score the move, not the route.")
            # What follows the first arrival is no part of the plan.
            route = path[: path.index(goal) + 1] if goal in path else path
            question = Question(ROUTE, start, goal, route)
            is_forced = question.chance(self._world)[0] == 1
            return None if len(route) < 2 or (is_forced and self._answered) else (question, 0)
        else:
            question = Question(response, start, goal)
            if response == MOVE:
                named = path[1] if len(path) > 1 else None
        if self._answered and named is None:
            return None
        question = self._limited(question, offered)
        options = question.options(self._world)
        if named is not None and named not in options:
            raise InputError(
                f"The {response} {named!r} is not among the options. "
                + ("To say that there is none, give the goal." if named == start else "")
            )
        if self._answered and len(options) < 2:
            return None
        return question, UNKNOWN if named is None else options.index(named)

    def _limited(self, question: Question, offered: tuple[State, ...]) -> Question:
        if not offered:
            return question
        possible = question.options(self._world)
        for state in (state for state in offered if state not in possible):
            raise InputError(
                f"The option {state!r} is no possible {question.response} from {question.start!r}."
            )
        kept = tuple(state for state in possible if state in offered)
        return question._replace(offered=kept) if len(kept) < len(possible) else question

    def _about_step(
        self, response: str, path: tuple[State, ...], given: Any
    ) -> tuple[Question, int] | None:
        if len(path) != 2:
            return None
        question = Question(response, *path)
        if given is None:
            return None if self._answered else (question, UNKNOWN)
        if response == RT:
            return (question, 0) if given > 0 else None
        if given not in (0, 1):
            raise InputError(f"The press must be 1 or 0, not {given!r}.")
        return question, 0 if given else 1
