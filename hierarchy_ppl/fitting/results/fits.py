"""What `fit` returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import pandas as pd

from hierarchy_ppl.fitting.data.dataset import PARTICIPANT, phase_names, response_counts
from hierarchy_ppl.fitting.results import storage
from hierarchy_ppl.fitting.results.methods import methods
from hierarchy_ppl.fitting.results.model_fit import ModelFit, error_of_sum, phase_column
from hierarchy_ppl.fitting.screening import measures_of, with_reasons
from hierarchy_ppl.learning.questions import MOVE, ROUTE, responses_of
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.several import Worlds

CLEAR_LEAD = 2.0  # standard errors
_NOUNS = {"bus_stop": "bus stop", "press": "step", "rt": "response time"}
_ADDITIONS = ["model", "baseline", "addition", "phase", "trials", "difference", "se"]


class FitWarning(UserWarning):
    """A fit did not converge, a parameter is not identified, or a held-out score is unreliable."""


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
    """

    models: dict[str, ModelFit]
    world: Worlds
    trials: pd.DataFrame
    settings: dict[str, Any]
    seed: int
    versions: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> ModelFit:
        return self.models[name]

    @property
    def unit(self) -> str:
        """What was held out, one at a time: a "participant" or a "world"."""
        return str(self.settings.get("unit", PARTICIPANT))

    def comparison(self) -> pd.DataFrame:
        """The models, best first.

        `elpd` is the log probability of each participant's responses given everyone else's, summed.
        `difference` is each model's `elpd` minus the best one's. `difference_se` is its standard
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

    @property
    def verdict(self) -> str:
        """Which model predicts held-out participants best, in words; empty with only one."""
        table = self.comparison()
        if len(table) < 2 or table["elpd"].isna().any():
            return ""
        rest = table.iloc[1:]
        close = rest.index[~(-rest["difference"] > CLEAR_LEAD * rest["difference_se"])]
        text = f"{table.index[0]} predicts held-out {self.unit}s best"
        if rest["difference_se"].isna().any():
            return f"{table.index[0]} scores best, but one {self.unit} gives no standard error."
        if len(close):
            return f"{text}, but leads {' and '.join(close)} by under two standard errors."
        return f"{text}, by over two standard errors."

    def screening(self) -> pd.DataFrame:
        """The table of `screen` for everyone, with the rules by which each was `excluded`."""
        return with_reasons(measures_of(self.trials, self.world), self.settings.get("excluded", {}))

    def methods(self) -> str:
        """A paragraph for a paper, and its references.

        It gives the participants and exclusions, each model and its priors, the sampler and its
        diagnostics, the comparison, and the versions.
        """
        paragraph, references = methods(self)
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
        kind, *others = responses_of(self.settings["response"])
        noun = "response" if others else _NOUNS.get(kind, kind)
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
    return Fit(models, **fields)


def findings(fit: Fit) -> list[str]:
    """A sentence for each addition, or a caution if habit is not accounted for."""
    sentences = []
    for (name, baseline, addition), table in fit.additions().groupby(_ADDITIONS[:3], sort=False):
        total, *phases = table.to_dict("records")
        gain, error = total["difference"], total["se"]
        text = f"Beyond {baseline}, {addition} adds {_nats(gain, error)} nats on held-out "
        text += f"{fit.unit}s ({gain / total['trials']:.4f} a response)"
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
    has_moves = {MOVE, ROUTE} & set(responses_of(fit.settings["response"]))
    if has_moves and not fit.settings.get("has_habit"):
        sentences.append(
            "No model here knows that people repeat their own moves, so a hierarchy may be "
            "credited with habit. To see what it adds, fit habit and habit_tomov to first moves."
        )
    return sentences


def _nats(gain: float, error: float) -> str:
    return f"{gain:.1f}" if math.isnan(error) else f"{gain:.1f} ± {error:.1f}"
