"""How many limbs the compiled moves keep for a `ClusterFactor`'s tables."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpyro.util import not_jax_tracer

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.distributions.limbs import USUAL_LIMBS, in_limbs, limbs_needed
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.terms import BoundModel, Values

Limbs = tuple[int, int]  # for the tables of states and of edges; 0 leaves one as it is


def count_limbs(model: BoundModel, name: str, values: Callable[[], Values]) -> Limbs:
    """Enough for the factor's tables, on this world and at these values of the latents."""
    factors = []

    def tables() -> tuple[Any, Any]:
        factors.append(terms.run(model, values())[name]["fn"])
        return factors[-1].states, factors[-1].edges

    jax.eval_shape(tables)
    if type(factors[0]) is hd.DriftingRewards:  # its score is smooth, and its table is large
        return 0, 0
    known = factors[0].states, factors[0].edges
    if not all(isinstance(table, np.ndarray) for table in known):
        known = jax.jit(tables)()
    states, edges = (limbs_needed(table) if not_jax_tracer(table) else 1 for table in known)
    return states, edges


def counts_for(factor: hd.ClusterFactor, needed: Limbs) -> Limbs:
    """A table that JAX works out can change, with the data or with a sampled value."""
    states, edges = (
        max(count, USUAL_LIMBS) if count and isinstance(table, jax.Array) else count
        for table, count in zip((factor.states, factor.edges), needed, strict=True)
    )
    return states, edges


def tables_of(factor: hd.ClusterFactor, needed: Limbs) -> tuple[Any, Any]:
    states, edges = map(in_limbs, (factor.states, factor.edges), counts_for(factor, needed))
    return states, edges
