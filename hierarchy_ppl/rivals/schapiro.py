"""The predictive network of Schapiro et al. (2013, Nat Neurosci 16: 486–492)."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import require_count, require_number
from hierarchy_ppl.rivals.learners import PathLearner, StepLearner
from hierarchy_ppl.solway.graphs import arcs_of
from hierarchy_ppl.worlds.terminal import is_passable, passable, with_terminal_scores
from hierarchy_ppl.worlds.topology import State

MAX_ARCS = 10_000
_MAX_STATES = 500
_CAVEAT = (
    "The network's sizes and rates were not checked against Schapiro et al. (2013), "
    "and the subgoal score is ours."
)


class Schapiro(PathLearner):
    """Networks learn to predict the next state, after Schapiro et al. (2013).

    A jump in the hidden code marks a boundary. An epoch shows every edge once in each direction.
    Once there are paths, it shows as many transitions, drawn from those that were seen. Results
    are means over the networks.
    """

    name = "schapiro"
    caveat = _CAVEAT
    max_states = _MAX_STATES

    def setup(
        self,
        *,
        hidden_units: int = 12,
        learning_rate: float = 0.2,
        epochs: int = 200,
        networks: int = 20,
    ) -> None:
        self._hidden_units, self._learning_rate, self._networks = _checked_settings(
            hidden_units, learning_rate, networks
        )
        self._epochs = require_count("epochs", epochs, least=0, most=100_000)
        require_count("For schapiro, the number of edges", len(self.world.edges), 0, MAX_ARCS // 2)

    def boundary_score(self, first: State, second: State) -> float:
        one, other = self._codes_of(first), self._codes_of(second)
        return float(np.linalg.norm(one - other, axis=1).mean())

    def subgoal_scores(self) -> dict[State, float]:
        scores = {
            state: max((self.boundary_score(state, other) for other in neighbours), default=0.0)
            for state, neighbours in passable(self.world).graph.adjacency()
        }
        return with_terminal_scores(self.world, scores)

    def similarity(self, first: State, second: State) -> float:
        """The correlation between two states' hidden codes."""
        pairs = zip(self._codes_of(first), self._codes_of(second), strict=True)
        return float(np.mean([np.corrcoef(one, other)[0, 1] for one, other in pairs]))

    def _forget_paths(self) -> None:
        self._seen: Counter[tuple[int, int]] = Counter()
        self._trained: NDArray[np.float64] | None = None

    def _walk(self, path: Sequence[State], goal: State) -> None:
        self._seen.update(pairwise(map(self.world.index, path)))
        self._trained = None

    def _codes_of(self, state: State) -> NDArray[np.float64]:
        position = self.world.index(state)
        if self._trained is None:
            self._trained = self._train(self._seen) if self._seen else self._trained_on_graph
        return self._trained[:, position]

    @cached_property
    def _trained_on_graph(self) -> NDArray[np.float64]:
        return self._train(Counter())

    def _train(self, seen: Counter[tuple[int, int]]) -> NDArray[np.float64]:
        """The hidden codes, with axes (network, state, unit)."""
        arcs = arcs_of(self.world)
        every_arc = np.stack([arcs.sources, arcs.targets], axis=1)[
            is_passable(self.world)[arcs.sources]
        ]
        size, units = self.world.num_states, self._hidden_units
        transitions, counts = np.array(list(seen)), np.array(list(seen.values()))
        codes = []
        for rng in np.random.default_rng(self.seed).spawn(self._networks):
            # The last row of each layer holds its biases.
            first = rng.uniform(-0.5, 0.5, (size + 1, units))
            second = rng.uniform(-0.5, 0.5, (units + 1, size))
            for _ in range(self._epochs):
                if seen:
                    epoch = rng.choice(transitions, len(every_arc), p=counts / counts.sum())
                else:
                    epoch = every_arc[rng.permutation(len(every_arc))]
                backpropagate(first, second, epoch, self._learning_rate)
            codes.append(1 / (1 + np.exp(-first[:-1] - first[-1])))
        return np.array(codes)

    class StepSchapiro(StepLearner):
        """Schapiro's networks, trained on each step as it comes, and on `replays` earlier steps."""

        name = "schapiro"
        caveat = _CAVEAT
        max_states = _MAX_STATES
        fitted = MappingProxyType({"learning_rate": (0, 1)})

        def setup(
            self,
            *,
            hidden_units: int = 12,
            learning_rate: float = 0.2,
            replays: int = 10,
            networks: int = 20,
        ) -> None:
            self._hidden_units, self._learning_rate, self._networks = _checked_settings(
                hidden_units, learning_rate, networks
            )
            self._replays = require_count("replays", replays, least=0, most=10_000)

        def boundary_score(self, first: State, second: State) -> float:
            one, other = self.world.index(first), self.world.index(second)
            gaps = self._codes[:, one] - self._codes[:, other]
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

    in_sequences = StepSchapiro


@compiled
def backpropagate(
    first: NDArray[np.float64],
    second: NDArray[np.float64],
    transitions: NDArray[np.int64],
    learning_rate: float,
) -> None:
    """Take one gradient step on the squared error for each (state, successor), in place."""
    units, size = first.shape[1], second.shape[1]
    hidden, error = np.ones(units + 1), np.empty(size)
    for row in range(len(transitions)):
        state, successor = transitions[row]
        for unit in range(units):
            hidden[unit] = 1 / (1 + np.exp(-first[state, unit] - first[size, unit]))
        error[:] = 0.0
        for unit in range(units + 1):
            for output in range(size):
                error[output] += hidden[unit] * second[unit, output]
        for output in range(size):
            active = 1 / (1 + np.exp(-error[output]))
            error[output] = learning_rate * ((output == successor) - active) * active * (1 - active)
        for unit in range(units):
            step = np.dot(second[unit], error) * hidden[unit] * (1 - hidden[unit])
            first[state, unit] += step
            first[size, unit] += step
        for unit in range(units + 1):
            for output in range(size):
                second[unit, output] += hidden[unit] * error[output]


def _checked_settings(
    hidden_units: int, learning_rate: float, networks: int
) -> tuple[int, float, int]:
    return (
        require_count("hidden_units", hidden_units, least=2, most=1_000),
        require_number("learning_rate", learning_rate, 0, 100),
        require_count("networks", networks, most=1_000),
    )
