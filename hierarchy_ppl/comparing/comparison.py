"""The evidences of several runs on one world, as a table and a figure."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl.atomic import staged_results
from hierarchy_ppl.plots import evidence
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.display import in_notebook, shortened, with_error
from hierarchy_ppl.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLEAR = 2  # standard errors


class Comparison:
    """What `compare` returns. A run is named after its model, and its value in a sweep.

    Attributes
    ----------
    table
        By run: `model`, the swept `value`, `log_evidence` and its standard `error`,
        `log_bayes_factor` against the best run and its `log_bayes_factor_error`, the mean number
        of `clusters`, `method` and `converged`.
    models
        The same, as a dictionary for each run.
    posteriors
        Each run's `Posterior`.
    parameter
        The one that was swept, or None.
    warnings, notes
        What is wrong with the comparison, and how to read it.
    is_comparable
        Whether the differences in log evidence are Bayes factors. They are not if the models score
        different data, their penalties differ, or a prior does not sum to 1.
    """

    def __init__(
        self,
        posteriors: Mapping[str, Posterior],
        models: Sequence[str],
        parameter: str | None,
        warnings: list[str],
        notes: list[str],
        *,
        is_comparable: bool = True,
    ) -> None:
        self.posteriors, self.parameter = dict(posteriors), parameter
        self.warnings, self.notes, self.is_comparable = warnings, notes, is_comparable
        runs = list(posteriors.values())
        scores, errors = np.array([(run.log_evidence, run.log_evidence_error) for run in runs]).T
        best = np.nan_to_num(scores, nan=-np.inf).argmax()
        columns: dict[str, Any] = {"model": models}
        if parameter is not None:
            columns["value"] = [run.parameters.get(parameter, np.nan) for run in runs]
        columns |= {
            "log_evidence": scores,
            "error": errors,
            "log_bayes_factor": scores - scores[best],
            "log_bayes_factor_error": np.hypot(errors, errors[best])
            * (np.arange(len(runs)) != best),
            "clusters": [(shares := run.num_clusters()) @ shares.index for run in runs],
            "method": [run.method for run in runs],
            "converged": [run.diagnostics.converged for run in runs],
        }
        self.table = pd.DataFrame(columns, pd.Index(list(posteriors), name="run"))

    @property
    def models(self) -> dict[Any, dict[Any, Any]]:
        return self.table.to_dict("index")

    def plot(self, figure: Figure | None = None) -> Figure:
        """The Bayes factors; for a sweep, the evidence and the co-clustering along it."""
        if self.parameter is None:
            figure = evidence.plot_bayes_factors(self.table, figure)
        else:
            figure = evidence.plot_sweep(self.table, self.parameter, self.posteriors, figure)
        if self.warnings:  # a figure travels without its text
            figure.supxlabel("This comparison has warnings. Read them first.", size="small")
        return figure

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
    def _verdict(self) -> str:
        if not self.is_comparable:
            return "These evidences give no Bayes factor, so no model wins. The warnings say why."
        if self.table["log_evidence"].count() < 2:
            return "Fewer than two runs have an evidence, so there is no Bayes factor."
        ranked = self.table.sort_values("log_evidence", ascending=False, kind="stable")
        best, second = (shortened(name, 80) for name in ranked.index[:2])
        gap, error = ranked.iloc[1][["log_bayes_factor", "log_bayes_factor_error"]].abs()
        caution = " Read the warnings below first." if self.warnings else ""
        if gap <= max(_CLEAR * error, 1e-6):
            return f"{best} and {second} have the highest evidence, equal within error.{caution}"
        margin = f"{with_error(gap, error)} nats above {second}"
        return f"{best} has the highest evidence, {margin}.{caution}"

    @property
    def _shown(self) -> pd.DataFrame:
        rows = {
            name: {
                "log evidence": with_error(run["log_evidence"], run["error"]),
                "less the best": with_error(run["log_bayes_factor"], run["log_bayes_factor_error"]),
                "clusters": f"{run['clusters']:.2f}",
                "method": run["method"] + ("" if run["converged"] else ", not converged"),
            }
            for name, run in self.models.items()
        }
        return pd.DataFrame.from_dict(rows, "index").rename(lambda name: shortened(name, 80))
