"""The collapsed posterior, as plain numbers that were read off a model's trace."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_cdt

from hierarchy_ppl.inference.moves.formula import Formula

Array = NDArray[Any]

DENSITIES = ("p", "q", "p_high", "p_task")
P, Q, P_HIGH, P_TASK = range(4)
UPPER_DENSITIES = ("q_2", "p_top")  # of a nested model, in which p_2 has the place of p_high
Q_2, P_TOP = range(4, 6)
NO_LINKS, RANDOM_LINKS, ADJACENT_LINKS = range(3)
IMPOSSIBLE = -1e8  # a log prior weight this low stands for −∞
UNDEFINED = -IMPOSSIBLE / 9  # a model's own score, in place of NaN: see inference/undefined.py
# This stands for an infinite penalty, which would give NaN when no pair is broken.
FORBIDDING = 1e30
PAPER_PENALTY = 100.0


class Nesting(NamedTuple):
    """The prior of a level above the clusters. Its arrays are empty if there is none."""

    alpha_2: float = 1.0
    penalty_2: float = 0.0
    densities: Array = np.empty(0)  # (2,) in the order of UPPER_DENSITIES
    priors: Array = np.empty((0, 2))


class Target(NamedTuple):
    """A posterior over the partition and densities, with links, bridges, theta and mu summed out.

    A term that the model lacks has neutral numbers here. A model's own factors and scalars are in
    `formula`. Wherever the densities' `logits` go, the scalars follow them, unconstrained, and then
    any latent structure: see `Columns`.
    """

    pairs: Array  # (pairs, 2): the edges, then the hidden pairs
    num_edges: int
    tasks: Array  # (rows, 3) floats: start, goal, count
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
    formula: Formula
    state_table: Array  # (states, columns): the tables of all cluster factors, side by side
    edge_table: Array  # (edges, columns)
    # (states,): the steps that walks took from each. If it is empty, hidden pairs are summed out.
    exits: Array = np.empty(0)
    nesting: Nesting = Nesting()

    @property
    def num_states(self) -> int:
        return len(self.size_weights) - 1

    @property
    def num_scalars(self) -> int:
        return len(self.formula.ranges)

    @property
    def forbids_pieces(self) -> bool:
        return self.penalty >= FORBIDDING

    @property
    def has_latent_edges(self) -> bool:
        return len(self.exits) > 0

    @property
    def is_nested(self) -> bool:
        return len(self.nesting.densities) > 0

    @property
    def columns(self) -> "Columns":
        hidden = len(self.pairs) - self.num_edges if self.has_latent_edges else 0
        return columns_for(self.num_scalars, hidden, self.num_states * self.is_nested)

    @property
    def has_own_factors(self) -> bool:
        layout = self.formula.layout
        return layout.has_cluster_score or layout.has_partition_score


class Columns(NamedTuple):
    """What follows the four densities in a row of `logits`. Most of the slices are empty."""

    scalars: slice
    edges: slice  # 1 for each hidden pair that is an edge, and 0 for the others
    upper_densities: slice
    upper: slice  # each state's group of clusters, in order of first appearance

    @property
    def width(self) -> int:
        return int(self.upper.stop)


def columns_for(scalars: int, latent_edges: int, nested_states: int) -> Columns:
    bounds = accumulate([4, scalars, latent_edges, 2 * (nested_states > 0), nested_states])
    return Columns(*(slice(*pair) for pair in pairwise(bounds)))


def without_own_factors(target: Target) -> Target:
    layout = target.formula.layout._replace(has_cluster_score=False, has_partition_score=False)
    return target._replace(formula=target.formula._replace(layout=layout))


def as_in_paper(target: Target) -> Target:
    """The paper's procedures start from clusters in pieces, so they need a finite penalty."""
    return target._replace(penalty=PAPER_PENALTY) if target.forbids_pieces else target


def holding(target: Target, which: int, value: float) -> Target:
    """With this density held at `value`, unless the model holds it already."""
    if target.priors[which, 0] == 0:
        return target
    priors, densities = target.priors.copy(), target.densities.copy()
    priors[which], densities[which] = 0.0, value
    return target._replace(priors=priors, densities=densities)


def softened(target: Target) -> Target:
    """With a steep slope in place of a prior's −∞, down which a chain finds the allowed sizes."""

    def soften(weights: Array) -> Array:
        barred = weights[1:] <= IMPOSSIBLE
        if barred.any():
            weights = weights.copy()
            weights[1:][barred] = IMPOSSIBLE * np.abs(distance_transform_cdt(barred))[barred]
        return weights

    return target._replace(
        size_weights=soften(target.size_weights), count_weights=soften(target.count_weights)
    )
