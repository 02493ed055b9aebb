"""What a fit's folder says of each person's hierarchy: hierarchies.csv and explore.html."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from hierarchy_ppl import doors
from hierarchy_ppl.fitting.results.fits import Fit
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.tables import write_csv

EXPLORER = "explore.html"
_CAUTION = "This is mostly the prior, and not a finding about this person."


def write_people(fit: Fit, folder: Path) -> str:
    """For the models that have inertia. It returns the explorer's name, or "" if none has."""
    tables = {name: own.hierarchies() for name, own in fit.models.items() if own.last_hierarchies}
    if not tables:
        return ""
    table = pd.concat(tables, names=["model"]).reset_index()
    write_csv(table, folder / "hierarchies.csv")
    table = table.sort_values(["model", "information"], ascending=[True, False])
    labels = table["participant"] + (" (" + table["model"] + ")" if len(tables) > 1 else "")
    notes = dict.fromkeys(labels[table["mostly_prior"]], _CAUTION)
    people = _Posteriors(fit, table.set_index(labels))
    doors.Explorer(people, notes=notes).save(folder / EXPLORER, beside=["report.html"])
    return EXPLORER


class _Posteriors(Mapping[str, Posterior]):
    """Each is made when it is read, so that a large study's are not all in memory at once."""

    def __init__(self, fit: Fit, table: pd.DataFrame) -> None:
        self._fit, self._table = fit, table

    def __getitem__(self, label: str) -> Posterior:
        row = self._table.loc[label]
        return self._fit[str(row["model"])].posterior_of(row["participant"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.index)

    def __len__(self) -> int:
        return len(self._table)
