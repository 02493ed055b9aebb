"""Reversible sequences of moves, and the loop that records draws."""

from math import exp
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.inference.moves.build import build_chain, read_state
from hierarchy_ppl.inference.moves.chain import BIAS, ROSTER, Chain
from hierarchy_ppl.inference.moves.densities import slice_density
from hierarchy_ppl.inference.moves.scores import whole_score
from hierarchy_ppl.inference.moves.single_state import gibbs, jump
from hierarchy_ppl.inference.moves.split_merge import split_merge
from hierarchy_ppl.inference.moves.target import Array, Target

# Well-tempered metadynamics (Barducci et al. 2008): the bias settles where the chain visits each
# K in proportion to P(K) ** (1 / (1 + _BIAS_TEMPERATURE)).
_BIAS_TEMPERATURE = 3.0
_BIAS_STEP = 0.25


class Schedule(NamedTuple):
    """The moves in one sweep. Exactness needs it to be fixed before the draws that are kept."""

    scans: int  # Gibbs passes over all states: 0 or 1
    jumps: int
    split_merges: int
    far_share: float  # of split–merges, those whose anchors are any two states
    joint_share: float  # of split–merges, those that carry the densities along


@inner
def sweep(chain: Chain, schedule: Schedule) -> None:
    """Run the schedule forwards or backwards, at random, which makes the whole reversible."""
    scanned = len(chain.states) * schedule.scans
    length = 4 + scanned + schedule.jumps + schedule.split_merges
    is_backwards = np.random.random() < 0.5
    for step in range(length):
        _move(chain, schedule, length - 1 - step if is_backwards else step)


@inner
def random_moves(chain: Chain, schedule: Schedule, count: int) -> None:
    """A reversible block that can be shorter than a sweep."""
    length = 4 + len(chain.states) * schedule.scans + schedule.jumps + schedule.split_merges
    for _ in range(count):
        _move(chain, schedule, np.random.randint(0, length))


@inner
def _move(chain: Chain, schedule: Schedule, index: int) -> None:
    scanned = len(chain.states) * schedule.scans
    if index < scanned:
        gibbs(chain, index)
    elif index < scanned + 4:
        slice_density(chain, index - scanned)
    elif index < scanned + 4 + schedule.jumps:
        jump(chain)
    else:
        split_merge(chain, schedule.far_share, np.random.random() < schedule.joint_share)


@inner
def log_density(chain: Chain) -> float:
    """The collapsed log posterior of the partition and the logits, up to a constant."""
    totals = chain.totals[0]
    score = whole_score(chain) - chain.tables[BIAS, totals.num_clusters]
    for place in range(totals.num_clusters):
        score -= totals.penalty * chain.clusters[chain.lists[ROSTER, place]].broken
    return score


@compiled
def run_sweeps(
    target: Target,
    schedule: Schedule,
    seed: int,
    labels: Array,
    logits: Array,
    bias: Array,
    is_learning: bool,
    sweeps_per_draw: int,
    budget: int,
    drawn_labels: Array,
    drawn_logits: Array,
    drawn_densities: Array,
) -> int:
    """Fill the `drawn_` arrays, leaving the last state in `labels` and `logits`.

    The chain runs on the posterior times exp(bias[K]), which lowers the barriers between modes of
    different K. A sweep counts only with probability ∝ exp(−bias[K]); watched at those sweeps, the
    chain is reversible with respect to the posterior itself. While `is_learning`, the bias adapts
    and every sweep counts.

    Returns the number of sweeps made, or −1 if `budget` ran out first.
    """
    np.random.seed(seed)
    chain = build_chain(target, labels, logits)
    totals, lowest, made = chain.totals[0], np.inf, 0
    for count in range(len(bias)):
        chain.tables[BIAS, count] = bias[count]
        lowest = min(lowest, bias[count])
    for draw in range(len(drawn_labels)):
        counted = 0
        while counted < sweeps_per_draw:
            if made == budget:
                read_state(chain, labels, logits)
                return -1
            sweep(chain, schedule)
            made += 1
            count = totals.num_clusters
            if is_learning:
                bias[count] -= _BIAS_STEP * exp(bias[count] / _BIAS_TEMPERATURE)
                chain.tables[BIAS, count] = bias[count]
            counted += is_learning or np.random.random() < exp(lowest - bias[count])
        read_state(chain, drawn_labels[draw], drawn_logits[draw])
        drawn_densities[draw] = log_density(chain)
    read_state(chain, labels, logits)
    return made
