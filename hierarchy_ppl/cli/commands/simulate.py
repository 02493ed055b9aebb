"""Simulate participants, and write the table of trials that fit reads.

Each participant gets the tasks in a fresh order, and responds from the posterior given their
earlier trials. By default epsilon is 0.6 and alpha is 1; --set epsilon_sd=0.5 makes people differ.
"""

import argparse
import inspect

from hierarchy_ppl.atomic import check_file
from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Files, Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, options.whole_number
    options.add_world(parser, with_data=False)
    add("--tasks", dest="train", required=True, metavar="CSV", help="a table of start,goal[,count]")
    add("--random", type=count(0), default=0, metavar="N", help="add N random tasks to them")
    add("--test", metavar="CSV", help="tasks that come last, with the phase test")
    add("--exclude-tests", action="store_true", help="let no random task be a test or its reverse")
    add("--in-order", action="store_true", help="keep the order of the tables")
    add("--participants", type=count(1), required=True, metavar="N")
    add(
        "--model",
        default="tomov",
        metavar="NAME|FILE.py",
        help="any model that fit takes (default: tomov)",
    )
    options.add_settings(parser)
    add(
        "--response",
        default="route",
        metavar="route|subgoal|bus_stop",
        help="what participants give (default: route)",
    )
    options.add_seed(parser)
    options.add_workers(parser)
    add("--out", required=True, metavar="TRIALS.csv", help="where to write the trials")


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.fitting import simulate
    from hierarchy_ppl.readers import read_tasks, write_trials
    from hierarchy_ppl.studies.schedules import TEST, Schedule, Stage
    from hierarchy_ppl.words import counted

    parameters = options.model_parameters(arguments, inspect.signature(simulate).parameters)
    world = options.read_world(arguments, options.limit_of([arguments.model]))
    shuffle = not arguments.in_order
    train, test = (
        [] if path is None else read_tasks(path, world, encoding=arguments.encoding)
        for path in (arguments.train, arguments.test)
    )
    schedule = Schedule(
        Stage(train, random=arguments.random, shuffle=shuffle),
        Stage(test, shuffle=shuffle, phase=TEST),
        exclude_tests=arguments.exclude_tests,
    )
    given = {name: getattr(arguments, name) for name in ("model", "response", "seed")}
    given["workers"] = options.read_workers(arguments)
    check_file(arguments.out)
    trials = simulate(world, schedule, arguments.participants, **given, **parameters)
    extent = f"{counted(len(trials), 'trial')} of {counted(arguments.participants, 'participant')}"
    data = {"participants": arguments.participants, "trials": len(trials)}
    return Output(
        data, "", Files(extent, arguments.out, lambda to: write_trials(trials, to, world))
    )
