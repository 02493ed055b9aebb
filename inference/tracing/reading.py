"""Read the target of the compiled moves off a model's trace, and score what it leaves out."""

from copy import copy
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.ndimage import distance_transform_cdt

from hierarchy_ppl.distributions import ChineseRestaurant
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.moves.target import (
    ADJACENT_LINKS,
    DENSITIES,
    IMPOSSIBLE,
    NO_LINKS,
    RANDOM_LINKS,
    Target,
)
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.tracing.terms import SLOTS, BoundModel, Sites, Values
from hierarchy_ppl.worlds.world import World


def reference_sites(model: BoundModel, structure: ModelStructure, values: Values) -> Sites:
    """A run with the held sites at `values`, and all that a block moves at fixed values.

    So nothing that is read from it can depend on the state that a block starts from.
    """
    fixed = {
        name: jnp.full(shape.shape, 0.5 if shape.dtype.kind == "f" else 0, shape.dtype)
        for name, shape in structure.latents.items()
    }
    return terms.run(model, fixed | {name: values[name] for name in structure.nuts_sites})


def read_target(sites: Sites, structure: ModelStructure, world: World) -> Target:
    """The target as JAX values; `finish_target` makes it fit for the moves."""
    roles, size = structure.roles, world.num_states
    slots: dict[str, Any] = dict.fromkeys(DENSITIES, 0.5) | {"penalty": 0.0}
    for role in roles.keys() & SLOTS.keys():
        slots |= {slot: getattr(sites[roles[role]]["fn"], slot) for slot in SLOTS[role]}
    for slot in {slot for role in structure.dependent_roles for slot in SLOTS[role]}.intersection(
        DENSITIES
    ):
        # A stand-in may be any value, but 0 or 1 would rule out states that the model allows.
        slots[slot] = jnp.where((slots[slot] > 0) & (slots[slot] < 1), slots[slot], 0.5)
    betas = {slot: sites[name]["fn"] for slot, name in structure.free.items()}
    priors = {slot: (beta.concentration1, beta.concentration0) for slot, beta in betas.items()}
    prior = sites["cluster"]["fn"] if "cluster" in roles else ChineseRestaurant(size)
    counts = jnp.arange(1.0, size + 1)
    tasks = sites[roles["tasks"]]["value"] if "tasks" in roles else np.zeros((0, 3), np.int32)
    rewards = _read_rewards(sites, structure, size)
    constant = rewards.pop("log_constant") - jnp.sum(tasks[:, 2] * jnp.log(size))
    link_rule = ADJACENT_LINKS if "adjacent" in roles else RANDOM_LINKS
    return Target(
        pairs=world.pairs,
        num_edges=len(world.edges),
        tasks=tasks,
        size_weights=_table(prior.log_size_weight(counts), size),
        count_weights=_table(prior.log_count_weight(counts), size),
        densities=_floats([slots[slot] for slot in DENSITIES]),
        priors=_floats([priors.get(slot, (0.0, 0.0)) for slot in DENSITIES]),
        has_edges="edges" in roles,
        link_rule=link_rule if "links" in roles else NO_LINKS,
        penalty=slots["penalty"],
        log_constant=constant + sum(terms.log_prob(sites[name]) for name in structure.constants),
        **rewards,
    )


def _floats(values: list[Any]) -> Any:
    return jnp.array(values, dtype=float)


def _table(weights: Array, size: int) -> Any:
    return jnp.zeros(size + 1).at[1:].set(weights)


def _read_rewards(sites: Sites, structure: ModelStructure, size: int) -> dict[str, Any]:
    roles = structure.roles
    means, precisions, constant = jnp.zeros(size), jnp.zeros(size), jnp.zeros(())
    normal = terms.normal_parameters(sites[roles["theta"]]) if "theta" in roles else None
    theta_mean, theta_sd = normal or (0.0, 1.0)
    mu_sd = sites[roles["mu"]]["fn"].mu_sd if "mu" in roles else 1.0
    if "rewards" in roles:
        site = sites[roles["rewards"]]
        counts, variance = site["fn"].world.reward_counts, jnp.square(site["fn"].reward_sd)
        means, scatter = jnp.asarray(site["value"]).T
        precisions = counts / (counts * jnp.square(mu_sd) + variance)
        repeats = jnp.maximum(counts - 1, 0) * jnp.log(2 * jnp.pi * variance)
        constant = -0.5 * jnp.sum(scatter / variance + repeats + jnp.log(jnp.maximum(counts, 1.0)))
    elif "mu" in roles and "mu" not in structure.redrawn:
        means += jnp.asarray(sites[roles["mu"]]["value"])
        precisions += 1 / jnp.square(mu_sd)
    normalisers = jnp.where(precisions > 0, jnp.log(precisions / (2 * jnp.pi)), 0.0)
    constant += 0.5 * jnp.sum(normalisers - precisions * (means - theta_mean) ** 2)
    return {
        "reward_means": means,
        "reward_precisions": precisions,
        "theta_mean": theta_mean,
        "theta_sd": theta_sd,
        "mu_sd": mu_sd,
        "log_constant": constant,
    }


