"""The samplers that are compared. Each runs four chains."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import stock_numpyro
from numpy.typing import NDArray

import hierarchy_ppl as hp
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.moves.sweep import MoveCounts
from hierarchy_ppl.inference.moves.target import as_in_paper
from hierarchy_ppl.inference.paper import run_paper_chain
from hierarchy_ppl.inference.tracing.program import closed_target

CHAINS = 4
ADAPTING, MOST_STOCK_DRAWS = 250, 2**15


class Run(NamedTuple):
    labels: NDArray[Any]  # (chains, draws, states)
    seconds: float  # of CPU, warm-up included
    compile_seconds: float


Contender = Callable[[hp.World, int, int], Run]


def _timed(sample: Callable[[int, int], Any], draws: int, seed: int) -> Run:
    began = time.process_time()
    sample(4, seed)
    compiled = time.process_time()
    labels = np.array(sample(draws, seed))
    return Run(labels, time.process_time() - compiled, compiled - began)


def infer(world: hp.World, draws: int, seed: int) -> Run:
    def sample(draws: int, seed: int) -> Any:
        posterior = hp.infer(world, method="mcmc", warmup=draws // 4, draws=draws, seed=seed)
        return posterior.samples["cluster"]

    return _timed(sample, draws, seed)


def single_state_gibbs(world: hp.World, draws: int, seed: int) -> Run:
    target, gibbs = closed_target("tomov", world, {}), MoveCounts(scans=1)

    def chain(draws: int, seed: int) -> Any:
        # From singletons: alone, it cannot mend the clusters in pieces that the prior gives.
        walk = advance.start(target, seed)._replace(labels=np.arange(world.num_states))
        walk = advance.run(target, walk, gibbs, 2 * seed, 1, draws // 4)[0]
        return advance.run(target, walk, gibbs, 2 * seed + 1, draws)[1].labels

    return _timed(partial(_each_chain, chain), draws, seed)


def paper(world: hp.World, draws: int, seed: int) -> Run:
    target = as_in_paper(closed_target("tomov", world, {}))

    def chain(draws: int, seed: int) -> Any:
        return run_paper_chain(target, seed, draws // 4, draws).labels

    return _timed(partial(_each_chain, chain), draws, seed)


def _each_chain(chain: Callable[[int, int], Any], draws: int, seed: int) -> list[Any]:
    return [chain(draws, CHAINS * seed + index) for index in range(CHAINS)]


@cache
def _compile(make: Callable[[hp.World], Any], world: hp.World) -> tuple[Any, float]:
    """One program serves every length of run, so the step size adapts for a fixed number."""
    kernel, began = make(world), time.process_time()

    def chain(key: jax.Array, draws: int) -> jax.Array:
        def step(index: int, carried: Any) -> Any:
            state = kernel.sample(carried[0], (world,), {})
            row = jnp.maximum(index - ADAPTING, 0)
            return state, carried[1].at[row].set(state.z["cluster"])

        first = kernel.init(key, ADAPTING, None, (world,), {})
        labels = jnp.zeros((MOST_STOCK_DRAWS, world.num_states), int)
        return jax.lax.fori_loop(0, ADAPTING + draws, step, (first, labels))[1]

    return jax.jit(chain).lower(jax.random.key(0), 1).compile(), time.process_time() - began


def _numpyro_kernel(make: Callable[[hp.World], Any], world: hp.World, draws: int, seed: int) -> Run:
    assert draws <= MOST_STOCK_DRAWS
    with jax.enable_x64():
        chain, compile_seconds = _compile(make, world)
        keys = list(jax.random.split(jax.random.key(seed), CHAINS))
        began = time.process_time()
        labels = np.array([chain(key, draws) for key in keys])[:, :draws]
    return Run(labels, time.process_time() - began, compile_seconds)


discrete_hmc_gibbs = partial(_numpyro_kernel, stock_numpyro.discrete_hmc_gibbs)
mixed_hmc = partial(_numpyro_kernel, stock_numpyro.mixed_hmc)
