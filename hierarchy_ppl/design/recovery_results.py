"""What `recover` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hierarchy_ppl import doors
from hierarchy_ppl.atomic import staged_results
from hierarchy_ppl.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUMMARY = ["datasets", "coverage", "coverage_se", "bias", "rmse", "correlation", "width"]


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """Fits to simulated data sets. In both tables, `model` is the one that generated the data.

    Attributes
    ----------
    estimates : DataFrame
        For each `dataset` and `parameter`: the `truth`, the same model's posterior `mean`, the
        `low` and `high` of its 90% interval, and whether that fit `converged`.
    fits : DataFrame
        For each `dataset` and `fitted` model: the held-out `elpd` (NaN with only one model),
        whether it `converged`, whether its score is `reliable`, and its `warnings`.
    """

    estimates: pd.DataFrame
    fits: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """A row for each model's parameter, over all data sets, converged or not.

        `coverage` is the share of 90% intervals that hold the truth, and `width` is their mean
        width. `bias`, `rmse` and `correlation` compare the posterior mean with the truth.
        """
        rows = []
        for names, own in self.estimates.groupby(["model", "parameter"], sort=False):
            errors, covered = own["mean"] - own["truth"], are_covered(own).mean()
            varies = min(own["truth"].nunique(), own["mean"].nunique()) > 1
            correlation = own["mean"].corr(own["truth"]) if varies else math.nan
            coverage = len(own), covered, math.sqrt(covered * (1 - covered) / len(own))
            accuracy = errors.mean(), math.sqrt((errors**2).mean()), correlation
            rows.append((*names, *coverage, *accuracy, (own["high"] - own["low"]).mean()))
        table = pd.DataFrame(rows, columns=["model", "parameter", *_SUMMARY])
        return table.set_index(["model", "parameter"])

    def confusion(self) -> pd.DataFrame:
        """How often each model fits best, for data from each model.

        A row is the generating model. A cell is the share of its data sets in which the column's
        model has the best held-out score. Ties are split. As in `fit`, a data set has no best
        model unless every score is reliable, so a row may sum to less than 1.
        """
        names = self.fits["fitted"].unique()
        scores = self.fits.pivot(index=["model", "dataset"], columns="fitted", values="elpd")
        scores = scores.fillna(-np.inf)
        is_best = scores.ge(scores.max(axis=1) - 1e-9, axis=0)
        is_ranked = self.fits.groupby(["model", "dataset"])["reliable"].all()
        shares = is_best.mul(is_ranked / is_best.sum(axis=1), axis=0).groupby("model").mean()
        return shares.loc[names, names].rename_axis(index="generated", columns="best")

    def plot(self, figure: Figure | None = None) -> Figure:
        """Each parameter's estimates against the truth, and the confusion matrix."""
        return doors.plot_recovery(self, figure)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the four tables as CSV and the plot as recovery.png, all or none."""
        from matplotlib.figure import Figure

        with staged_results(folder, "recover") as scratch:
            write_csv(self.estimates, scratch / "estimates.csv")
            write_csv(self.fits, scratch / "fits.csv")
            write_csv(self.summary(), scratch / "summary.csv", index=True)
            write_csv(self.confusion(), scratch / "confusion.csv", index=True)
            self.plot(Figure()).savefig(scratch / "recovery.png", dpi=110)

    def __repr__(self) -> str:
        models = ", ".join(self.fits["model"].unique())
        return f"<Recovery of {models} from {self.fits['dataset'].max():,} data sets each>"

    def __str__(self) -> str:
        look = {"float_format": "{:.3f}".format, "na_rep": "-"}
        lines = []
        if len(self.estimates):
            lines += [
                "Parameters (coverage is of 90% intervals):",
                self.summary().to_string(**look),
            ]
        if len(confusion := self.confusion()) > 1:
            lines += [
                "",
                "The share of data sets in which each model predicts held-out people best:",
            ]
            lines.append(confusion.to_string(**look))
            if not self.fits["reliable"].all():
                lines.append("In the other data sets a score is unreliable, so no model is best.")
        converged = self.fits["converged"].sum()
        return "\n".join(
            [*lines, "", f"{converged:,} of {len(self.fits):,} fits converged."]
        ).strip()


def are_covered(estimates: pd.DataFrame) -> pd.Series:
    return estimates["truth"].between(estimates["low"], estimates["high"])
