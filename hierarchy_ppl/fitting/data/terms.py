"""What a choice model may read besides a theory: the graph, habits, and the trials' own columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import log
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.data.dataset import find_column
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.planning import flat_plan, moves_of
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES
from hierarchy_ppl.rivals.resolver import theory_names
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MEMORIES = ("task", "state", "chunk", "cost")
TERMS = ("shortest", "is_goal", "distance", *MEMORIES)
LOG_TIME, IS_PRESS = "log_time", "is_press"
SCORED = theory_names("subgoal_scores")
ALL_TERMS = (*TERMS, *BUILT_IN_RESPONSES, LOG_TIME, IS_PRESS, *SCORED)
DECAY = 0.8


class Inputs(NamedTuple):
    """The keys of `Choices.terms` and `Choices.columns` that a model reads."""

    terms: tuple[str, ...]
    columns: tuple[str, ...]

    @property
    def has_memory(self) -> bool:
        """Whether the model depends on the participant's own earlier moves."""
        return not set(MEMORIES).isdisjoint(self.terms)


class Habits:
    """One participant's memories: for each kind and cue, a weight for each move."""

    def __init__(self, world: World) -> None:
        self._graph, self._moves = world.graph, moves_of(world)
        self._memories: defaultdict[Any, dict[State, float]] = defaultdict(dict)

    def observe(self, trial: Trial) -> None:
        start, goal, path = trial.start, trial.goal, tuple(trial.path)
        if len(path) < 2:
            return
        self._add(("state", start), path[1])
        if goal is None or goal == start:
            return
        self._add(("task", start, goal), path[1])
        if goal in path:
            route = path[: path.index(goal) + 1]
            self._add(
                ("cost", start, goal), path[1], log((len(route) - 1) / _diameter(self._graph))
            )
            for state, move in pairwise(_without_loops(route)):
                self._add(("chunk", state, goal), move)

    def terms(self, start: State, goal: State) -> Array:
        """(terms, moves from `start`), in the order of `TERMS`."""
        options, distances = list(self._moves[start]), distances_to(self._moves, goal)
        # A move from which the goal cannot be reached is further from it than any other.
        ahead = [distances.get(option, len(self._graph)) for option in options]
        cues = [(kind, start) if kind == "state" else (kind, start, goal) for kind in MEMORIES]
        return np.array(
            [
                [distance < distances[start] for distance in ahead],
                [option == goal for option in options],
                ahead,
                *([self._memories[cue].get(option, 0.0) for option in options] for cue in cues),
            ],
            float,
        )

    def _add(self, cue: Any, move: State, event: float = 1.0) -> None:
        memory = {option: DECAY * weight for option, weight in self._memories[cue].items()}
        self._memories[cue] = memory | {move: memory.get(move, 0.0) + event}


def read_inputs(
    inputs: Inputs,
    world: World,
    session: Session,
    trials: pd.DataFrame,
    scores_of: Callable[[str], Array],
) -> dict[str, Any]:
    """The fields `terms` and `columns` of one session's `Choices`, if the model reads any.

    `scores_of` gives a named theory's standardised score of each state of this world.
    """
    if not any(inputs):
        return {}
    width = max(len(question.options(world)) for question in session.questions)
    table = np.zeros((len(TERMS), len(session.questions), width))
    for row, terms in enumerate(_terms(world, session) if {*TERMS} & {*inputs.terms} else ()):
        table[:, row, : terms.shape[1]] = terms
    asked = np.array([question.response.name for question in session.questions])[:, None]

    def term(name: str) -> Array:
        if name in TERMS:
            return table[TERMS.index(name)]
        if name in SCORED:
            return of_options(scores_of(name), world, session)
        if name == IS_PRESS:
            options = (question.options(world) for question in session.questions)
            return np.array([[(own[0] is True)] for own in options]) * np.eye(1, width)
        if name == LOG_TIME:
            return _log_times(session, trials)[:, None] * np.ones(width)
        return (asked == name) * np.ones(width)

    return {
        "terms": {name: term(name) for name in inputs.terms},
        "columns": {name: _column(name, world, session, trials, width) for name in inputs.columns},
    }


