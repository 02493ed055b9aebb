"""Which hidden pair to look at (Tomov et al.'s Exp 8)."""

from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.active import probe
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.response import Response, Row, Source
from hierarchy_ppl.worlds.world import World

_TIED_BITS = 1e-6


class Reveal(Response):
    """The pair that `probe` ranks first by this `method`. Ties are shared."""

    answer = "reveal"
    noun, reads_links, reads_posterior = "choice", False, True
    needs_tasks = reads_belief = True
    models = ("tomov", "chance")

    def __init__(self, method: str = "auto") -> None:
        self.method = method

    def options(self, world: World, trial: Row) -> list[Any]:
        if not world.hidden:
            raise InputError("The world has no hidden pairs, so there is none to reveal.")
        return list(world.hidden)

    def source(self, theory: Theory) -> Source:
        if theory.inference is None:
            raise NoPredictionError(f"{theory.name} has no uncertainty about hidden pairs.")
        return Source.THEORY

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        entropies = self.entropies(mind)
        is_best = entropies < entropies.min() + _TIED_BITS
        return is_best / is_best.sum()

    def entropies(self, mind: Mind) -> Array:
        """What is expected after seeing each hidden pair."""
        inference, world = mind.theory.inference, mind.theory.seen
        assert inference is not None
        given = {"model": inference.model, "method": self.method, **inference.parameters}
        ranking = probe(world, seed=mind.seed, **given)
        pairs = zip(ranking["source"], ranking["target"], strict=True)
        by_pair = dict(zip(pairs, ranking["expected_entropy"], strict=True))
        return np.array([by_pair[pair] for pair in world.hidden])

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        found, pair = super().read(world, row), row[self.answer]
        is_reversed = isinstance(pair, tuple) and pair[::-1] in world.hidden
        return ({}, pair[::-1]) if found and is_reversed else found
