"""One chain on a `Target`: its start, and which moves it makes how often."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from hierarchy_ppl.inference.mcmc.groups import MOST_MEMBERS, find_groups, frequent_tasks
from hierarchy_ppl.inference.mcmc.landmarks import (
    Landmarks,
    bonds_of,
    leap_table,
    no_landmarks,
)
from hierarchy_ppl.inference.mcmc.starts import (
    MOST_STATES_TO_EXPLORE,
    connected,
    starting_partition,
)
from hierarchy_ppl.inference.mcmc.symmetries import find_symmetries
from hierarchy_ppl.inference.mcmc.threads import stop_flag
from hierarchy_ppl.inference.moves.chain import NONE, Ties
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.scoring import factor_scores, with_scalars
from hierarchy_ppl.inference.moves.sweep import Draws, Guides, MoveCounts, run_sweeps
from hierarchy_ppl.inference.moves.target import (
    DENSITIES,
    FORBIDDING,
    IMPOSSIBLE,
    Array,
    Columns,
    Target,
    columns_for,
)
from hierarchy_ppl.inference.tracing.checks import valid_scalars

_STEPS_FOR_A_PAIR = 100  # of a formula, which take as long as sweeping one state or pair
_SYMMETRIES = 12
_COST_OF_NESTING = 4.0  # sweeps
_DENSITIES_ALONE = columns_for(0, 0, 0)


class Walk(NamedTuple):
    labels: Any  # (states,)
    logits: Any  # of the densities, and then the rest of the state: see `Columns`
    # Tuned in warm-up, and fixed afterwards.
    bias: Any  # (states + 1,): by coarseness; see `run_sweeps`
    landmarks: Landmarks
    groups: Any  # (groups, members): see `regroup`
    symmetries: Any  # (symmetries, states): see `reflect`
    typical_clusters: Any  # see `effective_clusters`
    stage: Any  # of warm-up; −1 before it
    widths: Any  # (scalars,): of their slices
    ties: Ties  # of strength 0, but while the evidence is estimated


def blank(size: int, most_landmarks: int = 0, columns: Columns = _DENSITIES_ALONE) -> Walk:
    logits, room = np.zeros(columns.width), most_landmarks * (size <= MOST_STATES_TO_EXPLORE)
    return Walk(
        labels=np.zeros(size, np.int32),
        logits=logits,
        bias=np.zeros(size + 1),
        landmarks=no_landmarks(size, room, len(logits[columns.upper]) > 0),
        groups=np.full((min(max(size // 2, 16), 500), min(size, MOST_MEMBERS)), NONE, np.int32),
        symmetries=np.full((_SYMMETRIES * (room > 0), size), NONE, np.int32),
        typical_clusters=np.sqrt(size),
        stage=np.float64(-1),
        widths=np.full(len(logits[columns.scalars]), 2.0),
        ties=Ties(np.arange(size, dtype=np.int32), np.float64(0)),
    )


def start(target: Target, seed: int, most_landmarks: int = 0) -> Walk:
    rng = np.random.default_rng(seed)
    labels, columns = starting_partition(target, rng), target.columns
    walk = blank(len(labels), most_landmarks, columns)
    walk.logits[:4] = rng.logistic(size=4)
    if target.num_scalars:
        free = [slot for slot, (a, _) in zip(DENSITIES, target.priors, strict=True) if a > 0]
        walk.logits[columns.scalars] = valid_scalars(target, free, rng)
    if target.has_latent_edges:
        degrees = rng.uniform(0, len(labels), len(target.pairs) - target.num_edges)
        walk.logits[columns.edges] = degrees < rng.uniform(0, 3)
    if target.nesting.penalty_2 >= FORBIDDING:  # one group for each piece of the graph
        walk.logits[columns.upper] = connected(target, 0 * labels)
    return retuned(walk._replace(labels=labels))


def effective_clusters(labels: Array) -> float:
    """The number of states over the size of a random state's cluster. Singletons hardly count."""
    sizes = np.bincount(labels).astype(float)
    return np.float64(len(labels) ** 2 / (sizes @ sizes))


def retuned(walk: Walk) -> Walk:
    return walk._replace(typical_clusters=effective_clusters(walk.labels))


def with_groups(target: Target, walk: Walk, seed: int) -> Walk:
    scalars, rng = walk.logits[target.columns.scalars], np.random.default_rng(seed)
    held = with_scalars(target, scalars)[0] if target.num_scalars else target
    return walk._replace(groups=find_groups(held, len(walk.groups), rng))


