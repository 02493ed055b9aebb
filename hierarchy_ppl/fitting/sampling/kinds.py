"""Kinds of people: each follows one model, whose group values are fitted to its own kind alone."""

import zlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from scipy.special import gammaln, log_softmax, logsumexp

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates, log_prior_at
from hierarchy_ppl.fitting.likelihood.integration import ENOUGH_NODES, effective_size
from hierarchy_ppl.fitting.likelihood.marginal import IMPOSSIBLE, Marginal
from hierarchy_ppl.fitting.likelihood.population import INDIVIDUAL, PARTIAL, merged
from hierarchy_ppl.fitting.likelihood.ridge import Ridge
from hierarchy_ppl.fitting.results.checks import INTERVAL
from hierarchy_ppl.fitting.sampling import importance, rounds
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.fitting.sampling.memberships import (
    Memberships,
    Scored,
    given_members,
    sample_memberships,
)
from hierarchy_ppl.forks import refuse_if_forked
from hierarchy_ppl.posterior import arviz_versions

_ENOUGH, _ENOUGH_GIVEN_MEMBERS = 150.0, 10.0  # effective atoms
_BATCH, _MOST_ROUNDS = 400, 10
_ADAPTING, _FINAL = 40, (300, 1_200)  # draws in each chain
_LOOKED_AT = 200  # draws of the members
_MAX_RHAT = 1.05
_SPREAD_SCALE = 1.3  # about that of a HalfNormal, on the scale of a point


def start_of(estimation: Estimation) -> dict[str, Any]:
    """What `find_kinds` needs of a run, as plain values that a resumed fit has too."""
    if not estimation.rule.free:
        return {}
    start: dict[str, Any] = {"fineness": estimation.fineness}
    if estimation.is_shared and _size(estimation) <= importance.MOST_DIMENSIONS:
        moments = importance.moments(estimation.run.points(estimation.layout))
        start["moments"] = [each.tolist() for each in moments]
    return start


def find_kinds(
    models: Mapping[str, tuple[Estimation, Mapping[str, Any]]], seed: int
) -> dict[str, Any]:
    """As plain values, from each model's `Estimation` and its `start_of`."""
    refuse_if_forked()
    with jax.enable_x64():
        for name, (estimation, _) in models.items():
            if estimation.is_shared and _size(estimation) > importance.MOST_DIMENSIONS:
                most = f"over {importance.MOST_DIMENSIONS} group values"
                return {"refusal": f"{name} has {most}. Fit fewer conditions or covariates."}
            if estimation.rule.traced(estimation.choices).digest != estimation.rule.digest:
                return {"refusal": f"{name} has changed since it was fitted. Fit it again."}
        kinds = {
            name: _Kind(*own, np.random.default_rng([seed, zlib.crc32(ascii(name).encode()), 1]))
            for name, own in models.items()
        }
        rng = np.random.default_rng(seed)

        def run(draws: int) -> tuple[Memberships, list[str]]:
            found = sample_memberships([kind.scored for kind in kinds.values()], draws, rng)
            followed = merged(found.followed)
            followed = followed[np.linspace(0, len(followed) - 1, _LOOKED_AT).astype(int)]
            each = enumerate(kinds.items())
            return found, [name for n, (name, kind) in each if not kind.covers(followed == n)]

        lengths = [_ADAPTING, *_FINAL]
        for left in reversed(range(_MOST_ROUNDS + len(lengths))):
            found, rough = run(lengths[0])
            if rough and left >= len(lengths):
                for name in rough:
                    kinds[name].extend()
            elif len(lengths) == 1 or (lengths[0] > _ADAPTING and _have_mixed(found)):
                break
            else:
                lengths.pop(0)
    doubts = [f"too few draws of the group values of {' and '.join(rough)} count"] * bool(rough)
    doubts += ["its chains found different kinds of people"] * (not _have_mixed(found))
    return _summary(found) | {"doubts": doubts}


