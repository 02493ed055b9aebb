"""Who follows which model. It costs about as much as a fit, so it waits until it is wanted."""

from collections.abc import Callable
from typing import Any

from hierarchy_ppl.errors import InputError

_NOT_STORED = "This fit was stored without it, as before version 0.3. Fit the models again."


class Kinds:
    """Plain values, or a function that gives them. Pickling calls it: it holds users' code."""

    def __init__(self, source: dict[str, Any] | Callable[[], dict[str, Any]] | None = None) -> None:
        self._source = source or {"refusal": _NOT_STORED}

    def record(self) -> dict[str, Any]:
        if callable(self._source):
            self._source = self._source()
        return self._source

    @property
    def is_known(self) -> bool:
        """Whether it has been computed."""
        return not callable(self._source) and "refusal" not in self._source

    @property
    def doubt(self) -> str:
        """Why it cannot be trusted, if it has been computed and cannot."""
        if not self.is_known or not (doubts := self.record().get("doubts")):
            return ""
        remedy = "Leave out models that predict alike, or hold some of their parameters fixed."
        return f"The prevalence is unreliable, because {' and '.join(doubts)}. {remedy}"

    def __getitem__(self, name: str) -> Any:
        if "refusal" in (record := self.record()):
            raise InputError(f"There is no {name} to give. {record['refusal']}")
        return record[name]

    def __getstate__(self) -> dict[str, Any]:
        return {"_source": self.record()}
