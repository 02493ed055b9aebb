"""Decide, from what depends on what in a model, how each site is moved or scored."""

from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.ops.provenance import eval_provenance

from hierarchy_ppl import distributions as hd
from hierarchy_ppl import limits
from hierarchy_ppl.distributions.term import Term
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.moves.target import UPPER_DENSITIES
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.tables import Limbs
from hierarchy_ppl.inference.tracing.terms import SLOTS, BoundModel, Site, Sites
from hierarchy_ppl.posterior.quantities import UPPER
from hierarchy_ppl.worlds.world import World

MOST_VALUES = 1_000  # of a discrete site, since each is tried in turn
_MOST_SCALARS = 16  # NUTS does better on more, since it moves them together
_MASKS_AND_LABELS = ("links", "bridges", "graph", "groups")  # roles that a block draws
Needs = dict[tuple[str, str], frozenset[str]]


@dataclass(frozen=True)
class ModelStructure:
    """Which part of the sampler moves each latent site, and which scores each site.

    A *block* is a run of compiled moves. It changes `cluster`, the free densities and the scalars,
    and then draws the sites that it had summed out. A model's other latent sites stay fixed during
    a block, and JAX moves them in between.
    """

    latents: dict[str, jax.ShapeDtypeStruct]
    roles: dict[str, str]  # role → the site that the compiled moves score in it
    free: dict[str, str]  # density slot → the Beta site that the compiled moves move
    redrawn: dict[str, str]  # role → each other site that a block draws, such as links and theta
    own_sites: tuple[str, ...]  # all the other latents
    ranges: dict[str, tuple[int, int]]  # the least and greatest value of those that are discrete
    are_scalars: bool  # whether the compiled moves move them, and not JAX
    own_factors: tuple[str, ...]  # the sites whose density depends on them
    cluster_factors: dict[str, Limbs]  # ClusterFactors that the compiled moves score
    partition_factors: tuple[str, ...]  # other sites that they score, on the whole partition
    extra_factors: tuple[str, ...]  # sites that depend on the block, which it does not score
    dependent_roles: tuple[str, ...]  # roles whose parameters depend on the block
    constants: tuple[str, ...]  # observed sites that depend on no latent
    deterministic: tuple[str, ...]
    by_cluster: tuple[str, ...]  # own sites, not single numbers, that meet `cluster` in a density
    is_reweighable: bool  # whether the extra factors depend on no latent but `cluster`

    @property
    def scalars(self) -> tuple[str, ...]:
        return self.own_sites if self.are_scalars else ()

    @property
    def jax_sites(self) -> tuple[str, ...]:
        return () if self.are_scalars else self.own_sites

    @property
    def nuts_sites(self) -> tuple[str, ...]:
        return tuple(name for name in self.jax_sites if name not in self.ranges)

    @property
    def unscored_factors(self) -> tuple[str, ...]:
        """The sites that depend on the model's own sites alone, such as their priors."""
        scored = {*self.roles.values(), *self.free.values(), *self.extra_factors}
        scored |= {*self.cluster_factors, *self.partition_factors}
        return tuple(name for name in self.own_factors if name not in scored)

    @property
    def needs_correction(self) -> bool:
        return bool(self.extra_factors or self.dependent_roles)

    @property
    def is_compiled(self) -> bool:
        """Whether one `Target` is the whole posterior, so that sampling needs no JAX."""
        return "cluster" in self.latents and not self.jax_sites and not self.needs_correction

    @property
    def latent_structure(self) -> list[str]:
        """The sites of a latent graph or of groups of clusters, which no formula sums out."""
        return [self.roles[role] for role in ("graph", "groups") if role in self.roles]

    @property
    def is_closed(self) -> bool:
        """Whether that `Target` is over the partition and four densities alone."""
        return self.is_compiled and not self.own_sites and not self.latent_structure


@dataclass(frozen=True)
class Dependencies:
    """What tracing a model showed."""

    latents: dict[str, jax.ShapeDtypeStruct]
    ranges: dict[str, tuple[int, int]]
    block: frozenset[str]  # the discrete sites that the compiled moves draw
    roles: dict[str, str]
    betas: dict[str, str]
    cluster_factors: tuple[str, ...]
    needs: Needs  # (site, ingredient of its density) → the latents that it is computed from
    deterministic: tuple[str, ...]


