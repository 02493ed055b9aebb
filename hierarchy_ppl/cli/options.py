"""Flags that several commands share."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from hierarchy_ppl import limits
from hierarchy_ppl.errors import InputError

if TYPE_CHECKING:
    from hierarchy_ppl.jobs.running import Workers
    from hierarchy_ppl.worlds.world import World


def whole_number(least: int) -> Callable[[str], int]:
    """An argparse type for integers from `least` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def add_loss(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--loss",
        type=str.lower,
        choices=("binder", "map", "vi"),
        default="binder",
        help="the point estimate: binder (the default) is wrong about the fewest pairs of states, "
        "map is the most probable partition, and vi has the least variation of information",
    )


def add_sampled_links(parser: argparse.ArgumentParser) -> None:
    description = "plan on only the sampled links, as the paper does"
    parser.add_argument("--sampled-links", action="store_true", help=description)


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=whole_number(0), default=0, help="the same seed gives the same output"
    )


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of the text files (default: utf-8)")


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        metavar="NAME",
        help="of the graph file, if its suffix does not say: edgelist, matrix, adjlist, graphml, "
        "gexf, gml, json, pajek, mtx, maze, movingai or tomov",
    )


def add_features(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--features",
        metavar="CSV",
        help="a table of state, then a column for each feature",
    )


def add_world(parser: argparse.ArgumentParser, *, with_data: bool = True) -> None:
    optional: dict[str, Any] = {"nargs": "?"} if with_data else {}  # walks can stand for it
    parser.add_argument(
        "world", metavar="WORLD", help="a built-in name or a graph file", **optional
    )
    add_format(parser)
    add_encoding(parser)
    add_features(parser)
    if with_data:
        parser.add_argument("--tasks", metavar="CSV", help="a table of start,goal[,count]")
        parser.add_argument("--rewards", metavar="CSV", help="a table of state,reward[,time]")
        parser.add_argument("--hidden", metavar="CSV", help="a table of source,target")
        parser.add_argument(
            "--walks",
            metavar="CSV",
            help="a table with a column path. With no WORLD, every pair not walked is hidden",
        )


def read_world(arguments: argparse.Namespace, limit: limits.SizeLimit) -> World:
    """The world that `add_world`'s flags describe, refused as soon as it shows to be too large."""
    from hierarchy_ppl.readers.load import read_with_tables

    names = ("tasks", "rewards", "hidden", "features", "walks")
    tables = {name: getattr(arguments, name, None) for name in names}
    return read_with_tables(arguments.world, arguments.format, arguments.encoding, limit, **tables)


def limit_of(
    models: Iterable[str] | None, of_discovery: limits.SizeLimit = limits.ONLINE
) -> limits.SizeLimit:
    """The tightest limit of the `--model`s. Ours learns online wherever there are trials."""
    from hierarchy_ppl.fitting.candidates import size_limit

    found = [size_limit(model, of_discovery) for model in models or ["tomov"]]
    return min(found, key=lambda limit: limit.max_states)


def add_settings(parser: argparse.ArgumentParser) -> None:
    """`--set`, which arrives as `settings`: a list of (key, number)."""
    parser.add_argument(
        "--set",
        dest="settings",
        metavar="KEY=VALUE",
        type=parse_setting,
        action="append",
        default=[],
        help="set a model parameter, such as alpha=2; may be repeated",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME|FILE.py",
        help="a built-in model, or a file that defines model(world). The default is tomov, "
        "extended to any features, timed rewards or walks",
    )
    add_settings(parser)


def add_method(parser: argparse.ArgumentParser, description: str) -> None:
    methods = ("auto", "mcmc", "exact", "paper")
    parser.add_argument(
        "--method", choices=methods, type=str.lower, default="auto", help=description
    )


def add_sampler(parser: argparse.ArgumentParser) -> None:
    """The method of `infer`, and the length of its run."""
    add_method(
        parser, "auto (the default) is exact where that is valid and cheaper, and otherwise mcmc"
    )
    parser.add_argument("--chains", type=whole_number(1), default=4, metavar="N", help="default: 4")
    parser.add_argument("--warmup", type=whole_number(0), metavar="N", help="sweeps, per chain")
    parser.add_argument("--draws", type=whole_number(1), metavar="N", help="per chain")
    parser.add_argument(
        "--thinning",
        type=whole_number(1),
        metavar="N",
        help="sweeps per draw. With none of these three, a run extends until it converges",
    )


def limit_of_method(arguments: argparse.Namespace) -> limits.SizeLimit:
    return {"exact": limits.EXACT, "paper": limits.PAPER}.get(arguments.method, limits.INFERENCE)


def model_parameters(arguments: argparse.Namespace, reserved: Iterable[str]) -> dict[str, Any]:
    """The `--set` values, none of which may be an argument of the function that they go to."""
    parameters = dict(arguments.settings)
    for key in sorted(parameters.keys() & {"world", "self", *reserved}):
        raise InputError(f"{key} is not a parameter that --set can change.")
    return parameters


def parse_setting(text: str) -> tuple[str, float]:
    key, _, value = text.partition("=")
    try:
        number = int(value) if value.strip().isdecimal() and len(value) < 10 else float(value)
    except ValueError:
        number = math.nan
    if not key.strip() or not math.isfinite(number):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=NUMBER, such as alpha=0.5")
    return key.strip(), number


def add_response(parser: argparse.ArgumentParser, description: str, **settings: Any) -> None:
    names = "move, moves, route, move_times, subgoal, bus_stop, match, same, waypoint, "
    names += "waypoint_time, richer, reveal, press or rt"
    text = f"{description}: {names}; or a file that defines a Response"
    parser.add_argument("--response", metavar="NAME|FILE.py", help=text, **settings)


def add_carry_over(parser: argparse.ArgumentParser) -> None:
    text = "take worlds that have the same states for one place, whose edges change"
    parser.add_argument("--carry-over", action="store_true", help=text)


def add_free(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--free",
        action="append",
        default=[],
        metavar="NAME",
        help="estimate a theory's own parameter, such as inertia or retention; may be repeated",
    )


def add_workers(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, whole_number
    add("--processes", type=count(1), metavar="N", help="default: one for each core")
    add("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask cluster")
    add("--keep", metavar="DIR", help="keep finished jobs here, so that a rerun resumes")


def read_workers(arguments: argparse.Namespace) -> Workers:
    from hierarchy_ppl.jobs.running import Workers

    return Workers(
        processes=arguments.processes,
        cluster=arguments.scheduler,
        folder=arguments.keep,
        progress=sys.stderr.isatty(),
    )
