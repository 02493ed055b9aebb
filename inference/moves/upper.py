"""Keep a nested model's groups in step with its clusters."""

from math import log

import numpy as np

from hierarchy_ppl.compiled import inner, optional
from hierarchy_ppl.inference.moves.chain import NONE, NUMBER, ROSTER, Chain
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.moves.upper_score import list_groups

# A new cluster joins the group of the one that it left, that of a random cluster, or a new one.
_BESIDE, _ANYWHERE, _ALONE = 0.7, 0.15, 0.15


@optional
def seat(chain: Chain, first: int, second: int, before: int) -> float:
    """After a transfer, give a group to `second` if it is new. Returns the Hastings term.

    `before` is the number of clusters that there were.
    """
    totals, upper = chain.totals[0], chain.upper
    if not totals.has_upper or totals.num_clusters == before:
        return 0.0
    if totals.num_clusters < before:
        kept, closed = (second, first) if chain.clusters[first].size == 0 else (first, second)
        return log(_chance(chain, kept, closed))
    upper[second].group, draw = upper[first].group, np.random.random()
    if draw < _ANYWHERE:  # `second` is the last on the roster
        upper[second].group = upper[chain.lists[ROSTER, np.random.randint(0, before)]].group
    elif draw < _ANYWHERE + _ALONE:
        upper[second].group = unused_group(chain)
    return -log(_chance(chain, first, second))


@inner
def _chance(chain: Chain, left: int, opened: int) -> float:
    upper, others, mates = chain.upper, 0, 0
    for place in range(chain.totals[0].num_clusters):
        label = chain.lists[ROSTER, place]
        others += label != opened
        mates += label != opened and upper[label].group == upper[opened].group
    if mates == 0:
        return _ALONE
    return _BESIDE * (upper[left].group == upper[opened].group) + _ANYWHERE * mates / others


@inner
def unused_group(chain: Chain) -> int:
    list_groups(chain)
    label = 0
    while chain.upper[label].visit == chain.totals[0].upper_visits:
        label += 1
    return label


@optional
def seat_all_together(chain: Chain) -> bool:
    """If there is one group, let every cluster that a move may open be in it too."""
    upper, roster = chain.upper, chain.lists[ROSTER]
    group = upper[roster[0]].group
    for place in range(len(upper)):
        if place < chain.totals[0].num_clusters and upper[roster[place]].group != group:
            return False
        upper[roster[place]].group = group
    return True


@optional
def set_upper(chain: Chain, groups: Array) -> None:
    """`groups` is by state. If it parts a cluster, the first state decides."""
    for original in range(len(groups) - 1, -1, -1):
        label = chain.states[chain.lists[NUMBER, original]].cluster
        chain.upper[label].group = int(groups[original])


@optional
def read_upper(chain: Chain, groups: Array) -> None:
    """Write out each state's group, with labels in order of first appearance."""
    upper, used = chain.upper, 0
    for label in range(len(upper)):
        upper[label].listed = NONE
    for original in range(len(chain.states)):
        label = chain.states[chain.lists[NUMBER, original]].cluster
        group = upper[upper[label].group]
        if group.listed == NONE:
            group.listed = used
            used += 1
        groups[original] = group.listed
