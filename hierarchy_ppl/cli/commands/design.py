"""Predict a design's effects and the participants that it needs, or search for a better one.

With several --condition flags it also gives the participants that their difference needs.
WORLD may also be a study, which brings its own design: a Python file that defines a Study named
study, or a published one, sim1 to sim5 or exp1 to exp8.
"""

from __future__ import annotations

import argparse
import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierarchy_ppl import limits
from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.commands.recover import add_experiment, read_schedule
from hierarchy_ppl.cli.conditions import read_parameters
from hierarchy_ppl.cli.output import Files, Output, add_out
from hierarchy_ppl.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from hierarchy_ppl.studies import Schedule
    from hierarchy_ppl.worlds.world import World

_MAX_ROWS = 15
_UNNAMED = ("schedule", "training")
_OF_WORLD = ("stages", "random", "rewards", "hidden", "features", "significance")
_OF_SEARCH = ("count", "repeats", "starts", "steps")
_OF_LISTS = ("participants", "lists", "exclude_tests", "names", "shuffle_names")
_OF_JOBS = ("processes", "scheduler", "keep")
# For each use of the command, the flags that it takes of those that some use does not.
_TAKES = {
    "a study": ("measures", *_OF_LISTS, *_OF_JOBS),
    "a design": (*_OF_WORLD, "conditions", "tests", "questions", "against", *_OF_LISTS, *_OF_JOBS),
    "--search tests": ("search", *_OF_WORLD),
    "--search schedules": ("search", *_OF_WORLD[1:], *_OF_SEARCH, *_OF_JOBS),
}
_FLAGS = {
    "stages": "tasks",
    "tests": "test",
    "measures": "measure",
    "conditions": "condition",
}
_NEEDED = (
    "needed: the smallest N from which power stays at {power:g} or more, by an exact two-tailed "
    "binomial test. A dash means that no feasible N is enough."
)
_BY_CONDITION = (
    " N is for each condition. A difference between two is tested on the 2×2 table, by Barnard's "
    "exact test in groups of up to 200, and by chi-squared in larger ones."
)
_SIMULATED = "Where the method is simulated, it is where the simulated power crosses {power:g}."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    add, count = parser.add_argument, options.whole_number
    add("--power", type=float, default=0.8, help="the power that is wanted (default: 0.8)")
    add("--significance", type=float, metavar="LEVEL", help="two-tailed (default: 0.05)")
    add("--against", metavar="MODEL", help="the model whose rate is the null (default: chance)")
    add("--participants", type=count(1), metavar="N", help="in all conditions, for power and lists")
    add_out(
        parser,
        flag="--lists",
        metavar="FILE",
        help="write counterbalanced trial lists, as .csv or .json",
    )
    add("--names", metavar="CSV", help="counterbalance the names or pictures in its column name")
    add(
        "--shuffle-names",
        action="store_const",
        const=True,
        help="counterbalance the world's own names over its states",
    )
    add("--schedules", type=count(2), metavar="N", help="draws of the schedule to average over")
    add("--measure", dest="measures", action="append", metavar="NAME", help="of a study")
    add(
        "--search",
        choices=("tests", "schedules"),
        type=str.lower,
        help="find where two models disagree most: on which test, or after which training",
    )
    add("--count", type=count(1), metavar="N", help="training tasks to search for (default: 3)")
    add("--repeats", type=count(1), metavar="N", help="of each of those (default: 20)")
    add("--starts", type=count(1), metavar="N", help="independent searches (default: 4)")
    add("--steps", type=count(0), metavar="N", help="of each search (default: 100)")


def run(arguments: argparse.Namespace) -> Output:
    is_named = re.fullmatch(r"(sim|exp)[0-9]+", arguments.world, re.IGNORECASE)
    use = f"--search {arguments.search}" if arguments.search else "a design"
    use = "a study" if is_named and not Path(arguments.world).is_file() else use
    use = "a study" if arguments.world.lower().endswith(".py") else use
    for name in sorted(set().union(*_TAKES.values()) - set(_TAKES[use])):
        if getattr(arguments, name) is not None:
            flag = _FLAGS.get(name, name).replace("_", "-")
            raise InputError(f"--{flag} does not apply to {use}.")
    if use != "a design" and arguments.response != "move":
        raise InputError(f"--response does not apply to {use}.")
    if arguments.lists is not None:
        from hierarchy_ppl.design.lists import check_list_file

        check_list_file(arguments.lists)
        if arguments.participants is None:
            raise InputError("--lists needs --participants.")
    elif arguments.names or arguments.shuffle_names:
        raise InputError("Names are counterbalanced in the lists, so give --lists too.")
    if use == "a study":
        return _of_study(arguments)
    world = options.read_world(
        arguments, limits.SEARCH if arguments.search else options.limit_of(arguments.models)
    )
    return _search(arguments, world) if arguments.search else _of_design(arguments, world)


