"""fit.nc: each model's draws as netCDF groups, and the rest as one JSON record."""

from collections.abc import Collection, Iterator
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.fitting.results.model_fit import ModelFit, draw_groups
from hierarchy_ppl.fitting.results.own_hierarchy import OwnHierarchy
from hierarchy_ppl.posterior import plain
from hierarchy_ppl.posterior.datasets import variable_names
from hierarchy_ppl.posterior.diagnostics import Diagnostics
from hierarchy_ppl.posterior.netcdf import Groups, Record, StoredFormat
from hierarchy_ppl.worlds.several import UNNAMED, by_name

FORMAT = StoredFormat("fit", "fit", 3, "/", "hierarchy_ppl_fit_format")

_PLAIN_FIELDS = ("name", "held", "conditions", "warnings", "likelihood", "table_error", "start")


def write(fields: Record, path: str | PathLike[str]) -> None:
    """`fields` are those of a `Fit`."""
    record = {
        "trials": _describe(fields["trials"]),
        "models": list(map(_describe_model, fields["models"].values())),
        "kinds": fields["kinds"].record(),
        **{name: fields[name] for name in ("settings", "seed", "versions")},
    }
    groups: Groups = {}
    for number, model in enumerate(fields["models"].values()):
        groups |= {f"/model_{number}/{name}": group for name, group in draw_groups(model).items()}
        if model.last_hierarchies:
            groups[f"/model_{number}/hierarchies"] = _joined(model.last_hierarchies.values())
    worlds = by_name(fields["world"])
    if UNNAMED not in worlds:  # Version 1 had only the one world of the envelope.
        record["worlds"] = [
            [name, plain.describe_world(world), np.asarray(world.pairs).tolist()]
            for name, world in worlds.items()
        ]
    FORMAT.write(path, next(iter(worlds.values())), record, groups)


def read(path: str | PathLike[str]) -> Record:
    """The arguments of `Fit`, with a list of those of each `ModelFit`."""
    return FORMAT.read(path, _rebuild_fit)


def _describe_model(model: ModelFit) -> dict[str, Any]:
    return {name: getattr(model, name) for name in _PLAIN_FIELDS} | {
        "samples": variable_names(model.samples),
        "participants": _describe(model.participants),
        "individuals": _describe(model.individuals),
        "worlds": None if model.worlds is None else _describe(model.worlds),
        "last_hierarchies": [[who, own.world] for who, own in model.last_hierarchies.items()],
        "checks": {kind: _describe(table) for kind, table in model.checks.items()},
        "diagnostics": vars(model.diagnostics) | {"table": _describe(model.diagnostics.table)},
    }


def _rebuild_fit(record: Record, stored: Groups) -> Record:
    record["trials"] = _rebuild(record["trials"])
    if worlds := record.pop("worlds", None):
        record["world"] = {
            name: plain.rebuild_world(world, np.array(pairs, int)) for name, world, pairs in worlds
        }
    for number, model in enumerate(record["models"]):
        own = f"/model_{number}/"
        groups = {path.removeprefix(own): group for path, group in stored.items()}
        sites = model["samples"].items()
        model["samples"] = {site: groups["posterior"][name].to_numpy() for site, name in sites}
        for field, group, name in (
            ("diverging", "sample_stats", "diverging"),
            ("log_likelihood", "log_likelihood", "responses"),
        ):
            model[field] = groups[group][name].to_numpy() if group in groups else None
        model |= {name: _rebuild(model[name]) for name in ("participants", "individuals")}
        model["worlds"] = _rebuild(model["worlds"]) if model.get("worlds") else None
        people = model.get("last_hierarchies", ())
        model["last_hierarchies"] = dict(_split(groups["hierarchies"], people)) if people else {}
        model["checks"] = {kind: _rebuild(table) for kind, table in model["checks"].items()}
        table = _rebuild(model["diagnostics"].pop("table"))
        model["diagnostics"] = Diagnostics(**model["diagnostics"], table=table)
    return record


def _joined(hierarchies: Collection[OwnHierarchy]) -> Any:
    """Everyone's arrays, end to end."""
    import xarray

    return xarray.Dataset(
        {
            "shapes": (("person", "axis"), [own.levels.shape for own in hierarchies]),
            "labels": ("label", np.concatenate([own.levels.ravel() for own in hierarchies])),
            "probabilities": (("given", "row"), np.hstack([own[2:] for own in hierarchies])),
        }
    )


def _split(group: Any, people: list[list[str]]) -> Iterator[tuple[str, OwnHierarchy]]:
    shapes = group["shapes"].to_numpy()
    labels = np.split(group["labels"].to_numpy(), np.cumsum(shapes.prod(axis=1)))
    weights = np.split(group["probabilities"].to_numpy(), np.cumsum(shapes[:, 0]), axis=1)
    for (who, world), shape, own, rows in zip(people, shapes, labels, weights, strict=False):
        yield who, OwnHierarchy(world, own.reshape(shape), *rows)


def _describe(frame: pd.DataFrame) -> dict[str, Any]:
    """Columns as lists. A named index is kept."""
    index = frame.index.name
    columns = (frame.reset_index() if index else frame).items()
    return {"index": index, "columns": [[n, str(c.dtype), c.tolist()] for n, c in columns]}


def _rebuild(described: dict[str, Any]) -> pd.DataFrame:
    columns = {name: pd.Series(values, dtype=kind) for name, kind, values in described["columns"]}
    frame = pd.DataFrame(columns)
    return frame.set_index(described["index"]) if described["index"] else frame
