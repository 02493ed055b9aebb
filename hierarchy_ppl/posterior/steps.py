"""The planner's first move, averaged over a posterior."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarchy_ppl import planning
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.posterior.hierarchies import as_hierarchy
from hierarchy_ppl.posterior.partitions import Array, distinct_rows, thin
from hierarchy_ppl.posterior.shortcut import Shortcut
from hierarchy_ppl.worlds.topology import State

if TYPE_CHECKING:
    from hierarchy_ppl.posterior.posterior import Posterior

_MOST_DRAWS, _FEWEST_DRAWS, _MOST_EXACT = 2_000, 30, 200_000
_WORK = 30_000_000  # states and edges, over all the hierarchies that are planned on
_NEGLIGIBLE = 1e-12
_SHORTCUT_FROM = 100  # states; below that, the planner itself is as quick


def first_steps(
    posterior: Posterior, start: State, goal: State, options: dict[str, Any]
) -> dict[State, float]:
    world, rules = posterior.world, Rules(**options)
    ends = world.index(start), world.index(goal)
    if ends[0] == ends[1]:
        return {}
    is_large = world.num_states >= _SHORTCUT_FROM and not rules.best_bridge
    shortcut = Shortcut(world, rules) if is_large else None
    chances: defaultdict[State, float] = defaultdict(float)
    for weight, labels, upper, bridges in _hierarchies(posterior, rules):
        steps = shortcut.first_steps([labels, *upper], bridges, *ends) if shortcut else None
        if steps is None:
            hierarchy = as_hierarchy(world, labels, upper, bridges)
            steps = planning.first_step_probabilities(hierarchy, start, goal, **options)
        for step, chance in steps.items():
            chances[step] += float(weight * chance)
    total = sum(chances.values())
    return {step: chances[step] / total for step in sorted(chances, key=lambda s: -chances[s])}


def _hierarchies(
    posterior: Posterior, rules: Rules
) -> Iterator[tuple[float, Array, Any, Array | None]]:
    """Weighted labels, upper levels and bridges."""
    world, samples = posterior.world, posterior.samples
    most = int(np.clip(_WORK // (world.num_states + len(world.pairs)), _FEWEST_DRAWS, _MOST_DRAWS))
    # A drawn bridge is uniform over its link's edges, as the planner's own choice is. It matters
    # only where it sets the link's cost, or says that there is a link.
    needs_bridges = "bridges" in samples and (rules.sampled_links or rules.cost is not None)
    if not needs_bridges and posterior.upper is None:
        labels, weights = posterior.partitions()
        if posterior.exact is not None:
            weights, most = weights[np.cumsum(weights[::-1])[::-1] > _NEGLIGIBLE], _MOST_EXACT
        for row, weight in zip(*thin(weights, most), strict=True):
            yield weight, labels[row], (), None
        return
    labels = np.concatenate(samples["cluster"])
    nothing = np.zeros((len(labels), 0, world.num_states), labels.dtype)
    upper = nothing if posterior.upper is None else np.concatenate(posterior.upper)
    bridges = np.concatenate(samples["bridges"]) != 0 if needs_bridges else nothing[..., 0]
    first, which = distinct_rows(np.hstack([labels, upper.reshape(len(labels), -1), bridges]))
    rows, weights = thin(np.bincount(which), most)
    for row, weight in zip(first[rows], weights, strict=True):
        yield weight, labels[row], upper[row], bridges[row] if needs_bridges else None
