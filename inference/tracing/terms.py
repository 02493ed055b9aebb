"""Recognise, in a model's trace, the terms that the compiled moves can stand for."""

from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro import handlers

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.worlds.world import World

Site = dict[str, Any]
Sites = dict[str, Site]
Values = Mapping[str, Any]
BoundModel = Callable[[], Any]

# The parameters of each term about the graph and the tasks.
SLOTS = {
    "links": ("p_high", "q_2", "p_top"),
    "edges": ("p", "q"),
    "connected": ("penalty",),
    "tasks": ("p_task",),
    "groups": ("alpha_2",),
    "groups_connected": ("penalty_2",),
}
MASKS = hd.Links | hd.NestedLinks | hd.Bridges | hd.HiddenEdges


def slots_of(role: str, term: Any) -> dict[str, Any]:
    return {slot: getattr(term, slot) for slot in SLOTS[role] if hasattr(term, slot)}


def run(model: BoundModel, values: Values) -> Sites:
    """The sample and deterministic sites of one run, with the latent sites set to `values`."""
    trace = handlers.trace(handlers.substitute(model, data=dict(values))).get_trace()
    kinds = ("sample", "deterministic")
    return {name: site for name, site in trace.items() if site["type"] in kinds}


def log_prob(site: Site) -> Array:
    """A site's share of the log density, which is −∞ for a latent value outside its support."""
    scale = 1.0 if site["scale"] is None else site["scale"]
    try:
        score = jnp.sum(scale * site["fn"].log_prob(site["value"]))
    except (TypeError, ValueError, IndexError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"The site {site['name']!r} cannot be scored: {reason}") from error
    if site["is_observed"]:
        return score
    return jnp.where(jnp.all(site["fn"].support(site["value"])), score, -jnp.inf)


def normal_parameters(site: Site) -> tuple[Any, Any] | None:
    """The mean and deviation, if the site's elements are independent and alike normals."""
    base = site["fn"]
    while type(base) in (dist.Independent, dist.ExpandedDistribution):
        base = base.base_dist
    return (base.loc, base.scale) if type(base) is dist.Normal and not base.batch_shape else None


def match_terms(sites: Sites, world: World) -> dict[str, str]:
    """Map each role, such as "edges", to the site that plays it exactly as the moves assume.

    Arrays are compared by identity, so a term that is given anything altered is not matched. It
    is then treated like any other factor, which is slower but still exact.
    """
    cluster, roles = sites["cluster"]["value"], {}
    plain = {
        name: site
        for name, site in sites.items()
        if site["type"] == "sample" and site["scale"] is None
    }

    def find(role: str, kind: type, is_observed: bool, fits: Callable[[Any, Any], bool]) -> Any:
        for name, site in plain.items():
            term = site["fn"]
            if (
                type(term) is kind
                and site["is_observed"] == is_observed
                and getattr(term, "cluster", cluster) is cluster
                and getattr(term, "world", world).pairs is world.pairs
                and fits(term, site["value"])
            ):
                roles[role] = name
                return site["value"]
        return None

    def is_seen(edges: Any) -> bool:
        return isinstance(edges, np.ndarray) and np.array_equal(edges, world.observed("edges"))

    if "cluster" in plain and _is_product_form(plain["cluster"]["fn"]):
        roles["cluster"] = "cluster"
    groups = find("groups", hd.Groups, False, lambda term, value: True)
    if groups is None:
        links = find("links", hd.Links, False, lambda term, value: True)
    else:
        links = find("links", hd.NestedLinks, False, lambda term, value: term.groups is groups)
    bridges = find("bridges", hd.Bridges, False, lambda term, value: term.links is links)
    if links is None or bridges is None:
        roles.pop("links", None)
        roles.pop("groups", None)
    elif groups is None:
        find("adjacent", hd.AdjacentLinks, True, lambda term, value: term.bridges is bridges)
    else:
        find("groups_connected", hd.GroupConnectivity, True, lambda term, _: term.groups is groups)
    find("edges", hd.Edges, True, lambda term, value: term.bridges is bridges and is_seen(value))
    graph = None
    if "edges" in roles and not roles.keys() & {"groups", "adjacent"}:
        seen = sites[roles["edges"]]["fn"]
        graph = find("graph", hd.HiddenEdges, False, lambda term, value: term.seen is seen)
    if graph is None:
        find("connected", hd.Connectivity, True, lambda term, value: is_seen(term.edges))
    else:
        find("connected", hd.Connectivity, True, lambda term, value: term.edges is graph)
        find("walks", hd.Walks, True, lambda term, value: term.graph is graph)
    find("tasks", hd.Tasks, True, lambda term, value: _is_task_table(value))

    normals = {
        id(site["value"]): name
        for name, site in plain.items()
        if not site["is_observed"]
        and jnp.shape(site["value"]) == (world.num_states,)
        and normal_parameters(site)
    }

    def has_normal_theta(term: Any, value: Any) -> bool:
        return id(term.theta) in normals and jnp.ndim(term.mu_sd) == 0

    mu = find("mu", hd.StateMeans, False, has_normal_theta)
    if mu is None:
        find("mu", hd.StateMeans, True, has_normal_theta)
    else:
        find("rewards", hd.Rewards, True, lambda term, value: term.mu is mu)
    if "mu" in roles:
        roles["theta"] = normals[id(sites[roles["mu"]]["fn"].theta)]
    return roles


def match_densities(sites: Sites, roles: Mapping[str, str]) -> dict[str, str]:
    """Map each slot, such as "p", to the latent Beta site that fills it, where one does."""
    betas = {
        id(site["value"]): name
        for name, site in sites.items()
        if type(site.get("fn")) is dist.Beta and not site["is_observed"] and site["scale"] is None
    }
    fillers = {
        slot: id(value)
        for role in ("links", "edges", "tasks")
        if role in roles
        for slot, value in slots_of(role, sites[roles[role]]["fn"]).items()
    }
    return {slot: betas[filler] for slot, filler in fillers.items() if filler in betas}


def match_cluster_factors(sites: Sites, world: World) -> list[str]:
    """The observed `ClusterFactor`s that are given the world and the partition unchanged."""
    return [
        name
        for name, site in sites.items()
        if type(site.get("fn")) in (hd.ClusterFactor, hd.ClusterLikelihood, hd.DriftingRewards)
        and site["is_observed"]
        and np.ndim(site["value"]) == np.ndim(site["scale"]) == 0
        and site["fn"].cluster is sites["cluster"]["value"]
        and site["fn"].world.pairs is world.pairs
    ]


def _is_task_table(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | Array)
    return is_array and value.shape[1:] == (3,)


def _is_product_form(prior: Any) -> bool:
    return isinstance(prior, hd.PartitionPrior) and all(
        getattr(type(prior), method) is getattr(hd.PartitionPrior, method)
        for method in ("log_prob", "_count", "_score")
    )