class _Kind:
    """One model's atoms, which grow towards the posterior given its members."""

    def __init__(
        self, estimation: Estimation, start: Mapping[str, Any], rng: np.random.Generator
    ) -> None:
        self._fitted, self._rng, layout = estimation, rng, estimation.layout
        if start and not hasattr(estimation, "run"):  # it was resumed
            estimation.use_table(start["fineness"])
        if not estimation.is_shared:
            scores = estimation.unshared_scores[0]
            if layout.pooling == INDIVIDUAL:
                scores = np.bincount(estimation.data.owners, scores)
            self.scored = Scored(np.zeros(1), scores[:, None])
            return
        population, (centre, covariance) = estimation.population, map(np.array, start["moments"])
        coordinates = Coordinates.plain(layout, len(population.conditions))
        if layout.pooling == PARTIAL:
            given = layout, population, estimation.direct, estimation.extent
            coordinates = rounds.prepare(*given, 2, rng)[0]
        self._atoms, self._scores = importance.Atoms(len(centre)), list[Array]()
        self._ridge = coordinates.ridge
        near = self._atoms.add(importance.student(centre, covariance), _BATCH // 2, rng)
        wider = self._atoms.add(importance.student(centre, 9 * covariance), _BATCH // 2, rng)
        self._atoms.add(self._rough_prior(), _BATCH // 2, rng)  # for when nobody follows it
        typical = np.vstack([near, wider])
        self._marginal = Marginal(layout, population, coordinates, typical, stays_near=False)
        self._score(self._atoms.points)

    def covers(self, is_member: Array) -> bool:
        """Whether enough atoms count, for these (draws, people). It keeps their posterior."""
        if not self._fitted.is_shared:
            return bool(self._fitted.unshared_scores[1].min() >= ENOUGH_NODES)
        each = log_softmax(given_members(self.scored, is_member), axis=1)
        self._log_posterior = logsumexp(each, axis=0)
        is_sharp = np.median(effective_size(each.T)) < _ENOUGH_GIVEN_MEMBERS
        return bool(effective_size(self._log_posterior) >= _ENOUGH and not is_sharp)

    def extend(self) -> None:
        """Half of the new atoms follow the ridge, as the values of a kind with members do."""
        if not self._fitted.is_shared:
            return
        points, log_weights = self._atoms.points, self._log_posterior
        log_targets, new = log_weights + self._atoms.log_densities(), []
        for ridge in (self._ridge, Ridge.none(points.shape[1])):
            straight = ridge.straightened(points[rows := ridge.reaches(points)])
            known = straight, log_targets[rows] + ridge.bent(straight)[1], log_weights[rows]
            proposal = importance.BentProposal(importance.proposal_for(*known), ridge)
            new.append(self._atoms.add(proposal, _BATCH // 2, self._rng))
        self._score(np.vstack(new))

    def _score(self, points: Array) -> None:
        self._scores.append(self._marginal(points))
        prior = log_prior_at(self._fitted.layout, self._fitted.population, self._atoms.points)
        log_weights = np.fmax(prior, IMPOSSIBLE) - self._atoms.log_densities()
        self.scored = Scored(log_weights, np.ascontiguousarray(np.vstack(self._scores).T))

    def _rough_prior(self) -> importance.Proposal:
        layout, (centre, scales) = self._fitted.layout, self._fitted.extent
        means = centre[layout.moved[: len(layout.moved) - len(layout.slopes)]]
        widths = np.append(scales[layout.moved], np.full(len(layout.varying), _SPREAD_SCALE))
        return importance.student(np.pad(means, (0, len(widths) - len(means))), np.diag(widths**2))


def _size(estimation: Estimation) -> int:
    return len(estimation.layout.moved) + len(estimation.layout.varying)


def _have_mixed(found: Memberships) -> bool:
    """In the frequencies, and in who is of which kind."""
    rhats = map(arviz_versions.rank_rhat, np.moveaxis(found.frequencies, -1, 0))
    shares = np.array([np.mean(found.followed == n, axis=1) for n in range(found.mean.shape[1])])
    return max(rhats) < _MAX_RHAT and bool(shares.std(axis=1).max() < 0.2)


def _summary(found: Memberships) -> dict[str, Any]:
    frequencies, (people, size) = merged(found.frequencies), found.mean.shape
    counts = np.stack([np.sum(merged(found.followed) == n, axis=1) for n in range(size)], -1)
    # The Savage–Dickey ratio: the posterior density at equal frequencies, over the prior's.
    log_ratios = gammaln(size + people) - gammaln(size) - gammaln(1 + counts).sum(axis=1)
    ratio = float(np.exp(log_ratios - people * np.log(size)).mean())
    equal = ratio / (1 + ratio)
    leads = np.bincount(frequencies.argmax(axis=1), minlength=size) / len(frequencies)
    columns = [
        (1 + found.mean.sum(axis=0)) / (size + people),
        *np.quantile(frequencies, INTERVAL, 0),
    ]
    columns.append((1 - equal) * leads + equal / size)
    return {"prevalence": np.transpose(columns).tolist(), "membership": found.mean.tolist()}
