"""Parameters of which the data say nothing, or less than the prior does."""

from collections.abc import Mapping
from itertools import combinations

import jax
import numpy as np
from scipy.stats import halfnorm

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    PARTIAL,
    FitLayout,
    RawDraws,
    merged,
)

_MOST_KEPT = 0.5  # of the prior's variance
_MOST_CORRELATED = 0.85
_EDGE = 0.005  # of the prior's mass, at each end
_ROUNDING = 1e-9


def idle_parameters(
    rule: rules.Rule, held: rules.Values, choices: Choices, is_real: Array
) -> dict[str, float]:
    """Those that change no scored response's probability and no other's prior, at their medians."""
    if not rule.free:
        return {}
    prior, choices = rules.prior_draws(rule, held), jax.device_put(choices)
    middle, *others = np.quantile(prior, [0.5, 0.3, 0.8], axis=0)

    def chosen(raw: Array) -> Array:
        each = np.tile(raw, (len(is_real), 1))
        return rules.probabilities(rule, choices, each, held)[..., 0][is_real]

    def is_idle(place: int) -> bool:
        values = np.quantile(prior[:, place], [0.5, 0.2, 0.8, 0, 1])
        is_own = np.arange(len(middle)) == place
        points = np.array([[np.where(is_own, at, rest) for at in values] for rest in others])
        for first, *moved in points:
            usual = chosen(first)
            if not all(np.allclose(chosen(raw), usual, _ROUNDING, 0.0) for raw in moved):
                return False
        one, other = (np.asarray(rules.log_priors(rule, own, held)) for own in points)
        return bool(np.ptp(one - other) < _ROUNDING)

    places = list(filter(is_idle, range(len(middle))))
    medians = rules.natural_values(rule, middle[None], held)[0] if places else ()
    return {rule.free[place]: float(medians[place]) for place in places}


def unidentified(
    layout: FitLayout,
    draws: RawDraws,
    prior: Array,
    spread_scales: Array,
    slopes: Mapping[str, float],
) -> list[str]:
    """`prior` holds raw draws, and `slopes` the share of its prior's variance that each kept."""
    names, is_individual = layout.names(layout.estimated), layout.pooling == INDIVIDUAL
    values = merged(draws.deviations if is_individual else draws.means)[..., layout.estimated]
    over_rows = np.median if is_individual else np.max
    where = "in some condition " if layout.num_conditions > 1 else ""
    where = "for most participants " if is_individual else where

    # On the scale of the prior's quantiles, where the prior is uniform.
    quantiles = np.zeros(values.shape)
    for index, own in enumerate(prior.T[layout.estimated]):
        quantiles[..., index] = np.searchsorted(np.sort(own), values[..., index]) / len(own)
    variances = dict(zip(names, over_rows(quantiles.var(axis=0), 0), strict=True))
    if layout.pooling == PARTIAL:
        spreads = halfnorm.cdf(merged(draws.spreads) / spread_scales).var(axis=0)
        variances |= {
            f"{name}_sd": value for name, value in zip(layout.rule.varying, spreads, strict=True)
        }
    notes, kept = [], {name: 12 * value for name, value in variances.items()} | dict(slopes)
    if vague := [name for name, share in kept.items() if share > _MOST_KEPT]:
        notes.append(
            f"The data do not identify {' or '.join(vague)}: {where}the posterior keeps over half "
            "of the prior's variance, so the estimate depends on the prior."
        )

    is_beyond = np.abs(np.median(quantiles, axis=0) - 0.5) > 0.5 - _EDGE
    notes += [
        f"The estimate of {name} is {where}at the edge of its prior, which may be holding it back."
        for name, share in zip(names, over_rows(is_beyond.astype(float), 0), strict=True)
        if share > 0.5
    ]

    standard = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    for first, second in combinations(range(len(names)), 2):
        correlation = float(np.mean(standard[..., first] * standard[..., second]))
        if abs(correlation) > _MOST_CORRELATED:
            notes.append(
                f"The data do not identify {names[first]} apart from {names[second]}: their "
                f"posterior correlation is {correlation:.2f}. Hold one of them fixed."
            )
    return notes
