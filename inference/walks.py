"""One chain on a `Target`: its start, its warm-up, and which moves it makes how often."""

from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.sweep import Draws, Schedule, run_sweeps
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array, Target
from hierarchy_ppl.inference.starts import starting_partition

_SETTLING_SHARE = 0.2
_MOST_STATES_WITH_BIAS = 1_000


class Walk(NamedTuple):
    labels: Any  # (states,)
    logits: Any  # (4,): of the densities
    # Tuned in warm-up, and fixed afterwards.
    bias: Any  # (states + 1,): by the number of clusters; see `run_sweeps`
    typical_clusters: Any


def blank(size: int) -> Walk:
    return Walk(np.zeros(size, np.int32), np.zeros(4), np.zeros(size + 1), np.float64(1.0))


def start(target: Target, seed: int) -> Walk:
    rng = np.random.default_rng(seed)
    labels = starting_partition(target, rng)
    return blank(len(labels))._replace(
        labels=labels, logits=rng.logistic(size=4), typical_clusters=np.float64(labels.max() + 1)
    )


def warm_up(target: Target, walk: Walk, seed: int, sweeps: int, progress: float) -> Walk:
    """Make `sweeps` sweeps and tune; `progress` is the share of warm-up that is already done."""
    size = len(walk.labels)
    is_learning = progress >= _SETTLING_SHARE and size <= _MOST_STATES_WITH_BIAS
    bias = walk.bias.copy() if is_learning else np.zeros(size + 1)
    walk = _run(target, walk, schedule_for(target, walk), seed, bias, is_learning, 1, sweeps)[0]
    return walk._replace(bias=bias, typical_clusters=np.float64(walk.labels.max() + 1))


def draw(
    target: Target, walk: Walk, seed: int, count: int, thinning: int
) -> tuple[Walk, Draws, int]:
    """The next `count` draws, and the number of sweeps that they took."""
    schedule = schedule_for(target, walk)
    return _run(target, walk, schedule, seed, walk.bias.copy(), False, count, thinning)


def short_block(target: Target, walk: Walk, seed: int, share: float) -> Walk:
    """Random moves, on average `share` of a sweep."""
    schedule = schedule_for(target, walk)
    length = len(walk.labels) + schedule.jumps + schedule.split_merges
    count = 1 + int(2 * share * length * np.random.default_rng(seed).random())
    return _run_once(target, walk, schedule._replace(random_moves=count), seed)


def move_densities(target: Target, walk: Walk, seed: int) -> Walk:
    return _run_once(target, walk, Schedule(0, 0, 0, 0.0, 0.0, 0), seed)


def schedule_for(target: Target, walk: Walk) -> Schedule:
    size, clusters = len(walk.labels), float(walk.typical_clusters)
    # Only jumps and far anchors make clusters that are in pieces, which a low penalty allows.
    is_loose = target.penalty < 10
    split_merges = int(6 + clusters / 3)
    return Schedule(
        scans=1,
        jumps=size if is_loose else 2,
        split_merges=split_merges,
        far_share=0.4 if is_loose else 0.1,
        joint_share=min(0.5, 8 / split_merges),
        random_moves=0,
    )


def is_possible(target: Target, labels: Array) -> bool:
    """Whether the partition prior allows these labels."""
    sizes = np.bincount(labels)
    return bool(
        min(target.size_weights[sizes].min(), target.count_weights[len(sizes)]) > IMPOSSIBLE
    )


def _run_once(target: Target, walk: Walk, schedule: Schedule, seed: int) -> Walk:
    return _run(target, walk, schedule, seed, np.zeros_like(walk.bias), False, 1, 1)[0]


def _run(
    target: Target,
    walk: Walk,
    schedule: Schedule,
    seed: int,
    bias: Array,
    is_learning: bool,
    count: int,
    thinning: int,
) -> tuple[Walk, Draws, int]:
    labels = np.array(walk.labels, np.int32)
    with np.errstate(divide="ignore"):
        held = np.log(target.densities) - np.log1p(-target.densities)
    logits = np.where(target.priors[:, 0] > 0, walk.logits, held).clip(-LOGIT_LIMIT, LOGIT_LIMIT)
    drawn = Draws(np.empty((count, len(labels)), np.int32), np.empty((count, 4)), np.empty(count))
    made = run_sweeps(target, schedule, seed, labels, logits, bias, is_learning, thinning, drawn)
    return walk._replace(labels=labels, logits=logits), drawn, made
