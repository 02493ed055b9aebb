"""How participants' parameters relate, as a NumPyro model.

A cell is one participant in one condition, and all of a person's cells lie the same way from
their conditions' values. Values are raw: on the whole real line, as the logit
of a probability or the logarithm of a positive number.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import factor, plate, sample

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.rules import Rule, Values
from hierarchy_ppl.fitting.likelihood.surfaces import Surface

PARTIAL, POOLED, INDIVIDUAL = POOLINGS = ("partial", "pooled", "individual")


def model(layout: "FitLayout", population: "Population") -> None:
    """What `fit` samples. The choice model gives the prior of one participant's parameters."""
    prior = RawPrior(layout.rule, population.held)
    values: Any
    if layout.pooling == INDIVIDUAL:
        with plate("cells", len(population.conditions)):
            values = sample("cells_own", prior)
    else:
        with plate("conditions", layout.num_conditions):
            means: Any = sample("means", prior)  # those declared CENTRED are held at 0
        values = means[population.conditions]
    if layout.pooling == PARTIAL:
        spreads = sample("spreads", dist.HalfNormal(population.spread_scales).to_event(1))
        with plate("people", len(population.people.cells)):
            deviations = sample("deviations", dist.Normal(0.0, spreads).to_event(1))
        values = values.at[:, layout.varying].add(population.people.to_cells(deviations))
    log_likelihoods = population.surface.log_likelihoods(layout.rule, values)
    factor("responses", population.included @ log_likelihoods)


class RawPrior(dist.Distribution):
    """The joint prior of a choice model's free parameters, on the raw scale."""

    support = dist.constraints.real_vector

    def __init__(self, rule: Rule, held: Values) -> None:
        self._rule, self._held = rule, held
        super().__init__(event_shape=(len(rule.free),), validate_args=False)

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        of_one = jnp.vectorize(
            lambda raw: self._rule.log_prior(raw, self._held), signature="(p)->()"
        )
        return of_one(value)


class FitLayout(NamedTuple):
    """What the compiled code is specialised to, besides the shapes of the `Population`."""

    rule: Rule
    pooling: str
    num_conditions: int

    @property
    def varying(self) -> Array:
        """The places in `rule.free` of the parameters that each cell has its own value of."""
        names = {PARTIAL: self.rule.varying, POOLED: (), INDIVIDUAL: self.rule.free}[self.pooling]
        return np.flatnonzero([name in names for name in self.rule.free])

    @property
    def estimated(self) -> Array:
        """The places of the parameters whose group value is fitted."""
        return np.flatnonzero([name not in self.rule.declared.centred for name in self.rule.free])

    @property
    def is_mixed(self) -> bool:
        """Whether, under partial pooling, some parameter lacks a spread or a fitted group value."""
        fewest = min(len(self.varying), len(self.estimated))
        return self.pooling == PARTIAL and fewest < len(self.rule.free)

    def names(self, places: Array) -> list[str]:
        return [self.rule.free[place] for place in places]


class People(NamedTuple):
    """Which cells share their deviations from the group."""

    owners: Any  # (cells,)
    cells: Any  # (people, most): each one's cells, and then −1

    @classmethod
    def of(cls, owners: Array) -> "People":
        """`owners` count up from 0."""
        sizes = np.bincount(owners)
        cells = np.full((len(sizes), sizes.max()), -1)
        cells[np.arange(sizes.max()) < sizes[:, None]] = np.arange(len(owners))
        return cls(owners, cells)

    @property
    def is_paired(self) -> bool:
        return bool(self.cells.shape[1] > 1)

    def sums(self, values: Any) -> Any:
        """(..., people, columns), from (..., cells, columns)."""
        if not self.is_paired:
            return values
        return (values[..., self.cells, :] * (self.cells >= 0)[..., None]).sum(axis=-2)

    def to_cells(self, values: Any) -> Any:
        """(..., cells, columns), from (..., people, columns)."""
        return values[..., self.owners, :] if self.is_paired else values


class Population(NamedTuple):
    """The data of one fit."""

    surface: Surface
    held: Values
    conditions: Any  # (cells,)
    people: People
    included: Any  # (cells,): 0 for those that are held out
    spread_scales: Any  # (varying,)


class RawDraws(NamedTuple):
    """Raw values, with any leading axes. Those that a pooling lacks are empty."""

    means: Any  # (conditions, parameters)
    spreads: Any  # (1, varying)
    cells: Any  # (cells, varying)


def merged(values: Array) -> Array:
    """Chains, end to end."""
    return values.reshape(len(values) * values.shape[1], *values.shape[2:])


def cell_values(layout: FitLayout, conditions: Array, means: Array, cells: Array) -> Array:
    """(..., cells, parameters): each cell's own values, and its group's for the rest."""
    if layout.pooling == INDIVIDUAL:
        return cells
    values = means[..., conditions, :]
    values[..., layout.varying] = cells
    return values
