"""Bayesian hierarchy discovery, by any generative model, behind the interface of its rivals."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from hierarchy_ppl.errors import require_number
from hierarchy_ppl.inference.online.revisions import world_after
from hierarchy_ppl.inference.repeated import Inference, partition_posterior
from hierarchy_ppl.inference.tracing.definitions import Model, ModelLike
from hierarchy_ppl.learning.belief import LINK_DRAWS, Belief, Weighed, beliefs_of
from hierarchy_ppl.learning.bridge_ends import pick_shares
from hierarchy_ppl.learning.following import Follower, choose_follower
from hierarchy_ppl.learning.particles import PARTICLES, ParticleFollower
from hierarchy_ppl.learning.partitioned import Partitions, PartitionTheory
from hierarchy_ppl.learning.support import GivenAnswers, Support
from hierarchy_ppl.learning.theory import by_state, moves_from
from hierarchy_ppl.learning.trial import Trial, observations
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.worlds.terminal import passable, with_terminal_scores
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

_PICKS = 120  # Correa et al. simulate 40 participants, who pick three states each
_BRIDGE_DRAWS = 200_000  # shared among partitions by their probability
_MOST_DRAWS = 2_048


class Discovery(PartitionTheory):
    """A model's posterior, given the world and the tasks and rewards of all trials so far.

    It is computed when a prediction is asked for. The subgoal score is that of Correa et al.
    (2023), ln of the normalised (picks + 1), with expected picks in place of simulated ones.
    """

    name = "tomov"
    uses_paths = False
    fitted = MappingProxyType({"retention": (0, 1)})
    plans_moves = plans_subgoals = True
    inference: Inference

    def setup(
        self,
        *,
        model: Model | ModelLike = "tomov",
        model_parameters: Mapping[str, Any] = MappingProxyType({}),
        method: str = "auto",
        particles: int = PARTICLES,
        epsilon: float = 0.6,
        retention: float = 1.0,
        sampled_links: bool = False,
        keeps: bool = False,
        **keywords: Any,
    ) -> None:
        """`keywords` are those of `infer`. The `method` may also be one for `follow`.

        A task that was seen k trials ago counts `retention`^k times. With `sampled_links`, plans
        keep to the links that are drawn with each hierarchy, if the model draws any. `keeps` says
        that people will keep their hierarchies, which matters only in a sequence.
        """
        self._epsilon = require_number("epsilon", epsilon, 0, 1)
        self._method, self._particles = method, particles
        keywords["method"] = "auto" if method in ("particles", "afresh") else method
        self.retention = require_number("retention", retention, 0, 1)
        self.inference = Inference(model, {**model_parameters, **keywords})
        self.name = Path(self.inference.model.name).stem
        has_links = (
            sampled_links and "bridges" in self.inference.program(self.world).structure.latents
        )
        self._link_draws = LINK_DRAWS if has_links else 0

    def reset(self) -> None:
        self._trials: list[Trial] = []
        self._latest: Posterior | None = None

    def update(self, trial: Trial) -> None:
        self._trials.append(trial)
        self._latest = None

    def digest(self) -> str | None:
        return self.inference.digest(self.world)

    @cached_property
    def follower(self) -> Follower:
        return choose_follower(
            self.inference, self.world, self._method, self._particles, self._link_draws
        )

    @cached_property
    def followed_by(self) -> str:
        return self.follower.method

    @cached_property
    def has_alpha(self) -> bool:
        return self.follower.has_alpha

    def follow(self, trials: Sequence[Trial], at: Sequence[int]) -> Iterator[Weighed]:
        beliefs = self.follower.follow(trials, at, self.seed, self.retention)
        for position, weighed in zip(at, beliefs, strict=True):
            self._trials, self._latest = list(trials[:position]), None
            yield weighed
        self.reset()

    def keepable(
        self, trials: Sequence[Trial], at: Sequence[int], answers: GivenAnswers | None
    ) -> Support:
        follower = self.follower
        if answers is None or not isinstance(follower, ParticleFollower) or self._link_draws:
            return super().keepable(trials, at, answers)
        return follower.towards(answers, trials, at, self.seed, self.retention)

    def with_changes(self, **changes: Any) -> "Discovery":
        """It shares the costly work of setting up."""
        other = copy.copy(self)
        other.follower, other.seed = self.follower, changes.get("seed", self.seed)
        retention = changes.get("retention", self.retention)
        other.retention = require_number("retention", retention, 0, 1)
        vars(other).pop("_before_trials", None)
        other.reset()
        return other

    @property
    def seen(self) -> World:
        """The world with everything so far."""
        met = observations(self.world, self._trials, self.retention)
        return world_after(self.world, met) if self._trials else self.world

    @property
    def posterior(self) -> Posterior:
        """The posterior given everything so far."""
        if not self._trials:
            return self._before_trials
        if self._latest is None:
            self._latest = self._infer(self.seen)
        return self._latest

    def estimated_beliefs(
        self, seed: int, repeats: int, link_draws: int = LINK_DRAWS
    ) -> list[Belief]:
        draws = link_draws if self._link_draws else 0
        posterior = partition_posterior(self.inference, self.seen, seed, repeats, draws or 1)
        return beliefs_of(posterior, repeats, draws)

    def partitions(self) -> Partitions:
        return self.posterior.partitions()

    def hierarchy(self) -> Hierarchy:
        return self.posterior.point_estimate()

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        steps = self.posterior.first_step_probabilities(
            start, goal, sampled_links=self._link_draws > 0
        )
        return {move: steps.get(move, 0.0) for move in moves_from(self.world, start, goal)}

    def reward_estimates(self) -> dict[State, float]:
        return by_state(self.world, self.posterior.state_rewards().to_numpy())

    def subgoal_scores(self) -> dict[State, float]:
        if (live := passable(self.world)) is self.world:
            posterior = self.posterior
        else:  # a bridge is on the way to somewhere, so it cannot pass a terminal state
            posterior = partition_posterior(self.inference, passable(self.seen), self.seed)
        self.caveat = "" if posterior.diagnostics.converged else posterior.diagnostics.verdict
        size, edges = live.num_states, edges_of(live)
        rng = np.random.default_rng(self.seed)
        shares = np.zeros(size)
        for row, weight in zip(*posterior.partitions(), strict=True):
            draws = min(math.ceil(weight * _BRIDGE_DRAWS), _MOST_DRAWS)
            shares += weight * pick_shares(edges, row, max(draws, 1), rng)
        picks = _PICKS * (self._epsilon * shares + (1 - self._epsilon) / size)
        scores = by_state(live, np.log((picks + 1) / (_PICKS + size)))
        return with_terminal_scores(self.world, scores)

    @cached_property
    def _before_trials(self) -> Posterior:
        return self._infer(self.world)

    def _infer(self, world: World) -> Posterior:
        return partition_posterior(self.inference, world, self.seed, 1, self._link_draws or 1)
