"""The forms that three rivals take in a sequence, where the graph is learned step by step."""

from collections.abc import Sequence
from itertools import pairwise
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hierarchy_ppl.errors import require_count, require_number
from hierarchy_ppl.learning.theory import by_state
from hierarchy_ppl.rivals.learners import PathLearner
from hierarchy_ppl.rivals.schapiro import Schapiro, backpropagate
from hierarchy_ppl.rivals.walks import MAX_DENSE_STATES
from hierarchy_ppl.worlds.topology import State

_LEAST_WEIGHT = 1e-12  # so that no state is ruled out by rounding


class _StepLearner(PathLearner):
    """It knows the states, and expects any other state in proportion to `_weights`."""

    max_states = MAX_DENSE_STATES

    def next_state_probabilities(self, state: State) -> dict[State, float]:
        position = self.world.index(state)
        weights = np.maximum(self._weights(position), _LEAST_WEIGHT)
        weights[position] = 0.0
        return by_state(self.world, weights / weights.sum())

    def _walk(self, path: Sequence[State], goal: State) -> None:
        for first, second in pairwise(map(self.world.index, path)):
            self._step(first, second)

    def _weights(self, position: int) -> NDArray[np.float64]:
        raise NotImplementedError

    def _step(self, first: int, second: int) -> None:
        raise NotImplementedError


class StepAssociation(_StepLearner):
    """Each pair of states has a two-way weight, 1 at first, that grows with use.

    A weak association marks a boundary.
    """

    name = "association"
    fitted = MappingProxyType({"learning_rate": (0, 10)})

    def setup(self, *, learning_rate: float = 1.0) -> None:
        self._learning_rate = require_number("learning_rate", learning_rate, 0, 1e6)

    def boundary_score(self, first: State, second: State) -> float:
        return -float(self._strengths[self.world.index(first), self.world.index(second)])

    def _forget_paths(self) -> None:
        self._strengths = np.ones((self.world.num_states,) * 2)

    def _weights(self, position: int) -> NDArray[np.float64]:
        return self._strengths[position]

    def _step(self, first: int, second: int) -> None:
        self._strengths[[first, second], [second, first]] += self._learning_rate


class StepSuccessor(_StepLearner):
    """A successor representation M, uniform at first, and learned by temporal differences.

    After a step from u to v, M[u] moves towards (1 − γ)·[v] + γ·M[v]. It expects the states of
    M[u] next, and the distance between M[u] and M[v] marks a boundary.
    """

    name = "successor"
    fitted = MappingProxyType({"discount": (0, 0.99), "learning_rate": (0, 1)})

    def setup(self, *, discount: float = 0.9, learning_rate: float = 0.1) -> None:
        self._discount = require_number("discount", discount, 0, 0.9999)
        self._learning_rate = require_number("learning_rate", learning_rate, 0, 1)

    def boundary_score(self, first: State, second: State) -> float:
        gaps = self._occupancy[self.world.index(first)] - self._occupancy[self.world.index(second)]
        return float(gaps @ gaps) ** 0.5

    def _forget_paths(self) -> None:
        self._occupancy = np.full((self.world.num_states,) * 2, 1 / self.world.num_states)

    def _weights(self, position: int) -> NDArray[np.float64]:
        return self._occupancy[position]

    def _step(self, first: int, second: int) -> None:
        target = self._discount * self._occupancy[second]
        target[second] += 1 - self._discount
        self._occupancy[first] += self._learning_rate * (target - self._occupancy[first])


class StepSchapiro(_StepLearner):
    """Schapiro's networks, trained on each step as it comes, and on `replays` earlier steps."""

    name = "schapiro"
    caveat = Schapiro.caveat
    max_states = Schapiro.max_states
    fitted = MappingProxyType({"learning_rate": (0, 1)})

    def setup(
        self,
        *,
        hidden_units: int = 12,
        learning_rate: float = 0.2,
        replays: int = 10,
        networks: int = 20,
    ) -> None:
        self._hidden_units = require_count("hidden_units", hidden_units, least=2, most=1_000)
        self._learning_rate = require_number("learning_rate", learning_rate, 0, 100)
        self._replays = require_count("replays", replays, least=0, most=10_000)
        self._networks = require_count("networks", networks, most=1_000)

    def boundary_score(self, first: State, second: State) -> float:
        gaps = self._codes[:, self.world.index(first)] - self._codes[:, self.world.index(second)]
        return float(np.sqrt(np.sum(gaps**2, axis=1)).mean())

    def _forget_paths(self) -> None:
        size, units, count = self.world.num_states, self._hidden_units, self._networks
        self._first = self._rng.uniform(-0.5, 0.5, (count, size + 1, units))
        self._second = self._rng.uniform(-0.5, 0.5, (count, units + 1, size))
        self._seen: list[tuple[int, int]] = []
        self._encode()

    def _weights(self, position: int) -> NDArray[np.float64]:
        inputs = np.einsum("nu,nus->ns", self._codes[:, position], self._second[:, :-1])
        return expit(inputs + self._second[:, -1]).mean(axis=0)

    def _step(self, first: int, second: int) -> None:
        self._seen.append((first, second))
        rows = [-1, *self._rng.integers(len(self._seen), size=self._replays)]
        shown = np.array([self._seen[row] for row in rows])
        for layers in zip(self._first, self._second, strict=True):
            backpropagate(*layers, shown, self._learning_rate)
        self._encode()

    def _encode(self) -> None:
        self._codes = expit(self._first[:, :-1] + self._first[:, -1:])
