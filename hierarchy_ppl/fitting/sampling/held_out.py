"""The score of each participant, or each world, given the responses of all the others."""

from collections.abc import Callable
from functools import cached_property, partial
from math import log10

import numpy as np
import pandas as pd

from hierarchy_ppl.fitting.data.dataset import laid_out
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates, log_prior_at
from hierarchy_ppl.fitting.likelihood.integration import ENOUGH_NODES
from hierarchy_ppl.fitting.likelihood.marginal import Marginal
from hierarchy_ppl.fitting.likelihood.population import Population
from hierarchy_ppl.fitting.likelihood.ridge import Ridge
from hierarchy_ppl.fitting.results.model_fit import UNRELIABLE
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.fitting.sampling.importance import bridged_integral, log_integral
from hierarchy_ppl.fitting.sampling.rounds import Effort
from hierarchy_ppl.posterior import arviz_versions
from hierarchy_ppl.words import counted


class HeldOut:
    """The units that are held out are each a "participant" or a "world".

    A person who was in several worlds links them, by their own parameters. One world's score is
    then that of all their responses, less that of their responses in the other worlds.

    Where reweighting the draws is unreliable, a score is the log evidence of all the responses
    less that of the rest. The second comes from importance sampling, or failing that from NUTS.
    """

    def __init__(
        self,
        estimation: Estimation,
        unit: str,
        refits: int,
        effort: Effort,
        rng: np.random.Generator,
    ) -> None:
        self._fitted, self._unit, self._is_real = estimation, unit, estimation.is_real
        self._refits, self._effort, self._rng = refits, effort, rng
        codes, self._names = estimation.data.units(unit)
        self._units = laid_out(codes, self._is_real, -1)
        people = estimation.population.people
        self._first_units = self._units[people.cells[:, 0], 0]  # of each person
        is_first = self._units == people.to_cells(self._first_units)[:, None]
        self._is_nested = bool((is_first == self._is_real).all())
        self.notes: list[str] = []

    def scores(self) -> tuple[pd.DataFrame, Array | None]:
        """Each unit's score, and the terms as (chain, draw, unit). It may add to `notes`."""
        terms = self._terms(self._is_real)
        if not self._fitted.is_shared:
            rough = self._first_units[self._fitted.unshared_scores[1] < ENOUGH_NODES]
            advice = "The prior is too wide to integrate over. Use partial pooling."
            self._doubt(UNRELIABLE, np.unique(rough).tolist(), advice)
            return pd.DataFrame({"elpd": terms, "pareto_k": 0.0, "refitted": False}), None
        return self._leaving_out(terms, self._is_real, UNRELIABLE), terms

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
            earlier = self._terms(phases < number)
            if terms is None:
                remaining.append(scores - earlier)
            else:
                doubt = f"The held-out score from the phase {names[number]} on is rough"
                table = self._leaving_out(terms - earlier, phases >= number, doubt)
                remaining.append(table["elpd"].to_numpy())
        return dict(zip(names, -np.diff(remaining, axis=0, append=0.0), strict=True))

    def _leaving_out(self, terms: Array, is_left_out: Array, doubt: str) -> pd.DataFrame:
        """`terms` are the log probabilities of each unit's responses that are left out."""
        scores, shapes = arviz_versions.leave_one_out(terms)
        limit = min(1 - 1 / log10(terms[..., 0].size), 0.7)
        doubtful = [unit for unit in np.argsort(-shapes) if not shapes[unit] <= limit]
        is_refitted, hard = np.zeros(len(scores), bool), 0
        for unit in doubtful if self._refits and doubtful and self._evidence is not None else ():
            is_counted = self._is_real & ~(is_left_out & (self._units == unit))
            rest = self._sampled(is_counted, terms[..., unit].ravel())
            hard += rest is None
            if rest is None and hard <= self._refits and is_left_out is self._is_real:
                rest = self._refitted(is_counted)
            if rest is not None and self._evidence is not None:
                scores[unit], is_refitted[unit] = self._evidence - rest, True
        advice = "Take more draws, or fit a model under which they are less extreme."
        if is_left_out is self._is_real and (hard > self._refits or not self._refits):
            advice = f"Allow {counted(hard or len(doubtful), 'refit')}."
        left = [unit for unit in doubtful if not is_refitted[unit]]
        self._doubt(doubt, left, advice, f" (Pareto k above {limit:.2f})")
        return pd.DataFrame({"elpd": scores, "pareto_k": shapes, "refitted": is_refitted})

    def _doubt(self, doubt: str, units: list[int], advice: str, cause: str = "") -> None:
        if units:
            share = f"{len(units):,} of {len(self._names):,} {self._unit}s"
            some = ", ".join(self._names[unit] for unit in units[:5])
            self.notes.append(f"{doubt} for {share}{cause}, such as {some}. {advice}")

    def _terms(self, is_counted: Array) -> Array:
        """(..., units): the log probability of each one's counted responses, given the others'."""
        if self._is_nested:
            whole, units = self._by_person(is_counted), range(len(self._names))
            return np.stack([whole[..., self._first_units == u].sum(axis=-1) for u in units], -1)
        parts = []
        for unit in range(len(self._names)):
            others = self._is_real & (self._units != unit)
            gains = self._by_person(others | is_counted) - self._by_person(others)
            parts.append(gains.sum(axis=-1))
        return np.stack(parts, axis=-1)

    def _by_person(self, is_counted: Array) -> Array:
        """(chain, draw, people) given the group's values alone, or (people,) if none is shared."""
        fitted, is_all = self._fitted, np.array_equal(is_counted, self._is_real)
        if not fitted.is_shared:
            return (fitted.unshared_scores if is_all else fitted.scores_alone(is_counted))[0]
        if is_all:
            terms = self._at_draws
        else:
            terms = Marginal(fitted.layout, *self._part(is_counted), self._draws)(self._draws)
        return terms.reshape(*fitted.run.trace.diverging.shape, -1)

    def _part(self, is_counted: Array) -> tuple[Population, Coordinates]:
        counts = self._fitted.counts
        shares = np.sum(counts * is_counted, axis=1) / counts.sum(axis=1)
        return self._fitted.counting(is_counted), self._fitted.run.coordinates.weakened(shares)

    @cached_property
    def _draws(self) -> Array:
        return self._fitted.run.points(self._fitted.layout)

    @cached_property
    def _marginal(self) -> Marginal:
        fitted = self._fitted
        return Marginal(fitted.layout, fitted.population, fitted.run.coordinates, self._draws)

    @cached_property
    def _at_draws(self) -> Array:
        return self._marginal(self._draws)

    @cached_property
    def _known(self) -> tuple[Array, Array]:
        """The draws, straightened, and the log joint density at each."""
        straight = self._ridge.straightened(self._draws)
        return straight, self._joint(lambda _: self._at_draws, straight)

    @cached_property
    def _evidence(self) -> float | None:
        return bridged_integral(partial(self._joint, self._marginal), *self._known, self._rng)

    @property
    def _ridge(self) -> Ridge:
        return self._fitted.run.coordinates.ridge

    def _joint(self, marginal: Callable[[Array], Array], straight: Array) -> Array:
        points, log_jacobians = self._ridge.bent(straight)
        prior = log_prior_at(self._fitted.layout, self._fitted.population, points)
        return prior + log_jacobians + marginal(points).sum(axis=1)

    def _sampled(self, is_counted: Array, lost: Array) -> float | None:
        """The log evidence of the counted responses. `lost` is the others' term at each draw."""
        target = partial(self._joint, self._marginal.given(*self._part(is_counted)))
        return log_integral(target, self._known[0], self._known[1] - lost, -lost, self._rng)

    def _refitted(self, is_counted: Array) -> float | None:
        run = self._fitted.run_on(is_counted, self._effort, self._rng)
        if not run.diagnostics.converged:
            return None
        marginal = self._marginal.given(self._fitted.counting(is_counted), run.coordinates)
        draws = self._ridge.straightened(run.points(self._fitted.layout))
        target = partial(self._joint, marginal)
        return bridged_integral(target, draws, target(draws), self._rng)
