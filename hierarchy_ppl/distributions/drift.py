"""Rewards whose means drift, as a score for each cluster with those means integrated out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax.linalg import cholesky_p, triangular_solve
from numpyro.util import not_jax_tracer

from hierarchy_ppl.distributions.cluster_likelihood import ClusterLikelihood
from hierarchy_ppl.distributions.rewards import reward_priors
from hierarchy_ppl.distributions.term import checked, positive
from hierarchy_ppl.errors import InputError, ModelError, require_count
from hierarchy_ppl.worlds.world import World

MAX_SHARED_TIMES, MAX_TIMES = 1_000, 250  # the first if all the rewarded states share their times
MAX_CELLS = 10_000_000  # of the table of states
_LEAST_RENEWAL = 1e-8  # of theta's variance between two times; less would be lost to rounding


class Drift(NamedTuple):
    """The parameters of the process."""

    persistence: Any
    theta_mean: Any
    theta_sd: Any
    mu_sd: Any
    reward_sd: Any


class Series(NamedTuple):
    """Each rewarded state's rewards in order of time. Rows are padded with counts of 0."""

    times: Any  # the distinct times, in order
    states: Any  # (rows,): positions in `world.nodes`
    when: Any  # (rows, longest): positions in `times`
    counts: Any  # (rows, longest): the number of rewards at that time
    means: Any  # (rows, longest): their mean
    scatter: Any  # (rows,): the squared deviations from those means

    @classmethod
    def of(cls, world: World, *, as_one_time: bool = False) -> "Series":
        states, stamps = zip(*world._occasions, strict=True)
        if None in stamps:
            raise ModelError(
                f"Reward {stamps.index(None) + 1} has no time, and others have one. Drifting "
                "rewards each need a time."
            )
        times, when = np.unique(np.array(stamps) * (not as_one_time), return_inverse=True)
        rewarded, row = np.unique(states, return_inverse=True)
        cells, cell = np.unique(row * len(times) + when, return_inverse=True)
        column = cell - np.searchsorted(cells, row * len(times))
        shape = len(rewarded), column.max() + 1
        require_count("Rewarded states × a state's times", shape[0] * shape[1], most=MAX_CELLS)
        places, counts = np.zeros(shape, int), np.zeros(shape)
        places[row, column] = when
        np.add.at(counts, (row, column), 1)
        values = world._timed_values
        means = _added(shape, (row, column), values) / np.maximum(counts, 1)
        scatter = _added(shape[:1], row, (values - means[row, column]) ** 2)
        return cls(times, rewarded, places, counts, means, scatter)

    @property
    def is_shared(self) -> bool:
        return bool((self.when == self.when[0]).all() and (self.counts == self.counts[0]).all())


class DriftingRewards(ClusterLikelihood):
    """The likelihood of rewards with times, where clusters' and states' means drift.

    Use it as ``numpyro.sample("rewards", DriftingRewards(...), obs=True)``, in place of the sites
    `theta`, `mu` and `rewards`. Every parameter is one number, and may be sampled.

    Parameters
    ----------
    world, cluster
        The world, whose rewards all have times, and the value of the site `cluster`.
    persistence
        The correlation of a mean with itself one unit of time later, from 0 to 1.
    theta_mean, theta_sd, mu_sd, reward_sd
        As in `tomov`, at any one time.
    """

    def __init__(
        self,
        world: World,
        cluster: Array,
        persistence: Any,
        *,
        theta_mean: Any = None,
        theta_sd: Any = None,
        mu_sd: Any = None,
        reward_sd: Any = None,
    ) -> None:
        if world.reward_times is None:
            raise ModelError("DriftingRewards needs rewards of the form (state, value, time).")
        theta_mean, *deviations = reward_priors(world, theta_mean, theta_sd, mu_sd, reward_sd)
        given = (
            checked("persistence", persistence, lambda rho: 0 <= rho <= 1, "from 0 to 1"),
            checked("theta_mean", theta_mean, np.isfinite, "a finite number"),
            *map(positive, Drift._fields[2:], deviations),
        )
        self.drift = drift = Drift(*map(self._shaped, Drift._fields, given))
        is_still = not_jax_tracer(persistence) and float(np.ravel(persistence)[0]) == 1
        series = Series.of(world, as_one_time=is_still)
        _require_room(world, series)
        score, form = (_filtered, _shared_form) if series.is_shared else (_factored, _general_form)
        rows, parameters = form(series, drift)
        table = _added((world.num_states, rows.shape[1]), series.states, rows)
        super().__init__(world, cluster, score, states=table, **parameters)


def _require_room(world: World, series: Series) -> None:
    count = len(series.times)
    if count > (MAX_SHARED_TIMES if series.is_shared else MAX_TIMES):
        raise InputError(
            f"Drifting rewards are limited to {MAX_TIMES:,} distinct times, or to "
            f"{MAX_SHARED_TIMES:,} if all the rewarded states have the same times, and these have "
            f"{count:,}. Round the times, so that near ones coincide."
        )
    power, name = (1, "times") if series.is_shared else (2, "times²")
    if world.num_states * count**power > MAX_CELLS:
        raise InputError(
            f"Drifting rewards are limited to {MAX_CELLS:,} states × {name}, and this world has "
            f"{world.num_states:,} states and {count:,} distinct times. Round the times, so that "
            "near ones coincide."
        )


def _added(shape: tuple[int, ...], places: Any, values: Any) -> Any:
    """Zeros, with `values` added at `places`. Known values stay out of JAX."""
    if not isinstance(values, np.ndarray):
        return jnp.zeros(shape).at[places].add(values)
    totals = np.zeros(shape)
    np.add.at(totals, places, values)
    return totals


