"""Moves of a model's own scalars, such as a learned `alpha`, given the partition."""

from math import exp, log

import numpy as np

from hierarchy_ppl.compiled import inner, optional
from hierarchy_ppl.inference.moves import formula
from hierarchy_ppl.inference.moves.chain import (
    COUNT_WEIGHT,
    NUMBER,
    ROSTER,
    SIZE_WEIGHT,
    Chain,
)
from hierarchy_ppl.inference.moves.connectivity import partition_factor
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.factors import fill_sums, or_else
from hierarchy_ppl.inference.moves.scores import (
    costly_score,
    set_density,
    set_normaliser,
    whole_score,
)
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, UNDEFINED, Array

_MOST_STEPS_OUT = 20


@optional
def follow_scalars(chain: Chain) -> None:
    """Bring up to date all that depends on the scalars in the registers."""
    totals, steps, registers = chain.totals[0], chain.steps, chain.registers
    formula.run_steps(steps, 0, totals.scalars_end, registers)
    is_valid, has_new_rows = True, False
    for index in range(totals.scalars_end, totals.writes_end):
        field, value = steps[index, 0], registers[steps[index, 1]]
        row, column = steps[index, 2], steps[index, 3]
        if field <= formula.COUNT_WEIGHTS:
            is_valid &= value < np.inf
            table = SIZE_WEIGHT if field == formula.SIZE_WEIGHTS else COUNT_WEIGHT
            chain.tables[table, row] = max(value, IMPOSSIBLE)
        elif field == formula.DENSITY_VALUES:
            is_valid &= 0 <= value <= 1
            if chain.densities[row].a == 0 and 0 <= value <= 1:
                logit = log(value) - log(1 - value)
                set_density(chain, row, min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT))
        elif field == formula.PRIORS:
            density = chain.densities[row]
            is_valid &= density.a == 0 or value > 0
            if density.a > 0 and value > 0:
                density.a, density.b = (density.a, value) if column else (value, density.b)
                set_normaliser(density)
        elif field == formula.PENALTY:
            is_valid &= value >= 0
            totals.penalty = max(value, 1e-300)  # at 0, broken pairs would not be counted
        elif field == formula.STATE_TABLE:
            chain.rows[chain.lists[NUMBER, row], formula.REWARD_COLUMNS + column] = value
            has_new_rows = True
        else:
            chain.rows[len(chain.states) + row, column] = value
            has_new_rows = True
    if has_new_rows:
        fill_sums(chain)
    if totals.has_cluster_score:
        for place in range(totals.num_clusters):
            chain.clusters[chain.lists[ROSTER, place]].factor = np.nan
        for state in chain.states:
            state.factor_alone = np.nan
    totals.scalars_factor = or_else(registers[totals.scalars_score], -np.inf)
    totals.scalars_factor += 0.0 if is_valid else -np.inf
    totals.partition_factor = partition_factor(chain)


@inner
def _score_at(chain: Chain, register: int, value: float) -> float:
    chain.registers[register] = value
    follow_scalars(chain)
    return or_else(whole_score(chain) + costly_score(chain), -np.inf)


@inner
def _is_on_slice(chain: Chain, register: int, value: float, level: float) -> bool:
    return level < _score_at(chain, register, value) < max(level, 0.0) + UNDEFINED / 2


@optional
def move_scalar(chain: Chain, which: int, ranges: Array, widths: Array, tunes: bool) -> None:
    register = chain.totals[0].scalars_at + which
    current, least, greatest = chain.registers[register], ranges[which, 0], ranges[which, 1]
    if least == least:
        _score_at(chain, register, _choose(chain, register, least, greatest))
        return
    # Slice sampling, with a limit on stepping out (Neal 2003, figures 3 and 5).
    level = whole_score(chain) + costly_score(chain) - np.random.standard_exponential()
    width, leftwards = widths[which], int(_MOST_STEPS_OUT * np.random.random())
    low = current - width * np.random.random()
    high, rightwards = low + width, _MOST_STEPS_OUT - 1 - leftwards
    while leftwards > 0 and _is_on_slice(chain, register, low, level):
        low, leftwards = low - width, leftwards - 1
    while rightwards > 0 and _is_on_slice(chain, register, high, level):
        high, rightwards = high + width, rightwards - 1
    while high - low > 1e-12 * (width + abs(current)):
        proposed = low + (high - low) * np.random.random()
        if _is_on_slice(chain, register, proposed, level):
            if tunes:
                widths[which] += 0.1 * (4 * abs(proposed - current) - width)
            return
        low, high = (proposed, high) if proposed < current else (low, proposed)
    _score_at(chain, register, current)


@inner
def _choose(chain: Chain, register: int, least: float, greatest: float) -> float:
    """A draw from a discrete scalar's conditional distribution, in one pass over its values."""
    chosen, peak, total = chain.registers[register], -np.inf, 0.0
    for step in range(int(greatest - least) + 1):
        score = _score_at(chain, register, least + step)
        if score > peak:
            peak, total = score, total * exp(peak - score)
        if score > -np.inf:
            total += exp(score - peak)
            if np.random.random() * total < exp(score - peak):
                chosen = least + step
    return chosen
