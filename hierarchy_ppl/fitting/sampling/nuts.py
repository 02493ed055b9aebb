"""NumPyro's NUTS, compiled once for each shape of data and run in short stretches.

Both a small and a large alpha plan flat, so a posterior may have modes that NUTS cannot cross.
Before each step, a chain is therefore offered a Metropolis jump of the group's values, by the gap
between two chains' places at the end of warm-up.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import permutations
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from joblib import cpu_count
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates, potential
from hierarchy_ppl.fitting.likelihood.population import POOLED, FitLayout, Population

_STRETCH = 50


class Trace(NamedTuple):
    """Arrays whose first axes are (chain, draw)."""

    positions: Array
    diverging: Array
    log_density: Array
    steps: Array


class Chains:
    """Chains that can be extended. Each has its own key, so threads do not change the draws."""

    def __init__(
        self,
        layout: FitLayout,
        population: Population,
        coordinates: Coordinates,
        starts: Array,
        warmup: int,
        acceptance: float,
        rng: np.random.Generator,
    ) -> None:
        self._advance = partial(_advance, layout, warmup, population, coordinates, acceptance)
        keys = rng.integers(1 << 32, size=(len(starts), 2), dtype=np.uint32)
        begin = partial(_start, layout, warmup, _first_variances(layout, population))
        self._states = [begin(*pair) for pair in zip(starts, keys, strict=True)]
        self._stretches: list[Trace] = []
        self._warmup = warmup
        of_people = len(population.people.cells) * len(layout.varying)
        self._is_of_group = np.arange(starts.shape[1]) < starts.shape[1] - of_people
        self._jumps = np.zeros((len(starts) * (len(starts) - 1), starts.shape[1]))

    def run(self, draws: int, tick: Callable[[int], object]) -> Trace:
        """Continue until each chain has `draws` after its warm-up. `tick` counts iterations."""

        def advance(state: HMCState) -> tuple[HMCState, Trace]:
            with jax.enable_x64():  # The setting belongs to the thread.
                state, trace = self._advance(self._jumps, state)
                return state, jax.device_get(trace)

        with ThreadPoolExecutor(min(len(self._states), cpu_count())) as pool:
            while len(self._stretches) * _STRETCH < self._warmup + draws:
                # The first stretch may compile, which one thread should do for all.
                run = pool.map if self._stretches else map
                states, traces = zip(*run(advance, self._states), strict=True)
                self._states = list(states)
                self._stretches.append(Trace(*map(np.stack, zip(*traces, strict=True))))
                if len(self._stretches) == max(-(-self._warmup // _STRETCH), 1):
                    places = self._stretches[-1].positions.mean(axis=1) * self._is_of_group
                    self._jumps = np.array([to - at for at, to in permutations(places, 2)])
                tick(_STRETCH * len(states))
        kept = slice(self._warmup, self._warmup + draws)
        return Trace(*(np.hstack(parts)[:, kept] for parts in zip(*self._stretches, strict=True)))


def _first_variances(layout: FitLayout, population: Population) -> Array | None:
    """The coordinates scale all but the spreads, which N people fix to about 1 / √N.

    Until warm-up has learnt that, steps would be √N times too short.
    """
    if not layout.is_mixed:
        return None
    people, varying = len(population.people.cells), len(layout.varying)
    sizes = layout.num_conditions * len(layout.estimated), varying, people * varying
    return np.repeat([1, 1 / people, 1], sizes)


def _kernel(
    layout: FitLayout,
    warmup: int,
    energy: Callable[[jax.Array], jax.Array],
    position: jax.Array,
    acceptance: float,
    key: jax.Array,
    variances: Array | None = None,
) -> tuple[HMCState, Callable[[HMCState], HMCState]]:
    # NumPyro's `sample_kernel` works only after its own `init_kernel` has been called.
    initialise, sample = hmc(potential_fn=energy, algo="NUTS")
    state = initialise(
        ParamInfo(position, jnp.full((), jnp.inf), jnp.zeros_like(position)),  # see `_advance`
        warmup,
        step_size=0.2,
        inverse_mass_matrix=variances,
        dense_mass=layout.pooling == POOLED,
        target_accept_prob=acceptance,
        trajectory_length=None,
        rng_key=key,
    )
    return state, sample


@partial(jax.jit, static_argnums=(0, 1))
def _start(
    layout: FitLayout, warmup: int, variances: Array | None, position: jax.Array, key: jax.Array
) -> HMCState:
    key = jax.random.wrap_key_data(key, impl="threefry2x32")
    state = _kernel(layout, warmup, jnp.sum, position, 0.8, key, variances)[0]
    # A weak type would differ from what `_advance` returns, and compile it twice.
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, leaf.dtype), state)


@partial(jax.jit, static_argnums=(0, 1))
def _advance(
    layout: FitLayout,
    warmup: int,
    population: Population,
    coordinates: Coordinates,
    acceptance: float,
    jumps: Array,
    state: HMCState,
) -> tuple[HMCState, Trace]:
    energy = partial(potential, layout, population, coordinates)
    sample = _kernel(layout, warmup, energy, state.z, acceptance, state.rng_key)[1]

    def step(state: HMCState, _: None) -> tuple[HMCState, Trace]:
        # A chain's first jump has no length and is always taken, which fills in its energy.
        key, for_jump, for_test = jax.random.split(state.rng_key, 3)
        position = state.z + jax.random.choice(for_jump, jumps)
        value, gradient = jax.value_and_grad(energy)(position)
        is_taken = value - state.potential_energy < jax.random.exponential(for_test)
        state = sample(
            state._replace(
                z=jnp.where(is_taken, position, state.z),
                potential_energy=jnp.where(is_taken, value, state.potential_energy),
                z_grad=jnp.where(is_taken, gradient, state.z_grad),
                rng_key=key,
            )
        )
        return state, Trace(state.z, state.diverging, -state.potential_energy, state.num_steps)

    return jax.lax.scan(step, state, length=_STRETCH)
