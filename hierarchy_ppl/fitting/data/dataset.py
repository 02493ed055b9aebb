"""The scored trials of a fit, in cells: one participant, condition and value of each covariate."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.data.formulas import Formulas
from hierarchy_ppl.fitting.data.sessions import Array, Session, sessions_of
from hierarchy_ppl.fitting.data.tables import answers_first, chained, stack, trials_of
from hierarchy_ppl.responses.lookup import Responses
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.worlds.several import Worlds, by_name

Tabulate = Callable[[list[Session], pd.DataFrame], list[Choices]]

PARTICIPANT, WORLD = "participant", "world"  # what can be held out; both are fields of a Session
MAX_PHASES = 20
MAX_COUNTED = 2_000_000  # responses that rows with a count stand for, beyond one each


class Dataset:
    """`trials` is in the form that `read_trials` returns."""

    def __init__(
        self,
        world: Worlds,
        trials: pd.DataFrame,
        responses: Responses,
        is_scored: Array,
        by: str | None,
        carry_over: bool = False,
        formulas: Formulas | None = None,
    ) -> None:
        self.worlds, self.trials, self.by = by_name(world), trials, by
        self.counts = response_counts(trials)
        self.sessions = sessions_of(
            world, trials, responses, is_scored & (self.counts > 0), carry_over=carry_over
        )
        self.rows = np.concatenate([session.rows for session in self.sessions])
        extra = int((self.counts[self.rows] - 1).sum())
        require_count("The sum of the counts", extra, least=0, most=MAX_COUNTED)
        names = pd.Series([session.participant for session in self.sessions], dtype=object)
        self.owner_of_session, people = pd.factorize(names)
        self.participants: list[str] = people.tolist()
        # These have an entry for each scored response, session by session.
        lengths, scored = [len(session.rows) for session in self.sessions], trials.iloc[self.rows]
        self._sessions = np.repeat(np.arange(len(lengths)), lengths)
        self._places = np.concatenate(list(map(np.arange, lengths)))
        formulas, owners = formulas or Formulas(), self.owner_of_session[self._sessions]
        conditions, self.condition_names = np.zeros(len(scored), int), list[str]()
        if by is not None:
            conditions = pd.factorize(formulas.column(by, scored, is_category=True))[0]
            self.condition_names = scored[by].astype(str).groupby(conditions).first().tolist()
        self._variables = formulas.variables(scored)
        shares = self.counts[self.rows] / np.bincount(owners, self.counts[self.rows])[owners]
        self.covariates = formulas.covariates(self._variables, conditions, shares / len(people))
        # An individual is one participant in one condition.
        pairs, self._individuals = np.unique([owners, conditions], axis=1, return_inverse=True)
        self.owners, self.conditions = pairs
        self._group([pd.factorize(values)[0] for _, values in self._variables.items()])

    def in_whole_sessions(self) -> "Dataset":
        """With a cell for each session, for models that follow a person through all of one."""
        changing = {self.by: pd.Series(self._individuals.ravel())} | dict(self._variables.items())
        for name, values in changing.items():
            for number in np.flatnonzero(values.groupby(self._sessions).nunique() > 1):
                raise InputError(
                    f"With inertia, {name} must stay the same through a participant's trials in "
                    f"one world, but it changes for {self.sessions[number].participant}."
                )
        if self.counts[self.rows].max() > 1:
            raise InputError("With inertia, each response needs a row of its own, and no count.")
        whole = copy.copy(self)
        whole._group([self._sessions], may_cut=False)
        return whole

    def _group(self, keys: list[Any], *, may_cut: bool = True) -> None:
        """Into cells, each of one individual and one value of every key."""
        order = pd.Series(np.arange(len(self.rows)))
        groups = order.groupby([self._individuals.ravel(), *keys])
        if may_cut and groups.ngroups > len(self.owners):  # or all are padded to the longest
            parts = groups.cumcount() // (2 * len(order) // groups.ngroups)
            groups = order.groupby([groups.ngroup(), parts])
        cells = groups.ngroup().to_numpy()
        members = np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1])
        self.first_trials = np.array([own[0] for own in members])  # among the scored ones
        self.individual_of_cell = self._individuals.ravel()[self.first_trials]
        # For each cell, its sessions and which of their questions it has.
        self._cells = [
            [(number, self._places[own[numbers == number]]) for number in np.unique(numbers)]
            for own, numbers in ((own, self._sessions[own]) for own in members)
        ]

    def choices(self, tabulate: Tabulate) -> tuple[Choices, Array]:
        """Stacked by cell, with the chosen option first, and which of the trials are real."""
        tables = tabulate(self.sessions, self.trials)
        stacked, is_real = stack(
            [
                chained([trials_of(tables[number], own) for number, own in cell])
                for cell in self._cells
            ]
        )
        answers = laid_out(self.in_cell_order([s.answers for s in self.sessions]), is_real, 0)
        return answers_first(stacked, answers), is_real

    def in_cell_order(self, by_session: list[tuple[Any, ...]]) -> list[Any]:
        """One entry for each scored response, in the order of the real trials of `choices`."""
        parts = (part for cell in self._cells for part in cell)
        return [by_session[number][index] for number, own in parts for index in own]

    @cached_property
    def rows_in_cell_order(self) -> Array:
        return np.array(self.in_cell_order([session.rows for session in self.sessions]))

    def units(self, unit: str) -> tuple[Array, list[str]]:
        """Each scored response's "participant" or "world", in cell order, and their names."""
        owners = [(getattr(session, unit),) * len(session.rows) for session in self.sessions]
        codes, names = pd.factorize(pd.Series(self.in_cell_order(owners), dtype=object))
        return codes, names.tolist()

    def sizes(self, unit: str) -> pd.DataFrame:
        """The number of scored responses of each participant or world."""
        codes, names = self.units(unit)
        totals = np.bincount(codes, self.counts[self.rows_in_cell_order]).astype(int)
        return pd.DataFrame({unit: names, "trials": totals})

    def phases(self) -> tuple[Array, list[str]]:
        """Each scored trial's phase, in cell order, and the phases in the order they were met.

        Past `MAX_PHASES` they are not told apart.
        """
        names = phase_names(self.trials)
        places = self.trials.groupby("participant").cumcount().iloc[self.rows]
        order = places.groupby(names.iloc[self.rows], sort=False).mean().sort_values(kind="stable")
        listed = order.index.tolist() if len(order) <= MAX_PHASES else []
        return order.index.get_indexer(names.iloc[self.rows_in_cell_order]), listed

    def countable(self) -> "Dataset":
        """The same trials, with answers that are too rare to count made coarser."""
        coarser = copy.copy(self)
        coarser.sessions = []
        for session in self.sessions:
            questions, answers = list(session.questions), list(session.answers)
            for place, question in enumerate(session.questions):
                if found := question.response.countable(question.trial):
                    questions[place] = Question.of(*found[:2])
                    answers[place] = (
                        questions[place].options(self.worlds[session.world]).index(found[2])
                    )
            coarser.sessions.append(session._replace(questions=(*questions,), answers=(*answers,)))
        return self if coarser.sessions == self.sessions else coarser


def laid_out(values: Any, is_real: Array, padding: Any) -> Array:
    """Values in cell order, as (cells, trials)."""
    table = np.full(is_real.shape, padding)
    table[is_real] = values
    return table


def response_counts(trials: pd.DataFrame) -> Array:
    """How many like responses each row stands for."""
    return (
        trials["count"].fillna(1).to_numpy(int) if "count" in trials else np.ones(len(trials), int)
    )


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
