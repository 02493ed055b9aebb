"""Our reading of Solway's evidence for worlds in which a move can go astray."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.solway.graphs import Arcs, arcs_of, hop_counts
from hierarchy_ppl.solway.regions import exit_counts
from hierarchy_ppl.worlds.world import World

Outcomes = Mapping[tuple[Any, Any], Mapping[Any, float]]

MAX_STOCHASTIC_STATES = 200
_MAX_SWEEPS = 20_000


def stochastic_cost(
    world: World,
    regions: NDArray[np.int64],
    outcomes: float | Outcomes,
    edge_costs: NDArray[np.float64],
    is_task: NDArray[np.bool_],
) -> float:
    """Minus the log evidence, averaged over the rows of `edge_costs`."""
    arcs = arcs_of(world)
    landings = _landing_probabilities(world, arcs, outcomes)
    if not is_task.any():
        return 0.0
    options = exit_counts(arcs, regions)[regions]
    total = 0.0
    for costs in edge_costs:
        # Narrowed so that the noise along a whole path is worth less than one move.
        policies = _optimal_policies(arcs, landings, 1 + costs / (costs.max() * len(regions)) / 100)
        total += _policy_cost(
            arcs, landings.indptr, landings.indices, policies, regions, options, is_task
        )
    return total / len(edge_costs)


def _landing_probabilities(world: World, arcs: Arcs, outcomes: float | Outcomes) -> Any:
    """A sparse (arcs, states) matrix of where each move ends."""
    table = np.eye(world.num_states)[arcs.targets]
    if isinstance(outcomes, Mapping):
        for move, reached in outcomes.items():
            if not (isinstance(move, tuple) and len(move) == 2 and world.graph.has_edge(*move)):
                raise InputError(f"The outcomes list {move!r}, which is not a move along an edge.")
            source, target = map(world.index, move)
            row = np.zeros(world.num_states)
            row[[world.index(state) for state in reached]] = list(reached.values())
            if row.min() < 0 or not abs(row.sum() - 1) < 1e-6:
                raise InputError(f"The outcomes of {move!r} must be probabilities that sum to 1.")
            table[(arcs.sources == source) & (arcs.targets == target)] = row / row.sum()
    elif isinstance(outcomes, Real) and 0 <= outcomes < 1:
        adjacent = np.zeros((world.num_states, world.num_states))
        adjacent[arcs.sources, arcs.targets] = 1 / np.diff(arcs.offsets)[arcs.sources]
        table = (1 - outcomes) * table + outcomes * adjacent[arcs.sources]
    else:
        raise InputError(f"The chance of slipping must be from 0 to below 1, not {outcomes!r}.")
    return sparse.csr_array(table)


def _optimal_policies(arcs: Arcs, landings: Any, costs: NDArray[np.float64]) -> NDArray[np.int64]:
    """The arc to take from each state (row) for each goal (column), by value iteration."""
    values = hop_counts(arcs).astype(float)
    for _ in range(_MAX_SWEEPS):
        by_arc = costs[arcs.edges, None] + landings @ values
        lowest = np.minimum.reduceat(by_arc, arcs.offsets[:-1])
        previous, values = values, lowest * (1 - np.eye(len(lowest)))
        if np.all(np.abs(values - previous) <= 1e-14 * values):
            is_best = by_arc <= lowest[arcs.sources] * (1 + 1e-14)
            numbers = np.where(is_best, np.arange(len(by_arc))[:, None], len(by_arc))
            return np.minimum.reduceat(numbers, arcs.offsets[:-1])
    raise InputError(
        "With these outcomes some state is out of reach, or takes thousands of moves to reach. "
        "Make the moves more reliable."
    )


@compiled
def _policy_cost(
    arcs: Arcs,
    offsets: NDArray[np.int32],
    landings: NDArray[np.int32],
    policies: NDArray[np.int64],
    regions: NDArray[np.int64],
    options: NDArray[np.int64],
    is_task: NDArray[np.bool_],
) -> float:
    """Visit every (state, controller) that each task can reach, and charge for the choices."""
    size = len(regions)
    degrees = arcs.offsets[1:] - arcs.offsets[:-1]
    # A controller is an exit's option, or the root policy at an entrance or further in.
    entering, walking = size, size + 1
    last_task = np.full((size, size + 2), -1)
    cost = 0.0
    for task, (start, goal) in enumerate(np.argwhere(is_task)):
        last_task[start, entering] = task
        stack = [(start, entering)]
        while stack:
            state, controller = stack.pop()
            if controller == entering:
                way_out = _intended_exit(arcs, policies, regions, state, goal)
                controller = walking if way_out < 0 else way_out
                if way_out >= 0:
                    last_task[state, way_out] = task
            arc = policies[state, goal if controller == walking else controller]
            for reached in landings[offsets[arc] : offsets[arc + 1]]:
                taken_by = controller if regions[reached] == regions[state] else entering
                if reached != goal and last_task[reached, taken_by] != task:
                    last_task[reached, taken_by] = task
                    stack.append((np.int64(reached), taken_by))
        for state in range(size):
            if last_task[state, entering] == task:
                cost += np.log(degrees[state] + options[state])
            elif last_task[state, walking] == task:
                cost += np.log(degrees[state])
    for state, way_out in np.ndindex(size, size):
        cost += (last_task[state, way_out] >= 0) * np.log(degrees[state])
    return cost


@compiled
def _intended_exit(
    arcs: Arcs, policies: NDArray[np.int64], regions: NDArray[np.int64], start: int, goal: int
) -> int:
    """Where the policy would leave the start's region if nothing went astray, or -1."""
    state = start
    for _ in range(len(regions)):
        state = arcs.targets[policies[state, goal]]
        if regions[state] != regions[start]:
            return state
        if state == goal:
            break
    return -1