def _of_study(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.design import design_of_study
    from hierarchy_ppl.design.studies import find_study, schedules_of

    study = find_study(arguments.world)
    if arguments.lists is None and (arguments.participants or arguments.exclude_tests is not None):
        raise InputError("With a study, --participants and --exclude-tests are only for --lists.")
    listed = None if arguments.lists is None else schedules_of(study, arguments.exclude_tests)
    lists = None if listed is None else _lists(arguments, *listed)
    table = _call(design_of_study, arguments, arguments.world)
    notes = [_NEEDED, *[_SIMULATED] * bool((table["method"] == "simulated").any())]
    notes.append("N is for each condition. The last column is the power at the study's own size.")
    shown = table.drop(columns=["error", "effect", "runs"])
    output = _output(arguments, "effects", table, shown, " ".join(notes))
    output = Output({"study": study.name} | output.data, f"{study.title}\n\n{output.text}")
    return _with_lists(output, lists)


def _of_design(arguments: argparse.Namespace, world: World) -> Output:
    from hierarchy_ppl.design import design
    from hierarchy_ppl.fitting.conditions import conditions_of
    from hierarchy_ppl.responses.lookup import find_response

    if not arguments.tests and find_response(arguments.response).travels:
        raise InputError("Name a test with --test START GOAL, or find one with --search tests.")
    schedule = read_schedule(arguments, world)
    named = conditions_of(world, schedule, read_parameters(arguments, ()))
    lists = None if arguments.lists is None else _lists(arguments, world, named or schedule)
    table = _named(_call(design, arguments, world, schedule), world)
    shown = table if arguments.participants else table.drop(columns="power")
    note = _NEEDED + _BY_CONDITION * ("condition" in table)
    return _with_lists(_output(arguments, "effects", table, shown, note), lists)


def _search(arguments: argparse.Namespace, world: World) -> Output:
    from hierarchy_ppl.design import rank_tests, search_schedules

    if arguments.search == "tests":
        table = _named(_call(rank_tests, arguments, world, read_schedule(arguments, world)), world)
        shown = table.head(_MAX_ROWS)
    else:
        arguments.tasks = arguments.count
        table = _named(_call(search_schedules, arguments, world), world).drop(columns="schedule")
        table["training"] = [
            [[world.names[world.index(state)] for state in task] for task in tasks]
            for tasks in table["training"]
        ]
        written = [", ".join(map(" → ".join, tasks)) for tasks in table["training"]]
        shown = table.assign(training=written).head(_MAX_ROWS)
    first, second = (arguments.models or ["tomov", "flat"])[:2]
    note = f"The best {len(shown)} of {len(table):,}. first is the rate of the move under {first}, "
    note += f"and second, under {second}, is the null. "
    return _output(arguments, arguments.search, table, shown, note + _NEEDED)


def _call(function: Callable[..., Any], arguments: argparse.Namespace, *given: Any) -> Any:
    """Flags that were given go to the arguments of the same names."""
    names = list(inspect.signature(function).parameters)
    settings = read_parameters(arguments, set(names) - {"epsilon", "beta"})
    flags = vars(arguments) | {"workers": options.read_workers(arguments)}
    settings |= {name: flags[name] for name in names[len(given) :] if flags.get(name) is not None}
    return function(*given, **settings)


def _named(table: pd.DataFrame, world: World) -> pd.DataFrame:
    """With states, and lists of them, as their names."""

    def name(cell: Any) -> Any:
        if cell in world.graph:
            return world.names[world.index(cell)]
        return list(map(name, cell)) if isinstance(cell, tuple) else cell

    asked = table.columns[table.dtypes == "object"].difference(["model", "condition", *_UNNAMED])
    return table.assign(**{column: list(map(name, table[column])) for column in asked})


def _output(
    arguments: argparse.Namespace, key: str, table: pd.DataFrame, shown: pd.DataFrame, note: str
) -> Output:
    cells = shown.astype(object).where(shown.notna(), "-")
    text = cells.map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else cell)
    data = {"power": arguments.power, key: table.to_dict("records")}
    note = note.replace("{power:g}", f"{arguments.power:g}")
    return Output(data, f"{text.to_string(index=False)}\n\n{note}")


def _lists(
    arguments: argparse.Namespace, world: World, schedule: Schedule | Mapping[str, Schedule]
) -> Output:
    """They come first, so that a fault in them is refused before the long work."""
    from hierarchy_ppl.design import counterbalance_names, trial_lists, write_trial_lists
    from hierarchy_ppl.readers.state_names import read_pool

    lists, names = trial_lists(world, schedule, arguments.participants, seed=arguments.seed), None
    if arguments.names or arguments.shuffle_names:
        pool = read_pool(arguments.names, arguments.encoding) if arguments.names else None
        names = counterbalance_names(world, lists, pool, seed=arguments.seed)
    data = {"path": arguments.lists, "participants": arguments.participants, "trials": len(lists)}
    write = partial(write_trial_lists, lists, world=world, names=names)
    return Output({"lists": data}, "", Files(f"{len(lists):,} trials", arguments.lists, write))


def _with_lists(output: Output, lists: Output | None) -> Output:
    return output if lists is None else Output(output.data | lists.data, output.text, lists.files)
