"""Whole routes of simulated participants, who learn from those that they took."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.data.habits import OF_MOVES, Habits
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.fitting.data.tables import TableRequest, Tabulator, select
from hierarchy_ppl.fitting.data.terms import Inputs
from hierarchy_ppl.fitting.drawing import draw_index
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.participants import inputs_of, numbers_by_world, own_values, run
from hierarchy_ppl.jobs.running import Workers
from hierarchy_ppl.learning.belief import NO_MASS
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.planning import NoRouteError, flat_plan, moves_of, plan
from hierarchy_ppl.planning.batch import kept_hierarchy
from hierarchy_ppl.planning.reach import leads_to
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.responses.route import slipping_moves
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MAX_MOVES = 1_000  # a walk that is not planned stops here, arrived or not
_OF_QUESTION = ("positions", "answers", "rows", "parts", "moments")


def planned_routes(
    candidate: Candidate,
    workers: Workers,
    held: Any,
    sessions: list[Session],
    sources: Array,
    streams: list[np.random.Generator],
    max_moves: int | None,
) -> list[list[tuple[State, ...]]]:
    found = {}
    for name, numbers in numbers_by_world(sessions).items():
        own, jobs = candidate.within(name), []
        for n in numbers:
            asked = own.tabulator.request(sessions[n], own_values(own, held, n), own.setting.seed)
            jobs.append((sessions[n], asked, sources[n], streams[n], max_moves))
        nodes = own.tabulator.world.nodes
        drawn = run(own, replace(workers, folder=None), _routes, jobs)
        for number, routes in zip(numbers, drawn, strict=True):
            found[number] = [tuple(nodes[index] for index in route) for route in routes]
    return [found[number] for number in range(len(sessions))]


def _routes(
    tabulator: Tabulator,
    session: Session,
    asked: TableRequest,
    sources: Array,
    rng: np.random.Generator,
    max_moves: int | None,
) -> list[list[int]]:
    """By the states' positions in `world.nodes`."""
    world, history = tabulator.world, list(session.history)
    minds = tabulator.minds(asked._replace(history=history))
    for mind, position, weights in zip(minds, session.positions, sources, strict=False):
        start, goal, *_ = history[position]
        source = draw_index(weights, rng)
        path: Sequence[State]
        if source == len(weights) - 1:
            path = _lapsed_route(mind.theory, start, goal, rng, max_moves or MAX_MOVES)
        elif source == len(weights) - 2:
            path = flat_plan(world, start, goal, seed=rng).path
        else:
            path = _theorys_route(mind, source, start, goal, rng)
        history[position] = history[position]._replace(path=cut(path, max_moves))
    return [list(map(world.index, history[position].path)) for position in session.positions]


def _theorys_route(
    mind: Mind, column: int, start: State, goal: State, rng: np.random.Generator
) -> Sequence[State]:
    """A plan on one hierarchy of this column, or else each move chosen afresh."""
    world, path = mind.theory.world, [start]
    if mind.theory.plans_moves:
        row = draw_index(mind.weighed.shares * (mind.weighed.columns == column), rng)
        hierarchy = kept_hierarchy(world, *mind.weighed.belief.key(row))
        return plan(hierarchy, start, goal, seed=rng, sampled_links=hierarchy.sampled_links).path
    while path[-1] != goal and len(path) <= MAX_MOVES and moves_of(world)[path[-1]]:
        moves = mind.moves(path[-1], goal)
        path.append(list(moves)[draw_index(np.array(list(moves.values())), rng)])
    return path


