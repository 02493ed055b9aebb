"""What one model adds beyond the baseline that it extends, such as the hierarchy beyond habit."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import pandas as pd

from hierarchy_ppl.fitting.data.dataset import phase_names
from hierarchy_ppl.learning.questions import MOVE, ROUTE

if TYPE_CHECKING:
    from hierarchy_ppl.fitting.results.fits import Fit

CLEAR_LEAD = 2.0  # standard errors
COLUMNS = ["model", "baseline", "addition", "phase", "trials", "difference", "se"]


def phase_column(phase: str) -> str:
    """The heading of one phase's part of the held-out score, in `ModelFit.participants`."""
    return f"elpd[{phase}]"


def error_of_sum(values: pd.Series) -> float:
    return math.sqrt(len(values)) * float(values.std(skipna=False))


def additions_of(fit: Fit) -> pd.DataFrame:
    scored, rows = fit.trials[fit.trials["scored"]], []
    counts = phase_names(scored).value_counts(sort=False)
    parts = [(None, "elpd", len(scored))]
    parts += [(phase, phase_column(phase), count) for phase, count in counts.items()]
    for name, baseline, addition in fit.settings.get("additions", ()):
        full, base = fit[name].participants, fit[baseline].participants
        for phase, column, count in parts:
            if column in full:
                gaps = full[column] - base[column]
                rows.append(
                    (name, baseline, addition, phase, count, gaps.sum(), error_of_sum(gaps))
                )
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(
        {"trials": int, "difference": float, "se": float}
    )


def findings(fit: Fit) -> list[str]:
    """A sentence for each addition, or a caution if habit is not accounted for."""
    sentences = []
    for (name, baseline, addition), table in fit.additions().groupby(COLUMNS[:3], sort=False):
        total, *phases = table.to_dict("records")
        gain, error = total["difference"], total["se"]
        text = f"Beyond {baseline}, {addition} adds {_nats(gain, error)} nats on held-out "
        text += f"participants ({gain / total['trials']:.4f} a response)"
        if gain > CLEAR_LEAD * error:
            text += ", which is over two standard errors"
        elif not math.isnan(error):
            text += ", which is no clear gain"
        if phases:
            text += ". By phase: " + "; ".join(
                f"{row['phase']} {_nats(row['difference'], row['se'])}" for row in phases
            )
        if not (fit[name].converged and fit[baseline].converged):
            text += ". Do not rely on this: one of the two fits did not converge"
        sentences.append(text + ".")
    if fit.settings["response"] in (MOVE, ROUTE) and not fit.settings.get("has_habit"):
        sentences.append(
            "No model here knows that people repeat their own moves, so a hierarchy may be "
            "credited with habit. To see what it adds, fit habit and habit_tomov to first moves."
        )
    return sentences


def _nats(gain: float, error: float) -> str:
    return f"{gain:.1f}" if math.isnan(error) else f"{gain:.1f} ± {error:.1f}"
