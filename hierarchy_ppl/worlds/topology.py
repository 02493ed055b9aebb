"""The part of a world that every participant shares: its states and the pairs between them."""

import copy
import hashlib
import io
import pickle
import warnings
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl import limits
from hierarchy_ppl.errors import InputError, InputWarning, require_count
from hierarchy_ppl.worlds.features import Feature, make_features

State = Hashable
Pair = tuple[State, State]

MAX_STATES = limits.ANY_WORLD.max_states
MAX_EDGES = 10_000_000
DEARER_ARCS = "dearer_arcs"  # a graph attribute: each arc's numbers that exceed the way back's


class Topology:
    """A simple undirected graph, its hidden pairs, its features and the directions folded away."""

    def __init__(self, graph: nx.Graph, hidden: Iterable[Pair] = ()) -> None:
        _check_graph(graph)
        self.graph, self.one_way = _simplify(graph)
        self.nodes: tuple[State, ...] = tuple(self.graph)
        self.positions = {state: position for position, state in enumerate(self.nodes)}
        self.edges: tuple[Pair, ...] = tuple(self.graph.edges)
        self.hidden = self._check_hidden(hidden)
        self.features: tuple[Feature, ...] = ()

    def with_features(self, features: Any) -> "Topology":
        """The same frozen graph, shared, with other features."""
        other = copy.copy(self)
        other.features = make_features(features, len(self.nodes), self.index)
        vars(other).pop("_fingerprint", None)
        return other

    def with_hidden(self, hidden: Iterable[Pair]) -> "Topology":
        """The same frozen graph, shared, with other hidden pairs."""
        other = copy.copy(self)
        other.hidden = self._check_hidden(hidden)
        for derived in ("pairs", "_fingerprint"):
            vars(other).pop(derived, None)
        return other

    def revealing(self, outcomes: Mapping[Pair, bool]) -> "Topology":
        """With each of these pairs known: as a two-way edge if it is True."""
        known = {frozenset(pair): is_edge for pair, is_edge in outcomes.items()}
        other = self.with_hidden(pair for pair in self.hidden if frozenset(pair) not in known)
        graph = nx.Graph(self.graph)
        graph.add_edges_from(pair for pair in outcomes if outcomes[pair])
        other.graph, other.edges = nx.freeze(graph), tuple(graph.edges)
        other.one_way = tuple(arc for arc in self.one_way if not known.get(frozenset(arc)))
        return other

    def hiding(self, edges: tuple[Pair, ...]) -> "Topology":
        """With these edges as hidden pairs."""
        other, graph = copy.copy(self), nx.Graph(self.graph)
        graph.remove_edges_from(edges)
        other.graph, other.edges = nx.freeze(graph), tuple(graph.edges)
        pairs = sorted(self.hidden + edges, key=lambda pair: tuple(map(self.index, pair)))
        return other.with_hidden(pairs)

    def index(self, state: State, role: str = "State") -> int:
        """The position of `state` in `nodes`; `role` begins the message if there is none."""
        try:
            return self.positions[state]
        except (KeyError, TypeError):
            examples = ", ".join(map(repr, self.nodes[:3]))
            raise InputError(
                f"{role} {state!r} is not in the graph. Use the graph's labels, such as {examples}."
            ) from None

    def state_index(self) -> Any:
        """The states as a pandas index."""
        import pandas as pd

        # Left to pandas, tuples would become a MultiIndex, and 1 beside 2.5 would become 1.0.
        dtype = object if len(set(map(type, self.nodes))) > 1 else None
        return pd.Index(list(self.nodes), dtype, name="state", tupleize_cols=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = tuple(map(str, self.nodes))
        for spelling in (names, tuple(map(repr, self.nodes))):
            if len(set(spelling)) == len(spelling):
                return spelling
        return tuple(f"{name} ({position})" for position, name in enumerate(names))

    @cached_property
    def pairs(self) -> NDArray[np.int32]:
        ends = (self.positions[state] for pair in self.edges + self.hidden for state in pair)
        return np.fromiter(ends, dtype=np.int32).reshape(-1, 2)

    @cached_property
    def _fingerprint(self) -> bytes:
        # Attributes count, because a model may read them and JAX reuses code for equal worlds.
        content = (self.graph.graph, list(self.graph.nodes(data=True)), self.hidden, self.one_way)
        looks = [(name, values.tobytes(), kinds) for name, values, kinds in self.features]
        edges = list(self.graph.edges(data=True))
        return hashlib.sha256(_as_bytes((content, edges, looks))).digest()

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Topology) and self._fingerprint == other._fingerprint
        )

    def __hash__(self) -> int:
        return hash((len(self.nodes), len(self.edges), len(self.hidden)))

    def _check_hidden(self, hidden: Iterable[Pair]) -> tuple[Pair, ...]:
        kept: dict[frozenset[int], Pair] = {}
        listed = 0
        for listed, pair in enumerate(hidden, start=1):
            if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise InputError(f"Hidden pair {listed} is {pair!r}; give two states.")
            ends = [self.index(state, f"Hidden pair {listed}: state") for state in pair]
            first, second = (self.nodes[end] for end in ends)
            if ends[0] == ends[1]:
                raise InputError(f"Hidden pair {listed} joins {first!r} to itself; remove it.")
            if self.graph.has_edge(first, second):
                raise InputError(
                    f"Hidden pair {listed} ({first!r}, {second!r}) is also an edge. "
                    "Remove it from one of the two."
                )
            kept.setdefault(frozenset(ends), (first, second))
        _warn(listed - len(kept), "Merged {} repeated hidden pair{}.")
        return tuple(kept.values())


