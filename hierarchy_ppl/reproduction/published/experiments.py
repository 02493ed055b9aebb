"""Experiments 1–8 of Tomov, Yagati, Kumar, Yang and Gershman (2020).

The schedules and counts are theirs, from the paper's text and plots and from the data at
github.com/tomov/chunking. Exp 8's data are Wanqian Yang's.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hierarchy_ppl.reproduction.published.common import counted, paper_condition, world_named
from hierarchy_ppl.responses.richer import Richer
from hierarchy_ppl.studies import (
    Ask,
    Correlation,
    Difference,
    FirstMove,
    PairToReveal,
    Rate,
    Schedule,
    Slope,
    Stage,
)
from hierarchy_ppl.studies.findings import Finding, Published
from hierarchy_ppl.studies.rules import Scores
from hierarchy_ppl.worlds.topology import Pair

TEST_TASK, COUNTED_MOVE = (6, 1), 5
TO_FIVE = FirstMove(*TEST_TASK, COUNTED_MOVE)


def _training(*tasks: tuple[int, int], each: int = 20, random: int = 20) -> Stage:
    return Stage([(*task, each) for task in tasks], random=random)


# People's random tasks could be the test itself.
_schedule = partial(Schedule, exclude_tests=False)
THREE_LINES = _schedule(_training((1, 3), (4, 6), (10, 7)))
BAD = _schedule(_training((1, 3), (4, 6), (9, 7)))
GOOD = _schedule(_training((1, 9), (2, 5), (8, 6)))
RANDOM_20, RANDOM_80 = _schedule(Stage(random=20)), _schedule(Stage(random=80))
RELEARNING = _schedule(
    _training((2, 3), (4, 5), (10, 7), random=40),
    _training((1, 3), (4, 6), (10, 7), each=40),
    probes=dict.fromkeys((34, 68, 103, 150, 197, 246), TEST_TASK),
)


class _Group(NamedTuple):
    schedule: Schedule | None
    size: int
    human: int  # moves to 5, as is the next
    published: int


def _subway(
    name: str, title: str, graph: str, groups: Mapping[str, _Group], findings: Mapping[str, Finding]
) -> Published:
    world = world_named(graph)
    return Published(
        name,
        f"Moves to 5 on the task 6→1: {title}",
        {
            key: paper_condition(world, TO_FIVE, g.size, schedule=g.schedule)
            for key, g in groups.items()
        },
        {key: Finding(Rate(key)) for key in groups} | dict(findings),
        {key: counted(group.human, group.size) for key, group in groups.items()},
        {key: counted(group.published, group.size) for key, group in groups.items()},
    )


def _main(name: str, title: str, graph: str, group: _Group) -> Published:
    main = Finding(Rate("main"), is_claim=True, is_effect=True)
    return _subway(name, title, graph, {"main": group}, {"main": main})


def _contrasts(first: str, *others: str, significant: bool) -> dict[str, Finding]:
    flags = {"is_claim": significant, "is_effect": significant}
    return {f"{first} vs {other}": Finding(Difference(first, other), **flags) for other in others}


def exp1() -> Published:
    return _main("exp1", "tasks shape the hierarchy", "subway10", _Group(THREE_LINES, 87, 58, 57))


def exp2() -> Published:
    groups = {
        "bad": _Group(BAD, 78, 53, 58),
        "control": _Group(RANDOM_80, 87, 42, 36),
        "good": _Group(GOOD, 76, 32, 23),
    }
    findings = {"bad": Finding(Rate("bad"), is_claim=True, is_effect=True)}
    findings |= _contrasts("bad", "control", "good", significant=True)
    findings |= _contrasts("control", "good", significant=False)
    return _subway("exp2", "a hierarchy that misleads", "subway9", groups, findings)


def exp3() -> Published:
    keys = [f"main probe {number}" for number in range(1, 7)]
    findings = {key.removeprefix("main "): Finding(Rate(key)) for key in keys}
    # The text has 98 of 127 moves to 7, from another run than the plotted one.
    findings["probe 3, as in the text"] = Finding(Rate(keys[2]), None, 29 / 127, True, True)
    findings["slope, probes 1-3"] = Finding(Slope(*keys[:3]), -0.27, -0.41, True, True)
    findings["slope, probes 3-4"] = Finding(Slope(*keys[2:4]), 0.73, 2.73, True, True)
    human, model = (
        {key: counted(hits, 127) for key, hits in zip(keys, counts, strict=True)}
        for counts in ((65, 60, 52, 73, 70, 68), (49, 37, 35, 96, 88, 93))
    )
    conditions = {
        "main": paper_condition(world_named("subway10"), TO_FIVE, 127, schedule=RELEARNING)
    }
    title = "Moves to 5 on the task 6→1: learning, then relearning"
    return Published("exp3", title, conditions, findings, human, model)


def exp4() -> Published:
    return _main("exp4", "with the map in view", "subway10", _Group(THREE_LINES, 77, 51, 55))


def exp5() -> Published:
    groups = {
        "bad": _Group(BAD, 119, 52, 78),
        "control1": _Group(RANDOM_20, 90, 21, 36),
        "control2": _Group(RANDOM_80, 88, 22, 36),
        "good": _Group(GOOD, 89, 21, 30),
    }
    findings = {"bad": Finding(Rate("bad"), is_claim=True)}
    findings |= _contrasts("bad", "control1", "control2", "good", significant=True)
    findings |= _contrasts("good", "control1", "control2", significant=False)
    title = "a hierarchy that misleads, with the map in view"
    return _subway("exp5", title, "subway9", groups, findings)


def exp6() -> Published:
    return Published(
        "exp6",
        "Choices of mine 3, in the cluster of a mine that paid well",
        {
            "main": paper_condition(
                world_named("mines"), Ask(Richer(if_shared=0.0), 3, options=(3, 7)), 32
            )
        },
        {"main": Finding(Rate("main"), is_claim=True, is_effect=True)},
        {"main": counted(24, 32)},
        {"main": counted(24, 32)},
    )


def exp7() -> Published:
    study = _main("exp7", "rewards shape the hierarchy", "mines10", _Group(None, 174, 102, 108))
    note = (
        "The model is given the rewards 30, 20 and 10 of the authors' code. With the random ones "
        "of their text there is no effect (side analysis random_rewards)."
    )
    return replace(study, notes=(note,))


# For each graph: the hidden pair that is counted (A or B), and its count for people and the model.
HIDDEN_PAIR_COUNTS = {
    1: ("A", 34, 17),
    2: ("A", 34, 28),
    3: ("A", 19, 12),
    4: ("A", 10, 9),
    5: ("B", 37, 24),
    6: ("B", 31, 22),
    7: ("B", 6, 16),
}


_ENTROPY_RULES: dict[str, Callable[[Pair], PairToReveal]] = {
    "": PairToReveal,
    ", paper's estimator": partial(PairToReveal, method="paper"),
}


def exp8(
    people: Mapping[str, Scores] | None = None,
    *,
    second: str = "active_2",
    rules: Mapping[str, Callable[[Pair], PairToReveal]] = _ENTROPY_RULES,
) -> Published:
    """Each graph by each rule, whose key ends its measures' names.

    By default they are the exact expected entropy, and the paper's estimator of it.
    """
    conditions, findings, human, model = {}, {}, {}, {}
    for suffix, rule in rules.items():
        rates = {}
        for number, (letter, chosen, published) in HIDDEN_PAIR_COUNTS.items():
            world = world_named(second if number == 2 else f"active_{number}")
            key, pair = f"graph {number}{suffix}", world.hidden["ABC".index(letter)]
            conditions[key] = paper_condition(world, rule(pair), 40)
            is_effect = not suffix and number not in (3, 7)
            rate = Rate(key, 1 / len(world.hidden), comparisons=7)
            findings[key] = Finding(rate, is_effect=is_effect)
            human[key] = (people or {}).get(f"graph {number}", counted(chosen, 40))
            model[key], rates[key] = counted(published, 40), float(human[key].pooled()[0])
        findings[f"correlation{suffix}"] = Finding(Correlation(rates), is_claim=True)
    title = "Which hidden pair to look at: A on graphs 1–4, B on graphs 5–7"
    return Published("exp8", title, conditions, findings, human, model)
