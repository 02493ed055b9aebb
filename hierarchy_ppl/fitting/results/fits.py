"""What `fit` returns."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import pandas as pd

from hierarchy_ppl import doors
from hierarchy_ppl.fitting.data.dataset import PARTICIPANT, phase_names, response_counts
from hierarchy_ppl.fitting.results import storage
from hierarchy_ppl.fitting.results.kinds import Kinds
from hierarchy_ppl.fitting.results.model_fit import FitWarning, ModelFit, error_of_sum, phase_column
from hierarchy_ppl.fitting.screening import measures_of, with_reasons
from hierarchy_ppl.fitting.smoothing import Recipe
from hierarchy_ppl.responses.lookup import stored_responses
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.several import Worlds

CLEAR_LEAD = 2.0  # standard errors
_MOST_NAMED = 20
_ADDITIONS = ["model", "baseline", "addition", "phase", "trials", "difference", "se"]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Models fitted to the same trials. `fit["tomov"]` is short for `fit.models["tomov"]`.

    Attributes
    ----------
    models : dict of ModelFit
    world : World, or dict of World
    trials : DataFrame
        The usual columns of all trials, and whether each was `scored`.
    settings : dict
        The arguments of `fit` that say what was fitted and how.
    seed : int
    versions : dict
        Of the libraries that made the fit.
    kinds
        What `prevalence` and `membership` read.
    """

    models: dict[str, ModelFit]
    world: Worlds
    trials: pd.DataFrame
    settings: dict[str, Any]
    seed: int
    versions: dict[str, str] = field(default_factory=dict)
    kinds: Kinds = field(default_factory=Kinds)

    def __post_init__(self) -> None:
        for name, model in self.models.items():
            if model._recipe is None:
                given = self.world, self.trials, self.settings, self.seed
                model.follows(Recipe.stored(name, model.held, *given), self.settings.get("by"))

    def __getitem__(self, name: str) -> ModelFit:
        return self.models[name]

    @property
    def unit(self) -> str:
        """What was held out, one at a time: a "participant" or a "world"."""
        return str(self.settings.get("unit", PARTICIPANT))

    def comparison(self) -> pd.DataFrame:
        """The models, by their scores. The order means nothing unless all are `reliable`.

        `elpd` is the log probability of each participant's responses given everyone else's, summed.
        `difference` is each model's `elpd` minus the first one's. `difference_se` is its standard
        error, which pairs the participants, and so is usually far smaller than `se`. If worlds
        were held out, they take the place of participants.
        """
        ranked = sorted(self.models.values(), key=lambda model: -model.elpd)
        gaps = [model.scores["elpd"] - ranked[0].scores["elpd"] for model in ranked]
        columns = {
            "elpd": [model.elpd for model in ranked],
            "se": [model.se for model in ranked],
            "difference": [gap.sum(skipna=False) for gap in gaps],
            "difference_se": list(map(error_of_sum, gaps)),
            "max_pareto_k": [model.scores["pareto_k"].max() for model in ranked],
            "converged": [model.converged for model in ranked],
            "reliable": [model.reliable for model in ranked],
        }
        return pd.DataFrame(columns, pd.Index([model.name for model in ranked], name="model"))

    def additions(self) -> pd.DataFrame:
        """What each model adds to its `BASELINE`, as `habit_tomov` adds the hierarchy to `habit`.

        `difference` is the `model`'s held-out elpd less the `baseline`'s, on this many `trials`,
        and `se` is its standard error. A row with no `phase` is for all scored trials, and the
        phases' differences add up to it. It is empty unless both models were fitted.
        """
        scored, rows = self.trials[self.trials["scored"]], []
        counts = pd.Series(response_counts(scored), scored.index)
        counts = counts.groupby(phase_names(scored), sort=False).sum()
        counts = pd.Series(self.settings.get("by_phase", counts))  # a row may hold several
        parts = [(None, "elpd", counts.sum())]
        parts += [(phase, phase_column(phase), count) for phase, count in counts.items()]
        for name, baseline, addition in self.settings.get("additions", ()):
            full, base = self[name].scores, self[baseline].scores
            for phase, column, count in parts:
                if column in full:
                    gaps = full[column] - base[column]
                    rows.append(
                        (name, baseline, addition, phase, count, gaps.sum(), error_of_sum(gaps))
                    )
        return pd.DataFrame(rows, columns=_ADDITIONS, dtype=object).astype(
            {"trials": int, "difference": float, "se": float}
        )

    def prevalence(self) -> pd.DataFrame:
        """The share of people who follow each model: its `frequency`, with a 90% interval.

        Each model's group values are fitted again, to the people who follow it. `exceedance` is
        the probability that a model is the most frequent, allowing that all may be equally so.
        It is computed on first use, or when the fit is saved.

        Warns
        -----
        FitWarning
            If its sampler did not converge.
        """
        index = pd.Index(list(self.models), name="model")
        return self._of_kinds("prevalence", index, ["frequency", "low", "high", "exceedance"])

    def membership(self) -> pd.DataFrame:
        """The probability that each participant follows each model, as in `prevalence`."""
        people = next(iter(self.models.values())).participants.index
        return self._of_kinds("membership", people, list(self.models))

    def _of_kinds(self, name: str, index: pd.Index, columns: list[str]) -> pd.DataFrame:
        table = pd.DataFrame(self.kinds[name], index, columns)
        if self.kinds.doubt:
            warnings.warn(self.kinds.doubt, FitWarning, stacklevel=3)
        return table

    @property
    def best(self) -> str | None:
        """The model with the highest held-out score, or None unless every score is reliable."""
        table = self.comparison()
        return (
            str(table.index[0]) if table["reliable"].all() and table["elpd"].notna().all() else None
        )

    @property
    def verdict(self) -> str:
        """What each model adds to its baseline, and which predicts best; empty with only one."""
        table = self.comparison()
        if len(table) < 2 or table["elpd"].isna().any():
            return ""
        return " ".join([*self._gains(), self._ranking(table)])

    def _gains(self) -> Iterator[str]:
        for row in self.additions().drop_duplicates(_ADDITIONS[:3]).to_dict("records"):
            if not (self[row["model"]].reliable and self[row["baseline"]].reliable):
                yield f"This fit cannot say what {row['addition']} adds beyond {row['baseline']}."
                continue
            gain, error = row["difference"], row["se"]
            size = "over two standard errors" if gain > CLEAR_LEAD * error else "no clear gain"
            text = f"Beyond {row['baseline']}, {row['addition']} adds {_nats(gain, error)} nats"
            yield f"{text}." if math.isnan(error) else f"{text}, which is {size}."

    def _ranking(self, table: pd.DataFrame) -> str:
        if (best := self.best) is None:
            causes = [
                name + (" has unreliable scores" if model.converged else " did not converge")
                for name, model in self.models.items()
                if not model.reliable
            ]
            return f"The models are not ranked, because {' and '.join(causes)}."
        rest = table.iloc[1:]
        close = rest.index[~(-rest["difference"] > CLEAR_LEAD * rest["difference_se"])]
        text = f"{best} predicts held-out {self.unit}s best"
        if rest["difference_se"].isna().any():
            return f"{best} scores best, but one {self.unit} gives no standard error."
        if len(close):
            return f"{text}, but leads {' and '.join(close)} by under two standard errors."
        return f"{text}, by over two standard errors."

    @property
    def unscored(self) -> list[str]:
        """The participants who were not excluded, but gave no response that could be scored."""
        has_any = self.trials.groupby("participant", sort=False)["scored"].any()
        return [
            who for who in has_any.index[~has_any] if who not in self.settings.get("excluded", ())
        ]

    def caveat(self, name: str) -> str:
        """What a reader should be told of that model's theory, if anything."""
        return str(self.settings.get("descriptions", {}).get(name, {}).get("caveat", ""))

    def screening(self) -> pd.DataFrame:
        """The table of `screen` for everyone, with the rules by which each was `excluded`."""
        return with_reasons(measures_of(self.trials, self.world), self.settings.get("excluded", {}))

    def methods(self) -> str:
        """A paragraph for a paper, and its references.

        It gives the participants and exclusions, each model and its priors, the sampler and its
        diagnostics, the comparison, and the versions.
        """
        paragraph, references = doors.methods(self)
        return "\n\n".join([paragraph, *references])

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, whole or not at all. In a folder, it is fit.nc."""
        storage.write(vars(self), path)

    def __repr__(self) -> str:
        return f"<Fit of {', '.join(self.models)} to {self.extent}>"

    def __str__(self) -> str:
        table = self.comparison()
        lines = [f"Fitted to {self.extent} (pooling: {self.settings['pooling']})."]
        if rules := " or ".join(self.settings.get("exclude", ())):
            people = counted(len(self.settings["excluded"]), "participant")
            lines.append(f"Excluded {people}, by {rules}.")
        lines += [left_out(self.unscored)] if self.unscored else []
        if span := self.settings.get("reward_span"):
            lines.append(f"Rewards span {span[0]:g} to {span[1]:g}.")
        if table["elpd"].notna().all():
            shown = table.drop(columns="max_pareto_k").rename_axis(None)
            lines += ["", shown.to_string(float_format="{:.1f}".format, na_rep="-")]
            lines += [self.verdict] if self.verdict else []
            lines += findings(self)
        if self.kinds.is_known:
            shown = self.prevalence().rename_axis(None).to_string(float_format="{:.2f}".format)
            lines += [
                "",
                f"Who follows which model (90% intervals). {self.kinds.doubt}".strip(),
                shown,
            ]
        for model in self.models.values():
            if model.samples:
                shown = model.parameters.rename_axis(None)
                lines += ["", f"{model.name} (90% intervals). {model.diagnostics.verdict}"]
                lines.append(shown.to_string(float_format=in_digits))
            lines += filter(None, [self.caveat(model.name)])
            if model.filter_error > 0:
                error = f"{model.filter_error:.2g} nats in each participant's log likelihood"
                lines.append(
                    f"{model.name} samples its hierarchies, with an error of about {error}."
                )
        return "\n".join(lines)

    @property
    def extent(self) -> str:
        """What was scored, such as "4,050 moves of 50 participants"."""
        scored = self.trials[self.trials["scored"]]
        kind, *others = stored_responses(self.settings["response"])
        noun = "response" if others else kind.noun
        text = counted(self.settings.get("responses", len(scored)), noun)
        people = scored["participant"].nunique()
        # A table of counts with no participants says nothing of how many there were.
        text += "" if people == 1 and "count" in scored else f" of {counted(people, 'participant')}"
        if isinstance(self.world, Mapping):
            text += f" in {counted(scored['world'].nunique(), 'world')}"
        return text


def load_fit(path: str | PathLike[str]) -> Fit:
    """Read a file that `Fit.save` wrote, or the `--out` folder of the command `fit`."""
    fields = storage.read(path)
    models = {model["name"]: ModelFit(**model) for model in fields.pop("models")}
    return Fit(models, kinds=Kinds(fields.pop("kinds", None)), **fields)


def write_results(fit: Fit, folder: str | PathLike[str]) -> None:
    """Write what the command `fit` does: fit.nc, tables, figures, methods.txt and report.html.

    They are written all or none, and replace those of an earlier fit in the folder.
    """
    doors.write_fit(fit, folder)


def left_out(people: Sequence[str]) -> str:
    names = ", ".join(people[:_MOST_NAMED]) + ", …" * (len(people) > _MOST_NAMED)
    count = counted(len(people), "participant")
    return f"Left out {count} with no response that could be scored: {names}."


def findings(fit: Fit) -> list[str]:
    """The details of each reliable addition, and a caution if habit is not accounted for."""
    sentences = []
    for (name, baseline, addition), table in fit.additions().groupby(_ADDITIONS[:3], sort=False):
        if not (fit[name].reliable and fit[baseline].reliable):
            continue
        total, *phases = table.to_dict("records")
        text = f"Beyond {baseline}, {addition} adds {total['difference'] / total['trials']:.4f} "
        text += f"nats a response on held-out {fit.unit}s"
        if phases:
            text += ". By phase: " + "; ".join(
                f"{row['phase']} {_nats(row['difference'], row['se'])}" for row in phases
            )
        sentences.append(text + ".")
    has_moves = any(each.travels for each in stored_responses(fit.settings["response"]))
    if has_moves and not fit.settings.get("has_habit"):
        sentences.append(
            "No model here knows that people repeat their own moves, so a hierarchy may be "
            "credited with habit. To see what it adds, fit habit and habit_tomov to first moves."
        )
    return sentences


def in_digits(value: float) -> str:
    """Three decimals, or two significant digits for a slope on a small unit."""
    return f"{value:.3f}" if abs(value) >= 0.01 or not value else f"{value:.2g}"


def _nats(gain: float, error: float) -> str:
    return f"{gain:.1f}" if math.isnan(error) else f"{gain:.1f} ± {error:.1f}"
