"""Rules in which a participant names a state: as a bus stop, or as a stop on the way."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import comb

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.learning.plans import bridge_ends, sampled_ends
from hierarchy_ppl.learning.theory import checked_scores
from hierarchy_ppl.planning import (
    Hierarchy,
    first_step_probabilities,
    moves_of,
    subgoal_probabilities,
)
from hierarchy_ppl.planning.batch import hierarchy_at
from hierarchy_ppl.planning.planner import own_states
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.rivals import Theory
from hierarchy_ppl.studies.lapses import lapsed
from hierarchy_ppl.studies.rules import ResponseRule, Scores, failures
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World

_MOST_BRIDGE_SETS = 1_000


class BusStop(ResponseRule):
    """How many of a participant's `picks` fall on the `bottlenecks` (Sim 2).

    Picks are uniform, with replacement, from the distinct ends of the planner's bridges, or from
    all states if there is none. A theory without partitions picks among its best subgoals.
    One lapse makes all of a participant's picks uniform.
    """

    reads_links = True

    def __init__(self, bottlenecks: Iterable[State], *, picks: int = 3) -> None:
        self._bottlenecks = frozenset(bottlenecks)
        self._picks = require_count("picks", picks, most=100)
        self.affordable = ResponseRule.affordable // self._picks

    def check(self, world: World) -> None:
        require_count("The number of bottlenecks", len(set(map(world.index, self._bottlenecks))))

    def of_hierarchies(self, world: World, levels: Array, bridges: Array | None) -> Array:
        if bridges is not None:
            return np.array([self._hits(world, row[None]) for row in sampled_ends(world, bridges)])
        edges, rng = edges_of(world), np.random.default_rng(0)
        ends = (bridge_ends(edges, row[0], _MOST_BRIDGE_SETS, rng) for row in levels)
        return np.array([self._hits(world, each) for each in ends])

    def no_route(self, world: World, levels: Array, bridges: Array) -> Array:
        return (np.ptp(levels[:, 0], axis=1) > 0) & ~bridges.any(axis=1)

    def of_theory(self, theory: Theory) -> Array:
        best = _best(checked_scores(theory))
        return self._hits(theory.world, np.array([[state in best for state in theory.world.nodes]]))

    def expected(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        hits = lapsed(chances, self._hits(world), epsilon) @ np.arange(self._picks + 1)
        return {"": Scores(hits, np.full(len(hits), self._picks))}

    def simulated(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        at_most = lapsed(chances, self._hits(world), epsilon).cumsum(axis=1)[:, :-1]
        hits = (rng.random((len(chances), 1)) >= at_most).sum(axis=1)
        return {"": Scores(hits, np.full(len(hits), self._picks))}

    def _hits(self, world: World, candidates: Array | None = None) -> Array:
        """The distribution of the number of hits, on a uniform row of `candidates` or a lapse."""
        candidates = np.ones((1, world.num_states)) if candidates is None else candidates
        is_hit = [[float(state in self._bottlenecks)] for state in world.nodes]
        shares = candidates @ is_hit / candidates.sum(axis=1, keepdims=True)
        hits, picks = np.arange(self._picks + 1), self._picks
        return comb(picks, hits) * (shares**hits * (1 - shares) ** (picks - hits)).mean(axis=0)


class _Routes(NamedTuple):
    inner_states: int
    shares: dict[State, float]  # of the shortest paths that have each state inside them


class FirstSubgoal(ResponseRule):
    """The share of a participant's answers that name the `bottleneck` as a stop on the way (Sim 3).

    The answer is the plan's first bridge end other than the start and goal, or else its second
    state. A theory without partitions names its best subgoal. A lapse is uniform over all states.
    An answer counts only if it lies inside a uniformly drawn shortest path.

    Parameters
    ----------
    starts, goals
        Each of the `trials` draws its start and its goal uniformly from these states.
    bottleneck
        It must lie inside every shortest path from a start to a goal.
    """

    reads_links = True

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

    def check(self, world: World) -> None:
        for task, routes in zip(self._tasks, _routes(world, self._tasks), strict=True):
            if not math.isclose(routes.shares.get(self._bottleneck, 0.0), 1.0):
                raise InputError(
                    f"{self._bottleneck!r} is not inside every shortest path from {task[0]!r} to "
                    f"{task[1]!r}. Choose starts and goals on opposite sides of it."
                )

    def of_hierarchies(self, world: World, levels: Array, bridges: Array | None) -> Array:
        each = (hierarchy_at(world, levels, bridges, row) for row in range(len(levels)))
        return np.array([self._of(hierarchy, bridges is not None) for hierarchy in each])

    def _of(self, hierarchy: Hierarchy, sampled_links: bool) -> Array:
        answers, cluster, flat = [], hierarchy.partition, _flat(hierarchy.world)
        for start, goal in self._tasks:
            named = defaultdict(
                float, subgoal_probabilities(hierarchy, start, goal, sampled_links=sampled_links)
            )
            if unnamed := named.pop(None, 0.0):
                # Between clusters, only a plan that fell back to flat search has no bridge.
                planner = hierarchy if cluster[start] == cluster[goal] else flat
                for step, chance in first_step_probabilities(planner, start, goal).items():
                    named[step] += unnamed * chance
            answers.append(named)
        return self._table(hierarchy.world, answers)

    def no_route(self, world: World, levels: Array, bridges: Array) -> Array:
        return failures(world, levels, bridges, self._tasks)

    def of_theory(self, theory: Theory) -> Array:
        scores = checked_scores(theory)
        best = (_best({s: scores[s] for s in scores if s not in task}) for task in self._tasks)
        return self._table(theory.world, [dict.fromkeys(each, 1 / len(each)) for each in best])

    def expected(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        # Given any number of counted answers, the hits among them are binomial.
        hit, counted = self._lapsed(world, chances, epsilon).mean(axis=1).T
        has_score = 1 - (1 - counted) ** self._trials
        return {"": Scores(has_score * hit / np.maximum(counted, 1e-300), has_score)}

    def simulated(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        tasks = rng.integers(len(self._tasks), size=(len(chances), self._trials))
        chances = np.take_along_axis(self._lapsed(world, chances, epsilon), tasks[..., None], 1)
        is_hit, is_counted = np.moveaxis(rng.random((*tasks.shape, 1)) < chances, 2, 0)
        options = np.array([each.inner_states for each in _routes(world, self._tasks)])
        counted = options[tasks] * is_counted
        by_options = np.stack([(counted == k + 1).sum(axis=1) for k in range(options.max())], 1)
        shares = is_hit.sum(axis=1) / np.maximum(is_counted.sum(axis=1), 1)
        return {"": Scores(shares, is_counted.any(axis=1), by_options)}

    def _lapsed(self, world: World, chances: Array, epsilon: float) -> Array:
        uniform = dict.fromkeys(world.nodes, 1 / world.num_states)
        return lapsed(chances, self._table(world, [uniform] * len(self._tasks)), epsilon)

    def _table(self, world: World, answers: Iterable[Mapping]) -> Array:
        """(tasks, 2): the chance of naming the bottleneck, and of an answer that counts."""
        rows = []
        for named, (_, shares) in zip(answers, _routes(world, self._tasks), strict=True):
            counted = sum(chance * shares.get(state, 0.0) for state, chance in named.items())
            rows.append((named.get(self._bottleneck, 0.0), counted))
        return np.array(rows)


def _best(scores: Mapping[State, float]) -> list[State]:
    top = max(scores.values())
    return [state for state, score in scores.items() if math.isclose(score, top, abs_tol=1e-12)]


_flat = lru_cache(maxsize=2)(Hierarchy.flat)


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
