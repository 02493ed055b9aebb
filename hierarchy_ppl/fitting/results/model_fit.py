"""One fitted model."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.candidates import ModelLike
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.results.checks import INTERVAL
from hierarchy_ppl.fitting.results.own_hierarchy import OwnHierarchy
from hierarchy_ppl.fitting.smoothing import Recipe
from hierarchy_ppl.posterior import Posterior, arviz_versions
from hierarchy_ppl.posterior.datasets import variable_names
from hierarchy_ppl.posterior.diagnostics import Diagnostics
from hierarchy_ppl.readers.table import cell_text
from hierarchy_ppl.responses.lookup import Asked

UNRELIABLE = "The held-out score is unreliable"  # how that warning begins, in stored fits too
_PARAMETER_DRAWS, _MOST_FILTER_ERROR = 64, 1.0
_WITHOUT_INERTIA = (
    "Without inertia, a person draws a new hierarchy on every trial, so their other answers say "
    'nothing of it. Fit a generative model with free="inertia", or any_partition with inertia=1.'
)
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
        "conditions" is "practice" for each condition and phase, if there are several.
    diagnostics : Diagnostics
    warnings : list of str
    likelihood : str
        "exact", or where the posteriors over hierarchies came from: "particles" or "infer".
    table_error : float
        The largest error, in nats, found in a participant's tabulated log likelihood.
    log_likelihood : array (chain, draw, participant) or None
        Of each participant's responses, with that person's own parameters integrated out.
    diverging : array (chain, draw) or None
    worlds : DataFrame or None
        If worlds were held out, it has their scores in place of `participants`, and the last axis
        of `log_likelihood` is over them.
    last_hierarchies : dict
        With `inertia`, what `posterior_of` and `hierarchies` read for each one's last trial.
    start : dict
        Where `Fit.prevalence` starts from.
    """

    name: str
    samples: dict[str, Array]
    held: dict[str, float | str]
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
    worlds: pd.DataFrame | None = None
    last_hierarchies: dict[str, OwnHierarchy] = field(default_factory=dict)
    start: dict[str, Any] = field(default_factory=dict)
    _recipe: Recipe | None = field(default=None, init=False)
    _by: str | None = field(default=None, init=False)

    @property
    def scores(self) -> pd.DataFrame:
        """The table with the held-out scores: `participants`, or `worlds` if they were held out."""
        return self.participants if self.worlds is None else self.worlds

    @property
    def converged(self) -> bool:
        """Whether R-hat is below 1.01, ESS at least 400, and under 0.2% of draws divergent."""
        return self.diagnostics.converged

    @property
    def reliable(self) -> bool:
        """Whether it converged, and every held-out score can be trusted."""
        return self.converged and not any(note.startswith(UNRELIABLE) for note in self.warnings)

    @property
    def elpd(self) -> float:
        """The log probability of each participant's or world's responses given the rest, summed."""
        return float(self.scores["elpd"].sum(skipna=False))

    @property
    def se(self) -> float:
        """The standard error of `elpd`, from its spread over the participants or worlds."""
        return error_of_sum(self.scores["elpd"])

    @property
    def filter_error(self) -> float:
        """The Monte Carlo error that sampled hierarchies leave in one person's log likelihood.

        It is in nats, and comes from running up to eight participants again with another seed.
        """
        unknown = 0.0 if self.likelihood == "exact" else math.nan
        return math.sqrt(pd.Series(self.participants.get("filter_error", unknown) ** 2).mean())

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

    @property
    def effects(self) -> pd.DataFrame:
        """The rows of `parameters` that are a formula's slopes.

        Each is for one unit of its covariate, on the parameter's unconstrained scale.
        """
        table, moved = self.parameters, {*self.individuals["parameter"]}
        stems = [name.partition(":")[0] for name in table.index]
        return table[
            [stem in moved and stem != name for stem, name in zip(stems, table.index, strict=True)]
        ]

    def posterior_of(
        self,
        participant: Any,
        trial: int | None = None,
        *,
        ideal: bool = False,
        model: ModelLike | None = None,
        response: Asked | None = None,
    ) -> Posterior:
        """That person's hierarchy, given all their answers, and averaged over the parameters.

        Its `diagnostics.verdict` says how much of it comes from the answers.

        Parameters
        ----------
        trial
            Its number in the table of trials; by default, their last.
        ideal
            Give instead the ideal observer's posterior on that trial, which ignores the answers.
        model, response
            A stored fit holds no code. If these were your own, any trial but the last needs them.

        Warns
        -----
        FitWarning
            If the model has no `inertia`. Only that one trial's answer then says anything.
        """
        assert self._recipe is not None
        if (person := cell_text(participant)) not in self.participants.index:
            some = ", ".join(self.participants.index[:5])
            raise InputError(f"No participant {person!r} was fitted. The first are: {some}.")
        if trial is not None or (own := self.last_hierarchies.get(person)) is None:
            recipe = self._recipe
            recipe = recipe._replace(
                model=model or recipe.model, response=response or recipe.response
            )
            row = recipe.row_of(person, trial)
            own = recipe.follow(row, self.draws_of(person, row))
        if not self.last_hierarchies and not ideal:
            warnings.warn(_WITHOUT_INERTIA, FitWarning, stacklevel=2)
        doubt = "" if self.converged else "the fit's chains disagree."
        if self.filter_error > _MOST_FILTER_ERROR:
            doubt = f"its sampling error is {self.filter_error:.1f} nats. Use more particles."
        setting, is_exact = self._recipe.setting, self.likelihood == "exact"
        whose = "ideal observer of" if ideal else "given the answers of"
        return own.posterior(
            setting.worlds[own.world],
            own.ideal if ideal else own.answered,
            is_exact,
            doubt,
            method="exact" if is_exact else "particles",
            model=f"{self.name}, {whose} {person}",
            seed=setting.seed,
        )

    def hierarchies(self) -> pd.DataFrame:
        """For each participant's last trial, how far their answers decide their hierarchy.

        `clusters` is the posterior mean number. `information` is the Kullback–Leibler divergence,
        in bits, from what the model expects without their answers: under 1, the posterior is
        `mostly_prior`. `from_ideal` is the largest difference from the ideal observer, over the
        edges, in the probability of a boundary.
        """
        if not self.last_hierarchies or self._recipe is None:
            raise InputError(f"{self.name}: {_WITHOUT_INERTIA}")
        worlds = self._recipe.setting.worlds
        rows = {who: own.measures(worlds[own.world]) for who, own in self.last_hierarchies.items()}
        return pd.DataFrame.from_dict(rows, "index").rename_axis("participant")

    def draws_of(self, participant: str, row: int) -> dict[str, Array]:
        """Evenly spaced draws of a person's parameters, in their condition on this row."""
        assert self._recipe is not None
        condition = self._by and str(self._recipe.trials[self._by].iloc[row])
        cells = self.individuals.drop_duplicates(["participant", "condition"])
        is_theirs = (cells["participant"] == participant).to_numpy()
        draws = {}
        for name in self._parameter_names():
            if (own := self.samples.get(f"{name}_by_individual")) is not None:
                is_now = is_theirs & (cells["condition"] == condition).to_numpy()
                draws[name] = own[..., np.argmax(is_now if is_now.any() else is_theirs)]
            elif condition in self.conditions:
                draws[name] = self.samples[f"{name}_by_condition"][
                    ..., self.conditions.index(condition)
                ]
            else:
                draws[name] = self.samples[name]
        picks = np.linspace(0, 1, _PARAMETER_DRAWS, endpoint=False)
        return {name: own.ravel()[(picks * own.size).astype(int)] for name, own in draws.items()}

    def follows(self, recipe: Recipe, by: str | None) -> None:
        """Tell it how to follow its participants again."""
        vars(self).update(_recipe=recipe, _by=by)

    def _parameter_names(self) -> list[str]:
        """Of the choice model's fitted parameters, and not their spreads or slopes."""
        own = list(dict.fromkeys(self.individuals["parameter"]))
        of_group = [key for key, values in self.samples.items() if values.ndim == 2]
        return own + [k for k in of_group if k.partition(":")[0].removesuffix("_sd") not in own]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_recipe": self._recipe and self._recipe.without_code()}

    def to_arviz(self) -> Any:
        """ArviZ's container, for `az.summary`, `az.plot_trace`, `az.loo` and `az.compare`."""
        if not self.samples:
            raise InputError(f"{self.name} has no fitted parameters, and so no draws.")
        return arviz_versions.container(draw_groups(self))

    def __repr__(self) -> str:
        return f"<ModelFit {self.name}: elpd {self.elpd:.1f} ± {self.se:.1f}>"


