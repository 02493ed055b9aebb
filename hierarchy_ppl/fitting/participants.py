"""Follow many participants through their trials: on all cores, keeping those that are finished."""

import base64
import math
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.choices import Choices, Kept
from hierarchy_ppl.fitting.candidates import (
    Candidate,
    find_tabulator,
    named_scores,
    pooled_scores,
)
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.fitting.data.tables import Tabulator, stack, with_scores_throughout
from hierarchy_ppl.fitting.data.terms import Inputs, of_options, read_inputs
from hierarchy_ppl.fitting.likelihood import grid, rules
from hierarchy_ppl.fitting.specs import ModelSpec
from hierarchy_ppl.jobs.running import Workers, run_jobs
from hierarchy_ppl.responses.subgoal import NamedState

_PATIENCE = 20.0  # seconds of work that are worth starting other processes for
_IN_WORKER: dict[str, Tabulator] = {}


def tables(
    candidate: Candidate,
    workers: Workers,
    sessions: Sequence[Session],
    trials: pd.DataFrame,
    values: Mapping[str, Array] | None = None,
) -> list[Choices]:
    """The theory's predictions for each session, and whatever else the rule reads.

    The theory's fitted parameters take each one's own `values`, or else every node of their grid.
    """
    nodes, found = grid.nodes(candidate.ranges), dict[int, Choices]()
    for name, numbers in numbers_by_world(sessions).items():
        at = [nodes if values is None else [own_values(candidate, values, n)] for n in numbers]
        own = _of_theory(candidate.within(name), workers, [sessions[n] for n in numbers], at)
        found |= zip(numbers, own, strict=True)
    ordered = with_scores_throughout([found[number] for number in range(len(sessions))])
    is_limited = any(question.offered for session in sessions for question in session.questions)
    names_states = any(isinstance(q.response, NamedState) for s in sessions for q in s.questions)
    has_scores = names_states and ordered[0].scores is not None
    scores = _scores_across_worlds(candidate) if has_scores else None
    completed = []
    for session, table in zip(sessions, ordered, strict=True):
        if is_limited:
            table = table._replace(limited=np.array([[bool(q.offered)] for q in session.questions]))
        if table.kept is not None:
            table = table._replace(kept=table.kept._replace(answers=np.array(session.answers)))
        if scores is not None:
            world = candidate.setting.worlds[session.world]
            table = table._replace(scores=of_options(scores[session.world], world, session))
        completed.append(table._replace(**inputs_of(candidate, session, trials)))
    return completed


def numbers_by_world(sessions: Sequence[Session]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for number, session in enumerate(sessions):
        found[session.world].append(number)
    return found


def inputs_of(
    candidate: Candidate, session: Session, trials: pd.DataFrame, inputs: Inputs | None = None
) -> dict[str, Any]:
    """The terms and columns that the model reads, or only these `inputs`."""
    setting = candidate.setting

    def scores_of(name: str) -> Array:
        return named_scores(name, setting)[session.world]

    world = setting.worlds[session.world]
    return read_inputs(inputs or candidate.rule.inputs, world, session, trials, scores_of)


def _of_theory(
    candidate: Candidate, workers: Workers, sessions: Sequence[Session], at: Sequence[Any]
) -> list[Choices]:
    """On the candidate's one world. `at` lists, for each session, the values to follow it at."""
    tabulator, seed = candidate.tabulator, candidate.setting.seed
    wanted = [
        [tabulator.request(session, own, seed) for own in values]
        for session, values in zip(sessions, at, strict=True)
    ]
    found = {request: tabulator.recall(request) for requests in wanted for request in requests}
    missing = [request for request, table in found.items() if table is None]
    for request, packed in zip(missing, run(candidate, workers, _table, missing), strict=True):
        found[request] = tabulator.remember(request, _unpacked_table(packed))
    return [grid.joined([found[request] for request in requests]) for requests in wanted]


def _scores_across_worlds(candidate: Candidate) -> dict[str, Array] | None:
    """None if there is one world, or if the scores change with experience or fitted parameters."""
    theories = {name: each.theory for name, each in candidate.tabulators.items()}
    if len(theories) == 1 or candidate.ranges or candidate.tabulator.theory.uses_paths:
        return None
    return pooled_scores(theories)


def probabilities(
    candidate: Candidate,
    workers: Workers,
    sessions: Sequence[Session],
    trials: pd.DataFrame,
    values: Mapping[str, Array],
) -> tuple[Choices, Array]:
    """The stacked tables, and (sessions, trials, options) given each one's own `values`."""
    choices, _ = stack(tables(candidate, workers, sessions, trials, values))
    rule, nothing = candidate.rule.traced(choices)._replace(free=()), np.zeros((len(sessions), 0))
    return choices, rules.probabilities(rule, choices, nothing, values)


def own_values(candidate: Candidate, values: Mapping[str, Array], number: int) -> dict[str, float]:
    """One participant's values of the theory's fitted parameters."""
    return {name: float(values[name][number]) for name, _, _ in candidate.ranges}


def run(
    candidate: Candidate, workers: Workers, function: Callable[..., Any], jobs: Sequence[Any]
) -> list[Any]:
    """`function(tabulator, *job)` for each job, for a candidate on one world."""
    work = _Work(candidate, function)
    settings = [function.__name__, work.spec.key(workers), candidate.setting.key]
    with jax.enable_x64():
        settings += candidate.digest() if workers.folder else []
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
    table = tabulator.tabulate(*request)
    return [
        None if x is None else [x.shape, x.dtype.str, base64.b64encode(x.tobytes()).decode()]
        for x in (*table[:-1], *(table.kept or ()))
    ]


def _unpacked_table(packed: list[Any]) -> Choices:
    fields = [x and np.frombuffer(base64.b64decode(x[2]), x[1]).reshape(x[0]) for x in packed]
    own = len(Choices._fields) - 1
    return Choices(*fields[:own])._replace(kept=Kept(*fields[own:]) if fields[own:] else None)
