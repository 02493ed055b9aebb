"""Whether the chains agree, in numbers and in words."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.posterior import arviz_versions
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.posterior.quantities import OVERALL, quantities
from hierarchy_ppl.words import counted, in_notebook
from hierarchy_ppl.worlds.world import World

MAX_RHAT = 1.01
MIN_ESS = 400
_FEWEST_DRAWS = 4
APART, _APART_IN_A_SHORT_RUN = 1.1, 1.5  # R-hat that a few more draws will not mend


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The convergence of a run, judged on quantities that ignore cluster labels.

    Attributes
    ----------
    max_rhat, min_ess
        The worst rank-normalised R-hat and bulk effective sample size. NaN if they cannot be had.
    converged
        Whether R-hat is below 1.01 and ESS is at least 400 for every quantity.
    verdict
        The same in words, with the worst quantity and what to do.
    table
        `mean`, `sd`, `r_hat` and `ess_bulk` of each quantity. "a with b" is 1 in the draws that put
        states a and b in one cluster. A quantity that never varies has no R-hat.
    """

    max_rhat: float
    min_ess: float
    converged: bool
    verdict: str
    table: pd.DataFrame = field(repr=False)

    def __str__(self) -> str:
        if self.table.empty:
            return self.verdict
        return f"{self.verdict}\n\n{self.table.to_string(formatters=FORMATS, na_rep='-')}"

    def _repr_html_(self) -> str:
        table = "" if self.table.empty else self.table.to_html(formatters=FORMATS, na_rep="–")
        return in_notebook(self.verdict, table)


def _number_text(number: float) -> str:
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"


def _rhat_text(rhat: float) -> str:
    shown = min(rhat, 1.009) if rhat < MAX_RHAT else rhat  # a pass must not round up to the limit
    return "over 100" if rhat > 100 else f"{shown:.3f}"


FORMATS: dict[Any, Any] = {
    "mean": _number_text,
    "sd": _number_text,
    "r_hat": _rhat_text,
    "ess_bulk": lambda ess: f"{int(ess):,}",
}


def as_table(rows: Iterable[Iterable[Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["quantity", *FORMATS]).set_index("quantity").astype(float)


def independent(num_draws: int) -> Diagnostics:
    """The diagnostics of an exact posterior."""
    verdict = "Converged: the posterior was computed exactly, and its draws are independent."
    return Diagnostics(1.0, float(num_draws), True, verdict, as_table([]))


def diagnose(
    world: World, samples: Mapping[str, Any], log_density: Any | None = None
) -> Diagnostics:
    """Judge draws of shape (chain, draw, ...) by ArviZ's rank R-hat and bulk ESS.

    It checks the number of clusters, the largest cluster's size, the log density, every scalar
    site, the worst elements of other sites, and the pairs of states on which the chains do worst.

    Examples
    --------
    >>> import networkx as nx
    >>> stuck = np.repeat([[[0, 0, 1]], [[0, 1, 1]]], 500, axis=1)
    >>> diagnose(World(nx.path_graph("abc")), {"cluster": stuck}).converged
    False
    """
    arrays = {name: np.asarray(values) for name, values in samples.items()}
    found = quantities(world, arrays, None if log_density is None else np.asarray(log_density))
    table = as_table((name, *_measure(values.astype(float))) for name, values in found.items())
    chains, draws = arrays["cluster"].shape[:2]
    max_rhat, min_ess = float(table["r_hat"].max()), float(table["ess_bulk"].min())
    if math.isnan(max_rhat) and chains > 1 and draws >= _FEWEST_DRAWS:
        max_rhat = 1.0  # nothing varies, within chains or between them
    trouble = _trouble(table, chains, draws)
    verdict = trouble or (
        f"Converged: {chains} chains of {draws:,} draws agree. The largest R-hat is "
        f"{_rhat_text(max_rhat)} and the smallest effective sample size is {int(min_ess):,}."
    )
    return Diagnostics(max_rhat, min_ess, trouble is None, verdict, table)


def _measure(values: Array) -> tuple[float, float, float, float]:
    if not np.isfinite(values).all():
        return math.nan, math.nan, math.nan, math.nan
    chains, draws = values.shape
    if draws < _FEWEST_DRAWS:
        rhat, ess = math.nan, math.nan
    elif np.ptp(values) == 0:
        rhat, ess = math.nan, values.size
    elif not np.ptp(values, axis=1).any():
        rhat, ess = math.inf, chains
    else:
        rhat = arviz_versions.rank_rhat(values) if chains > 1 else math.nan
        ess = arviz_versions.bulk_ess(values)
    return values.mean(), values.std(), rhat, ess


def disagreement(rhat: pd.Series) -> str:
    return (
        f'Not converged: the chains disagree, most of all on "{rhat.idxmax()}" (R-hat '
        f"{_rhat_text(rhat.max())}; the aim is below {MAX_RHAT}). Do not rely on these "
        "probabilities."
    )


def shortfall(max_rhat: float, min_ess: float) -> float:
    """How many times longer a run should be. ESS and 1 / (R-hat − 1) both grow with its length."""
    return float(max(MIN_ESS / max(min_ess, 1), np.nan_to_num(max_rhat - 1) / (MAX_RHAT - 1)))


def _trouble(table: pd.DataFrame, chains: int, draws: int) -> str | None:
    rhat, ess = table["r_hat"], table["ess_bulk"]
    if table["mean"].isna().any():
        return (
            f'Not converged: "{table["mean"].isna().idxmax()}" is not finite in some draws. '
            "Look in the model for a value that is undefined, or data that it rules out."
        )
    is_short = draws < _FEWEST_DRAWS or chains * draws < MIN_ESS
    if is_short:
        # Among a few draws, the worst of many pairs looks bad by chance. These were not picked.
        rhat = rhat.filter(OVERALL)
    are_apart = rhat.max() >= (_APART_IN_A_SHORT_RUN if is_short else APART) and draws >= 20
    if is_short and not are_apart:
        return (
            f"Convergence is unknown: {counted(chains * draws, 'draw')} cannot give the {MIN_ESS} "
            "effective draws that a verdict needs, so the probabilities are rough. "
            "Run again with 4 chains of 1,000 draws."
        )
    if chains == 1:
        return (
            "Convergence is unknown: one chain cannot show that it is stuck. Its smallest effective"
            f' sample size is {int(ess.min()):,}, for "{ess.idxmin()}". Run 4 chains.'
        )
    if are_apart:
        return (
            f"{disagreement(rhat)} Run again with ten times the warm-up and draws; if they still "
            "disagree, the posterior has modes that the chains do not cross, so compare each "
            "chain's partitions."
        )
    faults = []
    if rhat.max() >= MAX_RHAT:
        faults.append(
            f'"{rhat.idxmax()}" has R-hat {_rhat_text(rhat.max())} (the aim is below {MAX_RHAT})'
        )
    if ess.min() < MIN_ESS:
        subject = "it" if faults and ess.idxmin() == rhat.idxmax() else f'"{ess.idxmin()}"'
        faults.append(
            f"{subject} has an effective sample size of {int(ess.min()):,} (the aim is {MIN_ESS})"
        )
    if not faults:
        return None
    wanted = int(float(f"{2 * draws * min(shortfall(rhat.max(), ess.min()), 50):.1g}"))
    return (
        f"Not converged: {', and '.join(faults)}. The probabilities are rough. "
        f"Run again with about {wanted:,} draws a chain, in place of {draws:,}."
    )