def draw_groups(model: ModelFit) -> dict[str, Any]:
    """ArviZ's groups, as xarray datasets."""
    import xarray

    if model.diverging is None:
        return {}
    cells = model.individuals.drop_duplicates(["participant", "condition"])
    individuals = cells["participant"].tolist()
    if len(set(individuals)) < len(individuals):
        individuals = (cells["participant"] + ", " + cells["condition"]).tolist()
    labels = {"condition": model.conditions, "individual": individuals}
    unit = str(model.scores.index.name)
    labels[unit] = model.scores.index.tolist()
    labels |= dict(zip(("chain", "draw"), map(np.arange, model.diverging.shape), strict=True))

    def variable(values: Any, last_axis: str = "") -> Any:
        axes = ("chain", "draw", last_axis)[: values.ndim]
        return xarray.DataArray(values, {axis: labels[axis] for axis in axes}, axes)

    names = variable_names(model.samples)
    posterior = {names[k]: variable(v, k.rpartition("_by_")[2]) for k, v in model.samples.items()}
    groups = {"posterior": posterior, "sample_stats": {"diverging": variable(model.diverging)}}
    if model.log_likelihood is not None:
        groups["log_likelihood"] = {"responses": variable(model.log_likelihood, unit)}
    return {name: xarray.Dataset(variables) for name, variables in groups.items()}


def phase_column(phase: str) -> str:
    """The heading of one phase's part of the held-out score, in `ModelFit.participants`."""
    return f"elpd[{phase}]"


def error_of_sum(values: pd.Series) -> float:
    return math.sqrt(len(values)) * float(values.std(skipna=False))


def summarise(draws: Array) -> tuple[Array, Array, Array]:
    """The mean and the interval's ends, over the axes (chain, draw)."""
    low, high = np.quantile(draws, INTERVAL, axis=(0, 1))
    return draws.mean(axis=(0, 1), dtype=float), low, high
