"""Find the optimal hierarchy of Solway et al. (2014), or score a partition by their measure.

The tasks are every ordered pair of states, unless the world or --tasks lists some.
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from hierarchy_ppl import limits
from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Output

if TYPE_CHECKING:
    from hierarchy_ppl.worlds.world import World

_MAX_TIES_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser, with_data=False)
    parser.add_argument("--tasks", metavar="CSV", help="a table of start,goal")
    parser.add_argument(
        "--partition", metavar="CSV", help="score this table of state,cluster instead of searching"
    )
    parser.add_argument(
        "--split", action="store_true", help="split the disconnected clusters of --partition"
    )
    parser.add_argument(
        "--method",
        choices=["auto", "exact", "search"],
        default="auto",
        help="auto (the default) is exact on up to 20 states",
    )
    parser.add_argument(
        "--tie-breaks",
        type=options.whole_number(1),
        default=10,
        metavar="N",
        help="random ways to choose among equally short paths (default: 10)",
    )
    parser.add_argument(
        "--restarts",
        type=options.whole_number(1),
        default=4,
        metavar="N",
        help="independent runs of the search (default: 4)",
    )
    options.add_seed(parser)


def run(arguments: argparse.Namespace) -> Output:
    world = options.read_world(arguments, limits.SOLWAY)
    from hierarchy_ppl.readers import read_partition
    from hierarchy_ppl.solway import SolwayModel, optimal_hierarchy
    from hierarchy_ppl.solway.graphs import arcs_of
    from hierarchy_ppl.solway.regions import region_labels
    from hierarchy_ppl.worlds.terminal import passable, with_terminal_clusters

    model = SolwayModel(world, tie_breaks=arguments.tie_breaks, seed=arguments.seed)
    if arguments.partition:
        given = read_partition(arguments.partition, world, encoding=arguments.encoding)
        regions = region_labels(world, arcs_of(passable(world)), given, arguments.split)
        ties = with_terminal_clusters(world, regions[None]).tolist()
        proven, heading = False, "The given partition"
    else:
        best = optimal_hierarchy(
            model, method=arguments.method, restarts=arguments.restarts, seed=arguments.seed
        )
        ties, proven = best.ties.tolist(), best.proven
        heading = (
            "The optimal hierarchy, by exhaustive search"
            if proven
            else "The best hierarchy that the search found; it is not proven best"
        )
    evidence, flat = model.evidence(ties[0]), model.evidence()
    partitions = [dict(zip(world.names, regions, strict=True)) for regions in ties]
    data: dict[str, Any] = {
        "partition": partitions[0],
        "description_length": evidence.description_length,
        "flat_description_length": flat.description_length,
        "log_evidence": evidence.log_evidence,
        "attempts": evidence.attempts,
        "flat_attempts": flat.attempts,
        "num_tasks": evidence.num_tasks,
        "num_options": evidence.num_options,
        "proven": proven,
        "ties": partitions,
    }
    lines = [f"{heading}:", *(f"  {region}" for region in _spell(world, ties[0]))]
    if len(ties) > 1:
        lines.append(f"Tied with {len(ties) - 1:,} more (--json lists all):")
        lines += ["  " + " ".join(_spell(world, tie)) for tie in ties[1 : 1 + _MAX_TIES_SHOWN]]
    if not arguments.partition and not evidence.num_options:
        lines.append("That is the flat agent: no hierarchy found does better on these tasks.")
    lines += [
        f"Tasks: {evidence.num_tasks:,}. Options: {evidence.num_options:,}.",
        f"Description length: {evidence.description_length:,.2f} bits "
        f"(flat: {flat.description_length:,.2f}).",
        f"Geometric mean attempts: {evidence.attempts:,.1f} (flat: {flat.attempts:,.1f}).",
    ]
    return Output(data, "\n".join(lines))


def _spell(world: World, regions: list[int]) -> list[str]:
    members: dict[int, list[str]] = {}
    for name, region in zip(world.names, regions, strict=True):
        members.setdefault(region, []).append(name)
    return [f"{{{', '.join(names)}}}" for names in members.values()]
