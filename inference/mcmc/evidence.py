"""The evidence from MCMC, for any model and size, with its standard error.

For any one partition c, P(data) = P(data, c) / P(c | data) (Chib 1995). The numerator is an
integral over the parameters alone, done by importance sampling. The denominator is too small to
count on all but tiny worlds, so the chains are pulled towards c by stages: at strength λ they
sample the posterior times exp(−λ × distance from c). Each two neighbouring stages give the ratio
of their normalisers, and at the last stage c is common enough to count.
"""

import warnings
from itertools import pairwise
from math import ceil, log, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t

from hierarchy_ppl.errors import ConvergenceWarning, ModelError
from hierarchy_ppl.inference.mcmc.chains import Round, derive_seed, run_round
from hierarchy_ppl.inference.mcmc.checkpoint import Journals
from hierarchy_ppl.inference.mcmc.progress import Progress
from hierarchy_ppl.inference.mcmc.samplers import PARAMETERS, Sampler, with_tuning
from hierarchy_ppl.inference.moves.chain import Ties
from hierarchy_ppl.inference.moves.target import UNDEFINED, Array
from hierarchy_ppl.posterior.arviz_versions import mean_ess
from hierarchy_ppl.posterior.partitions import blocks, distinct_rows

_MOST_WORK = 4e8  # states and pairs swept in one pass over the stages: a minute or two
_DRAWS, _FEWEST_DRAWS = 1_000, 50  # of each chain at each stage
WANTED_ERRORS = (0.025, 0.25)  # in nats, for the smallest worlds and the largest
_SETTLING_SHARE = 0.1
_COMMON_ENOUGH = 0.4
_LONGEST_STEP, _STRONGEST = 1.0, 60.0
_PROPOSALS, _TAIL_DEGREES, _FEWEST_EFFECTIVE = 4_000, 6, 40


class Estimate(NamedTuple):
    log_value: float
    variance: float


