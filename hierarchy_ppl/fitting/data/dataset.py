"""The scored trials of a fit, grouped into cells: one participant in one condition."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.data.choices import Choices
from hierarchy_ppl.fitting.data.sessions import Array, Session, sessions_of
from hierarchy_ppl.fitting.data.tables import answers_first, select, stack
from hierarchy_ppl.learning.questions import MOVE, ROUTE
from hierarchy_ppl.worlds.world import World

Tabulate = Callable[[list[Session], pd.DataFrame], list[Choices]]

MAX_CONDITIONS = 50
MAX_PHASES = 20


class Dataset:
    """`trials` is in the form that `read_trials` returns."""

    def __init__(
        self, world: World, trials: pd.DataFrame, response: str, is_scored: Array, by: str | None
    ) -> None:
        self.world, self.trials, self.response, self.by = world, trials, response, by
        self.sessions = sessions_of(world, trials, response, is_scored)
        self.rows = np.concatenate([session.rows for session in self.sessions])
        self.condition_of_row, self.condition_names = self._find_conditions()
        self._cells = [
            (owner, condition, np.flatnonzero(codes == condition))
            for owner, session in enumerate(self.sessions)
            for codes in [self.condition_of_row[list(session.rows)]]
            for condition in np.unique(codes)
        ]
        self.owners, self.conditions = np.array([cell[:2] for cell in self._cells]).T

    @property
    def participants(self) -> list[str]:
        return [session.participant for session in self.sessions]

    def choices(self, tabulate: Tabulate) -> tuple[Choices, Array]:
        """Stacked by cell, with the chosen option first, and which of the trials are real."""
        tables = tabulate(self.sessions, self.trials)
        stacked, is_real = stack([select(tables[owner], own) for owner, _, own in self._cells])
        answers = np.zeros(is_real.shape, int)
        answers[is_real] = self.in_cell_order([session.answers for session in self.sessions])
        return answers_first(stacked, answers), is_real

    def in_cell_order(self, by_session: list[tuple[Any, ...]]) -> list[Any]:
        """One entry for each scored trial, in the order of the real trials of `choices`."""
        return [by_session[owner][index] for owner, _, own in self._cells for index in own]

    def phases(self) -> tuple[Array, list[str]]:
        """Each scored trial's phase, in cell order, and the phases in the order they were met.

        Past `MAX_PHASES` they are not told apart.
        """
        names = phase_names(self.trials)
        places = self.trials.groupby("participant").cumcount().iloc[self.rows]
        order = places.groupby(names.iloc[self.rows], sort=False).mean().sort_values(kind="stable")
        rows = self.in_cell_order([session.rows for session in self.sessions])
        listed = order.index.tolist() if len(order) <= MAX_PHASES else []
        return order.index.get_indexer(names.iloc[rows]), listed

    def by_participant(self, values: Array) -> Array:
        """Sum the last axis over each participant's cells."""
        firsts = np.searchsorted(self.owners, np.arange(len(self.sessions)))
        return np.add.reduceat(values, firsts, axis=-1)

    def first_moves(self) -> "Dataset":
        """The same trials, with routes cut to their first move, which has options to count."""
        if self.response != ROUTE:
            return self
        moves = copy.copy(self)
        moves.response = MOVE
        moves.sessions = [
            session._replace(
                questions=tuple(q._replace(response=MOVE, route=()) for q in session.questions),
                answers=tuple(
                    list(self.world.graph[q.start]).index(q.route[1]) for q in session.questions
                ),
            )
            for session in self.sessions
        ]
        return moves

    def _find_conditions(self) -> tuple[Array, list[str]]:
        codes = np.zeros(len(self.trials), int)
        if self.by is None:
            return codes, []
        labels = self.trials[self.by].iloc[self.rows]
        if labels.isna().any():
            blank = self.trials.iloc[self.rows[labels.isna().argmax()]]
            raise InputError(
                f"Participant {blank['participant']}, trial {blank['trial']}: the {self.by} is "
                "empty. Give every scored trial one."
            )
        codes[self.rows], names = pd.factorize(labels.astype(str))
        require_count(f"The number of values of {self.by}", len(names), most=MAX_CONDITIONS)
        return codes, list(names)


def phase_names(trials: pd.DataFrame) -> pd.Series:
    return trials.reindex(columns=["phase"])["phase"].astype(object).fillna("(none)").astype(str)


def find_column(trials: pd.DataFrame, name: str | None) -> str | None:
    if name is None or name in trials:
        return name
    for column in trials.columns:
        if str(column).casefold() == str(name).strip().casefold():
            return str(column)
    raise InputError(
        f"The trials have no column {name!r}. They have: {', '.join(map(str, trials))}."
    )
