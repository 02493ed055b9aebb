"""What a hierarchy saves a planner, and what it costs, beside flat search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning.hierarchy import Hierarchy, stack_of
from hierarchy_ppl.planning.levels import Level, Rules
from hierarchy_ppl.planning.planner import NoRouteError, Seed, draw_plan, generator
from hierarchy_ppl.planning.search import Search
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

_FEWEST_PLANS, _MOST_PLANS = 100, 2_000
_WORK = 10_000_000  # plans times states: some seconds of flat search


@runtime_checkable
class Estimated(Protocol):
    """A `Posterior`."""

    def point_estimate(self) -> Hierarchy: ...


@dataclass(frozen=True)
class Evaluation:
    """Means over tasks, for plans on a hierarchy and by flat search.

    Attributes
    ----------
    effort, flat_effort
        The states and clusters that a plan expands.
    cost, flat_cost
        The moves of a route, or its sum of the `cost` attribute. Flat search finds the least.
    detour
        `cost / flat_cost - 1`, so 0.1 means that the routes are a tenth longer than they need be.
    effort_error, detour_error
        Standard errors, from the sample of tasks and the planner's random choices.
    plans
        How many plans were made of each kind.
    unreachable
        The share of the tasks that have no route. They are left out of the means.
    """

    effort: float
    flat_effort: float
    cost: float
    flat_cost: float
    detour: float
    effort_error: float
    detour_error: float
    plans: int
    unreachable: float

    def __str__(self) -> str:
        text = (
            f"Effort {self.effort:,.1f} ± {self.effort_error:,.1f} (flat search: "
            f"{self.flat_effort:,.1f}) and detour {self.detour:.1%} ± {self.detour_error:.1%}, "
            f"over {self.plans:,} plans."
        )
        if self.unreachable:
            text += f" That leaves out the {self.unreachable:.1%} of tasks that have no route."
        return text


def evaluate(
    hierarchy_or_posterior: Hierarchy | Estimated,
    tasks: Iterable[Sequence[Any]] | None = None,
    *,
    plans: int | None = None,
    seed: Seed = 0,
    cost: str | None = None,
    one_way: bool = True,
    sampled_links: bool = False,
    best_bridge: bool = False,
) -> Evaluation:
    """The mean effort and detour of `plan`, beside flat search.

    Parameters
    ----------
    hierarchy_or_posterior
        A posterior stands for its `point_estimate()`.
    tasks
        Rows of (start, goal) or (start, goal, count). By default they are the world's own, or every
        two states if it has none.
    plans
        How many to make, spread over the tasks by their counts. By default 2,000, and fewer past
        5,000 states.
    seed, cost, one_way, sampled_links, best_bridge
        As for `plan`. One seed gives every hierarchy of a world the same tasks.

    Examples
    --------
    >>> import networkx as nx
    >>> ring = Hierarchy(nx.cycle_graph(8), [{0, 1}, {2}, {3}, {4, 5, 6, 7}])
    >>> print(evaluate(ring, [(1, 4)]))
    Effort 9.0 ± 0.0 (flat search: 6.0) and detour 66.7% ± 0.0%, over 2,000 plans.
    """
    given = hierarchy_or_posterior
    hierarchy = given.point_estimate() if isinstance(given, Estimated) else given
    stack = stack_of(hierarchy, Rules(cost, one_way, sampled_links, best_bridge))
    world, rng = hierarchy.world, generator(seed)
    plans = usual_plans(world) if plans is None else require_count("plans", plans, 2)
    rows = []
    for start, goal in _spread(world, tasks, plans, rng).tolist():
        ends = world.nodes[start], world.nodes[goal]
        expanded, shortest = _flat_search(stack.flat, *ends)
        if shortest < inf:
            found = draw_plan(stack, *ends, rng)
            rows.append((found.expanded, expanded, found.cost, shortest))
    if len(rows) < 2:
        raise NoRouteError("Too few of the tasks have a route. Give tasks that have one.")
    effort, flat_effort, length, least = np.array(rows).T
    ratio = length.sum() / least.sum() if least.any() else 1.0
    residuals = (length - ratio * least) / (least.mean() or 1)
    return Evaluation(
        effort=float(effort.mean()),
        flat_effort=float(flat_effort.mean()),
        cost=float(length.mean()),
        flat_cost=float(least.mean()),
        detour=max(float(ratio - 1), 0.0),  # equal costs can differ by rounding
        effort_error=float(effort.std(ddof=1) / np.sqrt(len(rows))),
        detour_error=float(residuals.std(ddof=1) / np.sqrt(len(rows))),
        plans=len(rows),
        unreachable=1 - len(rows) / plans,
    )


def usual_plans(world: World) -> int:
    return min(max(_WORK // world.num_states, _FEWEST_PLANS), _MOST_PLANS)


def _flat_search(level: Level, start: State, goal: State) -> tuple[int, float]:
    """Its effort and cost. It is most of the work, and the same for every hierarchy of a world."""
    if (start, goal) not in level.searched:
        search = Search(level.into, {goal: 0.0}, None)
        least = search.distance(start)
        level.searched[start, goal] = search.expanded * (start != goal), least
    return level.searched[start, goal]


def _spread(
    world: World, tasks: Iterable[Sequence[Any]] | None, plans: int, rng: np.random.Generator
) -> NDArray[Any]:
    """The positions of each plan's start and goal. Each task gets its share, to within one plan."""
    table = np.asarray((world if tasks is None else world.replace(tasks=tasks)).task_table)
    size, marks = world.num_states, (np.arange(plans) + rng.random()) / plans
    if table[:, 2].any():
        totals = np.cumsum(table[:, 2])
        return table[np.searchsorted(totals, marks * totals[-1], "right"), :2].astype(int)
    if tasks is not None:
        raise InputError("tasks is empty. Give at least one, or None for every two states.")
    starts = (marks * size).astype(int)
    return np.column_stack([starts, (starts + rng.integers(1, max(size, 2), plans)) % size])
