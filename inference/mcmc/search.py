"""Look for modes that a chain would not wander into, from each source of evidence in turn.

A *scout* is a short run of the sampler from a partition that one source favours. Its draws are
comparable with a chain's, as the best partition that an optimiser could find would not be.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.distributions.product_draws import relabel
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.advance import Walk
from hierarchy_ppl.inference.mcmc.groups import adjacency, frequent_tasks, shortest_paths
from hierarchy_ppl.inference.mcmc.starts import MOST_STATES_TO_EXPLORE
from hierarchy_ppl.inference.moves.chain import NONE
from hierarchy_ppl.inference.moves.sweep import Draws
from hierarchy_ppl.inference.moves.target import (
    NO_LINKS,
    P_TASK,
    Array,
    P,
    Target,
    holding,
    without_own_factors,
)
from hierarchy_ppl.posterior.partitions import distinct_rows, pieces

SEEDING_P = 0.7
_RESTART_PS, _LOW_P_TASKS, _SWEEPS = (0.97, 0.85, 0.4), (0.03, 0.001), 12
_MOST_GROUPS, _MOST_FLOWS, _MOST_FOLLOWED, _MOST_STEPS = 24, 4, 4, 6
# In nats: a graft this far below its base is not followed up, and a step must gain this much.
_DEPTH, _PROGRESS = 60.0, 4.0
_FEWEST_DISSOLVED, _DISSOLVED_DEPTH = 4, 6.0  # states, and nats


class Scout(NamedTuple):
    walk: Walk  # where it ended, with no landmarks
    drawn: Draws

    @property
    def height(self) -> float:
        """Its typical log density, once it has settled."""
        return float(np.median(self.drawn.log_density[_SWEEPS // 2 :]))

    @property
    def resting_place(self) -> Array | None:
        """The partition that it kept to for most of that time, if there is one."""
        labels = self.drawn.labels[_SWEEPS // 2 :]
        first, which = distinct_rows(labels)
        counts = np.bincount(which)
        return labels[first[counts.argmax()]] if 2 * counts.max() >= len(labels) else None


def search(target: Target, walk: Walk, seed: int) -> list[Scout]:
    """Scouts from fresh starts, and then from grafts on the best partition so far, repeatedly."""
    rng = np.random.default_rng(seed)
    walk = advance.without_leaps(walk)._replace(bias=0 * walk.bias)
    if not (len(target.tasks) or (walk.groups != NONE).any()):
        return _with_dissolved(target, list(_restarts(target, walk, rng)), rng)
    scouts = [_scout(target, walk, rng), *_restarts(target, walk, rng)]
    height = -np.inf
    for _ in range(_MOST_STEPS):
        best = max(scouts, key=lambda scout: scout.height)
        if best.height < height + _PROGRESS:
            break
        height = best.height
        scouts += _follow_grafts(target, best, rng)
    return _with_dissolved(target, scouts, rng)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _scout(target: Target, walk: Walk, rng: np.random.Generator) -> Scout:
    walk = advance.retuned(advance.fit_parameters(target, walk, _seed(rng)))
    walk, drawn, _ = advance.draw(target, walk, _seed(rng), _SWEEPS, 1)
    return Scout(advance.retuned(walk), drawn)


def _restarts(target: Target, walk: Walk, rng: np.random.Generator) -> Iterator[Scout]:
    """Each source is the target with some evidence left out, or with a density held."""
    if target.num_states > MOST_STATES_TO_EXPLORE:
        return
    sources = [holding(target, P, p) for p in _RESTART_PS]
    if target.has_own_factors:
        alone = target._replace(has_edges=False, link_rule=NO_LINKS)
        priors = np.where(target.priors > 0, target.priors, 1.0)
        graph = without_own_factors(target)._replace(has_edges=True, priors=priors)
        sources += [holding(source, P, SEEDING_P) for source in (alone, graph)] * 2
    singletons = advance.retuned(walk._replace(labels=np.arange(target.num_states, dtype=np.int32)))
    starts = [(source, singletons) for source in sources]
    if target.tasks[:, 2].sum() > 10:
        # Several commutes may pay only together, by letting p_task fall.
        starts += [(holding(target, P_TASK, value), walk) for value in _LOW_P_TASKS]
    for source, start in starts:
        fitted = advance.fit_parameters(source, start, _seed(rng))
        yield _scout(target, advance.settle(source, fitted, _seed(rng), _SWEEPS), rng)


def _with_dissolved(target: Target, scouts: list[Scout], rng: np.random.Generator) -> list[Scout]:
    """Add scouts from each sharp mode, with one cluster broken into single states.

    No small move leads there from a dense cluster, since every state would have to leave at once.
    """
    best, found = max((scout.height for scout in scouts), default=0.0), list(scouts)
    bases = {
        labels.tobytes(): (labels, scout)
        for scout in scouts
        if (labels := scout.resting_place) is not None and scout.height > best - _DISSOLVED_DEPTH
    }
    alone = target.num_states + np.arange(target.num_states)
    for labels, base in bases.values():
        large = np.flatnonzero(np.bincount(labels) >= _FEWEST_DISSOLVED)
        for label in rng.permutation(large)[:_MOST_GROUPS]:
            walk = base.walk._replace(labels=relabel(np.where(labels == label, alone, labels)))
            walk = advance.fit_parameters(target, walk, _seed(rng))
            if advance.as_draw(target, walk).log_density[0] > best - _DISSOLVED_DEPTH:
                found.append(_scout(target, walk, rng))
    return found


def _follow_grafts(target: Target, base: Scout, rng: np.random.Generator) -> list[Scout]:
    grafts = np.array([base.walk.labels, *_grafts(target, base.walk, rng)], np.int32)
    fitted = [
        advance.fit_parameters(target, base.walk._replace(labels=labels), _seed(rng))
        for labels in grafts[distinct_rows(grafts)[0][1:]]
    ]
    heights = np.array([advance.as_draw(target, walk).log_density[0] for walk in fitted])
    order = np.argsort(-heights)[:_MOST_FOLLOWED]
    return [
        _scout(target, fitted[row], rng) for row in order if heights[row] > base.height - _DEPTH
    ]


def _grafts(target: Target, walk: Walk, rng: np.random.Generator) -> Iterator[Array]:
    """The partition with groups carved out as clusters, or with their clusters merged."""
    labels, edges = walk.labels, target.pairs[: target.num_edges]
    groups = [row[row != NONE] for row in walk.groups if row[0] != NONE]

    def carved(*chosen: Array) -> Array:
        marks = np.zeros(len(labels), np.int64)
        for index, group in enumerate(chosen):
            marks[group] = index + 1
        # What is left of a cluster may fall to pieces, each of which becomes a cluster.
        is_whole = np.isin(labels, labels[marks > 0], invert=True)
        rest = np.where(is_whole, labels, len(labels) + pieces(np.where(marks, -1, labels), edges))
        return relabel(np.where(marks, 2 * len(labels) + marks, rest))

    routes = _busy_routes(target, labels, rng)
    for group in [*groups[:_MOST_GROUPS], *routes]:
        yield carved(group)
        yield carved(np.flatnonzero(np.isin(labels, labels[group])))
    # All at once, by promise and by size, leaving out those that overlap an earlier one.
    for ordered in (groups, sorted(groups, key=len), sorted(groups, key=len, reverse=True), routes):
        chosen, is_taken = [], np.zeros(len(labels), bool)
        for group in ordered:
            if not is_taken[group].any():
                is_taken[group] = True
                chosen.append(group)
        yield carved(*chosen)


def _busy_routes(target: Target, labels: Array, rng: np.random.Generator) -> list[Array]:
    """A path for the most frequent tasks, and for the clusters that the most tasks go between."""
    ends = target.tasks[:, :2].astype(int)
    first, which = distinct_rows(np.sort(labels[ends]))
    flows = np.bincount(which, target.tasks[:, 2] * (np.ptp(labels[ends], axis=1) > 0))
    busiest = [ends[first[row]] for row in np.argsort(-flows)[:_MOST_FLOWS] if flows[row] > 10]
    busiest += list(frequent_tasks(target)[:_MOST_FLOWS, :2].astype(int))
    return shortest_paths(adjacency(target), np.unique(busiest, axis=0), rng) if busiest else []
