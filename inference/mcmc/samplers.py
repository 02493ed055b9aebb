"""The two ways to advance a chain: all in compiled moves, or through the kernel."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.block import NO_STATE, check_conditioned
from hierarchy_ppl.inference.mcmc.conditionals import complete
from hierarchy_ppl.inference.mcmc.landmarks import pooled
from hierarchy_ppl.inference.mcmc.transition import HierarchyState, Transition
from hierarchy_ppl.inference.mcmc.warm_up import warm_up
from hierarchy_ppl.inference.moves.target import DENSITIES, Array, Target
from hierarchy_ppl.inference.tracing.program import Program
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.worlds.world import World

# Keys of a segment's record that are not sites.
LOG_DENSITY, DIVERGING = "/log_density", "/diverging"


class Sampler(Protocol):
    """A state is a pytree of arrays, and each method is a pure function of its arguments."""

    sweep_cost: float  # relative to a sweep of the compiled moves

    def start(self, seed: int) -> Any: ...

    def warm_up(self, state: Any, seed: int, sweeps: int, progress: float) -> Any: ...

    def draw(
        self, state: Any, seed: int, count: int, thinning: int
    ) -> tuple[Any, dict[str, Array]]: ...

    def share_landmarks(self, states: list[Any]) -> list[Any]:
        """Between rounds, let each chain know the landmarks that the others found."""


def name_draws(
    structure: ModelStructure, labels: Array, logits: Array, redrawn: Any
) -> dict[str, Array]:
    """Draws of a closed model under the names of its sites."""
    sites = {"cluster": labels}
    sites |= {
        name: expit(logits[:, DENSITIES.index(slot)]) for slot, name in structure.free.items()
    }
    sites |= {name: getattr(redrawn, role) for role, name in structure.redrawn.items()}
    return {name: sites[name] for name in structure.latents}


class ClosedSampler:
    """For a model that is all built-in terms. Every block would be accepted, so JAX is left out."""

    sweep_cost = 1.0

    def __init__(self, structure: ModelStructure, target: Target) -> None:
        self._structure, self._target = structure, target

    def start(self, seed: int) -> advance.Walk:
        return advance.start(self._target, seed, min(24 * len(self._target.reward_means), 6_000))

    def warm_up(self, state: advance.Walk, seed: int, sweeps: int, progress: float) -> advance.Walk:
        return warm_up(self._target, state, seed, sweeps, progress)

    def draw(
        self, state: advance.Walk, seed: int, count: int, thinning: int
    ) -> tuple[advance.Walk, dict[str, Array]]:
        state, drawn, _ = advance.draw(self._target, state, seed, count, thinning)
        if not advance.is_possible(self._target, drawn.labels[0]):
            raise ModelError(NO_STATE)
        redrawn = complete(self._target, seed + 1, drawn.labels, drawn.logits)
        sites = name_draws(self._structure, drawn.labels, drawn.logits, redrawn)
        return state, sites | {LOG_DENSITY: drawn.log_density}

    def share_landmarks(self, states: list[advance.Walk]) -> list[advance.Walk]:
        shared = pooled([walk.landmarks for walk in states])
        return [walk._replace(landmarks=shared) for walk in states]


class CompiledKernel:
    """The kernel's steps for one program, compiled once for all its worlds and chains."""

    def __init__(self, program: Program, num_warmup: int) -> None:
        transition = Transition(program.structure, num_warmup, stops_if_lost=False)

        def start(world: World, key: jax.Array) -> HierarchyState:
            return _storable(transition.start(key, program.bind(world), world, {}))

        def steps(world: World, state: HierarchyState, count: Any) -> tuple[HierarchyState, Any]:
            def step(_: Any, carried: tuple[HierarchyState, Any]) -> tuple[HierarchyState, Any]:
                moved = transition.step(_usable(carried[0]), program.bind(world), world)
                return _storable(moved), carried[1] | jnp.array(
                    [moved.diverging, ~moved.is_possible]
                )

            return jax.lax.fori_loop(0, count, step, (state, jnp.zeros(2, bool)))

        self.program = program
        self.start, self.steps = program.compile(start), program.compile(steps)


class KernelSampler:
    """For any other model. Each method turns float64 on, because threads do not inherit it."""

    def __init__(self, kernel: CompiledKernel, world: World) -> None:
        self._kernel, self._world = kernel, world
        # A callback and NUTS cost about as much as sweeping this many states and pairs.
        self.sweep_cost = 1 + 4_000 / (world.num_states + len(world.pairs))

    def start(self, seed: int) -> HierarchyState:
        with jax.enable_x64(), self._kernel.program.refusing():
            state = jax.device_get(self._kernel.start(self._world, jax.random.key(seed)))
            # This names a parameter that is invalid, which the kernel's callback cannot.
            self._kernel.program.target(self._world, held_values(self._kernel.program, state.z))
            check_conditioned(self._kernel.program.structure, state.walk.labels)
            return state

    def warm_up(self, state: HierarchyState, seed: int, sweeps: int, progress: float) -> Any:
        with jax.enable_x64(), self._kernel.program.refusing():
            return jax.device_get(self._kernel.steps(self._world, state, sweeps)[0])

    def draw(
        self, state: HierarchyState, seed: int, count: int, thinning: int
    ) -> tuple[HierarchyState, dict[str, Array]]:
        records = []
        with jax.enable_x64():
            for _ in range(count):
                state, flags = self._kernel.steps(self._world, state, thinning)
                diverged, is_impossible = np.asarray(flags)
                if is_impossible:
                    raise ModelError(NO_STATE)
                records.append(state.z | {DIVERGING: diverged})
            sites = {name: np.stack([record[name] for record in records]) for name in records[0]}
            return jax.device_get(state), sites

    def share_landmarks(self, states: list[HierarchyState]) -> list[HierarchyState]:
        shared = pooled([state.walk.landmarks for state in states])
        return [state._replace(walk=state.walk._replace(landmarks=shared)) for state in states]


def held_values(program: Program, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in program.structure.nuts_sites}


def _with_keys(convert: Any, state: HierarchyState) -> HierarchyState:
    hmc = state.hmc_state
    if hmc is not None:
        adaptation = hmc.adapt_state._replace(rng_key=convert(hmc.adapt_state.rng_key))
        hmc = hmc._replace(rng_key=convert(hmc.rng_key), adapt_state=adaptation)
    return state._replace(rng_key=convert(state.rng_key), hmc_state=hmc)


# A checkpoint holds plain arrays, which JAX's typed keys are not.
_storable = partial(_with_keys, jax.random.key_data)
_usable = partial(_with_keys, jax.random.wrap_key_data)
