"""Rerun the published studies, and print people, the published model and ours side by side.

With --out, it writes report.html, the tables as CSV and the figures as PNG.
"""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Files, Output, add_out

if TYPE_CHECKING:
    from hierarchy_ppl.reproduction import Reproduction

_RESULTS = (
    *("report.html", "results.csv", "columns.csv", "side.csv", "theories.csv"),
    *(f"figures/{name}.png" for name in ("sim[1-5]", "exp[1-8]", "neural", "solway", "overview")),
)
_PROCEDURES = {
    "--as-published": (
        "as_published",
        "our reconstruction of the authors' sampler, planner, lapse and program for Exp 8 "
        "(default: the converged posterior, and the planner of the paper's text)",
    ),
    "--extended": ("extended", "run the models that the paper proposes, where one applies"),
    "--all-three": ("all", "set both of those beside the converged posterior"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "studies",
        nargs="*",
        metavar="STUDY",
        help="sim1 to sim5, exp1 to exp8, neural or solway (default: all)",
    )
    procedures = parser.add_mutually_exclusive_group()
    for flag, (procedure, meaning) in _PROCEDURES.items():
        procedures.add_argument(
            flag, dest="procedure", action="store_const", const=procedure, help=meaning
        )
    parser.add_argument(
        "--human-data",
        metavar="DIR",
        help="a folder of the participants' data, to pair with and to recompute their statistics",
    )
    parser.add_argument(
        "--side",
        nargs="*",
        action="extend",
        metavar="NAME",
        help="add side analyses: all, or any of every_edge, adjacent, paper_sampler, alpha, "
        "three_levels, random_rewards, changing_rewards, mixture, inverting_lapse, "
        "walk_without_jumps and denser_graph",
    )
    parser.add_argument(
        "--theories",
        nargs="*",
        action="extend",
        metavar="NAME|FILE.py",
        help="run theories through the same studies: all that are built in, or those named",
    )
    parser.add_argument(
        "--schedules",
        type=options.whole_number(8),
        default=200,
        metavar="N",
        help="random schedules that an expected value averages over (default: 200)",
    )
    options.add_seed(parser)
    add_out(parser, *_RESULTS, metavar="DIR", help="a folder for the page, tables and figures")


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.reproduction.run import STUDIES, reproduce

    done = reproduce(
        arguments.studies or STUDIES,
        procedure=arguments.procedure or "converged",
        human_data=arguments.human_data,
        side=_named_or_all(arguments.side),
        theories=_named_or_all(arguments.theories),
        schedules=arguments.schedules,
        seed=arguments.seed,
        progress=sys.stderr.isatty(),
    )
    files = Files("report.html, the tables and figures/", arguments.out, done.save)
    return Output(_as_data(done), str(done), None if arguments.out is None else files)


def _named_or_all(names: list[str] | None) -> list[str] | bool:
    if names is None:
        return False
    return True if not names or "all" in map(str.lower, names) else names


def _as_data(done: Reproduction) -> dict[str, Any]:
    results = done.results
    data: dict[str, Any] = {
        "studies": {name: [row._asdict() for row in each.rows] for name, each in results.items()},
        "verdicts": {name: each.verdict for name, each in results.items()},
        "notes": {name: each.notes for name, each in results.items()},
        "counts": done.counts(),
        "side": [row._asdict() for row in done.side],
        "theories": [row._asdict() for row in done.theories],
    }
    if done.others:
        data["columns"] = done.column_table().to_dict("records")
    if "solway" in results:
        data["optimal"] = results["solway"].details
    return data
