"""Turn rows that are steps into rows that are trials.

Where there are goals, the steps of a trial are joined into its path. Otherwise the table is a
sequence, and each step is a trial of its own, whose path is the state before it and its own.
A judgement stays where it is, and the steps on either side of it are neighbours.
"""

import math
import re
import shlex
from collections.abc import Set
from itertools import chain, groupby, pairwise
from statistics import median_low

from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.states import grouped, loosely
from hierarchy_ppl.readers.table import NO, YES, LoneSpace, column_key
from hierarchy_ppl.readers.trial_report import IMPOSSIBLE_MOVE, REPEAT, advice
from hierarchy_ppl.readers.trial_rows import Reading, Record, first_of_list, is_blank

Walk = list[Record]

_NO_TIME = re.compile(r"|0|-.*|[a-z/]+", re.IGNORECASE)


def as_trials(rows: list[Record], reading: Reading) -> list[Record]:
    """The rows are those of one table."""
    steps = [row for row in rows if not row.is_judgement]
    if any(row["goal"] is not None for row in steps):
        return _joined(rows)
    if steps and "press" in rows[0]:
        _read_presses(steps, reading)
    wrong = _without_false_times(steps, reading) if steps else set()
    people = grouped(rows, lambda row: row["participant"]).values()
    walks = [walk for own in people for walk in _walks(own, reading)]
    kept = set[int]()
    for walk in _without_repeats(walks, wrong, reading):
        states = [row["path"][0] for row in walk]
        for place, row in enumerate(walk):
            row["path"] = tuple(states[max(place - 1, 0) : place + 1])
            row["start"] = row["path"][0]
        kept.update(map(id, walk))
    for row in rows:
        if "step" in row:
            row["step"] = row.text("step")
        if "press" in row and row.is_judgement:
            row["press"] = ""
    return [row for row in chain(*people) if row.is_judgement or id(row) in kept]


def _joined(rows: list[Record]) -> list[Record]:
    """A trial keeps its first row, and the rewards and times of all its rows are added up."""
    if "trial" not in rows[0]:
        remedy = f"Add a column trial, or give {advice('trial', 'HEADING')}."
        raise rows[0].error(f"It is not clear where a trial's steps end. {remedy}")
    trials = list(
        grouped(rows, lambda row: id(row) if row.is_judgement else row.part("trial")).values()
    )
    for own in trials:
        own.sort(key=lambda row: row.get("step", 0))
        for before, row in pairwise(own):
            if row["goal"] not in (None, own[0]["goal"]):
                raise row.error("The goal changes within a trial. Give each trial its own number.")
            if "step" in row and row["step"] == before["step"]:
                raise row.error(f"The step {row['step']:g} comes twice in a trial. Remove one.")
        own[0]["path"] = tuple(state for row in own for state in row["path"])
        if "times_ms" in own[0]:
            own[0]["times_ms"] = tuple((*row["times_ms"], math.nan)[0] for row in own)
        own[0].pop("step", None)
    for name in (name for name in ("reward", "rt_total_ms") if name in rows[0]):
        given = [[row[name] for row in own if row[name] is not None] for own in trials]
        is_repeated = all(len(set(values)) <= 1 for values in given)  # so it is the trial's own
        for own, values in zip(trials, given, strict=True):
            own[0][name] = (values[0] if is_repeated else sum(values)) if values else None
    return [own[0] for own in trials]


