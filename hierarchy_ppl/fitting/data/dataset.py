"""The scored trials of a fit, grouped into cells: one participant in one condition."""

import copy
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.data.sessions import Array, Session, sessions_of
from hierarchy_ppl.fitting.data.tables import answers_first, chained, stack, trials_of
from hierarchy_ppl.responses.lookup import Responses
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.worlds.several import Worlds, by_name

Tabulate = Callable[[list[Session], pd.DataFrame], list[Choices]]

PARTICIPANT, WORLD = "participant", "world"  # what can be held out; both are fields of a Session
MAX_CONDITIONS = 50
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
    ) -> None:
        self.worlds, self.trials, self.by = by_name(world), trials, by
        self.counts = response_counts(trials)
        self.sessions = sessions_of(
            world, trials, responses, is_scored & (self.counts > 0), carry_over=carry_over
        )
        self.rows = np.concatenate([session.rows for session in self.sessions])
        extra = int((self.counts[self.rows] - 1).sum())
        require_count("The sum of the counts", extra, least=0, most=MAX_COUNTED)
        self.condition_of_row, self.condition_names = self._find_conditions()
        names = pd.Series([session.participant for session in self.sessions], dtype=object)
        self.owner_of_session, people = pd.factorize(names)
        self.participants: list[str] = people.tolist()
        cells = defaultdict(list)
        for number, session in enumerate(self.sessions):
            codes = self.condition_of_row[list(session.rows)]
            for condition in np.unique(codes):
                key = self.owner_of_session[number], condition
                cells[key].append((number, np.flatnonzero(codes == condition)))
        # For each cell, its sessions and which of their questions it has.
        self._cells = [cells[key] for key in sorted(cells)]
        self.owners, self.conditions = np.array(sorted(cells)).T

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
        spellings: dict[str, str] = {}
        for name in names:
            if (first := spellings.setdefault("".join(name.casefold().split()), name)) != name:
                raise InputError(
                    f"The column {self.by} has both {first!r} and {name!r}. Spell them alike, or "
                    "if they are two conditions, name them apart."
                )
        return codes, list(names)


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
