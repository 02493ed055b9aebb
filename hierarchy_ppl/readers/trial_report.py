"""What reading a set of trials left out or changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from hierarchy_ppl.words import counted

NOT_A_TRIAL = "not a trial"
NO_RESPONSE = "no response"
IMPOSSIBLE_MOVE = "impossible move"

_WORDING = {
    NOT_A_TRIAL: ("row that is not a trial", "rows that are not trials"),
    NO_RESPONSE: ("trial with no response", "trials with no response"),
    IMPOSSIBLE_MOVE: ("trial with an impossible move", "trials with an impossible move"),
}
_KEEP_UNANSWERED = " To let models learn from such tasks, pass keep_unanswered=True."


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
    _may_keep: bool = field(default=False, init=False, repr=False, compare=False)

    @property
    def counts(self) -> dict[str, int]:
        """Rows dropped by reason: "not a trial", "no response" or "impossible move"."""
        return dict(Counter(row.reason for row in self.dropped))

    def remarks(self) -> list[str]:
        """One sentence for each reason to drop a row, then the notes."""
        sentences = []
        for reason, count in self.counts.items():
            first = next(row for row in self.dropped if row.reason == reason)
            where = f"{'first at ' if count > 1 else ''}{first.file}, {first.place}"
            advice = _KEEP_UNANSWERED if reason == NO_RESPONSE and self._may_keep else ""
            sentences.append(f"Dropped {count:,} {_WORDING[reason][count > 1]} ({where}).{advice}")
        return sentences + self.notes

    def __str__(self) -> str:
        trials, people = counted(self.trials, "trial"), counted(self.participants, "participant")
        return "\n".join([f"Read {trials} of {people}.", *self.remarks()])