def _as_bytes(content: object) -> bytes:
    """Pickled where possible, since `repr` leaves out the middle of a large array or table."""
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.fast = True  # Equal content then gives equal bytes, whichever objects it shares.
    try:
        pickler.dump(content)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        return repr(content).encode()
    return stream.getvalue()


def _check_graph(graph: nx.Graph) -> None:
    if not isinstance(graph, nx.Graph):
        raise InputError(f"A world needs a networkx graph, not a {type(graph).__name__}.")
    if len(graph) == 0:
        raise InputError("The graph has no states.")
    limits.ANY_WORLD.check(len(graph))
    require_count("The number of edges", graph.number_of_edges(), least=0, most=MAX_EDGES)


def _simplify(graph: nx.Graph) -> tuple[nx.Graph, tuple[Pair, ...]]:
    """Drop loops, repeats and directions. An edge keeps the smallest of its numbers."""
    simple = nx.Graph()
    simple.graph.update(graph.graph)
    simple.add_nodes_from(graph.nodes(data=True))
    if type(graph) is nx.Graph and not nx.number_of_selfloops(graph):
        simple.add_edges_from(graph.edges(data=True))
        return nx.freeze(simple), ()
    arcs: dict[Pair, dict[str, Any]] = {}
    for source, target, attributes in graph.edges(data=True):
        if source != target:
            arcs[source, target] = _least(arcs.get((source, target), {}), attributes)
    for (source, target), attributes in arcs.items():
        back = arcs.get((target, source), {})
        simple.add_edges_from([(source, target, least := _least(back, attributes))])
        if dearer := {k: v for k, v in attributes.items() if isinstance(v, Real) and least[k] < v}:
            simple.graph.setdefault(DEARER_ARCS, {})[source, target] = dearer
    one_way = [arc for arc in arcs if graph.is_directed() and arc[::-1] not in arcs]
    loops = nx.number_of_selfloops(graph)
    _warn(loops, "Dropped {} self-loop{}.")
    _warn(graph.number_of_edges() - loops - len(arcs), "Merged {} repeated edge{}.")
    _warn(len(one_way), "Made {} one-way arc{} two-way for inference. Plans keep to the arcs.")
    return nx.freeze(simple), tuple(one_way)


def _least(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes of two edges as one: the smaller of two numbers, and otherwise the first's."""
    merged = {**second, **first}
    for key, value in second.items():
        if isinstance(value, Real) and (not isinstance(merged[key], Real) or value < merged[key]):
            merged[key] = value
    return merged


def _warn(count: int, message: str) -> None:
    if count:
        warnings.warn(message.format(count, "" if count == 1 else "s"), InputWarning, stacklevel=5)
