"""Reversible sequences of moves, and the loop that records draws."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.inference.moves.build import build_chain, read_state, set_state
from hierarchy_ppl.inference.moves.chain import BIAS, Chain, Ties
from hierarchy_ppl.inference.moves.densities import slice_density
from hierarchy_ppl.inference.moves.flips import flip, rewire
from hierarchy_ppl.inference.moves.leap import LeapTable, leap, reflect
from hierarchy_ppl.inference.moves.patch import move_patch
from hierarchy_ppl.inference.moves.regroup import regroup
from hierarchy_ppl.inference.moves.scalars import move_scalar
from hierarchy_ppl.inference.moves.scores import coarseness, posterior_score
from hierarchy_ppl.inference.moves.single_state import gibbs, jump
from hierarchy_ppl.inference.moves.split_merge import split_merge
from hierarchy_ppl.inference.moves.swap import swap
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.moves.upper_patch import move_upper_patch

_BIAS_STEP = 1 / 16  # for each unit of temperature


class MoveCounts(NamedTuple):
    """The moves in one sweep. Exactness needs it to be fixed before the draws that are kept."""

    scans: int = 0  # Gibbs passes over all states: 0 or 1
    jumps: int = 0
    patches: int = 0
    split_merges: int = 0
    far_share: float = 0.0  # of split–merges, those whose anchors are any two states
    joint_share: float = 0.0  # of patches and split–merges, those that carry the densities along
    random_moves: int = 0  # if not 0, a sweep is this many of its moves, picked at random
    tunes: bool = False  # whether the scalars' slice widths adapt, which is for warm-up only
    reach: float = np.inf  # see `split_merge`
    guided_share: float = 0.0  # of split–merges, those that follow `Guides.bonds`
    regroups: int = 0
    restarts: bool = False  # whether each draw starts from the state already in its row of `Draws`
    flips: int = 0  # Gibbs passes over all latent edges: 0 or 1
    upper_patches: int = 0
    swaps: int = 0
    rewires: int = 0


class Guides(NamedTuple):
    """What warm-up has learned about where to propose."""

    leaps: LeapTable
    groups: Array  # see `regroup`
    bonds: Array  # see `split_merge`
    reflection: tuple[Array, Array, Array]  # the arguments of `reflect`


class Draws(NamedTuple):
    labels: Array  # (draws, states)
    logits: Array  # (draws, columns): see `Columns`
    log_density: Array  # (draws,): of the data, partition and logits, with the rest summed out


@inner
def _sweep(
    chain: Chain,
    schedule: MoveCounts,
    guides: Guides,
    ranges: Array,
    widths: Array,
    stop: Array,
) -> None:
    """Run the schedule forwards or backwards, at random, which makes the whole reversible."""
    scans_end = len(chain.states) * schedule.scans
    densities_end = scans_end + len(chain.densities)
    scalars_end = densities_end + len(ranges)
    flips_end = scalars_end + max(len(chain.pairs) - chain.totals[0].num_seen, 0) * schedule.flips
    rewires_end = flips_end + schedule.rewires
    upper_end = rewires_end + schedule.upper_patches * chain.totals[0].has_upper
    jumps_end = upper_end + schedule.jumps
    swaps_end = jumps_end + schedule.swaps
    patches_end = swaps_end + schedule.patches
    split_merges_end = patches_end + schedule.split_merges
    length = split_merges_end + schedule.regroups + 2
    is_backwards = np.random.random() < 0.5
    for step in range(schedule.random_moves or length):
        if stop[0]:
            return
        index = length - 1 - step if is_backwards else step
        if schedule.random_moves:
            index = np.random.randint(0, length)
        if index < scans_end:
            gibbs(chain, index)
        elif index < densities_end:
            slice_density(chain, index - scans_end)
        elif index < scalars_end:
            move_scalar(chain, index - densities_end, ranges, widths, schedule.tunes)
        elif index < flips_end:
            flip(chain, chain.totals[0].num_seen + index - scalars_end)
        elif index < rewires_end:
            rewire(chain)
        elif index < upper_end:
            move_upper_patch(chain)
        elif index < jumps_end:
            jump(chain)
        elif index < swaps_end:
            swap(chain)
        elif index < patches_end:
            move_patch(chain, schedule.joint_share)
        elif index < split_merges_end:
            is_joint = np.random.random() < schedule.joint_share
            bonds = guides.bonds[: len(guides.bonds) * (np.random.random() < schedule.guided_share)]
            split_merge(chain, schedule.far_share, schedule.reach, bonds, is_joint)
        elif index < length - 2:
            regroup(chain, guides.groups)
        elif index < length - 1:
            leap(chain, guides.leaps)
        else:
            reflect(chain, *guides.reflection)


@compiled
def run_sweeps(
    target: Target,
    schedule: MoveCounts,
    guides: Guides,
    seed: int,
    labels: Array,
    logits: Array,
    widths: Array,
    ties: Ties,
    bias: Array,
    temperature: float,
    thinning: int,
    drawn: Draws,
    stop: Array,
    has_extras: bool | None,
) -> int:
    """Fill `drawn`, leave the last state in `labels` and `logits`, and return the sweeps made.

    The chain runs on the posterior times exp(bias[coarseness]), which lowers the barriers between
    fine and coarse modes. A sweep counts only with probability ∝ exp(−bias); watched at those
    sweeps, the chain is reversible with respect to the posterior itself.

    If `temperature` is not 0, every sweep counts and the bias adapts, by well-tempered metadynamics
    (Barducci et al. 2008): barriers end up 1 + `temperature` times lower.

    Once another thread sets `stop[0]`, no more moves are made.
    """
    np.random.seed(seed)
    chain = build_chain(target, labels, logits, ties, has_extras)
    totals, is_learning, lowest, made = chain.totals[0], temperature > 0, 0.0, 0
    for step in range(len(bias)):
        chain.tables[BIAS, step] = bias[step]
        lowest = min(lowest, bias[step])
    if (is_learning or lowest < 0) and len(labels) > 1:
        totals.bias_scale = len(labels) / log(len(labels))
    for draw in range(len(drawn.labels)):
        if schedule.restarts:
            set_state(chain, drawn.labels[draw], drawn.logits[draw])
        counted = 0
        while counted < thinning and not stop[0]:
            _sweep(chain, schedule, guides, target.formula.ranges, widths, stop)
            made += 1
            step = coarseness(totals, totals.inside_pairs)
            if is_learning:
                bias[step] -= _BIAS_STEP * temperature * exp(bias[step] / temperature)
                chain.tables[BIAS, step] = bias[step]
            counted += is_learning or np.random.random() < exp(lowest - bias[step])
        read_state(chain, drawn.labels[draw], drawn.logits[draw])
        drawn.log_density[draw] = posterior_score(chain) + target.log_constant
    read_state(chain, labels, logits)
    return made
