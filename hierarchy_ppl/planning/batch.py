"""The planner's first move on many hierarchies at once, which are given as arrays of labels."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from weakref import WeakKeyDictionary

import networkx as nx
import numpy as np

from hierarchy_ppl.planning.compiled_steps import ArcList, Array, arriving_steps
from hierarchy_ppl.planning.hierarchy import Hierarchy
from hierarchy_ppl.planning.levels import USUAL_RULES, Rules, check_cost, keeps_to_arcs, state_level
from hierarchy_ppl.planning.probabilities import (
    ROUNDING,
    fallback_probability,
    first_step_probabilities,
)
from hierarchy_ppl.worlds.topology import DEARER_ARCS, State
from hierarchy_ppl.worlds.world import World

_ARCS_AT_ONCE = 1_000_000
_ARCS: WeakKeyDictionary[nx.Graph, dict[tuple[str | None, bool], tuple[ArcList, Array]]] = (
    WeakKeyDictionary()
)
_KEPT_STATES = 100_000  # summed over the hierarchies that stay indexed


def first_step_table(
    world: World,
    levels: Array,
    start: State,
    goal: State,
    *,
    bridges: Array | None = None,
    rules: Rules = USUAL_RULES,
) -> Array:
    """`first_step_probabilities` as (hierarchies, neighbours in the order of `world.graph[start]`).

    `levels` holds cluster labels, as (hierarchies, states) or (hierarchies, levels, states).
    `bridges` is a mask of shape (hierarchies, `world.pairs`).

    Examples
    --------
    >>> levels = np.array([[0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 0]])
    >>> first_step_table(World(nx.cycle_graph(6)), levels, 0, 3).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """
    levels = _numbered(levels)
    options = list(world.graph[world.nodes[world.index(start)]])
    if world.index(start) == world.index(goal):
        return np.zeros((len(levels), len(options)))

    def by_definition(hierarchy: Hierarchy) -> list[float]:
        steps = first_step_probabilities(hierarchy, start, goal, **rules._asdict())
        return [steps.get(option, 0.0) for option in options]

    table, fallback = _arriving(world, levels, start, goal, bridges, rules)
    if (falls := fallback > ROUNDING).any():
        table[falls] += np.outer(fallback[falls], by_definition(Hierarchy.flat(world)))
    for row in np.flatnonzero(np.isnan(fallback)).tolist():
        table[row] = by_definition(hierarchy_at(world, levels, bridges, row))
    return table


def fallback_table(
    world: World, levels: Array, start: State, goal: State, bridges: Array | None, rules: Rules
) -> Array:
    """`fallback_probability` for each hierarchy, given as for `first_step_table`."""
    levels = _numbered(levels)
    fallback = _arriving(world, levels, start, goal, bridges, rules)[1]
    for row in np.flatnonzero(np.isnan(fallback)).tolist():
        hierarchy = hierarchy_at(world, levels, bridges, row)
        fallback[row] = fallback_probability(hierarchy, start, goal, rules)
    return fallback * (fallback > ROUNDING)


def rules_for(bridges: Array | None) -> Rules:
    """A learner's hierarchies come with bridges only if it plans on its sampled links."""
    return Rules(sampled_links=bridges is not None)


def mean_first_steps(
    world: World,
    levels: Array,
    weights: Array,
    start: State,
    goal: State,
    *,
    bridges: Array | None = None,
    rules: Rules = USUAL_RULES,
) -> dict[State, float]:
    """The weighted mean of `first_step_table`, for each neighbour of `start`."""
    table = first_step_table(world, levels, start, goal, bridges=bridges, rules=rules)
    options = world.graph[world.nodes[world.index(start)]]
    return dict(zip(options, (weights @ table / weights.sum()).tolist(), strict=True))


def as_hierarchy(
    world: World, labels: Array, upper: Iterable[Array] = (), bridges: Array | None = None
) -> Hierarchy:
    """`bridges` picks from `world.pairs`. A level that is one cluster pads a shallower draw."""
    nodes = world.nodes
    pairs = [] if bridges is None else np.asarray(world.pairs)[bridges].tolist()
    return Hierarchy(
        world,
        labels,
        bridges=[(nodes[first], nodes[second]) for first, second in pairs],
        upper=[level for level in upper if level.any()],
    )


def hierarchy_at(world: World, levels: Array, bridges: Array | None, row: int) -> Hierarchy:
    own = None if bridges is None else bridges[row]
    hierarchy = as_hierarchy(world, levels[row, 0], levels[row, 1:], own)
    hierarchy.sampled_links = bridges is not None
    return hierarchy


def kept_hierarchy(world: World, levels: bytes, bridges: bytes | None = None) -> Hierarchy:
    """From int32 labels and a mask. Recent ones are kept, with the planner's work on them."""
    return _kept_for(world)(levels, bridges)


