"""Choose a model's structure: as much of it in compiled moves as can be written as a formula."""

import warnings
from functools import partial
from itertools import product

import jax

from hierarchy_ppl.errors import InputWarning
from hierarchy_ppl.inference.tracing.reading import check_cluster_factor, fixed_values, read_target
from hierarchy_ppl.inference.tracing.recorder import NoFormulaError
from hierarchy_ppl.inference.tracing.structure import (
    ModelStructure,
    assign_sites,
    find_dependencies,
)
from hierarchy_ppl.inference.tracing.tables import count_limbs
from hierarchy_ppl.inference.tracing.terms import BoundModel
from hierarchy_ppl.worlds.world import World

# A sweep scores the whole partition for many of its states, which takes too long past this.
_MOST_STATES_FOR_PLAIN_FACTORS = 1_000


def find_structure(model: BoundModel, world: World) -> ModelStructure:
    """How `model` is sampled. It raises `ModelError` if that cannot be done exactly."""
    found, fast = find_dependencies(model, world), {}
    for name in found.cluster_factors:
        limbs = count_limbs(model, name, partial(fixed_values, found))
        try:
            jax.eval_shape(partial(check_cluster_factor, model, name, limbs), found.latents)
            fast[name] = limbs
        except NoFormulaError as error:
            warnings.warn(
                f"The score of the ClusterFactor {name!r} cannot run in the compiled moves, since "
                f"{error}. It is applied exactly, but more slowly.",
                InputWarning,
                stacklevel=2,
            )
    is_small = world.num_states <= _MOST_STATES_FOR_PLAIN_FACTORS
    refused: list[ModelStructure] = []
    for has_plain, has_scalars in product((is_small, False), (True, False)):
        structure = assign_sites(
            found, fast_factors=fast, has_scalars=has_scalars, has_plain=has_plain
        )
        if not structure.scalars and not structure.partition_factors:
            break
        if structure not in refused:
            try:
                values = {name: found.latents[name] for name in structure.jax_sites}
                jax.eval_shape(partial(read_target, model, structure, world), values)
                break
            except NoFormulaError:
                refused.append(structure)
    return structure
