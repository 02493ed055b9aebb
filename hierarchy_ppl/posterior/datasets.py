"""Draws as labelled xarray datasets, for ArviZ and for the stored file."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.posterior.arviz_versions import with_lowest_untied
from hierarchy_ppl.posterior.draws import PosteriorDraws
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.posterior.quantities import UPPER

_CLUSTERS = "cluster_label"  # ArviZ 1.x cannot summarise an axis named "label"
_AXES = ("chain", "draw", "node", "pair", _CLUSTERS, "level")
_RESERVED = (*_AXES, "label", "num_clusters", "upper")


class Pointwise(NamedTuple):
    """Log likelihoods, as (chain, draw, ...), and the observations' names if they have any."""

    values: Array
    labels: list[str] | None = None


def variable_names(sites: Iterable[str]) -> dict[str, str]:
    """A distinct name for each site that netCDF allows. NumPyro's scopes put / in names."""
    names: dict[str, str] = {}
    for site in sites:
        name = _storable(site).replace("/", ".").strip() or "_"
        while name in _RESERVED or name in names.values():
            name += "_"
        names[site] = name
    return names


def draw_groups(
    posterior: PosteriorDraws, sites: Iterable[str], upper: Array | None = None
) -> dict[str, Any]:
    """ArviZ's groups `posterior`, with `sites` and `num_clusters`, and `sample_stats`."""
    import xarray

    world, samples = posterior.world, posterior.samples
    size, pairs = world.num_states, len(world.pairs)
    axes = {"cluster": ("node", size), "mu": ("node", size), "theta": (_CLUSTERS, size)}
    axes |= dict.fromkeys(("links", "bridges", "graph"), ("pair", pairs)) | {UPPER: ("node", size)}
    cluster, names = samples["cluster"], variable_names(samples)
    lead = ("chain", "draw")
    variables: dict[str, Any] = {"num_clusters": (lead, cluster.max(axis=2).astype(np.int32) + 1)}
    for site in sites:
        shape = samples[site].shape[2:]
        dims = [f"{names[site]}_dim_{axis}" for axis in range(len(shape))]
        if site in axes and shape == axes[site][1:]:
            dims = [axes[site][0]]
        # ArviZ 1.x cannot summarise booleans.
        values = samples[site].view(np.int8) if samples[site].dtype == bool else samples[site]
        variables[names[site]] = ((*lead, *dims), values)
    if upper is not None:
        variables["upper"] = ((*lead, "level", "node"), upper)
    coords = {"chain": np.arange(cluster.shape[0]), "draw": np.arange(cluster.shape[1])}
    groups = {"posterior": xarray.Dataset(variables, coords)}
    if "node" in groups["posterior"].dims:
        nodes = np.array([_storable(name) for name in world.names], dtype=object)
        groups["posterior"].coords["node"] = nodes
    stats = {"lp": posterior.log_density, **posterior.sample_stats}
    if known := {name: (lead, values) for name, values in stats.items() if values is not None}:
        groups["sample_stats"] = xarray.Dataset(known, coords)
    return groups


def likelihood_group(sites: Mapping[str, Pointwise]) -> Any:
    """ArviZ's group `log_likelihood`."""
    import xarray

    variables = {}
    for site, name in variable_names(sites).items():
        values, labels = sites[site]
        dims = ["chain", "draw", *(f"{name}_dim_{axis}" for axis in range(values.ndim - 2))]
        coords = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
        if labels is not None:
            coords[dims[2]] = np.array(list(map(_storable, labels)), dtype=object)
        variables[name] = xarray.DataArray(with_lowest_untied(values), coords, dims)
    return xarray.Dataset(variables)


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", r"\0")
