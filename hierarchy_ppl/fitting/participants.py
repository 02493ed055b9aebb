"""Follow many participants through their trials: on all cores, keeping those that are finished."""

import base64
import math
import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.fitting.data.choices import Choices
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.fitting.data.tables import Tabulator, stack
from hierarchy_ppl.fitting.data.terms import read_inputs
from hierarchy_ppl.fitting.likelihood import grid, rules
from hierarchy_ppl.fitting.lookup import Candidate, find_tabulator, world_key
from hierarchy_ppl.fitting.specs import ModelSpec
from hierarchy_ppl.jobs.running import Workers, run_jobs

_PATIENCE = 20.0  # seconds of work that are worth starting other processes for
_IN_WORKER: dict[str, Tabulator] = {}


def tables(
    candidate: Candidate,
    workers: Workers,
    sessions: Sequence[Session],
    trials: pd.DataFrame,
    values: Mapping[str, Array] | None = None,
) -> list[Choices]:
    """The theory's predictions for each participant, and whatever else the rule reads.

    The theory's fitted parameters take each one's own `values`, or else every node of their grid.
    """
    tabulator, nodes = candidate.tabulator, grid.nodes(candidate.ranges)
    wanted = [
        [
            tabulator.request(session, own, candidate.setting.seed)
            for own in (nodes if values is None else [own_values(candidate, values, number)])
        ]
        for number, session in enumerate(sessions)
    ]
    found = {request: tabulator.recall(request) for requests in wanted for request in requests}
    missing = [request for request, table in found.items() if table is None]
    for request, packed in zip(missing, run(candidate, workers, _table, missing), strict=True):
        found[request] = tabulator.remember(request, Choices(*map(_unpacked, packed)))
    return [
        grid.joined([found[request] for request in requests])._replace(
            **read_inputs(candidate.rule.inputs, tabulator.world, session, trials)
        )
        for session, requests in zip(sessions, wanted, strict=True)
    ]


def probabilities(
    candidate: Candidate,
    workers: Workers,
    sessions: Sequence[Session],
    trials: pd.DataFrame,
    values: Mapping[str, Array],
) -> tuple[Choices, Array]:
    """The stacked tables, and (sessions, trials, options) given each one's own `values`."""
    choices, _ = stack(tables(candidate, workers, sessions, trials, values))
    rule, nothing = candidate.rule._replace(free=()), np.zeros((len(sessions), 0))
    return choices, rules.probabilities(rule, choices, nothing, values)


def own_values(candidate: Candidate, values: Mapping[str, Array], number: int) -> dict[str, float]:
    """One participant's values of the theory's fitted parameters."""
    return {name: float(values[name][number]) for name, _, _ in candidate.ranges}


def run(
    candidate: Candidate, workers: Workers, function: Callable[..., Any], jobs: Sequence[Any]
) -> list[Any]:
    """`function(tabulator, *job)` for each job."""
    work, setting = _Work(candidate, function), candidate.setting
    how = world_key(setting.world), setting.method, setting.particles
    settings = [function.__name__, work.spec.key(workers), how]
    # A function or class may hold things that cannot travel, so it stays unless it is sent.
    patience = _PATIENCE if isinstance(work.spec.model, str) else math.inf
    return run_jobs(work, jobs, settings, workers, patience=patience, label=candidate.name)


class _Work:
    """A theory cannot travel to a worker, so each worker sets it up again, once."""

    def __init__(self, candidate: Candidate, function: Callable[..., Any]) -> None:
        self.spec = ModelSpec.of(candidate.name, candidate.model, candidate.settings)
        self._setting, self._function, self._token = candidate.setting, function, uuid.uuid4().hex
        self._tabulator: Tabulator | None = candidate.tabulator

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tabulator": None}

    def __call__(self, *job: Any) -> Any:
        with jax.enable_x64():
            return self._function(self._tabulator or self._set_up(), *job)

    def _set_up(self) -> Tabulator:
        if self._token not in _IN_WORKER:
            _IN_WORKER.clear()
            with warnings.catch_warnings(action="ignore"):  # the caller has given them
                tabulator = find_tabulator(self.spec.model, self._setting, self.spec.parameters)
            self.spec.check_unchanged()
            _IN_WORKER[self._token] = tabulator
        return _IN_WORKER[self._token]


def _table(tabulator: Tabulator, *request: Any) -> list[Any]:
    """As text that keeps every bit, and is quicker to write than JSON's numbers."""
    return [
        None if field is None else [field.shape, base64.b64encode(field.astype("<f8")).decode()]
        for field in tabulator.tabulate(*request)
    ]


def _unpacked(field: Any) -> Array | None:
    return field and np.frombuffer(base64.b64decode(field[1]), "<f8").reshape(field[0])
