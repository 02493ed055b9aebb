"""Synapses that change: Hebbian reassignment of states, and weights graded by uncertainty."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, product
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.neural.circuit import (
    as_weights,
    blank_table,
    label_index,
    list_units,
    pair_index,
    unit_index,
    wire,
)
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.worlds.world import World

NEIGHBOUR_ACTIVITY = 0.5


def hebbian_learning(
    hierarchy: Hierarchy, edges: Iterable[Sequence[Any]], *, rate: float = 0.2
) -> pd.DataFrame:
    """Show `edges` one at a time, and follow each state's synapses to the cluster units.

    An edge's ends are active at 1, and their known neighbours at 0.5. The cluster unit with the
    most input wins. Each synapse to it grows by `rate` times the state's activity, and each
    state's weights are then scaled to a total of 1.

    Returns
    -------
    pandas.DataFrame
        Weights, with a row for each (presentation, state) and a column for each cluster.
        Presentation 0 is the hierarchy as given. `idxmax(axis="columns")` is a state's cluster.

    Examples
    --------
    >>> graph = nx.Graph({1: [2], 3: []})
    >>> weights = hebbian_learning(Hierarchy(graph, {1: 4, 2: 4, 3: 5}), [(1, 3), (2, 3)] * 2)
    >>> weights.xs(3, level="state").idxmax(axis="columns").tolist()
    [5, 5, 5, 5, 4]
    """
    if not isinstance(rate, Real) or not 0 <= float(rate) < np.inf:
        raise InputError(f"rate must be a number of at least 0, not {rate!r}.")
    _, lineage = list_units(hierarchy)
    world = hierarchy.world
    shown = [_positions(world, edge) for edge in edges]
    weights = _membership(lineage)
    history = blank_table(len(shown) + 1, weights.size).reshape(-1, *weights.shape)
    history[0] = weights
    joined = nx.to_numpy_array(world.graph, weight=None).astype(bool)
    for presentation, ends in enumerate(shown, start=1):
        joined[ends, ends[::-1]] = True
        activity = NEIGHBOUR_ACTIVITY * joined[ends].any(axis=0)
        activity[ends] = 1
        drive = activity @ weights
        winners = np.isclose(drive, drive.max())
        weights += float(rate) * np.outer(activity, winners / winners.sum())
        weights /= weights.sum(axis=1, keepdims=True)
        history[presentation] = weights
    rows = pair_index(product(range(len(history)), world.nodes), ["presentation", "state"])
    columns = label_index(dict.fromkeys(hierarchy.partition.values()), "cluster")
    return pd.DataFrame(history.reshape(len(rows), -1), rows, columns)


def graded_synapses(
    hierarchy: Hierarchy,
    *,
    coclustering: ArrayLike | None = None,
    draws: ArrayLike | None = None,
    transitions: Mapping[Any, float] | None = None,
) -> pd.DataFrame:
    """The circuit's weights when membership is soft or transitions are uncertain.

    Parameters
    ----------
    hierarchy
        It names the cluster units. A posterior's point estimate is the usual choice.
    coclustering, draws
        One of a (states, states) co-clustering or (..., states) cluster labels, in the order of
        `world.nodes`. A state's weight to a cluster unit is in proportion to its mean co-clustering
        with the unit's other members, and its weights total 1.
    transitions
        The probability that each given pair of states is joined, which becomes its weight. Two
        clusters are joined with the chance that at least one pair between them is.

    Returns
    -------
    pandas.DataFrame
        Units by units, which `Circuit` takes as `synapses`.

    Examples
    --------
    >>> rooms = Hierarchy(nx.path_graph(5), "aaabb")
    >>> weights = graded_synapses(rooms, draws=[[0, 0, 0, 1, 1]] * 3 + [[0, 0, 1, 1, 1]])
    >>> weights.loc[(0, 2), 1].to_dict()
    {'a': 0.75, 'b': 0.25}
    """
    units, lineage = list_units(hierarchy)
    world, weights = hierarchy.world, wire(hierarchy, lineage)
    size = world.num_states
    if coclustering is not None and draws is not None:
        raise InputError("Give either coclustering or draws, not both.")
    if draws is not None:
        coclustering = _share_together(np.asarray(draws), size)
    if coclustering is not None:
        soft = _soft_membership(_check_coclustering(world, coclustering), _membership(lineage))
        clusters = slice(size, size + soft.shape[1])
        weights[:size, clusters], weights[clusters, :size] = soft, soft.T
    if transitions:
        chances = as_weights(list(transitions.values()), "transitions")
        for pair, chance in zip(transitions, chances, strict=True):
            ends = _positions(world, pair)
            weights[ends, ends[::-1]] = chance
        for source, target in world.one_way:
            weights[world.index(target), world.index(source)] = 0
        _grade_links(weights, lineage)
    return pd.DataFrame(weights, unit_index(units), unit_index(units))


def _positions(world: World, pair: Sequence[Any]) -> list[int]:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError(f"{pair!r} must be a pair of states.")
    ends = [world.index(state) for state in pair]
    if ends[0] == ends[1]:
        raise InputError(f"{pair!r} joins a state to itself; remove it.")
    return ends


def _membership(lineage: NDArray[np.intp]) -> NDArray[np.float64]:
    return (lineage[1][:, None] == np.unique(lineage[1])).astype(float)


def _share_together(draws: NDArray[Any], size: int) -> NDArray[np.float64]:
    if draws.shape[-1:] != (size,) or draws.size == 0:
        raise InputError(f"draws must have the shape (draws, {size}), not {draws.shape}.")
    together = np.zeros((size, size))
    for labels in draws.reshape(-1, size):
        together += labels[:, None] == labels
    return together * size / draws.size


def _check_coclustering(world: World, table: Any) -> NDArray[np.float64]:
    together = as_weights(table, "coclustering")
    if together.shape != (world.num_states,) * 2:
        raise InputError(f"coclustering must have {world.num_states} rows and columns.")
    if isinstance(table, pd.DataFrame) and any(
        tuple(axis) not in (world.nodes, world.names) for axis in table.axes
    ):
        raise InputError("coclustering must be labelled by the states, in the world's order.")
    return together


def _soft_membership(
    together: NDArray[np.float64], members: NDArray[np.float64]
) -> NDArray[np.float64]:
    np.fill_diagonal(together, 0)
    others = members.sum(axis=0) - members
    affinity = together @ members / np.maximum(others, 1)
    # A unit's only member has no one to compare with, and keeps what the other units leave.
    affinity += (others == 0) * np.maximum(1 - affinity.sum(axis=1, keepdims=True), 0)
    affinity += members * ~affinity.any(axis=1, keepdims=True)
    return affinity / affinity.sum(axis=1, keepdims=True)


def _grade_links(weights: NDArray[np.float64], lineage: NDArray[np.intp]) -> None:
    for fine, coarse in pairwise(lineage):
        members, first_states = np.unique(fine, return_index=True)
        clusters, parents = np.unique(coarse[first_states], return_inverse=True)
        absent = np.ones((len(clusters),) * 2)
        np.multiply.at(absent, np.ix_(parents, parents), 1 - weights[np.ix_(members, members)])
        np.fill_diagonal(absent, 1)
        weights[np.ix_(clusters, clusters)] = 1 - absent
