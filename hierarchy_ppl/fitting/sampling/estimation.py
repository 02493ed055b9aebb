"""Fit one model to a data set: its draws, and what to be wary of."""

from functools import partial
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
from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    PARTIAL,
    POOLED,
    FitLayout,
    People,
    Population,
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
_COMPARED_DRAWS = 24


class Estimation:
    """Call `sample`, and then whichever of the rest is wanted. Use it with 64-bit JAX."""

    run: Run

    def __init__(
        self, candidate: Candidate, data: Dataset, pooling: str, tabulate_all: Tabulate
    ) -> None:
        self.data, self.table_error = data, 0.0
        self.choices, self.is_real = data.choices(tabulate_all)
        rule, held = _with_centres(candidate.rule.traced(self.choices), candidate.held, pooling)
        self.idle = idle_parameters(rule, held, self.choices, self.is_real)
        self.held = held | self.idle
        self.rule = rule._replace(free=tuple(name for name in rule.free if name not in self.idle))
        pooling = POOLED if pooling == PARTIAL and not self.rule.varying else pooling
        self.layout = FitLayout(self.rule, pooling, max(len(data.condition_names), 1))
        self._prior = rules.prior_draws(self.rule, self.held)
        self.extent = rules.extent(self._prior)
        centres = np.tile(self.extent[0], (len(data.owners), 1))
        self.chosen = rules.probabilities(self.rule, self.choices, centres, self.held)[..., 0]
        self._refuse_impossible(candidate.name)
        counts = laid_out(data.counts[data.rows_in_cell_order], self.is_real, 0.0)
        self.direct = self._exact = Direct(self.choices, counts, self.held)
        declared, varying = self.rule.declared, self.layout.names(self.layout.varying)
        scales = np.array([declared.spread_scales.get(name, 1.0) for name in varying], float)
        people = People.of(data.owners if pooling == PARTIAL else np.arange(len(centres)))
        cells = data.conditions, people, np.ones(len(centres))
        self.population = Population(self.direct, self.held, *cells, scales)
        where = [f" in {name}" for name in data.condition_names] or [""]
        pairs = zip(data.owners, data.conditions, strict=True)
        whose = [f" of participant {data.participants[who]}{where[at]}" for who, at in pairs]
        self._labels = Labels(where, whose)

    def sample(self, effort: Effort, rng: np.random.Generator) -> None:
        """On a table, if that proves close to the sum over trials where the draws lie."""
        centre, scales = self.extent
        is_sharp = TEMPERATURE in self.rule.free
        # 0 is no table. With three parameters, the finer one costs too much to try first.
        for fineness in (2, 0) if is_sharp and len(centre) < 3 else (1, 2, 0):
            spline = tabulate(self.rule, self._exact, centre, scales, fineness)
            is_tabled = spline is None and fineness == 1
            tables = with_alpha_table(self.choices) if is_tabled else self.choices
            self.direct = jax.device_put(self._exact._replace(choices=tables))
            surface = self.direct if spline is None else jax.device_put(spline)
            self.population = self.population._replace(surface=surface)
            self.run = self.run_on(self.population, self.direct, effort, rng)
            is_exact = spline is None and tables is self.choices
            self.table_error = 0.0 if is_exact else self._largest_error()
            is_rough = is_sharp or self.choices.kept is not None
            if self.table_error <= (_MOST_IF_SHARP if is_rough else MOST_TABLE_ERROR):
                return

    def cell_draws(self, count: int) -> Array:
        """(count, cells, parameters): raw values from evenly spaced draws."""
        if not self.rule.free:
            return np.zeros((count, len(self.data.owners), 0))
        means, cells = merged(self.run.draws.means), merged(self.run.draws.cells)
        rows = np.linspace(0, len(cells) - 1, count).astype(int)
        return cell_values(self.layout, self.data.conditions, means[rows], cells[rows])

    def samples(self) -> dict[str, Array]:
        """Draws on the parameters' own scales, but for the spreads."""
        draws, data, layout = self.run.draws, self.data, self.layout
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

    def unidentified(self) -> list[str]:
        return unidentified(self.layout, self.run.draws, self._prior, self.population.spread_scales)

    def run_on(
        self, population: Population, direct: Direct, effort: Effort, rng: np.random.Generator
    ) -> Run:
        """The data may be others, or have some cells left out."""
        return sample(self.layout, population, direct, self.extent, self._labels, effort, rng)

    def _largest_error(self) -> float:
        points, cells = self.cell_draws(_COMPARED_DRAWS), np.arange(len(self.data.owners))
        tabulated, summed = (
            log_likelihoods_at(self.rule, surface, points, cells)
            for surface in (self.population.surface, self._exact)
        )
        return float(np.nan_to_num(np.abs(tabulated - summed).max(), nan=np.inf))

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
    rule: rules.Rule, held: dict[str, Any], pooling: str
) -> tuple[rules.Rule, dict[str, Any]]:
    """A centred parameter that does not vary is held."""
    for name in {*(rule.declared.varying or ()), *rule.declared.centred} - {*rule.free, *held}:
        raise ModelError(f"{rule.label}: VARYING or CENTRED names {name!r}, which is no parameter.")
    spread = rule.varying if pooling == PARTIAL else ()
    held = held | {name: at for name, at in rules.centres(rule, held).items() if name not in spread}
    return rule._replace(free=tuple(name for name in rule.free if name not in held)), held
