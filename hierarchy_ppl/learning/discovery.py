"""Bayesian hierarchy discovery, behind the same interface as its rivals."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

import hierarchy_ppl
from hierarchy_ppl.errors import require_number
from hierarchy_ppl.learning.partitioned import MAX_REMEMBERED_STATES, Partitions, PartitionTheory
from hierarchy_ppl.learning.plans import pick_shares
from hierarchy_ppl.learning.theory import by_state, moves_from
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.worlds.topology import Pair, State

if TYPE_CHECKING:
    from hierarchy_ppl.posterior import Posterior

_PICKS = 120  # Correa et al. simulate 40 participants, who pick three states each
_BRIDGE_DRAWS = 200_000  # shared among partitions by their probability
_MOST_DRAWS = 2_048


class Discovery(PartitionTheory):
    """The posterior of `infer`, given the world and the tasks and rewards of all trials so far.

    It is computed when a prediction is asked for. The subgoal score is that of Correa et al.
    (2023), ln of the normalised (picks + 1), with expected picks in place of simulated ones.
    """

    name = "tomov"

    def setup(self, *, epsilon: float = 0.6, **settings: Any) -> None:
        self._epsilon = require_number("epsilon", epsilon, 0, 1)
        self._settings = settings

    def reset(self) -> None:
        self._tasks: list[Pair] = []
        self._rewards: list[tuple[State, float]] = []
        self._latest: Posterior | None = None

    def update(self, trial: Trial) -> None:
        if trial.goal is not None:
            self._tasks.append((trial.start, trial.goal))
        if trial.reward is not None:
            self._rewards.append((trial.end, trial.reward))
        self._latest = None

    @property
    def posterior(self) -> Posterior:
        """The posterior given everything so far."""
        if not self._tasks and not self._rewards:
            return self._before_trials
        if self._latest is None:
            world = self.world.replace(
                tasks=[*self.world.tasks, *self._tasks],
                rewards=[*self.world.rewards, *self._rewards],
            )
            self._latest = hierarchy_ppl.infer(world, seed=self.seed, **self._settings)
        return self._latest

    def partitions(self) -> Partitions:
        return self.posterior.partitions()

    def hierarchy(self) -> Hierarchy:
        return self.posterior.point_estimate()

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        # A few partitions come back trial after trial, so their plans are worth remembering.
        if self.partitions()[0].size <= MAX_REMEMBERED_STATES and self.posterior.upper is None:
            return super().next_move_probabilities(start, goal)
        steps = self.posterior.first_step_probabilities(start, goal)
        return {move: steps.get(move, 0.0) for move in moves_from(self.world, start, goal)}

    def reward_estimates(self) -> dict[State, float]:
        return by_state(self.world, self.posterior.state_rewards().to_numpy())

    def subgoal_scores(self) -> dict[State, float]:
        diagnostics = self.posterior.diagnostics
        self.caveat = "" if diagnostics.converged else diagnostics.verdict
        size = self.world.num_states
        edges = np.asarray(self.world.pairs[: len(self.world.edges)])
        rng = np.random.default_rng(self.seed)
        shares = np.zeros(size)
        for row, weight in zip(*self._weighted_rows(), strict=True):
            draws = min(math.ceil(weight * _BRIDGE_DRAWS), _MOST_DRAWS)
            shares += weight * pick_shares(edges, row, max(draws, 1), rng)
        picks = _PICKS * (self._epsilon * shares + (1 - self._epsilon) / size)
        return by_state(self.world, np.log((picks + 1) / (_PICKS + size)))

    @cached_property
    def _before_trials(self) -> Posterior:
        return hierarchy_ppl.infer(self.world, seed=self.seed, **self._settings)
