"""Who takes part in a simulated study: a posterior, the paper's algorithm, or a rival theory."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import InputError, ModelError, require_count, require_number
from hierarchy_ppl.inference.exact import enumerate_posterior, estimated_seconds
from hierarchy_ppl.inference.mcmc.chains import derive_seed, on_all_cores
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.paper import run_paper_chain
from hierarchy_ppl.inference.run import infer
from hierarchy_ppl.inference.tracing.lookup import ModelLike, load_model
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.rivals import Theory, Trial, load_theory
from hierarchy_ppl.worlds.world import World

_BATCHES = 16  # chains, or sets of exact draws, whose spread gives the Monte Carlo error
_MOST_LISTED, _DRAWS_IN_BATCH = 20_000, 4_000
_EXACT_SECONDS = 5.0


class Experience(NamedTuple):
    """What one participant has met when they are asked."""

    world: World
    trials: Sequence[Trial] = ()

    def as_world(self) -> World:
        if not self.trials:
            return self.world
        tasks = [trial[:2] for trial in self.trials if trial.goal is not None]
        rewards = [(trial.end, trial.reward) for trial in self.trials if trial.reward is not None]
        return self.world.replace(
            tasks=[*self.world.tasks, *tasks], rewards=[*self.world.rewards, *rewards]
        )


class Cohort(NamedTuple):
    """Experiences to learn from. Each gives one belief, except that a lone one may give several.

    Those several are independent repeats of whatever the learner draws: at most `repeats` of them
    if each is as costly as a participant.
    """

    experiences: Sequence[Experience]
    repeats: int
    seed: int

    @property
    def is_lone(self) -> bool:
        return len(self.experiences) == 1

    def worlds(self, *, repeated: bool = False) -> list[World]:
        worlds = [experience.as_world() for experience in self.experiences]
        return worlds * self.repeats if repeated and self.is_lone else worlds


class Belief(NamedTuple):
    """A distribution over hierarchies, and the data that led to it."""

    world: World
    levels: Array  # (hierarchies, levels, states): the clusters, then coarser partitions
    weights: Array


class Learner:
    """The base of the three learners. Each remembers the conditions that it has been through."""

    def __init__(self) -> None:
        self.remembered: dict[Any, Any] = {}

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        raise NotImplementedError


class ModelLearner(Learner):
    """Each participant holds one draw from a model's converged posterior.

    The posterior is exact where that takes a few seconds, and otherwise comes from MCMC.

    Parameters
    ----------
    model, levels, **parameters
        As for `infer`.
    flat_share
        The chance that a participant ignores the hierarchy and plans by shortest paths.
    """

    def __init__(
        self,
        model: ModelLike = "tomov",
        *,
        levels: int = 2,
        flat_share: float = 0.0,
        **parameters: Any,
    ) -> None:
        super().__init__()
        self.model, self.parameters = load_model(model).function, parameters
        self._levels = require_count("levels", levels, least=2)
        self._flat_share = require_number("flat_share", flat_share, 0, 1)

    def target(self, world: World) -> Target:
        return closed_target(self.model, world, self.parameters)

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        beliefs = []
        for number, world in enumerate(cohort.worlds()):
            seed, batches = derive_seed(cohort.seed, number), _BATCHES if cohort.is_lone else 1
            beliefs += self._exact(world, batches, seed) or self._sampled(world, batches, seed)
        return list(map(self._with_flat, beliefs)) if self._flat_share else beliefs

    def _exact(self, world: World, batches: int, seed: int) -> list[Belief]:
        if self._levels > 2:
            return []
        try:
            target = self.target(world)
            if estimated_seconds(target) > _EXACT_SECONDS:
                return []
            found = enumerate_posterior(target)
        except InputError:
            return []  # `infer` samples what it can, and refuses the rest in its own words
        if len(found.labels) <= _MOST_LISTED:
            return [Belief(world, found.labels[:, None], found.probabilities)]
        shape = (batches, _DRAWS_IN_BATCH)
        rows = np.random.default_rng(seed).choice(len(found.labels), shape, p=found.probabilities)
        return [_of_draws(world, found.labels[batch, None]) for batch in rows]

    def _sampled(self, world: World, batches: int, seed: int) -> list[Belief]:
        settings = {"method": "mcmc", "chains": max(batches, 4), **self.parameters}
        posterior = infer(world, model=self.model, levels=self._levels, seed=seed, **settings)
        if not posterior.diagnostics.converged:
            warnings.warn(posterior.diagnostics.verdict, stacklevel=2)
        levels = posterior.samples["cluster"][:, :, None]
        if posterior.upper is not None:
            levels = np.concatenate([levels, posterior.upper], axis=2)
        return [_of_draws(world, batch) for batch in levels.reshape(batches, -1, *levels.shape[2:])]

    def _with_flat(self, belief: Belief) -> Belief:
        levels = np.concatenate([belief.levels, np.zeros_like(belief.levels[:1])])
        weights = np.append((1 - self._flat_share) * belief.weights, self._flat_share)
        return Belief(belief.world, levels, weights)


class PaperLearner(ModelLearner):
    """Each participant holds the last state of the paper's sampler, started from the prior.

    The chain has correct Hastings ratios, and stops after `sweeps` whether or not it has mixed.
    """

    def __init__(
        self, model: ModelLike = "tomov", *, sweeps: int = 10_000, **parameters: Any
    ) -> None:
        super().__init__(model, **parameters)
        self._sweeps = require_count("sweeps", sweeps)
        if self._levels > 2 or self._flat_share:
            raise InputError("The paper's sampler takes neither levels nor flat_share.")

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        worlds = cohort.worlds(repeated=True)
        targets = [self.target(world) for world in worlds]

        def last_state(number: int, stop: threading.Event) -> Belief:
            seed = derive_seed(cohort.seed, number)
            drawn = run_paper_chain(targets[number], seed, self._sweeps - 1, 1, stop)
            return _of_draws(worlds[number], drawn.labels[:, None])

        return on_all_cores(last_state, len(worlds))


class TheoryLearner(Learner):
    """Each participant follows a theory: a name, class or file that `load_theory` accepts."""

    def __init__(self, theory: str | PathLike[str] | type[Theory], **parameters: Any) -> None:
        super().__init__()
        self._theory, self._parameters = theory, parameters
        self._loaded: dict[tuple[World, int], Theory] = {}

    def on(self, world: World, seed: int) -> Theory:
        """The theory on this world. Its setup is kept for as long as the world is the same."""
        if (world, seed) not in self._loaded:
            theory = load_theory(self._theory, world, seed=seed, **self._parameters)
            self._loaded = {(world, seed): theory}
        return self._loaded[world, seed]

    def trained(self, cohort: Cohort) -> Iterator[Theory]:
        """The theory after each experience in turn; each use ends the one before."""
        for world, trials in cohort.experiences:
            theory = self.on(world, cohort.seed)
            theory.reset()
            theory.learn(trials)
            yield theory

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        beliefs = []
        for theory in self.trained(cohort):
            rows, weights = map(np.asarray, theory.partitions())
            if rows.shape != (len(weights), theory.world.num_states) or not weights.sum() > 0:
                raise ModelError(f"{theory.name}.partitions must give rows and probabilities.")
            beliefs.append(Belief(theory.world, rows[:, None], weights / weights.sum()))
        return beliefs


def _of_draws(world: World, levels: Array) -> Belief:
    return Belief(world, levels, np.full(len(levels), 1 / len(levels)))
