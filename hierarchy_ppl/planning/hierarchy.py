"""One hierarchy over a world: clusters of states, bridges, and clusters of clusters."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from types import MappingProxyType
from typing import Any

import networkx as nx

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning.levels import Rules, Stack, build_stack, check_cost
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World, as_world

MAX_LEVELS = 32


class Hierarchy:
    """A partition of a world's states into clusters, to plan on.

    Parameters
    ----------
    world
        A `World` or a networkx graph. Share one `World` between hierarchies, so that the graph is
        indexed once.
    partition
        A mapping from each state to any cluster label. Labels in the order of `world.nodes`, or a
        list of sets of states, do as well.
    bridges
        Pairs of states that join two clusters. A hidden pair says that its clusters are linked,
        but cannot be walked.
    upper
        Coarser partitions of the states, finest first, each a union of the clusters below.

    Examples
    --------
    >>> Hierarchy(nx.path_graph("abcd"), {"a": 0, "b": 0, "c": 1, "d": 1}, bridges=[("b", "c")])
    Hierarchy(4 states in 2 clusters, 1 bridge: {'a', 'b'} {'c', 'd'})
    """

    sampled_links = False  # whether the learner who holds it plans on its bridges alone

    def __init__(
        self,
        world: World | nx.Graph,
        partition: Mapping[Any, Any] | Iterable[Any],
        *,
        bridges: Iterable[Sequence[Any]] = (),
        upper: Iterable[Mapping[Any, Any] | Iterable[Any]] = (),
    ) -> None:
        self._world = as_world(world)
        if isinstance(upper, Mapping):
            raise InputError("upper is a list of partitions, finest first; write upper=[mapping].")
        self._labels = [_label_states(self._world, partition, "The partition")]
        self._parents = self._labels[:]
        for number, coarser in enumerate(upper, start=1):
            require_count("The number of levels", number + 2, most=MAX_LEVELS)
            name = f"Upper level {number}"
            self._labels.append(_label_states(self._world, coarser, name))
            self._parents.append(_nest(self._labels[-2], self._labels[-1], name))
        self._bridges = _check_bridges(self._world, self._labels[0], bridges)
        self._stacks: dict[Rules, Stack] = {}

    @classmethod
    def flat(cls, world: World | nx.Graph) -> Hierarchy:
        """One cluster of every state, on which the planner is a shortest-path search."""
        world = as_world(world)
        return cls(world, dict.fromkeys(world.nodes, 0))

    @property
    def world(self) -> World:
        """The world that the hierarchy divides."""
        return self._world

    @property
    def partition(self) -> Mapping[State, Hashable]:
        """Each state's cluster label, in the order of `world.nodes`."""
        return MappingProxyType(self._labels[0])

    @cached_property
    def clusters(self) -> tuple[frozenset[State], ...]:
        """The states of each cluster, ordered by each cluster's first state."""
        return tuple(map(frozenset, self._members()))

    @property
    def bridges(self) -> tuple[Pair, ...]:
        """The bridges that were given, hidden pairs included."""
        return self._bridges

    @property
    def upper(self) -> tuple[Mapping[State, Hashable], ...]:
        """Each state's label at every level above the clusters, finest first."""
        return tuple(map(MappingProxyType, self._labels[1:]))

    @property
    def levels(self) -> int:
        """L: 2 for states and clusters, and one more for each upper level."""
        return len(self._labels) + 1

    def __repr__(self) -> str:
        counts = [counted(len(set(labels.values())), "cluster") for labels in self._labels]
        text = " in ".join([counted(self._world.num_states, "state"), *counts])
        if self._bridges:
            text += f", {counted(len(self._bridges), 'bridge')}"
        if self._world.num_states <= 30:
            text += ": " + " ".join(f"{{{repr(states)[1:-1]}}}" for states in self._members())
        return f"Hierarchy({text})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stacks": {}}

    def _members(self) -> list[list[State]]:
        members: dict[Hashable, list[State]] = {}
        for state, label in self._labels[0].items():
            members.setdefault(label, []).append(state)
        return list(members.values())


