"""The planner's first move, averaged over a posterior."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from hierarchy_ppl import planning
from hierarchy_ppl.posterior.hierarchies import as_hierarchy
from hierarchy_ppl.posterior.partitions import thin
from hierarchy_ppl.worlds.topology import State

if TYPE_CHECKING:
    from hierarchy_ppl.posterior.posterior import Posterior


def first_steps(
    posterior: Posterior, start: State, goal: State, options: dict[str, Any]
) -> dict[State, float]:
    labels, weights = posterior.partitions()
    chances: Counter[Any] = Counter()
    for row, weight in zip(*thin(weights, 2000), strict=True):
        hierarchy = as_hierarchy(posterior.world, labels[row])
        for step, p in planning.first_step_probabilities(hierarchy, start, goal, **options).items():
            chances[step] += float(weight * p)
    return dict(chances.most_common())
