"""One state leaves a cluster as another joins it, which shifts a corridor sideways.

A frequent task holds its cluster to the fewest states that connect its ends. Adding a state first,
and then dropping one, would cost the task's count over the cluster's size, in nats.
"""

from math import log

import numpy as np

from hierarchy_ppl.compiled import inner
from hierarchy_ppl.inference.moves.chain import MOVERS, NONE, Chain
from hierarchy_ppl.inference.moves.connectivity import broken_pairs, partition_factor
from hierarchy_ppl.inference.moves.scores import local_score
from hierarchy_ppl.inference.moves.transfer import empty_cluster, transfer
from hierarchy_ppl.inference.moves.upper import seat_all_together

_LEAST_STARTS_A_STATE = 0.5  # below this, moves of one state do as well


@inner
def swap(chain: Chain) -> None:
    """One Metropolis–Hastings attempt, between partitions whose clusters here are connected."""
    states, clusters, totals = chain.states, chain.clusters, chain.totals[0]
    leaver = np.random.randint(0, len(states))
    home = states[leaver].cluster
    if clusters[home].starts < _LEAST_STARTS_A_STATE * clusters[home].size:
        return
    via = _neighbour_or_none(chain, leaver)
    if via == NONE or states[via].cluster != home:
        return
    joiner, host = _neighbour_or_none(chain, via), _neighbour_or_none(chain, leaver)
    if joiner == NONE or host == joiner or states[joiner].starts != states[leaver].starts:
        return
    source = states[joiner].cluster
    destination = NONE if host == NONE else states[host].cluster
    if source == home or destination == home or clusters[home].broken + clusters[source].broken > 0:
        return
    if host != NONE and clusters[destination].broken > 0:
        return
    if totals.has_upper and not seat_all_together(chain):
        return

    hastings = _log_chance(chain, joiner, NONE if clusters[source].size == 1 else source)
    margin = np.random.standard_exponential() + _gain(chain, joiner, source, home)
    hastings -= _log_chance(chain, leaver, destination)
    destination = empty_cluster(chain) if host == NONE else destination
    margin += hastings + _gain(chain, leaver, home, destination)
    factor = partition_factor(chain)
    if margin + factor > totals.partition_factor and (
        totals.penalty == 0 or broken_pairs(chain, home) + broken_pairs(chain, source) == 0
    ):
        totals.partition_factor = factor
        return
    transfer(chain, 0, 1, destination, home)
    chain.lists[MOVERS, 0] = joiner
    transfer(chain, 0, 1, home, source)


@inner
def _neighbour_or_none(chain: Chain, index: int) -> int:
    """Each of a state's neighbours, and NONE, is as likely."""
    state = chain.states[index]
    entry = np.random.randint(state.edges_from, state.hidden_from + 1)
    return chain.neighbours[entry].state if entry < state.hidden_from else NONE


@inner
def _log_chance(chain: Chain, leaver: int, destination: int) -> float:
    """That it picks a given neighbour to go by, and then this cluster, or NONE to be alone."""
    state, ways = chain.states[leaver], 1.0 * (destination == NONE)
    for entry in range(state.edges_from, state.hidden_from):
        ways += chain.states[chain.neighbours[entry].state].cluster == destination
    return log(ways / (state.hidden_from - state.edges_from + 1) ** 2)


@inner
def _gain(chain: Chain, mover: int, source: int, destination: int) -> float:
    before = local_score(chain, source, destination)
    chain.lists[MOVERS, 0] = mover
    transfer(chain, 0, 1, source, destination)
    return local_score(chain, source, destination) - before
