"""Warm-up: find the modes, and tune what lets a chain cross between them.

Nothing here need be reversible. What it tunes is fixed before the draws that are kept.
"""

from bisect import bisect

import numpy as np

from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.advance import Walk
from hierarchy_ppl.inference.mcmc.landmarks import coarseness, no_landmarks, with_visits
from hierarchy_ppl.inference.mcmc.starts import MOST_STATES_TO_EXPLORE
from hierarchy_ppl.inference.moves.sweep import MoveCounts
from hierarchy_ppl.inference.moves.target import NO_LINKS, Array, P, Target, without_own_factors

_SEEDING, _SCOUTING, _LEARNING, _SETTLING = range(4)
_STAGES_END = (0.1, 0.4, 0.9)  # shares of warm-up
_SEEDING_P = 0.7
_RESTART_PS, _RESTART_SWEEPS = (0.97, 0.85, 0.4), 12
_TEMPERATURES = {_SCOUTING: 16.0, _LEARNING: 4.0}
# The bias that is kept has a level floor, so that every sweep near a peak counts. Its range is
# small, because mass that learning missed costs exp(range) sweeps for each one that counts.
_LEVELLED_NATS, _BIAS_NATS = 2.0, 3.0


def warm_up(target: Target, walk: Walk, seed: int, sweeps: int, progress: float) -> Walk:
    """Make `sweeps` sweeps; `progress` is the share of warm-up that is already done."""
    stage = bisect(_STAGES_END, progress)
    if stage == _SEEDING and walk.stage > _SEEDING:
        stage = _SCOUTING  # a later round
    is_new, walk = stage != walk.stage, walk._replace(stage=np.float64(stage))
    if stage == _SEEDING:
        # Among singletons every edge is a bridge, and q falls so low that no two can merge.
        return _seed(target._replace(link_rule=NO_LINKS), walk, seed, sweeps, _SEEDING_P)
    if is_new:
        walk = _fit_parameters(target, walk, seed)
    if len(walk.labels) > MOST_STATES_TO_EXPLORE:
        return _sweep_plainly(target, walk, seed, sweeps)
    if stage == _SETTLING:
        walk = _end_learning(target, walk, seed) if is_new else walk
        return advance.draw(target, walk, seed, 1, sweeps)[0]
    if is_new:
        walk = walk._replace(bias=np.zeros_like(walk.bias))
        if stage == _SCOUTING:
            walk = _with_restarts(target, walk, seed)
        else:
            # A soft choice, so that chains still start from different modes of like height.
            walk = _go_to_landmark(target, walk, seed, walk.landmarks.heights / 2)
    return _explore(target, walk, seed, sweeps, _TEMPERATURES[stage])


def _seed(target: Target, walk: Walk, seed: int, sweeps: int, p: float) -> Walk:
    """Grow dense clusters. With p free, small pieces can run together into one sparse giant."""
    if target.priors[P, 0] > 0:
        priors, densities = target.priors.copy(), target.densities.copy()
        priors[P], densities[P] = 0.0, p
        target = target._replace(priors=priors, densities=densities)
    return _sweep_plainly(target, _fit_parameters(target, walk, seed), seed, sweeps)


def _with_restarts(target: Target, walk: Walk, seed: int) -> Walk:
    """Add landmarks from short runs seeded otherwise, whose modes can be far off."""
    singletons = np.arange(len(walk.labels), dtype=np.int32)
    sources = [(target, p) for p in _RESTART_PS]
    if target.has_own_factors:
        # A model's own factors can have modes that the graph never proposes, and the reverse.
        factors_alone = target._replace(has_edges=False, link_rule=NO_LINKS)
        priors = np.where(target.priors > 0, target.priors, 1.0)
        graph_alone = without_own_factors(target)._replace(has_edges=True, priors=priors)
        sources += [(factors_alone, _SEEDING_P), (graph_alone, _SEEDING_P)] * 2
    for index, (source, p) in enumerate(sources if len(walk.landmarks.heights) else ()):
        own = seed ^ (8 << index)
        fresh = walk._replace(labels=singletons, landmarks=no_landmarks(len(singletons), 0))
        fresh = _fit_parameters(target, _seed(source, fresh, own, _RESTART_SWEEPS, p), own)
        drawn = advance.draw(target, fresh, own ^ 2, _RESTART_SWEEPS, 1)[1]
        walk = walk._replace(landmarks=with_visits(walk.landmarks, drawn.labels, drawn.log_density))
    return walk


def _schedule(target: Target, walk: Walk) -> MoveCounts:
    return advance.schedule_for(target, walk)._replace(tunes=True)


def _sweep_plainly(target: Target, walk: Walk, seed: int, sweeps: int) -> Walk:
    walk = advance.run(target, walk, _schedule(target, walk), seed, 1, sweeps)[0]
    return walk._replace(typical_clusters=np.float64(walk.labels.max() + 1))


def _explore(target: Target, walk: Walk, seed: int, sweeps: int, temperature: float) -> Walk:
    bias, schedule = walk.bias.copy(), _schedule(target, walk)
    walk, drawn, _ = advance.run(target, walk, schedule, seed, sweeps, 1, bias, temperature)
    clusters = np.mean(drawn.labels.max(axis=1) + 1)
    clusters += (walk.typical_clusters - clusters) * np.exp(-sweeps / 100)
    landmarks = with_visits(walk.landmarks, drawn.labels, drawn.log_density)
    return walk._replace(bias=bias, landmarks=landmarks, typical_clusters=clusters)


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
    labels = walk.landmarks.labels[chosen].astype(np.int32)
    return _fit_parameters(target, walk._replace(labels=labels), seed)


def _fit_parameters(target: Target, walk: Walk, seed: int) -> Walk:
    # The densities lean on each other, so one pass does not bring them to the new partition.
    for repeat in range(1, 8 if target.num_scalars else 4):
        walk = advance.move_parameters(target, walk, seed ^ repeat, tunes=True)
    return walk