def _repeats_score(series: Series, reward_sd: Any) -> Array:
    """By state, what the density of its rewards has beyond −½ (log det + squares) of the means."""
    counts = series.counts
    constant = counts.sum(axis=1) * np.log(2 * np.pi) + np.log(np.maximum(counts, 1)).sum(axis=1)
    repeats = np.maximum(counts - 1, 0).sum(axis=1)
    return -0.5 * (constant + 2 * repeats * jnp.log(reward_sd) + series.scatter / reward_sd**2)


def _kalman(values: Any, variance: Any, decays: Any, noises: Any) -> Array:
    """−½ (log det + squares) of stationary AR(1) series in noise. Time is the first axis."""

    def step(belief: Any, seen: Any) -> Any:
        (mean, spread, total), (value, decay, noise) = belief, seen
        mean, spread = decay * mean, variance + decay * decay * (spread - variance)
        error, width = value - mean, spread + noise
        gain = spread / width
        return (mean + gain * error, gain * noise, total + jnp.log(width) + error**2 / width), None

    zeros = jnp.zeros(np.broadcast_shapes(np.shape(values)[1:], np.shape(variance)))
    start = zeros, zeros + variance, zeros
    return -0.5 * jax.lax.scan(step, start, (values, decays, noises))[0][2]


def _shared_form(series: Series, drift: Drift) -> tuple[Array, dict[str, Any]]:
    """A state's row: 1, its score if theta were constant at its mean, and its series."""
    decays = drift.persistence ** np.diff(series.times, prepend=series.times[0])
    noises = drift.reward_sd**2 / series.counts[0]
    values = series.means - drift.theta_mean
    own = _kalman(values.T, drift.mu_sd**2, decays, noises)
    rows = jnp.column_stack(
        [np.ones(len(values)), own + _repeats_score(series, drift.reward_sd), values]
    )
    return rows, {"drift": drift, "decays": decays, "noises": noises}


def _filtered(size: Any, sums: Any, _: Any, *, drift: Drift, decays: Any, noises: Any) -> Array:
    """Of the rotations of n series, theta enters only their sum over √n, with n times its variance.

    So the score is the states' own, with that one rotation's share exchanged.
    """
    count, own, total = sums[0], sums[1], sums[2:]
    variances = drift.mu_sd**2 + count * drift.theta_sd**2 * np.array([0.0, 1.0])
    scores = _kalman(total / jnp.sqrt(jnp.maximum(count, 1.0)), variances, decays, noises)
    return own + scores[1] - scores[0]


def _general_form(series: Series, drift: Drift) -> tuple[Array, dict[str, Any]]:
    """A state's row: its own constant, then a matrix over the times with a border.

    With A the covariance of its rewards y about theta, the matrix is A⁻¹ in units of `theta_sd`,
    the border is A⁻¹y, and the corner is y'A⁻¹y.
    """
    (rows, longest), count, is_seen = series.when.shape, len(series.times), series.counts > 0
    stamps = series.times[series.when]
    lags = np.abs(stamps[:, :, None] - stamps[:, None])
    noises = drift.reward_sd**2 * is_seen / np.maximum(series.counts, 1) + ~is_seen
    own = drift.mu_sd**2 * drift.persistence**lags * (is_seen[:, :, None] & is_seen[:, None])
    root = cholesky_p.bind(jnp.asarray(own + noises[:, None] * np.eye(longest)))
    sides = [drift.theta_sd * np.eye(longest), (series.means - drift.theta_mean)[:, :, None]]
    sides = [side * is_seen[:, :, None] for side in sides]
    whitened = triangular_solve(root, jnp.concatenate(sides, 2), left_side=True, lower=True)
    constant = _repeats_score(series, drift.reward_sd) - jnp.log(_diagonal(root)).sum(axis=1)

    slots = np.pad(series.when, ((0, 0), (0, 1)), constant_values=count)
    places = np.arange(rows)[:, None, None], slots[:, :, None] * (count + 1) + slots[:, None]
    products = jnp.einsum("rki,rkj->rij", whitened, whitened)
    table = jnp.column_stack([constant, _added((rows, (count + 1) ** 2), places, products)])

    # The prior precision of theta is tridiagonal. The corner's 1 keeps the whole matrix definite.
    decays, now = drift.persistence ** np.diff(series.times), np.arange(1, count)
    gains = 1 / jnp.maximum(1 - decays**2, _LEAST_RENEWAL)
    entries: list[Any] = [np.ones(2), gains, gains * decays**2, -gains * decays, -gains * decays]
    first = np.concatenate([[0, count], now, now - 1, now, now - 1])
    second = np.concatenate([[0, count], now, now - 1, now - 1, now])
    prior = _added((count + 1, count + 1), (first, second), jnp.concatenate(entries))
    return table, {"prior": prior, "log_det": jnp.log(gains).sum()}


def _factored(size: Any, sums: Any, _: Any, *, prior: Any, log_det: Any) -> Array:
    """The factor's diagonal gives theta's posterior precision, and its corner the squares."""
    diagonal = _diagonal(cholesky_p.bind(prior + sums[1:].reshape(prior.shape)))
    return sums[0] + 0.5 * (log_det + 1 - diagonal[-1] ** 2) - jnp.log(diagonal[:-1]).sum()


def _diagonal(matrices: Array) -> Array:
    """As a slice, which takes no steps in the compiled moves."""
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return jax.lax.slice_in_dim(flat, 0, None, matrices.shape[-1] + 1, axis=-1)
