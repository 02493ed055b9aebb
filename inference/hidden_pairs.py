"""The probability that each hidden pair is an edge, from a posterior's draws."""

import jax
import numpy as np

from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.program import Program
from hierarchy_ppl.posterior import Posterior


def edge_chances(program: Program, posterior: Posterior) -> Array:
    """(chains, hidden pairs): the mean over each chain of P(edge | draw). NaN without `Edges`."""
    world, samples, structure = posterior.world, posterior.samples, program.structure
    if "edges" not in structure.roles or not samples.keys() >= structure.latents.keys():
        return np.full((len(samples["cluster"]), len(world.hidden)), np.nan)
    if "graph" in structure.roles:
        return samples[structure.roles["graph"]][..., len(world.edges) :].mean(axis=1)

    def given(values: dict[str, Array]) -> jax.Array:
        term = terms.run(program.bind(world), values)[structure.roles["edges"]]["fn"]
        return term._chances()[len(world.edges) :]

    with jax.enable_x64():
        draws = {name: samples[name].astype(like.dtype) for name, like in structure.latents.items()}
        return np.asarray(jax.lax.map(lambda chain: jax.lax.map(given, chain).mean(axis=0), draws))