@lru_cache(maxsize=4)
def _kept_for(world: World) -> Callable[[bytes, bytes | None], Hierarchy]:
    @lru_cache(_KEPT_STATES // world.num_states + 1)
    def build(levels: bytes, bridges: bytes | None) -> Hierarchy:
        labels = np.frombuffer(levels, np.int32).reshape(1, -1, world.num_states)
        masks = None if bridges is None else np.frombuffer(bridges, bool)[None]
        return hierarchy_at(world, labels, masks, 0)

    return build


def _arriving(
    world: World, levels: Array, start: State, goal: State, bridges: Array | None, rules: Rules
) -> tuple[Array, Array]:
    """The first moves of plans that arrive, and the chance of a fallback: NaN if not settled."""
    origin = world.index(start)
    column_of = {world.index(s): n for n, s in enumerate(world.graph[world.nodes[origin]])}
    table = np.zeros((len(levels), len(column_of)))
    if rules.best_bridge:
        return table, np.full(len(levels), np.nan)
    graph, pair_of = _arcs(world, rules)
    may_cross, has_several = np.ones((1, len(pair_of)), bool), np.zeros(len(levels), bool)
    if bridges is not None or rules.sampled_links:
        may_cross, has_several = _crossings(world, levels[:, 0], bridges, rules)
    is_uneven = rules.cost is not None and DEARER_ARCS in world.graph.graph
    is_directed = keeps_to_arcs(world, rules.one_way) or is_uneven
    reached = graph.targets[graph.offsets[origin] : graph.offsets[origin + 1]]
    table[:, [column_of[state] for state in reached.tolist()]] = arriving_steps(
        graph, is_directed, levels, may_cross, origin, world.index(goal)
    )
    return table, np.where(has_several, np.nan, 1 - table.sum(axis=1))


def _numbered(levels: Array) -> Array:
    """(hierarchies, levels, states), with labels that the compiled code can use as indices."""
    levels = levels[:, None] if levels.ndim == 2 else levels
    is_index = levels.dtype.kind in "iu" and levels.min(initial=0) >= 0
    if not is_index or levels.max(initial=0) >= levels.shape[-1]:
        levels = np.apply_along_axis(lambda row: np.unique(row, return_inverse=True)[1], -1, levels)
    return np.array(levels, np.int32, order="C")


def _arcs(world: World, rules: Rules) -> tuple[ArcList, Array]:
    """The arcs that can be walked, and each one's row in `world.pairs`."""
    check_cost(rules.cost)
    known = _ARCS.setdefault(world.graph, {})
    key = rules.cost, keeps_to_arcs(world, rules.one_way)
    if key not in known:
        edges = np.asarray(world.pairs, np.int64)[: len(world.edges)]
        sources, targets, costs = edges.ravel(), edges[:, ::-1].ravel(), np.ones(edges.size)
        if key != (None, False):
            out = state_level(world, *key).out
            costs[0::2] = [out[source].get(target, np.nan) for source, target in world.edges]
            costs[1::2] = [out[target].get(source, np.nan) for source, target in world.edges]
        arcs = np.flatnonzero(~np.isnan(costs))
        arcs = arcs[np.argsort(sources[arcs], kind="stable")]
        offsets = np.searchsorted(sources[arcs], np.arange(world.num_states + 1))
        known[key] = ArcList(offsets, sources[arcs], targets[arcs], costs[arcs]), arcs // 2
    return known[key]


def _crossings(
    world: World, labels: Array, bridges: Array | None, rules: Rules
) -> tuple[Array, Array]:
    """Which arcs may cross their link, and which hierarchies have a link with several bridges.

    A link is crossed by its bridge, or by any of its arcs if it has no bridge that can be walked.
    """
    (graph, pair_of), pairs, count = _arcs(world, rules), np.asarray(world.pairs), world.num_states
    may_cross = np.zeros((len(labels), len(pair_of)), bool)
    has_several = np.zeros(len(labels), bool)
    if bridges is None:
        return may_cross, has_several
    for rows in np.array_split(np.arange(len(labels)), may_cross.size // _ARCS_AT_ONCE + 1):
        own, given = labels[rows].astype(np.int64), bridges[rows]
        origins = (own + count * rows[:, None]) * count  # so that no two hierarchies share a link
        links, is_bridge = origins[:, graph.sources] + own[:, graph.targets], given[:, pair_of]
        bridged, times = np.unique(links[is_bridge], return_counts=True)
        has_several[bridged[times > 1] // count**2] = True
        may_cross[rows] = is_bridge | ~np.isin(links, bridged)
        if rules.sampled_links:
            may_cross[rows] &= np.isin(links, (origins[:, pairs] + own[:, pairs[:, ::-1]])[given])
    return may_cross, has_several
