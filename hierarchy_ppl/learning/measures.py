"""How far each task moves a participant's belief, and how much planning it takes."""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from math import log, log2, nan
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.online.filter import ParticleFilter
from hierarchy_ppl.inference.online.history import Observation
from hierarchy_ppl.inference.online.revisions import ModelReader
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning.exact import ExactFollower
from hierarchy_ppl.learning.theory import Partitions, Theory, checked_partitions
from hierarchy_ppl.learning.trial import CarriedTrial, Trial, observations
from hierarchy_ppl.planning import first_step, plan
from hierarchy_ppl.planning.batch import kept_hierarchy
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import PAPER_REWARD_SPAN

OF_TASKS = ("surprise", "entropy", "update", "boundary", "planning_cost", "boundaries_ahead")
_LEAST_PLANS = 128  # for each trial, spread over the partitions by their probability
_MOST_ON_ONE = 16  # different plans on one partition, which average over its ties
_REMEMBERED_PLANS = 500_000


class _Change(NamedTuple):
    """In bits."""

    surprise: float
    entropy: float
    update: float


class TaskMeasurer:
    """`alpha` is for a generative model that has left it open, and None keeps its default."""

    def __init__(self, theory: Theory, alpha: float | None, particles: int) -> None:
        if "partitions" not in theory.predictions:
            raise InputError(f"{theory.name} has no partitions, so it gives tasks no regressors.")
        self._theory, self._world, self._particles = theory, theory.world, particles
        self._work = lru_cache(_REMEMBERED_PLANS)(self._plan)
        self._exact, self._num_plans = None, _LEAST_PLANS
        if theory.inference is not None:
            keywords = theory.inference.keywords | ({} if alpha is None else {"alpha": alpha})
            self._inference = Inference(theory.inference.model, keywords)
            roles = self._inference.program(self._world).structure.roles
            # A reward's density is per thirtieth of the span, so that its surprise has no unit.
            unit = np.ptp(self._world.reward_span) / np.ptp(PAPER_REWARD_SPAN)
            self._bits_of_unit = log2(unit) * ("rewards" in roles)
            if "groups" in roles or self._inference.settings.levels != 2:
                raise InputError("Regressors are for hierarchies of two levels.")
            if theory.followed_by == "exact":
                reader = ModelReader(self._inference, self._world)
                self._exact = ExactFollower(reader, reader.start, has_alpha=False)
            else:
                self._num_plans = max(particles, _LEAST_PLANS)

    def measure(self, trials: Sequence[Trial], seed: int) -> Array:
        """(trials, `OF_TASKS`), for one participant."""
        table = np.full((len(trials), len(OF_TASKS)), nan)
        for row, trial, (before, change) in zip(
            table, trials, self._follow(trials, seed), strict=True
        ):
            row[:3] = change
            if trial.goal is not None and not isinstance(trial, CarriedTrial):
                row[3:] = self._ahead(*before, trial.start, trial.goal)
        return table

    def _follow(self, trials: Sequence[Trial], seed: int) -> Iterator[tuple[Partitions, _Change]]:
        """The partitions before each trial, and what it changes."""
        theory = self._theory
        if theory.inference is None:
            theory.reset()
            for trial in trials:
                before = checked_partitions(theory)
                theory.learn([trial])
                yield before, _Change(nan, nan, nan)
            return
        by_trial = [list(observations(self._world, [trial], theory.retention)) for trial in trials]
        met = [seen for own in by_trial for seen in own]
        steps = self._by_particles(met, seed) if self._exact is None else _exactly(self._exact, met)
        for own in by_trial:
            parts = zip(own, islice(steps, len(own)), strict=True)
            news = [part for seen, part in parts if seen.kind != "forgetting"]
            if not news:  # a trial with no goal and no reward
                yield (np.zeros((0, 0), int), np.zeros(0)), _Change(nan, nan, nan)
                continue
            surprises, entropies, updates = zip(*(change for _, change in news), strict=True)
            units = sum(seen.kind == "reward" for seen in own) * self._bits_of_unit
            yield news[0][0], _Change(sum(surprises) - units, entropies[-1], sum(updates))

    def _by_particles(
        self, met: Sequence[Observation], seed: int
    ) -> Iterator[tuple[Partitions, _Change]]:
        given: dict[str, Any] = {"model": self._inference.model, "particles": self._particles}
        learner, befores = (
            ParticleFilter(self._world, seed=seed, **given | self._inference.parameters),
            [],
        )
        for seen in met:
            befores.append(learner.partitions())
            learner._observe(seen)
        changes = learner.table()[["surprise", "entropy", "kl_update"]].to_numpy()
        return zip(befores, map(_Change._make, changes), strict=True)

    def _ahead(self, labels: Array, weights: Array, start: State, goal: State) -> list[float]:
        is_apart = labels[:, self._world.index(start)] != labels[:, self._world.index(goal)]
        count = self._num_plans
        picked = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
        repeats = (np.arange(count) - np.searchsorted(picked, picked)) % _MOST_ON_ONE
        rows = labels[picked].astype(np.int32)
        work = [
            self._work(row.tobytes(), start, goal, repeat)
            for row, repeat in zip(rows, repeats.tolist(), strict=True)
        ]
        return [weights @ is_apart, *(sum(each) / count for each in zip(*work, strict=True))]

    def _plan(self, key: bytes, start: State, goal: State, repeat: int) -> tuple[int, int]:
        labels, index = np.frombuffer(key, np.int32), self._world.index
        hierarchy = kept_hierarchy(self._world, key)
        # The seed depends on nothing else, so that no result depends on who was followed first.
        rng = np.random.default_rng(zlib.crc32(key, repeat))
        clusters = labels[list(map(index, plan(hierarchy, start, goal, seed=rng).path))].tolist()
        crossings = sum(here != there for here, there in pairwise(clusters))
        return first_step(hierarchy, start, goal, seed=rng).expanded, crossings


def _exactly(
    follower: ExactFollower, met: Sequence[Observation]
) -> Iterator[tuple[Partitions, _Change]]:
    for labels, *log_joints in follower.revisions(met):
        peaks = [each.max() for each in log_joints]
        totals = [
            p + log(np.exp(each - p).sum()) for each, p in zip(log_joints, peaks, strict=True)
        ]
        before, after = (np.maximum(e - t, -600.0) for e, t in zip(log_joints, totals, strict=True))
        nats = totals[0] - totals[1], -np.exp(after) @ after, np.exp(after) @ (after - before)
        yield (labels, np.exp(before)), _Change(*(each / log(2) for each in nats))
