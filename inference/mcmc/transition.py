"""One step of the kernel, as pure JAX functions: the model's own sites, then compiled blocks."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer.hmc import HMCState

from hierarchy_ppl.inference.mcmc import advance, block
from hierarchy_ppl.inference.mcmc.callback import call_on_host
from hierarchy_ppl.inference.mcmc.conditionals import name_draws
from hierarchy_ppl.inference.mcmc.own_sites import OwnSites
from hierarchy_ppl.inference.moves.target import DENSITIES, UNDEFINED, Target
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.reading import (
    log_correction,
    log_unscored,
    raw_shapes,
    read_target,
    reference_sites,
)
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.tracing.terms import BoundModel, Values
from hierarchy_ppl.worlds.world import World

_TARGET_ACCEPTANCE = 0.4
_MOST_BLOCKS, _MOST_SWEEPS = 8, 6.0
_LANDMARK_LABELS = 3_000  # few, because they travel to the host and back with every call


class Batch(NamedTuple):
    """Draws that the host made ahead, and the chain's place among them."""

    reply: block.Reply
    place: Array
    signature: Array  # of the key and the target that they were made for


class HierarchyState(NamedTuple):
    """What `HierarchyGibbs` carries. The last four fields suit `extra_fields`."""

    z: dict[str, Array]  # every latent site, constrained
    rng_key: Array
    i: Array
    walk: advance.Walk
    hmc_state: HMCState | None  # None when no site is left for NUTS
    log_share: Array  # the length of a block, in sweeps
    batch: Batch | None  # None unless the compiled moves do everything
    potential_energy: Array  # −log density, with what the moves sum out summed out
    accept_prob: Array  # of this step's blocks; 1 unless the model has factors that they lack
    diverging: Array
    is_possible: Array  # whether the model gives the state a positive density


