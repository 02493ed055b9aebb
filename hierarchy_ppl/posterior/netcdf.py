"""What posterior.nc and fit.nc share: a version, checksums, a JSON record and the refusals."""

import io
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.posterior import plain
from hierarchy_ppl.worlds.world import World

Record = dict[str, Any]
Groups = dict[str, Any]  # xarray datasets by their paths, such as "/posterior"


class StoredFormat(NamedTuple):
    """A kind of file, and the attribute of a group that holds its version."""

    kind: str
    command: str
    version: int
    version_group: str
    version_key: str

    def file_of(self, path: str | PathLike[str]) -> Path:
        return Path(path, f"{self.kind}.nc") if Path(path).is_dir() else Path(path)

    def write(
        self,
        path: str | PathLike[str],
        world: World,
        record: Record,
        groups: Groups,
        constants: Mapping[str, Any] | None = None,
    ) -> None:
        import xarray

        text = plain.dumps(record | {"world": plain.describe_world(world)})
        arrays = {
            "pairs": (("pair", "end"), np.asarray(world.pairs)),
            "record": ("byte", np.frombuffer(text, dtype=np.uint8)),
            **(constants or {}),
        }
        groups = {"/": xarray.Dataset(), **groups, "/constant_data": xarray.Dataset(arrays)}
        groups[self.version_group].attrs[self.version_key] = self.version
        encoding = {
            name: {key: _packing(values) for key, values in group.data_vars.items()}
            for name, group in groups.items()
        }
        # HDF5 crashes the process after a failed write, so it is never given the disk.
        content: Any = io.BytesIO()
        xarray.DataTree.from_dict(groups).to_netcdf(content, engine="h5netcdf", encoding=encoding)
        with staged_file(self.file_of(path)) as scratch:
            scratch.write_bytes(content.getbuffer())

    def read(
        self, path: str | PathLike[str], rebuild: Callable[[Record, Groups], Record]
    ) -> Record:
        """`rebuild(record, groups)` while the file is open. The record holds the `world`."""
        import xarray

        path = self.file_of(path)
        if not path.is_file():
            remedy = f"Name the --out folder of {self.command}, or a saved file."
            raise InputError(f"There is no {path}. {remedy}")
        with path.open("rb") as file:
            try:
                with xarray.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
                    groups = {node.path: node.dataset for node in tree.subtree}
                    stored = int(groups[self.version_group].attrs[self.version_key])
                    if stored <= self.version:
                        return rebuild(_record(groups["/constant_data"]), groups)
            except MemoryError:
                raise
            except Exception as error:  # HDF5 and xarray raise many kinds on a damaged file
                raise InputError(
                    f"{path} is damaged, or is not a {self.kind} that hierarchy-ppl saved. "
                    f"Run {self.command} again to make one."
                ) from error
        raise InputError(
            f"{path} has format version {stored}, and this release reads up to {self.version}. "
            "Upgrade hierarchy-ppl to open it."
        )


def _record(constants: Any) -> Record:
    record = plain.loads(constants["record"].to_numpy().tobytes())
    return record | {"world": plain.rebuild_world(record["world"], constants["pairs"].to_numpy())}


def _packing(values: Any) -> dict[str, Any]:
    if values.size == 0:
        return {}
    # Random floats shrink by a tenth at best, for most of the time that saving would take.
    squeeze = {} if values.dtype.kind == "f" else {"zlib": True, "complevel": 1, "shuffle": True}
    return {"fletcher32": True, **squeeze}
