"""Moves of the sites that a block holds fixed: NUTS for continuous ones, Gibbs for discrete."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo

from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.checks import START_TRIES, requirements
from hierarchy_ppl.inference.tracing.reading import (
    constrain,
    fixed_values,
    raw_shapes,
    read_numbers,
    unconstrain,
)
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.tracing.terms import BoundModel, Values
from hierarchy_ppl.worlds.world import World


class OwnSites:
    def __init__(self, structure: ModelStructure, num_warmup: int) -> None:
        self._structure, self._num_warmup = structure, num_warmup

    def starting_values(
        self, key: Array, model: BoundModel, world: World, given: Values
    ) -> dict[str, Array]:
        """As in NumPyro, `given` is unconstrained. The rest are drawn in (−2, 2) until valid."""
        structure, names = self._structure, self._structure.jax_sites
        if not names:
            return {}
        fixed = fixed_values(structure)
        shapes = raw_shapes(terms.run(model, fixed), structure, names)

        def draw(key: Array, name: str) -> Array:
            if name in structure.ranges:
                least, greatest = structure.ranges[name]
                return jax.random.randint(key, shapes[name], least, greatest + 1)
            return jax.random.uniform(key, shapes[name], minval=-2, maxval=2)

        def attempt(carried: tuple[Array, Any, Any]) -> tuple[Array, Any, Any]:
            keys = jax.random.split(jax.random.fold_in(key, carried[0]), len(names))
            raw = {
                name: jnp.asarray(given[name]) if name in given else draw(own, name)
                for own, name in zip(keys, names, strict=True)
            }
            sites = constrain(model, structure, fixed, raw)[0]
            rules = requirements(read_numbers(sites, structure, world), structure.free)
            values = {name: sites[name]["value"].astype(fixed[name].dtype) for name in names}
            return carried[0] + 1, values, jnp.array(list(rules.values())).all()

        first = (jnp.array(0), {name: fixed[name] for name in names}, jnp.array(False))
        return jax.lax.while_loop(lambda c: ~c[2] & (c[0] < START_TRIES), attempt, first)[1]

    def start(self, key: Array, model: BoundModel, values: Values) -> HMCState | None:
        if not self._structure.nuts_sites:
            return None
        raw = unconstrain(terms.run(model, values), self._structure, self._structure.nuts_sites)
        return self._kernel(lambda _: jnp.zeros(()), raw, key)[0]

    def move(
        self, key: Array, state: HMCState | None, model: BoundModel, values: Values
    ) -> tuple[HMCState | None, dict[str, Array]]:
        """NUTS's next state, and all the sites' values."""
        structure, moved = self._structure, dict(values)
        sites = terms.run(model, values)
        counts = {
            name: sites[name]["fn"]._count(jnp.asarray(sites[name]["value"]))
            for role, name in structure.roles.items()
            if name in structure.own_factors and role in ("cluster", "links", "edges", "connected")
        }

        def log_density(sites: terms.Sites) -> Any:
            return sum(
                sites[name]["fn"]._score(counts[name])
                if name in counts
                else terms.log_prob(sites[name])
                for name in structure.own_factors
            )

        for index, name in enumerate(structure.jax_sites):
            if name in structure.ranges:
                own_key = jax.random.fold_in(key, index)
                moved[name] = self._gibbs(own_key, model, moved, name, log_density)
        if state is None:
            return None, moved

        def potential(raw: Values) -> Array:
            sites, log_jacobian = constrain(model, structure, moved, raw)
            return -log_density(sites) - log_jacobian

        # The block has changed the potential, and can have changed a site's support too.
        raw = unconstrain(terms.run(model, moved), structure, structure.nuts_sites)
        energy, gradient = jax.value_and_grad(potential)(raw)
        key = jax.random.fold_in(key, len(structure.jax_sites))
        state = state._replace(z=raw, z_grad=gradient, potential_energy=energy, rng_key=key)
        state = self._kernel(potential, raw, key)[1](state)
        sites = constrain(model, structure, moved, state.z)[0]
        return state, moved | {name: sites[name]["value"] for name in structure.nuts_sites}

    def _gibbs(
        self,
        key: Array,
        model: BoundModel,
        values: Values,
        name: str,
        log_density: Callable[[terms.Sites], Array],
    ) -> Array:
        """Redraw each element of a discrete site in turn."""
        (least, greatest), current = self._structure.ranges[name], values[name]
        options = jnp.arange(least, greatest + 1, dtype=current.dtype)

        def redraw(index: Array, flat: Array) -> Array:
            def score(option: Array) -> Array:
                value = flat.at[index].set(option).reshape(current.shape)
                return log_density(terms.run(model, {**values, name: value}))

            scores = jnp.nan_to_num(jax.vmap(score)(options), nan=-jnp.inf, neginf=-jnp.inf)
            choice = jax.random.categorical(jax.random.fold_in(key, index), scores)
            return flat.at[index].set(options[choice])

        return jax.lax.fori_loop(0, current.size, redraw, current.ravel()).reshape(current.shape)

    def _kernel(
        self, potential: Callable[[Values], Array], raw: Values, key: Array
    ) -> tuple[HMCState, Callable[[HMCState], HMCState]]:
        # NumPyro's `sample_kernel` works only after its own `init_kernel` has been called.
        initialise, sample = hmc(potential_fn=potential, algo="NUTS")
        start = ParamInfo(raw, jnp.zeros(()), jax.tree.map(jnp.zeros_like, raw))
        return initialise(start, self._num_warmup, trajectory_length=None, rng_key=key), sample