def _walks(everything: list[Record], reading: Reading) -> list[Walk]:
    """One person's unbroken walks. It puts their rows in the order in which they were seen."""
    is_numbered = len({row.get("trial") for row in everything} - {None}) == len(everything)
    if is_numbered:
        everything.sort(key=lambda row: row["trial"])
    runs = [list(run) for _, run in groupby(everything, lambda row: row.is_judgement)]
    for before, run_after in pairwise(runs):
        run_after[0].after = before if before[0].is_judgement else ()
    first, rows = everything[0], [row for row in everything if not row.is_judgement]
    within_walks = ("phase", "block") if "walk" in first else ()
    dividers = [heading for heading, kind in first.parts.items() if kind not in within_walks]
    dividers += ["walk"] * ("walk" in first)
    # A trial number that different states share is that of their walk.
    is_shared = "trial" in first and any(
        a.part("trial", "walk") == b.part("trial", "walk") and a["path"] != b["path"]
        for a, b in pairwise(rows)
    )
    dividers += ["trial"] * (is_shared and "walk" not in first)
    counter = "step" if "step" in first else "trial" if "trial" in first and not is_shared else ""
    walks: list[Walk] = []
    for (is_scrambled, *_), run in groupby(
        rows, lambda row: (row.is_scrambled(), row.get("world"), *map(row.text, dividers))
    ):
        own = list(run)
        walks += [[r] for r in own] if is_scrambled else _split_at_breaks(own, counter, reading)
    rows = [row for row in rows if not row.is_scrambled()]
    singles = sum(len(walk) == 1 and not walk[0].is_scrambled() for walk in walks)
    tolerated = 1 if singles == len(rows) else max(2, len(rows) / 2)
    if singles > tolerated:
        cause = max(dividers or [counter], key=lambda name: len({row.text(name) for row in rows}))
        counts_rows = "trial" not in first and len({row.text(cause) for row in rows}) == len(rows)
        remedy = (
            advice("trial", cause) if counts_rows else advice(first.parts.get(cause, cause), None)
        )
        raise first.error(
            f"The column {shown(cause)} cuts the steps of participant "
            f"{shown(first['participant'])} into {singles:,} walks of one state. Give {remedy}."
        )
    steps = chain(*walks)
    everything[:] = [row if row.is_judgement else next(steps) for row in everything]
    if "trial" in first and not is_numbered:
        for number, row in enumerate(everything, start=1):
            row["walk" if is_shared and "walk" not in row else "original_trial"] = row.text("trial")
            row["trial"] = number
    return walks


def _split_at_breaks(rows: list[Record], counter: str, reading: Reading) -> list[Walk]:
    """A walk ends where its numbers start again, and where a step has been taken out."""
    if counter and len({row[counter] for row in rows}) == len(rows):
        rows.sort(key=lambda row: row[counter])
    strides = [_stride(before, row, counter) for before, row in pairwise(rows)]
    usual, walks = median_low([stride for stride in strides if stride > 0] or [1]), [rows[:1]]
    has_screens = 2 * sum(bool(row.left_out) for row in rows) > len(rows)
    for (before, row), stride in zip(pairwise(rows), strides, strict=True):
        person, ends = shown(row["participant"]), (before.text("state"), row.text("state"))
        left_out = (each for kept in (*row.after, row) for each in kept.left_out)
        unseen = {r.text("state") for r in left_out if _was_step(r, row, has_screens)}
        if stride < 0 or (stride == 0 and before["path"] != row["path"]):
            if not row.is_named and "participant" not in reading.mapping:
                raise row.error(
                    f"The {counter} {row[counter]:g} comes twice, and no participant is named. If "
                    f"these are several people, give {advice('participant', 'HEADING')}. "
                    f"If a column tells one person's walks apart, map walk to it."
                )
            reading.note(f"The {counter} numbers of {person} start again: began {{}}.", "new walk")
        elif stride >= 2 * usual or not unseen <= set(ends):
            reading.note("Began a new walk at {} where steps are missing.", "gap")
        else:
            walks[-1].append(row)
            continue
        walks.append([row])
    return walks


def _was_step(left_out: Record, row: Record, has_screens: bool) -> bool:
    """It has a state; or it has a response, and is no screen of another kind."""
    is_screen = has_screens or left_out.text("trial_type") != row.text("trial_type")
    is_screen |= any(not is_blank(left_out.text(h)) for h in ("cue", "target") if h in row.judged)
    headings = ["state"] if is_screen else ["state", "rt_first_ms", "press"]
    return not all(is_blank(left_out.text(heading)) for heading in headings)


def _stride(before: Record, row: Record, counter: str) -> float:
    """How far the counter moves, less the screens between that have trial numbers of their own."""
    if not counter:
        return 1
    if between := [
        r for r in row.after if before[counter] < (r[counter] or -math.inf) < row[counter]
    ]:
        return max(_stride(*pair, counter) for pair in pairwise([before, *between, row]))
    stride: float = row[counter] - before[counter]
    screens = {screen.text("trial") for screen in row.left_out}
    screens -= {"", before.text("trial"), row.text("trial")}
    return max(stride - len(screens), 1) if stride > 0 and counter == "trial" else stride


def _without_repeats(walks: list[Walk], wrong: set[int], reading: Reading) -> list[Walk]:
    """A step's first row stays. Any later one must have no response, or follow a wrong key."""
    steps = [[list(run) for _, run in groupby(walk, lambda row: row["path"])] for walk in walks]
    runs = list(chain(*steps))
    are_retries = 2 * sum(len(run) > 1 for run in runs) <= len(runs)
    for before, row in chain(*map(pairwise, runs)):
        is_response = row.get("rt_first_ms") is not None or row.get("press") == "1"
        if not is_response or (are_retries and id(before) in wrong):
            reading.drop(row, REPEAT)
        elif reading.drop_impossible and are_retries:
            reading.drop(row, IMPOSSIBLE_MOVE)
        else:
            raise row.error(
                f"There are two rows for the step to {shown(row['path'][0])}, so it is not clear "
                f"which holds the response. {_way_to_choose(runs, before, row)}"
            )
    return [[run[0] for run in walk] for walk in steps]


