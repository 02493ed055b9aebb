"""posterior.nc: ArviZ's netCDF layout, with the world and the settings in `constant_data`."""

from os import PathLike
from typing import Any

import numpy as np

from hierarchy_ppl.posterior.condition import Conditioning, Pin
from hierarchy_ppl.posterior.datasets import draw_groups, variable_names
from hierarchy_ppl.posterior.diagnostics import Diagnostics, as_table
from hierarchy_ppl.posterior.draws import PosteriorDraws
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.netcdf import Groups, Record, StoredFormat

# Version 1 stored masks as booleans, with no list of them, and had no sampled evidence
# and no condition. Version 2 had no span of rewards.
FORMAT = StoredFormat("posterior", "infer", 3, "/posterior", "hierarchy_ppl_format")

SETTINGS = ("method", "model", "parameters", "seed", "seconds", "versions")
_EXACT_AXES = {
    "labels": ("partition", "node"),
    "probabilities": ("partition",),
    "state_rewards": ("node",),
    "bridge_probabilities": ("pair",),
    "edge_probabilities": ("hidden_pair",),
    "upper_labels": ("upper_partition", "node"),
    "upper_probabilities": ("upper_partition",),
}


def write(posterior: PosteriorDraws, path: str | PathLike[str]) -> None:
    world, samples, exact = posterior.world, posterior.samples, posterior.exact
    diagnostics = posterior.diagnostics
    record = {name: getattr(posterior, name) for name in SETTINGS}
    record["sites"] = variable_names(samples)
    record["masks"] = [site for site, values in samples.items() if values.dtype == bool]
    rows = diagnostics.table.reset_index().to_numpy().tolist()
    record["diagnostics"] = vars(diagnostics) | {"table": rows}
    if posterior.log_evidence is not None:
        record["evidence"] = (posterior.log_evidence, posterior.log_evidence_error)
    constants: dict[str, Any] = {}
    if exact is not None:
        fields = exact._asdict()
        for name, axes in _EXACT_AXES.items():
            if (values := fields.pop(name)) is not None and len(values):
                constants[f"exact_{name}"] = (axes, np.asarray(values))
        record["exact"] = fields
    if posterior.condition is not None:
        record["condition"] = posterior.condition._asdict()
        if (kept := record["condition"].pop("kept")) is not None:
            constants["kept"] = (("run_chain", "run_draw"), kept.view(np.int8))

    groups = draw_groups(posterior, samples, posterior.upper)
    groups["posterior"].attrs |= {
        "inference_library": "hierarchy-ppl",
        "inference_library_version": posterior.versions["hierarchy-ppl"],
    }
    FORMAT.write(path, world, record, {f"/{name}": g for name, g in groups.items()}, constants)


def read(path: str | PathLike[str]) -> Record:
    """The arguments of `Posterior` that a file holds."""
    return FORMAT.read(path, _arguments)


def _arguments(record: Record, groups: Groups) -> Record:
    draws, constants = groups["/posterior"], groups["/constant_data"]
    arguments = {name: record[name] for name in (*SETTINGS, "world")}
    arguments["samples"] = {site: draws[name].to_numpy() for site, name in record["sites"].items()}
    for site in record.get("masks", ()):
        arguments["samples"][site] = arguments["samples"][site].view(bool)
    table = as_table(record["diagnostics"].pop("table"))
    arguments["diagnostics"] = Diagnostics(**record["diagnostics"], table=table)
    if "upper" in draws:
        arguments["upper"] = draws["upper"].to_numpy()
    if "/sample_stats" in groups:
        stats = {name: stat.to_numpy() for name, stat in groups["/sample_stats"].data_vars.items()}
        arguments |= {"log_density": stats.pop("lp", None), "sample_stats": stats}
    arguments["evidence"] = record.get("evidence")
    if "exact" in record:
        stored = [name for name in _EXACT_AXES if f"exact_{name}" in constants]
        arrays = {name: constants[f"exact_{name}"].to_numpy() for name in stored}
        arguments["exact"] = ExactResult(**record["exact"], **arrays)
    if condition := record.get("condition"):
        condition["pins"] = tuple(Pin(*pin) for pin in condition["pins"])
        kept = constants["kept"].to_numpy().view(bool) if "kept" in constants else None
        arguments["condition"] = Conditioning(**condition, kept=kept)
    return arguments