def stepwise_routes(
    candidate: Candidate,
    rule: rules.Rule,
    held: Mapping[str, Array],
    session: Session,
    trials: pd.DataFrame,
    rng: np.random.Generator,
    max_moves: int | None,
) -> Iterator[tuple[State, ...]]:
    """One person's routes, move by move, since each depends on those before. `held` has one row.

    If only first moves are asked for, a shortest way follows them.
    """
    tabulator, history, done = candidate.tabulators[session.world], list(session.history), 0
    world, habits = tabulator.world, Habits(tabulator.world, rule.inputs.terms)
    others = Inputs(tuple(n for n in rule.inputs.terms if n not in OF_MOVES), rule.inputs.columns)
    columns = world.num_states if tabulator.theory.has_alpha else 1
    widest = max(degree for _, degree in world.graph.degree)

    def drawn(mind: Mind, number: int, question: Question) -> State:
        own = {name: getattr(session, name)[number : number + 1] for name in _OF_QUESTION}
        inputs = inputs_of(
            candidate, session._replace(questions=(question,), **own), trials, others
        )
        terms = zip(OF_MOVES, habits.terms(question)[:, None], strict=True)
        inputs["terms"] = inputs.get("terms", {}) | dict(terms)
        table = select(tabulator.row(mind, session.positions[number], question), None)
        table = table._replace(limited=np.full((1, 1), float(bool(question.offered))), **inputs)
        with jax.enable_x64():
            chances = rules.unchecked_probabilities(rule, _widened(table, columns, widest), held)
        options = question.options(world)
        return options[draw_index(chances[0, 0, : len(options)], rng)]

    asked = tabulator.request(session, own_values(candidate, held, 0), candidate.setting.seed)
    minds = tabulator.minds(asked._replace(history=history))
    for number, (mind, position) in enumerate(zip(minds, session.positions, strict=False)):
        for trial in history[done:position]:
            habits.observe(trial)
        (start, goal, *_), question, done = history[position], session.questions[number], position
        path = [start, drawn(mind, number, question)]
        if not question.response.has_parts:
            path = list(_carried_on(world, start, path[1], goal, rng))[
                : 2 if question.offered else None
            ]
        while question.response.has_parts and len(path) <= (max_moves or MAX_MOVES):
            if not leads_to(world, path[-1], goal):
                break
            onward = Question.of(question.response, {"start": path[-1], "goal": goal})
            path.append(drawn(mind, number, onward))
        history[position] = history[position]._replace(path=cut(path, max_moves))
        yield tuple(history[position].path)


def _widened(table: Choices, columns: int, options: int) -> Choices:
    """One person's table of one trial, in the one shape that is compiled for."""

    def widened(path: Any, field: Array) -> Array:
        name = path[0].name
        sizes = {"log_mass": (columns,), "given_count": (columns, options)}
        is_narrow = field.shape[-1] == 1 and name not in ("chance", "flat")
        shape = sizes.get(name, (1 if is_narrow else options,))
        whole = np.full((1, 1, *shape), NO_MASS if name == "log_mass" else 0.0)
        whole[0][tuple(map(slice, field.shape))] = field
        return whole

    return jax.tree.map_with_path(widened, table)


def _carried_on(
    world: World, start: State, move: State, goal: State, rng: np.random.Generator
) -> tuple[State, ...]:
    """After the first move, a shortest way that does not go back through the start, if any."""
    for place in (_without(world, start), world):
        with suppress(NoRouteError):
            return (start, *flat_plan(place, move, goal, seed=rng).path)
    return start, move  # a one-way edge led away from the goal for good


@lru_cache(maxsize=128)
def _without(world: World, state: State) -> World:
    rest = moves_of(world).copy()
    rest.remove_edges_from(list(rest.edges(state)))
    with warnings.catch_warnings(action="ignore"):  # of one-way edges, as its maker was
        return World(rest)


def cut(path: Sequence[State], max_moves: int | None) -> tuple[State, ...]:
    return tuple(path if max_moves is None else path[: max_moves + 1])


def _lapsed_route(
    theory: Theory, start: State, goal: State, rng: np.random.Generator, max_moves: int
) -> list[State]:
    """As `Route.lapse` and `Route.guess` define it."""
    path, slips = [start], 1.0 if theory.guesses else rng.random()
    while path[-1] != goal and len(path) <= max_moves and moves_of(theory.world)[path[-1]]:
        moves = slipping_moves(theory.world, path[-1], goal)
        is_slip = len(path) == 1 or rng.random() < slips
        weights = np.ones(len(moves)) if is_slip else np.array(list(moves.values()))
        path.append(list(moves)[draw_index(weights, rng)])
    return path
