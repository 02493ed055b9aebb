"""Read the target of the compiled moves off a model's trace, and score what it leaves out."""

from contextlib import suppress
from copy import copy
from math import prod
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from hierarchy_ppl.distributions import ChineseRestaurant
from hierarchy_ppl.distributions.limbs import joined
from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.moves.formula import WRITTEN, Formula
from hierarchy_ppl.inference.moves.target import (
    ADJACENT_LINKS,
    DENSITIES,
    FORBIDDING,
    NO_LINKS,
    RANDOM_LINKS,
    UNDEFINED,
    UPPER_DENSITIES,
    Nesting,
    Target,
)
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.formulas import LogWeights, make_formula
from hierarchy_ppl.inference.tracing.structure import Dependencies, ModelStructure
from hierarchy_ppl.inference.tracing.tables import Limbs, counts_for, tables_of
from hierarchy_ppl.inference.tracing.terms import SLOTS, BoundModel, Site, Sites, Values
from hierarchy_ppl.inference.undefined import marked_sum
from hierarchy_ppl.worlds.world import World


def reference_sites(model: BoundModel, structure: ModelStructure, values: Values) -> Sites:
    """A run with the sites that JAX moves at `values`, and all that a block moves at fixed values.

    So nothing that is read from it can depend on the state that a block starts from.
    """
    return terms.run(
        model, fixed_values(structure) | {name: values[name] for name in structure.jax_sites}
    )


def fixed_values(structure: ModelStructure | Dependencies) -> dict[str, Any]:
    def filler(name: str, dtype: Any) -> float:
        return 0.5 if dtype.kind == "f" else structure.ranges.get(name, (0,))[0]

    return {
        name: jnp.full(like.shape, filler(name, like.dtype), like.dtype)
        for name, like in structure.latents.items()
    }


def constrain(
    model: BoundModel, structure: ModelStructure, others: Values, raw: Values
) -> tuple[Sites, Array]:
    """A run with some sites given unconstrained, and the log Jacobian. Discrete ones are as is."""
    log_jacobians = []

    def value_of(site: Site) -> Any:
        name = site["name"]
        if site["type"] != "sample" or name not in raw:
            return None
        if name in structure.ranges:
            return raw[name].astype(structure.latents[name].dtype)
        transform = biject_to(site["fn"].support)
        value = transform(raw[name])
        log_jacobians.append(jnp.sum(transform.log_abs_det_jacobian(raw[name], value)))
        return value

    given = {name: value for name, value in others.items() if name not in raw}
    sites = terms.run(handlers.substitute(model, substitute_fn=value_of), given)
    return sites, sum(log_jacobians, jnp.zeros(()))


def unconstrain(
    sites: Sites, structure: ModelStructure, names: tuple[str, ...]
) -> dict[str, Array]:
    return {
        name: sites[name]["value"]
        if name in structure.ranges
        else biject_to(sites[name]["fn"].support).inv(sites[name]["value"])
        for name in names
    }


def raw_shapes(sites: Sites, structure: ModelStructure, names: tuple[str, ...]) -> dict[str, Any]:
    """The sites' unconstrained shapes: a simplex has one element fewer."""
    found = jax.eval_shape(lambda: unconstrain(sites, structure, names)) if names else {}
    return {name: found[name].shape for name in names}


def split_vector(vector: Any, shapes: dict[str, Any]) -> dict[str, Any]:
    """Cut the last axis of `vector` into sites of these shapes."""
    sites, first = {}, 0
    for name, shape in shapes.items():
        sites[name] = vector[..., first : first + prod(shape)].reshape(vector.shape[:-1] + shape)
        first += prod(shape)
    return sites


def ranges_of(structure: ModelStructure, shapes: dict[str, Any]) -> Any:
    """(elements, 2): the range of each discrete element, and NaN for a continuous one."""
    bounds = [structure.ranges.get(name, (np.nan, np.nan)) for name in shapes]
    counts = np.array([prod(shape) for shape in shapes.values()], int)
    return np.repeat(np.reshape(np.array(bounds, float), (-1, 2)), counts, axis=0)


