"""Rank a world's hidden pairs by how much seeing each would teach about the hierarchy.

The best pair leaves the lowest expected entropy of the partition, in bits.
"""

import argparse

from hierarchy_ppl import limits
from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Output

_MAX_ROWS = 40
_SETTINGS = ("model", "method", "draws", "seed")
_LOWER_BOUND = (
    "Too few partitions were drawn twice to tell the entropy, so every entropy here is likely too "
    "low by one amount. The gains and the order hold."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    options.add_model(parser)
    options.add_method(
        parser,
        "auto (the default) is exact on small worlds; paper is the estimator of Tomov et al.",
    )
    parser.add_argument(
        "--draws",
        type=options.whole_number(1),
        metavar="N",
        help="over all chains (default: 4000, and 50 for paper)",
    )
    options.add_seed(parser)


def run(arguments: argparse.Namespace) -> Output:
    parameters = options.model_parameters(arguments, _SETTINGS)
    world = options.read_world(arguments, limits.ONLINE)
    from hierarchy_ppl.inference import probe

    table = probe(world, **{name: getattr(arguments, name) for name in _SETTINGS}, **parameters)
    ranking = [
        {"pair": [world.names[world.index(row.pop(end))] for end in ("source", "target")], **row}
        for row in table.to_dict("records")
    ]
    method, shown = table.attrs["method"], ranking[:_MAX_ROWS]
    names = [" - ".join(row["pair"]) for row in shown]
    width = max(map(len, ["pair", *names]))
    lines = [
        f"The entropy is {table.attrs['entropy']:.3f} bits ({method}). Hidden pairs, best first:",
        f"  {'pair':<{width}}  P(edge)  expected entropy     gain",
    ]
    for name, row in zip(names, shown, strict=True):
        error = f" ± {row['standard_error']:.4f}" if method in ("mcmc", "infer") else ""
        lines.append(
            f"  {name:<{width}}  {row['edge_probability']:7.3f}  {row['expected_entropy']:16.4f}  "
            f"{row['information_gain']:7.4f}{error}"
        )
    if len(ranking) > len(shown):
        lines.append(f"  and {len(ranking) - len(shown):,} more (--json lists all)")
    if table.attrs["entropy_is_lower_bound"] and method != "infer":  # which has warned
        lines.append(_LOWER_BOUND)
    return Output({"ranking": ranking, **table.attrs}, "\n".join(lines))
