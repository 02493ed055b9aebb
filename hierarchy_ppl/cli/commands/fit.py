"""Fit models to participants' trials, and compare them on held-out participants.

With no --model it compares tomov, flat, mixture, habit and habit_tomov on first moves, and says
what the hierarchy adds beyond habit. With --out, it writes fit.nc, report.html, figures, a
methods paragraph, and tables of the participants, parameters, comparison and checks. Until then
it keeps finished participants and models there, so that the same command resumes.
"""

from __future__ import annotations

import argparse
import inspect
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierarchy_ppl import __version__
from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Files, Output, add_out
from hierarchy_ppl.cli.trials import add_exclusions, add_learner, add_trials, read_trials

if TYPE_CHECKING:
    from hierarchy_ppl.fitting import Fit

_RESULTS = (
    *("fit.nc", "report.html", "methods.txt", "comparison.csv", "participants.csv"),
    *("additions.csv", "parameters.csv", "held_out.csv", "individuals.csv"),
    *("hierarchies.csv", "explore.html", "figures/*-people.*"),
    *("prevalence.csv", "membership.csv", "figures/membership.*", "figures/*-effects.*"),
    *(f"check_{kind}.csv" for kind in ("choices", "practice", "participants", "conditions")),
    *(f"figures/{stem}.*" for stem in ("held-out", "*-parameters", "*-tests", "*-checks")),
)
_CHANGE_NO_RESULT = ("out", "overwrite", "json", "processes", "scheduler", "run", "destination")
_PASSED_ON = (
    *("models", "phases", "response", "pooling", "by", "exclude", "free", "method", "particles"),
    *("chains", "warmup", "draws", "held_out", "refits", "sampled_links", "carry_over", "seed"),
    "formulas",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, options.whole_number
    add_trials(parser)
    add_exclusions(parser)
    add(
        "--model",
        dest="models",
        metavar="NAME|FILE.py",
        action="append",
        help="tomov, flat, mixture, habit, habit_tomov, chance, a rival such as q_learning, or a "
        "file; may be repeated",
    )
    add(
        "--phase",
        dest="phases",
        metavar="NAME",
        action="append",
        help="score only this phase, though every earlier trial is learned from; may be repeated",
    )
    options.add_response(parser, "what is scored (default: move); may be repeated", action="append")
    add(
        "--held-out",
        choices=("participants", "worlds"),
        type=str.lower,
        help="what is left out, one at a time, to compare the models (default: participants)",
    )
    add(
        "--pooling",
        choices=("partial", "pooled", "individual"),
        type=str.lower,
        help="participants vary about the group (the default), share its values, or stand alone",
    )
    add("--by", metavar="COLUMN", help="fit group values for each value of it, such as condition")
    add(
        "--formula",
        dest="formulas",
        metavar="FORMULA",
        action="append",
        help="let a parameter depend on covariates, as in 'epsilon ~ age + group'; may be repeated",
    )
    add("--participants", metavar="CSV", help="a row for each participant, with their covariates")
    options.add_settings(parser)
    options.add_free(parser)
    add("--chains", type=count(2), metavar="N", help="default: 4")
    add("--warmup", type=count(0), metavar="N", help="per chain (default: 300)")
    add("--draws", type=count(20), metavar="N", help="per chain (default: until it converges)")
    add("--refits", type=count(0), metavar="N", help="to mend held-out scores (default: 4)")
    add_learner(parser, "in each filter (default: 200)")
    options.add_sampled_links(parser)
    options.add_carry_over(parser)
    options.add_seed(parser)
    options.add_workers(parser)
    add_out(
        parser,
        *_RESULTS,
        metavar="DIR",
        help="a folder for fit.nc, report.html, tables and figures",
    )


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.fitting import fit
    from hierarchy_ppl.fitting.results.fits import write_results
    from hierarchy_ppl.readers.covariates import read_participants

    parameters = options.model_parameters(arguments, inspect.signature(fit).parameters)
    trials, world = read_trials(arguments, options.limit_of(arguments.models))
    given = {name: value for name in _PASSED_ON if (value := getattr(arguments, name)) is not None}
    if arguments.participants is not None:
        given["participants"] = read_participants(arguments.participants, arguments.encoding)
    has_out, workers = arguments.out is not None, options.read_workers(arguments)
    unfinished = _unfinished_folder(arguments)
    if has_out:
        workers = replace(workers, folder=workers.folder or unfinished)
    given |= {"checks": has_out, "progress": workers.progress, "workers": workers}
    result = fit(trials, world, **given, **parameters)
    if has_out or arguments.json:
        result.kinds.record()
    what = "fit.nc, report.html, methods.txt, tables and figures"
    files = Files(what, arguments.out, partial(write_results, result), partial(_remove, unfinished))
    return Output(_as_data(result), str(result), files if has_out else None)


def _unfinished_folder(arguments: argparse.Namespace) -> Path:
    """Each command line has its own, since other fits and other releases may share --out."""
    from hierarchy_ppl.jobs.store import digest

    given = {key: value for key, value in vars(arguments).items() if key not in _CHANGE_NO_RESULT}
    return Path(arguments.out or "", "unfinished-fit", digest([__version__, given])[:12])


def _remove(unfinished: Path) -> None:
    shutil.rmtree(unfinished, ignore_errors=True)
    with suppress(OSError):  # it holds another fit's work
        unfinished.parent.rmdir()


def _as_data(result: Fit) -> dict[str, Any]:
    from hierarchy_ppl.fitting.results.fits import findings
    from hierarchy_ppl.worlds.several import by_name

    comparison = result.comparison()
    models = {
        name: {
            **comparison.loc[name].to_dict(),
            "parameters": model.parameters.to_dict("index"),
            "hierarchies": model.hierarchies().to_dict("index") if model.last_hierarchies else None,
            "effects": model.effects.to_dict("index"),
            "held": model.held,
            "likelihood": model.likelihood,
            "filter_error": model.filter_error,
            "warnings": model.warnings,
            "caveat": result.caveat(name),
        }
        for name, model in result.models.items()
    }
    people = next(iter(result.models.values())).participants
    counts = {"participants": len(people), "trials": people["trials"].sum()}
    counts["worlds"] = len(by_name(result.world))
    words = {"held_out": f"{result.unit}s", "excluded": result.settings["excluded"]}
    words |= {"unscored": result.unscored, "reward_span": result.settings.get("reward_span")}
    words |= {"prevalence": None, "membership": None, "prevalence_warning": result.kinds.doubt}
    if result.kinds.is_known:
        words["prevalence"] = result.prevalence().to_dict("index")
        words["membership"] = result.membership().to_dict("index")
    words["methods"] = result.methods()
    words |= {"best": result.best, "verdict": result.verdict, "findings": findings(result)}
    return {"models": models, **words, "additions": result.additions().to_dict("records"), **counts}