def of_options(values: Array, world: World, session: Session) -> Array:
    """(trials, options), from a value for each state. An option that is no state gets 0."""
    options = [question.options(world) for question in session.questions]
    table = np.zeros((len(options), max(map(len, options))))
    for row, question in enumerate(session.questions):
        if not question.response.watches and all(map(world.graph.has_node, options[row])):
            table[row, : len(options[row])] = values[list(map(world.index, options[row]))]
    return table


def _log_times(session: Session, trials: pd.DataFrame) -> Array:
    """0 where the answer is no time, or is still to be drawn."""
    times, rows = np.ones(len(session.rows)), np.array(session.rows)
    for response in {each.response for each in session.questions if each.response.is_timed}:
        is_own = np.array([question.response == response for question in session.questions])
        column = trials.reindex(columns=[response.answer]).iloc[rows[is_own], 0]
        times[is_own] = column.to_numpy(float, na_value=1.0)
    return np.log(times)


def _terms(world: World, session: Session) -> Iterator[Array]:
    others = (q for q in session.questions if not q.response.travels or "path" in q.trial)
    for question in others:
        raise InputError(
            "A model that reads choices.terms of moves, as the habit models do, predicts first "
            f"moves. It cannot score the response {question.response.name}."
        )
    history, habits, done = session.history, Habits(world), 0
    if not any(trial.path for trial in history if trial.goal not in (None, trial.start)):
        history = tuple(_on_shortest_paths(world, history))
    for position, question in zip(session.positions, session.questions, strict=True):
        for trial in history[done:position]:
            habits.observe(trial)
        done = position
        yield habits.terms(**question.trial)[:, question.unlimited(world)[1]]


def _on_shortest_paths(world: World, history: Sequence[Trial]) -> Iterator[Trial]:
    """A design has tasks but no paths yet."""
    rng = np.random.default_rng(0)
    for trial in history:
        if trial.goal is not None:
            trial = trial._replace(path=tuple(flat_plan(world, *trial[:2], seed=rng).path))
        yield trial


def _column(name: str, world: World, session: Session, trials: pd.DataFrame, width: int) -> Array:
    """(trials, 1) from the column `name`, or (trials, options) from the columns `name_STATE`."""
    rows, headings = np.array(session.rows), {str(heading).casefold() for heading in trials}
    is_wide = name.casefold() not in headings and any(
        f"{name}_{state}".casefold() in headings for state in world.names
    )
    if not is_wide:
        return _numbers(trials, name, rows)[:, None]
    places = defaultdict(list)
    for place, question in enumerate(session.questions):
        for index, option in enumerate(question.options(world)):
            places[option].append((place, index))
    table = np.zeros((len(rows), width))
    for option, listed in places.items():
        where = tuple(np.transpose(listed))
        table[where] = _numbers(
            trials, f"{name}_{world.names[world.index(option)]}", rows[where[0]]
        )
    return table


def _numbers(trials: pd.DataFrame, name: str, rows: Array) -> Array:
    column = trials[find_column(trials, name)].iloc[rows]
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    for row in np.flatnonzero(~np.isfinite(values)):
        trial, found = trials.iloc[rows[row]], column.iloc[row]
        raise InputError(
            f"Participant {trial['participant']}, trial {trial['trial']}: the model reads the "
            f"column {name}, which is {'empty' if pd.isna(found) is True else repr(str(found))} "
            "there. It needs a number on every scored trial."
        )
    return values


def _without_loops(route: Sequence[State]) -> list[State]:
    kept: dict[State, None] = {}
    for state in route:
        while state in kept:
            kept.popitem()
        kept[state] = None
    return list(kept)


@lru_cache(maxsize=256)
def distances_to(graph: nx.Graph, goal: State) -> dict[State, int]:
    return dict(nx.shortest_path_length(graph, target=goal))


@lru_cache(maxsize=256)
def _diameter(graph: nx.Graph) -> int:
    """A typical route's length. Of a graph in pieces, it is the widest piece's."""
    pieces = (graph.subgraph(piece).copy() for piece in nx.connected_components(graph))
    return max(nx.diameter(piece, usebounds=True) for piece in pieces)