def stack_of(hierarchy: Hierarchy, rules: Rules) -> Stack:
    """The graphs that the planner searches, built on first use."""
    if not isinstance(hierarchy, Hierarchy):
        raise InputError(
            f"Planning needs a Hierarchy, not a {type(hierarchy).__name__}. "
            "Use posterior.sample(), or Hierarchy(world, partition)."
        )
    check_cost(rules.cost)
    stack = hierarchy._stacks.get(rules)
    if stack is None:
        stack = build_stack(hierarchy.world, hierarchy._parents, hierarchy.bridges, rules)
        hierarchy._stacks[rules] = stack
    return stack


def _label_states(world: World, partition: Any, name: str) -> dict[State, Hashable]:
    given = _as_mapping(world, partition, name)
    try:
        labels = {state: given[state] for state in world.nodes}
    except KeyError as error:
        raise InputError(
            f"{name} gives state {error.args[0]!r} no cluster. Label every state of the graph."
        ) from None
    if len(given) > len(labels):
        stranger = next(state for state in given if state not in labels)
        raise InputError(f"{name} names {stranger!r}, which is not in the graph. Remove it.")
    try:
        blank = [label for label in set(labels.values()) if label is None or label != label]
    except TypeError:
        raise InputError(f"{name} needs a number or a string as each cluster label.") from None
    if blank:
        raise InputError(f"{name} has {blank[0]!r} as a label. Give every state a cluster.")
    return labels


def _as_mapping(world: World, partition: Any, name: str) -> Mapping[Any, Any]:
    if isinstance(partition, Mapping):
        return partition
    if hasattr(partition, "to_dict"):
        return dict(partition.to_dict())
    if not isinstance(partition, Iterable):
        raise InputError(f"{name} must map each state to a cluster, not be {partition!r}.")
    entries = partition.tolist() if hasattr(partition, "tolist") else list(partition)
    if entries and all(isinstance(entry, Set | list) for entry in entries):
        labels: dict[State, int] = {}
        for label, states in enumerate(entries):
            for state in states:
                if labels.setdefault(state, label) != label:
                    raise InputError(f"{name} puts state {state!r} in two clusters.")
        return labels
    if len(entries) != world.num_states:
        raise InputError(f"{name} has {len(entries):,} labels for {world.num_states:,} states.")
    return dict(zip(world.nodes, entries, strict=True))


def _nest(
    finer: dict[State, Hashable], coarser: dict[State, Hashable], name: str
) -> dict[Hashable, Hashable]:
    parents: dict[Hashable, Hashable] = {}
    for state, label in finer.items():
        if parents.setdefault(label, coarser[state]) != coarser[state]:
            raise InputError(
                f"{name} splits cluster {label!r} of the level below, at state {state!r}. "
                "Each level must join whole clusters."
            )
    return parents


def _check_bridges(
    world: World, labels: dict[State, Hashable], bridges: Iterable[Sequence[Any]]
) -> tuple[Pair, ...]:
    kept: dict[frozenset[State], Pair] = {}
    hidden: set[frozenset[State]] = set()
    for pair in bridges:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"Bridge {pair!r} must be a pair of states.")
        first, second = (world.nodes[world.index(state)] for state in pair)
        ends = frozenset((first, second))
        if labels[first] == labels[second]:
            raise InputError(f"Bridge {(first, second)!r} lies inside one cluster; remove it.")
        if not world.graph.has_edge(first, second):
            hidden = hidden or set(map(frozenset, world.hidden))
            if ends not in hidden:
                raise InputError(f"Bridge {(first, second)!r} is not an edge or a hidden pair.")
        kept.setdefault(ends, (first, second))
    return tuple(kept.values())
