"""Plan a route on a hierarchy that infer has found.

The route and its subgoals are those of the point estimate. The first step's probabilities are over
the whole posterior.
"""

import argparse
from typing import Any

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Output

_MOST_SHOWN = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the --out folder of infer")
    parser.add_argument("start", metavar="START", help="a state's name, or row,column in a maze")
    parser.add_argument("goal", metavar="GOAL", help="likewise")
    parser.add_argument("--cost", metavar="ATTRIBUTE", help="an edge attribute to minimise")
    parser.add_argument(
        "--one-way",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="keep to the directions of a directed graph (default), or walk every edge both ways",
    )
    options.add_loss(parser)
    options.add_seed(parser)


def run(arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.planning import plan
    from hierarchy_ppl.posterior import load
    from hierarchy_ppl.readers import find_state
    from hierarchy_ppl.words import counted, percent

    posterior = load(arguments.folder)
    world = posterior.world
    start, goal = find_state(world, arguments.start), find_state(world, arguments.goal)
    rules = {"cost": arguments.cost, "one_way": arguments.one_way}
    estimate = posterior.point_estimate(arguments.loss)
    route = plan(estimate, start, goal, seed=arguments.seed, **rules)
    steps = posterior.first_step_probabilities(start, goal, **rules)

    names = dict(zip(world.nodes, world.names, strict=True))
    path, subgoals = ([names[state] for state in states] for states in (route.path, route.subgoals))
    chances = {names[state]: chance for state, chance in steps.items()}
    length = counted(len(path) - 1, "move")
    length += f", {arguments.cost} {route.cost:g}" if arguments.cost else ""
    lines = [f"Route ({length}): {_listed(path, ' -> ')}", f"Subgoals: {_listed(subgoals, '; ')}"]
    if route.fallback:
        lines.append(f"Flat search made this route, because {route.fallback}.")
    if chances:
        lines.append("First step, over the posterior:")
        lines += [f"  {percent(chance):>6}  {name}" for name, chance in chances.items()]
    if not posterior.diagnostics.converged or posterior.condition is not None:
        lines += ["", posterior.diagnostics.verdict]
    data: dict[str, Any] = {"path": path, "subgoals": subgoals, "next": chances, "cost": route.cost}
    data |= {"fallback": route.fallback, "converged": posterior.diagnostics.converged}
    return Output(data, "\n".join(lines))


def _listed(names: list[str], between: str) -> str:
    if len(names) > _MOST_SHOWN:
        gap = f"({len(names) - _MOST_SHOWN:,} more; --json lists all)"
        names = [*names[: _MOST_SHOWN // 2], gap, *names[-_MOST_SHOWN // 2 :]]
    return between.join(names) or "none"
