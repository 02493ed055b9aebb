"""What reading a set of trials left out or changed, and how a refusal words its remedy."""

import shlex
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from hierarchy_ppl.words import counted

NOT_A_TRIAL = "not a trial"
NO_RESPONSE = "no response"
IMPOSSIBLE_MOVE = "impossible move"
FILTERED = "filtered"
REPEAT = "repeat"

_WORDING = {
    NOT_A_TRIAL: ("row that is not a trial", "rows that are not trials"),
    NO_RESPONSE: ("trial with no response", "trials with no response"),
    IMPOSSIBLE_MOVE: ("trial with an impossible move", "trials with an impossible move"),
    FILTERED: ("row that the filter leaves out", "rows that the filter leaves out"),
    REPEAT: ("row that repeats a step", "rows that repeat a step"),
}


def advice(name: str, value: str | None, flag: str = "column") -> str:
    """A column mapping, or with the flag "where" a filter, for the command line and for Python."""
    argument = "columns" if flag == "column" else flag
    typed = shlex.quote(f"{name}={value or ''}")
    return f"--{flag} {typed} (in read_trials, {argument}={ {name: value}!r})"


class DroppedRow(NamedTuple):
    """`place` is "line 4" in a table, "record 4" in JSON, or "row 4" by a DataFrame's index."""

    file: str
    place: str
    participant: str
    reason: str


@dataclass
class TrialReport:
    """What `read_trials` kept, dropped and changed. Print it for a summary in words.

    Attributes
    ----------
    trials, participants : int
        How many were kept.
    dropped : list of (file, place, participant, reason)
        One entry per row; `pandas.DataFrame(report.dropped)` makes a table of them.
    notes : list of str
        Files that were skipped, and anything else that was changed or assumed.
    """

    trials: int = 0
    participants: int = 0
    dropped: list[DroppedRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        """Rows dropped by reason, such as "not a trial" or "impossible move"."""
        return dict(Counter(row.reason for row in self.dropped))

    def remarks(self) -> list[str]:
        """One sentence for each reason to drop a row, then the notes."""
        sentences = []
        for reason, count in self.counts.items():
            first = next(row for row in self.dropped if row.reason == reason)
            where = f"{'first at ' if count > 1 else ''}{first.file}, {first.place}"
            sentences.append(f"Dropped {count:,} {_WORDING[reason][count > 1]} ({where}).")
        return sentences + self.notes

    def __str__(self) -> str:
        trials, people = counted(self.trials, "trial"), counted(self.participants, "participant")
        return "\n".join([f"Read {trials} of {people}.", *self.remarks()])
