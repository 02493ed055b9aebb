"""Compare models of one world by their evidence, or follow it along a parameter.

With --out, it writes comparison.csv, comparison.png and comparison.txt.
"""

from __future__ import annotations

import argparse
import sys
from typing import Any

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Files, Output, add_out, coclustering_of
from hierarchy_ppl.errors import InputError

_SETTINGS = ("models", "method", "chains", "warmup", "draws", "thinning", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    parser.add_argument(
        "--model",
        dest="models",
        action="append",
        metavar="NAME|FILE.py",
        help="a built-in model or a model file; may be repeated (default: as for infer)",
    )
    options.add_settings(parser)
    parser.add_argument(
        "--sweep",
        type=_parse_sweep,
        action="append",
        default=[],
        metavar="KEY=V1,V2,...",
        help="run each model that has this parameter at each of the values",
    )
    options.add_sampler(parser)
    options.add_seed(parser)
    add_out(
        parser,
        "comparison.csv",
        "comparison.png",
        "comparison.txt",
        metavar="DIR",
        help="a folder for the table and the figure",
    )


def run(arguments: argparse.Namespace) -> Output:
    if len(arguments.sweep) > 1:
        raise InputError("--sweep takes one parameter. Fix the others with --set.")
    parameters = options.model_parameters(arguments, (*_SETTINGS, "sweep", "progress"))
    world = options.read_world(arguments, options.limit_of_method(arguments))
    from hierarchy_ppl import compare

    found = compare(
        world,
        sweep=dict(arguments.sweep) or None,
        progress=sys.stderr.isatty(),
        **{name: getattr(arguments, name) for name in _SETTINGS},
        **parameters,
    )
    models = found.models
    data: dict[str, Any] = {"models": models, "best": found.best, "sweep": found.parameter}
    if arguments.json and found.parameter is not None:
        data["nodes"] = world.names
        for name, posterior in found.posteriors.items():
            models[name]["coclustering"] = coclustering_of(posterior)
    files = None
    if arguments.out is not None:
        files = Files("comparison.csv, .png and .txt", arguments.out, found.save)
    return Output(data | {"warnings": found.warnings, "notes": found.notes}, str(found), files)


def _parse_sweep(text: str) -> tuple[str, list[float]]:
    key, _, values = text.partition("=")
    try:
        settings = [options.parse_setting(f"{key}={value}") for value in values.split(",")]
    except argparse.ArgumentTypeError:
        message = f"{text!r} is not KEY=NUMBER,NUMBER,..., such as alpha=0.1,1,10"
        raise argparse.ArgumentTypeError(message) from None
    return key.strip(), [value for _, value in settings]
