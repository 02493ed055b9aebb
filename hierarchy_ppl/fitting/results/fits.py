"""What `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.results import storage
from hierarchy_ppl.fitting.results.additions import CLEAR_LEAD, additions_of, error_of_sum, findings
from hierarchy_ppl.fitting.results.checks import INTERVAL
from hierarchy_ppl.posterior import arviz_versions
from hierarchy_ppl.posterior.diagnostics import Diagnostics
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.world import World

_SUMMARY = ["mean", "low", "high"]


class FitWarning(UserWarning):
    """A fit did not converge, a parameter is not identified, or a held-out score is unreliable."""


@dataclass(frozen=True, eq=False, repr=False)
class ModelFit:
    """One model, fitted.

    Attributes
    ----------
    name : str
    samples : dict of arrays (chain, draw, ...)
        For a parameter such as `epsilon`: the group's value, and where they apply `epsilon_sd`,
        `epsilon_by_condition` (in the order of `conditions`) and `epsilon_by_individual` (in the
        order of the rows of `individuals`, for one parameter).
    held : dict
        The parameters and settings that were given, not fitted.
    conditions : list of str
    participants : DataFrame
        Each one's scored `trials`, held-out `elpd` and `pareto_k`, and whether that score comes
        from a fit without them (`refitted`). Models that `Fit.additions` compares also have each
        phase's part of the score, as `elpd[test]`.
    individuals : DataFrame
        The `mean`, `low` and `high` of each participant's own parameters. Empty if pooled.
    checks : dict of DataFrame
        The `observed` and `predicted` rates, with a 90% interval, of each option of each task
        ("choices"), and of moves along a shortest path ("practice" and "participants").
    diagnostics : Diagnostics
    warnings : list of str
    likelihood : str
        "exact", or "particles" if the posterior over hierarchies came from the particle filter.
    table_error : float
        The largest error, in nats, found in a participant's tabulated log likelihood.
    log_likelihood : array (chain, draw, participant) or None
        With the participant's own parameters integrated out.
    diverging : array (chain, draw) or None
    """

    name: str
    samples: dict[str, Array]
    held: dict[str, float]
    conditions: list[str]
    participants: pd.DataFrame
    individuals: pd.DataFrame
    checks: dict[str, pd.DataFrame]
    diagnostics: Diagnostics
    warnings: list[str]
    likelihood: str
    table_error: float
    log_likelihood: Array | None
    diverging: Array | None

    @property
    def converged(self) -> bool:
        """Whether R-hat is below 1.01, ESS at least 400, and under 0.2% of draws divergent."""
        return self.diagnostics.converged

    @property
    def elpd(self) -> float:
        """The log probability of each participant's responses given everyone else's, summed."""
        return float(self.participants["elpd"].sum(skipna=False))

    @property
    def se(self) -> float:
        """The standard error of `elpd`, from its spread over participants."""
        return error_of_sum(self.participants["elpd"])

    @property
    def parameters(self) -> pd.DataFrame:
        """The group's values: posterior `mean`, and `low` and `high` of a central 90% interval.

        With conditions, `epsilon[b]` is one's value and `epsilon[b - a]` its lead over the first.
        """
        series = {}
        for key, values in self.samples.items():
            if values.ndim == 2:
                series[key] = values
            elif (name := key.removesuffix("_by_condition")) != key:
                each = dict(zip(self.conditions, np.moveaxis(values, 2, 0), strict=True))
                first, *others = self.conditions
                series |= {f"{name}[{label}]": draws for label, draws in each.items()}
                series |= {f"{name}[{b} - {first}]": each[b] - each[first] for b in others}
        rows = [summarise(values) for values in series.values()]
        return pd.DataFrame(rows, pd.Index(list(series), name="parameter"), _SUMMARY, dtype=float)

    def to_arviz(self) -> Any:
        """ArviZ's container, for `az.summary`, `az.plot_trace`, `az.loo` and `az.compare`."""
        if not self.samples:
            raise InputError(f"{self.name} has no fitted parameters, and so no draws.")
        return arviz_versions.container(storage.draw_groups(self))

    def __repr__(self) -> str:
        return f"<ModelFit {self.name}: elpd {self.elpd:.1f} ± {self.se:.1f}>"


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Models fitted to the same trials. `fit["tomov"]` is short for `fit.models["tomov"]`.

    Attributes
    ----------
    models : dict of ModelFit
    world : World
    trials : DataFrame
        The usual columns of all trials, and whether each was `scored`.
    settings : dict
        The arguments of `fit` that say what was fitted and how.
    seed : int
    versions : dict
        Of the libraries that made the fit.
    """

    models: dict[str, ModelFit]
    world: World
    trials: pd.DataFrame
    settings: dict[str, Any]
    seed: int
    versions: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> ModelFit:
        return self.models[name]

    def comparison(self) -> pd.DataFrame:
        """The models, best first.

        `difference` is each one's `elpd` less the best one's. `difference_se` is its standard
        error, which pairs the participants, and so is usually far smaller than `se`.
        """
        ranked = sorted(self.models.values(), key=lambda model: -model.elpd)
        gaps = [model.participants["elpd"] - ranked[0].participants["elpd"] for model in ranked]
        columns = {
            "elpd": [model.elpd for model in ranked],
            "se": [model.se for model in ranked],
            "difference": [gap.sum(skipna=False) for gap in gaps],
            "difference_se": list(map(error_of_sum, gaps)),
            "max_pareto_k": [model.participants["pareto_k"].max() for model in ranked],
            "converged": [model.converged for model in ranked],
        }
        return pd.DataFrame(columns, pd.Index([model.name for model in ranked], name="model"))

    def additions(self) -> pd.DataFrame:
        """What each model adds to its `BASELINE`, as `habit_tomov` adds the hierarchy to `habit`.

        `difference` is the `model`'s held-out elpd less the `baseline`'s, on this many `trials`,
        and `se` is its standard error. A row with no `phase` is for all scored trials, and the
        phases' differences add up to it. It is empty unless both models were fitted.
        """
        return additions_of(self)

    @property
    def verdict(self) -> str:
        """Which model predicts held-out participants best, in words; empty with only one."""
        table = self.comparison()
        if len(table) < 2 or table["elpd"].isna().any():
            return ""
        rest = table.iloc[1:]
        close = rest.index[~(-rest["difference"] > CLEAR_LEAD * rest["difference_se"])]
        text = f"{table.index[0]} predicts held-out participants best"
        if rest["difference_se"].isna().any():
            return f"{table.index[0]} scores best, but one participant gives no standard error."
        if len(close):
            return f"{text}, but leads {' and '.join(close)} by under two standard errors."
        return f"{text}, by over two standard errors."

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, whole or not at all. In a folder, it is fit.nc."""
        storage.write(self, path)

    def __repr__(self) -> str:
        return f"<Fit of {', '.join(self.models)} to {self.extent}>"

    def __str__(self) -> str:
        table = self.comparison()
        lines = [f"Fitted to {self.extent} (pooling: {self.settings['pooling']})."]
        if table["elpd"].notna().all():
            shown = table.drop(columns="max_pareto_k").rename_axis(None)
            lines += ["", shown.to_string(float_format="{:.1f}".format, na_rep="-")]
            lines += [self.verdict] if self.verdict else []
            lines += findings(self)
        for model in self.models.values():
            if model.samples:
                shown = model.parameters.rename_axis(None)
                lines += ["", f"{model.name} (90% intervals). {model.diagnostics.verdict}"]
                lines.append(shown.to_string(float_format="{:.3f}".format))
        return "\n".join(lines)

    @property
    def extent(self) -> str:
        """What was scored, such as "4,050 moves of 50 participants"."""
        scored = self.trials[self.trials["scored"]]
        responses = counted(len(scored), self.settings["response"].replace("_", " "))
        return f"{responses} of {counted(scored['participant'].nunique(), 'participant')}"


def load_fit(path: str | PathLike[str]) -> Fit:
    """Read a file that `Fit.save` wrote, or the `--out` folder of the command `fit`."""
    fields = storage.read(path)
    models = {model["name"]: ModelFit(**model) for model in fields.pop("models")}
    return Fit(models, **fields)


def summarise(draws: Array) -> tuple[Array, Array, Array]:
    """The mean and the interval's ends, over the axes (chain, draw)."""
    low, high = np.quantile(draws, INTERVAL, axis=(0, 1))
    return draws.mean(axis=(0, 1), dtype=float), low, high
