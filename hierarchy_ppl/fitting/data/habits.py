"""The terms of a move: what the graph says of it, and what a participant's own moves have left."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import log
from typing import Any

import networkx as nx
import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.planning import flat_plan, moves_of
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.rivals.learners import QLearning
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MEMORIES, VALUE = ("task", "state", "chunk", "cost"), "value"
OF_MOVES = ("shortest", "is_goal", "distance", *MEMORIES, VALUE)
OF_MOVE_TIMES = ("is_first", "log_distance", "log_degree")
DECAY = 0.8


class Habits:
    """One participant's memories: for each kind and cue, a weight for each move."""

    def __init__(self, world: World, wanted: Collection[str]) -> None:
        self._world, self._moves = world, moves_of(world)
        self._memories: defaultdict[Any, dict[State, float]] = defaultdict(dict)
        self._learner = QLearning(world) if VALUE in wanted else None

    def observe(self, trial: Trial) -> None:
        if self._learner is not None:
            self._learner.update(trial)
        start, goal, path = trial.start, trial.goal, tuple(trial.path)
        if len(path) < 2:
            return
        self._add(("state", start), path[1])
        if goal is None or goal == start:
            return
        self._add(("task", start, goal), path[1])
        if goal in path:
            route = path[: path.index(goal) + 1]
            length = (len(route) - 1) / _diameter(self._world.graph)
            self._add(("cost", start, goal), path[1], log(length))
            for state, move in pairwise(_without_loops(route)):
                self._add(("chunk", state, goal), move)

    def terms(self, question: Question) -> Array:
        """(terms, options), in the order of `OF_MOVES`."""
        start, goal = question.trial["start"], question.trial["goal"]
        options, distances = question.options(self._world), distances_to(self._moves, goal)
        # A move from which the goal cannot be reached is further from it than any other.
        ahead = [distances.get(option, len(self._moves)) for option in options]
        cues = [(kind, start) if kind == "state" else (kind, start, goal) for kind in MEMORIES]
        return np.array(
            [
                [distance < distances[start] for distance in ahead],
                [option == goal for option in options],
                ahead,
                *([self._memories[cue].get(option, 0.0) for option in options] for cue in cues),
                [self._learner.value(start, each) if self._learner else 0.0 for each in options],
            ],
            float,
        )

    def _add(self, cue: Any, move: State, event: float = 1.0) -> None:
        memory = {option: DECAY * weight for option, weight in self._memories[cue].items()}
        self._memories[cue] = memory | {move: memory.get(move, 0.0) + event}


def of_moves(world: World, session: Session, wanted: Collection[str], width: int) -> Array:
    """(`OF_MOVES`, questions, options). A time that is scored beside the moves has zeros."""
    table = np.zeros((len(OF_MOVES), len(session.questions), width))
    history, habits, done = session.history, Habits(world, wanted), 0
    if not any(trial.path for trial in history if trial.goal not in (None, trial.start)):
        history = tuple(_on_shortest_paths(world, history))
    for row, (position, question) in enumerate(
        zip(session.positions, session.questions, strict=True)
    ):
        if question.response.is_timed:
            continue
        if not question.response.travels or "path" in question.trial:
            raise InputError(
                "A model that reads choices.terms of moves, as the habit models do, predicts move "
                f"or moves. It cannot score the response {question.response.name}."
            )
        for trial in history[done:position]:
            habits.observe(trial)
        done, terms = position, habits.terms(question)
        table[:, row, : terms.shape[1]] = terms
    return table


def of_move_times(world: World, session: Session) -> Array:
    """(`OF_MOVE_TIMES`, questions, 1). The degree is over two, which is a corridor's."""
    table, moves = np.zeros((len(session.questions), len(OF_MOVE_TIMES))), moves_of(world)
    for row, question in zip(table, session.questions, strict=True):
        if "previous" in (trial := question.trial):
            here, distances = trial["start"], distances_to(moves, trial["goal"])
            row[:] = trial["previous"] is None, log(distances[here]), log(len(moves[here]) / 2)
    return table.T[..., None]


@lru_cache(maxsize=256)
def distances_to(graph: nx.Graph, goal: State) -> dict[State, int]:
    return dict(nx.shortest_path_length(graph, target=goal))


def _on_shortest_paths(world: World, history: Sequence[Trial]) -> Iterator[Trial]:
    """A design has tasks but no paths yet."""
    rng = np.random.default_rng(0)
    for trial in history:
        if trial.goal is not None:
            trial = trial._replace(path=tuple(flat_plan(world, *trial[:2], seed=rng).path))
        yield trial


def _without_loops(route: Sequence[State]) -> list[State]:
    kept: dict[State, None] = {}
    for state in route:
        while state in kept:
            kept.popitem()
        kept[state] = None
    return list(kept)


@lru_cache(maxsize=256)
def _diameter(graph: nx.Graph) -> int:
    """A typical route's length. Of a graph in pieces, it is the widest piece's."""
    pieces = (graph.subgraph(piece).copy() for piece in nx.connected_components(graph))
    return max(nx.diameter(piece, usebounds=True) for piece in pieces)