def read_target(
    model: BoundModel, structure: ModelStructure, world: World, values: Values
) -> Target:
    """The target as JAX values; `finish_target` makes it fit for the moves."""
    sites = reference_sites(model, structure, values)
    fixed = {name: sites[name]["value"] for name in structure.latents}
    shapes = raw_shapes(sites, structure, structure.scalars)
    numbers = read_numbers(sites, structure, world)

    def score(scalars: Any, labels: Any, *sums: Any) -> LogWeights:
        here, scores = sites, LogWeights()
        if shapes:
            here, total = constrain(model, structure, fixed, split_vector(scalars, shapes))
            changing = read_numbers(here, structure, world)
            scores = LogWeights(
                {name: getattr(changing, name) for name in WRITTEN},
                jnp.concatenate([jnp.ravel(here[name]["value"]) * 1.0 for name in shapes]),
                total + sum(terms.log_prob(here[name]) for name in structure.unscored_factors),
            )
        if structure.cluster_factors:
            scores = scores._replace(cluster=_cluster_score(here, structure.cluster_factors, *sums))
        if structure.partition_factors:
            given = {name: here[name]["value"] for name in structure.latents}
            moved = terms.run(model, given | {"cluster": labels})
            scores = scores._replace(partition=_beyond_target(moved, structure.partition_factors))
        return scores

    num_labels = world.num_states if structure.partition_factors else 0
    columns = numbers.state_table.shape[1], numbers.edge_table.shape[1]
    formula = make_formula(score, ranges_of(structure, shapes), num_labels, *columns)
    return numbers._replace(formula=formula)


def check_cluster_factor(model: BoundModel, name: str, limbs: Limbs, values: Values) -> None:
    """Raise `NoFormulaError` unless the factor's score can be written as steps."""
    sites = terms.run(model, values)
    _check_indices(name, sites[name]["fn"])
    make_formula(
        lambda _, __, *sums: LogWeights(cluster=_cluster_score(sites, {name: limbs}, *sums)),
        np.empty((0, 2)),
        0,
        *_widths(sites[name]["fn"], limbs),
    )


def _widths(factor: Any, limbs: Limbs) -> tuple[int, int]:
    states, edges = counts_for(factor, limbs)
    return factor.states.shape[1] * max(states, 1), factor.edges.shape[1] * max(edges, 1)


def _check_indices(name: str, factor: Any) -> None:
    """Past an array's end JAX reads its last element, so try the score on NumPy's arrays."""
    sums = np.ones(factor.states.shape[1]), np.ones(factor.edges.shape[1])
    try:
        # Some scores take only JAX's arrays.
        with suppress(TypeError, AttributeError), np.errstate(all="ignore"):
            factor._score_one(np.float64(1), *sums)
    except IndexError as error:
        if "out of bounds" in str(error):
            raise ModelError(
                f"The score of {name!r} reads past the end of an array: {error}. Its sums have "
                "one element for each column of its table."
            ) from None


def _cluster_score(
    sites: Sites, factors: dict[str, Limbs], size: Any, state_sums: Any, edge_sums: Any
) -> Array:
    scores = []
    for name, limbs in factors.items():
        site = sites[name]
        states, edges = _widths(site["fn"], limbs)
        sums = map(joined, (state_sums[:states], edge_sums[:edges]), counts_for(site["fn"], limbs))
        score = site["fn"]._score_one(size, *sums)
        scores.append(score if site["scale"] is None else jnp.reshape(site["scale"], ()) * score)
        state_sums, edge_sums = state_sums[states:], edge_sums[edges:]
    return marked_sum(scores)


