"""The label-free quantities that convergence is judged on, however large the world."""

from collections.abc import Callable, Mapping

import numpy as np

from hierarchy_ppl.posterior.partitions import Array, blocks, largest_cluster
from hierarchy_ppl.worlds.world import World

UPPER = "cluster_2"  # the site of a nested model's groups of clusters
# `theta` goes by cluster label, and the masks are drawn exactly given the partition.
_UNWATCHED = ("cluster", UPPER, "theta", "links", "bridges")
OVERALL = ("number of clusters", "largest cluster", "log density")

# An indicator that every half-chain puts within this of 0, or of 1, is already known as well as
# 400 effective draws would know one of probability 1/2. Its R-hat and ESS are mostly noise.
_SETTLED = 0.05

_ALL_PAIRS_UP_TO = 32
_PAIRS_KEPT, _ELEMENTS_KEPT = 4, 2  # by each of the two screens
_BATCHES = 8  # in a half-chain


def scalar_sites(samples: Mapping[str, Array]) -> dict[str, Array]:
    return {name: values for name, values in samples.items() if values.ndim == 2}


def groups_in(samples: Mapping[str, Array]) -> Array | None:
    """A nested model's draws of each state's group."""
    groups = samples.get(UPPER, np.empty(0))
    return groups if groups.dtype.kind == "i" and groups.shape == samples["cluster"].shape else None


def quantities(
    world: World, samples: Mapping[str, Array], log_density: Array | None
) -> dict[str, Array]:
    """Each quantity's draws, as (chains, draws)."""
    cluster = samples["cluster"]
    chains, draws, size = cluster.shape
    largest = largest_cluster(cluster.reshape(-1, size)).reshape(chains, draws)
    # Ranks would tell apart densities that differ only by rounding, which drifts along a chain.
    log_density = None if log_density is None else log_density.round(8)
    overall = (cluster.max(axis=2).astype(np.int64) + 1, largest, log_density)
    found = {name: one for name, one in zip(OVERALL, overall, strict=True) if one is not None}
    if (groups := groups_in(samples)) is not None:
        found["number of groups"] = groups.max(axis=2).astype(np.int64) + 1
    found |= scalar_sites(samples)
    if draws >= 4:
        for name, values in samples.items():
            if values.ndim > 2 and values.size and name not in _UNWATCHED:
                found |= _worst_elements(name, values, world)
        found |= _worst_pairs(world, cluster, "with")
        found |= {} if groups is None else _worst_pairs(world, groups, "in a group with")
    return found


def _worst_elements(name: str, values: Array, world: World) -> dict[str, Array]:
    elements = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)
    found = {}
    for element in _screen(elements.__getitem__, elements.shape, _ELEMENTS_KEPT):
        place = ", ".join(map(str, np.unravel_index(element, values.shape[2:])))
        if name == "mu" and values.shape[2:] == (world.num_states,):
            place = world.names[element]
        elif name == "graph" and values.shape[2:] == (len(world.pairs),):
            place = ", ".join(world.names[end] for end in world.pairs[element])
        found[f"{name}[{place}]"] = elements[element]
    return found


def _worst_pairs(world: World, cluster: Array, relation: str) -> dict[str, Array]:
    first, second = _watched_pairs(world, cluster)
    narrow = np.min_scalar_type(int(cluster.max()))
    by_state = np.moveaxis(cluster, 2, 0).astype(narrow, order="C")

    def together(pairs: slice | int) -> Array:
        return by_state[first[pairs]] == by_state[second[pairs]]

    return {
        f"{world.names[first[pair]]} {relation} {world.names[second[pair]]}": together(pair)
        for pair in _screen(together, (len(first), *cluster.shape[:2]), _PAIRS_KEPT)
    }


def _watched_pairs(world: World, cluster: Array) -> tuple[Array, Array]:
    size = world.num_states
    if size <= _ALL_PAIRS_UP_TO:
        first, second = np.triu_indices(size, k=1)
        return first, second
    # Edges cannot tell apart partitions with clusters in pieces. Pairing each state with the first
    # of its cluster can: another partition into as many clusters parts one of those pairs.
    last = cluster[0, -1]
    _, founders, which = np.unique(last, return_index=True, return_inverse=True)
    pairs = np.asarray(world.pairs)
    return np.append(pairs[:, 0], founders[which]), np.append(pairs[:, 1], np.arange(size))


def _screen(series: Callable[[slice], Array], shape: tuple[int, ...], kept: int) -> list[int]:
    """The series whose half-chains differ most, and those whose batches of draws do."""
    count, chains, draws = shape
    half = draws // 2
    bounds = np.unique(np.linspace(0, half, _BATCHES + 1).astype(int))
    starts = np.append(bounds[:-1], half + bounds[:-1])
    lengths = np.diff(starts, append=draws)
    scores = np.zeros((2, count))
    for rows in blocks(count, chains * draws):
        values = series(rows)
        varies = np.flatnonzero((values != values[:, :1, :1]).any(axis=(1, 2)))
        values = values[varies]
        batches = np.add.reduceat(values, starts, axis=2, dtype=float) / lengths
        halves = batches.reshape(len(values), 2 * chains, len(starts) // 2).mean(axis=2)
        with np.errstate(all="ignore"):
            if values.dtype == bool:
                variance = halves.mean(axis=1) * (1 - halves.mean(axis=1))
                variance[(halves <= _SETTLED).all(axis=1)] = np.inf
                variance[(halves >= 1 - _SETTLED).all(axis=1)] = np.inf
            else:
                variance = values.var(axis=(1, 2))
            shares = [halves.var(axis=1) / variance, batches.var(axis=(1, 2)) / variance]
        scores[:, rows.start + varies] = np.nan_to_num(shares, nan=np.inf)
        scores[1, rows.start + varies] += 1e-6 * (variance < np.inf)  # keep even perfect mixers
    worst: list[int] = []
    for score in scores:
        # Pairs across the same two groups of states are one series; equal scores give it away.
        levels, first = np.unique(score, return_index=True)
        worst += first[levels > 0][::-1][:kept].tolist()
    return list(dict.fromkeys(worst))
