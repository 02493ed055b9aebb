"""What a participant holds at one moment, which is all that a response may ask of them."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice, pairwise

import numpy as np

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.learning.belief import Belief, Weighed
from hierarchy_ppl.learning.partitioned import checked_partitions
from hierarchy_ppl.learning.theory import Theory, checked_scores
from hierarchy_ppl.learning.trial import Trial, Watched
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State


class Mind:
    """A theory that has learned from the trials so far. Use it before the theory learns more.

    `weighed` is its belief, if that is worked out already. `step` is what it made of the step that
    it has just watched. If it `holds_one` hierarchy, `weighed` has only that, and it answers by it.
    """

    def __init__(
        self,
        theory: Theory,
        weighed: Weighed | None = None,
        step: Watched | None = None,
        seed: int | None = None,
        holds_one: bool = False,
    ) -> None:
        self.theory, self._weighed, self.step = theory, weighed, step
        self.seed = theory.seed if seed is None else seed
        self.holds_one = holds_one
        self.moves = cache(theory._checked_moves)
        self._similarities: dict[State, dict[State, float]] = {}

    @property
    def log_mass(self) -> Array:
        return np.zeros(1) if self._weighed is None else self._weighed.log_mass

    @property
    def weighed(self) -> Weighed:
        if self._weighed is None:
            self._weighed = Weighed(Belief.of(self.theory.world, *checked_partitions(self.theory)))
        return self._weighed

    @cached_property
    def standard_scores(self) -> Array:
        """Of each state as a subgoal."""
        return standardised(np.array(list(checked_scores(self.theory).values())))

    def similarities(self, cue: State) -> dict[State, float]:
        """Standardised over the other states. The cue is as like itself as the likest of them."""
        if cue not in self._similarities:
            others = [state for state in self.theory.world.nodes if state != cue]
            given = np.array([self.theory.similarity(cue, state) for state in others], float)
            if np.isnan(given).any():
                raise ModelError(f"{self.theory.name}.similarity must return a number.")
            scores = dict(zip(others, standardised(given).tolist(), strict=True))
            self._similarities[cue] = scores | {cue: max(scores.values(), default=0.0)}
        return self._similarities[cue]


_untrained = lru_cache(maxsize=8)(Mind)


def minds_before(theory: Theory, trials: Sequence[Trial], at: Sequence[int]) -> Iterator[Mind]:
    """Before the trial at each of these ascending positions."""
    for weighed in theory.follow(trials, at):
        yield (
            _untrained(theory)
            if weighed is None and not theory.uses_paths
            else Mind(theory, weighed)
        )


def minds_after(theory: Theory, steps: Sequence[Trial], at: Sequence[int]) -> Iterator[Mind]:
    """Just after watching the first n trials, for each n in `at`, which is ascending."""
    has_belief = not theory.uses_paths and "partitions" in theory.predictions
    weighed = _untrained(theory).weighed if has_belief else None
    return (Mind(theory, weighed, step) for step in last_steps(theory, steps, at))


def last_steps(
    theory: Theory, trials: Sequence[Trial], at: Sequence[int]
) -> Iterator[Watched | None]:
    """Pause after the first n trials, for each n in `at`, with what it made of the last step."""
    theory.reset()
    watching, seen = theory._watch(trials), list[Watched]()
    for done, count in pairwise([0, *at]):
        *_, seen = [seen, *islice(watching, count - done)]
        yield seen[-1] if seen else None


def standardised(scores: Array) -> Array:
    """An infinite score counts as the most extreme finite one."""
    finite = scores[np.isfinite(scores)]
    # Scores that differ by rounding error alone carry no information.
    if not len(finite) or np.ptp(finite) <= 1e-12 * (1 + np.abs(finite).max()):
        return np.zeros(len(scores))
    scores = scores.clip(finite.min(), finite.max())
    return (scores - scores.mean()) / scores.std()
