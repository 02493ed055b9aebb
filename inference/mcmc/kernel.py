"""The NumPyro kernel: a thin adapter around `Transition`."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key, not_jax_tracer

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.mcmc.block import check_conditioned
from hierarchy_ppl.inference.mcmc.own_sites import OwnSites
from hierarchy_ppl.inference.mcmc.transition import HierarchyState, Transition
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.checks import finish_target
from hierarchy_ppl.inference.tracing.choice import find_structure
from hierarchy_ppl.inference.tracing.definitions import ModelFunction
from hierarchy_ppl.inference.tracing.reading import read_target, reference_sites
from hierarchy_ppl.inference.undefined import naming_states, refuse_undefined
from hierarchy_ppl.worlds.world import World


class HierarchyGibbs(MCMCKernel):
    """Compiled Gibbs and split–merge moves for the partition, and NUTS for a model's own sites.

    The model function alone decides the posterior. Its terms, factors and scalars are read off
    its trace, anything else is corrected for by a Metropolis test, and a model that cannot be
    sampled exactly raises `ModelError`. Pass a `World` among the arguments of `MCMC.run`.

    The kernel needs float64. It turns that on, with a warning, unless it is on already.

    Examples
    --------
    >>> import networkx as nx, numpyro
    >>> from hierarchy_ppl.models import tomov
    >>> kernel = HierarchyGibbs(tomov.model)
    >>> mcmc = numpyro.infer.MCMC(kernel, num_warmup=50, num_samples=20, progress_bar=False)
    >>> with jax.enable_x64():
    ...     mcmc.run(jax.random.key(0), World(nx.barbell_graph(4, 0)))
    ...     mcmc.get_samples()["cluster"].shape
    (20, 8)
    """

    def __init__(self, model: ModelFunction) -> None:
        if not callable(model):
            raise InputError(f"HierarchyGibbs takes a function such as tomov.model, not {model!r}.")
        self._model = model
        self._run: _Run | None = None

    @property
    def model(self) -> ModelFunction:
        return self._model

    @property
    def sample_field(self) -> str:
        return "z"

    @property
    def default_fields(self) -> tuple[str, ...]:
        return ("z", "diverging", "potential_energy")

    def get_diagnostics_str(self, state: HierarchyState) -> str:
        return f"{int(state.walk.labels.max()) + 1} clusters"

    def init(
        self,
        rng_key: Array,
        num_warmup: int,
        init_params: dict[str, Any] | None,
        model_args: tuple[Any, ...],
        model_kwargs: dict[str, Any],
    ) -> HierarchyState:
        """`init_params` may label `cluster` in any way. Continuous sites are unconstrained.

        Under an infinite penalty, a cluster in pieces starts as one cluster for each piece.
        """
        if not jax.enable_x64.value:
            jax.config.update("jax_enable_x64", True)
            warnings.warn(
                "HierarchyGibbs needs float64, and has turned it on for this process. "
                "To limit that, run it inside `with jax.enable_x64():`.",
                stacklevel=2,
            )
        # MCMC hands each of a run's chains the same objects.
        if self._run is None or self._run.kwargs is not model_kwargs:
            self._run = _Run(self._model, num_warmup, model_args, model_kwargs)
        start = self._run.start if is_prng_key(rng_key) else jax.vmap(self._run.start)
        state: HierarchyState = start(rng_key, init_params or {})
        return state

    def sample(
        self, state: HierarchyState, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]
    ) -> HierarchyState:
        assert self._run is not None, "call init first"
        step = partial(
            self._run.transition.step,
            model=partial(self._model, *model_args, **model_kwargs),
            world=_find_world(model_args, model_kwargs),
        )
        return step(state) if is_prng_key(state.rng_key) else jax.vmap(step)(state)

    def postprocess_fn(
        self, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]
    ) -> Callable[[dict[str, Array]], dict[str, Array]]:
        def add_deterministic(values: dict[str, Array]) -> dict[str, Array]:
            sites = terms.run(partial(self._model, *model_args, **model_kwargs), values)
            derived = {name: site["value"] for name, site in sites.items() if "fn" not in site}
            # NumPyro's summaries cannot take booleans.
            return derived | {
                name: value.astype("int8") if value.dtype == bool else value
                for name, value in values.items()
            }

        return add_deterministic

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_run": None}


class _Run:
    """What one call of `MCMC.run` shares between its chains."""

    def __init__(
        self, function: ModelFunction, num_warmup: int, args: tuple[Any, ...], kwargs: Any
    ) -> None:
        self.kwargs = kwargs
        model, world = partial(function, *args, **kwargs), _find_world(args, kwargs)
        structure = find_structure(model, world)
        self.transition = Transition(structure, num_warmup, reports_loss=True)
        self.start = jax.jit(lambda key, given: self.transition.start(key, model, world, given))

        def read() -> Any:
            own = OwnSites(structure, 0).starting_values(jax.random.key(0), model, world, {})
            labels = reference_sites(model, structure, own)["cluster"]["value"]
            return read_target(model, structure, world, own), labels

        # A callback cannot raise, so what can be is refused here, even inside `pmap`.
        if all(map(not_jax_tracer, jax.tree.leaves((args, kwargs)))):
            target, labels = jax.tree.map(np.asarray, jax.jit(read).lower().compile()())
            target = finish_target(target, structure.free)
            check_conditioned(structure, target, labels)
            if "cluster" in structure.latents:
                with naming_states(world):
                    refuse_undefined(target, np.arange(world.num_states)[None])


def _find_world(args: tuple[Any, ...], kwargs: dict[str, Any]) -> World:
    for argument in (*args, *kwargs.values()):
        if isinstance(argument, World):
            return argument
    raise ModelError("Pass a World to the model, as in mcmc.run(key, hp.World(graph)).")
