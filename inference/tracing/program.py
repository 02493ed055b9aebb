"""A model with its parameters, traced and compiled once for all worlds of one shape."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from hierarchy_ppl.distributions import ClusterFactor
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.forks import refuse_if_forked
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.checks import finish_target
from hierarchy_ppl.inference.tracing.choice import find_structure
from hierarchy_ppl.inference.tracing.data_use import NEEDS_VALUES, computation_digest
from hierarchy_ppl.inference.tracing.definitions import (
    BUILT_IN,
    Model,
    ModelLike,
    check_parameters,
    load_model,
)
from hierarchy_ppl.inference.tracing.reading import fixed_values, raw_shapes, read_target
from hierarchy_ppl.inference.tracing.recorder import NoFormulaError
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.tracing.terms import BoundModel
from hierarchy_ppl.inference.undefined import clusters_of, undefined_score
from hierarchy_ppl.user_files import blaming
from hierarchy_ppl.worlds.world import World


class Program:
    """Use it inside `jax.enable_x64()`."""

    def __init__(self, model: Model, world: World, parameters: Mapping[str, Any]) -> None:
        check_parameters(model, parameters)
        self.model, self.parameters, self._world = model, dict(parameters), world
        with self.refusing():
            self.structure: ModelStructure = find_structure(self.bind(world), world)
        self.is_reusable = model.function in BUILT_IN.values() or self._takes_traced_data()
        self._read = self.compile(self._read_target)
        self._derive = self.compile(self._derive_sites)

    def bind(self, world: World) -> BoundModel:
        return lambda: self.model.function(world, **self.parameters)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`jax.jit` for `function(world, ...)`. The world is a constant if it has to be."""
        if self.is_reusable:
            return jax.jit(function)
        return jax.jit(lambda _, *arguments: function(self._world, *arguments))

    def target(self, world: World, values: Mapping[str, Any] | None = None) -> Target:
        """`values` has at least the sites that JAX moves."""
        own = {name: (values or {})[name] for name in self.structure.jax_sites}
        with self.refusing():
            read = jax.tree.map(np.asarray, self._read(world, own))
            return finish_target(read, self.structure.free)

    def raw_shapes(self, world: World) -> dict[str, Any]:
        """The unconstrained shapes of the sites that JAX moves."""
        structure, shapes = self.structure, {}

        def note_shapes() -> None:
            sites = terms.run(self.bind(world), fixed_values(structure))
            shapes.update(raw_shapes(sites, structure, structure.jax_sites))

        jax.eval_shape(note_shapes)
        return shapes

    def deterministic_sites(self, world: World, draws: Mapping[str, Array]) -> dict[str, Array]:
        """The deterministic sites of draws whose shape is (chain, draw, ...)."""
        if not self.structure.deterministic:
            return {}
        latents = {name: draws[name] for name in self.structure.latents}
        return jax.tree.map(np.asarray, self._derive(world, latents))

    def describe(self, world: World) -> str:
        """Text that differs between any two densities, for all that no fixed `Target` shows."""
        structure = self.structure
        dependent_roles = [structure.roles[role] for role in structure.dependent_roles]

        def scores(values: Mapping[str, Any]) -> list[Any]:
            sites = terms.run(self.bind(world), values)
            names = (*structure.extra_factors, *structure.own_factors, *dependent_roles)
            return [terms.log_prob(sites[name]) for name in names]

        return "" if structure.is_compiled else computation_digest(scores, structure.latents)

    def refuse_undefined(self, world: World, values: Mapping[str, Any]) -> None:
        """If a factor is NaN or +∞ at these values of the latents. Nothing is compiled for it."""
        structure, sites = self.structure, terms.run(self.bind(world), values)
        clusters = clusters_of(np.asarray(sites["cluster"]["value"]))
        factors = *structure.cluster_factors, *structure.partition_factors, *structure.extra_factors
        for site in (sites[name] for name in factors if not terms.log_prob(sites[name]) < np.inf):
            if isinstance(site["fn"], ClusterFactor):
                label = np.argmin(site["fn"]._scores_by_label() < np.inf)
                clusters = [np.flatnonzero(site["fn"].cluster == label)]
            raise undefined_score(clusters, world)

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Report a failure of the model's own code as the user's to mend."""
        with blaming(self.model.path):
            try:
                yield
            except (TypeError, ValueError) as error:
                is_built_in = self.model.function in BUILT_IN.values()
                if isinstance(error, InputError) or not is_built_in:
                    raise
                given = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
                reason = str(error).partition("\n")[0]
                raise InputError(f"{self.model.name} cannot take {given}: {reason}") from error

    def _takes_traced_data(self) -> bool:
        """False for a model that loops over `world.tasks`, say, in Python."""
        try:
            jax.eval_shape(self._read_target, self._world, self._own_shapes())
        except (*NEEDS_VALUES, NoFormulaError):
            return False
        return True

    def _own_shapes(self) -> dict[str, Any]:
        return {name: self.structure.latents[name] for name in self.structure.jax_sites}

    def _read_target(self, world: World, own: Mapping[str, Any]) -> Target:
        return read_target(self.bind(world), self.structure, world, own)

    def _derive_sites(self, world: World, latents: Mapping[str, Any]) -> dict[str, Any]:
        def derive(values: Mapping[str, Any]) -> dict[str, Any]:
            sites = terms.run(self.bind(world), values)
            return {name: sites[name]["value"] for name in self.structure.deterministic}

        return jax.lax.map(lambda chain: jax.lax.map(derive, chain), latents)


def shape_of(world: World) -> tuple[Any, ...]:
    """Worlds with equal shapes share compiled code."""
    return jax.tree.structure(world), world.task_table.shape, world.has_walks


def program_for(model: Model, world: World, parameters: Mapping[str, Any]) -> Program:
    """Only built-in models are remembered: a user's may read variables that have changed."""
    refuse_if_forked()
    is_plain = all(type(value) in (int, float) for value in parameters.values())
    if model.function not in BUILT_IN.values() or not is_plain or world.num_states > 1_000:
        return Program(model, world, parameters)
    slot = _remembered(model, shape_of(world), tuple(parameters.items()))
    if not slot:
        slot.append(Program(model, world, parameters))
    return slot[0]


@lru_cache(maxsize=64)
def _remembered(model: Model, shape: tuple[Any, ...], parameters: tuple[Any, ...]) -> list[Program]:
    return []


def closed_target(model: ModelLike, world: World, parameters: Mapping[str, Any]) -> Target:
    """The whole posterior as a `Target`, for methods that move no site of a model's own."""
    with jax.enable_x64():
        program = program_for(load_model(model), world, parameters)
        require_closed(program.structure, "This method")
        return program.target(world)


def require_closed(structure: ModelStructure, subject: str) -> None:
    if not structure.is_closed:
        raise beyond(structure, subject, [*structure.own_sites, *structure.latent_structure])


def beyond(structure: ModelStructure, subject: str, sites: Sequence[str]) -> ModelError:
    """The refusal of a method that cannot treat `sites`, or else the model's other parts."""
    dependent = [structure.roles[role] for role in structure.dependent_roles]
    culprit = [*sites, *structure.extra_factors, *dependent, *structure.own_sites, "cluster"][0]
    return ModelError(
        f"{subject} needs every continuous site to integrate out, and factors on the partition "
        f"alone. The site {culprit!r} goes beyond that. The method mcmc can sample this model."
    )