def estimate_evidence(
    sampler: Sampler,
    states: list[Any],
    clusters: Array,
    log_density: Array,
    thinning: int,
    *,
    sweep_work: float,
    seed: int,
    progress: Progress,
) -> tuple[float, float]:
    """The log evidence and its standard error, going on from chains that drew `clusters`."""
    rows = clusters.reshape(-1, clusters.shape[-1])
    first, which = distinct_rows(rows)
    chosen = rows[np.lexsort((log_density.ravel(), np.bincount(which)[which]))[-1]]
    ladder = _Ladder(sampler, chosen, sweep_work, progress)
    stages = 3 + 3 * sqrt(ladder.distances(rows[first][:_DRAWS]).mean())
    affordable = _MOST_WORK / (stages * len(states) * sweep_work)  # sweeps of a chain at a stage
    draws = int(np.clip(affordable, _FEWEST_DRAWS, min(_DRAWS, max(clusters.shape[1], 200))))
    plan = Round(1, 0, draws, int(np.clip(affordable / draws, 1, thinning)))
    wanted = float(np.clip(len(chosen) / 1_200, *WANTED_ERRORS))

    def attempt(repeats: int) -> tuple[float, float]:
        own = derive_seed(seed, repeats)
        share, parameters = ladder.climb(states, plan, repeats, own)
        joint = _integrate(sampler, chosen, parameters, repeats * _PROPOSALS, own)
        return joint.log_value - share.log_value, sqrt(joint.variance + share.variance)

    log_evidence, error = attempt(1)
    repeats = int(min(ceil(1.3 * (error / wanted) ** 2), affordable / plan.sweeps))
    if (error > wanted or np.isnan(log_evidence)) and repeats > 1:
        log_evidence, error = attempt(repeats)
    if np.isnan(log_evidence):
        warnings.warn(
            "The evidence is NaN, since the integral over the model's parameters rests on under "
            f"{_FEWEST_EFFECTIVE} effective draws. Give more draws, or sum some parameters out.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return log_evidence, error


class _Ladder:
    """Each state is tied to the one before it in its cluster of the chosen partition.

    The distance is 2 × (ties across clusters) − (clusters beyond the chosen partition's). Each
    broken tie allows at most one more cluster, so only the chosen partition is at distance 0.
    """

    def __init__(
        self, sampler: Sampler, chosen: Array, sweep_work: float, progress: Progress
    ) -> None:
        self._sampler, self._chosen = sampler, chosen
        self._sweep_work, self._progress, self._stage = sweep_work, progress, 0
        order = np.argsort(chosen, kind="stable")
        is_next = chosen[order[1:]] == chosen[order[:-1]]
        self._partners = np.arange(len(chosen), dtype=np.int32)
        self._partners[order[1:][is_next]] = order[:-1][is_next]

    def distances(self, labels: Array) -> Array:
        rows = labels.reshape(-1, labels.shape[-1])
        parts = [rows[some] for some in blocks(*rows.shape)]
        broken = np.concatenate([(part != part[:, self._partners]).sum(axis=1) for part in parts])
        return (2 * broken - rows.max(axis=1) + self._chosen.max()).reshape(labels.shape[:-1])

    def climb(
        self, states: list[Any], plan: Round, repeats: int, seed: int
    ) -> tuple[Estimate, Array]:
        """log P(chosen partition | data), and draws of the parameters given that partition."""
        strengths, found = [0.0], []
        while True:
            ties = Ties(self._partners, np.float64(strengths[-1]))
            states = [with_tuning(state, ties=ties) for state in states]
            own = derive_seed(seed, len(strengths))
            states, distances, parameters = self._sample(states, plan, repeats, own)
            found.append(distances)
            if np.mean(distances == 0) >= _COMMON_ENOUGH:
                break
            if strengths[-1] > _STRONGEST:
                raise ModelError(
                    "The evidence cannot be estimated, since the chains do not reach each other's "
                    "partitions. Mend what the verdict of a run without the evidence names."
                )
            strengths.append(strengths[-1] + _LONGEST_STEP / max(distances.std(), 1.0))

        # Each stage is carried half-way to the next, and half-way to the one before.
        halves = [(after - before) / 2 for before, after in pairwise(strengths)]
        total, variance = 0.0, 0.0
        for stage, distances in enumerate(found):
            is_last = stage == len(halves)
            up = np.where(distances == 0, 0.0, -np.inf) if is_last else -halves[stage] * distances
            down = halves[stage - 1] * distances if stage else np.zeros(distances.shape)
            total += logsumexp(up) - logsumexp(down)
            influence = (softmax(up) - softmax(down)) * distances.size
            if np.ptp(influence) > 0:
                variance += influence.var() / mean_ess(influence)
        return Estimate(total, variance), parameters[found[-1] == 0]

    def _sample(
        self, states: list[Any], plan: Round, repeats: int, seed: int
    ) -> tuple[list[Any], Array, Array]:
        distances, parameters = [], []
        self._stage += 1
        for repeat in range(repeats):
            states, record = run_round(
                self._sampler,
                states,
                plan._replace(number=repeat),
                sweep_work=self._sweep_work,
                seed=seed,
                journals=Journals(),
                progress=self._progress,
                label=f"evidence, stage {self._stage} (more may follow)",
            )
            labels = record.get("cluster", np.tile(self._chosen, (len(states), plan.draws, 1)))
            distances.append(self.distances(labels))
            parameters.append(record[PARAMETERS])
        kept = np.s_[:, int(_SETTLING_SHARE * plan.draws) :]
        return states, np.hstack(distances)[kept], np.hstack(parameters)[kept]


def _integrate(sampler: Sampler, labels: Array, draws: Array, count: int, seed: int) -> Estimate:
    """log P(data, partition), by importance sampling from a fit to draws of the parameters."""
    rng, is_discrete = np.random.default_rng(seed), np.isfinite(sampler.ranges[:, 0])
    is_continuous, is_group = np.isnan(sampler.ranges[:, 0]), np.isinf(sampler.ranges[:, 0])
    draws, share = _at_commonest(draws.astype(float), is_group)
    count = count if draws.shape[1] else _FEWEST_EFFECTIVE * 25
    proposals, log_weights = np.tile(draws[0], (count, 1)), np.full(count, -share.log_value)
    for column in np.flatnonzero(is_discrete):
        least, greatest = sampler.ranges[column].astype(int)
        chances = np.bincount(draws[:, column].astype(int) - least, minlength=greatest - least + 1)
        spare = 0.1 / is_discrete.sum()  # for the values that were not drawn
        chances = (1 - spare) * chances / chances.sum() + spare / len(chances)
        picks = rng.choice(len(chances), count, p=chances)
        proposals[:, column], log_weights = least + picks, log_weights - np.log(chances[picks])
    if is_continuous.any():
        values = draws[:, is_continuous]
        centre, scale = values.mean(axis=0), values.std(axis=0) + 1e-12
        standard = (values - centre) / scale
        # With many parameters the correlations are noisy, so they are shrunk.
        noise = min(5 * values.shape[1] / len(values), 1.0)
        shape = (1 - noise) * standard.T @ standard / len(values) + noise * np.eye(len(centre))
        proposal = multivariate_t(np.zeros(len(centre)), shape, _TAIL_DEGREES)
        points = proposal.rvs(count, random_state=rng).reshape(count, -1)
        proposals[:, is_continuous] = centre + scale * points
        log_weights -= proposal.logpdf(points) - np.log(scale).sum()
    scores = sampler.log_densities(labels, proposals, seed)
    usual = sampler.log_densities(labels, draws[:1], seed)
    log_weights += np.where(scores < usual + UNDEFINED / 2, scores, -np.inf)  # NaN weighs nothing
    variance = max(np.sum(softmax(log_weights) ** 2) - 1 / count, 0.0) + share.variance
    is_sound = 1 / (variance + 1 / count) >= _FEWEST_EFFECTIVE
    return Estimate(float(logsumexp(log_weights)) - log(count) if is_sound else np.nan, variance)


def _at_commonest(draws: Array, is_group: Array) -> tuple[Array, Estimate]:
    """The draws that have the commonest groups of clusters, and their share.

    No simple proposal fits labels, so Chib's identity is used for them as for the partition.
    """
    if not is_group.any():
        return draws, Estimate(0.0, 0.0)
    which = distinct_rows(draws[:, is_group])[1]
    is_kept = which == np.bincount(which).argmax()
    share = is_kept.mean()
    variance = (1 / share - 1) / mean_ess(is_kept[None] * 1.0) if share < 1 else 0.0
    return draws[is_kept], Estimate(log(share), variance)
