"""A reproduction's results, as tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from hierarchy_ppl.reproduction import verdicts
from hierarchy_ppl.reproduction.procedures import CONVERGED, PROCEDURES
from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.reproduction.results import Row, StudyResult
from hierarchy_ppl.reproduction.side import SideRow
from hierarchy_ppl.reproduction.theories import TheoryRow

_SHARED = ("measure", "is_claim", "human", "human_unit", "published")


@dataclass(frozen=True, repr=False)
class ReproductionTables:
    results: dict[str, StudyResult]
    side: list[SideRow]
    theories: list[TheoryRow]
    paired: tuple[str, ...]  # the studies whose human figures were read from files
    schedules: int
    seed: int
    procedure: str = CONVERGED  # of `results`
    others: dict[str, dict[str, StudyResult]] = field(default_factory=dict)  # by procedure

    def table(self) -> pd.DataFrame:
        """A row for each measure of each study."""
        rows = [(name, *row) for name, result in self.results.items() for row in result.rows]
        table = pd.DataFrame(rows, columns=["study", *Row._fields])
        return table.astype({"human_count": "Int64", "human_of": "Int64"})

    def column_table(self) -> pd.DataFrame:
        """A row for each measure, with the expected value and verdict of each procedure run."""
        rows = []
        for (study, _), found in self._by_measure().items():
            cells = {"study": study} | {key: getattr(found[self.procedure], key) for key in _SHARED}
            for procedure, row in found.items():
                cells |= {procedure: row.ours, f"{procedure}_verdict": row.verdict}
            rows.append(cells)
        return pd.DataFrame(rows)

    def _by_measure(self) -> dict[tuple[str, str], dict[str, Row]]:
        """By study and measure, the row of each procedure that has one."""
        run = {self.procedure: self.results} | self.others
        return {
            (study, measure): {
                procedure: row
                for procedure in PROCEDURES
                if study in run.get(procedure, ())
                for row in run[procedure][study].rows
                if row.measure == measure
            }
            for study, result in self.results.items()
            for measure, *_ in result.rows
        }

    def side_table(self) -> pd.DataFrame:
        """A row for each measure of each side analysis."""
        return pd.DataFrame(self.side, columns=SideRow._fields)

    def theory_table(self) -> pd.DataFrame:
        """A row for each theory, study and human effect; one row if the theory is silent."""
        rows = [
            (*row[:4], *effect, row.caveat)
            for row in self.theories
            for effect in row.expected.items() or [(None, None)]
        ]
        return pd.DataFrame(rows, columns=[*TheoryRow._fields[:4], "measure", "expected", "caveat"])

    def counts(self) -> dict[str, dict[str, int]]:
        """How many of the simulations and experiments, claims and measures have each verdict."""
        results = [result for name, result in self.results.items() if name in PUBLISHED]
        rows = [row for result in results for row in result.rows]
        groups: dict[str, Sequence[Any]] = {
            "studies": results,
            "claims": [row for row in rows if row.is_claim],
            "measures": rows,
        }
        tallies = {name: Counter(each.verdict for each in group) for name, group in groups.items()}
        return {name: {v: tally[v] for v in verdicts.VERDICTS} for name, tally in tallies.items()}
