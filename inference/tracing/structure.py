"""Decide, from what depends on what in a model, how each site is moved or scored."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.ops.provenance import eval_provenance

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.terms import SLOTS, BoundModel, Site, Sites
from hierarchy_ppl.worlds.world import World

Needs = dict[tuple[str, str], frozenset[str]]


@dataclass(frozen=True)
class ModelStructure:
    latents: dict[str, jax.ShapeDtypeStruct]
    roles: dict[str, str]  # role → the site that the compiled moves score in it
    free: dict[str, str]  # density slot → the Beta site that the compiled moves move
    redrawn: dict[str, str]  # of links, bridges, theta and mu, those that are summed out
    nuts_sites: tuple[str, ...]  # the other continuous latents: fixed in a block, and moved by NUTS
    nuts_factors: tuple[str, ...]  # the sites whose density depends on those
    extra_factors: tuple[str, ...]  # sites that depend on the block, which it does not score
    dependent_roles: tuple[str, ...]  # roles whose parameters depend on the block
    constants: tuple[str, ...]  # observed sites that depend on no latent
    deterministic: tuple[str, ...]

    @property
    def needs_correction(self) -> bool:
        return bool(self.extra_factors or self.dependent_roles)

    @property
    def is_closed(self) -> bool:
        """Whether one fixed `Target` is the whole posterior."""
        return "cluster" in self.latents and not self.nuts_sites and not self.needs_correction


def find_structure(model: BoundModel, world: World) -> ModelStructure:
    """Trace `model` without computing anything, and refuse it if it cannot be sampled."""
    if not world.is_observed:
        raise InputError("World.unobserved is for Predictive; use its observe(draw) to infer.")
    latents, discrete = _find_latents(model, world)
    roles: dict[str, str] = {}
    betas: dict[str, str] = {}
    deterministic: list[str] = []

    def ingredients(**values: Any) -> dict[tuple[str, str], Any]:
        sites = terms.run(model, values)
        roles.update(terms.match_terms(sites, world))
        betas.update(terms.match_densities(sites, roles))
        deterministic.extend(name for name, site in sites.items() if site["type"] != "sample")
        return _ingredients(sites, roles, betas)

    traced = eval_provenance(ingredients, **latents)
    needs = {key: frozenset().union(*jax.tree.leaves(part)) for key, part in traced.items()}
    for name in discrete - {"cluster", roles.get("links"), roles.get("bridges")}:
        raise ModelError(
            f"The discrete site {name!r} cannot be sampled. The kernel moves `cluster`, and one "
            "pair of latent Links and Bridges that are given it unchanged; sum other ones out."
        )
    return _assign(latents, discrete, roles, betas, needs, tuple(deterministic))


def _find_latents(model: BoundModel, world: World) -> tuple[dict[str, Any], frozenset[str]]:
    discrete: set[str] = set()

    def placeholder(site: Site) -> Any:
        if site["type"] != "sample" or site["is_observed"]:
            return None
        if site["value"] is not None:
            raise ModelError(
                f"The site {site['name']!r} is given a value, by `substitute` or `replay`, but is "
                "still latent. To hold it fixed, use numpyro.handlers.condition."
            )
        support, shape = site["fn"].support, site["fn"].shape(site["kwargs"]["sample_shape"])
        if not support.is_discrete:
            return jnp.zeros(shape)
        discrete.add(site["name"])
        return jnp.zeros(shape, bool if isinstance(site["fn"], hd.Links | hd.Bridges) else "int32")

    def latent_values() -> dict[str, Any]:
        trace = handlers.trace(handlers.substitute(model, substitute_fn=placeholder)).get_trace()
        _check_cluster(trace.get("cluster"), world)
        return {
            name: site["value"]
            for name, site in trace.items()
            if site["type"] == "sample" and not site["is_observed"]
        }

    with numpyro.validation_enabled():
        return jax.eval_shape(latent_values), frozenset(discrete)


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


def _ingredients(sites: Sites, roles: dict[str, str], betas: dict[str, str]) -> dict[Any, Any]:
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
            parts |= {(name, slot): getattr(term, slot) for slot in SLOTS[role]}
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
            parts[name, "own"] = term.reward_sd, site["value"]
        elif name in betas.values():
            parts[name, "own"] = term.concentration1, term.concentration0
        elif role is None:
            parts[name, "whole"] = terms.log_prob(site)
    return parts


def _assign(
    latents: dict[str, Any],
    discrete: frozenset[str],
    roles: dict[str, str],
    betas: dict[str, str],
    needs: Needs,
    deterministic: tuple[str, ...],
) -> ModelStructure:
    by_site: dict[str, frozenset[str]] = {}
    for (name, _), used in needs.items():
        by_site[name] = by_site.get(name, frozenset()) | used

    def uses(name: str) -> int:
        return sum(name in used for used in needs.values())

    def follows_block(role: str) -> bool:
        return role in roles and bool(by_site[roles[role]] & discrete)

    if "tasks" in roles and needs[roles["tasks"], "data"] & discrete:
        raise ModelError("The tasks are data, and cannot depend on the partition.")
    if needs.get(("cluster", "data")):
        raise ModelError("A conditioned 'cluster' must be a constant.")
    free = {
        slot: name
        for slot, name in betas.items()
        if uses(name) == 1 and not by_site[name] & discrete
    }
    is_theta_free = "theta" in roles and not (
        uses(roles["theta"]) or follows_block("theta") or follows_block("mu")
    )
    is_mu_free = is_theta_free and roles["mu"] in latents
    is_mu_free = is_mu_free and not uses(roles["mu"]) and not follows_block("rewards")
    dropped = ["theta", "mu", "rewards"][3 if is_mu_free else 2 if is_theta_free else 0 :]
    dependent_roles = tuple(role for role in SLOTS if follows_block(role))

    # From here on, `by_site` also counts each site's own value and the wiring that was matched.
    for name in latents:
        by_site[name] = by_site.get(name, frozenset()) | {name}
    for role, parents in (("mu", ("theta",)), ("rewards", ("mu",))):
        if role in roles:
            by_site[roles[role]] |= {roles[parent] for parent in parents} & set(latents)
    if "mu" in roles:
        by_site[roles["mu"]] |= {"cluster"} & discrete

    roles = {role: name for role, name in roles.items() if role not in dropped}
    collapsed = ["links", "bridges", "theta"] + ["mu"] * is_mu_free
    redrawn = {role: roles[role] for role in collapsed if role in roles}
    moved = {"cluster", *redrawn.values(), *free.values()}
    held = tuple(name for name in latents if name not in moved)
    others = [name for name in by_site if name not in {*roles.values(), *free.values()}]
    return ModelStructure(
        latents=latents,
        roles=roles,
        free=free,
        redrawn=redrawn,
        nuts_sites=held,
        nuts_factors=tuple(name for name, used in by_site.items() if used.intersection(held)),
        extra_factors=tuple(name for name in others if by_site[name] & discrete),
        dependent_roles=dependent_roles,
        constants=tuple(name for name in others if not by_site[name]),
        deterministic=deterministic,
    )
