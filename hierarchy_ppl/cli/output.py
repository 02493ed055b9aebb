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


def coclustering_of(posterior: Any) -> Any:
    """The matrix for `--json`, or None if it is too large to print."""
    is_small = posterior.world.num_states <= _MOST_STATES_IN_MATRIX
    return posterior.coclustering().to_numpy() if is_small else None


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
