"""What a command prints and writes."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

_MOST_STATES_IN_MATRIX = 500


class Files(NamedTuple):
    """What a command saves: `write(path)` writes `what`, whole or not at all."""

    what: str
    path: str
    write: Callable[[str], object]


class Output(NamedTuple):
    """A command's result: `data` for `--json`, and `text` for people."""

    data: dict[str, Any]
    text: str
    files: Files | None = None

    def as_json(self) -> str:
        return json.dumps(_plain(self.data), allow_nan=False)


def coclustering_of(posterior: Any, *, is_upper: bool = False) -> Any:
    """The matrix for `--json`, or None if there is none or it is too large to print."""
    if posterior.world.num_states > _MOST_STATES_IN_MATRIX or (
        is_upper and posterior.upper is None
    ):
        return None
    return (posterior.upper_coclustering() if is_upper else posterior.coclustering()).to_numpy()


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
