"""Whole routes of simulated participants, who learn from those that they took."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.fitting.data.tables import Changes, Tabulator, select
from hierarchy_ppl.fitting.data.terms import TERMS, Habits
from hierarchy_ppl.fitting.drawing import draw_index
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.participants import numbers_by_world, own_values, run
from hierarchy_ppl.jobs.running import Workers
from hierarchy_ppl.learning.mind import Mind, minds_before
from hierarchy_ppl.planning import NoRouteError, flat_plan, moves_of, plan
from hierarchy_ppl.planning.batch import kept_hierarchy
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MAX_MOVES = 1_000  # a walk that is not planned stops here, arrived or not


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
            jobs.append((sessions[n], asked.changes, sources[n], streams[n], max_moves))
        nodes = own.tabulator.world.nodes
        drawn = run(own, replace(workers, folder=None), _routes, jobs)
        for number, routes in zip(numbers, drawn, strict=True):
            found[number] = [tuple(nodes[index] for index in route) for route in routes]
    return [found[number] for number in range(len(sessions))]


def _routes(
    tabulator: Tabulator,
    session: Session,
    changes: Changes,
    sources: Array,
    rng: np.random.Generator,
    max_moves: int | None,
) -> list[list[int]]:
    """By the states' positions in `world.nodes`."""
    world, history = tabulator.world, list(session.history)
    minds = minds_before(tabulator.variant(changes), history, session.positions)
    for mind, position, weights in zip(minds, session.positions, sources, strict=False):
        start, goal, *_ = history[position]
        source = draw_index(weights, rng)
        path: Sequence[State]
        if source == len(weights) - 1:
            path = _random_walk(world, start, goal, rng, max_moves or MAX_MOVES)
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


def habitual_routes(
    worlds: Mapping[str, World],
    rule: rules.Rule,
    choices: Choices,
    held: Any,
    sessions: list[Session],
    streams: list[np.random.Generator],
    max_moves: int | None,
) -> list[list[tuple[State, ...]]]:
    """Everyone's next trial at once, since each depends on the routes drawn before it."""
    habits, done = [Habits(worlds[each.world]) for each in sessions], [0] * len(sessions)
    routes: list[list[tuple[State, ...]]] = [[] for _ in sessions]
    for number in range(max(len(session.rows) for session in sessions)):
        active = [(row, own) for row, own in enumerate(sessions) if number < len(own.rows)]
        now = select(choices, np.s_[:, number : number + 1])
        for person, session in active:
            for trial in session.history[done[person] : session.positions[number]]:
                habits[person].observe(trial)
            done[person] = session.positions[number] + 1
            terms = habits[person].terms(*session.history[done[person] - 1][:2])
            terms = terms[:, session.questions[number].unlimited(worlds[session.world])[1]]
            for name in now.terms.keys() & TERMS:
                now.terms[name][person, 0, : terms.shape[1]] = terms[TERMS.index(name)]
        with jax.enable_x64():
            chances = rules.unchecked_probabilities(rule, now, held)[:, 0]
        for person, session in active:
            trial, rng = session.history[done[person] - 1], streams[person]
            options = session.questions[number].options(world := worlds[session.world])
            move = options[draw_index(chances[person, : len(options)], rng)]
            route = _carried_on(world, trial.start, move, trial.goal, rng)
            routes[person].append(cut(route, max_moves if choices.limited is None else 1))
            habits[person].observe(trial._replace(path=routes[person][-1]))
    return routes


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


def _random_walk(
    world: World, start: State, goal: State, rng: np.random.Generator, max_moves: int
) -> list[State]:
    path, moves = [start], moves_of(world)
    while path[-1] != goal and len(path) <= max_moves and (neighbours := list(moves[path[-1]])):
        path.append(neighbours[int(rng.random() * len(neighbours))])
    return path
