"""Check that a design recovers each model's parameters, and tells the models apart.

Each model generates data sets, with true values drawn from its prior, and every model is fitted to
each. The jobs run on all cores, or on a Dask cluster.
"""

from __future__ import annotations

import argparse
import inspect
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.conditions import add_conditions, read_schedules
from hierarchy_ppl.cli.output import Files, Output, add_out
from hierarchy_ppl.errors import InputError

if TYPE_CHECKING:
    from hierarchy_ppl.studies import Schedule
    from hierarchy_ppl.worlds.world import World

_SETTINGS = ("datasets", "response", "phases", "pooling", "free", "chains", "draws", "seed")


def add_experiment(parser: argparse.ArgumentParser) -> None:
    """The flags that `design` has too: the world, the schedule, the models and the workers."""
    options.add_world(parser, with_data=False)
    add, count = parser.add_argument, options.whole_number
    add("--rewards", metavar="CSV", help="a table of state,reward, seen before the first trial")
    add("--hidden", metavar="CSV", help="a table of source,target")
    add(
        "--tasks",
        dest="stages",
        action="append",
        metavar="CSV",
        help="a shuffled stage of training, as start,goal[,count]; repeat it for later stages",
    )
    add_conditions(parser)
    add("--random", type=count(0), metavar="N", help="random tasks in each stage")
    add(
        "--test",
        dest="tests",
        nargs=2,
        action="append",
        metavar=("START", "GOAL"),
        help="a trial of the phase test, after the training; may be repeated",
    )
    add(
        "--exclude-tests",
        action=argparse.BooleanOptionalAction,
        help="let no random task be a test or its reverse (default: yes, or as the study has it)",
    )
    add(
        "--model",
        dest="models",
        action="append",
        metavar="NAME|FILE.py",
        help="may be repeated (default: tomov and flat)",
    )
    options.add_response(parser, "what is asked (default: move)", default="move")
    options.add_settings(parser)
    options.add_seed(parser)
    options.add_workers(parser)


def read_schedule(arguments: argparse.Namespace, world: World) -> Schedule | dict[str, Schedule]:
    from hierarchy_ppl.readers import find_state
    from hierarchy_ppl.studies import Stage

    tests = [[find_state(world, text) for text in test] for test in arguments.tests or ()]
    last = Stage(tests, shuffle=False, phase="test")
    return read_schedules(arguments, world, arguments.stages or (), last)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    add, count = parser.add_argument, options.whole_number
    add("--participants", type=count(2), required=True, metavar="N", help="in each data set")
    add("--datasets", type=count(1), default=100, metavar="N", help="per model (default: 100)")
    add(
        "--truth",
        type=options.parse_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="simulate with this value, and still estimate it; --set holds it in the fit too",
    )
    add("--phase", dest="phases", action="append", metavar="NAME", help="score only train or test")
    add("--pooling", choices=("partial", "pooled"), type=str.lower, default="partial")
    options.add_free(parser)
    add("--chains", type=count(2), default=4, metavar="N")
    add("--draws", type=count(20), metavar="N", help="per chain (default: until it converges)")
    add_out(
        parser,
        *("estimates.csv", "fits.csv", "summary.csv", "confusion.csv", "recovery.png"),
        metavar="DIR",
        help="for the tables and a plot; DIR/jobs is the default --keep",
    )


def run(arguments: argparse.Namespace) -> Output:
    world = options.read_world(arguments, options.limit_of(arguments.models))
    schedule, workers = read_schedule(arguments, world), options.read_workers(arguments)
    from hierarchy_ppl.design import recover
    from hierarchy_ppl.responses.lookup import find_responses

    schedules = schedule.values() if isinstance(schedule, dict) else [schedule]
    has_rows = any(each.num_trials or each.questions for each in schedules)
    if not has_rows and find_responses(arguments.response)[0].question:
        raise InputError("There are no trials. Give --tasks, --random, --test or --questions.")
    settings = options.model_parameters(arguments, inspect.signature(recover).parameters)
    settings |= {name: getattr(arguments, name) for name in _SETTINGS}
    settings |= {"models": arguments.models} if arguments.models else {}
    if arguments.out is not None:
        workers = replace(workers, folder=workers.folder or Path(arguments.out, "jobs"))
    truth = dict(arguments.truth)
    found = recover(
        world, schedule, arguments.participants, truth=truth, workers=workers, **settings
    )
    parameters: dict[str, dict[str, object]] = {}
    for (model, name), row in found.summary().to_dict("index").items():
        parameters.setdefault(model, {})[name] = row
    data = {"datasets": arguments.datasets, "participants": arguments.participants}
    data |= {"parameters": parameters, "confusion": found.confusion().to_dict("index")}
    data |= {"fits": len(found.fits), "converged": found.fits["converged"].sum()}
    files = Files("the tables and recovery.png", arguments.out, found.save)
    return Output(data, str(found), None if arguments.out is None else files)
