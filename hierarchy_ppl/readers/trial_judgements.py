"""Rows that are judgements: each asks one whole question, and its answer is among its options."""

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.states import loosely
from hierarchy_ppl.readers.table import LoneSpace
from hierarchy_ppl.readers.trial_report import advice
from hierarchy_ppl.readers.trial_rows import Reading, Record, first_of_list, is_blank
from hierarchy_ppl.readers.trial_sources import JUDGEMENTS, NEEDS, yes_or_no


def read_judgements(rows: list[Record], reading: Reading) -> None:
    """The rows are those of one table, and their states have been read."""
    if "answer" in rows[0].judged:
        _read_answers(rows, reading.press_key)
    for row in rows:
        if row.is_judgement and all(row[name] is None for name in reading.mapping.own):
            _check(row)


def _read_answers(rows: list[Record], press_key: str | None) -> None:
    """A key that no answer has is meant for the column `press`."""
    key = None if press_key is None else loosely(press_key) or "space"
    cells = [" " if type(r["answer"]) is LoneSpace else first_of_list(r["answer"]) for r in rows]
    texts = ["space" if cell == " " else loosely(cell) if cell else "" for cell in cells]
    are_keys = key in texts
    for row, text in zip(rows, texts, strict=True):
        try:
            row["answer"] = yes_or_no(text == key if are_keys and not is_blank(text) else text)
        except InputError as error:
            remedy = "Or name the key for yes by --press-key (in read_trials, press_key=)."
            raise row.error(f"In the answer: {error} {remedy}") from None


def _check(row: Record) -> None:
    filled = [
        name
        for name in ("start", "goal", "options", *row.judged)
        if row.get(name) is not None and row[name] != ()
    ]
    own = [name for name in row.judged if name in filled]
    for question, answer in JUDGEMENTS.values():
        if answer in row.judged and {*question} <= {*filled} and {*own} <= {*question, answer}:
            break
    else:
        raise row.error(
            f"The row has {' and '.join(filled) or 'a blank'}, which is no known kind of trial. "
            f"{NEEDS} Complete the row, or leave it out by --where."
        )
    if row["path"] not in ((), (row["start"],)):
        raise row.error(
            "The row has both a judgement and a path or state. Give each its own row. If the "
            f"column {own[0]} means something else, give {advice(own[0], None)}."
        )
    row.update({name: None for name in ("start", "goal") if name not in question}, path=())
    if answer == "choice":
        options = row["options"]
        if len(set(options)) < len(options):
            raise row.error(f"The options {shown(options)} repeat a state. List each one once.")
        if row["choice"] not in (None, *options):
            raise row.error(
                f"The choice {shown(row['choice'])} is not among the options {shown(options)}. "
                "Write the state that was chosen, not its position or key."
            )
