"""Accounts without a hierarchy that learn from the moves a participant has made."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import require_count, require_number
from hierarchy_ppl.learning.theory import Theory, by_state, in_proportion, moves_from
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.planning import Hierarchy, plan
from hierarchy_ppl.rivals.walks import MAX_DENSE_STATES
from hierarchy_ppl.worlds.topology import Pair, State

MAX_WALKED_TASKS = 100_000
_LEAST_WEIGHT = 1e-12  # so that no state is ruled out by rounding


class PathLearner(Theory):
    """A theory that needs paths. A task that comes without one is walked by a shortest route.

    The world's own tasks are walked first, in a random order.
    """

    def reset(self) -> None:
        self._rng = np.random.default_rng(self.seed)
        self._flat = Hierarchy.flat(self.world)
        self._forget_paths()
        tasks = self.world.tasks
        counts = [count for _, _, count in tasks]
        require_count(f"The number of tasks for {self.name}", sum(counts), 0, MAX_WALKED_TASKS)
        for task in self._rng.permutation(np.repeat(np.arange(len(tasks)), counts)):
            self.update(Trial(*tasks[task][:2]))

    def update(self, trial: Trial) -> None:
        path = trial.path
        if not path and trial.goal is not None:
            seed = int(self._rng.integers(1 << 32))
            path = plan(self._flat, trial.start, trial.goal, seed=seed).path
        self._walk(path, trial.end if trial.goal is None else trial.goal)

    def _forget_paths(self) -> None:
        raise NotImplementedError

    def _walk(self, path: Sequence[State], goal: State) -> None:
        raise NotImplementedError


class StepLearner(PathLearner):
    """In a sequence it knows only the states, and expects each in proportion to `_weights`."""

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


class QLearning(PathLearner):
    """Model-free values of (state, move), with a reward of 1 for ending a trial at its goal.

    The values do not depend on the goal: they are habits.
    """

    name = "q_learning"
    fitted = MappingProxyType({"learning_rate": (0, 1), "discount": (0, 1), "temperature": (0, 1)})

    def setup(
        self, *, learning_rate: float = 0.1, discount: float = 0.9, temperature: float = 0.0
    ) -> None:
        self._learning_rate = require_number("learning_rate", learning_rate, 0, 1)
        self._discount = require_number("discount", discount, 0, 1)
        self._temperature = require_number("temperature", temperature, 0)

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        moves = moves_from(self.world, start, goal)
        return softmax({move: self.value(start, move) for move in moves}, self._temperature)

    def value(self, state: State, move: State) -> float:
        return self._values.get(state, {}).get(move, 0.0)

    def _forget_paths(self) -> None:
        self._values: dict[State, dict[State, float]] = {}

    def _walk(self, path: Sequence[State], goal: State) -> None:
        for step, (state, move) in enumerate(pairwise(path), start=2):
            target = 1.0
            if move != goal or step < len(path):
                target = self._discount * max(self._values.get(move, {}).values(), default=0.0)
            values = self._values.setdefault(state, {})
            old = values.get(move, 0.0)
            values[move] = old + self._learning_rate * (target - old)


class Association(PathLearner):
    """Each edge has a two-way weight, 1 at first, that grows with use. Moves follow the weights."""

    name = "association"
    fitted = MappingProxyType({"learning_rate": (0, 10)})

    def setup(self, *, learning_rate: float = 1.0) -> None:
        self._learning_rate = require_number("learning_rate", learning_rate, 0, 1e6)

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        moves = moves_from(self.world, start, goal)
        return in_proportion(
            {move: 1 + self._learning_rate * self._uses[start, move] for move in moves}
        )

    def _forget_paths(self) -> None:
        self._uses: Counter[Pair] = Counter()

    def _walk(self, path: Sequence[State], goal: State) -> None:
        for state, move in pairwise(path):
            self._uses[state, move] += 1
            self._uses[move, state] += 1

    class StepAssociation(StepLearner):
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

    in_sequences = StepAssociation


def softmax(values: dict[State, float], temperature: float) -> dict[State, float]:
    """Choice probabilities; at temperature 0, uniform over the best moves."""
    best = max(values.values(), default=0.0)
    if temperature == 0:
        return in_proportion({move: math.isclose(value, best) for move, value in values.items()})
    return in_proportion(
        {move: math.exp((value - best) / temperature) for move, value in values.items()}
    )
