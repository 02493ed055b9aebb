"""Score every state as a subgoal, by our model or a rival.

Higher is better. Each theory has its own scale, so compare orders, not sizes.
"""

import argparse

from hierarchy_ppl import limits
from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Output

_MAX_ROWS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    parser.add_argument(
        "--model",
        default="tomov",
        metavar="NAME|FILE.py",
        help="tomov (the default), solway, schapiro, mcnamee_approx, rrtd_rw, rrtd_bfs, "
        "rrtd_iddfs, betweenness, degree or qcut; or a file that defines a Theory or a NumPyro "
        "model(world)",
    )
    options.add_settings(parser)
    options.add_seed(parser)


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.learning.theory import checked_scores
    from hierarchy_ppl.rivals.resolver import load_theory
    from hierarchy_ppl.user_files import blaming

    settings = options.model_parameters(arguments, ("seed", "model"))
    world = options.read_world(arguments, options.limit_of([arguments.model], limits.INFERENCE))
    theory = load_theory(arguments.model, world, seed=arguments.seed, **settings)
    with blaming(arguments.model):
        scores = dict(zip(world.names, checked_scores(theory).values(), strict=True))
    ranked = sorted(scores, key=lambda name: -round(scores[name], 9))[:_MAX_ROWS]
    width = max(map(len, ranked))
    lines = [f"Subgoal scores by {theory.name}, best first:"]
    lines += [f"  {name:<{width}}  {scores[name]:>10.5g}" for name in ranked]
    if len(scores) > len(ranked):
        lines.append(f"  and {len(scores) - len(ranked):,} more (--json lists all)")
    if theory.caveat:
        lines.append(theory.caveat)
    data = {"model": theory.name, "scores": scores, "caveat": theory.caveat or None}
    return Output(data, "\n".join(lines))
