"""The size of each Bayesian update as a graph is revealed, and how the beliefs drift apart."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World, as_world


@dataclass(frozen=True)
class Updates:
    """Signals for each trial, counted from 1.

    Attributes
    ----------
    trials
        The edge that was shown (`source`, `target`), whether it `is_first_edge` of either state,
        and the `signal`: KL(after ‖ before) over the particles' weights, in bits.
    dissimilarity
        Trials by trials: the cosine distance between the logarithms of the particles' weights.
    """

    trials: pd.DataFrame
    dissimilarity: pd.DataFrame


def bayesian_updates(
    world: World | nx.Graph, edges: Iterable[Pair] | None = None, *, seed: int = 0, **options: Any
) -> Updates:
    """Show a graph's edges one at a time to particles that are never resampled.

    This is the paper's simulation of parietal cortex. A pair that has not been shown counts as
    absent, and the penalty is the paper's 100. For signals from a filter that tracks the
    posterior, use `ParticleFilter` itself.

    Parameters
    ----------
    world
    edges
        The order of the trials. By default, that of `world.edges`.
    seed, **options
        For `ParticleFilter`, such as `particles`, `sweeps` or a model's parameters.

    Examples
    --------
    >>> updates = bayesian_updates(nx.cycle_graph(3), [(0, 1), (1, 2), (2, 0)], particles=10)
    >>> updates.trials["is_first_edge"].tolist()
    [True, True, False]
    """
    from hierarchy_ppl.inference import ParticleFilter

    world = as_world(world)
    shown = list(world.edges if edges is None else edges)
    if not shown:
        raise InputError("There is no edge to show.")
    for edge in shown:
        if not hasattr(edge, "__len__") or len(edge) != 2 or not world.graph.has_edge(*edge):
            raise InputError(f"{edge!r} is not an edge of the graph.")
    learner = ParticleFilter(nx.empty_graph(world.nodes), resample=False, seed=seed, **options)
    for source, target in shown:
        learner.observe_pair(source, target, True)
    table = learner.table().rename(columns={"first": "source", "second": "target"})
    distances = learner.dissimilarity(logarithms=True)
    return updates_of(table[["source", "target"]], table["kl_update"], distances)


def updates_of(edges: pd.DataFrame, signals: Any, dissimilarity: pd.DataFrame) -> Updates:
    met, is_first = set[Any](), []
    for edge in edges.itertuples(index=False):
        is_first.append(not met >= set(edge))
        met |= set(edge)
    return Updates(edges.assign(is_first_edge=is_first, signal=signals), dissimilarity)
