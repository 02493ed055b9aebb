"""List each participant's completeness and accuracy, and who a rule would exclude.

It fits nothing. Give the same --exclude flags to fit, which records them in its report.
"""

import argparse

from hierarchy_ppl import limits
from hierarchy_ppl.cli.output import Files, Output, add_out
from hierarchy_ppl.cli.trials import add_exclusions, add_trials, read_trials


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trials(parser)
    add_exclusions(parser)
    add_out(parser, metavar="CSV", help="write the table here")


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.fitting.screening import in_words, screen
    from hierarchy_ppl.tables import write_csv

    rules = arguments.exclude or ()
    table = screen(*read_trials(arguments, limits.ANY_WORLD), exclude=rules)
    shown = table.reset_index().dropna(axis="columns", how="all")
    shown = shown if rules else shown.drop(columns="excluded")
    text = shown.to_string(index=False, float_format="{:.2f}".format, na_rep="-")
    text += f"\n\n{in_words(shown)}"
    if rules:
        text += f"\n\nExcluded: {(table['excluded'] != '').sum():,} of {len(table):,}."
    files = Files("the table", arguments.out, lambda to: write_csv(table, to, index=True))
    data = {"participants": table.to_dict("index")}
    return Output(data, text, None if arguments.out is None else files)
