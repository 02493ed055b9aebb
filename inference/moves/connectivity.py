"""Searches inside one cluster, for the connectivity penalty."""

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import NONE, QUEUE, Chain
from hierarchy_ppl.inference.moves.factors import plain_factor
from hierarchy_ppl.inference.moves.upper_score import upper_score


@inner
def broken_pairs(chain: Chain, label: int) -> float:
    """The pairs of a cluster's states that no path inside it joins."""
    states, neighbours, queue = chain.states, chain.neighbours, chain.lists[QUEUE]
    chain.totals[0].visits += 1
    visit, size = chain.totals[0].visits, chain.clusters[label].size
    broken, head, tail = 0.0, 0, 0
    root = chain.clusters[label].first_state
    while root != NONE and tail < size:
        if states[root].visit != visit:
            states[root].visit, queue[tail] = visit, root
            earlier, head = tail, tail
            tail += 1
            while head < tail < size:
                state = states[queue[head]]
                head += 1
                for entry in range(state.edges_from, state.hidden_from):
                    other = neighbours[entry].state
                    if states[other].cluster == label and states[other].visit != visit:
                        states[other].visit, queue[tail] = visit, other
                        tail += 1
            broken += float(earlier) * (tail - earlier)
        root = states[root].following
    return broken


@inner
def is_cut_state(chain: Chain, leaver: int) -> bool:
    """Whether its neighbours in its cluster lose each other when `leaver` goes."""
    states, neighbours, queue = chain.states, chain.neighbours, chain.lists[QUEUE]
    chain.totals[0].visits += 2
    visit, label = chain.totals[0].visits, states[leaver].cluster
    wanted = visit - 1
    missing = -1
    for entry in range(states[leaver].edges_from, states[leaver].hidden_from):
        other = neighbours[entry].state
        if states[other].cluster == label:
            states[other].visit, queue[0] = wanted, other
            missing += 1
    if missing <= 0:
        return False
    states[leaver].visit = states[queue[0]].visit = visit
    head, tail = 0, 1
    while head < tail and missing > 0:
        state = states[queue[head]]
        head += 1
        for entry in range(state.edges_from, state.hidden_from):
            other = neighbours[entry].state
            if states[other].cluster == label and states[other].visit != visit:
                missing -= states[other].visit == wanted
                states[other].visit, queue[tail] = visit, other
                tail += 1
    return missing > 0


@inner
def partition_factor(chain: Chain) -> float:
    """The terms that cost a pass over the whole partition, whatever the move."""
    return plain_factor(chain) + (upper_score(chain) if chain.totals[0].has_upper else 0.0)


@inlined
def follow_upper(chain: Chain) -> None:
    """After a change to the groups or the densities, on which only a nested model's depends."""
    if chain.totals[0].has_upper:
        chain.totals[0].partition_factor = partition_factor(chain)


@inner
def is_accepted(chain: Chain, first: int, second: int, margin: float) -> bool:
    """Finish a Metropolis test of a transfer already made between two clusters.

    `margin` is the log acceptance ratio without `costly_score`, less the log of a uniform draw.
    """
    totals, factor = chain.totals[0], partition_factor(chain)
    passes = _bears_penalty(chain, first, second, margin + factor - totals.partition_factor)
    if passes:
        totals.partition_factor = factor
    return passes


@inlined
def _bears_penalty(chain: Chain, first: int, second: int, margin: float) -> bool:
    """The searches are skipped if mending both clusters whole could not save the move."""
    penalty, clusters = chain.totals[0].penalty, chain.clusters
    margin += penalty * (clusters[first].broken + clusters[second].broken)
    if penalty == 0 or not margin > 0:
        return margin > 0
    first_broken = broken_pairs(chain, first)
    if margin <= penalty * first_broken:
        return False
    second_broken = broken_pairs(chain, second)
    if margin <= penalty * (first_broken + second_broken):
        return False
    clusters[first].broken, clusters[second].broken = first_broken, second_broken
    return True
