"""What the planner answers on each partition, worked out once for all trials and people."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hierarchy_ppl import planning
from hierarchy_ppl.fitting.data.sessions import (
    BUS_STOP,
    MOVE,
    ROUTE,
    Array,
    Question,
    route_or_other,
)
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.hierarchy import stack_of
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.planning.process import Place, Process
from hierarchy_ppl.posterior.shortcut import Shortcut
from hierarchy_ppl.rivals.discovery import pick_shares
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

_REMEMBERED_STATES = 100_000  # summed over the hierarchies that stay indexed
_REMEMBERED_ANSWERS = 200_000
_REMEMBERED_ENTRIES = 20_000_000
_BRIDGE_DRAWS = 2_048
_SHORTCUT_FROM = 100  # states; below that, the planner itself is as quick


class Plans:
    """Answers on any partition. Those on the rows of `catalogue` are kept as arrays."""

    def __init__(self, world: World, catalogue: Array | None = None) -> None:
        self._world = world
        self._num_listed = 0 if catalogue is None else len(catalogue)
        self._listed: dict[Question, Array] = {}
        self._num_entries = 0
        is_large = world.num_states >= _SHORTCUT_FROM
        self._shortcut = Shortcut(world, Rules()) if is_large else None
        self._hierarchy = lru_cache(_REMEMBERED_STATES // world.num_states + 1)(self._index)
        most = min(_REMEMBERED_ANSWERS, _REMEMBERED_ENTRIES // world.num_states)
        self._answer = lru_cache(most)(self._work_out)

    def hierarchy(self, labels: Array) -> Hierarchy:
        return self._hierarchy(_key(labels))

    def chances(self, labels: Array, rows: Array, question: Question) -> Array:
        """(rows, options), for ascending `rows` of `labels`, which begins with the catalogue."""
        if len(set(question.route)) < len(question.route):
            return np.tile(route_or_other(0.0), (len(rows), 1))  # no plan visits a state twice
        listed, others = np.split(rows, [np.searchsorted(rows, self._num_listed)])
        parts = [self._answer(_key(labels[row]), question) for row in others]
        if len(listed):
            known = self._known(question)
            for row in listed[np.isnan(known[listed, 0])]:
                known[row] = self._work_out(_key(labels[row]), question)
            parts.insert(0, known[listed])
        return np.vstack(parts)

    def _known(self, question: Question) -> Array:
        if question not in self._listed:
            if self._num_entries > _REMEMBERED_ENTRIES:
                self._listed, self._num_entries = {}, 0
            shape = self._num_listed, len(question.options(self._world))
            self._listed[question] = np.full(shape, np.nan)
            self._num_entries += self._listed[question].size
        return self._listed[question]

    def _index(self, key: bytes) -> Hierarchy:
        return Hierarchy(self._world, np.frombuffer(key, np.int32))

    def _work_out(self, key: bytes, question: Question) -> Array:
        world, (response, start, goal, route) = self._world, question
        if response == BUS_STOP:
            edges = np.asarray(world.pairs[: len(world.edges)])
            rng = np.random.default_rng(0)
            return pick_shares(edges, np.frombuffer(key, np.int32), _BRIDGE_DRAWS, rng)
        if response == ROUTE and route[-1] == goal:
            return route_or_other(planning.route_probability(self._hierarchy(key), route))
        if response == ROUTE:
            return route_or_other(opening_probability(self._hierarchy(key), route, goal))
        if response == MOVE:
            chances = self._first_steps(key, start, goal)
        else:
            chances = planning.subgoal_probabilities(self._hierarchy(key), start, goal)
            chances[goal] = chances.pop(None, 0.0)
        return np.array([chances.get(option, 0.0) for option in question.options(world)])

    def _first_steps(self, key: bytes, start: State, goal: State) -> dict[State, float]:
        steps = None
        if self._shortcut is not None:
            # The shortcut needs labels without gaps, which a rival's may have.
            labels = np.unique(np.frombuffer(key, np.int32), return_inverse=True)[1]
            ends = self._world.index(start), self._world.index(goal)
            steps = self._shortcut.first_steps([labels], None, *ends)
        return steps or planning.first_step_probabilities(self._hierarchy(key), start, goal)


def _key(labels: Array) -> bytes:
    return labels.astype(np.int32).tobytes()


def opening_probability(hierarchy: Hierarchy, opening: Sequence[State], goal: State) -> float:
    """The probability that a plan for `goal` begins with `opening`, which stops short of it."""
    fallback = 1.0 - _arrival(hierarchy, opening[:1], goal)
    if fallback > 1e-12:
        fallback *= _arrival(Hierarchy.flat(hierarchy.world), opening, goal)
        return _arrival(hierarchy, opening, goal) + fallback
    return _arrival(hierarchy, opening, goal)


def _arrival(hierarchy: Hierarchy, opening: Sequence[State], goal: State) -> float:
    """The chance of walking `opening` and then reaching the goal, with no search failing."""
    process = Process(stack_of(hierarchy, Rules()).levels, opening[0], goal)
    places: dict[Place, float] = {(opening[0], None, process.outset): 1.0}
    arrived, step = 0.0, 0
    while places:
        earlier, places, step = places, defaultdict(float), step + 1
        for place, chance in earlier.items():
            for following, share in process.moves(0, place):
                if step < len(opening) and following[0] != opening[step]:
                    continue
                if following[0] == goal:
                    arrived += chance * share
                else:
                    places[following] += chance * share
    return arrived
