"""Accounts without a hierarchy in which reward spreads smoothly over the graph."""

from types import MappingProxyType
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.distributions import reward_priors
from hierarchy_ppl.errors import require_number
from hierarchy_ppl.learning.theory import Theory, by_state, moves_from
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.rivals.learners import StepLearner, softmax
from hierarchy_ppl.rivals.walks import MAX_DENSE_STATES, adjacency
from hierarchy_ppl.worlds.terminal import is_passable
from hierarchy_ppl.worlds.topology import State

LEARNING_RATE = 0.1


class _RewardLearner(Theory):
    """Keeps each state's number of rewards and their sum, starting from the world's.

    Parameters in the unit of reward are by default scaled to `world.reward_span`, as ours are.
    """

    max_states = MAX_DENSE_STATES

    def reset(self) -> None:
        self._counts = np.array(self.world.reward_counts, dtype=float)
        self._sums = self._counts * np.asarray(self.world.reward_summary)[:, 0]

    def update(self, trial: Trial) -> None:
        if trial.reward is not None:
            self._counts[self.world.index(trial.end)] += 1
            self._sums[self.world.index(trial.end)] += trial.reward


class SuccessorRepresentation(_RewardLearner):
    """M = (I − γT)⁻¹ for the uniform random walk T.

    Reward estimates are (1 − γ)·M·r, which puts the values on the scale of the rewards; r is a
    state's mean reward, or `prior_mean` if it has had none. Moves go by M[neighbour, goal].
    """

    name = "successor"
    fitted = MappingProxyType({"discount": (0, 0.99), "temperature": (0, 1)})

    def setup(
        self, *, discount: float = 0.9, prior_mean: float | None = None, temperature: float = 0.0
    ) -> None:
        discount = require_number("discount", discount, 0, 0.9999)
        self._prior_mean = require_number("prior_mean", reward_priors(self.world, prior_mean)[0])
        self._temperature = require_number("temperature", temperature, 0)
        edges = nx.to_numpy_array(moves_of(self.world), self.world.nodes, weight=None)
        edges[~is_passable(self.world)] = 0
        edges += np.diag(~edges.any(axis=1))  # a state with no way on stays where it is
        walk = edges / edges.sum(axis=1, keepdims=True)
        self._occupancy = (1 - discount) * np.linalg.inv(np.eye(len(walk)) - discount * walk)

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        moves = moves_from(self.world, start, goal)
        values = self._occupancy[:, self.world.index(goal)]
        return softmax(
            {move: float(values[self.world.index(move)]) for move in moves}, self._temperature
        )

    def similarity(self, first: State, second: State) -> float:
        return _both_ways(self._occupancy, self.world.index(first), self.world.index(second))

    def reward_estimates(self) -> dict[State, float]:
        means = self._sums / np.maximum(self._counts, 1)
        rewards = np.where(self._counts > 0, means, self._prior_mean)
        return by_state(self.world, self._occupancy @ rewards)

    class StepSuccessor(StepLearner):
        """A successor representation M, uniform at first, and learned by temporal differences.

        After a step from u to v, M[u] moves towards (1 − γ)·[v] + γ·M[v]. It expects the states of
        M[u] next, and the distance between M[u] and M[v] marks a boundary.
        """

        name = "successor"
        fitted = MappingProxyType({"discount": (0, 0.99), "learning_rate": (0, 1)})

        def setup(self, *, discount: float = 0.9, learning_rate: float = LEARNING_RATE) -> None:
            self._discount = require_number("discount", discount, 0, 0.9999)
            self._learning_rate = require_number("learning_rate", learning_rate, 0, 1)
            self._ends = edges_of(self.world).T

        def boundary_score(self, first: State, second: State) -> float:
            one, other = self.world.index(first), self.world.index(second)
            gaps = self._occupancy[one] - self._occupancy[other]
            return float(gaps @ gaps) ** 0.5

        def similarity(self, first: State, second: State) -> float:
            return _both_ways(self._occupancy, self.world.index(first), self.world.index(second))

        def _scores_of_edges(self) -> NDArray[np.float64]:
            if (
                type(self).boundary_score
                is not SuccessorRepresentation.StepSuccessor.boundary_score
            ):
                return super()._scores_of_edges()
            first, second = self._occupancy[self._ends]
            return np.linalg.norm(first - second, axis=1)

        def _forget_paths(self) -> None:
            self._occupancy = np.full((self.world.num_states,) * 2, 1 / self.world.num_states)

        def _weights(self, position: int) -> NDArray[np.float64]:
            return self._occupancy[position]

        def _step(self, first: int, second: int) -> None:
            learn_step(self._occupancy, first, second, self._discount, self._learning_rate)

    in_sequences = StepSuccessor


def learn_step(
    occupancy: NDArray[np.float64], first: int, second: int, discount: Any, learning_rate: float
) -> None:
    """One temporal-difference update. Several discounts may lie along a last axis."""
    target = discount * occupancy[second]
    target[second] += 1 - discount
    occupancy[first] += learning_rate * (target - occupancy[first])


def _both_ways(occupancy: NDArray[np.float64], first: int, second: int) -> float:
    return float(occupancy[first, second] + occupancy[second, first])


class DiffusionKernel(_RewardLearner):
    """Gaussian-process regression with covariance prior_sd²·exp(−beta·L), L the graph Laplacian."""

    name = "diffusion_kernel"

    def setup(
        self,
        *,
        beta: float = 1.0,
        prior_mean: float | None = None,
        prior_sd: float | None = None,
        reward_sd: float | None = None,
    ) -> None:
        beta = require_number("beta", beta, 0, 1e6)
        mean, spread, _, noise = reward_priors(self.world, prior_mean, prior_sd, None, reward_sd)
        prior_sd = require_number("prior_sd", spread, 0, 1e100)
        self._prior_mean = require_number("prior_mean", mean)
        self._noise = require_number("reward_sd", noise, 1e-100, 1e100) ** 2
        edges = adjacency(self.world)
        values, vectors = np.linalg.eigh(np.diag(edges.sum(axis=1)) - edges)
        self._covariance = prior_sd**2 * (vectors * np.exp(-beta * values)) @ vectors.T

    def similarity(self, first: State, second: State) -> float:
        return float(self._covariance[self.world.index(first), self.world.index(second)])

    def reward_estimates(self) -> dict[State, float]:
        seen = np.flatnonzero(self._counts)
        counts = self._counts[seen]
        observed = self._covariance[np.ix_(seen, seen)] + np.diag(self._noise / counts)
        weights = np.linalg.solve(observed, self._sums[seen] / counts - self._prior_mean)
        return by_state(self.world, self._prior_mean + self._covariance[:, seen] @ weights)
