"""How participants' parameters relate, as a NumPyro model.

A cell is one participant in one condition, with one value of each covariate. All of a person's
cells lie the same way from the group's values there. Values are raw: on the whole real line, as the
logit of a probability or the logarithm of a positive number.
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
    prior, people = RawPrior(layout.rule, population.held), len(population.people.cells)
    draws = RawDraws(jnp.zeros((layout.num_conditions, len(layout.rule.free))))
    if layout.pooling == INDIVIDUAL:
        with plate("people", people):
            draws = draws._replace(deviations=sample("deviations", prior))
    else:
        with plate("conditions", layout.num_conditions):
            draws = RawDraws(sample("means", prior))  # those declared CENTRED are held at 0
    if layout.slopes:
        slopes = sample("slopes", dist.Normal(0.0, population.slope_scales).to_event(1))
        draws = draws._replace(slopes=slopes)
    if layout.pooling == PARTIAL:
        spreads = sample("spreads", dist.HalfNormal(population.spread_scales).to_event(1))
        with plate("people", people):
            deviations = sample("deviations", dist.Normal(0.0, spreads).to_event(1))
        draws = draws._replace(deviations=deviations)
    values = cell_values(layout, population, draws)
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
    slopes: tuple[int, ...] = ()  # the place in `rule.free` of the parameter that each one moves

    @property
    def varying(self) -> Array:
        """The places in `rule.free` of the parameters that each person has their own value of."""
        names = {PARTIAL: self.rule.varying, POOLED: (), INDIVIDUAL: self.rule.free}[self.pooling]
        return np.flatnonzero([name in names for name in self.rule.free])

    @property
    def estimated(self) -> Array:
        """The places of the parameters whose group value is fitted."""
        return np.flatnonzero([name not in self.rule.declared.centred for name in self.rule.free])

    @property
    def is_mixed(self) -> bool:
        """Whether some parameter lacks a fitted group value, or under partial pooling a spread."""
        has_all = self.pooling != PARTIAL or len(self.varying) == len(self.rule.free)
        return not has_all or len(self.estimated) < len(self.rule.free)

    @property
    def moved(self) -> Array:
        """The parameter of each coefficient: each condition's means, and then the slopes."""
        conditions = 0 if self.pooling == INDIVIDUAL else self.num_conditions
        return np.array([*self.estimated.tolist() * conditions, *self.slopes], int)

    def names(self, places: Array) -> list[str]:
        return [self.rule.free[place] for place in places]


class People(NamedTuple):
    """Which cells belong together."""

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
        """(..., people), from (..., cells)."""
        if not self.is_paired:
            return values
        return (values[..., self.cells] * (self.cells >= 0)).sum(axis=-1)

    def to_cells(self, values: Any) -> Any:
        """(..., cells), from (..., people)."""
        return values[..., self.owners] if self.is_paired else values


class Population(NamedTuple):
    """The data of one fit."""

    surface: Surface
    held: Values
    conditions: Any  # (cells,)
    covariates: Any  # (cells, slopes)
    people: People  # who share their deviations
    individuals: People  # each one participant in one condition
    included: Any  # (cells,): 0 for those that are held out
    spread_scales: Any  # (varying,)
    slope_scales: Any  # (slopes,)

    @property
    def individual_conditions(self) -> Any:
        return self.conditions[self.individuals.cells[:, 0]]


class RawDraws(NamedTuple):
    """Raw values, with any leading axes. Under individual pooling the means are 0."""

    means: Any  # (conditions, parameters)
    slopes: Any = None  # (slopes,)
    spreads: Any = None  # (varying,)
    deviations: Any = None  # (people, varying)


def merged(values: Array) -> Array:
    """Chains, end to end."""
    return values.reshape(len(values) * values.shape[1], *values.shape[2:])


def cell_values(layout: FitLayout, population: Population, draws: RawDraws) -> list[Any]:
    """(..., cells) for each parameter. With no deviations in `draws`, they are the group's."""
    return [value_of(place, layout, population, draws) for place in range(len(layout.rule.free))]


def value_of(place: int, layout: FitLayout, population: Population, draws: RawDraws) -> Any:
    value = draws.means[..., place][..., population.conditions]
    if len(own := np.flatnonzero(np.equal(layout.slopes, place))):
        value = value + draws.slopes[..., own] @ population.covariates[:, own].T
    if draws.deviations is not None and place in (varying := layout.varying.tolist()):
        value = value + population.people.to_cells(draws.deviations[..., varying.index(place)])
    return value
