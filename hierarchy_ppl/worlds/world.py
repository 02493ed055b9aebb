"""The data of one inference problem, as a JAX pytree."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import chain, combinations
from numbers import Real
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.features import as_frame
from hierarchy_ppl.worlds.pytrees import pytree
from hierarchy_ppl.worlds.topology import Pair, State, Topology
from hierarchy_ppl.worlds.walks import as_paths, follow_walks, may_be_state

if TYPE_CHECKING:
    import pandas as pd

MAX_UNOBSERVED_STATES = 500
MAX_TASKS = 1_000_000_000
PAPER_REWARD_SPAN = (0.0, 30.0)
_TASK_ROWS = 1024
_ARRAYS = (
    "pairs",
    "task_table",
    "reward_counts",
    "reward_summary",
    "reward_span",
    "_timed_values",
    "_walk_counts",
)


class FadedCount(float):
    """The count of a task that is partly forgotten. Unlike a user's, it need not be whole."""


@pytree
class World:
    """A graph of states, with the tasks, rewards and hidden pairs that an agent has met.

    Parameters
    ----------
    graph
        Any networkx graph, with any labels. Loops and repeats are dropped, with a warning.
        Inference ignores directions, and the planner keeps to them: see `one_way`.
    tasks
        Rows of (start, goal) or (start, goal, count).
    rewards
        Rows of (state, reward) or (state, reward, time), any number per state.
    hidden
        Pairs of states that are not known to be joined or not.
    features
        What states look like: a DataFrame by state, rows of (state, value, …), or a mapping from
        a state to a value or to {feature: value}. Floats are measurements, and words or codes are
        categories. Other whole numbers need a name that ends in ":number" or ":category". None and
        NaN are missing.
    walks
        Lists of states that were visited in turn. A hidden pair that was walked becomes an edge.
    reward_span
        (low, high): the range that the models' reward priors are scaled to. By default it runs
        from the lowest reward or 0 to the highest or 0. One that is given is kept by `replace`.

    Attributes
    ----------
    pairs : int array (pairs, 2)
        Positions in `nodes` of the edges, then of the hidden pairs: all that can be a bridge.
    task_table : int array (rows, 3)
        Start, goal and count of each distinct task. It is padded with zero counts, so that
        participants with up to 1,024 distinct tasks share compiled code.
    reward_counts : int array (states,)
    reward_summary : float array (states, 2)
        Each state's mean reward, and the sum of squared deviations from it.
    reward_span : float array (2,)

    Examples
    --------
    >>> World(nx.path_graph("abc"), tasks=[("a", "c")])
    World(3 states, 2 edges, 1 task)
    """

    pairs: Any
    task_table: Any
    reward_counts: Any
    reward_summary: Any
    reward_span: Any
    _fixed_span: tuple[float, float] | None = None
    # If any reward has a time: all their values, and each one's (position of the state, time).
    # The second is static, so worlds share compiled code when only the values differ.
    _timed_values: Any = np.empty(0)
    _occasions: tuple[tuple[int, float | None], ...] = ()
    # If there are walks, (states, 2): how many start at each state, and how many steps leave it.
    _walk_counts: Any = np.empty((0, 2))
    _walks: tuple[tuple[State, ...], ...] = ()
    _walked: tuple[Pair, ...] = ()  # the edges that only the walks revealed

    def __init__(
        self,
        graph: nx.Graph,
        tasks: Iterable[Sequence[Any]] = (),
        rewards: Iterable[Sequence[Any]] | Mapping[Any, float] = (),
        hidden: Iterable[Pair] = (),
        *,
        features: Any = None,
        walks: Iterable[Iterable[State]] = (),
        reward_span: Sequence[float] | None = None,
    ) -> None:
        self._fixed_span = _check_span(reward_span)
        topology = Topology(graph, hidden)
        topology = topology if features is None else topology.with_features(features)
        self._fill(topology, tasks, rewards, walks)

    @classmethod
    def from_walks(
        cls, walks: Iterable[Iterable[State]], states: Iterable[State] | None = None
    ) -> World:
        """A world known only by walks: every pair that was not walked is hidden.

        `states` are by default those that were visited, and at most 500.

        Examples
        --------
        >>> World.from_walks([[1, 2, 3, 2]], states=[1, 2, 3, 4])
        World(4 states, 2 edges, 4 hidden pairs, 1 walk)
        """
        paths = as_paths(walks)
        states = chain.from_iterable(paths) if states is None else states
        if not isinstance(states, Iterable) or not all(map(may_be_state, states := list(states))):
            raise InputError(f"Give the states themselves, such as range(10), not {states!r}.")
        graph = nx.empty_graph(states)
        require_count(
            "With no pair seen, the number of states", len(graph), 1, MAX_UNOBSERVED_STATES
        )
        return cls(graph, hidden=combinations(graph, 2), walks=paths)

    @classmethod
    def unobserved(cls, num_states: int, *, num_tasks: int = 10) -> World:
        """A blank world whose edges, tasks and rewards `numpyro.infer.Predictive` generates."""
        num_states = require_count("num_states", num_states, most=MAX_UNOBSERVED_STATES)
        num_tasks = require_count("num_tasks", num_tasks, least=0, most=1_000_000)
        world = cls(nx.empty_graph(num_states), hidden=combinations(range(num_states), 2))
        world.task_table = np.tile(np.array([0, 0, 1], dtype=np.int32), (num_tasks, 1))
        world.reward_counts = np.ones(num_states, dtype=np.int32)
        world._is_observed = False
        return world

    def observe(self, draw: Mapping[str, Any]) -> World:
        """The world that one draw of `Predictive` on this unobserved world describes."""
        present = np.asarray(draw["edges"], dtype=bool)
        if self.is_observed or present.ndim != 1:
            raise InputError("observe() takes one draw made from World.unobserved(n).")
        graph = nx.empty_graph(self.num_states)
        graph.add_edges_from(self.pairs[present].tolist())
        rewards = np.asarray(draw["rewards"])[:, 0].tolist() if "rewards" in draw else []
        tasks = np.asarray(draw.get("tasks", [])).tolist()
        return World(graph, tasks, enumerate(rewards), reward_span=self.reward_span)

    def replace(
        self,
        *,
        tasks: Iterable[Sequence[Any]] | None = None,
        rewards: Iterable[Sequence[Any]] | Mapping[Any, float] | None = None,
        hidden: Iterable[Pair] | None = None,
        features: Any = None,
        walks: Iterable[Iterable[State]] | None = None,
        reward_span: Sequence[float] | None = None,
    ) -> World:
        """The same graph with other data. Whatever is not given is kept.

        With other `walks`, the edges that only the old ones revealed are hidden again.
        """
        topology = self._topology if hidden is None else self._topology.with_hidden(hidden)
        topology = topology if features is None else topology.with_features(features)
        world = object.__new__(World)
        world._fixed_span = _check_span(reward_span) or self._fixed_span
        if walks is None:
            world._walked = self._walked
        elif self._walked:
            topology = topology.hiding(self._walked)
        world._fill(
            topology,
            self.tasks if tasks is None else tasks,
            self._reward_rows() if rewards is None else rewards,
            self._walks if walks is None else walks,
        )
        return world

    def expecting(self, rewards: Iterable[float] = ()) -> World:
        """This world with its span fixed, to cover its own rewards and these values to come.

        A learner's priors must not move while it learns. A span that is already fixed stays.
        """
        world = copy(self)
        values = chain((value for _, value in self.rewards), rewards)
        world._fixed_span = self._fixed_span or span_of(values)
        world.reward_span = np.array(world._fixed_span)
        return world

    def _revealing(self, outcomes: Mapping[Pair, bool]) -> World:
        """The world in which each of these pairs was seen to be an edge, or not."""
        world = copy(self)
        world._topology = self._topology.revealing(outcomes)
        world.pairs, seen = world._topology.pairs, set(map(frozenset, outcomes))
        world._walked = tuple(pair for pair in self._walked if frozenset(pair) not in seen)
        return world

    @property
    def graph(self) -> nx.Graph:
        """The seen edges, as a frozen simple graph with the attributes that it came with."""
        return self._topology.graph

    @property
    def nodes(self) -> tuple[State, ...]:
        """The states, in the order that every array follows."""
        return self._topology.nodes

    @property
    def names(self) -> tuple[str, ...]:
        """The states as distinct strings, for JSON and files."""
        return self._topology.names

    @property
    def edges(self) -> tuple[Pair, ...]:
        """The seen edges, in the order of `pairs`."""
        return self._topology.edges

    @property
    def hidden(self) -> tuple[Pair, ...]:
        """The hidden pairs, in the order of `pairs`."""
        return self._topology.hidden

    @property
    def walks(self) -> tuple[tuple[State, ...], ...]:
        """The states of each walk, in turn."""
        if self._rewards is None:
            raise InputError("Inside JAX a world's walks are read only by `distributions.Walks`.")
        return self._walks

    @property
    def has_walks(self) -> bool:
        """Unlike `walks`, this can be read inside JAX."""
        return len(self._walk_counts) > 0

    @property
    def features(self) -> pd.DataFrame:
        """A row for each state, and a column of categories or of floats for each feature."""
        return as_frame(self._topology.features, self._topology.state_index())

    @property
    def one_way(self) -> tuple[Pair, ...]:
        """The (source, target) arcs that a directed graph had in one direction only."""
        return self._topology.one_way

    @property
    def num_states(self) -> int:
        """N, the number of states."""
        return len(self.nodes)

    @property
    def is_observed(self) -> bool:
        """False for `World.unobserved`, whose edges, tasks and rewards a model generates."""
        return self._is_observed

    @property
    def tasks(self) -> list[tuple[State, State, int]]:
        """The distinct tasks, as (start, goal, count)."""
        table = np.asarray(self.task_table)
        rows = table[table[:, 2] > 0].tolist() if self.is_observed else []
        kind: Any = FadedCount if table.dtype.kind == "f" else int
        return [(self.nodes[int(a)], self.nodes[int(b)], kind(count)) for a, b, count in rows]

    @property
    def rewards(self) -> tuple[tuple[State, float], ...]:
        """The rewards as (state, value), in the order given."""
        if self._rewards is None:
            raise InputError("Inside JAX a world has only `reward_counts` and `reward_summary`.")
        return self._rewards

    @property
    def reward_times(self) -> tuple[float | None, ...] | None:
        """The time of each of `rewards`, with None for one that has none; None if none has."""
        return tuple(time for _, time in self._occasions) or None

    def _reward_rows(self) -> list[tuple[Any, ...]]:
        """The rewards with their times, as the constructor takes them."""
        if self.reward_times is None:
            return list(self.rewards)
        return [(*row, time) for row, time in zip(self.rewards, self.reward_times, strict=True)]

    def index(self, state: State) -> int:
        """The position of `state` in `nodes`, and so in `cluster` and `mu`."""
        return self._topology.index(state)

    def observed(self, site: str) -> Any:
        """What a model passes as `obs` for "edges", "tasks" or "rewards"; None if unobserved."""
        if not self.is_observed:
            return None
        if site == "edges":
            return np.arange(len(self.pairs)) < len(self.edges)
        return {"tasks": self.task_table, "rewards": self.reward_summary}[site]

    def __repr__(self) -> str:
        counts = {"state": self.num_states, "edge": len(self.edges)}
        counts["hidden pair"] = len(self.hidden)
        counts["feature"] = len(self._topology.features)
        if self._rewards is not None:
            counts |= {"task": sum(row[2] for row in self.tasks), "reward": len(self._rewards)}
        counts["walk"] = len(self._walks)
        parts = [counted(n, noun) for noun, n in counts.items() if n]
        return f"World({', '.join(parts)})"

    def tree_flatten(self) -> tuple[list[Any], tuple[Any, ...]]:
        static = self._topology, self._is_observed, self._occasions
        return [getattr(self, name) for name in _ARRAYS], static

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], arrays: Sequence[Any]) -> World:
        world = object.__new__(cls)
        world._topology, world._is_observed, world._occasions = static
        world._rewards = None
        vars(world).update(zip(_ARRAYS, arrays, strict=True))
        return world

    def _fill(self, topology: Topology, tasks: Any, rewards: Any, walks: Any) -> None:
        if paths := as_paths(walks):
            walked, self._walks, self._walk_counts = follow_walks(topology, paths)
            topology = topology.revealing(dict.fromkeys(walked, True)) if walked else topology
            self._walked += walked
        self._topology, self._is_observed = topology, True
        self.pairs = topology.pairs
        self.task_table = _count_tasks(topology, _rows(tasks))
        states, values, times = _check_rewards(topology, _rows(rewards))
        if any(time is not None for time in times):
            self._timed_values = values
            self._occasions = tuple(zip(states.tolist(), times, strict=True))
        self._rewards: tuple[tuple[State, float], ...] | None = tuple(
            (topology.nodes[state], value)
            for state, value in zip(states.tolist(), values.tolist(), strict=True)
        )
        size = len(topology.nodes)
        self.reward_counts = np.bincount(states, minlength=size).astype(np.int32)
        means = np.bincount(states, values, size) / np.maximum(self.reward_counts, 1)
        scatter = np.bincount(states, (values - means[states]) ** 2, size)
        self.reward_summary = np.stack([means, scatter], axis=1)
        self.reward_span = np.array(self._fixed_span or span_of(values))


