"""Each state's expected reward over time, under a posterior whose rewards drift."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.comparing.replay import Replay
from hierarchy_ppl.distributions.drift import MAX_CELLS, Drift, DriftingRewards, Series
from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.tracing.definitions import ModelLike
from hierarchy_ppl.posterior import Posterior

_MOST_DRAWS = 400
Members = tuple[int, ...]


def rewards_over_time(
    posterior: Posterior, times: Iterable[float] | None, model: ModelLike | None
) -> pd.DataFrame:
    world = posterior.world
    with jax.enable_x64():
        replay = Replay(posterior, model)
        sites = [
            k for k, site in replay.observed.items() if isinstance(site["fn"], DriftingRewards)
        ]
        if not sites:
            raise InputError(
                "No reward drifts in this posterior. Give rewards as (state, value, time), and "
                "infer with the model tomov_drift."
            )
        drifts = np.column_stack(replay.map(lambda trace: trace[sites[0]]["fn"].drift))
    series = Series.of(world)
    given = series.times if times is None else times if isinstance(times, Iterable) else [times]
    asked = np.array([require_number("A time", time) for time in given])
    require_count("States × times", world.num_states * len(asked), least=0, most=MAX_CELLS)
    expected = np.zeros((len(asked), world.num_states))
    for drift, clusters in _clusters(posterior, drifts).items():
        expected += _given_drift(series, drift, clusters, asked, world.num_states)
    return pd.DataFrame(expected, pd.Index(asked, name="time"), world._topology.state_index())


def _clusters(posterior: Posterior, drifts: Array) -> dict[Drift, dict[Members, float]]:
    """The probability of each cluster, together with the parameters."""
    if posterior.exact is not None and not (drifts != drifts[0]).any():
        labels, weights = posterior.partitions()
        bits = 1 << np.arange(labels.shape[1])
        chances = np.zeros(2 * bits[-1])
        for label in range(labels.max() + 1):
            chances += np.bincount((labels == label) @ bits, weights, len(chances))
        sets = np.flatnonzero(chances[1:]) + 1
        return {Drift(*drifts[0]): {tuple(np.flatnonzero(s & bits)): chances[s] for s in sets}}
    labels = np.concatenate(posterior.samples["cluster"])
    kept = np.linspace(0, len(labels) - 1, min(len(labels), _MOST_DRAWS)).astype(int)
    found: dict[Drift, Any] = defaultdict(lambda: defaultdict(float))
    for row, drift in zip(labels[kept], drifts[kept], strict=True):
        for members in np.split(np.argsort(row, kind="stable"), np.bincount(row).cumsum()[:-1]):
            found[Drift(*drift)][tuple(members)] += 1 / len(kept)
    return found


def _given_drift(
    series: Series, drift: Drift, clusters: dict[Members, float], asked: Array, num_states: int
) -> Array:
    """(times, states): the mean of a Gaussian process, summed over clusters by their probability.

    A mean is its prior covariance with the series' times, multiplied by a *pull* at each.
    """
    count, is_shared = len(series.times), series.is_shared
    correlation = drift.persistence ** np.abs(series.times[:, None] - series.times)
    own: dict[int, tuple[Array, Array, Array]] = {}  # a state's times, A⁻¹ and A⁻¹y
    for row, state in enumerate(series.states.tolist()):
        is_seen = series.counts[row] > 0
        when = series.when[row, is_seen]
        if not (is_shared and row):
            noise = np.diag(drift.reward_sd**2 / series.counts[row, is_seen])
            inverse = np.linalg.inv(drift.mu_sd**2 * correlation[np.ix_(when, when)] + noise)
        own[state] = when, inverse, inverse @ (series.means[row, is_seen] - drift.theta_mean)
    pulls, shares = np.zeros((count, num_states)), np.zeros(num_states)
    covariance = drift.theta_sd**2 * correlation
    for members, chance in clusters.items():
        shares[list(members)] += chance
        if not (rewarded := [state for state in members if state in own]):
            continue
        precision, pull = np.zeros((count, count)), np.zeros(count)
        for when, inverse, weighted in map(own.__getitem__, rewarded):
            precision[... if is_shared else np.ix_(when, when)] += inverse
            pull[when] += weighted
        pull = np.linalg.solve(np.eye(count) + precision @ covariance, pull)
        pulls[:, members] += chance * drift.theta_sd**2 * pull[:, None]
        theta = covariance @ pull
        for state in rewarded:
            when, inverse, weighted = own[state]
            pulls[when, state] += chance * drift.mu_sd**2 * (weighted - inverse @ theta[when])
    reach = drift.persistence ** np.abs(asked[:, None] - series.times)
    return shares * drift.theta_mean + reach @ pulls
