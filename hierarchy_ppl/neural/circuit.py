"""A circuit of integrate-and-fire units, one for each state and cluster, that plans by a wave."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning import Hierarchy, NoRouteError, moves_of
from hierarchy_ppl.worlds.topology import State

MAX_UNITS = 5_000
MAX_TABLE_CELLS = 200_000_000
# A weaker synapse would take over a hundred steps to fire a unit, and counts as silent.
WEAKEST_SYNAPSE = 0.01
_THRESHOLD = 1 - 1e-9


class Unit(NamedTuple):
    """A state (level 0), a cluster (level 1) or an upper cluster, by its label.

    `rl` counts levels in the same way. `plot_hierarchy` and `Posterior.given` count clusters as 0.
    """

    level: int
    label: Hashable


@dataclass(frozen=True)
class Wave:
    """One wave of activity.

    Attributes
    ----------
    spikes
        Units by time steps, from 0: 1 where a unit fires, and 0 elsewhere.
    route
        The chain of units that carried the wave to the goal. `route[1]` is the next move.
    """

    spikes: pd.DataFrame
    route: list[Unit]


class Circuit:
    """The planning circuit of Tomov et al. (2020) for one hierarchy.

    Synapses of weight 1 follow the edges, the links between clusters, and membership. They go
    both ways, unless the edge or link is one-way.
    `synapses` replaces them with another table of the same units, as from `graded_synapses`.

    Examples
    --------
    >>> import networkx as nx
    >>> circuit = Circuit(Hierarchy(nx.path_graph(6), "aaabbb"))
    >>> [unit.label for unit in circuit.wave(0, 5).route]
    [0, 'a', 'b', 5]
    """

    def __init__(self, hierarchy: Hierarchy, synapses: pd.DataFrame | None = None) -> None:
        self._hierarchy = hierarchy
        self._units, lineage = list_units(hierarchy)
        self._index = unit_index(self._units)
        if synapses is None:
            self._weights = wire(hierarchy, lineage)
        else:
            self._weights = self._check_synapses(synapses)

    @property
    def hierarchy(self) -> Hierarchy:
        """The hierarchy that the circuit holds."""
        return self._hierarchy

    @property
    def units(self) -> tuple[Unit, ...]:
        """The states, then the clusters of each level, in the order of every table."""
        return self._units

    @property
    def synapses(self) -> pd.DataFrame:
        """The weight from each unit (row) to each unit (column)."""
        return pd.DataFrame(self._weights.copy(), self._index, self._index)

    def wave(self, start: State, goal: State) -> Wave:
        """Fire the start's unit, and let activity spread until the goal's unit fires."""
        source, target = map(self._hierarchy.world.index, (start, goal))
        volleys, route = spread(self._weights, source, [target], np.ones(len(self._units), bool))
        if not route:
            raise NoRouteError(f"No chain of synapses leads from {start!r} to {goal!r}.")
        spikes = blank_table(len(self._units), len(volleys))
        for step, volley in enumerate(volleys):
            spikes[volley, step] = 1
        table = pd.DataFrame(spikes, self._index, pd.RangeIndex(len(volleys), name="step"))
        return Wave(table, [self._units[unit] for unit in route])

    def __repr__(self) -> str:
        synapses = np.count_nonzero(self._weights)
        return f"Circuit({len(self._units):,} units, {synapses:,} synapses)"

    def _check_synapses(self, synapses: pd.DataFrame) -> NDArray[np.float64]:
        axes = synapses.axes if isinstance(synapses, pd.DataFrame) else [[]]
        if any(tuple(axis) != self._units for axis in axes):
            raise InputError("synapses must have the rows and columns of Circuit(...).synapses.")
        weights = as_weights(synapses, "synapses")
        return np.where(weights < WEAKEST_SYNAPSE, 0.0, weights)


def spread(
    weights: NDArray[np.float64], source: int, targets: Iterable[int], gate: NDArray[np.bool_]
) -> tuple[list[NDArray[np.intp]], list[int]]:
    """Run one wave among the units in `gate`: the units that fire at each step, and the route.

    A spike turns on a lasting current through each of the unit's synapses. A unit adds up its
    current, fires on reaching 1, and is then refractory. The route is empty if the wave dies out.
    """
    potential, current = np.zeros((2, len(weights)))
    fired_at = np.full(len(weights), np.inf)
    is_target = np.zeros(len(weights), bool)
    is_target[list(targets)] = True
    excitable = gate.copy()
    volleys = [np.array([source])]
    while True:
        volley = volleys[-1]
        fired_at[volley], excitable[volley] = len(volleys) - 1, False
        if is_target[volley].any():
            break
        current += weights[volley].sum(axis=0)
        if not current[excitable].any():
            return volleys, []
        potential += current
        volleys.append(np.flatnonzero(excitable & (potential >= _THRESHOLD)))
    route = [int(volley[is_target[volley]][0])]
    while route[-1] != source:
        charge = weights[:, route[-1]] * np.maximum(fired_at[route[-1]] - fired_at, 0)
        route.append(int(charge.argmax()))
    return volleys, route[::-1]


def list_units(hierarchy: Hierarchy) -> tuple[tuple[Unit, ...], NDArray[np.intp]]:
    """The units, and a (levels, states) table of the unit that each state belongs to."""
    if not isinstance(hierarchy, Hierarchy):
        raise InputError(f"A circuit needs a Hierarchy, not a {type(hierarchy).__name__}.")
    require_count("The number of units", hierarchy.world.num_states, most=MAX_UNITS)
    levels = [hierarchy.world.nodes, *(p.values() for p in (hierarchy.partition, *hierarchy.upper))]
    positions: dict[Unit, int] = {}
    lineage = [
        [positions.setdefault(Unit(level, label), len(positions)) for label in labels]
        for level, labels in enumerate(levels)
    ]
    require_count("The number of units", len(positions), most=MAX_UNITS)
    return tuple(positions), np.array(lineage)


def wire(hierarchy: Hierarchy, lineage: NDArray[np.intp]) -> NDArray[np.float64]:
    weights = np.zeros((lineage.max() + 1,) * 2)
    world = hierarchy.world
    arcs = [list(map(world.index, arc)) for arc in moves_of(world).to_directed(as_view=True).edges]
    sources, targets = np.array(arcs, int).reshape(-1, 2).T
    for units in lineage:
        weights[units[sources], units[targets]] = 1
    for members, clusters in pairwise(lineage):
        weights[members, clusters] = weights[clusters, members] = 1
    np.fill_diagonal(weights, 0)
    return weights


def unit_index(units: Iterable[Unit]) -> pd.MultiIndex:
    return pair_index(units, ["level", "unit"])


def pair_index(pairs: Iterable[tuple[int, Hashable]], names: list[str]) -> pd.MultiIndex:
    """An index of (number, label) pairs. Left to itself, pandas sorts labels and unpacks tuples."""
    numbers, labels = zip(*pairs, strict=True)
    codes, distinct = label_index(labels).factorize()
    return pd.MultiIndex([range(max(numbers) + 1), distinct], [numbers, codes], names=names)


def label_index(labels: Iterable[Hashable], name: str | None = None) -> pd.Index:
    """An index that leaves labels as they are, even tuples."""
    return pd.Index(list(labels), dtype=object, name=name, tupleize_cols=False)


def blank_table(rows: int, steps: int) -> NDArray[np.float64]:
    require_count("The number of cells in the table", rows * steps, most=MAX_TABLE_CELLS)
    return np.zeros((rows, steps))


def as_weights(values: object, name: str) -> NDArray[np.float64]:
    try:
        weights = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers between 0 and 1.") from None
    if not ((weights >= 0) & (weights <= 1 + 1e-6)).all():
        raise InputError(f"{name} must hold numbers between 0 and 1.")
    return np.minimum(weights, 1)
