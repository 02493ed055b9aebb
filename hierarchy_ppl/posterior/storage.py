"""posterior.nc: ArviZ's netCDF layout, with the world and the settings in `constant_data`."""

from __future__ import annotations

import platform
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarchy_ppl import __version__
from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.posterior import plain
from hierarchy_ppl.posterior.datasets import draw_groups, variable_names
from hierarchy_ppl.posterior.diagnostics import Diagnostics, as_table
from hierarchy_ppl.posterior.exact import ExactResult

if TYPE_CHECKING:
    from hierarchy_ppl.posterior.posterior import Posterior

FILE_NAME = "posterior.nc"
FORMAT_VERSION = 1

_VERSION_KEY = "hierarchy_ppl_format"
_SETTINGS = ("method", "model", "parameters", "seed", "seconds", "versions")
_EXACT_AXES = {
    "labels": ("partition", "node"),
    "probabilities": ("partition",),
    "state_rewards": ("node",),
    "bridge_probabilities": ("pair",),
}


@cache
def installed_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpyro", "jax", "numba", "numpy", "arviz")}
    return {"hierarchy-ppl": __version__, "python": platform.python_version(), **libraries}


def file_of(path: str | PathLike[str]) -> Path:
    return Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)


def write(posterior: Posterior, path: Path) -> None:
    import xarray

    world, samples, exact = posterior.world, posterior.samples, posterior.exact
    diagnostics = posterior.diagnostics
    record = {name: getattr(posterior, name) for name in _SETTINGS}
    record["sites"] = variable_names(samples)
    record["world"] = plain.describe_world(world)
    rows = diagnostics.table.reset_index().to_numpy().tolist()
    record["diagnostics"] = vars(diagnostics) | {"table": rows}
    constants: dict[str, Any] = {"pairs": (("pair", "end"), np.asarray(world.pairs))}
    if exact is not None:
        fields = exact._asdict()
        for name, axes in _EXACT_AXES.items():
            if (values := fields.pop(name)) is not None:
                constants[f"exact_{name}"] = (axes, np.asarray(values))
        record["exact"] = fields
    constants["record"] = ("byte", np.frombuffer(plain.dumps(record), dtype=np.uint8))

    groups = draw_groups(world, samples, posterior.log_density, samples, posterior.upper)
    groups["constant_data"] = xarray.Dataset(constants)
    groups["posterior"].attrs |= {
        "inference_library": "hierarchy-ppl",
        "inference_library_version": posterior.versions["hierarchy-ppl"],
        _VERSION_KEY: FORMAT_VERSION,
    }
    encoding = {
        f"/{name}": {key: _packing(values) for key, values in group.data_vars.items()}
        for name, group in groups.items()
    }
    with staged_file(path) as scratch:
        xarray.DataTree.from_dict(groups).to_netcdf(scratch, engine="h5netcdf", encoding=encoding)


def _packing(values: Any) -> dict[str, Any]:
    if values.size == 0:
        return {}
    # Random floats shrink by a tenth at best, for most of the time that saving would take.
    squeeze = {} if values.dtype.kind == "f" else {"zlib": True, "complevel": 1, "shuffle": True}
    return {"fletcher32": True, **squeeze}


def read(path: Path) -> dict[str, Any]:
    """The arguments of `Posterior` that a file holds."""
    import xarray

    if not path.is_file():
        raise InputError(f"There is no {path}. Name the --out folder of infer, or a saved file.")
    with path.open("rb") as file:
        try:
            groups = xarray.open_groups(file, engine="h5netcdf", phony_dims="access")
            try:
                stored = int(groups["/posterior"].attrs[_VERSION_KEY])
                if stored <= FORMAT_VERSION:
                    return _arguments(groups)
            finally:
                for group in groups.values():
                    group.close()
        except MemoryError:
            raise
        except Exception as error:  # HDF5 and xarray raise many kinds on a damaged file
            raise InputError(
                f"{path} is damaged, or is not a posterior that hierarchy-ppl saved. "
                "Run infer again to make one."
            ) from error
    raise InputError(
        f"{path} has format version {stored}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade hierarchy-ppl to open it."
    )


def _arguments(groups: dict[str, Any]) -> dict[str, Any]:
    draws, constants = groups["/posterior"], groups["/constant_data"]
    record = plain.loads(constants["record"].to_numpy().tobytes())
    arguments = {name: record[name] for name in _SETTINGS}
    arguments["world"] = plain.rebuild_world(record["world"], constants["pairs"].to_numpy())
    arguments["samples"] = {site: draws[name].to_numpy() for site, name in record["sites"].items()}
    table = as_table(record["diagnostics"].pop("table"))
    arguments["diagnostics"] = Diagnostics(**record["diagnostics"], table=table)
    if "upper" in draws:
        arguments["upper"] = draws["upper"].to_numpy()
    if "/sample_stats" in groups:
        arguments["log_density"] = groups["/sample_stats"]["lp"].to_numpy()
    if "exact" in record:
        stored = [name for name in _EXACT_AXES if f"exact_{name}" in constants]
        arrays = {name: constants[f"exact_{name}"].to_numpy() for name in stored}
        arguments["exact"] = ExactResult(**record["exact"], **arrays)
    return arguments
