"""Fit one model to a data set: its draws, and what to be wary of."""

from collections.abc import Callable, Container
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from hierarchy_ppl.choices import with_alpha_table
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.data.dataset import Dataset, Tabulate, laid_out
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.likelihood.grid import TEMPERATURE
from hierarchy_ppl.fitting.likelihood.integration import prior_scores
from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    PARTIAL,
    POOLED,
    FitLayout,
    People,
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
from hierarchy_ppl.fitting.sampling.identification import idle_parameters, unidentified
from hierarchy_ppl.fitting.sampling.rounds import Effort, Labels, Run, sample

MOST_TABLE_ERROR = 0.05  # nats, in any participant's log likelihood
# The likelihood turns sharply in a theory's temperature, whose own grid is no more exact than this.
# So it does where a kept hierarchy gives way to another.
_MOST_IF_SHARP = 0.25
_IN_ALPHA, _NO_TABLE = 0, -1  # in place of the fineness of a spline
_COMPARED_DRAWS = 24
_FEW_TRIALS = 4  # in cells that covariates have split, where a spline would save nothing


class Estimation:
    """Call `sample`, and then whichever of the rest is wanted. Use it with 64-bit JAX."""

    run: Run

    def __init__(
        self, candidate: Candidate, data: Dataset, pooling: str, tabulate_all: Tabulate
    ) -> None:
        self.data, self.table_error, self.fineness = data, 0.0, _NO_TABLE
        self.choices, self.is_real = data.choices(tabulate_all)
        rule, moved = candidate.rule.traced(self.choices), data.covariates.parameters
        rule, held = _with_centres(rule, candidate.held, pooling, moved)
        self.idle = idle_parameters(rule, held, self.choices, self.is_real)
        self.held = held | self.idle
        self.rule = rule._replace(free=tuple(name for name in rule.free if name not in self.idle))
        pooling = POOLED if pooling == PARTIAL and not self.rule.varying else pooling
        self.covariates = data.covariates.of(self.rule.free)
        slopes = tuple(map(self.rule.free.index, self.covariates.parameters))
        self.layout = FitLayout(self.rule, pooling, max(len(data.condition_names), 1), slopes)
        self._prior = rules.prior_draws(self.rule, self.held)
        self.extent = rules.extent(self._prior)
        centres = np.tile(self.extent[0], (len(data.first_trials), 1))
        self.chosen = rules.probabilities(self.rule, self.choices, centres, self.held)[..., 0]
        self._refuse_impossible(candidate.name)
        self.counts = laid_out(data.counts[data.rows_in_cell_order], self.is_real, 0.0)
        self.direct = self._exact = Direct(self.choices, self.counts, self.held)
        self.population, self._labels = self._population()

    @property
    def is_shared(self) -> bool:
        """Whether one person's responses say anything about another's."""
        return bool(self.rule.free) and self.layout.pooling != INDIVIDUAL

    def sample(
        self, effort: Effort, rng: np.random.Generator, allowance: Callable[[], float] = lambda: 0.0
    ) -> None:
        """On the first table that proves close to the sum over trials where the draws lie.

        `allowance` measures, from the draws, how far that sum is itself from the truth.
        """
        is_sharp, is_kept = TEMPERATURE in self.rule.free, self.choices.kept is not None
        most = _MOST_IF_SHARP if is_sharp or is_kept else MOST_TABLE_ERROR
        # With three parameters, the finer spline costs too much to try first.
        splines = (2,) if is_sharp and len(self.rule.free) < 3 else (1, 2)
        for fineness in (*splines, _IN_ALPHA):
            if self.use_table(fineness):
                self.run = self.run_on(self.is_real, effort, rng)
                self.table_error = self._largest_error()
                if self.table_error <= most or self.table_error <= allowance():
                    return
        if is_kept and self.table_error:  # the sum over trials would take days
            return
        self.use_table(_NO_TABLE)
        self.run, self.table_error = self.run_on(self.is_real, effort, rng), 0.0

    def use_table(self, fineness: int) -> bool:
        """A spline of this fineness, `_IN_ALPHA` or `_NO_TABLE`. False if there can be no such."""
        is_split = self.population.individuals.is_paired and self.counts.shape[1] <= _FEW_TRIALS
        spline, tables = None, self.choices
        if fineness == _IN_ALPHA:
            tables = with_alpha_table(self.choices)
        elif fineness != _NO_TABLE and not (is_split and self.choices.kept is None):
            spline = tabulate(self.rule, self._exact, *self.extent, fineness)
        if fineness != _NO_TABLE and spline is None and tables is self.choices:
            return False
        self.direct = self._exact._replace(choices=tables)
        self.direct = self.direct if spline else jax.device_put(self.direct)
        self.population = self.population._replace(surface=jax.device_put(spline or self.direct))
        self.fineness = fineness
        return True

    def counting(self, is_counted: Array) -> Population:
        """With only these trials. The table still serves if they are whole cells."""
        included = np.count_nonzero(is_counted, axis=1) > 0
        if np.array_equal(is_counted, self.is_real & included[:, None]):
            return self.population._replace(included=included.astype(float))
        direct = self.direct._replace(counts=self.counts * is_counted)
        return self.population._replace(surface=jax.device_put(direct))

    def run_on(self, is_counted: Array, effort: Effort, rng: np.random.Generator) -> Run:
        population = self.counting(is_counted)
        direct = self.direct._replace(counts=self.counts * is_counted)
        return sample(self.layout, population, direct, self.extent, self._labels, effort, rng)

    def scores_alone(self, is_counted: Array) -> tuple[Array, Array]:
        """If nothing is shared: each person's log probability, and the nodes that it rests on."""
        if self.rule.free:
            return prior_scores(self.layout, self.counting(is_counted), *self.extent)
        totals = np.sum(np.log(self.chosen) * self.counts * is_counted, axis=1)
        return self.population.people.sums(totals), np.full(len(self.population.people.cells), 1e9)

    @cached_property
    def unshared_scores(self) -> tuple[Array, Array]:
        return self.scores_alone(self.is_real)

    def cell_draws(self, count: int) -> Array:
        """(count, cells, parameters): raw values from evenly spaced draws."""
        if not self.rule.free:
            return np.zeros((count, len(self.counts), 0))
        rows = np.linspace(0, self.run.trace.diverging.size - 1, count).astype(int)
        draws = jax.tree.map(lambda values: merged(values)[rows], self.run.draws)
        return np.stack(cell_values(self.layout, self.population, draws), axis=-1)

    def samples(self) -> dict[str, Array]:
        """Draws on the parameters' own scales, but for the spreads and slopes."""
        draws, data, layout = self.run.draws, self.data, self.layout
        means, estimated, varying = draws.means, layout.estimated, layout.varying
        if layout.pooling == INDIVIDUAL:
            members = np.eye(layout.num_conditions)[:, data.conditions]
            means = members / members.sum(axis=1, keepdims=True) @ draws.deviations
        kinds = {"": (estimated, self._natural(means.mean(axis=2))[..., estimated])}
        if data.condition_names:
            kinds["_by_condition"] = estimated, self._natural(means)[..., estimated]
        if layout.pooling == PARTIAL:
            kinds["_sd"] = varying, draws.spreads
        if len(own := np.union1d(varying, layout.slopes).astype(int)):
            by_chain = [
                self._individual_values(jax.tree.map(lambda v, c=chain: v[c], draws))[..., own]
                for chain in range(len(means))
            ]
            kinds["_by_individual"] = own, np.array(by_chain, np.float32)
        samples = {
            name + suffix: np.ascontiguousarray(values[..., index])
            for place, name in enumerate(self.rule.free)
            for suffix, (places, values) in kinds.items()
            for index in np.flatnonzero(places == place)
        }
        effects = zip(self.covariates.names, self.covariates.to_units, strict=True)
        return samples | {name: draws.slopes @ weights for name, weights in effects}

    def unidentified(self) -> list[str]:
        draws, scales = self.run.draws, self.population.slope_scales
        kept = merged(draws.slopes).var(axis=0) / scales**2 if len(scales) else ()
        slopes = dict(zip(self.covariates.names, kept, strict=True))
        return unidentified(self.layout, draws, self._prior, self.population.spread_scales, slopes)

    def _population(self) -> tuple[Population, Labels]:
        data, layout, values = self.data, self.layout, self.covariates.values
        owners = np.arange(len(data.owners)) if layout.pooling == INDIVIDUAL else data.owners
        declared, varying = self.rule.declared.spread_scales, layout.names(layout.varying)
        individuals, sizes = People.of(data.individual_of_cell), self.counts.sum(axis=1)
        population = Population(
            self.direct,
            self.held,
            data.conditions[data.individual_of_cell],
            values[data.first_trials],
            People.of(owners[data.individual_of_cell]),
            individuals,
            np.ones(len(sizes)),
            np.array([declared.get(name, 1.0) for name in varying], float),
            self.extent[1][list(layout.slopes)],
        )
        # An individual's values are reported at the mean of their covariates.
        means = individuals.sums(population.covariates.T * sizes) / individuals.sums(sizes)
        reported = population._replace(
            conditions=data.conditions, covariates=means.T, people=People.of(owners)
        )
        where = [f" in {name}" for name in data.condition_names] or [""]
        pairs = zip(data.owners, data.conditions, strict=True)
        whose = [f" of participant {data.participants[who]}{where[at]}" for who, at in pairs]
        return population, Labels(where, self.covariates.names, whose, reported)

    def _individual_values(self, draws: RawDraws) -> Array:
        return self._natural(np.stack(cell_values(self.layout, self._labels.reported, draws), -1))

    def _largest_error(self) -> float:
        points, cells = self.cell_draws(_COMPARED_DRAWS), np.arange(len(self.counts))
        tabulated, summed = (
            log_likelihoods_at(self.rule, surface, points, cells)
            for surface in (self.population.surface, self._exact)
        )
        errors = self.population.individuals.sums(tabulated - summed)
        return float(np.nan_to_num(np.abs(errors).max(), nan=np.inf))

    def _natural(self, raw: Array) -> Array:
        convert = partial(rules.natural_values, self.rule, held=self.held)
        return in_blocks(convert, 1 << 14, raw.reshape(-1, raw.shape[-1])).reshape(raw.shape)

    def _refuse_impossible(self, name: str) -> None:
        is_impossible = self.chosen[self.is_real] <= 0
        if is_impossible.any():
            trial = self.data.trials.iloc[self.data.rows_in_cell_order[is_impossible.argmax()]]
            raise InputError(
                f"{name} gives no probability to the response of participant "
                f"{trial['participant']} on trial {trial['trial']}. Allow lapses: epsilon below 1."
            )


def _with_centres(
    rule: rules.Rule, held: dict[str, Any], pooling: str, moved: Container[str]
) -> tuple[rules.Rule, dict[str, Any]]:
    """A centred parameter is held, unless it varies or is `moved` by covariates."""
    for name in {*(rule.declared.varying or ()), *rule.declared.centred} - {*rule.free, *held}:
        raise ModelError(f"{rule.label}: VARYING or CENTRED names {name!r}, which is no parameter.")
    spread = rule.varying if pooling == PARTIAL else ()
    centres = rules.centres(rule, held).items()
    held = held | {name: at for name, at in centres if name not in spread and name not in moved}
    return rule._replace(free=tuple(name for name in rule.free if name not in held)), held
