"""Move a patch of states across a border at once (Swendsen–Wang cuts; Barbu and Zhu 2005).

On a sparse graph a junction cannot change sides alone, because it would cut its lines off.
"""

from math import log

import numpy as np

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import MOVERS, Chain
from hierarchy_ppl.inference.moves.scores import multiply
from hierarchy_ppl.inference.moves.split_merge import test_transfer


@inner
def move_patch(chain: Chain, joint_share: float) -> None:
    """Pick an edge; if it is a border, propose that a random patch at one end cross over."""
    states, neighbours, movers = chain.states, chain.neighbours, chain.lists[MOVERS]
    seed = int(np.random.random() * len(states))
    degree = states[seed].hidden_from - states[seed].edges_from
    if degree == 0:
        return
    beyond = neighbours[states[seed].edges_from + int(np.random.random() * degree)].state
    source, target = states[seed].cluster, states[beyond].cluster
    if source == target:
        return
    reach, keeps_branches = 0.6 + 0.35 * np.random.random(), np.random.random() < 0.8
    chain.totals[0].visits += 1
    visit, head, size = chain.totals[0].visits, 0, 1
    states[seed].visit, movers[0] = visit, seed
    while head < size:
        state = states[movers[head]]
        for entry in range(state.edges_from, state.hidden_from):
            other = neighbours[entry].state
            is_open = states[other].cluster == source and states[other].visit != visit
            if is_open and np.random.random() < _bond(chain, head, other, reach, keeps_branches):
                states[other].visit, movers[size] = visit, other
                size += 1
        head += 1

    # The bonds inside the patch are as likely on the way back. Those around it must all fail, and
    # any edge on the border could have been the one picked.
    hastings, product, ways_there, ways_back = 0.0, 1.0, 0.0, 0.0
    for index in range(size):
        state = states[movers[index]]
        chance = 1 / (state.hidden_from - state.edges_from)
        for entry in range(state.edges_from, state.hidden_from):
            other = neighbours[entry].state
            fails = 1 - _bond(chain, index, other, reach, keeps_branches)
            if states[other].cluster == target:
                if fails == 0:
                    return
                ways_there += chance
                hastings, product = multiply(hastings, product, fails)
            elif states[other].cluster == source and states[other].visit != visit:
                ways_back += chance
                hastings, product = multiply(hastings, product, 1 / fails)
    if ways_back > 0:
        hastings += log(product * ways_back / ways_there)
        is_joint = np.random.random() < joint_share
        test_transfer(chain, source, target, size, size, hastings, is_joint)


@inlined
def _bond(chain: Chain, mover: int, other: int, reach: float, keeps_branches: bool) -> float:
    """The chance that a patch spreads along an edge. It must not depend on the partition."""
    first, second = chain.states[chain.lists[MOVERS, mover]], chain.states[other]
    if keeps_branches and min(first.loop_degree, second.loop_degree) == 0:
        return 1.0
    return reach * min(1.0, 4 / max(first.loop_degree + second.loop_degree, 1))