def read_numbers(sites: Sites, structure: ModelStructure, world: World) -> Target:
    """All of the target but its formula."""
    roles, size = structure.roles, world.num_states
    slots: dict[str, Any] = dict.fromkeys(DENSITIES, 0.5) | {"penalty": 0.0, "penalty_2": 0.0}
    for role in roles.keys() & SLOTS.keys():
        slots |= terms.slots_of(role, sites[roles[role]]["fn"])
    slots |= {name: jnp.minimum(slots[name], FORBIDDING) for name in ("penalty", "penalty_2")}
    dependent = {slot for role in structure.dependent_roles for slot in SLOTS[role]}
    for slot in dependent.intersection(DENSITIES + UPPER_DENSITIES, slots):
        # The block may use any value, but 0 or 1 would rule out states that the model allows.
        slots[slot] = jnp.where((slots[slot] > 0) & (slots[slot] < 1), slots[slot], 0.5)
    betas = {slot: sites[name]["fn"] for slot, name in structure.free.items()}
    priors = {slot: (beta.concentration1, beta.concentration0) for slot, beta in betas.items()}
    prior: Any = sites["cluster"]["fn"] if "cluster" in roles else ChineseRestaurant(size)
    tasks = sites[roles["tasks"]]["value"] if "tasks" in roles else np.zeros((0, 3))
    rewards = _read_rewards(sites, structure, size)
    constant = rewards.pop("log_constant") - jnp.sum(tasks[:, 2] * jnp.log(size))
    link_rule = ADJACENT_LINKS if "adjacent" in roles else RANDOM_LINKS
    tables = [tables_of(sites[name]["fn"], n) for name, n in structure.cluster_factors.items()]
    size_weights, count_weights = prior._weights()
    exits = np.zeros(size * ("graph" in roles))
    if "walks" in roles:
        starts, exits = sites[roles["walks"]]["fn"]._starts_and_exits()
        constant -= starts.sum() * jnp.log(size)

    def densities(names: tuple[str, ...]) -> dict[str, Any]:
        return {
            "densities": _floats([slots[slot] for slot in names]),
            "priors": _floats([priors.get(slot, (0.0, 0.0)) for slot in names]),
        }

    nesting = Nesting()
    if "groups" in roles:
        nesting = Nesting(slots["alpha_2"], slots["penalty_2"], **densities(UPPER_DENSITIES))
    return Target(
        pairs=world.pairs,
        num_edges=len(world.edges),
        tasks=tasks,
        size_weights=size_weights,
        count_weights=count_weights,
        has_edges="edges" in roles,
        link_rule=link_rule if "links" in roles else NO_LINKS,
        penalty=slots["penalty"],
        log_constant=constant + sum(terms.log_prob(sites[name]) for name in structure.constants),
        formula=cast(Formula, None),
        state_table=_side_by_side(size, [states for states, _ in tables]),
        edge_table=_side_by_side(len(world.edges), [edges for _, edges in tables]),
        exits=exits,
        nesting=nesting,
        **densities(DENSITIES),
        **rewards,
    )


def _floats(values: list[Any]) -> Any:
    return jnp.array(values, dtype=float)


def _side_by_side(rows: int, tables: list[Any]) -> Any:
    used = [table for table in tables if table.shape[1]]
    return jnp.concatenate(used, axis=1) if used else np.zeros((rows, 0))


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


def _beyond_target(sites: Sites, names: tuple[str, ...]) -> Array:
    """These sites' log density. If `cluster` is one, the target has a plain prior in its place."""
    scores = [terms.log_prob(sites[name]) for name in names if name != "cluster"]
    if "cluster" in names:
        site = sites["cluster"]
        own = terms.log_prob(site | {"is_observed": True})  # the moves keep to its support
        scores.append(own - ChineseRestaurant(len(site["value"])).log_prob(site["value"]))
    return marked_sum(scores or [0.0])


def log_correction(sites: Sites, target: Target, structure: ModelStructure) -> Array:
    """The model's log density less the target's, but for parts that a block cannot change."""
    total = own = _beyond_target(sites, structure.extra_factors)
    slots = dict(zip(DENSITIES, target.densities, strict=True)) | {"penalty": target.penalty}
    slots |= target.nesting._asdict()
    slots |= dict(zip(UPPER_DENSITIES, target.nesting.densities, strict=False))
    for role in structure.dependent_roles:
        name = structure.roles[role]
        as_in_block = copy(sites[name]["fn"])
        for slot in terms.slots_of(role, as_in_block).keys() - structure.free.keys():
            setattr(as_in_block, slot, slots[slot])
        total += terms.log_prob(sites[name]) - as_in_block.log_prob(sites[name]["value"])
    total = jnp.where(total < jnp.inf, total, -jnp.inf)
    return jnp.where((own == UNDEFINED) & (total > -jnp.inf), own, total)


def log_unscored(sites: Sites, structure: ModelStructure) -> Array:
    """The parts that a block cannot change: those that depend only on the sites that JAX moves."""
    names = structure.unscored_factors if structure.jax_sites else ()
    return jnp.zeros(()) + sum(terms.log_prob(sites[name]) for name in names)
