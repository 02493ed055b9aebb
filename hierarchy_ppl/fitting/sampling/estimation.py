"""Fit one model to a data set: its draws, its held-out score and what to be wary of."""

from collections.abc import Callable
from math import log10
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.fitting.data.dataset import Dataset
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood import integration, rules
from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    PARTIAL,
    POOLED,
    Draws,
    Layout,
    Population,
    merged,
)
from hierarchy_ppl.fitting.likelihood.surfaces import Direct, log_likelihoods_at, tabulate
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
        self, candidate: Candidate, data: Dataset, pooling: str, tick: Callable[[int], object]
    ) -> None:
        self.rule, self.held, self._data = candidate.rule, candidate.held, data
        self.layout = Layout(self.rule, pooling, max(len(data.condition_names), 1))
        self.choices, self.is_real = data.choices(candidate.tabulator, tick)
        self.table_error = 0.0
        self._prior = rules.prior_draws(self.rule, self.held)
        self._extent = rules.extent(self._prior)
        centres = np.tile(self._extent[0], (len(data.owners), 1))
        self._chosen = rules.probabilities(self.rule, self.choices, centres, self.held)[..., 0]
        self._refuse_impossible(candidate.name)
        self._direct = Direct(self.choices, self.is_real, self.held)
        scales = np.array([candidate.spread_scales.get(name, 1.0) for name in self.rule.free])
        if scales.dtype.kind not in "iuf" or not (np.isfinite(scales) & (scales > 0)).all():
            raise ModelError(f"{self.rule.label}: SPREAD_SCALES must hold positive numbers.")
        self._population = Population(
            self._direct,
            self.held,
            data.conditions,
            np.ones(len(centres)),
            scales.astype(float),
            *np.zeros((2, *centres.shape)),
        )

    def sample(self, effort: Effort, rng: np.random.Generator) -> None:
        """On a spline, if that proves close to the sum over trials where the draws lie."""
        centre, scales = self._extent
        for fineness in (1, 2, 0):  # 0 is no table
            spline = tabulate(self.rule, self._direct, centre, scales, fineness)
            surface = jax.device_put(self._direct if spline is None else spline)
            self._population = self._population._replace(surface=surface)
            self.run = sample(self.layout, self._population, self._extent, effort, rng)
            self.table_error = 0.0 if spline is None else self._largest_error()
            if self.table_error <= MOST_TABLE_ERROR:
                return

    def cell_draws(self, count: int) -> Array:
        """(count, cells, parameters): raw values from evenly spaced draws."""
        if not self.rule.free:
            return np.zeros((count, len(self._data.owners), 0))
        draws = self.run.draws
        values = merged(draws.means if self.layout.pooling == POOLED else draws.cells)
        values = values[np.linspace(0, len(values) - 1, count).astype(int)]
        return values[:, self._data.conditions] if self.layout.pooling == POOLED else values

    def samples(self) -> dict[str, Array]:
        """Draws on the parameters' own scales, but for the spreads."""
        draws, data = self.run.draws, self._data
        means = draws.means
        if self.layout.pooling == INDIVIDUAL:
            members = np.eye(self.layout.num_conditions)[:, data.conditions]
            means = members / members.sum(axis=1, keepdims=True) @ draws.cells
        kinds = {"": self._natural(means.mean(axis=2))}
        if data.condition_names:
            kinds["_by_condition"] = self._natural(means)
        if self.layout.pooling == PARTIAL:
            kinds["_sd"] = draws.spreads[:, :, 0]
        if self.layout.pooling != POOLED:
            kinds["_by_individual"] = self._natural(draws.cells).astype(np.float32)
        return {
            name + suffix: np.ascontiguousarray(values[..., index])
            for index, name in enumerate(self.rule.free)
            for suffix, values in kinds.items()
        }

    def held_out(
        self, refits: int, effort: Effort, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, Array | None, list[str]]:
        """Each participant's score given the others, the terms by draw, and any warnings."""
        data, terms, notes = self._data, None, []
        shapes, is_refitted = np.zeros(len(data.sessions)), np.zeros(len(data.sessions), bool)
        if not self.rule.free:
            scores = data.by_participant(np.sum(np.log(self._chosen) * self.is_real, axis=1))
        elif self.layout.pooling == INDIVIDUAL:
            by_cell = integration.prior_scores(self.layout, self._population, *self._extent)
            scores = data.by_participant(by_cell)
        else:
            terms = self._new_participant_terms(self.run.draws)
            scores, shapes = arviz_versions.leave_one_out(terms)
            limit = min(1 - 1 / log10(terms[..., 0].size), 0.7)
            doubtful = [row for row in np.argsort(-shapes) if not shapes[row] <= limit]
            mended = set()
            for row in doubtful[:refits]:
                others = self._population._replace(included=(data.owners != row).astype(float))
                run = sample(self.layout, others, self._extent, effort, rng)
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

    def unidentified(self) -> list[str]:
        return unidentified(
            self.layout, self.run.draws, self._prior, self._population.spread_scales
        )

    def _new_participant_terms(self, draws: Draws) -> Array:
        """(chain, draw, participant): the log likelihood, given the group's values alone."""
        means, population = merged(draws.means), self._population
        if self.layout.pooling == POOLED:
            terms = log_likelihoods_at(self.rule, population.surface, means, population.conditions)
        else:
            spreads = merged(draws.spreads)
            terms = integration.new_participant_scores(self.layout, population, means, spreads)
        return self._data.by_participant(terms).reshape(*draws.means.shape[:2], -1)

    def _largest_error(self) -> float:
        points, cells = self.cell_draws(_COMPARED_DRAWS), np.arange(len(self._data.owners))
        tabulated, summed = (
            log_likelihoods_at(self.rule, surface, points, cells)
            for surface in (self._population.surface, self._direct)
        )
        return float(np.nan_to_num(np.abs(tabulated - summed).max(), nan=np.inf))

    def _natural(self, raw: Array) -> Array:
        """In blocks of one size, so that a longer run needs no more compiling."""
        rows, size = raw.reshape(-1, raw.shape[-1]), 1 << 14
        blocks = np.resize(rows, (-(-len(rows) // size), size, rows.shape[1]))
        values = np.concatenate([rules.natural_values(self.rule, b, self.held) for b in blocks])
        return values[: len(rows)].reshape(raw.shape)

    def _refuse_impossible(self, name: str) -> None:
        is_impossible = self._chosen[self.is_real] <= 0
        if is_impossible.any():
            rows: list[Any] = self._data.in_cell_order([s.rows for s in self._data.sessions])
            trial = self._data.trials.iloc[rows[is_impossible.argmax()]]
            raise InputError(
                f"{name} gives no probability to the response of participant "
                f"{trial['participant']} on trial {trial['trial']}. Allow lapses: epsilon below 1."
            )
