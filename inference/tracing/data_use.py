"""What a model does with a participant's data, found by tracing it with those data left open.

So what is found here holds for every history of tasks, rewards and steps on the world's graph.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

import jax
from numpyro.ops.provenance import eval_provenance

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.structure import ModelStructure, ingredients_of
from hierarchy_ppl.inference.tracing.terms import BoundModel, Values
from hierarchy_ppl.worlds.world import World

# What tracing raises if a model reads the data in Python, as by a loop over `world.tasks`.
NEEDS_VALUES = (InputError, TypeError, IndexError)
# A world's arrays, by the kind of observation that changes them.
_KINDS = {
    "task_table": "task",
    **dict.fromkeys(("reward_counts", "reward_summary", "_timed_values"), "reward"),
    "_walk_counts": "step",
}
Binder = Callable[[World], BoundModel]


class DataUse(NamedTuple):
    """Two sets of kinds of observation, among "task", "reward" and "step"."""

    scored: frozenset[str]  # those that `Tasks` and `Rewards` are given unchanged
    read: frozenset[str]  # those that anything else in the density depends on


def find_data_use(bind: Binder, structure: ModelStructure, world: World) -> DataUse:
    scored: set[str] = set()

    def beyond_the_terms(latents: Values, **data: Any) -> Any:
        sites = terms.run(bind(_with_data(world, data)), latents)
        roles = terms.match_terms(sites, world)
        betas = terms.match_densities(sites, roles)
        parts = ingredients_of(sites, roles, betas, terms.match_cluster_factors(sites, world))
        for kind, role, names in (
            ("task", "tasks", ["task_table"]),
            ("reward", "rewards", ["reward_summary", "reward_counts"]),
        ):
            given = jax.tree.leaves(parts.get((roles.get(role), "data")))
            if list(map(id, given)) == [id(data[name]) for name in names]:
                scored.add(kind)
                del parts[roles[role], "data"]
        return parts

    with suppress(*NEEDS_VALUES):
        sources = eval_provenance(beyond_the_terms, latents=structure.latents, **_data_of(world))
        names = frozenset().union(*jax.tree.leaves(sources))
        return DataUse(frozenset(scored), frozenset(_KINDS[name] for name in names & _KINDS.keys()))
    return DataUse(frozenset(), frozenset(_KINDS.values()))


def density_digest(bind: Binder, structure: ModelStructure, world: World) -> str | None:
    """None if the model reads the data in Python, so that no one trace shows all that it does."""

    def scores(latents: Values, data: Values) -> dict[str, Any]:
        sites = terms.run(bind(_with_data(world, data)), latents)
        return {name: terms.log_prob(site) for name, site in sites.items() if "fn" in site}

    with suppress(*NEEDS_VALUES):
        return computation_digest(scores, structure.latents, _data_of(world))
    return None


def computation_digest(function: Callable[..., Any], *arguments: Any) -> str:
    """Of the operations and constants of `function`, for any arguments of these shapes.

    It changes with any global, file or module that the results depend on.
    """
    # JAX keeps a function's trace, so it is given a new function.
    lowered = jax.jit(lambda *given: function(*given), keep_unused=True).lower(*arguments)
    return hashlib.sha256(lowered.as_text().encode()).hexdigest()


def _data_of(world: World) -> dict[str, Any]:
    return {name: getattr(world, name) for name in _KINDS}


def _with_data(world: World, data: Values) -> World:
    """As inside `jit`, its lists of rewards and walks cannot be read."""
    changed = copy(world)
    vars(changed).update(data, _rewards=None)
    return changed
