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
_LONGEST_EXCURSION = 2_000


class Schedule(NamedTuple):
    """The moves in one sweep. Exactness needs it to be fixed before the draws that are kept."""

    scans: int  # Gibbs passes over all states: 0 or 1
    jumps: int
    split_merges: int
    far_share: float  # of split–merges, those whose anchors are any two states
    joint_share: float  # of split–merges, those that carry the densities along
    random_moves: int  # if not 0, a sweep is this many of the moves above, picked at random


class Draws(NamedTuple):
    labels: Array  # (draws, states)
    logits: Array  # (draws, 4)
    log_density: Array  # (draws,)


@inner
def sweep(chain: Chain, schedule: Schedule) -> None:
    """Run the schedule forwards or backwards, at random, which makes the whole reversible."""
    scanned = len(chain.states) * schedule.scans
    length = 4 + scanned + schedule.jumps + schedule.split_merges
    is_backwards = np.random.random() < 0.5
    for step in range(schedule.random_moves or length):
        index = length - 1 - step if is_backwards else step
        _move(chain, schedule, np.random.randint(0, length) if schedule.random_moves else index)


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
    thinning: int,
    drawn: Draws,
) -> int:
    """Fill `drawn`, leave the last state in `labels` and `logits`, and return the sweeps made.

    The chain runs on the posterior times exp(bias[K]), which lowers the barriers between modes of
    different K. A sweep counts only with probability ∝ exp(−bias[K]); watched at those sweeps, the
    chain is reversible with respect to the posterior itself. An excursion is as long backwards as
    forwards, so rejecting the longest keeps that true. While `is_learning`, the bias adapts and
    every sweep counts.
    """
    np.random.seed(seed)
    chain = build_chain(target, labels, logits)
    lowest, made = _set_bias(chain, bias), 0
    for draw in range(len(drawn.labels)):
        counted = uncounted = 0
        while counted < thinning:
            sweep(chain, schedule)
            made += 1
            uncounted += 1
            count = chain.totals[0].num_clusters
            if is_learning:
                bias[count] -= _BIAS_STEP * exp(bias[count] / _BIAS_TEMPERATURE)
                chain.tables[BIAS, count] = bias[count]
            if is_learning or np.random.random() < exp(lowest - bias[count]):
                read_state(chain, labels, logits)
                counted, uncounted = counted + 1, 0
            elif uncounted == _LONGEST_EXCURSION:
                chain = build_chain(target, labels, logits)
                _set_bias(chain, bias)
                counted, uncounted = counted + 1, 0
        read_state(chain, drawn.labels[draw], drawn.logits[draw])
        drawn.log_density[draw] = log_density(chain)
    return made


@inner
def _set_bias(chain: Chain, bias: Array) -> float:
    lowest = np.inf
    for count in range(len(bias)):
        chain.tables[BIAS, count] = bias[count]
        lowest = min(lowest, bias[count])
    return lowest
