"""Between-subject conditions on the command line: `--condition`, and `--set NAME:KEY=VALUE`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierarchy_ppl.cli import options

if TYPE_CHECKING:
    from hierarchy_ppl.studies import Schedule, Stage
    from hierarchy_ppl.worlds.world import World


def add_conditions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--condition",
        dest="conditions",
        action="append",
        type=_condition,
        metavar="NAME=CSV|N",
        help="a group of participants and its own stage of training, after any --tasks: a table "
        "of tasks, or N random ones; repeat it for other groups, or for a group's later stages",
    )
    parser.add_argument(
        "--questions", metavar="CSV", help="a table of the response's questions, asked at the end"
    )


def read_schedules(
    arguments: argparse.Namespace,
    world: World,
    shared: Sequence[str],
    tests: Stage,
    shuffle: bool = True,
) -> Schedule | dict[str, Schedule]:
    """The `shared` tables of tasks, each condition's own stages, and the tests."""
    from hierarchy_ppl.readers import read_tasks
    from hierarchy_ppl.readers.questions import read_questions
    from hierarchy_ppl.responses.lookup import find_responses
    from hierarchy_ppl.studies import Schedule, Stage

    questions = []
    if arguments.questions is not None:
        kinds = [each.question for each in find_responses(arguments.response)]
        questions = read_questions(arguments.questions, world, kinds, arguments.encoding)

    def stage(path: str | None) -> Stage:
        tasks = [] if path is None else read_tasks(path, world, encoding=arguments.encoding)
        return Stage(tasks, random=arguments.random or 0, shuffle=shuffle)

    def schedule(stages: list[Stage]) -> Schedule:
        training = stages or [stage(None)]
        excludes = arguments.exclude_tests is not False
        return Schedule(*training, tests, exclude_tests=excludes, questions=questions)

    common, own = list(map(stage, shared)), dict[str, list[Stage]]()
    for name, source in arguments.conditions or ():
        is_count = source.isdecimal() and len(source) < 10 and not Path(source).is_file()
        own.setdefault(name, []).append(Stage(random=int(source)) if is_count else stage(source))
    return {name: schedule(common + stages) for name, stages in own.items()} or schedule(common)


def read_parameters(arguments: argparse.Namespace, reserved: Iterable[str]) -> dict[str, Any]:
    """A parameter that is set for some conditions maps each to its value, or to the plain one."""
    named = [(*key.rpartition(":")[::2], value) for key, value in arguments.settings]
    plain = argparse.Namespace(settings=[(key.strip(), value) for _, key, value in named])
    options.model_parameters(plain, reserved)
    conditions = [name for name, _ in arguments.conditions or ()]
    conditions = conditions or [name.strip() for name, *_ in named if name]
    shared = {key.strip(): value for name, key, value in named if not name}
    differing: dict[str, dict[str, float]] = {}
    for name, key, value in ((n.strip(), k.strip(), v) for n, k, v in named if n):
        others = dict.fromkeys(conditions, shared[key]) if key in shared else {}
        differing.setdefault(key, others)[name] = value
    return shared | differing


def _condition(text: str) -> tuple[str, str]:
    name, _, source = map(str.strip, text.partition("="))
    if not name or not source:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=CSV or NAME=N, such as control=80")
    return name, source
