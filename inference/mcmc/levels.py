"""Deep hierarchies: cluster each draw's cluster graph again, level by level."""

import threading

import numpy as np

from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.mcmc.warm_up import warm_up
from hierarchy_ppl.inference.moves.target import Array, Nesting, Target, without_own_factors
from hierarchy_ppl.inference.settings import MAX_LEVELS

_WARM_UP_WORK, _FEWEST_SWEEPS, _MOST_SWEEPS = 200_000, 30, 400
_THINNING = 3
_LANDMARKS = 64


def coarsen(target: Target, labels: Array) -> Target:
    """The same priors on the graph of clusters, with the tasks that cross and no other data.

    Two clusters are joined if a seen edge joins them, as for the planner.
    """
    size = int(labels.max()) + 1
    ends = np.sort(labels[target.pairs], axis=1).astype(np.int64)
    keys, crosses = ends[:, 0] * size + ends[:, 1], ends[:, 0] != ends[:, 1]
    edges = np.unique(keys[: target.num_edges][crosses[: target.num_edges]])
    keys = np.concatenate([edges, np.setdiff1d(keys[crosses], edges)])
    tasks = np.column_stack([labels[target.tasks[:, :2].astype(int)], target.tasks[:, 2]])
    return without_own_factors(target)._replace(
        state_table=np.zeros((size, target.state_table.shape[1])),
        edge_table=np.zeros((len(edges), target.edge_table.shape[1])),
        pairs=np.column_stack(np.divmod(keys, size)).astype(np.int32),
        num_edges=len(edges),
        tasks=tasks[tasks[:, 0] != tasks[:, 1]],
        size_weights=target.size_weights[: size + 1].copy(),
        count_weights=target.count_weights[: size + 1].copy(),
        reward_means=np.zeros(size),
        reward_precisions=np.zeros(size),
        exits=np.empty(0),
        nesting=Nesting(),
    )


def upper_levels(
    target: Target, clusters: Array, known: int, levels: int | str, seed: int
) -> list[Array]:
    """Each level above `clusters`, the highest of `known` levels, as (chain, draw, state).

    With "auto", a draw stops at the first level that the model leaves as one cluster or as
    singletons, since planning would gain nothing from it. Its later levels are all zeros.
    """
    current = clusters.reshape(-1, clusters.shape[-1])
    found = []
    for level in range((MAX_LEVELS if levels == "auto" else int(levels)) - known):
        coarser = _next_level(target, current, derive_seed(seed, level))
        if levels == "auto":
            coarser[coarser.max(axis=1) == current.max(axis=1)] = 0
            if not coarser.any():
                break
        found.append(current := coarser)
    return [level.reshape(clusters.shape) for level in found]


def _next_level(target: Target, partitions: Array, seed: int) -> Array:
    """One chain for each distinct partition, which gives a draw for each time that it occurs."""
    occurrences: dict[bytes, list[int]] = {}
    for row, labels in enumerate(partitions):
        if labels.any():
            occurrences.setdefault(labels.tobytes(), []).append(row)
    groups, coarser = list(occurrences.values()), np.zeros_like(partitions)

    def cluster_again(index: int, stop: threading.Event) -> None:
        if stop.is_set():
            return
        rows = groups[index]
        labels = partitions[rows[0]]
        coarse = coarsen(target, labels)
        work = coarse.num_states + len(coarse.pairs)
        sweeps = min(max(_WARM_UP_WORK // work, _FEWEST_SWEEPS), _MOST_SWEEPS, 10 * work)
        sweeps = max(sweeps, len(rows))
        walk = advance.start(coarse, derive_seed(seed, index, 0), _LANDMARKS)
        for part, (progress, share) in enumerate(((0.0, 0.1), (0.1, 0.3), (0.4, 0.5), (0.9, 0.1))):
            part_seed = derive_seed(seed, index, 1, part)
            walk = warm_up(coarse, walk, part_seed, 1 + int(share * sweeps), progress)
        drawn = advance.draw(coarse, walk, derive_seed(seed, index, 2), len(rows), _THINNING)[1]
        coarser[rows] = drawn.labels[:, labels]

    if groups:
        on_all_cores(cluster_again, len(groups))
    return coarser
