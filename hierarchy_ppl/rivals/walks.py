"""Random walks on a connected graph, given as a symmetric matrix of edge weights."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from hierarchy_ppl.solway.graphs import arcs_of
from hierarchy_ppl.worlds.world import World

Matrix = NDArray[np.float64]

MAX_DENSE_STATES = 2_000


def adjacency(world: World) -> Matrix:
    arcs = arcs_of(world)
    matrix = np.zeros((world.num_states, world.num_states))
    matrix[arcs.sources, arcs.targets] = 1.0
    return matrix


def step_entropies(weights: Matrix) -> NDArray[np.float64]:
    """The entropy of the next step from each state, in bits."""
    return entr(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)).sum(axis=1) / np.log(2)


def cost_until_hit(weights: Matrix, visit_costs: NDArray[np.float64]) -> Matrix:
    """The expected cost of the visits that a walk from s (row) pays before reaching g (column).

    One fundamental matrix serves every goal, in place of one linear system for each.
    """
    if len(weights) == 1:
        return np.zeros((1, 1))
    strengths = weights.sum(axis=1)
    stationary = strengths / strengths.sum()
    fundamental = np.linalg.inv(np.eye(len(weights)) - weights / strengths[:, None] + stationary)
    hitting_times = (np.diag(fundamental) - fundamental) / stationary
    potential = fundamental @ visit_costs
    return potential[:, None] - potential + (stationary @ visit_costs) * hitting_times


def trajectory_entropy(weights: Matrix) -> Matrix:
    """The entropy of the walk from s (row) until it first reaches g (column), in bits."""
    return cost_until_hit(weights, step_entropies(weights))
