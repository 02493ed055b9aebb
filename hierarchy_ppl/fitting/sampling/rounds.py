"""Run NUTS on one model's population until it converges, and judge whether it has."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates, unpack
from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    PARTIAL,
    POOLED,
    FitLayout,
    Population,
    RawDraws,
    merged,
    value_of,
)
from hierarchy_ppl.fitting.likelihood.surfaces import Direct
from hierarchy_ppl.fitting.sampling import laplace, starts
from hierarchy_ppl.fitting.sampling.nuts import Chains, Trace
from hierarchy_ppl.inference.convergence import until_converged
from hierarchy_ppl.posterior import arviz_versions
from hierarchy_ppl.posterior.diagnostics import APART, MAX_RHAT, MIN_ESS, Diagnostics, shortfall

WARMUP = 300
_FIRST_DRAWS, _MOST_DRAWS = 500, 8_000  # per chain
_MOST_DIVERGENT = 0.002
_MOST_VALUES = 100_000_000  # a run is not extended past this many stored numbers
_AT_ONCE = 4_000_000  # values of cells
_WATCHED_CELLS = 2
_MOST_ON_NODES = 3  # parameters; with more, a thousand nodes are too few to find the mode


class Effort(NamedTuple):
    chains: int
    warmup: int
    draws: int | None  # None: until it converges
    tick: Callable[[int], object]


class Labels(NamedTuple):
    """The names in a diagnosis."""

    conditions: list[str]  # what follows a parameter's name
    slopes: list[str]
    individuals: list[str]
    reported: Population  # with a cell for each individual


class Run(NamedTuple):
    draws: RawDraws  # with leading axes (chain, draw)
    trace: Trace
    diagnostics: Diagnostics
    coordinates: Coordinates

    def points(self, layout: FitLayout) -> Array:
        """The group's values in each draw."""
        straight = self.coordinates.straight(layout, merged(self.trace.positions))
        return self.coordinates.ridge.bent(straight)[0]

    @property
    def shortfall(self) -> float:
        if self.diagnostics.converged or _diverges(self.trace):
            return 0.0
        return shortfall(min(self.diagnostics.max_rhat, APART), self.diagnostics.min_ess)


def sample(
    layout: FitLayout,
    population: Population,
    direct: Direct,
    extent: tuple[Array, Array],
    labels: Labels,
    effort: Effort,
    rng: np.random.Generator,
) -> Run:
    coordinates, first = prepare(layout, population, direct, extent, effort.chains, rng)
    on_device: tuple[Population, Coordinates] = jax.device_put((population, coordinates))
    length = effort.draws or _FIRST_DRAWS
    longest = effort.draws or min(_MOST_DRAWS, _MOST_VALUES // first.size)
    chains = Chains(layout, *on_device, first, effort.warmup, rng)

    def run_to(count: int) -> Run:
        trace = chains.run(count, effort.tick)
        size = max(_AT_ONCE // (len(first) * coordinates.pulls.size + 1), 1)
        parts = np.array_split(trace.positions, -(-count // size), axis=1)
        each = [unpack(layout, population, coordinates, part)[0] for part in parts]
        draws = jax.tree.map(lambda *fields: np.hstack(fields), *each)
        return Run(draws, trace, _diagnose(layout, labels, draws, trace), coordinates)

    def converged() -> Run:
        return until_converged(run_to(length), lambda _, count: run_to(count), length, longest)

    if not _diverges((run := converged()).trace):
        return run
    chains.shorten_steps()
    return converged()


def prepare(
    layout: FitLayout,
    population: Population,
    direct: Direct,
    extent: tuple[Array, Array],
    chains: int,
    rng: np.random.Generator,
) -> tuple[Coordinates, Array]:
    """The coordinates, and each chain's position in them."""
    if layout.is_mixed or (layout.pooling == POOLED and len(layout.rule.free) > _MOST_ON_NODES):
        return laplace.prepare(layout, population, direct, extent, chains, rng)
    return starts.prepare(layout, population, *extent, chains, rng)


def _diverges(trace: Trace) -> bool:
    return bool(trace.diverging.mean() > _MOST_DIVERGENT)


def _diagnose(layout: FitLayout, labels: Labels, draws: RawDraws, trace: Trace) -> Diagnostics:
    """Judged on every group value, and on the participants whose chains look worst."""
    series = {name: draws.slopes[..., index] for index, name in enumerate(labels.slopes)}
    for place, name in enumerate(layout.rule.free):
        if place in layout.estimated and layout.pooling != INDIVIDUAL:
            for row, condition in enumerate(labels.conditions):
                series[name + condition] = draws.means[:, :, row, place]
        for index in np.flatnonzero(layout.varying == place):
            if layout.pooling == PARTIAL:
                series[f"{name}_sd"] = draws.spreads[..., index]
            own = value_of(place, layout, labels.reported, draws)
            series |= {name + labels.individuals[row]: own[..., row] for row in _least_mixed(own)}
    rows = [(arviz_versions.rank_rhat(s), arviz_versions.bulk_ess(s)) for s in series.values()]
    table = pd.DataFrame(rows, pd.Index(list(series), name="quantity"), ["r_hat", "ess_bulk"])
    rhats, sizes = table["r_hat"].fillna(np.inf), table["ess_bulk"].fillna(0.0)
    divergent = int(trace.diverging.sum())
    facts = f"R-hat at most {rhats.max():.3f}, ESS at least {sizes.min():,.0f}"
    facts += f", {divergent:,} of {trace.diverging.size:,} draws divergent" if divergent else ""
    is_converged = False
    if _diverges(trace):
        verdict = f"Not converged: {facts}. Hold a parameter fixed, or narrow its prior."
    elif rhats.max() >= MAX_RHAT or sizes.min() < MIN_ESS:
        worst = rhats.idxmax() if rhats.max() >= MAX_RHAT else sizes.idxmin()
        verdict = (
            f"Not converged: {facts}; the worst is {worst}. Take more draws, or hold it fixed."
        )
    else:
        is_converged, verdict = True, f"Converged: {facts}."
    return Diagnostics(float(rhats.max()), float(sizes.min()), is_converged, verdict, table)


def _least_mixed(cells: Array) -> list[int]:
    """The cells whose means differ most between tenths of chains, and between whole chains."""
    chains, count, size = cells.shape
    batches = cells[:, : count - count % 10].reshape(chains, 10, count // 10, size).mean(axis=2)
    variances = cells.var(axis=(0, 1)) + 1e-300
    slowest = np.argsort(-batches.var(axis=(0, 1)) / variances)[:_WATCHED_CELLS]
    furthest = np.argsort(-batches.mean(axis=1).var(axis=0) / variances)[:_WATCHED_CELLS]
    return np.union1d(slowest, furthest).tolist()
