"""The score of each participant, or each world, given the responses of all the others."""

from math import log10

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.fitting.data.dataset import laid_out
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood import integration
from hierarchy_ppl.fitting.likelihood.population import INDIVIDUAL, POOLED, RawDraws, merged
from hierarchy_ppl.fitting.likelihood.surfaces import log_likelihoods_at
from hierarchy_ppl.fitting.results.model_fit import UNRELIABLE
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.fitting.sampling.rounds import Effort, Run
from hierarchy_ppl.posterior import arviz_versions
from hierarchy_ppl.words import counted

_LEAST_OVERLAP = 10.0  # draws; the error of a refitted score is then about half a nat


class HeldOut:
    """The units that are held out are each a "participant" or a "world".

    A person who was in several worlds links them, by their own parameters. One world's score is
    then that of all their responses, less that of their responses in the other worlds.
    """

    def __init__(self, estimation: Estimation, unit: str) -> None:
        self._fitted, self._unit, self._is_real = estimation, unit, estimation.is_real
        codes, self._names = estimation.data.units(unit)
        self._units = laid_out(codes, self._is_real, -1)
        people = estimation.population.people
        self._first_units = self._units[people.cells[:, 0], 0]  # of each person
        is_first = self._units == people.to_cells(self._first_units[:, None])
        self._is_nested = bool((is_first == self._is_real).all())
        self._is_shared = bool(estimation.rule.free) and estimation.layout.pooling != INDIVIDUAL
        self._nodes = np.zeros(0)  # how many each cell's integral over the prior rests on

    def scores(
        self, refits: int, effort: Effort, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, Array | None, list[str]]:
        """Each unit's score, the terms as (chain, draw, unit), and any warnings."""
        terms, notes = None, []
        shapes, is_refitted = np.zeros(len(self._names)), np.zeros(len(self._names), bool)
        if not self._is_shared:
            scores = self._terms(None, self._is_real)
            if len(rough := np.flatnonzero(self._nodes < _LEAST_OVERLAP)):
                advice = "The prior is too wide to integrate over. Use partial pooling."
                left = [self._names[unit] for unit in np.unique(self._first_units[rough])]
                notes.append(self._unreliable(left, "", advice))
        else:
            terms = self._terms(self._fitted.run.draws, self._is_real)
            scores, shapes = arviz_versions.leave_one_out(terms)
            limit = min(1 - 1 / log10(terms[..., 0].size), 0.7)
            doubtful = [row for row in np.argsort(-shapes) if not shapes[row] <= limit]
            mended = set()
            for row in doubtful[:refits]:
                run = self._without(row, effort, rng)
                without = self._terms(run.draws, self._is_real, [row])
                score, overlap = integration.bridged_score(terms[..., row].ravel(), without.ravel())
                if run.diagnostics.converged:
                    scores[row], is_refitted[row] = score, True
                    if overlap >= _LEAST_OVERLAP:
                        mended.add(row)
            if left := [self._names[row] for row in doubtful if row not in mended]:
                advice = "Take more draws, or fit a model under which they are less extreme."
                if len(doubtful) > refits:
                    advice = f"Allow {counted(len(doubtful), 'refit')}."
                notes.append(self._unreliable(left, f" (Pareto k above {limit:.2f})", advice))
        table = pd.DataFrame({"elpd": scores, "pareto_k": shapes, "refitted": is_refitted})
        return table, terms, notes

    def by_phase(self, scores: Array, terms: Array | None) -> dict[str, Array]:
        """Split the scores: each phase's responses given the same unit's in earlier phases.

        `terms` are those of `scores`. By the chain rule the parts add up to `scores`.
        """
        codes, names = self._fitted.data.phases()
        if len(names) < 2:
            return {}
        phases = laid_out(codes, self._is_real, len(names))
        remaining = [scores]  # the score of each phase together with all later ones
        for number in range(1, len(names)):
            if terms is None:
                remaining.append(scores - self._terms(None, phases < number))
            else:
                earlier = self._terms(self._fitted.run.draws, phases < number)
                remaining.append(arviz_versions.leave_one_out(terms - earlier)[0])
        return dict(zip(names, -np.diff(remaining, axis=0, append=0.0), strict=True))

    def _unreliable(self, names: list[str], cause: str, advice: str) -> str:
        share = f"{len(names):,} of {len(self._names):,} {self._unit}s"
        return f"{UNRELIABLE} for {share}{cause}, such as {', '.join(names[:5])}. {advice}"

    def _terms(
        self, draws: RawDraws | None, is_counted: Array, wanted: list[int] | None = None
    ) -> Array:
        """(..., units): the log probability of each one's counted responses, given the others'."""
        units = range(len(self._names)) if wanted is None else wanted
        whole = self._by_person(draws, is_counted) if self._is_nested else None
        every = self._by_person(draws, self._is_real) if whole is None else None
        parts = []
        for unit in units:
            if whole is not None:
                parts.append(whole[..., self._first_units == unit].sum(axis=-1))
                continue
            others = self._is_real & (self._units != unit)
            is_all = np.array_equal(others | is_counted, self._is_real)
            both = every if is_all else self._by_person(draws, others | is_counted)
            parts.append(np.sum(both - self._by_person(draws, others), axis=-1))
        return np.stack(parts, axis=-1)

    def _by_person(self, draws: RawDraws | None, is_counted: Array) -> Array:
        """(chain, draw, people) given the group's values alone, or (people,) if none is shared."""
        fitted, is_all = self._fitted, is_counted is self._is_real
        layout, population = fitted.layout, fitted.population
        counts = fitted.direct.counts * is_counted
        if layout.is_mixed or not is_all:
            population = population._replace(surface=fitted.direct._replace(counts=counts))
        if not fitted.rule.free:
            return np.sum(np.log(fitted.chosen) * counts, axis=1)
        if draws is None:
            by_cell, nodes = integration.prior_scores(layout, population, *fitted.extent)
            self._nodes = nodes if is_all else self._nodes
            return by_cell
        means, spreads = merged(draws.means), merged(draws.spreads)
        if layout.pooling == POOLED:
            terms = log_likelihoods_at(
                layout.rule, population.surface, means, population.conditions
            )
        elif layout.is_mixed or population.people.is_paired:
            shares = counts.sum(axis=1) / fitted.direct.counts.sum(axis=1)
            coordinates = fitted.run.coordinates.weakened(shares)
            terms = integration.mixed_scores(layout, population, coordinates, means, spreads)
        else:
            terms = integration.new_participant_scores(layout, population, means, spreads)
        return terms.reshape(*draws.means.shape[:2], -1)

    def _without(self, unit: int, effort: Effort, rng: np.random.Generator) -> Run:
        population, direct = self._fitted.population, self._fitted.direct
        if self._is_nested:
            population = population._replace(included=(self._units[:, 0] != unit).astype(float))
        else:
            direct = direct._replace(counts=direct.counts * (self._units != unit))
            population = population._replace(surface=jax.device_put(direct))
        return self._fitted.run_on(population, direct, effort, rng)
