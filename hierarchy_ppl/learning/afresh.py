"""The posterior before each trial for any model at all, from a run of `infer` for each."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from hierarchy_ppl.inference.online.revisions import world_after
from hierarchy_ppl.inference.repeated import Inference, partition_posterior
from hierarchy_ppl.learning.belief import Weighed, beliefs_of
from hierarchy_ppl.learning.trial import Trial, observations, without_route
from hierarchy_ppl.worlds.world import World

_REMEMBERED_STATES = 2_000  # posteriors kept × states, since each has thousands of draws


class AfreshFollower:
    method, has_alpha = "infer", False

    def __init__(self, world: World, inference: Inference, link_draws: int) -> None:
        self._link_draws = link_draws
        self._world, self._inference = world, inference
        # Participants share their first posterior, and a simulation asks for each one twice.
        self._after = lru_cache(_REMEMBERED_STATES // world.num_states + 1)(self._infer)

    def follow(
        self, trials: Sequence[Trial], at: Sequence[int], seed: int, retention: float
    ) -> Iterator[Weighed]:
        seen = tuple(map(without_route, trials[: at[-1]]))
        return (self._after(seen[:position], seed, retention) for position in at)

    def _infer(self, trials: tuple[Trial, ...], seed: int, retention: float) -> Weighed:
        world = world_after(self._world, observations(self._world, trials, retention))
        posterior = partition_posterior(self._inference, world, seed, 1, self._link_draws or 1)
        return Weighed(beliefs_of(posterior, 1, self._link_draws)[0])
