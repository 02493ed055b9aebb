"""Action chunks: routes inside clusters that practice turns into habits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from types import MappingProxyType

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.planning.hierarchy import Hierarchy, stack_of
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.planning.planner import Plan, Seed, draw_plan, generator, own_states, path_cost
from hierarchy_ppl.planning.search import Search
from hierarchy_ppl.worlds.topology import Pair, State


@dataclass(frozen=True)
class Journey:
    """What a `ChunkingPlanner` did on one task.

    Attributes
    ----------
    path, expanded, cost
        As in `Plan`, over the whole journey.
    chunks
        The stretches of the path that ran open-loop.
    overrun
        The moves made towards the old goal after it had changed, because a chunk was running.
    slipped
        Whether the overrun left every shortest route to the new goal, or went past it.
    """

    path: list[State]
    expanded: int
    cost: float
    chunks: list[tuple[State, ...]]
    overrun: int = 0
    slipped: bool = False


class ChunkingPlanner:
    """An agent that plans by `plan`, and stops searching for the routes that it uses often.

    Once it has gone `practice` times between the same two states inside a cluster, it keeps the
    latest route as a chunk. A chunk costs no search, and cannot be interrupted. The other
    parameters are those of `plan`.

    Examples
    --------
    >>> import networkx as nx
    >>> agent = ChunkingPlanner(Hierarchy(nx.path_graph(8), [0, 0, 0, 0, 1, 1, 1, 1]), practice=2)
    >>> [agent.travel(0, 7).expanded for _ in range(3)]
    [10, 10, 2]
    >>> journey = agent.travel(0, 7, new_goal=2, after=1)
    >>> journey.path, journey.slipped
    ([0, 1, 2, 3, 2], True)
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        *,
        practice: int = 3,
        seed: Seed = 0,
        cost: str | None = None,
        one_way: bool = True,
        sampled_links: bool = False,
        best_bridge: bool = False,
    ) -> None:
        self._stack = stack_of(hierarchy, Rules(cost, one_way, sampled_links, best_bridge))
        self._hierarchy = hierarchy
        self._practice = require_count("practice", practice)
        self._rng = generator(seed)
        self._uses: Counter[Pair] = Counter()
        self._chunks: dict[Pair, tuple[State, ...]] = {}

    @property
    def chunks(self) -> Mapping[Pair, tuple[State, ...]]:
        """The routes that have become chunks, by their first and last states."""
        return MappingProxyType(self._chunks)

    def travel(
        self, start: State, goal: State, *, new_goal: State | None = None, after: int = 0
    ) -> Journey:
        """Go from `start` to `goal`, and learn from the journey.

        With `new_goal`, the goal changes after `after` moves (or on arrival, if that is sooner).
        The agent then plans again, but first finishes a chunk that it is in the middle of.
        """
        after = require_count("after", after, least=0)
        final = goal if new_goal is None else new_goal
        start, goal, final = own_states(self._hierarchy.world, start, goal, final)
        first = self._plan(start, goal)
        change = stop = len(first.path) - 1
        if final != goal:
            change = stop = min(after, stop)
        walked = []
        for position, stretch in self._stretches(first):
            end = position + len(stretch) - 1
            if position < change < end and self._is_chunk(stretch):
                stop = end
            if end <= stop:
                walked.append(stretch)
        path, expanded, slipped = first.path[: stop + 1], first.expanded, False
        if stop > change:
            slipped = self._strays(path[change:], final)
        if final != goal:
            second = self._plan(path[-1], final)
            walked += [stretch for _, stretch in self._stretches(second)]
            path, expanded = path + second.path[1:], expanded + second.expanded
        chunks = list(filter(self._is_chunk, walked))
        self._learn(walked)
        cost = path_cost(self._stack.flat, path)
        return Journey(path, expanded, cost, chunks, stop - change, slipped)

    def _plan(self, start: State, goal: State) -> Plan:
        return draw_plan(self._stack, start, goal, self._rng, remembered=self._chunks)

    def _stretches(self, plan: Plan) -> list[tuple[int, tuple[State, ...]]]:
        """Each route inside a cluster, with its position on the path."""
        if plan.fell_back:
            return []
        stretches, position = [], 0
        for _, states in groupby(plan.path, self._hierarchy.partition.get):
            stretch = tuple(states)
            if len(stretch) > 1:
                stretches.append((position, stretch))
            position += len(stretch)
        return stretches

    def _is_chunk(self, stretch: tuple[State, ...]) -> bool:
        return (stretch[0], stretch[-1]) in self._chunks

    def _strays(self, overrun: list[State], goal: State) -> bool:
        flat = self._stack.flat
        search = Search(flat.into, {goal: 0.0}, None)
        return any(step not in dict(search.steps(state)) for state, step in pairwise(overrun))

    def _learn(self, stretches: list[tuple[State, ...]]) -> None:
        for stretch in stretches:
            ends = (stretch[0], stretch[-1])
            self._uses[ends] += 1
            if self._uses[ends] >= self._practice:
                self._chunks.setdefault(ends, stretch)