class Transition:
    def __init__(self, structure: ModelStructure, num_warmup: int, *, reports_loss: bool) -> None:
        self._structure, self._num_warmup, self._reports_loss = structure, num_warmup, reports_loss
        self._own = OwnSites(structure, num_warmup)

    def start(self, key: Array, model: BoundModel, world: World, given: Values) -> HierarchyState:
        structure = self._structure
        key, own_key, block_key = jax.random.split(key, 3)
        own = self._own.starting_values(own_key, model, world, given)
        reference = reference_sites(model, structure, own)
        labels = reference["cluster"]["value"]
        if "cluster" in structure.latents:
            labels = given.get("cluster", labels)
        logits = [given.get(structure.free.get(slot, ""), jnp.nan) for slot in DENSITIES]
        logits += [
            jnp.broadcast_to(given.get(name, jnp.nan), shape)
            for name, shape in raw_shapes(reference, structure, structure.scalars).items()
        ]
        target = read_target(model, structure, world, own)
        room = _LANDMARK_LABELS // world.num_states
        logits.append(jnp.full(target.columns.width - target.columns.scalars.stop, jnp.nan))
        walk = advance.blank(world.num_states, room, target.columns)._replace(
            labels=jnp.asarray(labels, jnp.int32),
            logits=jnp.concatenate([jnp.ravel(jnp.asarray(part, float)) for part in logits]),
        )
        has_labels = "cluster" in given or "cluster" not in structure.latents
        request = block.Request(target, walk, _seed(block_key), 0, 1.0, False)
        reply = self._ask(partial(block.begin, structure, has_labels), request)
        values, zero = self._values(own, reply, 0), jnp.zeros(())
        batch = Batch(reply, reply.count, _signature(key, _checksum(target)))
        return HierarchyState(
            z=values,
            rng_key=key,
            i=jnp.zeros((), int),
            walk=reply.walk,
            hmc_state=self._own.start(key, model, values),
            log_share=zero,
            batch=batch._replace(reply=reply._replace(walk=None))
            if structure.is_compiled
            else None,
            potential_energy=-reply.drawn.log_density[0],
            accept_prob=zero + 1,
            diverging=jnp.array(False),
            is_possible=jnp.array(True),
        )

    def step(self, state: HierarchyState, model: BoundModel, world: World) -> HierarchyState:
        if state.batch is not None:
            state = self._next_in_batch(state, read_target(model, self._structure, world, {}))
        else:
            state = self._move_all(state, model, world)
        return state._replace(i=state.i + 1)

    def _next_in_batch(self, state: HierarchyState, target: Target) -> HierarchyState:
        """A batch made for another key or other data is dropped, as a resumed run needs."""

        assert state.batch is not None
        checksum, (reply, place, signature) = _checksum(target), state.batch
        is_spent = jnp.any(signature != _signature(state.rng_key, checksum)) | (
            place >= reply.count
        )

        def refill(carried: tuple[HierarchyState, Array]) -> tuple[HierarchyState, Array]:
            key, block_key = jax.random.split(carried[0].rng_key)
            reply = self._propose(block_key, carried[0], target, _MOST_SWEEPS)
            batch = Batch(reply._replace(walk=None), jnp.zeros((), int), _signature(key, checksum))
            return carried[0]._replace(rng_key=key, walk=reply.walk, batch=batch), jnp.array(False)

        # Under `vmap`, a `cond` would call the host on every step.
        state = jax.lax.while_loop(lambda carried: carried[1], refill, (state, is_spent))[0]
        assert state.batch is not None
        reply, place, _ = state.batch
        labels, logits, log_density = (rows[place] for rows in reply.drawn)
        return state._replace(
            z=self._values({}, reply, place),
            walk=state.walk._replace(labels=labels, logits=logits),
            batch=state.batch._replace(place=place + 1),
            potential_energy=-log_density,
            diverging=~reply.is_possible,
            is_possible=reply.is_possible,
        )

    def _move_all(self, state: HierarchyState, model: BoundModel, world: World) -> HierarchyState:
        structure = self._structure
        key, block_key, own_key = jax.random.split(state.rng_key, 3)
        if structure.jax_sites:
            hmc_state, values = self._own.move(own_key, state.hmc_state, model, state.z)
            state = state._replace(z=values, hmc_state=hmc_state)
        target = read_target(model, structure, world, state.z)
        if structure.needs_correction:
            state = self._corrected_blocks(block_key, state, model, target)
        else:
            reply = self._propose(block_key, state, target, _MOST_SWEEPS)
            state = state._replace(
                z=self._values(state.z, reply, 0),
                walk=reply.walk,
                potential_energy=-reply.drawn.log_density[0],
                is_possible=reply.is_possible,
            )
        energy = state.potential_energy - log_unscored(terms.run(model, state.z), structure)
        is_possible = state.is_possible & jnp.isfinite(energy)
        diverging = False if state.hmc_state is None else state.hmc_state.diverging
        return state._replace(
            rng_key=key,
            potential_energy=energy,
            diverging=diverging | ~is_possible,
            is_possible=is_possible,
        )

    def _propose(
        self, key: Array, state: HierarchyState, target: Target, share: Any
    ) -> block.Reply:
        is_lost = self._reports_loss & (state.i == max(self._num_warmup, 1)) & ~state.is_possible
        request = block.Request(target, state.walk, _seed(key), state.i, share, is_lost)
        return self._ask(partial(block.next_blocks, self._structure, self._num_warmup), request)

    def _ask(self, function: Any, request: block.Request) -> block.Reply:
        like = block.blank_reply(self._structure, request)
        reply: block.Reply = call_on_host(function, request, like)
        return reply

    def _corrected_blocks(
        self, key: Array, state: HierarchyState, model: BoundModel, target: Target
    ) -> HierarchyState:
        """A block is reversible for the target, so the rest of the density decides acceptance."""
        share = jnp.exp(state.log_share)
        count = jnp.clip(jnp.ceil(1 / share), 1, _MOST_BLOCKS).astype(int)

        def correction(values: Values) -> Array:
            return log_correction(terms.run(model, values), target, self._structure)

        def attempt(index: Array, carried: tuple[Any, Array]) -> tuple[HierarchyState, Array]:
            current, before = carried
            block_key, accept_key = jax.random.split(jax.random.fold_in(key, index))
            reply = self._propose(block_key, current, target, share)
            values = self._values(current.z, reply, 0)
            after = correction(values)
            # From an impossible start, wander until a possible state turns up.
            chance = jnp.where(before == -jnp.inf, 1.0, jnp.exp(jnp.minimum(after - before, 0.0)))
            accepts = jax.random.uniform(accept_key) < chance
            values, labels, logits, score, in_block = jax.tree.map(
                partial(jnp.where, accepts),
                (values, *reply.walk[:2], after, reply.drawn.log_density[0]),
                (current.z, *current.walk[:2], before, reply.log_density_before),
            )
            return current._replace(
                z=values,
                walk=reply.walk._replace(labels=labels, logits=logits),
                potential_energy=-in_block - score,
                accept_prob=current.accept_prob + chance / count,
                is_possible=reply.is_possible & jnp.isfinite(score) & (score != UNDEFINED),
            ), score

        first = state._replace(accept_prob=jnp.zeros(())), correction(state.z)
        state = jax.lax.fori_loop(0, count, attempt, first)[0]
        rate = jnp.where(state.i < self._num_warmup, 2 / jnp.sqrt(state.i + 4.0), 0.0)
        log_share = state.log_share + rate * (state.accept_prob - _TARGET_ACCEPTANCE)
        shortest = jnp.log(3 / (len(state.walk.labels) + 14))  # about three moves
        return state._replace(log_share=jnp.clip(log_share, shortest, jnp.log(_MOST_SWEEPS)))

    def _values(self, own: Values, reply: block.Reply, place: Any) -> dict[str, Array]:
        rows = reply.drawn.labels, jax.nn.sigmoid(reply.drawn.logits), reply.scalars, reply.redrawn
        values = name_draws(self._structure, *jax.tree.map(lambda column: column[place], rows))
        return {name: (values if name in values else own)[name] for name in self._structure.latents}


def _seed(key: Array) -> Array:
    return jax.random.bits(key, dtype=jnp.uint32)


def _signature(key: Array, checksum: Array) -> Array:
    return jnp.append(jax.random.key_data(key).astype(jnp.uint64), checksum)


def _checksum(target: Target) -> Array:
    """Of every bit of the target. Whole numbers give the same sum in any order, unlike floats."""
    rng, parts = np.random.default_rng(0), []
    for leaf in jax.tree.leaves(target):
        numbers = jnp if isinstance(leaf, Array) else np
        words = numbers.ravel(leaf).astype(np.float64).view(np.uint32).astype(np.uint64)
        parts.append(numbers.sum(words * rng.integers(2**64, size=len(words), dtype=np.uint64)))
    # XLA must not work the target out again for each use, since it could round differently.
    return jax.lax.optimization_barrier(jnp.array(parts, jnp.uint64).sum())
