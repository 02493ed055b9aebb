"""Add a model's surprise, entropy, update, boundaries and planning cost to everyone's trials.

The table has a row for each trial, or for each step of a sequence, with all your own columns. It
is ready for a mixed model of response times, or for the design matrix of an fMRI analysis.
"""

import argparse
import inspect

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Files, Output, add_out
from hierarchy_ppl.cli.trials import add_learner, add_trials, read_trials
from hierarchy_ppl.words import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trials(parser)
    parser.add_argument(
        "--model",
        metavar="NAME|FILE.py",
        help="a generative model or a rival (default: as for fit, or tomov_walks for a sequence)",
    )
    options.add_settings(parser)
    add_learner(parser, "at first (default: 200, or 56 for a sequence); more until two runs agree")
    options.add_carry_over(parser)
    options.add_seed(parser)
    options.add_workers(parser)
    add_out(parser, required=True, metavar="CSV", help="where to write the table")


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.fitting import regressors
    from hierarchy_ppl.readers import write_trials

    parameters = options.model_parameters(arguments, inspect.signature(regressors).parameters)
    trials, world = read_trials(arguments, options.limit_of([arguments.model or "tomov"]))
    names = ("model", "method", "particles", "carry_over", "seed")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    table = regressors(
        trials, world, workers=options.read_workers(arguments), **given, **parameters
    )
    people = table["participant"].nunique()
    extent = f"{counted(len(table), 'row')} of {counted(people, 'participant')}"
    data = {"participants": people, "rows": len(table), "columns": list(table.columns)}
    data |= {key: table.attrs[key] for key in ("left_out", "agreement", "particles", "reward_span")}
    return Output(data, "", Files(extent, arguments.out, lambda to: write_trials(table, to, world)))