def with_symmetries(target: Target, walk: Walk, seed: int) -> Walk:
    rng = np.random.default_rng(seed)
    return walk._replace(symmetries=find_symmetries(target, len(walk.symmetries), rng))


def draw(
    target: Target, walk: Walk, seed: int, count: int, thinning: int
) -> tuple[Walk, Draws, int]:
    """The next `count` draws, and the number of sweeps that they took."""
    return run(target, walk, schedule_for(target, walk), seed, count, thinning, walk.bias)


def short_block(target: Target, walk: Walk, seed: int, share: float) -> Walk:
    """Random moves, on average `share` of a sweep."""
    schedule = schedule_for(target, walk)
    length = len(walk.labels) + schedule.jumps + schedule.patches + schedule.split_merges
    length += schedule.swaps + schedule.upper_patches + schedule.rewires
    length += len(walk.logits[target.columns.edges])
    count = 1 + int(2 * share * length * np.random.default_rng(seed).random())
    return run(target, walk, schedule._replace(random_moves=count), seed)[0]


def without_leaps(walk: Walk) -> Walk:
    size = len(walk.labels)
    return walk._replace(landmarks=no_landmarks(size, 0), symmetries=walk.symmetries[:0])


def move_parameters(
    target: Target, walk: Walk, seed: int, passes: int = 1, tunes: bool = False
) -> Walk:
    """Move all but the partition."""
    patches = _upper_patches(target, effective_clusters(walk.labels))
    schedule = MoveCounts(tunes=tunes, flips=1, upper_patches=patches)
    moved = run(target, without_leaps(walk), schedule, seed, 1, passes)[0]
    return walk._replace(logits=moved.logits, widths=moved.widths)


def fit_parameters(target: Target, walk: Walk, seed: int) -> Walk:
    # The densities lean on each other, so one pass does not bring them to a new partition.
    return move_parameters(target, walk, seed ^ 1, 8, tunes=True)


def settle(target: Target, walk: Walk, seed: int, sweeps: int) -> Walk:
    """Sweeps with no bias, which tune as they go."""
    schedule = schedule_for(target, walk)._replace(tunes=True)
    return retuned(run(target, walk, schedule, seed, 1, sweeps)[0])


def sweep_cost(target: Target) -> float:
    """Roughly how many times longer a sweep takes for the model's own factors and scalars."""
    layout, size = target.formula.layout, target.num_states
    for_partition = layout.partition_end - layout.writes_end
    for_cluster = len(target.formula.steps) - layout.rewards_end
    steps = (15 + size / 4) * for_partition + 3 * size * for_cluster
    steps += 7 * target.num_scalars * (layout.writes_end + for_partition)
    cost = 1 + _COST_OF_NESTING * target.is_nested
    return cost + steps / (_STEPS_FOR_A_PAIR * (size + len(target.pairs)))


def schedule_for(target: Target, walk: Walk) -> MoveCounts:
    size, clusters = len(walk.labels), float(walk.typical_clusters)
    # Only jumps and far anchors make clusters that are in pieces, which a low penalty allows.
    is_loose = target.penalty < 10
    # Large clusters on sparse graphs have many shapes, between which one state cannot lead.
    mean_size, mean_degree = size / clusters, 2 * target.num_edges / size
    sparseness = (3 / max(mean_degree, 3)) ** 2
    for_shapes = sparseness * min(max(mean_size - 10, 0), 100) / 5
    # On a map, the slowest thing is a junction's change of sides, even between clusters of a dozen.
    for_junctions = sparseness * min(max(mean_size - 8, 0) / 4, 1.0)
    # A whole branch changes sides mostly when a border is redrawn, and each cluster has a few.
    for_borders = max(for_shapes, 2 * clusters * for_junctions)
    split_merges = min(1 + size / 8, 6) + clusters / 3 + for_borders
    return MoveCounts(
        scans=1,
        jumps=size if is_loose else 2,
        swaps=size * bool(not is_loose and len(frequent_tasks(target))),
        patches=int(size * sparseness * max(min((mean_size / 40) ** 2, 6.0), for_junctions)),
        split_merges=int(split_merges),
        reach=max(40.0, 300 * sparseness, size / split_merges),
        guided_share=min(2 * for_shapes / split_merges, 0.9) * (for_shapes >= 0.5),
        regroups=min(ceil(np.count_nonzero(walk.groups[:, 0] != NONE) / 6), 8),
        far_share=0.4 if is_loose else 0.1 + 0.3 * for_shapes / split_merges,
        joint_share=min(5 / clusters, 0.8),
        flips=1,
        rewires=min(len(walk.logits[target.columns.edges]), size),
        upper_patches=_upper_patches(target, clusters),
    )


