"""The collapsed posterior, as plain numbers that were read off a model's trace."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]

DENSITIES = ("p", "q", "p_high", "p_task")
P, Q, P_HIGH, P_TASK = range(4)
NO_LINKS, RANDOM_LINKS, ADJACENT_LINKS = range(3)
IMPOSSIBLE = -1e8  # a log prior weight this low stands for −∞


class Target(NamedTuple):
    """A posterior over the partition and densities, with links, bridges, theta and mu summed out.

    A term that the model lacks has neutral numbers here.
    """

    pairs: Array  # (pairs, 2): the edges, then the hidden pairs
    num_edges: int
    tasks: Array  # (rows, 3): start, goal, count
    size_weights: Array  # (states + 1,): log prior factor of a cluster, by its size
    count_weights: Array  # (states + 1,): log prior factor, by the number of clusters
    densities: Array  # (4,) in the order of DENSITIES: the values of those that are held
    priors: Array  # (4, 2): Beta parameters of the densities that move; zeros for the rest
    has_edges: bool
    link_rule: int
    penalty: float
    reward_means: Array  # (states,)
    reward_precisions: Array  # (states,): of each mean about its cluster's theta
    theta_mean: float
    theta_sd: float
    mu_sd: float
    log_constant: float  # the rest of the log joint density, Beta normalisers apart
