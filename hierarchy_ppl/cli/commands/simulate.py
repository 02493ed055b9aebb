"""Simulate participants, and write the table of trials that fit reads.

Each participant gets the tasks in a fresh order, and responds from the posterior given their
earlier trials. By default epsilon is 0.6 and alpha is 1; --set epsilon_sd=0.5 makes people differ,
and --set calm:epsilon=0.8 --set rushed:epsilon=0.5 makes two conditions that differ.
"""

import argparse
import inspect

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.conditions import add_conditions, read_parameters, read_schedules
from hierarchy_ppl.cli.output import Files, Output, add_out
from hierarchy_ppl.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, options.whole_number
    options.add_world(parser, with_data=False)
    add("--tasks", dest="train", metavar="CSV", help="a table of start,goal[,count]")
    add_conditions(parser)
    add("--random", type=count(0), default=0, metavar="N", help="add N random tasks to them")
    add("--test", metavar="CSV", help="tasks that come last, with the phase test")
    add(
        "--exclude-tests",
        action=argparse.BooleanOptionalAction,
        help="let no random task be a test or its reverse (the default)",
    )
    add("--in-order", action="store_true", help="keep the order of the tables")
    add("--steps", type=count(1), metavar="N", help="for press or rt: a random walk of this length")
    add("--participants", type=count(1), required=True, metavar="N", help="in all conditions")
    add("--max-moves", type=count(1), metavar="N", help="end a trial after this many moves")
    add(
        "--model",
        metavar="NAME|FILE.py",
        help="any model that fit takes (default: tomov, or its variant for the world's data)",
    )
    options.add_settings(parser)
    options.add_response(parser, "what participants give (default: route)", default="route")
    options.add_sampled_links(parser)
    options.add_seed(parser)
    options.add_workers(parser)
    add_out(parser, required=True, metavar="TRIALS.csv", help="where to write the trials")


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.fitting import simulate
    from hierarchy_ppl.readers import read_tasks, write_trials
    from hierarchy_ppl.responses.lookup import find_responses
    from hierarchy_ppl.schedules.tasks import TEST, Stage
    from hierarchy_ppl.words import counted

    has_tasks = arguments.train is not None or arguments.conditions or arguments.random
    has_tasks = has_tasks or arguments.questions
    watches = any(each.watches for each in find_responses(arguments.response))
    if watches != bool(arguments.steps) or (arguments.steps and has_tasks):
        raise InputError("A sequence needs --steps and --response press or rt, and has no tasks.")
    if not has_tasks and not arguments.steps:
        raise InputError("There is no training. Give --tasks, --condition or --random.")
    parameters = read_parameters(arguments, inspect.signature(simulate).parameters)
    world = options.read_world(arguments, options.limit_of(arguments.model and [arguments.model]))
    shuffle = not arguments.in_order
    test = arguments.test and read_tasks(arguments.test, world, encoding=arguments.encoding)
    shared = [] if arguments.train is None else [arguments.train]
    tests = Stage(test or [], shuffle=shuffle, phase=TEST)
    schedule = arguments.steps or read_schedules(arguments, world, shared, tests, shuffle)
    given = {name: getattr(arguments, name) for name in ("model", "response", "max_moves", "seed")}
    given |= {"sampled_links": arguments.sampled_links, "workers": options.read_workers(arguments)}
    trials = simulate(world, schedule, arguments.participants, **given, **parameters)
    extent = f"{counted(len(trials), 'trial')} of {counted(arguments.participants, 'participant')}"
    data = {"participants": arguments.participants, "trials": len(trials)}
    return Output(
        data, "", Files(extent, arguments.out, lambda to: write_trials(trials, to, world))
    )