def _way_to_choose(steps: list[list[Record]], *pair: Record) -> str:
    """Of the filters that leave one row of each step, the one that keeps the most."""
    merits = {}
    for heading, value in ((h, row.text(h)) for h in pair[0].table.header for row in pair):
        kept = [[row for row in rows if row.text(heading) == value] for rows in steps]
        if not is_blank(value) and all(len(rows) == 1 for rows in kept):
            filled = sum(not is_blank(row.text(h)) for (row,) in kept for h in row.table.header)
            merits[heading, value] = filled, not value.isdecimal()
    if merits:
        return f"Keep one by {advice(*max(merits, key=merits.__getitem__), 'where')}."
    return (
        "Keep one by --where HEADING=VALUE; or, if the first is a wrong key, give "
        f"{advice('correct', 'HEADING')}. If the state was shown twice, give --drop-impossible."
    )


def _without_false_times(rows: list[Record], reading: Reading) -> set[int]:
    """Blank the time of a wrong or missed response, and give the ids of those rows."""
    # PsychoPy and E-Prime put the accuracy beside the time: key.rt and key.corr.
    stem = column_key((reading.mapping.get("rt_first_ms") or "").rpartition(".")[0])
    of_accuracy = ["correct"] + [f"{stem}{end}" for end in ("corr", "acc", "accuracy")]
    of_accuracy = of_accuracy[:1] if "correct" in reading.mapping else of_accuracy
    wrong: set[int] = set()
    for heading in rows[0].table.header:
        if (key := column_key(heading)) in of_accuracy:
            found = [row for row in rows if loosely(row[heading]) in NO]
        elif key == "response" and "press" not in rows[0]:
            found = [r for r in rows if is_blank(r[heading]) and type(r[heading]) is not LoneSpace]
        else:
            continue
        if len(found) < len(rows):  # Otherwise the program did not use the column.
            wrong.update(map(id, found))
            for row in (row for row in found if row.get("rt_first_ms") is not None):
                row["rt_first_ms"] = None
                reading.note(
                    f"Left out {{}} whose {shown(heading)} marks an error or miss.", "time"
                )
    return wrong


def _read_presses(rows: list[Record], reading: Reading) -> None:
    """1 or 0. In a column that says no in so many words, a blank is a step with no question."""
    is_jspsych = "rt" in rows[0] and column_key(reading.mapping.get("press") or "") == "response"
    texts = [loosely(first_of_list(row["press"])) for row in rows]
    has_words = not (YES | NO).isdisjoint(texts)
    timed = [not _NO_TIME.fullmatch(row.get("rt", "")) for row in rows]
    for place, row in enumerate(rows):
        is_space = isinstance(row["press"], LoneSpace) or first_of_list(row["press"]) == " "
        if (is_space and not has_words) or (is_jspsych and timed[place] and not row["press"]):
            texts[place] = "space"
    named = [text for text in texts if not is_blank(text) and not re.match("-[0-9]", text)]
    keys, blanks = list(dict.fromkeys(named)), len(rows) - len(named)
    if reading.press_key is not None:
        yes: Set[str] = {loosely(reading.press_key) or "space"}
    elif set(keys) <= YES | NO and not (is_jspsych and keys in (["n"], ["0"]) and blanks):
        yes = YES
    elif len(yes := set(keys) - NO or set(keys)) > 1:
        first, second, *_ = (key for key in keys if key in yes)
        message = f"The press is {shown(second)} here, and {shown(first)} before."
        raise rows[texts.index(second)].error(f"{message} {_name_key(max(yes, key=named.count))}")
    elif len(keys) == 1 and (
        2 * blanks < len(rows) if keys[0] in NO else not (blanks or any(timed))
    ):
        message = f"It is not clear whether {shown(keys[0])} is a press or the mark for none."
        raise rows[texts.index(keys[0])].error(f"{message} {_name_key('space')}")
    noes = [text for text in named if text not in yes]
    blank = "" if NO.intersection(noes) or len(noes) > blanks else "0"
    for row, text in zip(rows, texts, strict=True):
        row["press"] = "1" if text in yes else "0" if text in keys else blank


def _name_key(key: str) -> str:
    typed = f"--press-key {shlex.quote(key)} (in read_trials, press_key={key!r})"
    return f"Name the key for a boundary, as in {typed}."
