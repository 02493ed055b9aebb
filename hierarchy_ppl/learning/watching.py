"""Hierarchy discovery, by any generative model, in someone who watches a sequence."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, cast

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.online.filter import ParticleFilter
from hierarchy_ppl.inference.online.revisions import ModelReader
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning.belief import Weighed
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.mind import last_steps
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.partitioned import Partitions, PartitionTheory
from hierarchy_ppl.learning.support import GivenAnswers, Support
from hierarchy_ppl.learning.trial import Trial, Watched, observations, steps_of
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World


class WatchingDiscovery(PartitionTheory):
    """A model with the term `Walks` starts from the states alone, and learns the graph by a filter.

    Any other model is given the graph, and keeps the posterior that it has before the first step.
    """

    inference: Inference

    def setup(
        self,
        *,
        method: str = "auto",
        particles: int = PARTICLES,
        keeps: bool = False,
        **keywords: Any,
    ) -> None:
        """The arguments are those of `Discovery`."""
        self._informed = Discovery(
            self.world, seed=self.seed, method=method, particles=particles, **keywords
        )
        self.name, self.inference = self._informed.name, self._informed.inference
        self._particles, self._learns = particles, ModelReader(self.inference, self.world).has_walks
        if self._informed.retention != 1 or (self._learns and self.inference.settings.levels != 2):
            raise InputError(f"In a sequence, {self.name} takes neither retention nor levels.")
        if self._learns and method not in ("auto", "particles"):
            raise InputError(f"{self.name} follows a sequence by particles, not by {method}.")
        self.followed_by, self.uses_paths = "particles", self._learns
        self._keeps = keeps and not self._learns
        if self._keeps:
            self.followed_by, self.has_alpha = self._informed.followed_by, self._informed.has_alpha
        elif not self._learns:
            self.followed_by = "infer" if self._informed.posterior.exact is None else "exact"

    def digest(self) -> str | None:
        return self.inference.digest(self._blank if self._learns else self.world)

    def reset(self) -> None:
        self._belief: Partitions | None = None

    def partitions(self) -> Partitions:
        """While a learner of the graph watches, those after the trial that it last yielded."""
        return self._partitions if self._belief is None else self._belief

    def follow(self, trials: Sequence[Trial], at: Sequence[int]) -> Iterator[Weighed | None]:
        if self._keeps:
            return repeat(next(self._informed.follow((), [0])), len(at))
        return (None for _ in (last_steps(self, trials, at) if self._learns else at))

    def keepable(
        self, trials: Sequence[Trial], at: Sequence[int], answers: GivenAnswers | None
    ) -> Support:
        if not self._keeps:
            return super().keepable(trials, at, answers)
        found = self._informed.keepable((), [0], answers)
        return found._replace(which=np.zeros(len(at), int))

    def with_changes(self, **changes: Any) -> "WatchingDiscovery":
        """A new seed shares the costly work of setting up, where the model is given the graph."""
        if not self._keeps or changes.keys() != {"seed"}:
            return cast(WatchingDiscovery, super().with_changes(**changes))
        other = copy.copy(self)
        other._informed = self._informed.with_changes(**changes)
        return other

    def _watch(self, trials: Sequence[Trial]) -> Iterator[list[Watched]]:
        if not self._learns:
            yield from super()._watch(trials)
            return
        learner = copy.deepcopy(self._untrained_filter)
        beliefs = learner._keep_beliefs()
        path: list[State] = []  # the filter is much faster on a whole walk than on its steps

        def end_walk() -> None:
            if path:
                learner.observe_walk(path)
                path.clear()

        for trial in trials:
            for first, second in steps_of(trial):
                if path[-1:] != [first]:
                    end_walk()
                    path.append(first)
                path.append(second)
            for seen in observations(self._blank, [trial], 1.0):
                end_walk()
                learner._observe(seen)
        end_walk()
        table = learner.table().query("kind == 'step'")
        columns = 2 ** -table["surprise"], table["boundary_after"], table["entropy"]
        steps, done = map(Watched, *columns, table["kl_update"]), 0
        for trial in trials:
            seen_steps = [next(steps) for _ in steps_of(trial)]
            done += len(seen_steps) + len(list(observations(self._blank, [trial], 1.0)))
            self._belief = beliefs[done]
            yield seen_steps

    @cached_property
    def _partitions(self) -> Partitions:
        return (self._untrained_filter if self._learns else self._informed).partitions()

    @cached_property
    def _blank(self) -> World:
        """The world with all its own data, and with every pair hidden that was not walked."""
        world = self.world
        own = {"tasks": world.tasks, "rewards": world._reward_rows(), "features": world.features}
        return World.from_walks(world.walks, world.nodes).replace(
            **own, reward_span=world.reward_span
        )

    @cached_property
    def _untrained_filter(self) -> ParticleFilter:
        given: dict[str, Any] = {"model": self.inference.model, "particles": self._particles}
        return ParticleFilter(self._blank, seed=self.seed, **given | self.inference.parameters)
