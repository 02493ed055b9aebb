"""A generative model's posterior over hierarchies, on one world after another."""

import inspect
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import jax

from hierarchy_ppl.inference.exact_or_sampled import FOR_A_LEARNER, if_exact
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.run import _Job, infer
from hierarchy_ppl.inference.settings import Settings
from hierarchy_ppl.inference.tracing.data_use import DataUse, density_digest, find_data_use
from hierarchy_ppl.inference.tracing.definitions import (
    Model,
    ModelLike,
    check_parameters,
    load_model,
)
from hierarchy_ppl.inference.tracing.program import Program, require_closed
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.worlds.world import World

OWN_SITES = "has sites of its own that do not integrate out"
CHANGING = "changes as the data arrive"
_ONE_EXACT_DRAW = {"method": "exact", "chains": 1, "draws": 1}  # its summaries need no draws
_OF_INFER = {name: each.default for name, each in inspect.signature(infer).parameters.items()}


class Inference:
    """A model with keywords of `infer`. It is compiled once for all worlds on one graph."""

    def __init__(self, model: Model | ModelLike, keywords: Mapping[str, Any]) -> None:
        self.model = load_model(model)
        self.keywords = dict(keywords)
        self.parameters = {key: keywords[key] for key in keywords if key not in _OF_INFER}
        given = _OF_INFER | self.keywords
        self.settings = Settings(*(given[name] for name in Settings._fields)).checked()
        self._jobs: dict[Settings, _Job] = {}

    @classmethod
    def of(cls, model: ModelLike, parameters: Mapping[str, Any]) -> "Inference":
        """With the model's own parameters only, and none of `infer`."""
        check_parameters(found := load_model(model), parameters)
        return cls(found, parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return Inference, (self.model.path or self.model, self.keywords)

    def program(self, world: World) -> Program:
        with jax.enable_x64():
            return self._job(**_ONE_EXACT_DRAW)._program(world)

    def is_closed(self, world: World) -> bool:
        """Whether one `Target` holds the whole posterior."""
        return self.program(world).structure.is_closed

    def target(self, world: World, *, is_closed: bool = True) -> Target:
        """If `is_closed`, a model with more than the partition and densities is refused."""
        program = self.program(world)
        if is_closed:
            require_closed(program.structure, "This method")
        with jax.enable_x64():
            return program.target(world)

    def data_use(self, world: World) -> DataUse:
        program = self.program(world)
        with jax.enable_x64():
            return find_data_use(program.bind, program.structure, world)

    def digest(self, world: World) -> str | None:
        """Of the model's density for any history on this world, if one trace can show that."""
        program = self.program(world)
        with jax.enable_x64():
            return density_digest(program.bind, program.structure, world)

    def run(self, world: World, seed: int, **changes: Any) -> Posterior:
        return self._job(**changes).run(world, seed, self.keywords.get("checkpoint"))

    def _job(self, **changes: Any) -> _Job:
        settings = self.settings._replace(**changes)
        return self._jobs.setdefault(settings, _Job(self.model, self.parameters, settings))


def warn_slow(inference: Inference, obstacle: str, when: str) -> None:
    message = f"{inference.model.name} {obstacle}, so infer is run {when}. That can be slow."
    warnings.warn(message, stacklevel=2)


def partition_posterior(
    inference: Inference, world: World, seed: int, chains: int = 1, exact_draws: int = 1
) -> Posterior:
    """Exact where that is quick, and otherwise from at least `chains` chains of `infer`."""
    settings = inference.settings
    if settings.method == "auto" and settings.levels == 2 and inference.is_closed(world):
        summing = partial(inference.run, world, seed, **_ONE_EXACT_DRAW | {"draws": exact_draws})
        found = if_exact("auto", [inference.target(world)], FOR_A_LEARNER, summing)
        if found is not None:
            return found
    return inference.run(world, seed, chains=max(settings.chains, chains))
