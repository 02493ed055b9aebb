"""NUTS on the continuous sites that a block holds fixed, given all the other sites."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro import handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo, constrain_fn

from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.reading import read_target, reference_sites, requirements
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.tracing.terms import BoundModel, Values
from hierarchy_ppl.worlds.world import World

_START_TRIES = 100


class NutsSites:
    def __init__(self, structure: ModelStructure, num_warmup: int) -> None:
        self._structure, self._num_warmup = structure, num_warmup

    def starting_values(
        self, key: Array, model: BoundModel, world: World, given: Values
    ) -> dict[str, Array]:
        """As in NumPyro, `given` is unconstrained. The rest are drawn in (−2, 2) until valid."""
        structure = self._structure
        if not structure.nuts_sites:
            return {}
        blanks = {
            name: jnp.zeros(like.shape, like.dtype) for name, like in structure.latents.items()
        }
        shapes = jax.eval_shape(lambda: self._unconstrain(terms.run(model, blanks)))

        def attempt(carried: tuple[Array, Any, Any]) -> tuple[Array, Any, Any]:
            keys = jax.random.split(jax.random.fold_in(key, carried[0]), len(shapes))
            raw = {
                name: given.get(name, jax.random.uniform(own, like.shape, minval=-2, maxval=2))
                for own, (name, like) in zip(keys, shapes.items(), strict=True)
            }
            values = self._constrain(model, blanks, raw)
            target = read_target(reference_sites(model, structure, values), structure, world)
            is_valid = jnp.array(list(requirements(target, structure).values())).all()
            return carried[0] + 1, values, is_valid

        first = (
            jnp.array(0),
            {name: blanks[name] for name in structure.nuts_sites},
            jnp.array(False),
        )
        return jax.lax.while_loop(lambda c: ~c[2] & (c[0] < _START_TRIES), attempt, first)[1]

    def start(self, key: Array, model: BoundModel, values: Values) -> HMCState:
        raw = self._unconstrain(terms.run(model, values))
        return self._kernel(lambda _: jnp.zeros(()), raw, key)[0]

    def move(
        self, key: Array, state: HMCState, model: BoundModel, values: Values
    ) -> tuple[HMCState, dict[str, Array]]:
        structure, sites = self._structure, terms.run(model, values)
        counts = {
            name: sites[name]["fn"]._count(jnp.asarray(sites[name]["value"]))
            for role, name in structure.roles.items()
            if name in structure.nuts_factors and (role == "cluster" or role in terms.SLOTS)
        }

        def potential(raw: Values) -> Array:
            moved = terms.run(model, {**values, **self._constrain(model, values, raw)})
            total = jnp.zeros(())
            for name in structure.nuts_factors:
                site = moved[name]
                total += site["fn"]._score(counts[name]) if name in counts else terms.log_prob(site)
                if name in raw:
                    transform = biject_to(site["fn"].support)
                    total += jnp.sum(transform.log_abs_det_jacobian(raw[name], site["value"]))
            return -total

        # The block has changed the potential, and can have changed a site's support too.
        raw = self._unconstrain(sites)
        energy, gradient = jax.value_and_grad(potential)(raw)
        state = state._replace(z=raw, z_grad=gradient, potential_energy=energy, rng_key=key)
        state = self._kernel(potential, raw, key)[1](state)
        return state, self._constrain(model, values, state.z)

    def _kernel(
        self, potential: Callable[[Values], Array], raw: Values, key: Array
    ) -> tuple[HMCState, Callable[[HMCState], HMCState]]:
        # NumPyro's `sample_kernel` works only after its own `init_kernel` has been called.
        initialise, sample = hmc(potential_fn=potential, algo="NUTS")
        start = ParamInfo(raw, jnp.zeros(()), jax.tree.map(jnp.zeros_like, raw))
        return initialise(start, self._num_warmup, trajectory_length=None, rng_key=key), sample

    def _unconstrain(self, sites: terms.Sites) -> dict[str, Array]:
        return {
            name: biject_to(sites[name]["fn"].support).inv(sites[name]["value"])
            for name in self._structure.nuts_sites
        }

    def _constrain(self, model: BoundModel, values: Values, raw: Values) -> dict[str, Array]:
        others = {name: value for name, value in values.items() if name not in raw}
        return dict(constrain_fn(handlers.substitute(model, data=others), (), {}, dict(raw)))
