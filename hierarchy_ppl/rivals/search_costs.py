"""The expected effort of one search from each start (row) to each goal (column)."""

import math
from collections import defaultdict
from itertools import chain, permutations, product

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.rivals.walks import Matrix
from hierarchy_ppl.solway.graphs import Arcs

MAX_QUEUE_ORDERS = 200_000
MAX_DEEPENING_WORK = 3_000_000_000


def exact_queue_positions(arcs: Arcs, hops: NDArray[np.int16]) -> Matrix | None:
    """The expected number of states that breadth-first search dequeues before the goal.

    One level of the queue is a sequence of groups, each a state's new neighbours in random order.
    None is returned if there are too many orders to go through.
    """
    neighbours = [part.tolist() for part in np.split(arcs.targets, arcs.offsets[1:-1])]
    positions = np.zeros(hops.shape)
    budget = MAX_QUEUE_ORDERS
    for start, distances in enumerate(hops.tolist()):
        children = [
            frozenset(other for other in around if distances[other] > distances[state])
            for state, around in enumerate(neighbours)
        ]
        levels: dict[tuple[frozenset[int], ...], float] = {(frozenset([start]),): 1.0}
        for distance in range(max(distances) + 1):
            following: dict[tuple[frozenset[int], ...], float] = defaultdict(float)
            nearer = int((hops[start] < distance).sum())
            for groups, chance in levels.items():
                ahead = nearer
                for group in groups:
                    for state in group:
                        positions[start, state] += chance * (ahead + (len(group) - 1) / 2)
                    ahead += len(group)
                parents = [[state for state in group if children[state]] for group in groups]
                orders = math.prod(math.factorial(len(group)) for group in parents)
                budget -= orders
                if budget < 0:
                    return None
                for order in product(*map(permutations, parents)):
                    queued = _new_groups([children[state] for state in chain(*order)])
                    following[queued] += chance / orders
            levels = following
    return positions


def _new_groups(children: list[frozenset[int]]) -> tuple[frozenset[int], ...]:
    seen: set[int] = set()
    groups = []
    for group in children:
        if new := group - seen:
            groups.append(new)
            seen |= new
    return tuple(groups)


@compiled
def sampled_queue_positions(arcs: Arcs, searches: int, rng: np.random.Generator) -> Matrix:
    """The mean of the same over random searches from each start."""
    size = len(arcs.offsets) - 1
    positions = np.zeros((size, size))
    queue = np.empty(size, dtype=np.int64)
    last_search = np.full(size, -1)
    for search in range(size * searches):
        start = search // searches
        queue[0], last_search[start], tail = start, search, 1
        for head in range(size):
            state, first = queue[head], tail
            positions[start, state] += head
            for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
                other = arcs.targets[arc]
                if last_search[other] != search:
                    last_search[other] = search
                    place = first + int(rng.random() * (tail - first + 1))
                    queue[tail] = queue[place]
                    queue[place] = other
                    tail += 1
    return positions / searches


def deepening_calls(arcs: Arcs, hops: NDArray[np.int16]) -> Matrix:
    """The expected calls of iterative-deepening depth-first search, over all its rounds."""
    calls = np.zeros(hops.shape)
    budget = MAX_DEEPENING_WORK
    for start in range(len(hops)):
        calls[start], work = _calls_from(arcs, hops[start].astype(np.int64), start, budget)
        budget -= work
        if budget < 0:
            raise InputError(
                "rrtd_iddfs must follow every path that does not cross itself, and this graph has "
                "too many. Use rrtd_bfs, or betweenness, whose scores are much like it."
            )
    return calls


@compiled
def _calls_from(
    arcs: Arcs, distances: NDArray[np.int64], start: int, budget: int
) -> tuple[NDArray[np.float64], int]:
    """Walk the tree of self-avoiding paths once, for all goals and all depth limits.

    A failing call costs its whole subtree, down to the limit. Only a call that lies on a shortest
    path can succeed, so only those keep sums per goal.
    """
    size, deepest = len(distances), distances.max()
    path, next_arc = np.zeros((2, deepest + 1), dtype=np.int64)
    on_path = np.zeros(size, dtype=np.bool_)
    visited = np.zeros(deepest + 1)  # calls so far, by depth
    visited_before = np.zeros((deepest + 1, deepest + 1))
    # Over the children that succeed: their number, their calls, and their whole subtrees.
    winners, winning_calls, winning_sizes = np.zeros((3, deepest + 2, size))
    depth, work = 0, 0
    path[0], next_arc[0], on_path[start], visited[0] = start, arcs.offsets[start], True, 1
    while depth >= 0 and work <= budget:
        state = path[depth]
        work += 1
        if depth < deepest and next_arc[depth] < arcs.offsets[state + 1]:
            other = arcs.targets[next_arc[depth]]
            next_arc[depth] += 1
            if not on_path[other]:
                depth += 1
                path[depth], next_arc[depth], on_path[other] = other, arcs.offsets[other], True
                if distances[other] == depth:
                    visited_before[depth] = visited
                visited[depth] += 1
            continue
        if distances[state] == depth:
            work += size // 4
            subtree = np.cumsum(visited - visited_before[depth])
            for goal in range(size):
                count = winners[depth + 1, goal]
                if count == 0 and goal != state:
                    continue
                calls = 1.0
                if goal != state:
                    failing = subtree[distances[goal]] - 1 - winning_sizes[depth + 1, goal]
                    calls += failing / (count + 1) + winning_calls[depth + 1, goal] / count
                winners[depth, goal] += 1
                winning_calls[depth, goal] += calls
                winning_sizes[depth, goal] += subtree[distances[goal]]
                winners[depth + 1, goal] = 0
                winning_calls[depth + 1, goal] = winning_sizes[depth + 1, goal] = 0
        on_path[state] = False
        depth -= 1
    by_round = np.cumsum(visited)
    total = (np.cumsum(by_round) - by_round)[distances] + winning_calls[0]
    total[start] = 0.0
    return total, work
