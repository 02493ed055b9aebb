"""What the page knows of its worlds and posteriors. content.js reads it."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl import limits
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.explorer.rows import Rows, rows_of
from hierarchy_ppl.planning import Hierarchy, moves_of
from hierarchy_ppl.plots.colours import cluster_colours
from hierarchy_ppl.plots.layouts import Positions, cell_points, points_of
from hierarchy_ppl.plots.style import PALETTE
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.diagnostics import MIN_ESS
from hierarchy_ppl.posterior.display import facts
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.modes import Families, find_families
from hierarchy_ppl.posterior.partitions import Array, Partitions
from hierarchy_ppl.words import shortened

_LONGEST_NAME, _LONGEST_TITLE = 120, 80
_CANDIDATES_AMONG_MANY = 40  # for the centres of modes: the usual number takes long for hundreds
Plain = dict[str, Any]


class _Level(NamedTuple):
    partitions: Partitions
    families: Families
    of_row: Array


def content_of(
    posteriors: Mapping[Any, Posterior], notes: Mapping[Any, str], positions: Positions | None
) -> Plain:
    """Posteriors on equal graphs share a map, whose layout and colours follow the first of them."""
    worlds: list[Plain] = []
    known: dict[object, tuple[int, Array]] = {}
    runs = []
    for label, posterior in posteriors.items():
        if not isinstance(posterior, Posterior):
            raise InputError(f"{label!r} has a {type(posterior).__name__}, and not a Posterior.")
        world = posterior.world
        limits.EXPLORER.check(world.num_states)
        rows = rows_of(posterior, len(posteriors))
        depth = rows.levels.shape[1]
        levels = [_level_of(posterior, rows, level, len(posteriors)) for level in range(depth)]
        name = shortened(str(world.graph.name), _LONGEST_TITLE)
        places = str(list(world.graph.nodes(data="pos"))) if len(posteriors) > 1 else ""
        key = name, places, world.edges, world.one_way
        if key not in known:
            typical = levels[0].families.typical[0]
            known[key] = len(worlds), typical
            worlds.append({"name": name, **_map_of(Hierarchy(world, typical), positions)})
        number, like = known[key]
        runs.append(
            {
                "label": shortened(str(label), _LONGEST_TITLE),
                "note": str(notes.get(label, "")),
                "world": number,
                **_run_of(posterior, rows),
                "levels": [_plain_level(level, edges_of(world), like) for level in levels],
            }
        )
    return {"worlds": worlds, "runs": runs, "palette": PALETTE, "enoughDraws": MIN_ESS}


def _map_of(typical: Hierarchy, positions: Positions | None) -> Plain:
    world, points = typical.world, points_of(typical, positions)
    points = points - points.min(axis=0)
    moves = moves_of(world)
    barred = [[not moves.has_edge(a, b), not moves.has_edge(b, a)] for a, b in world.edges]
    names = [shortened(name, _LONGEST_NAME) for name in world.names]
    is_text = isinstance(world.nodes[0], str)
    return {
        "names": names,
        "isText": is_text,
        # How a state is typed in a command and in Python, where the name on the page will not do.
        "typed": {
            place: [world.names[place], repr(state)]
            for place, (state, name) in enumerate(zip(world.nodes, names, strict=True))
            if (state if is_text else repr(state)) != name
        },
        "isGrid": cell_points(world) is not None,
        "points": _packed(points / (points.max() or 1.0), "<f4"),
        "edges": _packed(edges_of(world)),
        "barred": _packed(np.array(barred)),  # for each end of an edge: no move leaves it that way
    }


def _run_of(posterior: Posterior, rows: Rows) -> Plain:
    diagnostics = posterior.diagnostics
    return {
        "verdict": f"{diagnostics.verdict} {rows.shortfall}".strip(),
        "isConverged": bool(diagnostics.converged),
        "effectiveDraws": float(np.nan_to_num(diagnostics.min_ess)),
        "facts": list(facts(posterior).items()),
        "modelFile": posterior.model if posterior.model.lower().endswith(".py") else None,
        "drawsPerChain": posterior.samples["cluster"][..., 0].size // rows.visits.shape[1],
        "isExact": rows.is_exact,
        "hasChains": posterior.exact is None,
        "leftOut": posterior.left_out or 0.0,
        "chains": rows.visits.shape[1],
        "visits": _packed(rows.visits),
        "weights": _packed(rows.weights, "<f8"),
    }


def _level_of(posterior: Posterior, rows: Rows, level: int, among: int) -> _Level:
    """The distinct partitions of one level, and their modes."""
    labels = rows.levels[:, level]
    partitions = Partitions.merged([labels], [rows.weights])
    if among > 1:
        families = find_families(partitions, _CANDIDATES_AMONG_MANY)
    elif level:
        families = find_families(partitions)
    else:  # the report's modes. An exact posterior lists all that it draws, but for a tiny mass.
        typical, family, distance = posterior._families
        places = posterior._partitions.rows_of(partitions.labels)
        families = Families(typical, family[places], distance[places])
    return _Level(partitions, families, partitions.rows_of(labels))


def _plain_level(level: _Level, edges: Array, like: Array) -> Plain:
    typical, family, distance = level.families
    return {
        "labels": _packed(level.partitions.labels),
        "ofRow": _packed(level.of_row),
        "family": _packed(family),
        "distance": _packed(np.ceil(255 * distance), "u1"),
        "typical": _packed(typical),
        "colours": _packed(cluster_colours(typical[0], edges, like)[typical[0]]),
    }


def _packed(values: Array, kind: str | None = None) -> dict[str, str]:
    """The type's name, and the deflated bytes. Whole numbers take the narrowest type."""
    dtype = np.dtype(kind or np.min_scalar_type(int(values.max(initial=0)))).newbyteorder("<")
    packed = base64.b64encode(zlib.compress(values.astype(dtype).tobytes())).decode()
    return {"type": dtype.name, "packed": packed}
