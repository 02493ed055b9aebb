"""fit.nc: each model's draws as netCDF groups, and the rest as one JSON record."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.posterior import plain
from hierarchy_ppl.posterior.datasets import variable_names
from hierarchy_ppl.posterior.diagnostics import Diagnostics

if TYPE_CHECKING:
    from hierarchy_ppl.fitting.results.fits import Fit, ModelFit

FILE_NAME = "fit.nc"
FORMAT_VERSION = 1

_VERSION_KEY = "hierarchy_ppl_fit_format"
_PLAIN_FIELDS = ("name", "held", "conditions", "warnings", "likelihood", "table_error")


def file_of(path: str | PathLike[str]) -> Path:
    return Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)


def draw_groups(model: ModelFit) -> dict[str, Any]:
    """ArviZ's groups, as xarray datasets."""
    import xarray

    if model.diverging is None:
        return {}
    cells = model.individuals.drop_duplicates(["participant", "condition"])
    individuals = cells["participant"].tolist()
    if len(set(individuals)) < len(individuals):
        individuals = (cells["participant"] + ", " + cells["condition"]).tolist()
    labels = {"condition": model.conditions, "individual": individuals}
    labels["participant"] = model.participants.index.tolist()
    labels |= dict(zip(("chain", "draw"), map(np.arange, model.diverging.shape), strict=True))

    def variable(values: Any, last_axis: str = "") -> Any:
        axes = ("chain", "draw", last_axis)[: values.ndim]
        return xarray.DataArray(values, {axis: labels[axis] for axis in axes}, axes)

    names = variable_names(model.samples)
    posterior = {names[k]: variable(v, k.rpartition("_by_")[2]) for k, v in model.samples.items()}
    groups = {"posterior": posterior, "sample_stats": {"diverging": variable(model.diverging)}}
    if model.log_likelihood is not None:
        groups["log_likelihood"] = {"responses": variable(model.log_likelihood, "participant")}
    return {name: xarray.Dataset(variables) for name, variables in groups.items()}


def write(fit: Fit, path: Path) -> None:
    import xarray

    record = {
        "world": plain.describe_world(fit.world),
        "trials": _describe(fit.trials),
        "models": list(map(_describe_model, fit.models.values())),
        **{name: getattr(fit, name) for name in ("settings", "seed", "versions")},
    }
    constants = {
        "pairs": (("pair", "end"), np.asarray(fit.world.pairs)),
        "record": ("byte", np.frombuffer(plain.dumps(record), dtype=np.uint8)),
    }
    groups = {"/": xarray.Dataset(attrs={_VERSION_KEY: FORMAT_VERSION})}
    groups["/constant_data"] = xarray.Dataset(constants)
    for number, model in enumerate(fit.models.values()):
        groups |= {f"/model_{number}/{name}": group for name, group in draw_groups(model).items()}
    encoding: dict[str, dict[Any, Any]] = {
        name: {key: {"fletcher32": True} for key, values in group.items() if values.size}
        for name, group in groups.items()
    }
    encoding["/constant_data"]["record"]["zlib"] = True
    with staged_file(path) as scratch:
        xarray.DataTree.from_dict(groups).to_netcdf(scratch, engine="h5netcdf", encoding=encoding)


def read(path: Path) -> dict[str, Any]:
    """The arguments of `Fit`, with a list of those of each `ModelFit`."""
    import xarray

    if not path.is_file():
        raise InputError(f"There is no {path}. Name the --out folder of fit, or a saved file.")
    with path.open("rb") as file:
        try:
            with xarray.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
                stored = int(tree.attrs[_VERSION_KEY])
                fields = _rebuild_fit(tree) if stored <= FORMAT_VERSION else None
        except MemoryError:
            raise
        except Exception as error:  # HDF5 and xarray raise many kinds on a damaged file
            message = f"{path} is damaged, or is not a fit that hierarchy-ppl saved."
            raise InputError(f"{message} Run fit again to make one.") from error
    if fields is None:
        raise InputError(
            f"{path} is a fit of format version {stored}, newer than this release's "
            f"{FORMAT_VERSION}. Upgrade hierarchy-ppl to open it."
        )
    return fields


def _describe_model(model: ModelFit) -> dict[str, Any]:
    return {name: getattr(model, name) for name in _PLAIN_FIELDS} | {
        "samples": variable_names(model.samples),
        "participants": _describe(model.participants),
        "individuals": _describe(model.individuals),
        "checks": {kind: _describe(table) for kind, table in model.checks.items()},
        "diagnostics": vars(model.diagnostics) | {"table": _describe(model.diagnostics.table)},
    }


def _rebuild_fit(tree: Any) -> dict[str, Any]:
    record = plain.loads(tree["constant_data/record"].to_numpy().tobytes())
    record["world"] = plain.rebuild_world(record["world"], tree["constant_data/pairs"].to_numpy())
    record["trials"] = _rebuild(record["trials"])
    for number, model in enumerate(record["models"]):
        groups = tree.get(f"model_{number}", {})
        sites = model["samples"].items()
        model["samples"] = {site: groups["posterior"][name].to_numpy() for site, name in sites}
        for field, group, name in (
            ("diverging", "sample_stats", "diverging"),
            ("log_likelihood", "log_likelihood", "responses"),
        ):
            model[field] = groups[group][name].to_numpy() if group in groups else None
        model |= {name: _rebuild(model[name]) for name in ("participants", "individuals")}
        model["checks"] = {kind: _rebuild(table) for kind, table in model["checks"].items()}
        table = _rebuild(model["diagnostics"].pop("table"))
        model["diagnostics"] = Diagnostics(**model["diagnostics"], table=table)
    return record


def _describe(frame: pd.DataFrame) -> dict[str, Any]:
    """Columns as lists. A named index is kept."""
    index = frame.index.name
    columns = (frame.reset_index() if index else frame).items()
    return {"index": index, "columns": [[n, str(c.dtype), c.tolist()] for n, c in columns]}


def _rebuild(described: dict[str, Any]) -> pd.DataFrame:
    columns = {name: pd.Series(values, dtype=kind) for name, kind, values in described["columns"]}
    frame = pd.DataFrame(columns)
    return frame.set_index(described["index"]) if described["index"] else frame
