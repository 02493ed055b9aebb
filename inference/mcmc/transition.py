"""One step of the kernel, as pure JAX functions: blocks of compiled moves, then NUTS."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.infer.hmc import HMCState

from hierarchy_ppl.inference.mcmc import advance, block
from hierarchy_ppl.inference.mcmc.callback import call_on_host
from hierarchy_ppl.inference.mcmc.nuts import NutsSites
from hierarchy_ppl.inference.moves.target import DENSITIES, Target
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.reading import log_correction, read_target, reference_sites
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.tracing.terms import BoundModel, Values
from hierarchy_ppl.worlds.world import World

_TARGET_ACCEPTANCE = 0.4
_MOST_BLOCKS, _MOST_SWEEPS = 8, 6.0
_LANDMARK_LABELS = 1_000  # few, because they travel to the host and back with every block


class HierarchyState(NamedTuple):
    """What `HierarchyGibbs` carries. `accept_prob` and `diverging` suit `extra_fields`."""

    z: dict[str, Array]  # every latent site, constrained
    rng_key: Array
    i: Array
    walk: advance.Walk
    hmc_state: HMCState | None  # None when no site is left for NUTS
    log_share: Array  # the length of a block, in sweeps
    accept_prob: Array  # of this step's blocks; 1 unless the model has factors of its own
    diverging: Array
    is_possible: Array  # whether the model gives the state a positive density


class Transition:
    def __init__(self, structure: ModelStructure, num_warmup: int, *, stops_if_lost: bool) -> None:
        self._structure, self._num_warmup, self._stops_if_lost = (
            structure,
            num_warmup,
            stops_if_lost,
        )
        self._held = NutsSites(structure, num_warmup)

    def start(self, key: Array, model: BoundModel, world: World, given: Values) -> HierarchyState:
        structure = self._structure
        key, held_key, block_key = jax.random.split(key, 3)
        held = self._held.starting_values(held_key, model, world, given)
        reference = reference_sites(model, structure, held)
        labels = reference["cluster"]["value"]
        if "cluster" in structure.latents:
            labels = given.get("cluster", labels)
        logits = [given.get(structure.free.get(slot, ""), jnp.nan) for slot in DENSITIES]
        walk = advance.blank(world.num_states, _LANDMARK_LABELS // world.num_states)._replace(
            labels=jnp.asarray(labels, jnp.int32), logits=jnp.array(logits, float)
        )
        has_labels = "cluster" in given or "cluster" not in structure.latents
        target = read_target(reference, structure, world)
        request = block.Request(target, walk, _seed(block_key), 0.0, 1.0, self._stops_if_lost)
        reply = _ask(partial(block.begin, structure, has_labels), request)
        values = self._values(held, reply)
        hmc_state = self._held.start(key, model, values) if structure.nuts_sites else None
        zero, one, false = jnp.zeros(()), jnp.ones(()), jnp.array(False)
        return HierarchyState(
            values, key, jnp.zeros((), int), reply.walk, hmc_state, zero, one, false, ~false
        )

    def step(self, state: HierarchyState, model: BoundModel, world: World) -> HierarchyState:
        structure = self._structure
        key, block_key, nuts_key = jax.random.split(state.rng_key, 3)
        reference = reference_sites(model, structure, state.z)
        target = read_target(reference, structure, world)
        if structure.needs_correction:
            state = self._corrected_blocks(block_key, state, model, target)
        else:
            reply = self._propose(block_key, state, target, _MOST_SWEEPS)
            values = self._values(state.z, reply)
            state = state._replace(z=values, walk=reply.walk, is_possible=reply.is_possible)
        if state.hmc_state is not None:
            hmc_state, moved = self._held.move(nuts_key, state.hmc_state, model, state.z)
            state = state._replace(
                z=state.z | moved,
                hmc_state=hmc_state,
                diverging=hmc_state.diverging,
                is_possible=state.is_possible & jnp.isfinite(hmc_state.potential_energy),
            )
        return state._replace(rng_key=key, i=state.i + 1)

    def _propose(
        self, key: Array, state: HierarchyState, target: Target, share: Any
    ) -> block.Reply:
        progress = jnp.where(state.i < self._num_warmup, state.i / max(self._num_warmup, 1), 1.0)
        must_stop = self._stops_if_lost & (progress >= 1) & ~state.is_possible
        request = block.Request(target, state.walk, _seed(key), progress, share, must_stop)
        return _ask(partial(block.next_block, self._structure), request)

    def _corrected_blocks(
        self, key: Array, state: HierarchyState, model: BoundModel, target: Target
    ) -> HierarchyState:
        """A block is reversible for the target, so the rest of the density decides acceptance."""
        share = jnp.exp(state.log_share)
        count = jnp.clip(jnp.ceil(1 / share), 1, _MOST_BLOCKS).astype(int)

        def correction(values: Values) -> Array:
            score = log_correction(terms.run(model, values), target, self._structure)
            return jnp.where(jnp.isnan(score), -jnp.inf, score)

        def attempt(index: Array, carried: tuple[Any, Array]) -> tuple[HierarchyState, Array]:
            current, before = carried
            block_key, accept_key = jax.random.split(jax.random.fold_in(key, index))
            reply = self._propose(block_key, current, target, share)
            values = self._values(current.z, reply)
            after = correction(values)
            # From an impossible start, wander until a possible state turns up.
            chance = jnp.where(before == -jnp.inf, 1.0, jnp.exp(jnp.minimum(after - before, 0.0)))
            accepts = jax.random.uniform(accept_key) < chance
            values, labels, logits, score = jax.tree.map(
                partial(jnp.where, accepts),
                (values, reply.walk.labels, reply.walk.logits, after),
                (current.z, current.walk.labels, current.walk.logits, before),
            )
            return current._replace(
                z=values,
                walk=reply.walk._replace(labels=labels, logits=logits),
                accept_prob=current.accept_prob + chance / count,
                is_possible=reply.is_possible & jnp.isfinite(score),
            ), score

        first = state._replace(accept_prob=jnp.zeros(())), correction(state.z)
        state = jax.lax.fori_loop(0, count, attempt, first)[0]
        rate = jnp.where(state.i < self._num_warmup, 2 / jnp.sqrt(state.i + 4.0), 0.0)
        log_share = state.log_share + rate * (state.accept_prob - _TARGET_ACCEPTANCE)
        shortest = jnp.log(3 / (len(state.walk.labels) + 14))  # about three moves
        return state._replace(log_share=jnp.clip(log_share, shortest, jnp.log(_MOST_SWEEPS)))

    def _values(self, held: Values, reply: block.Reply) -> dict[str, Array]:
        structure = self._structure
        values = {"cluster": reply.walk.labels}
        values |= {name: held[name] for name in structure.nuts_sites}
        values |= {name: getattr(reply.redrawn, role) for role, name in structure.redrawn.items()}
        for slot, name in structure.free.items():
            values[name] = jax.nn.sigmoid(reply.walk.logits[DENSITIES.index(slot)])
        return {name: values[name] for name in structure.latents}


def _seed(key: Array) -> Array:
    return jax.random.bits(key, dtype=jnp.uint32)


def _ask(function: Any, request: block.Request) -> block.Reply:
    reply: block.Reply = call_on_host(
        function, request, block.blank_reply(request.target, request.walk)
    )
    return reply
