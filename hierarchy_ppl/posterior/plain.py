"""Worlds and settings as JSON that keeps Python's types, with no pickle."""

import json
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import networkx as nx
import numpy as np

from hierarchy_ppl.errors import InputWarning
from hierarchy_ppl.worlds.features import Feature
from hierarchy_ppl.worlds.world import PAPER_REWARD_SPAN, FadedCount, World

_TAG = "__type__"
_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "bytes": bytes,
    "dict": dict,
    "array": np.array,
}
_SIMPLE = (str, int, float, type(None))


def dumps(content: Any) -> bytes:
    """A value of a type that JSON cannot rebuild, such as a user's class, becomes its text."""
    return json.dumps(_tagged(content, str), separators=(",", ":")).encode()


def loads(data: bytes) -> Any:
    return json.loads(data, object_hook=_untagged)


def describe_world(world: World) -> dict[str, Any]:
    """All of a world but its pairs. States appear once, and elsewhere by position."""
    position = world.index
    edge_attributes = [data for *_, data in world.graph.edges(data=True)]
    return {
        "states": _storable_states(world),
        "num_edges": len(world.edges),
        "graph_attributes": world.graph.graph,
        "state_attributes": [data for _, data in world.graph.nodes(data=True)],
        "edge_attributes": edge_attributes if any(edge_attributes) else None,
        "one_way": [[position(source), position(target)] for source, target in world.one_way],
        "tasks": [[position(start), position(goal), count] for start, goal, count in world.tasks],
        "rewards": [[position(state), *rest] for state, *rest in world._reward_rows()],
        "reward_span": world._fixed_span,
        "walks": [list(map(position, walk)) for walk in world.walks],
        "walked": [list(map(position, pair)) for pair in world._walked],
        "features": [list(feature) for feature in world._topology.features],
    }


def rebuild_world(described: Mapping[str, Any], pairs: Any) -> World:
    states, num_edges = described["states"], described["num_edges"]
    ends = [(states[first], states[second]) for first, second in pairs.tolist()]
    graph = nx.Graph()
    graph.graph.update(described["graph_attributes"])
    graph.add_nodes_from(zip(states, described["state_attributes"], strict=True))
    attributes = described["edge_attributes"] or [{}] * num_edges
    graph.add_edges_from((*edge, data) for edge, data in zip(ends, attributes, strict=False))
    world = World(
        graph,
        tasks=[
            (states[start], states[goal], FadedCount(count) if isinstance(count, float) else count)
            for start, goal, count in described["tasks"]
        ],
        rewards=[(states[state], *rest) for state, *rest in described["rewards"]],
        hidden=ends[num_edges:],
        walks=[[states[place] for place in walk] for walk in described.get("walks", ())],
        # Before format 3 the reward priors were the paper's, whatever the rewards.
        reward_span=described.get("reward_span", PAPER_REWARD_SPAN),
    )
    # Passing a directed graph instead would reorder the edges, which the draws follow.
    world._topology.one_way = tuple((states[a], states[b]) for a, b in described["one_way"])
    world._walked = tuple((states[a], states[b]) for a, b in described.get("walked", ()))
    world._topology.features = tuple(Feature(*row) for row in described.get("features", ()))
    return world


def _storable_states(world: World) -> list[Any]:
    foreign: list[Any] = []
    _tagged(world.nodes, foreign.append)
    if not foreign:
        return list(world.nodes)
    warnings.warn(
        f"States of type {type(foreign[0]).__name__} cannot be stored, so the file names every "
        "state by its text. Numbers, strings and tuples of them keep their types.",
        InputWarning,
        stacklevel=5,
    )
    return list(world.names)


def _tagged(value: Any, otherwise: Callable[[Any], Any]) -> Any:
    if isinstance(value, _SIMPLE):
        return value
    if isinstance(value, list):
        return [_tagged(item, otherwise) for item in value]
    if isinstance(value, Mapping):
        if _TAG not in value and all(isinstance(key, str) for key in value):
            return {key: _tagged(item, otherwise) for key, item in value.items()}
        return {_TAG: "dict", "items": _tagged(list(map(list, value.items())), otherwise)}
    for kind in (tuple, set, frozenset, bytes):
        if isinstance(value, kind):
            return {_TAG: kind.__name__, "items": _tagged(list(value), otherwise)}
    if hasattr(value, "__array__") and np.asarray(value).dtype.kind in "biufU":
        items = np.asarray(value).tolist()
        return {_TAG: "array", "items": items} if isinstance(items, list) else items
    return otherwise(value)


def _untagged(entry: dict[str, Any]) -> Any:
    return _BUILDERS[entry[_TAG]](entry["items"]) if _TAG in entry else entry