def find_dependencies(model: BoundModel, world: World) -> Dependencies:
    """Trace `model` without computing anything, and refuse it if it cannot be sampled."""
    if not world.is_observed:
        raise InputError("World.unobserved is for Predictive; use its observe(draw) to infer.")
    latents, discrete = _find_latents(model, world)
    roles: dict[str, str] = {}
    betas: dict[str, str] = {}
    factors: list[str] = []
    deterministic: list[str] = []

    def ingredients(**values: Any) -> dict[tuple[str, str], Any]:
        sites = terms.run(model, values)
        roles.update(terms.match_terms(sites, world))
        betas.update(terms.match_densities(sites, roles))
        factors.extend(terms.match_cluster_factors(sites, world))
        deterministic.extend(name for name, site in sites.items() if site["type"] != "sample")
        return ingredients_of(sites, roles, betas, factors)

    traced = eval_provenance(ingredients, **latents)
    needs = {key: frozenset().union(*jax.tree.leaves(part)) for key, part in traced.items()}
    block = frozenset(discrete.keys() & {"cluster", *map(roles.get, _MASKS_AND_LABELS)})
    ranges = {name: bounds for name, bounds in discrete.items() if bounds and name not in block}
    if "groups" in roles:
        limits.NESTED.check(world.num_states)
        if roles["groups"] != UPPER:
            raise ModelError(f"Name the site of Groups {UPPER!r}, and not {roles['groups']!r}.")
    for name in sorted(discrete.keys() - block - ranges.keys()):
        raise ModelError(
            f"The discrete site {name!r} cannot be sampled. The kernel moves `cluster`, one pair "
            "of latent Links and Bridges that are given it unchanged, either Groups or HiddenEdges "
            "as tomov_nested and tomov_walks have them, and sites with a fixed range of up to "
            f"{MOST_VALUES:,} whole numbers; sum other ones out."
        )
    return Dependencies(
        latents, ranges, block, roles, betas, tuple(factors), needs, tuple(deterministic)
    )


def _find_latents(model: BoundModel, world: World) -> tuple[dict[str, Any], dict[str, Any]]:
    """The latents' shapes, and the range of each discrete one, or None."""
    discrete: dict[str, tuple[int, int] | None] = {}

    def placeholder(site: Site) -> Any:
        if site["type"] != "sample" or site["is_observed"]:
            return None
        if site["value"] is not None:
            raise ModelError(
                f"The site {site['name']!r} is given a value, by `substitute` or `replay`, but is "
                "still latent. To hold it fixed, use numpyro.handlers.condition."
            )
        if isinstance(site["fn"], Term) and not site["fn"].event_shape:
            raise ModelError(
                f"The site {site['name']!r} is a factor, so sample it with obs=True. Its data are "
                "in the term's own arguments."
            )
        support, shape = site["fn"].support, site["fn"].shape(site["kwargs"]["sample_shape"])
        if not support.is_discrete:
            return jnp.zeros(shape)
        is_mask = isinstance(site["fn"], terms.MASKS)
        discrete[site["name"]] = None if is_mask else _range_of(support)
        return jnp.zeros(shape, bool if is_mask else "int32")

    def latent_values() -> dict[str, Any]:
        trace = handlers.trace(handlers.substitute(model, substitute_fn=placeholder)).get_trace()
        _check_cluster(trace.get("cluster"), world)
        return {
            name: site["value"]
            for name, site in trace.items()
            if site["type"] == "sample" and not site["is_observed"]
        }

    with numpyro.validation_enabled():
        return jax.eval_shape(latent_values), discrete


def _range_of(support: Any) -> tuple[int, int] | None:
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    if isinstance(support, type(constraints.boolean)):
        return 0, 1
    if not isinstance(support, constraints.integer_interval):
        return None
    try:
        least, greatest = np.asarray(support.lower_bound), np.asarray(support.upper_bound)
    except jax.errors.TracerArrayConversionError:
        return None
    bounds = int(least.min()), int(greatest.max())
    return bounds if bounds[1] - bounds[0] < MOST_VALUES else None


def _check_cluster(site: Site | None, world: World) -> None:
    if site is None or site["type"] != "sample":
        raise ModelError("The model has no sample site named 'cluster'.")
    if not isinstance(site["fn"].support, type(hd.partitions)):
        raise ModelError(
            "The prior of 'cluster' must be over partitions: use ChineseRestaurant, subclass "
            "PartitionPrior, or give your distribution the support `distributions.partitions`."
        )
    if np.shape(site["value"]) != (world.num_states,):
        raise ModelError(f"'cluster' must have one label for each of {world.num_states} states.")


def ingredients_of(
    sites: Sites, roles: dict[str, str], betas: dict[str, str], factors: list[str]
) -> dict[Any, Any]:
    """What each site's density is computed from, apart from the wiring that was matched."""
    parts: dict[tuple[str, str], Any] = {}
    played = {name: role for role, name in roles.items()}
    for name, site in sites.items():
        if site["type"] != "sample":
            continue
        role, term = played.get(name), site["fn"]
        if name == "cluster" and site["is_observed"]:
            parts[name, "data"] = site["value"]
        if role in SLOTS:
            parts |= {(name, slot): value for slot, value in terms.slots_of(role, term).items()}
            if role == "tasks":
                parts[name, "data"] = site["value"]
        elif role == "cluster":
            one = jnp.ones(())
            parts[name, "own"] = term.log_size_weight(one), term.log_count_weight(one)
        elif role == "theta":
            parts[name, "own"] = terms.normal_parameters(site)
        elif role == "mu":
            parts[name, "own"] = term.mu_sd, site["value"] if site["is_observed"] else ()
        elif role == "rewards":
            parts[name, "own"] = term.reward_sd
            parts[name, "data"] = site["value"], term.world.reward_counts
        elif name in betas.values():
            parts[name, "own"] = term.concentration1, term.concentration0
        elif name in factors:
            tables = jnp.sum(term.states, axis=0), jnp.sum(term.edges, axis=0)
            parts[name, "own"] = term._score_one(jnp.ones(()), *tables), tables, site["scale"]
        elif role is None:
            parts[name, "whole"] = terms.log_prob(site)
    return parts


