"""The parts of the joint density, with only the bridges summed out."""

from math import log
from typing import Any

from hierarchy_ppl.compiled import inner
from hierarchy_ppl.inference.moves.target import ADJACENT_LINKS, P_TASK, Array, P, Q
from hierarchy_ppl.inference.paper.state import EDGE, PaperChain


@inner
def edge_logs(chain: PaperChain) -> tuple[float, float, float, float]:
    """The log probabilities of an edge and a gap inside a cluster, then of both across."""
    if not chain.totals[0].has_edges:
        return 0.0, 0.0, 0.0, 0.0
    p, q = chain.densities[P], chain.densities[Q]
    across_gap = p.complement + p.value * q.complement
    return log(p.value), log(p.complement), log(p.value * q.value), log(across_gap)


@inner
def across_density(chain: PaperChain) -> float:
    if not chain.totals[0].has_edges:
        return 1.0
    return chain.densities[P].value * chain.densities[Q].value


@inner
def bridge_weight(link_rule: int, contact: Any, possible_pairs: int, across: float) -> float:
    """What a link multiplies the likelihood of the edges by. It is 0 if no bridge is possible."""
    if link_rule == ADJACENT_LINKS:
        return 1.0 / (across * possible_pairs)
    return (contact.edges / across + contact.hidden) / possible_pairs


@inner
def starts_score(chain: PaperChain, size: int, starts: int) -> float:
    """The normaliser of the tasks that start in a cluster."""
    if starts == 0:
        return 0.0
    return -starts * log(size + chain.densities[P_TASK].value * (len(chain.states) - size))


@inner
def pairs_joined(states: Array, neighbours: Array, state: int, label: int, mark: int) -> int:
    """How many pairs in a cluster have a path only thanks to `state`, its own pairs included."""
    states[state].mark = mark
    joined, reached = 0, 1
    for first_step in range(states[state].first, states[state].last):
        if neighbours[first_step].kind != EDGE:
            break
        root = neighbours[first_step].state
        if states[root].cluster != label or states[root].mark == mark:
            continue
        states[root].mark, states[0].queued = mark, root
        head, piece = 0, 1
        while head < piece:
            here = states[states[head].queued]
            head += 1
            for step in range(here.first, here.last):
                if neighbours[step].kind != EDGE:
                    break
                other = states[neighbours[step].state]
                if other.cluster == label and other.mark != mark:
                    other.mark, states[piece].queued = mark, neighbours[step].state
                    piece += 1
        joined += reached * piece
        reached += piece
    return joined