def requirements(target: Target, structure: ModelStructure) -> dict[str, Any]:
    """Whether each rule on the parameters holds, for NumPy or JAX values alike."""
    free = np.array([slot in structure.free for slot in DENSITIES])
    priors, densities, size = target.priors[free], target.densities, len(target.reward_means)
    return {
        "The partition prior's weights must be numbers below infinity": (
            (target.size_weights < np.inf) & (target.count_weights < np.inf)
        ).all(),
        "p, q, p_high and p_task must be from 0 to 1": ((densities >= 0) & (densities <= 1)).all(),
        "A Beta prior's parameters must be positive": ((priors > 0) & (priors < np.inf)).all(),
        "penalty must be from 0 to 1e9": (target.penalty >= 0) & (target.penalty <= 1e9),
        "theta_sd and mu_sd must be from 1e-50 to 1e50": (target.theta_sd > 1e-50)
        & (target.mu_sd > 1e-50)
        & (target.theta_sd + target.mu_sd < 1e50),
        "The rewards and theta_mean must be finite": (
            abs(target.reward_means - target.theta_mean) + target.reward_precisions < 1e101
        ).all(),
        "A task must name states of the world": (target.tasks >= 0).all()
        & (target.tasks[:, :2] < size).all(),
    }


def finish_target(read: Target, structure: ModelStructure) -> Target:
    """Check a target that `read_target` gave, and give it the types that were compiled for."""
    tasks = np.asarray(read.tasks, np.int32)
    arrays = ("densities", "priors", "reward_means", "reward_precisions")
    scalars = ("penalty", "theta_mean", "theta_sd", "mu_sd", "log_constant")
    numbers: dict[str, Any] = {name: np.array(getattr(read, name), float) for name in arrays}
    numbers |= {name: float(getattr(read, name)) for name in scalars}
    target = Target(
        pairs=np.array(read.pairs, np.int32, order="C"),
        num_edges=int(read.num_edges),
        tasks=tasks[tasks[:, 2] != 0],
        size_weights=_soften(np.array(read.size_weights, float)),
        count_weights=_soften(np.array(read.count_weights, float)),
        has_edges=bool(read.has_edges),
        link_rule=int(read.link_rule),
        **numbers,
    )
    for rule, holds in requirements(target, structure).items():
        if not holds:
            raise InputError(f"{rule}.")
    return target


def _soften(weights: Any) -> Any:
    """Replace −∞ with a steep slope, down which a chain finds the sizes that are allowed."""
    barred = weights[1:] <= IMPOSSIBLE
    if barred.any():
        weights[1:][barred] = IMPOSSIBLE * np.abs(distance_transform_cdt(barred))[barred]
    return weights


def log_correction(sites: Sites, target: Target, structure: ModelStructure) -> Array:
    """The model's log density less the target's, but for parts that a block cannot change."""
    total = jnp.zeros(()) + sum(terms.log_prob(sites[name]) for name in structure.extra_factors)
    if "cluster" in structure.extra_factors:
        cluster = sites["cluster"]["value"]
        total -= ChineseRestaurant(len(cluster)).log_prob(cluster)
    slots = dict(zip(DENSITIES, target.densities, strict=True)) | {"penalty": target.penalty}
    for role in structure.dependent_roles:
        name = structure.roles[role]
        stand_in = copy(sites[name]["fn"])
        for slot in set(SLOTS[role]) - structure.free.keys():
            setattr(stand_in, slot, slots[slot])
        total += terms.log_prob(sites[name]) - stand_in.log_prob(sites[name]["value"])
    return total
