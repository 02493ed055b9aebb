"""Rules in which a participant names a state: as a bus stop, or as a stop on the way."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import networkx as nx
import numpy as np

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.planning.planner import own_states
from hierarchy_ppl.responses.bus_stop import BusStopPick
from hierarchy_ppl.responses.question import Question, question_in
from hierarchy_ppl.responses.response import Response
from hierarchy_ppl.responses.subgoal import Subgoal
from hierarchy_ppl.studies.rules import ResponseRule, Scores, failures
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World


class BusStop(ResponseRule):
    """How many of a participant's `picks` fall on the `bottlenecks` (Sim 2).

    Each pick is the response "bus_stop". They are independent, given the person's hierarchy.
    """

    response = BusStopPick()

    def __init__(self, bottlenecks: Iterable[State], *, picks: int = 3) -> None:
        self._bottlenecks = frozenset(bottlenecks)
        self._picks = require_count("picks", picks, most=100)
        self.affordable = ResponseRule.affordable // self._picks

    def questions(self, world: World) -> list[Question]:
        return [Question(self.response)]

    def counts(self, world: World) -> list[Array]:
        require_count("The number of bottlenecks", len(set(map(world.index, self._bottlenecks))))
        return [np.array([(state in self._bottlenecks, 1.0) for state in world.nodes])]

    def no_route(self, world: World, levels: Array, bridges: Array) -> Array:
        return (np.ptp(levels[:, 0], axis=1) > 0) & ~bridges.any(axis=1)

    def expected(self, world: World, chances: Array, rng: np.random.Generator) -> dict[str, Scores]:
        return super().expected(world, chances.repeat(self._picks, axis=1), rng)

    def simulated(
        self, world: World, chances: Array, rng: np.random.Generator
    ) -> dict[str, Scores]:
        return super().simulated(world, chances.repeat(self._picks, axis=1), rng)


class _Routes(NamedTuple):
    inner_states: int
    shares: dict[State, float]  # of the shortest paths that have each state inside them


class FirstSubgoal(ResponseRule):
    """The share of a participant's answers that name the `bottleneck` as a stop on the way (Sim 3).

    Each answer is the response "subgoal". It counts only if it lies inside a uniformly drawn
    shortest path, so naming the goal never does.

    Parameters
    ----------
    starts, goals
        Each of the `trials` draws its start and its goal uniformly from these states.
    bottleneck
        It must lie inside every shortest path from a start to a goal.
    """

    response: Response = Subgoal()

    def __init__(
        self,
        starts: Iterable[State],
        goals: Iterable[State],
        bottleneck: State,
        *,
        trials: int = 50,
    ) -> None:
        self._tasks, self._bottleneck = tuple(product(starts, goals)), bottleneck
        require_count("The number of starts × goals", len(self._tasks), most=10_000)
        self._trials = require_count("trials", trials, most=10_000)
        self.affordable = ResponseRule.affordable // max(self._trials, len(self._tasks))

    def questions(self, world: World) -> list[Question]:
        return [question_in(world, self.response, {"start": a, "goal": b}) for a, b in self._tasks]

    def counts(self, world: World) -> list[Array]:
        tables = []
        for question, routes in zip(
            self.questions(world), _routes(world, self._tasks), strict=True
        ):
            if not math.isclose(routes.shares.get(self._bottleneck, 0.0), 1.0):
                start, goal = question.trial.values()
                raise InputError(
                    f"{self._bottleneck!r} is not inside every shortest path from {start!r} to "
                    f"{goal!r}. Choose starts and goals on opposite sides of it."
                )
            named = question.options(world)
            tables.append([(x == self._bottleneck, routes.shares.get(x, 0.0)) for x in named])
        return list(map(np.array, tables))

    def no_route(self, world: World, levels: Array, bridges: Array) -> Array:
        return failures(world, levels, bridges, self._tasks)

    def expected(self, world: World, chances: Array, rng: np.random.Generator) -> dict[str, Scores]:
        # Given any number of counted answers, the hits among them are binomial.
        hit, counted = chances.mean(axis=1).T
        has_score = 1 - (1 - counted) ** self._trials
        return {"": Scores(has_score * hit / np.maximum(counted, 1e-300), has_score)}

    def simulated(
        self, world: World, chances: Array, rng: np.random.Generator
    ) -> dict[str, Scores]:
        tasks = rng.integers(len(self._tasks), size=(len(chances), self._trials))
        chances = np.take_along_axis(chances, tasks[..., None], 1)
        is_hit, is_counted = np.moveaxis(rng.random((*tasks.shape, 1)) < chances, 2, 0)
        options = np.array([each.inner_states for each in _routes(world, self._tasks)])
        counted = options[tasks] * is_counted
        by_options = np.stack([(counted == k + 1).sum(axis=1) for k in range(options.max())], 1)
        shares = is_hit.sum(axis=1) / np.maximum(is_counted.sum(axis=1), 1)
        return {"": Scores(shares, is_counted.any(axis=1), by_options)}


@lru_cache(maxsize=2)
def _routes(world: World, tasks: tuple[Pair, ...]) -> list[_Routes]:
    moves = moves_of(world)
    back = nx.reverse_view(moves) if moves.is_directed() else moves
    starts = {start: _count_paths(moves, *own_states(world, start)) for start in dict(tasks)}
    goals = {goal: _count_paths(back, *own_states(world, goal)) for goal in {g for _, g in tasks}}
    found = []
    for start, goal in tasks:
        hops, paths = starts[start].get(goal, (0, 1))
        shares = {
            state: out * goals[goal][state][1] / paths
            for state, (far, out) in starts[start].items()
            if 0 < far < hops and state in goals[goal] and far + goals[goal][state][0] == hops
        }
        found.append(_Routes(hops - 1, shares))
    return found


def _count_paths(graph: nx.Graph, source: State) -> dict[State, tuple[int, int]]:
    """Each state's distance from `source`, and the number of shortest paths to it."""
    before, hops = nx.predecessor(graph, source, return_seen=True)
    found: dict[State, tuple[int, int]] = {}
    for state in sorted(hops, key=hops.get):
        found[state] = hops[state], sum(found[earlier][1] for earlier in before[state]) or 1
    return found