def assign_sites(
    found: Dependencies, *, fast_factors: dict[str, Limbs], has_scalars: bool, has_plain: bool
) -> ModelStructure:
    """Give each site to the fastest part of the sampler that treats it exactly.

    The compiled moves are given no ClusterFactor but `fast_factors`, and scalars or plain factors
    on the partition only if the flags allow it.
    """
    latents, roles, needs, block = found.latents, found.roles, found.needs, found.block
    by_site: dict[str, frozenset[str]] = {}
    for (name, _), used in needs.items():
        by_site[name] = by_site.get(name, frozenset()) | used

    def uses(name: str) -> int:
        return sum(name in used for used in needs.values())

    def follows_block(role: str) -> bool:
        return role in roles and bool(by_site[roles[role]] & block)

    if "tasks" in roles and needs[roles["tasks"], "data"] & block:
        raise ModelError("The tasks are data, and cannot depend on the partition.")
    if needs.get(("cluster", "data")):
        raise ModelError("A conditioned 'cluster' must be a constant.")
    free = {
        slot: name
        for slot, name in found.betas.items()
        if uses(name) == 1 and not by_site[name] & block
    }
    is_theta_free = "theta" in roles and not (
        uses(roles["theta"]) or follows_block("theta") or follows_block("mu")
    )
    is_mu_free = is_theta_free and roles["mu"] in latents
    is_mu_free = is_mu_free and not uses(roles["mu"]) and not follows_block("rewards")
    # The roles that cannot be summed out, and so are scored like any other site.
    is_summed = {"theta": is_theta_free, "mu": is_theta_free, "rewards": is_mu_free}
    dropped = [role for role, summed in is_summed.items() if not summed]
    dependent_roles = tuple(role for role in SLOTS if follows_block(role))
    if "graph" in roles and "edges" in dependent_roles:
        raise ModelError("With HiddenEdges, p and q cannot depend on the partition or the graph.")
    cluster_factors = {
        name: limbs for name, limbs in fast_factors.items() if not by_site[name] & block
    }

    # From here on, `by_site` also counts each site's own value and the wiring that was matched.
    for name in latents:
        by_site[name] = by_site.get(name, frozenset()) | {name}
    for role, parents in (("mu", ("theta",)), ("rewards", ("mu",))):
        if role in roles:
            by_site[roles[role]] |= {roles[parent] for parent in parents} & set(latents)
    if "graph" in roles:
        by_site[roles["graph"]] |= by_site[roles["edges"]]
    for name in (*found.cluster_factors, *filter(None, [roles.get("mu")])):
        by_site[name] |= {"cluster"} & block

    roles = {role: name for role, name in roles.items() if role not in dropped}
    collapsed = [*_MASKS_AND_LABELS, "theta"] + ["mu"] * is_mu_free
    redrawn = {role: roles[role] for role in collapsed if role in roles}
    own = tuple(
        name for name in latents if name not in {"cluster", *redrawn.values(), *free.values()}
    )
    scored = {*roles.values(), *free.values(), *cluster_factors}
    others = [name for name in by_site if name not in scored]
    on_block = [name for name in others if by_site[name] & block]
    # A formula knows the labels, but not the links or bridges.
    plain = tuple(name for name in on_block if has_plain and by_site[name] & block == {"cluster"})
    extra = tuple(name for name in on_block if name not in plain)
    # The draws of theta and mu, the tasks and the upper level are read once for a whole block.
    once = ("theta", "mu", "rewards", "groups", "groups_connected")
    read_once = [by_site[roles[role]] for role in once if role in roles]
    for slot in UPPER_DENSITIES if "groups" in roles else ():
        read_once.append(by_site[free[slot]] if slot in free else needs[roles["links"], slot])
    read_once += [needs[roles["tasks"], "data"]] if "tasks" in roles else []
    return ModelStructure(
        latents=latents,
        roles=roles,
        free=free,
        redrawn=redrawn,
        own_sites=own,
        ranges=found.ranges,
        are_scalars=has_scalars
        and "cluster" in latents
        and not (extra or dependent_roles)
        and sum(prod(latents[name].shape) for name in own) <= _MOST_SCALARS
        and not any(by_site[name] & block for name in own)
        and not any(used.intersection(own) for used in read_once),
        own_factors=tuple(name for name, used in by_site.items() if used.intersection(own)),
        cluster_factors=cluster_factors,
        partition_factors=plain,
        extra_factors=extra,
        dependent_roles=dependent_roles,
        constants=tuple(name for name in others if not by_site[name]),
        deterministic=found.deterministic,
        by_cluster=tuple(
            name
            for name in own
            if prod(latents[name].shape) >= prod(latents.get("cluster", latents[name]).shape)
            and any({name, "cluster"} <= used for used in by_site.values())
        ),
        is_reweighable=not dependent_roles and all(by_site[name] == {"cluster"} for name in extra),
    )
