"""The evidences of several runs on one world, as a table and a figure."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl import doors
from hierarchy_ppl.atomic import staged_results
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.tables import write_csv
from hierarchy_ppl.words import in_notebook, shortened, with_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLEAR = 2  # standard errors
_CORRECTED = (
    "Each evidence is the probability of the data and of connected clusters. The differences are "
    "corrected for each model's prior probability of such clusters (log_connected)."
)


class Comparison:
    """What `compare` returns. A run is named after its model, and its value in a sweep.

    Attributes
    ----------
    table
        By run: `model`, the swept `value`, `log_evidence` and its standard `error`,
        `log_connected`, `log_bayes_factor` against the highest run and its
        `log_bayes_factor_error`, the mean number of `clusters`, `method` and `converged`.
        `log_connected` is the log of the model's prior probability of connected clusters. A Bayes
        factor compares the evidences less that.
    models
        The same, as a dictionary for each run.
    best
        The run that wins, or None: if two are equal within error, or if there are `warnings`.
    posteriors
        Each run's `Posterior`.
    parameter
        The one that was swept, or None.
    warnings, notes
        What is wrong with the comparison, and how to read it.
    is_comparable
        Whether the differences are Bayes factors. They are not if the models score different data,
        or if a prior or a factor is not normalised.
    """

    def __init__(
        self,
        posteriors: Mapping[str, Posterior],
        models: Sequence[str],
        parameter: str | None,
        faults: list[str],
        weights: Mapping[str, Array],
    ) -> None:
        self.posteriors, self.parameter = dict(posteriors), parameter
        self.warnings, self.is_comparable = list(faults), not faults
        self.notes = [_CORRECTED] if weights else []
        for name, run in posteriors.items():
            if not run.diagnostics.converged or not np.isfinite(run.log_evidence or 0.0):
                self.warnings.append(f"The evidence of {name} did not converge. Give more draws.")
        runs = list(posteriors.values())
        scores, errors = np.array([(run.log_evidence, run.log_evidence_error) for run in runs]).T
        drawn = np.array(np.broadcast_arrays(*(weights.get(name, [1.0]) for name in posteriors)))
        totals = drawn.mean(axis=1, keepdims=True)
        corrected = scores - np.log(totals[:, 0])
        best = np.nan_to_num(corrected, nan=-np.inf).argmax()
        # Every model's prior is drawn with one seed, so much of this error cancels.
        variances = np.var(drawn / totals - drawn[best] / totals[best], axis=1) / drawn.shape[1]
        columns: dict[str, Any] = {"model": models}
        if parameter is not None:
            columns["value"] = [run.parameters.get(parameter, np.nan) for run in runs]
        columns |= {
            "log_evidence": scores,
            "error": errors,
            "log_connected": np.log(totals[:, 0]),
            "log_bayes_factor": corrected - corrected[best],
            "log_bayes_factor_error": np.sqrt(errors**2 + errors[best] ** 2 + variances)
            * (np.arange(len(runs)) != best),
            "clusters": [(shares := run.num_clusters()) @ shares.index for run in runs],
            "method": [run.method for run in runs],
            "converged": [run.diagnostics.converged for run in runs],
        }
        self.table = pd.DataFrame(columns, pd.Index(list(posteriors), name="run"))

    @property
    def models(self) -> dict[Any, dict[Any, Any]]:
        return self.table.to_dict("index")

    @property
    def best(self) -> str | None:
        gap, error = self._lead
        is_clear = not self.warnings and gap > max(_CLEAR * error, 1e-6)
        return str(self._ranked.index[0]) if is_clear else None

    def plot(self, figure: Figure | None = None) -> Figure:
        """The Bayes factors; for a sweep, the evidence and the co-clustering along it."""
        return doors.plot_evidence(self, figure)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write comparison.csv, comparison.png and comparison.txt, which has the caveats."""
        from matplotlib import style
        from matplotlib.figure import Figure

        with staged_results(folder, "compare") as scratch, style.context("default"):
            write_csv(self.table, scratch / "comparison.csv", index=True)
            (scratch / "comparison.txt").write_text(f"{self}\n", "utf-8", "backslashreplace")
            self.plot(Figure()).savefig(scratch / "comparison.png", dpi=170)

    def __repr__(self) -> str:
        remarks = (textwrap.fill(remark, 100) for remark in self._remarks)
        return "\n\n".join([self._verdict, self._shown.to_string(), *remarks])

    def _repr_html_(self) -> str:
        remarks = "".join(f"<p>{html.escape(remark)}</p>" for remark in self._remarks)
        return in_notebook(self._verdict, self._shown.to_html() + remarks)

    @property
    def _remarks(self) -> list[str]:
        return [*(f"Warning: {warning}" for warning in self.warnings), *self.notes]

    @property
    def _ranked(self) -> pd.DataFrame:
        return self.table.sort_values("log_bayes_factor", ascending=False, kind="stable")

    @property
    def _lead(self) -> pd.Series:
        """Of the highest run over the next, and its standard error."""
        return self._ranked.iloc[1][["log_bayes_factor", "log_bayes_factor_error"]].abs()

    @property
    def _verdict(self) -> str:
        if self.warnings:
            return "These evidences give no Bayes factor, so no model wins. The warnings say why."
        best, second = (shortened(name, 80) for name in self._ranked.index[:2])
        if self.best is None:
            return f"{best} and {second} have the highest evidence, equal within error."
        gap, error = self._lead
        return f"{best} has the highest evidence, {with_error(gap, error)} nats above {second}."

    @property
    def _shown(self) -> pd.DataFrame:
        rows = {
            name: {
                "log evidence": with_error(run["log_evidence"], run["error"]),
                "less the highest": with_error(
                    run["log_bayes_factor"], run["log_bayes_factor_error"]
                ),
                "clusters": f"{run['clusters']:.2f}",
                "method": run["method"] + ("" if run["converged"] else ", not converged"),
            }
            for name, run in (self.table if self.parameter else self._ranked).iterrows()
        }
        return pd.DataFrame.from_dict(rows, "index").rename(lambda name: shortened(name, 80))