def as_world(world: World | nx.Graph) -> World:
    return world if isinstance(world, World) else World(world)


def span_of(rewards: Iterable[float]) -> tuple[float, float]:
    """From the lowest reward or 0 to the highest or 0; the paper's if there are only zeros."""
    values = np.fromiter(chain([0.0], rewards), float)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if low < high else PAPER_REWARD_SPAN


def _check_span(span: Any) -> tuple[float, float] | None:
    if span is None:
        return None
    if np.shape(span) == (2,):
        low, high = (_finite(end, "An end of reward_span") for end in span)
        if low < high:
            return low, high
    raise InputError(f"reward_span is {span!r}; give a low and a higher number, such as (0, 30).")


def _rows(table: Any) -> Iterable[Any]:
    if isinstance(table, Mapping):
        return table.items()
    return table.itertuples(index=False) if hasattr(table, "itertuples") else table


def _count_tasks(topology: Topology, tasks: Iterable[Any]) -> NDArray[Any]:
    counts: Any = Counter()
    for number, task in enumerate(tasks, start=1):
        if isinstance(task, str) or not hasattr(task, "__len__") or len(task) not in (2, 3):
            raise InputError(f"Task {number} is {task!r}; give a start, a goal and maybe a count.")
        start = topology.index(task[0], f"Task {number}: start")
        goal = topology.index(task[1], f"Task {number}: goal")
        repeats = task[2] if len(task) == 3 else 1
        if isinstance(repeats, float | np.floating) and repeats.is_integer():
            repeats = int(repeats)
        if not isinstance(repeats, FadedCount):
            repeats = require_count(f"The count of task {number}", repeats, 0)
        counts[start, goal] += repeats
    total = counts.total()
    require_count("The number of tasks", math.ceil(total), least=0, most=MAX_TASKS)
    rows = sorted((start, goal, count) for (start, goal), count in counts.items() if count)
    capacity = max(_TASK_ROWS, 1 << (len(rows) - 1).bit_length())
    kind = np.float64 if isinstance(total, float) else np.int32
    table = np.zeros((min(capacity, len(topology.nodes) ** 2), 3), kind)
    table[: len(rows)] = np.reshape(rows, (-1, 3))
    return table


def _check_rewards(
    topology: Topology, rewards: Iterable[Any]
) -> tuple[NDArray[np.int64], NDArray[np.float64], list[float | None]]:
    states, values, times = [], [], []
    for number, row in enumerate(rewards, start=1):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) not in (2, 3):
            raise InputError(f"Reward {number} is {row!r}; give a state, a value and maybe a time.")
        states.append(topology.index(row[0], f"Reward {number}: state"))
        values.append(_finite(row[1], f"Reward {number}"))
        time = row[2] if len(row) == 3 else None
        times.append(None if time is None else _finite(time, f"The time of reward {number}"))
    return np.array(states, dtype=np.int64), np.array(values, dtype=np.float64), times


def _finite(value: Any, what: str) -> float:
    if not isinstance(value, Real) or not math.fabs(value) < 1e100:
        raise InputError(f"{what} is {value!r}; give a finite number.")
    return float(value)
