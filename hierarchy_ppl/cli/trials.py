"""The flags of the commands that read participants' trials, on one world or on several."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from hierarchy_ppl.cli import options
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.limits import SizeLimit

if TYPE_CHECKING:
    import pandas as pd

    from hierarchy_ppl.worlds.several import Worlds
    from hierarchy_ppl.worlds.world import World


def add_trials(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trials", metavar="TRIALS", help="a table, a jsPsych or PsychoPy export, or a folder")
    add(
        "--world",
        dest="worlds",
        required=True,
        action="append",
        metavar="[NAME=]WORLD",
        help="a built-in name or a graph file. For several worlds, which the trials name in a "
        "column world: NAME=FILE repeated, a folder of graphs, or a table of world,source,target",
    )
    add("--hidden", metavar="CSV", help="a table of source,target")
    options.add_format(parser)
    options.add_features(parser)
    options.add_encoding(parser)
    add(
        "--column",
        dest="columns",
        metavar="NAME=HEADING",
        type=_pair,
        action="append",
        default=[],
        help="read a column from another heading, such as path=visited; may be repeated",
    )
    add(
        "--where",
        metavar="HEADING=VALUE",
        type=_pair,
        action="append",
        default=[],
        help="read only the rows with this value, such as screen=probe; may be repeated",
    )
    add("--time-unit", choices=("ms", "s"), help="the unit of the times (default: ms)")
    add("--press-key", metavar="KEY", help="the key that marks a boundary, if there are several")
    add("--drop-impossible", action="store_true", help="drop trials that move along no edge")
    add(
        "--names",
        metavar="FILE",
        help="map each person's own names for the states back: the trial lists, or a table of "
        "participant,state,name",
    )


def add_exclusions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exclude",
        action="append",
        metavar="RULE",
        help="leave out whoever meets it, such as 'accuracy < 0.6', 'completeness < 0.9' or "
        "participant=p7, in quotes; may be repeated",
    )


def add_learner(parser: argparse.ArgumentParser, particles: str) -> None:
    parser.add_argument(
        "--method",
        choices=("auto", "exact", "particles", "mcmc"),
        type=str.lower,
        help="for the posterior over hierarchies; auto (the default) is exact on small worlds",
    )
    parser.add_argument("--particles", type=options.whole_number(2), metavar="N", help=particles)


def read_trials(arguments: argparse.Namespace, limit: SizeLimit) -> tuple[pd.DataFrame, Worlds]:
    """The trials and the worlds that `add_trials`'s flags describe."""
    from hierarchy_ppl import readers

    world, questions = _read_worlds(arguments, limit), {}
    if response := vars(arguments).get("response"):  # the responses import JAX
        from hierarchy_ppl.responses.lookup import columns_of, find_responses

        questions = columns_of(find_responses(response))
    trials, _ = readers.read_trials(
        arguments.trials,
        world,
        columns=dict(arguments.columns),
        where={name: [v for n, v in arguments.where if n == name] for name, _ in arguments.where},
        time_unit=arguments.time_unit,
        press_key=arguments.press_key,
        encoding=arguments.encoding,
        drop_impossible=arguments.drop_impossible,
        names=arguments.names,
        questions=questions,
    )
    return trials, world


def _read_worlds(arguments: argparse.Namespace, limit: SizeLimit) -> Worlds:
    from hierarchy_ppl.readers.many_worlds import read_graphs
    from hierarchy_ppl.worlds.catalogue import is_builtin

    def one(source: str) -> World:
        return options.read_world(argparse.Namespace(**vars(arguments), world=source), limit)

    worlds: dict[str, World] = {}
    for text in arguments.worlds:
        name, equals, source = text.partition("=")
        exists = os.path.exists(text)  # noqa: PTH110 - Path.exists raises on a name that is too long.
        found = None
        if exists and not is_builtin(text):
            found = read_graphs(text, arguments.format, arguments.encoding, limit)
        elif equals and not is_builtin(text):
            found = {name.strip(): one(source)}
        if found is None:
            if len(arguments.worlds) > 1:
                raise InputError(f"Give each of several worlds a name, as in --world NAME={text}.")
            return one(text)
        for twice in found.keys() & worlds.keys():
            raise InputError(f"Two worlds are named {twice!r}. Rename one.")
        if exists and (arguments.hidden or arguments.features):
            raise InputError("--hidden and --features need each world as --world NAME=FILE.")
        worlds |= found
    return worlds


def _pair(text: str) -> tuple[str, str | None]:
    name, equals, heading = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} needs an equals sign, as in path=visited")
    return name.strip(), heading.strip() or None
