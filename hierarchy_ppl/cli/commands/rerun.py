"""Run a stored posterior's model again, with pairs of states pinned together or apart.

It takes the world, the model and its parameters from the posterior, and writes what infer does.
"""

import argparse
import sys

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.commands.infer import add_results, output_of
from hierarchy_ppl.cli.output import Output

_SETTINGS = ("model", "method", "chains", "warmup", "draws", "thinning", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the --out folder of infer")
    for name, meaning in (("together", "share a cluster"), ("apart", "are in different clusters")):
        parser.add_argument(
            f"--{name}",
            nargs=2,
            action="append",
            default=[],
            metavar="STATE",
            help=f"two states that {meaning}; may be repeated",
        )
    parser.add_argument("--model", metavar="FILE.py", help="the model, if it is not built in")
    options.add_sampler(parser)
    add_results(parser)


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.posterior import load
    from hierarchy_ppl.readers import find_state

    stored = load(arguments.folder)
    together, apart = (
        [(find_state(stored.world, a), find_state(stored.world, b)) for a, b in pairs]
        for pairs in (arguments.together, arguments.apart)
    )
    settings = {name: getattr(arguments, name) for name in _SETTINGS}
    posterior = stored.rerun(together, apart, progress=sys.stderr.isatty(), **settings)
    return output_of(posterior, arguments)
