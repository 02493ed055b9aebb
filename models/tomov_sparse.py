"""For large, sparse maps: clusters of about √N states, on which plans take little effort.

`size` is the number of states that a cluster is expected to have. Each state or cluster that the
mean plan has to search costs `thrift` nats. The plans are for the world's tasks and for random
ones. Rewards are not read.
"""

from math import inf
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import sample

from hierarchy_ppl import ModelError, World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.distributions.term import checked, positive
from hierarchy_ppl.planning.traffic import task_traffic, usual_traffic

# These are mild on purpose. With sharper borders or stricter sizes, chains freeze on a large map.
ODDS_INSIDE = 3.0  # of an edge inside a cluster, over those of an edge across
SIZE_COST, CLUSTER_COST = 0.1, 3.0  # nats
LEAST_AUTO_SIZE = 20


class PreferredSize(hd.PartitionPrior):
    """Each state pays for the squared log ratio of its cluster's size to `size`."""

    def __init__(self, num_states: int, size: Any) -> None:
        self.size = positive("size", size)
        super().__init__(num_states)

    def log_size_weight(self, size: Array) -> Array:
        return -SIZE_COST * size * jnp.log(size / self.size) ** 2

    def log_count_weight(self, num_clusters: Array) -> Array:
        return -CLUSTER_COST * num_clusters


def searching(size: Any, state_sums: Any, edge_sums: Any, *, thrift: Any) -> Any:
    """A plan searches the graph of clusters once, and a cluster each time that it enters."""
    entries = state_sums[0] - edge_sums[0]  # a stretch of a route has one more state than edges
    return -thrift * (1 + size * entries)


def traffic(world: World) -> Array:
    """For each state and then each edge, the share of the expected routes that pass there."""
    graph = world._topology
    usual = usual_traffic(graph)
    given = jax.pure_callback(  # in single precision, which JAX allows on any thread
        lambda table: task_traffic(graph, np.asarray(table)).astype(np.float32),
        jax.ShapeDtypeStruct(usual.shape, np.float32),
        world.task_table,
    )
    # However regular the tasks have been, over half of those to come are expected to be new.
    count = jnp.sum(world.task_table[:, 2])
    imagined = count + world.num_states**0.5
    return (given.astype(float) + imagined * usual) / (count + imagined)


def model(
    world: World, *, size: float | None = None, thrift: float = 3.0, levels: int | str = 2
) -> Array:
    if not world.is_observed:
        raise ModelError("This model's prior reads the graph, so it generates none; use tomov.")
    states, seen = world.num_states, world.observed("edges")
    if levels == "auto":
        levels = 2 + sum(states >= LEAST_AUTO_SIZE**depth for depth in (3, 4))
    size = states ** (1 / int(levels)) if size is None else size
    cluster = sample("cluster", PreferredSize(states, size))

    across = (len(world.edges) + 1) / (states * (states - 1) / 2 - len(world.hidden) + 2)
    p = ODDS_INSIDE * across / (ODDS_INSIDE * across + 1 - across)
    sample("edges", hd.Edges(world, cluster, p, across / p), obs=seen)
    sample("connected", hd.Connectivity(world, cluster, seen, inf), obs=True)

    thrift = checked("thrift", thrift, lambda value: 0 <= value < inf, "a number, at least 0")
    through, along = jnp.split(traffic(world), [states])
    effort = hd.ClusterFactor(world, cluster, searching, states=through, edges=along, thrift=thrift)
    sample("effort", effort, obs=True)
    return cluster
