"""What hippocampus, striatum and motor cortex do while the circuit carries out a task."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.neural.circuit import blank_table, list_units, spread, unit_index, wire
from hierarchy_ppl.planning import Hierarchy, NoRouteError
from hierarchy_ppl.worlds.topology import State

PLACE_ACTIVITY = 0.5
Volleys = list[NDArray[np.intp]]


@dataclass(frozen=True)
class Recording:
    """Simulated activity on one clock, whose steps count from 1.

    Attributes
    ----------
    hippocampus
        Units by steps: 0.5 for the current state, 1 for a unit in a planning wave, else 0.
    output
        The rows "striatum" (a chunk starts) and "motor" (a move) by steps, as 1 or 0.
    path
        The states that were visited.
    chunks
        The stretches of the path that each ran from one plan.
    """

    hippocampus: pd.DataFrame
    output: pd.DataFrame
    path: list[State]
    chunks: list[list[State]]


def navigate(hierarchy: Hierarchy, start: State, goal: State, *, move_steps: int = 5) -> Recording:
    """Go from `start` to `goal` by waves, one stretch at a time, and record the activity.

    Before each stretch a wave among the cluster units finds the next cluster, and a wave among one
    cluster's states finds the way to its door. Each move then takes `move_steps` steps.

    Examples
    --------
    >>> import networkx as nx
    >>> recording = navigate(Hierarchy(nx.path_graph(6), "aaabbb"), 0, 5)
    >>> recording.chunks
    [[0, 1, 2], [2, 3, 4, 5]]
    >>> recording.output.sum(axis="columns").to_dict()
    {'striatum': 2.0, 'motor': 5.0}
    """
    move_steps = require_count("move_steps", move_steps, least=2, most=10_000)
    units, lineage = list_units(hierarchy)
    source, target = map(hierarchy.world.index, (start, goal))
    plans = _plan_stretches(wire(hierarchy, lineage), lineage[1], source, target)
    if plans is None:
        raise NoRouteError(f"The graph has no route from {start!r} to {goal!r}.")
    length = 2 * move_steps + sum(len(wave) + move_steps * (len(way) - 1) for wave, way in plans)
    activity, output = blank_table(len(units), length), np.zeros((2, length))
    clock = move_steps
    activity[source, :clock] = PLACE_ACTIVITY
    for volleys, stretch in plans:
        for volley in volleys:
            activity[stretch[0], clock] = PLACE_ACTIVITY
            activity[volley, clock] = 1
            clock += 1
        output[0, clock + move_steps - 2] = 1
        for state in stretch[:-1]:
            activity[state, clock : clock + move_steps] = PLACE_ACTIVITY
            clock += move_steps
            output[1, clock - 1] = 1
    activity[target, clock:] = PLACE_ACTIVITY
    steps = pd.RangeIndex(1, length + 1, name="step")
    chunks = [[units[state].label for state in stretch] for _, stretch in plans]
    return Recording(
        pd.DataFrame(activity, unit_index(units), steps),
        pd.DataFrame(output, pd.Index(["striatum", "motor"], name="region"), steps),
        [units[source].label, *(state for chunk in chunks for state in chunk[1:])],
        chunks,
    )


def _plan_stretches(
    weights: NDArray[np.float64], cluster_of: NDArray[np.intp], state: int, goal: int
) -> list[tuple[Volleys, list[int]]] | None:
    """The waves before each stretch, and its states. None if the goal is out of reach."""
    positions = np.arange(len(weights))
    is_state, is_cluster = positions < len(cluster_of), np.isin(positions, cluster_of)

    def members(cluster: int) -> NDArray[np.bool_]:
        return is_state & (weights[cluster] > 0)

    def doors(cluster: int, beyond: int) -> NDArray[np.intp]:
        return np.flatnonzero(members(cluster) & weights[:, members(beyond)].any(axis=1))

    start, plans = state, []
    while state != goal:
        above, clusters = spread(weights, cluster_of[state], [cluster_of[goal]], is_cluster)
        if not clusters:
            return None
        exits = [*(doors(*link) for link in pairwise(clusters[:3])), np.array([goal])]
        # At a door, the stretch crosses the bridge and runs through the next cluster.
        leg = int(state in exits[0])
        below, stretch = spread(weights, state, exits[leg], members(clusters[leg]))
        if not stretch:
            flat, stretch = spread(weights, state, [goal], is_state)
            below += flat
        if not stretch:  # a one-way edge led to a dead end, or there is no route at all
            flat, stretch = spread(weights, start, [goal], is_state)
            return [(flat, stretch)] if stretch else None
        plans.append((above + below, stretch))
        state = stretch[-1]
    return plans