def _upper_patches(target: Target, clusters: float) -> int:
    return int(6 + 3 * clusters) if target.is_nested else 0


def is_possible(target: Target, labels: Array, logits: Array | None = None) -> bool:
    """Whether the partition prior and the model's own factors allow this state."""
    if target.num_scalars and logits is not None:
        target, log_weight = with_scalars(target, logits[target.columns.scalars])
        if not np.isfinite(log_weight):
            return False
    sizes = np.bincount(labels)
    lowest = min(target.size_weights[sizes].min(), target.count_weights[len(sizes)])
    is_scored = not target.has_own_factors or np.isfinite(factor_scores(target, labels[None])).all()
    return bool(lowest > IMPOSSIBLE and is_scored)


def with_held(target: Target, logits: Array) -> Array:
    """New logits, in which the densities that do not move have the target's values."""
    logits = np.array(logits, float, order="C")
    levels: list[Any] = [(slice(4), target)]
    levels += [(target.columns.upper_densities, target.nesting)] if target.is_nested else []
    for columns, level in levels:
        densities = np.where(level.priors[:, 0] > 0, logits[..., columns], logit(level.densities))
        logits[..., columns] = densities.clip(-LOGIT_LIMIT, LOGIT_LIMIT)
    return logits


def log_densities(target: Target, labels: Array, logits: Array) -> Array:
    """Of the data and each row of `logits`, with a row of `labels` each or one for all."""
    rows = np.broadcast_to(labels, (len(logits), target.num_states))
    scores = _scored(target, rows, logits).log_density
    is_beyond = (abs(logits[:, :4]) > LOGIT_LIMIT) & (target.priors[:, 0] > 0)
    return np.where(is_beyond.any(axis=1), -np.inf, scores)


def as_draw(target: Target, walk: Walk) -> Draws:
    """The walk's state as it is."""
    labels, logits = np.array(walk.labels[None], np.int32), with_held(target, walk.logits[None])
    return Draws(labels, logits, _scored(target, labels, logits).log_density)


def _scored(target: Target, labels: Array, logits: Array) -> Draws:
    """By no sweeps from each row, which saves compiling another function."""
    first = blank(target.num_states, 0, target.columns)._replace(labels=labels[0], logits=logits[0])
    return run(target, first, MoveCounts(), 0, len(labels), 0, starts=(labels, logits))[1]


def run(
    target: Target,
    walk: Walk,
    schedule: MoveCounts,
    seed: int,
    count: int = 1,
    thinning: int = 1,
    bias: Array | None = None,
    temperature: float = 0.0,
    starts: tuple[Array, Array] | None = None,
) -> tuple[Walk, Draws, int]:
    """`run_sweeps` from a walk. With a `temperature`, it changes `bias` in place.

    With `starts`, which are rows of labels and of logits, each draw begins from its own row.
    """
    labels, logits = np.array(walk.labels, np.int32), with_held(target, walk.logits)
    bias = np.zeros(len(labels) + 1) if bias is None else np.require(bias, float, ["C", "W"])
    edges = target.pairs[: None if target.has_latent_edges else target.num_edges]
    widths = np.array(walk.widths, float)
    guides = Guides(
        leap_table(walk.landmarks, bias),
        np.array(walk.groups[walk.groups[:, 0] != NONE], np.int32),
        bonds_of(walk.landmarks, edges) if schedule.guided_share else np.empty(0),
        (
            np.array(walk.symmetries[walk.symmetries[:, 0] != NONE], np.int32),
            np.empty((2, len(labels)), np.int32),
            np.empty((2, len(labels) * target.is_nested), np.int32),
        ),
    )
    ties = Ties(np.array(walk.ties.partners, np.int32), float(walk.ties.strength))
    drawn = Draws(
        np.empty((count, len(labels)), np.int32), np.empty((count, len(logits))), np.empty(count)
    )
    if starts is not None:
        drawn.labels[:], drawn.logits[:] = starts[0], with_held(target, starts[1])
    made = run_sweeps(
        target,
        schedule._replace(restarts=starts is not None),
        guides,
        seed,
        labels,
        logits,
        widths,
        ties,
        bias,
        temperature,
        thinning,
        drawn,
        stop_flag(),
        len(logits) > len(DENSITIES) or target.has_latent_edges or None,
    )
    return walk._replace(labels=labels, logits=logits, widths=widths), drawn, made
