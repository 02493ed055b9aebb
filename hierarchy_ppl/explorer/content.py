"""What the page knows of a posterior. `readContent` in posterior.js reads it."""

from __future__ import annotations

import base64
import zlib
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.planning import Hierarchy, moves_of
from hierarchy_ppl.plots.colours import cluster_colours
from hierarchy_ppl.plots.layouts import Positions, cell_points, points_of
from hierarchy_ppl.plots.style import PALETTE
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.condition import chain_of_draws
from hierarchy_ppl.posterior.diagnostics import MIN_ESS
from hierarchy_ppl.posterior.hierarchies import edges_of, labels_of
from hierarchy_ppl.posterior.partitions import Array, distinct_rows, thin
from hierarchy_ppl.words import counted, shortened

_MOST_LABELS = 6_000_000  # hierarchies × levels × states: a hover reads one level of them all
_MOST_ROWS, _FEWEST_ROWS = 20_000, 16
_LONGEST_NAME = 120


class _Rows(NamedTuple):
    """The distinct hierarchies that the page holds, most probable first."""

    levels: Array  # (rows, levels, states)
    weights: Array
    visits: Array  # (rows, chains), in draws. An exact posterior has no chains.
    source: str


def content_of(posterior: Posterior, positions: Positions | None) -> dict[str, Any]:
    world, modes = posterior.world, posterior.modes()
    depth = 1 if posterior.upper is None else 1 + posterior.upper.shape[2]
    most = int(np.clip(_MOST_LABELS // (depth * world.num_states), _FEWEST_ROWS, _MOST_ROWS))
    is_exact = posterior.exact is not None and depth == 1
    rows = _listed(posterior, most) if is_exact else _drawn(posterior, most)
    # An exact posterior lists every partition that it draws, but for a negligible mass.
    partition = posterior._partitions.rows_of(rows.levels[:, 0])
    typical = np.array([_levels(mode.typical, depth) for mode in modes])
    edges, points = edges_of(world), points_of(modes[0].typical, positions)
    moves = moves_of(world)
    barred = [[not moves.has_edge(a, b), not moves.has_edge(b, a)] for a, b in world.edges]
    points = points - points.min(axis=0)
    return {
        "names": [shortened(name, _LONGEST_NAME) for name in world.names],
        "isGrid": cell_points(world) is not None,
        "depth": depth,
        "chains": rows.visits.shape[1],
        "source": rows.source,
        "effectiveDraws": float(np.nan_to_num(posterior.diagnostics.min_ess)),
        "enoughDraws": MIN_ESS,
        "palette": PALETTE,
        "arrays": {
            "points": _packed(points / (points.max() or 1.0), "<f4"),
            "edges": _packed(edges),
            "barred": _packed(
                np.array(barred)
            ),  # for each end of an edge: no move leaves it that way
            "labels": _packed(rows.levels),
            "weights": _packed(rows.weights, "<f8"),
            "visits": _packed(rows.visits),
            "family": _packed(posterior._families.family[partition]),
            "distance": _packed(posterior._families.distance[partition], "<f4"),
            "typical": _packed(typical),
            "colours": _packed(np.array([cluster_colours(one, edges)[one] for one in typical[0]])),
        },
    }


def _listed(posterior: Posterior, most: int) -> _Rows:
    labels, weights = posterior.partitions()
    source = "Probabilities are exact."
    if len(weights) > most:
        head = most // 2
        rest = weights[head:].sum()
        picked, shares = thin(weights[head:], most - head)
        labels = labels[np.append(np.arange(head), head + picked)]
        weights = np.append(weights[:head], rest * shares)
        source = (
            f"The {head:,} most probable partitions are exact. An even sample stands for the "
            f"rest, whose mass is {rest:.1g}."
        )
    return _Rows(labels[:, None], weights, np.zeros((len(weights), 0), int), source)


def _drawn(posterior: Posterior, most: int) -> _Rows:
    draws = posterior.samples["cluster"]
    levels = draws[:, :, None]
    if posterior.upper is not None:
        levels = np.concatenate([levels, posterior.upper], axis=2)
    levels = levels.reshape(-1, *levels.shape[2:])
    chain, chains = chain_of_draws(draws.shape, posterior.condition)
    first, which = distinct_rows(levels.reshape(len(levels), -1))
    source = f"Probabilities are shares of {counted(len(which), 'draw')}."
    if len(first) > most:
        picked, _ = thin(np.ones(len(which)), most)
        source = f"Probabilities are shares of an even sample of {most:,} of {len(which):,} draws."
        which, chain = which[picked], chain[picked]
    used, which = np.unique(which, return_inverse=True)
    visits = np.bincount(which * chains + chain, minlength=len(used) * chains).reshape(-1, chains)
    order = np.argsort(-visits.sum(axis=1), kind="stable")
    return _Rows(
        levels[first[used[order]]], visits[order].sum(1) / len(which), visits[order], source
    )


def _levels(hierarchy: Hierarchy, depth: int) -> Array:
    """One cluster of every state pads a hierarchy that has fewer levels."""
    known = [labels_of(hierarchy, level) for level in range(hierarchy.levels - 1)]
    return np.pad(known, [(0, depth - len(known)), (0, 0)])


def _packed(values: Array, kind: str | None = None) -> list[str]:
    """The type's name, and the deflated bytes. Whole numbers take the narrowest type."""
    dtype = np.dtype(kind or np.min_scalar_type(int(values.max(initial=0)))).newbyteorder("<")
    return [dtype.name, base64.b64encode(zlib.compress(values.astype(dtype).tobytes())).decode()]
