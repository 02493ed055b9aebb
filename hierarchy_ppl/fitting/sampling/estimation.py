"""Fit one model to a data set: its draws, its held-out score and what to be wary of."""

from functools import partial
from math import log10
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.fitting.data.dataset import Dataset, Tabulate
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood import integration, rules
from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    PARTIAL,
    POOLED,
    FitLayout,
    Population,
    RawDraws,
    cell_values,
    merged,
)
from hierarchy_ppl.fitting.likelihood.surfaces import (
    Direct,
    in_blocks,
    log_likelihoods_at,
    tabulate,
)
from hierarchy_ppl.fitting.lookup import Candidate
from hierarchy_ppl.fitting.sampling.identification import unidentified
from hierarchy_ppl.fitting.sampling.rounds import Effort, Run, sample
from hierarchy_ppl.posterior import arviz_versions
from hierarchy_ppl.words import counted

MOST_TABLE_ERROR = 0.05  # nats, in any participant's log likelihood
_COMPARED_DRAWS = 24
_LEAST_OVERLAP = 10.0  # draws; the error of a refitted score is then about half a nat


class Estimation:
    """Call `sample`, and then whichever of the rest is wanted. Use it with 64-bit JAX."""

    run: Run

    def __init__(
        self, candidate: Candidate, data: Dataset, pooling: str, tabulate_all: Tabulate
    ) -> None:
        self._data = data
        self.rule, self.held, pooling = _as_fitted(candidate, pooling)
        self.layout = FitLayout(self.rule, pooling, max(len(data.condition_names), 1))
        self.choices, self.is_real = data.choices(tabulate_all)
        self.table_error = 0.0
        self._prior = rules.prior_draws(self.rule, self.held)
        self._extent = rules.extent(self._prior)
        centres = np.tile(self._extent[0], (len(data.owners), 1))
        self._chosen = rules.probabilities(self.rule, self.choices, centres, self.held)[..., 0]
        self._refuse_impossible(candidate.name)
        self._direct = Direct(self.choices, self.is_real, self.held)
        declared, varying = self.rule.declared, self.layout.names(self.layout.varying)
        scales = np.array([declared.spread_scales.get(name, 1.0) for name in varying], float)
        included = np.ones(len(centres))
        self._population = Population(self._direct, self.held, data.conditions, included, scales)

    def sample(self, effort: Effort, rng: np.random.Generator) -> None:
        """On a spline, if that proves close to the sum over trials where the draws lie."""
        centre, scales = self._extent
        for fineness in (1, 2, 0):  # 0 is no table
            spline = tabulate(self.rule, self._direct, centre, scales, fineness)
            surface = jax.device_put(self._direct if spline is None else spline)
            self._population = self._population._replace(surface=surface)
            self.run = sample(
                self.layout, self._population, self._direct, self._extent, effort, rng
            )
            self.table_error = 0.0 if spline is None else self._largest_error()
            if self.table_error <= MOST_TABLE_ERROR:
                return

    def cell_draws(self, count: int) -> Array:
        """(count, cells, parameters): raw values from evenly spaced draws."""
        if not self.rule.free:
            return np.zeros((count, len(self._data.owners), 0))
        means, cells = merged(self.run.draws.means), merged(self.run.draws.cells)
        rows = np.linspace(0, len(cells) - 1, count).astype(int)
        return cell_values(self.layout, self._data.conditions, means[rows], cells[rows])

    def samples(self) -> dict[str, Array]:
        """Draws on the parameters' own scales, but for the spreads."""
        draws, data, layout = self.run.draws, self._data, self.layout
        means, estimated, varying = draws.means, layout.estimated, layout.varying
        if layout.pooling == INDIVIDUAL:
            members = np.eye(layout.num_conditions)[:, data.conditions]
            means = members / members.sum(axis=1, keepdims=True) @ draws.cells
        kinds = {"": (estimated, self._natural(means.mean(axis=2))[..., estimated])}
        if data.condition_names:
            kinds["_by_condition"] = estimated, self._natural(means)[..., estimated]
        if layout.pooling == PARTIAL:
            kinds["_sd"] = varying, draws.spreads[:, :, 0]
        if layout.pooling != POOLED:
            by_chain = [
                self._natural(cell_values(layout, data.conditions, *chain))[..., varying]
                for chain in zip(draws.means, draws.cells, strict=True)
            ]
            kinds["_by_individual"] = varying, np.array(by_chain, np.float32)
        return {
            name + suffix: np.ascontiguousarray(values[..., index])
            for place, name in enumerate(self.rule.free)
            for suffix, (places, values) in kinds.items()
            for index in np.flatnonzero(places == place)
        }

    def held_out(
        self, refits: int, effort: Effort, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, Array | None, list[str]]:
        """Each participant's score given the others, the terms by draw, and any warnings."""
        data, terms, notes = self._data, None, []
        shapes, is_refitted = np.zeros(len(data.sessions)), np.zeros(len(data.sessions), bool)
        if not self.rule.free or self.layout.pooling == INDIVIDUAL:
            scores, nodes = self._unshared_scores(self._population, self.is_real)
            if rough := int(np.sum(nodes < _LEAST_OVERLAP)):
                notes.append(
                    f"The held-out score is unreliable for {rough:,} of {len(nodes):,} "
                    "individuals: the prior is too wide to integrate over. Use partial pooling, "
                    "or hold parameters fixed."
                )
        else:
            terms = self._new_participant_terms(self.run.draws)
            scores, shapes = arviz_versions.leave_one_out(terms)
            limit = min(1 - 1 / log10(terms[..., 0].size), 0.7)
            doubtful = [row for row in np.argsort(-shapes) if not shapes[row] <= limit]
            mended = set()
            for row in doubtful[:refits]:
                others = self._population._replace(included=(data.owners != row).astype(float))
                run = sample(self.layout, others, self._direct, self._extent, effort, rng)
                without = self._new_participant_terms(run.draws)[..., row]
                score, overlap = integration.bridged_score(terms[..., row].ravel(), without.ravel())
                if run.diagnostics.converged:
                    scores[row], is_refitted[row] = score, True
                    if overlap >= _LEAST_OVERLAP:
                        mended.add(row)
            if left := [data.participants[row] for row in doubtful if row not in mended]:
                advice = "Take more draws, or fit a model under which they are less extreme."
                if len(doubtful) > refits:
                    advice = f"Allow {counted(len(doubtful), 'refit')}."
                notes.append(
                    f"The held-out score is unreliable for {len(left):,} of {len(scores):,} "
                    f"participants (Pareto k above {limit:.2f}), such as {left[0]}. {advice}"
                )
        table = pd.DataFrame({"elpd": scores, "pareto_k": shapes, "refitted": is_refitted})
        return table, terms, notes

    def by_phase(self, scores: Array, terms: Array | None) -> dict[str, Array]:
        """Split held-out scores: each phase's responses given the same person's in earlier phases.

        `terms` are those of `held_out`. By the chain rule the parts add up to `scores`.
        """
        codes, names = self._data.phases()
        if len(names) < 2:
            return {}
        phases = np.full(self.is_real.shape, len(names))
        phases[self.is_real] = codes
        remaining = [scores]  # the score of each phase together with all later ones
        for number in range(1, len(names)):
            if terms is None:
                earlier = self._unshared_scores(self._counting(phases < number), phases < number)[0]
                remaining.append(scores - earlier)
            else:
                earlier = self._new_participant_terms(self.run.draws, phases < number)
                remaining.append(arviz_versions.leave_one_out(terms - earlier)[0])
        return dict(zip(names, -np.diff(remaining, axis=0, append=0.0), strict=True))

    def unidentified(self) -> list[str]:
        return unidentified(
            self.layout, self.run.draws, self._prior, self._population.spread_scales
        )

    def _unshared_scores(self, population: Population, is_counted: Array) -> tuple[Array, Array]:
        """Where people share no fitted value: their scores, and the nodes that cells' rest on."""
        if self.rule.free:
            by_cell, nodes = integration.prior_scores(self.layout, population, *self._extent)
        else:
            by_cell, nodes = np.sum(np.log(self._chosen) * is_counted, axis=1), np.zeros(0)
        return self._data.by_participant(by_cell), nodes

    def _new_participant_terms(self, draws: RawDraws, is_counted: Array | None = None) -> Array:
        """(chain, draw, participant): the log likelihood, given the group's values alone."""
        means, spreads = merged(draws.means), merged(draws.spreads)
        layout, population = self.layout, self._population
        counts = self.is_real if is_counted is None else is_counted
        if layout.is_mixed or is_counted is not None:
            population = self._counting(counts)
        if layout.pooling == POOLED:
            terms = log_likelihoods_at(self.rule, population.surface, means, population.conditions)
        elif layout.is_mixed:
            shares = np.sum(counts, axis=1) / self.is_real.sum(axis=1)
            coordinates = self.run.coordinates.weakened(shares)
            terms = integration.mixed_scores(layout, population, coordinates, means, spreads)
        else:
            terms = integration.new_participant_scores(layout, population, means, spreads)
        return self._data.by_participant(terms).reshape(*draws.means.shape[:2], -1)

    def _counting(self, is_counted: Array) -> Population:
        return self._population._replace(surface=self._direct._replace(is_real=is_counted))

    def _largest_error(self) -> float:
        points, cells = self.cell_draws(_COMPARED_DRAWS), np.arange(len(self._data.owners))
        tabulated, summed = (
            log_likelihoods_at(self.rule, surface, points, cells)
            for surface in (self._population.surface, self._direct)
        )
        return float(np.nan_to_num(np.abs(tabulated - summed).max(), nan=np.inf))

    def _natural(self, raw: Array) -> Array:
        convert = partial(rules.natural_values, self.rule, held=self.held)
        return in_blocks(convert, 1 << 14, raw.reshape(-1, raw.shape[-1])).reshape(raw.shape)

    def _refuse_impossible(self, name: str) -> None:
        is_impossible = self._chosen[self.is_real] <= 0
        if is_impossible.any():
            rows: list[Any] = self._data.in_cell_order([s.rows for s in self._data.sessions])
            trial = self._data.trials.iloc[rows[is_impossible.argmax()]]
            raise InputError(
                f"{name} gives no probability to the response of participant "
                f"{trial['participant']} on trial {trial['trial']}. Allow lapses: epsilon below 1."
            )


def _as_fitted(candidate: Candidate, pooling: str) -> tuple[rules.Rule, dict[str, Any], str]:
    """A centred parameter that does not vary is held. If none varies, everyone is pooled."""
    rule, held = candidate.rule, dict(candidate.held)
    for name in {*(rule.declared.varying or ()), *rule.declared.centred} - {*rule.free, *held}:
        raise ModelError(f"{rule.label}: VARYING or CENTRED names {name!r}, which is no parameter.")
    spread = rule.varying if pooling == PARTIAL else ()
    held |= {name: value for name, value in rules.centres(rule, held).items() if name not in spread}
    rule = rule._replace(free=tuple(name for name in rule.free if name not in held))
    return rule, held, POOLED if pooling == PARTIAL and not spread else pooling
