"""Move a patch of clusters to another group or a new one, as `patch.py` moves states.

The patch may be one cluster or a whole group, so this one move also splits and merges groups.
"""

from math import log

import numpy as np

from hierarchy_ppl.compiled import inner, optional
from hierarchy_ppl.inference.moves.chain import MOVERS, NONE, ROSTER, Chain
from hierarchy_ppl.inference.moves.connectivity import partition_factor
from hierarchy_ppl.inference.moves.densities import carry_over, restore, standardise
from hierarchy_ppl.inference.moves.scores import whole_score
from hierarchy_ppl.inference.moves.upper import unused_group

_BONDS = (0.0, 0.3, 0.55, 0.8)  # the chance that the patch spreads to a cluster that it touches
_FAR_SHARE, _JOINT_SHARE = 0.2, 0.3


@optional
def move_upper_patch(chain: Chain) -> None:
    """The patch grows from a seed. It joins a host's group, or a new one if that is its own."""
    totals, upper, movers = chain.totals[0], chain.upper, chain.lists[MOVERS]
    seed = chain.lists[ROSTER, np.random.randint(0, totals.num_clusters)]
    source, hosts = upper[seed].group, upper[_draw_host(chain, seed)].group
    spare, bond = unused_group(chain), _BONDS[np.random.randint(0, len(_BONDS))]
    target = spare if hosts == source else hosts
    size = _grow(chain, seed, bond)
    is_whole = size == upper[source].size
    if is_whole and target == spare:
        return
    # The bonds around the patch must all fail, in its group now and in the other on the way back.
    hastings = (_touching(chain, size, target) - _touching(chain, size, source)) * log(1 - bond)
    margin = hastings - log(_host_chance(chain, seed, hosts)) + np.random.standard_exponential()
    is_joint = np.random.random() < _JOINT_SHARE
    if is_joint:
        margin += standardise(chain) - whole_score(chain)
    for index in range(size):
        upper[movers[index]].group = target
    margin += log(_host_chance(chain, seed, target if is_whole else source))
    if is_joint:
        margin += carry_over(chain)
        margin += whole_score(chain)
    factor = partition_factor(chain)
    if margin + factor - totals.partition_factor > 0:
        totals.partition_factor = factor
        return
    for index in range(size):
        upper[movers[index]].group = source
    if is_joint:
        restore(chain)


@inner
def _draw_host(chain: Chain, seed: int) -> int:
    host = chain.lists[ROSTER, np.random.randint(0, chain.totals[0].num_clusters)]
    entry = chain.clusters[seed].first_contact if np.random.random() > _FAR_SHARE else NONE
    met = 0
    while entry != NONE:
        met += 1
        host = chain.contacts[entry].other if np.random.random() * met < 1 else host
        entry = chain.contacts[entry].following
    return host


@inner
def _host_chance(chain: Chain, seed: int, group: int) -> float:
    """That `_draw_host` gives a cluster of this group."""
    upper, count, far, near, met = chain.upper, chain.totals[0].num_clusters, 0, 0, 0
    for place in range(count):
        far += upper[chain.lists[ROSTER, place]].group == group
    entry = chain.clusters[seed].first_contact
    while entry != NONE:
        near, met = near + (upper[chain.contacts[entry].other].group == group), met + 1
        entry = chain.contacts[entry].following
    return _FAR_SHARE * far / count + (1 - _FAR_SHARE) * near / met if met else far / count


@inner
def _grow(chain: Chain, seed: int, bond: float) -> int:
    upper, movers = chain.upper, chain.lists[MOVERS]
    chain.totals[0].upper_visits += 1
    visit, head, size = chain.totals[0].upper_visits, 0, 1
    upper[seed].reached, movers[0] = visit, seed
    while head < size:
        entry = chain.clusters[movers[head]].first_contact
        head += 1
        while entry != NONE:
            entry, other = chain.contacts[entry].following, chain.contacts[entry].other
            is_open = upper[other].group == upper[seed].group and upper[other].reached != visit
            if is_open and np.random.random() < bond:
                upper[other].reached, movers[size] = visit, other
                size += 1
    return size


@inner
def _touching(chain: Chain, size: int, group: int) -> int:
    """The contacts between the patch and the rest of a group."""
    count = 0
    for index in range(size):
        entry = chain.clusters[chain.lists[MOVERS, index]].first_contact
        while entry != NONE:
            other = chain.upper[chain.contacts[entry].other]
            count += other.group == group and other.reached != chain.totals[0].upper_visits
            entry = chain.contacts[entry].following
    return count
