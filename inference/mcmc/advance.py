"""One chain on a `Target`: its start, and which moves it makes how often."""

from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.mcmc.landmarks import (
    Landmarks,
    leap_table,
    no_landmarks,
)
from hierarchy_ppl.inference.mcmc.starts import MOST_STATES_TO_EXPLORE, starting_partition
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.sweep import Draws, MoveCounts, run_sweeps
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array, Target


class Walk(NamedTuple):
    labels: Any  # (states,)
    logits: Any  # (4,): of the densities
    # Tuned in warm-up, and fixed afterwards.
    bias: Any  # (states + 1,): by coarseness; see `run_sweeps`
    landmarks: Landmarks
    typical_clusters: Any
    stage: Any  # of warm-up; −1 before it


def blank(size: int, most_landmarks: int = 0) -> Walk:
    landmarks = no_landmarks(size, most_landmarks * (size <= MOST_STATES_TO_EXPLORE))
    labels, clusters = np.zeros(size, np.int32), np.sqrt(size)
    return Walk(labels, np.zeros(4), np.zeros(size + 1), landmarks, clusters, np.float64(-1))


def start(target: Target, seed: int, most_landmarks: int = 0) -> Walk:
    rng = np.random.default_rng(seed)
    labels = starting_partition(target, rng)
    return blank(len(labels), most_landmarks)._replace(
        labels=labels, logits=rng.logistic(size=4), typical_clusters=np.float64(labels.max() + 1)
    )


def draw(
    target: Target, walk: Walk, seed: int, count: int, thinning: int
) -> tuple[Walk, Draws, int]:
    """The next `count` draws, and the number of sweeps that they took."""
    return run(target, walk, schedule_for(target, walk), seed, count, thinning, walk.bias)


def short_block(target: Target, walk: Walk, seed: int, share: float) -> Walk:
    """Random moves, on average `share` of a sweep."""
    schedule = schedule_for(target, walk)
    length = len(walk.labels) + schedule.jumps + schedule.patches + schedule.split_merges
    count = 1 + int(2 * share * length * np.random.default_rng(seed).random())
    return run(target, walk, schedule._replace(random_moves=count), seed)[0]


def move_densities(target: Target, walk: Walk, seed: int) -> Walk:
    unmapped = walk._replace(landmarks=no_landmarks(len(walk.labels), 0))
    return walk._replace(logits=run(target, unmapped, MoveCounts(), seed)[0].logits)


def schedule_for(target: Target, walk: Walk) -> MoveCounts:
    size, clusters = len(walk.labels), float(walk.typical_clusters)
    # Only jumps and far anchors make clusters that are in pieces, which a low penalty allows.
    is_loose = target.penalty < 10
    # Large clusters on sparse graphs are costly to split, and change shape best by patches.
    mean_size, mean_degree = size / clusters, 2 * target.num_edges / size
    sparseness = (3 / max(mean_degree, 3)) ** 2
    split_merges = (min(1 + size / 8, 6) + clusters / 3) * min(20 / mean_size, 1.0)
    return MoveCounts(
        scans=1,
        jumps=size if is_loose else 2,
        patches=int(size * min(mean_size / 40, 2.0) * sparseness),
        split_merges=max(int(split_merges), 1),
        far_share=0.4 if is_loose else 0.1,
        joint_share=min(5 / clusters, 0.8),
    )


def is_possible(target: Target, labels: Array) -> bool:
    """Whether the partition prior allows these labels."""
    sizes = np.bincount(labels)
    lowest = min(target.size_weights[sizes].min(), target.count_weights[len(sizes)])
    return bool(lowest > IMPOSSIBLE)


def run(
    target: Target,
    walk: Walk,
    schedule: MoveCounts,
    seed: int,
    count: int = 1,
    thinning: int = 1,
    bias: Array | None = None,
    temperature: float = 0.0,
) -> tuple[Walk, Draws, int]:
    """`run_sweeps` from a walk. With a `temperature`, it changes `bias` in place."""
    labels = np.array(walk.labels, np.int32)
    with np.errstate(divide="ignore"):
        held = np.log(target.densities) - np.log1p(-target.densities)
    logits = np.where(target.priors[:, 0] > 0, walk.logits, held).clip(-LOGIT_LIMIT, LOGIT_LIMIT)
    bias = np.zeros(len(labels) + 1) if bias is None else np.require(bias, float, ["C", "W"])
    leaps = leap_table(walk.landmarks, bias)
    drawn = Draws(np.empty((count, len(labels)), np.int32), np.empty((count, 4)), np.empty(count))
    made = run_sweeps(
        target, schedule, leaps, seed, labels, logits, bias, temperature, thinning, drawn
    )
    return walk._replace(labels=labels, logits=logits), drawn, made
