"""What the planner answers on each hierarchy, worked out once for all trials and people."""

import math
from functools import lru_cache
from itertools import repeat

import numpy as np

from hierarchy_ppl import planning
from hierarchy_ppl.learning.questions import BUS_STOP, MOVE, ROUTE, Question, route_or_other
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.batch import as_hierarchy, first_step_table, rules_for
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.planning.probabilities import opening_probability
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World

_REMEMBERED_STATES = 100_000  # summed over the hierarchies that stay indexed
_REMEMBERED_ANSWERS = 200_000
_REMEMBERED_ENTRIES = 20_000_000
_BRIDGE_DRAWS = 2_048
_ALWAYS_LISTED = 256  # choices of bridges
_Key = tuple[bytes, bytes | None]


class Plans:
    """Answers on any hierarchy. Those on the rows of `catalogue` are kept as arrays.

    Hierarchies that come with `bridges`, as masks over `world.pairs`, keep to those links.
    """

    def __init__(self, world: World, catalogue: Array | None = None) -> None:
        self._world = world
        self._num_listed = 0 if catalogue is None else len(catalogue)
        self._listed: dict[Question, Array] = {}
        self._num_entries = 0
        self._hierarchy = lru_cache(_REMEMBERED_STATES // world.num_states + 1)(self._index)
        most = min(_REMEMBERED_ANSWERS, _REMEMBERED_ENTRIES // world.num_states)
        self._answer = lru_cache(most)(self._work_out)

    def hierarchy(self, levels: Array, bridges: Array | None = None) -> Hierarchy:
        return self._hierarchy(_key(levels, bridges))

    def chances(
        self, levels: Array, rows: Array, question: Question, bridges: Array | None = None
    ) -> Array:
        """(rows, options), for ascending `rows` of `levels`, which begins with the catalogue."""
        if len(set(question.route)) < len(question.route):
            return np.tile(route_or_other(0.0), (len(rows), 1))  # no plan visits a state twice
        if bridges is not None:
            return self._answers(levels[rows], question, bridges[rows])
        listed, others = np.split(rows, [np.searchsorted(rows, self._num_listed)])
        parts = [self._answers(levels[others], question)] if len(others) else []
        if len(listed):
            known = self._known(question)
            if len(new := listed[np.isnan(known[listed, 0])]):
                known[new] = self._answers(levels[new], question)
            parts.insert(0, known[listed])
        return np.vstack(parts)

    def _answers(self, levels: Array, question: Question, bridges: Array | None = None) -> Array:
        world, (response, start, goal, *_) = self._world, question
        if response == MOVE:
            rules, neighbours = rules_for(bridges), list(world.graph[start])
            table = first_step_table(world, levels, start, goal, bridges=bridges, rules=rules)
            return table[:, list(map(neighbours.index, question.options(world)))]
        if response == BUS_STOP and bridges is not None:
            is_end = sampled_ends(world, bridges)
            return is_end / is_end.sum(axis=1, keepdims=True)
        keys = map(_key, levels, repeat(None) if bridges is None else bridges)
        return np.array([self._answer(key, question) for key in keys])

    def _known(self, question: Question) -> Array:
        if question not in self._listed:
            if self._num_entries > _REMEMBERED_ENTRIES:
                self._listed, self._num_entries = {}, 0
            shape = self._num_listed, len(question.options(self._world))
            self._listed[question] = np.full(shape, np.nan)
            self._num_entries += self._listed[question].size
        return self._listed[question]

    def _index(self, key: _Key) -> Hierarchy:
        labels, *upper = np.frombuffer(key[0], np.int32).reshape(-1, self._world.num_states)
        bridges = None if key[1] is None else np.frombuffer(key[1], bool)
        return as_hierarchy(self._world, labels, upper, bridges)

    def _work_out(self, key: _Key, question: Question) -> Array:
        world, (response, start, goal, route, _) = self._world, question
        if response == BUS_STOP:
            labels = np.frombuffer(key[0], np.int32, world.num_states)
            return pick_shares(edges_of(world), labels, _BRIDGE_DRAWS, np.random.default_rng(0))
        hierarchy, is_sampled = self._hierarchy(key), key[1] is not None
        if response == ROUTE and route[-1] == goal:
            chance = planning.route_probability(hierarchy, route, sampled_links=is_sampled)
            return route_or_other(chance)
        if response == ROUTE:
            rules = Rules(sampled_links=is_sampled)
            return route_or_other(opening_probability(hierarchy, route, goal, rules))
        chances = planning.subgoal_probabilities(hierarchy, start, goal, sampled_links=is_sampled)
        chances[goal] = chances.pop(None, 0.0)
        return np.array([chances.get(option, 0.0) for option in question.options(world)])


def _key(levels: Array, bridges: Array | None) -> _Key:
    return levels.astype(np.int32).tobytes(), None if bridges is None else bridges.tobytes()


def sampled_ends(world: World, bridges: Array) -> Array:
    """(hierarchies, states): which states end a sampled bridge, or all of them if there is none."""
    is_end, (rows, pairs) = np.zeros((len(bridges), world.num_states), bool), np.nonzero(bridges)
    is_end[rows[:, None], np.asarray(world.pairs)[pairs]] = True
    return is_end | ~is_end.any(axis=1, keepdims=True)


def pick_shares(edges: Array, clusters: Array, draws: int, rng: np.random.Generator) -> Array:
    """The chance that a uniform pick from the distinct ends of the bridges is each state."""
    is_end = bridge_ends(edges, clusters, draws, rng)
    return (1 / is_end.sum(axis=1)) @ is_end / len(is_end)


def bridge_ends(edges: Array, clusters: Array, draws: int, rng: np.random.Generator) -> Array:
    """(choices of bridges, states): which states end a bridge, or all of them if there is none.

    As for the planner, each two adjacent clusters have one bridge, uniform over the edges between
    them. The choices are all listed if they are few, and are otherwise drawn.
    """
    size = len(clusters)
    sides = np.sort(clusters[edges].astype(np.int64), axis=1)
    crosses = sides[:, 0] != sides[:, 1]
    if not crosses.any():
        return np.ones((1, size), bool)
    links = sides[crosses, 0] * (sides.max() + 1) + sides[crosses, 1]
    order = np.argsort(links)
    _, firsts, counts = np.unique(links[order], return_index=True, return_counts=True)
    combinations = math.prod(counts.tolist())
    if combinations <= max(draws, _ALWAYS_LISTED):
        chosen = np.arange(combinations)[:, None] // (np.cumprod(counts) // counts) % counts
    else:
        chosen = rng.integers(counts, size=(draws, len(counts)))
    ends = edges[crosses][order][firsts + chosen].reshape(len(chosen), -1)
    is_end = np.zeros((len(chosen), size), dtype=bool)
    np.put_along_axis(is_end, ends, True, axis=1)
    return is_end
