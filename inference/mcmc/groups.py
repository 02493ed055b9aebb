"""Groups of states that tasks, rewards or factors draw together, wherever they lie on the graph."""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import breadth_first_order

from hierarchy_ppl.inference.moves.chain import NONE
from hierarchy_ppl.inference.moves.scoring import factor_scores, pair_scores
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.posterior.partitions import pieces

MOST_MEMBERS = 40
_FREQUENT = 10  # repeats of a task, past which it can hold a cluster to a corridor
_MOST_PAIRS, _MOST_STATES_PAIRED, _MOST_FACTOR_STEPS = 400, 300, 3e7
# In nats. These only spare the work of trying groups that have no chance.
_LEAST_PULL, _LEAST_GAIN, _COST_OF_A_MEMBER = 8.0, 8.0, 1.5


def find_groups(target: Target, most: int, rng: np.random.Generator) -> Array:
    """Rows of states, filled with NONE, the most promising first.

    The pairs that pull hardest are joined one by one. Each set that this makes is a group as it
    is, and also with the states on shortest paths between its pairs, which make it connected.
    """
    table = np.full((most, min(target.num_states, MOST_MEMBERS)), NONE, np.int32)
    pairs, counts, gains = _pulls(target)
    if not len(pairs):
        return table
    graph, sets = adjacency(target), DisjointSet(np.unique(pairs).tolist())
    paths = shortest_paths(graph, pairs, rng)
    promise: dict[tuple[int, ...], float] = {}
    for index, pair in enumerate(pairs.tolist()):
        is_new = sets.merge(*pair)
        bare = np.array(sorted(sets.subset(pair[0])))
        # The pair is tried by itself too, since its set may have grown too scattered to pay.
        options = [(np.sort(states), np.array([index])) for states in (pair, paths[index])]
        if is_new and 2 < len(bare) <= MOST_MEMBERS:
            inside = np.flatnonzero(np.all(np.isin(pairs, bare), axis=1))
            joined = np.concatenate([paths[row] for row in inside[inside <= index]])
            options += [(bare, inside), (np.unique(joined), inside)]
        for group, rows in options:
            gain = counts[rows].sum() * np.log(target.num_states / len(group)) + gains[rows].sum()
            gain -= _COST_OF_A_MEMBER * len(group)
            if gain > _LEAST_GAIN and len(group) <= MOST_MEMBERS:
                gain -= target.penalty * _broken(graph, group) / 2
                promise[tuple(group)] = max(gain, promise.get(tuple(group), 0.0))
    ranked = sorted(promise, key=promise.__getitem__, reverse=True)
    for row, members in zip(table, ranked, strict=False):
        row[: len(members)] = members if promise[members] > _LEAST_GAIN else NONE
    return table


def frequent_tasks(target: Target) -> Array:
    """Rows of start, goal and count, the most frequent first."""
    tasks = target.tasks[target.tasks[:, 2] > _FREQUENT]
    return tasks[np.argsort(-tasks[:, 2], kind="stable")]


def adjacency(target: Target) -> sparse.csr_array:
    edges, size = target.pairs[: target.num_edges], target.num_states
    graph = sparse.csr_array((np.ones(len(edges)), edges.T), shape=(size, size))
    return graph + graph.T


def shortest_paths(graph: sparse.csr_array, pairs: Array, rng: np.random.Generator) -> list[Array]:
    """The states of one for each pair, or only its ends if there is none.

    Ties are broken at random, or every chain would find the same one of several equal corridors.
    """
    order = rng.permutation(graph.shape[0])
    shuffled, paths = graph[order][:, order].sorted_indices(), []
    for start, goal in np.argsort(order)[pairs]:
        before, path = breadth_first_order(shuffled, start)[1], [goal]
        while path[-1] != start:
            path.append(before[path[-1]] if before[path[-1]] >= 0 else start)
        paths.append(order[path])
    return paths


def _broken(graph: sparse.csr_array, group: Array) -> float:
    edges = np.argwhere(graph[group][:, group].toarray())
    sizes = np.bincount(pieces(np.zeros(len(group), int), edges))
    return float(len(group) ** 2 - sizes @ sizes) / 2


def _pulls(target: Target) -> tuple[Array, Array, Array]:
    """The pairs that gain most as a cluster, with their tasks' counts and their factors' gain."""
    size, (scored, gains) = target.num_states, _factor_gains(target)
    ends = np.vstack([np.sort(target.tasks[:, :2]).astype(np.int64), scored])
    keys, which = np.unique(ends @ [size, 1], return_inverse=True)
    counts = np.bincount(which, np.append(target.tasks[:, 2], 0 * gains), len(keys))
    gains = np.bincount(which, np.append(0 * target.tasks[:, 2], gains), len(keys))
    pairs, pulls = np.column_stack(np.divmod(keys, size)), counts * np.log(size / 2) + gains
    order = np.argsort(-pulls, kind="stable")
    order = order[((pulls > _LEAST_PULL) & (pairs[:, 0] != pairs[:, 1]))[order]][:_MOST_PAIRS]
    return pairs[order], counts[order], gains[order]


def _factor_gains(target: Target) -> tuple[Array, Array]:
    """What pairs of states gain, in rewards and factors, by being a cluster and not alone."""
    if not target.has_own_factors and not target.reward_precisions.any():
        return np.empty((0, 2), np.int64), np.empty(0)
    size, layout = target.num_states, target.formula.layout
    alone = pair_scores(target, np.column_stack([np.arange(size)] * 2))
    with np.errstate(invalid="ignore"):
        # A large world has too many pairs, so its most unusual states stand for it.
        unusual = np.sort(np.argsort(-abs(alone - np.median(alone)))[:_MOST_STATES_PAIRED])
        pairs = unusual[np.column_stack(np.triu_indices(len(unusual), 1))]
        gains = pair_scores(target, pairs) - alone[pairs].sum(axis=1)
        steps = layout.partition_end - layout.writes_end + 20 * size
        if layout.has_partition_score and len(pairs) * steps <= _MOST_FACTOR_STEPS:
            labels = np.tile(np.arange(size), (len(pairs) + 1, 1))
            labels[np.arange(len(pairs)), pairs[:, 1]] = pairs[:, 0]
            scores = factor_scores(target, labels)[:, 2]
            gains += np.nan_to_num(scores[:-1] - scores[-1], posinf=0)
    is_pulled = np.isfinite(gains) & (gains > 1)
    return pairs[is_pulled], gains[is_pulled]
