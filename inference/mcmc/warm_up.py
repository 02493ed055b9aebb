"""Warm-up: find the modes, and tune what lets a chain cross between them.

Nothing here need be reversible. What it tunes is fixed before the draws that are kept.
"""

from bisect import bisect

import numpy as np
from scipy.ndimage import maximum_filter1d

from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.advance import Walk
from hierarchy_ppl.inference.mcmc.landmarks import coarseness, pooled, visits
from hierarchy_ppl.inference.mcmc.search import SEEDING_P, search
from hierarchy_ppl.inference.mcmc.starts import MOST_STATES_TO_EXPLORE, around_hubs
from hierarchy_ppl.inference.moves.target import NO_LINKS, Array, P, Target, holding

_SEEDING, _SCOUTING, _LEARNING, _SETTLING = range(4)
_STAGES_END = (0.1, 0.4, 0.9)  # shares of warm-up
_TEMPERATURES = {_SCOUTING: 16.0, _LEARNING: 4.0}
# The bias that is kept has a level floor, so that every sweep near a peak counts. Its range is
# small, because mass that learning missed costs exp(range) sweeps for each one that counts.
_LEVELLED_NATS, _BIAS_NATS = 2.0, 3.0
_FAR_AHEAD = 10.0  # nats


def warm_up(target: Target, walk: Walk, seed: int, sweeps: int, progress: float) -> Walk:
    """Make `sweeps` sweeps; `progress` is the share of warm-up that is already done."""
    stage = bisect(_STAGES_END, progress)
    if stage == _SEEDING and walk.stage > _SEEDING:
        stage = _SCOUTING  # a later round
    is_new, walk = stage != walk.stage, walk._replace(stage=np.float64(stage))
    if stage == _SEEDING:
        # Among singletons every edge is a bridge, and q falls so low that no two can merge. With p
        # free, small pieces can run together into one sparse giant.
        seeding = holding(target._replace(link_rule=NO_LINKS), P, SEEDING_P)
        return advance.settle(seeding, advance.fit_parameters(seeding, walk, seed), seed, sweeps)
    if is_new and stage == _SCOUTING:
        walk = _with_hubs(target, advance.fit_parameters(target, walk, seed), seed)
        walk = _after_search(target, advance.with_groups(target, walk, seed), seed)
        walk = advance.with_symmetries(target, walk, seed)
    if len(walk.labels) > MOST_STATES_TO_EXPLORE:
        return advance.settle(target, walk, seed, sweeps)
    if stage == _SETTLING:
        walk = _end_learning(target, walk, seed) if is_new else walk
        return advance.draw(target, walk, seed, 1, sweeps)[0]
    if is_new:
        walk = walk._replace(bias=np.zeros_like(walk.bias))
    if is_new and stage == _LEARNING:
        # A soft choice, so that chains still start from different modes of like height.
        walk = _go_to_landmark(target, walk, seed, walk.landmarks.heights / 2)
    return _explore(target, walk, seed, sweeps, _TEMPERATURES[stage])


def _with_hubs(target: Target, walk: Walk, seed: int) -> Walk:
    """Let hubs take in their neighbours at once, if that is better.

    Seeding leaves those alone, and one by one they would each cost as much as all the others.
    """
    if (labels := around_hubs(target, walk.labels)) is None:
        return walk
    joined = advance.retuned(advance.fit_parameters(target, walk._replace(labels=labels), seed))
    return max(walk, joined, key=lambda each: advance.as_draw(target, each).log_density[0])


def _after_search(target: Target, walk: Walk, seed: int) -> Walk:
    """Keep what the scouts found as landmarks, and go on from the best scout if it is far ahead."""
    is_mapped = len(walk.landmarks.heights) > 0
    has_data = len(target.tasks) > 0 or walk.groups.max() >= 0
    if not (scouts := search(target, walk, seed) if is_mapped or has_data else []):
        return walk
    if is_mapped:
        found = (visits(target, scout.drawn) for scout in scouts)
        walk = walk._replace(landmarks=pooled(walk.landmarks, *found))
    best = max(scouts, key=lambda scout: scout.height)
    if has_data and best.height > scouts[0].height + _FAR_AHEAD:
        return advance.retuned(walk._replace(labels=best.walk.labels, logits=best.walk.logits))
    return walk


def _explore(target: Target, walk: Walk, seed: int, sweeps: int, temperature: float) -> Walk:
    bias, schedule = walk.bias.copy(), advance.schedule_for(target, walk)._replace(tunes=True)
    walk, drawn, _ = advance.run(target, walk, schedule, seed, sweeps, 1, bias, temperature)
    recent = drawn.labels[:: -max(sweeps // 10, 1)]
    clusters = np.mean([advance.effective_clusters(labels) for labels in recent])
    clusters *= (walk.typical_clusters / clusters) ** np.exp(-sweeps / 50)
    landmarks = pooled(walk.landmarks, visits(target, drawn))
    return walk._replace(bias=bias, landmarks=landmarks, typical_clusters=clusters)


def levelling_bias(labels: Array) -> Array:
    """The bias under which fine and coarse modes of these draws take like shares of the sweeps.

    A chain crosses between two modes about as often as it tries from the rarer one.
    """
    size = labels.shape[1]
    counts = np.bincount(coarseness(labels), minlength=size + 1)
    counts = maximum_filter1d(counts, 1 + 2 * (size // 100))
    return -np.log(np.maximum(counts / counts.max() * np.exp(_BIAS_NATS), 1.0))


def _end_learning(target: Target, walk: Walk, seed: int) -> Walk:
    """Trim the bias, and leave the barrier that learning may have ended on."""
    lowest = walk.bias.min() + _LEVELLED_NATS
    bias = np.clip(walk.bias, lowest, lowest + _BIAS_NATS)
    walk, is_deep = walk._replace(bias=bias - bias.max()), bias < lowest + _BIAS_NATS
    if is_deep[coarseness(walk.labels[None])[0]]:
        return walk
    return _go_to_landmark(target, walk, seed, walk.landmarks.heights)


def _go_to_landmark(target: Target, walk: Walk, seed: int, log_weights: Array) -> Walk:
    if not np.isfinite(log_weights).any():
        return walk
    chosen = np.argmax(log_weights + np.random.default_rng(seed).gumbel(size=len(log_weights)))
    labels, logits = walk.landmarks.labels[chosen].astype(np.int32), np.array(walk.logits)
    logits[target.columns.upper] = walk.landmarks.upper[chosen]
    return advance.fit_parameters(target, walk._replace(labels=labels, logits=logits), seed)
