"""The planner's first move, averaged over a posterior."""

from typing import Any

import numpy as np

from hierarchy_ppl.planning.batch import mean_first_steps
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.posterior.draws import PosteriorDraws
from hierarchy_ppl.posterior.partitions import Array, distinct_rows, thin
from hierarchy_ppl.worlds.topology import State

_MOST_DRAWS, _FEWEST_DRAWS, _MOST_EXACT = 2_000, 30, 200_000
_WORK = 30_000_000  # states and edges, over all the hierarchies that are planned on
_NEGLIGIBLE = 1e-12


def first_steps(
    posterior: PosteriorDraws, start: State, goal: State, options: dict[str, Any]
) -> dict[State, float]:
    rules = Rules(**options)
    if "bridges" not in posterior.samples:  # a model that draws no links leaves none out
        rules = rules._replace(sampled_links=False)
    levels, weights, bridges = _hierarchies(posterior, rules)
    steps = mean_first_steps(
        posterior.world, levels, weights, start, goal, bridges=bridges, rules=rules
    )
    return {step: steps[step] for step in sorted(steps, key=lambda s: -steps[s]) if steps[step]}


def _hierarchies(posterior: PosteriorDraws, rules: Rules) -> tuple[Array, Array, Array | None]:
    """The levels, weights and bridges of the distinct hierarchies, or of an even sample."""
    world, samples = posterior.world, posterior.samples
    most = int(np.clip(_WORK // (world.num_states + len(world.pairs)), _FEWEST_DRAWS, _MOST_DRAWS))
    # A drawn bridge is uniform over its link's edges, as the planner's own choice is. It matters
    # only where it sets the link's cost, or says that there is a link.
    needs_bridges = "bridges" in samples and (rules.sampled_links or rules.cost is not None)
    if not needs_bridges and posterior.upper is None:
        labels, weights = posterior._partitions.labels, posterior._partitions.weights
        if posterior.exact is not None:
            weights, most = weights[np.cumsum(weights[::-1])[::-1] > _NEGLIGIBLE], _MOST_EXACT
        rows, weights = thin(weights, most)
        return labels[rows], weights, None
    labels = np.concatenate(samples["cluster"])
    nothing = np.zeros((len(labels), 0, world.num_states), labels.dtype)
    upper = nothing if posterior.upper is None else np.concatenate(posterior.upper)
    bridges = np.concatenate(samples["bridges"]) != 0 if needs_bridges else nothing[..., 0]
    first, which = distinct_rows(np.hstack([labels, upper.reshape(len(labels), -1), bridges]))
    rows, weights = thin(np.bincount(which), most)
    rows = first[rows]
    levels = np.concatenate([labels[rows, None], upper[rows]], axis=1)
    return levels, weights, bridges[rows] if needs_bridges else None
