"""Who takes part in a simulated study: a posterior, the paper's algorithm, or a rival theory."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from inspect import signature
from itertools import repeat
from typing import Any, NamedTuple, cast

import numpy as np

from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.mcmc.conditionals import complete
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.moves.target import PAPER_PENALTY
from hierarchy_ppl.inference.paper import PaperDraws, run_paper_chain
from hierarchy_ppl.inference.repeated import OWN_SITES, Inference, warn_slow
from hierarchy_ppl.inference.tracing.definitions import Model, ModelLike, load_model
from hierarchy_ppl.learning.belief import Belief, Weighed
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.rivals import Theory, Trial
from hierarchy_ppl.rivals.resolver import resolve
from hierarchy_ppl.worlds.world import PAPER_REWARD_SPAN, World

_BATCHES = 16  # chains, or sets of exact draws, whose spread gives the Monte Carlo error
_LINK_DRAWS = 50_000  # over all of a cohort, if it plans on sampled links


class Experience(NamedTuple):
    """What one participant has met when they are asked."""

    world: World
    trials: Sequence[Trial] = ()


class Assumptions(NamedTuple):
    """What a condition asks of a generative model, unless the learner or world says otherwise."""

    penalty: float | None = None
    reward_span: tuple[float, float] | None = None
    sampled_links: bool = False


_NONE = Assumptions()


class Cohort(NamedTuple):
    """Experiences to learn from. Each gives one belief, except that a lone one may give several.

    Those several are independent repeats of whatever the learner draws: at most `repeats` of them
    if each is as costly as a participant.
    """

    experiences: Sequence[Experience]
    repeats: int
    seed: int
    occasion: int = 0  # the same participants are asked on each of `occasions`, in order
    occasions: int = 1
    assumed: Assumptions = _NONE

    @property
    def is_lone(self) -> bool:
        return len(self.experiences) == 1


class TheoryLearner:
    """Each participant follows a theory: a name, class or file that `load_theory` accepts."""

    def __init__(self, theory: ModelLike | Model, **parameters: Any) -> None:
        self._record, self.parameters = resolve(theory), parameters
        self._loaded: dict[tuple[World, int, Assumptions], Theory] = {}
        self.remembered: dict[Any, Any] = {}  # the answers in conditions that it has been through
        self.remembers_runs = False  # a user may edit a condition's table or functions between two

    def on(self, world: World, seed: int, assumed: Assumptions = _NONE) -> Theory:
        """The theory on this world. Its setup is kept for as long as the world is the same."""
        if (key := (world, seed, assumed)) not in self._loaded:
            if assumed.reward_span and not world._fixed_span:
                world = world.replace(reward_span=assumed.reward_span)
            model, given = self._record.generative, self.parameters
            if model and assumed.penalty is not None and _leaves_penalty_open(model.function):
                given = {"penalty": assumed.penalty} | given
            theory = self._record.load(world, seed, given, sampled_links=assumed.sampled_links)
            self._loaded = {key: theory}
        return self._loaded[key]

    def first(self, cohort: Cohort) -> Theory:
        """The theory on the first participant's world."""
        return self.on(cohort.experiences[0].world, cohort.seed, cohort.assumed)

    def trained(self, cohort: Cohort) -> Iterator[Theory]:
        """The theory after each experience in turn; each use ends the one before."""
        for world, trials in cohort.experiences:
            theory = self.on(world, cohort.seed, cohort.assumed)
            theory.reset()
            theory.learn(trials)
            yield theory

    def minds(self, cohort: Cohort, with_beliefs: bool) -> Iterator[Mind]:
        """After each experience in turn. A generative model's may come with each of its beliefs."""
        if not with_beliefs or self.first(cohort).inference is None:
            yield from map(Mind, self.trained(cohort))
            return
        beliefs, theories = self.beliefs(cohort), self.trained(cohort)
        theories = repeat(next(theories)) if cohort.is_lone else theories
        for number, (belief, theory) in enumerate(zip(beliefs, theories, strict=False)):
            yield Mind(theory, Weighed(belief), seed=derive_seed(cohort.seed, number))

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        beliefs, batches = [], _BATCHES if cohort.is_lone else 1
        draws = min(_LINK_DRAWS // len(cohort.experiences) + 1, _BATCHES * 1_000)
        for number, theory in enumerate(self.trained(cohort)):
            if number == 1 and theory.inference and not theory.inference.is_closed(theory.seen):
                warn_slow(theory.inference, OWN_SITES, "for every draw of the schedule")
            beliefs += theory.estimated_beliefs(derive_seed(cohort.seed, number), batches, draws)
        return beliefs


def _leaves_penalty_open(model: Callable[..., object]) -> bool:
    """False if it takes no penalty, or has a finite one of its own."""
    declared = signature(model).parameters
    if "penalty" in declared:
        return bool(declared["penalty"].default == math.inf)
    return any(each.kind is each.VAR_KEYWORD for each in declared.values())


def worlds_seen(learner: TheoryLearner, cohort: Cohort) -> list[World]:
    """By each participant of a generative model. A lone one is repeated."""
    worlds = [theory.seen for theory in learner.trained(cohort)]
    return worlds * cohort.repeats if cohort.is_lone else worlds


class ModelLearner(TheoryLearner):
    """Each participant holds one draw from a model's converged posterior.

    The posterior is exact where that takes a few seconds, and otherwise comes from MCMC.

    Parameters
    ----------
    model, levels, **parameters
        As for `infer`.
    sampled_links
        Whether plans keep to the links that are drawn with a hierarchy, as in the paper's
        Algorithm 1, or use every edge, as in the authors' code. By default, as the condition says.
    flat_share
        The chance that a participant ignores the hierarchy and plans by shortest paths.
    """

    def __init__(
        self,
        model: ModelLike = "tomov",
        *,
        levels: int = 2,
        sampled_links: bool | None = None,
        flat_share: float = 0.0,
        **parameters: Any,
    ) -> None:
        found = load_model(model)
        self.model = found.function
        Inference(found, parameters)  # refuses a bad setting now
        self._levels = require_count("levels", levels, least=2)
        self._flat_share = require_number("flat_share", flat_share, 0, 1)
        if sampled_links is not None:
            parameters["sampled_links"] = sampled_links
        super().__init__(found, levels=levels, **parameters)

    def inference(self, cohort: Cohort) -> Inference:
        return cast(Discovery, self.first(cohort)).inference

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        beliefs = super().beliefs(cohort)
        return list(map(self._with_flat, beliefs)) if self._flat_share else beliefs

    def _with_flat(self, belief: Belief) -> Belief:
        levels = np.concatenate([belief.levels, np.zeros_like(belief.levels[:1])])
        weights = np.append((1 - self._flat_share) * belief.weights, self._flat_share)
        bridges = None if belief.bridges is None else np.pad(belief.bridges, [(0, 1), (0, 0)])
        return Belief.of(belief.world, levels, weights, bridges)


class PaperLearner(ModelLearner):
    """Each participant holds the last state of the paper's sampler, started from the prior.

    The chain has correct Hastings ratios, and stops after `sweeps` whether or not it has mixed.
    Each probe has a fresh chain. With `one_chain`, a participant's chain goes on from probe to
    probe, and the probes share the sweeps. Unless they are set, the penalty and the span of
    rewards are the paper's: 100, and 0 to 30.
    """

    def __init__(
        self,
        model: ModelLike = "tomov",
        *,
        sweeps: int = 10_000,
        one_chain: bool = False,
        **parameters: Any,
    ) -> None:
        super().__init__(model, **parameters)
        self._sweeps, self._has_one_chain = require_count("sweeps", sweeps), bool(one_chain)
        self._last_states: list[PaperDraws] = []
        if self._levels > 2 or self._flat_share:
            raise InputError("The paper's sampler takes neither levels nor flat_share.")

    def on(self, world: World, seed: int, assumed: Assumptions = _NONE) -> Theory:
        penalty = PAPER_PENALTY if assumed.penalty is None else assumed.penalty
        return super().on(
            world, seed, assumed._replace(penalty=penalty, reward_span=PAPER_REWARD_SPAN)
        )

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        worlds = worlds_seen(self, cohort)
        targets = list(map(self.inference(cohort).target, worlds))
        sweeps = -(-self._sweeps // (cohort.occasions if self._has_one_chain else 1))
        goes_on = self._has_one_chain and cohort.occasion > 0

        def last_state(number: int, stop: threading.Event) -> PaperDraws:
            seed = derive_seed(cohort.seed, number, *[cohort.occasion] * goes_on)
            start = self._last_states[number] if goes_on else None
            return run_paper_chain(targets[number], seed, sweeps - 1, 1, stop, start)

        self._last_states = on_all_cores(last_state, len(worlds))
        beliefs, has_links = [], cast(Discovery, self.first(cohort))._link_draws
        for number, drawn in enumerate(self._last_states):
            bridges = None
            if has_links:  # the sampler sums the bridges out, so they are drawn back
                seed = derive_seed(cohort.seed, number, cohort.occasion, 0)
                bridges = complete(targets[number], seed, drawn.labels, drawn.logits).bridges
            beliefs.append(Belief.of(worlds[number], drawn.labels, None, bridges))
        return beliefs
