"""The table of a person who may keep a hierarchy: what each hierarchy answers, and when."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.choices import Kept
from hierarchy_ppl.errors import require_count
from hierarchy_ppl.fitting.data.sessions import UNKNOWN, Array
from hierarchy_ppl.learning.belief import Weighed
from hierarchy_ppl.learning.support import GivenAnswers, Holder, Support
from hierarchy_ppl.posterior.partitions import distinct_rows
from hierarchy_ppl.responses.answering import Answerer, of_hierarchies
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.worlds.world import World

MAX_KEPT_ENTRIES = 400_000_000  # participants × trials × hierarchies
_RAREST = 0.005
_DIGITS = 12  # to which two predictions must agree to share their work


class Keeping(NamedTuple):
    """What such a table depends on, beyond an ordinary one. The fields are those of a `Session`."""

    timeline: tuple[int, ...]
    moments: tuple[int, ...]
    focus: int
    holder: Holder | None
    answers: tuple[int, ...]  # empty, unless hierarchies are sampled to fit them


def given_answers(
    world: World, questions: Sequence[Question], answers: Sequence[int]
) -> GivenAnswers | None:
    """None if there is no answer but times, which say little of any one hierarchy."""
    given = zip(questions, answers, strict=False)
    counts = Counter((q, at) for q, at in given if at != UNKNOWN and not q.response.is_timed)
    if not counts:
        return None
    wholes = {question: question.unlimited(world) for question, _ in counts}
    distinct = {whole: place for place, whole in enumerate({w: 0 for w, _ in wholes.values()})}
    places = [distinct[wholes[question][0]] for question, _ in counts]
    options = [np.arange(len(wholes[q][0].options(world)))[wholes[q][1]][at] for q, at in counts]

    def chances(labels: Array) -> Array:
        return of_hierarchies(world, labels[:, None], None, list(distinct))[:, places, options]

    repeats = np.array([*counts.values()], float)
    lapses = np.array([question.chance(world)[at] for question, at in counts])
    is_step = np.array([question.response.watches for question, _ in counts])
    is_press = np.array([at == 0 for _, at in counts])
    presses, rests = repeats * is_step * is_press, repeats * is_step * ~is_press

    def log_likelihoods(chances: Array, epsilon: float) -> Array:
        mixed = epsilon * chances[:, ~is_step] + (1 - epsilon) * lapses[~is_step]
        of_steps = _of_presses(chances, presses, rests, epsilon) if is_step.any() else 0.0
        return np.log(mixed) @ repeats[~is_step] + of_steps

    work = sum(world.num_states if each.response.reads_links else 1 for each in distinct)
    return GivenAnswers(chances, log_likelihoods, work)


def _of_presses(chances: Array, presses: Array, rests: Array, epsilon: float) -> Array:
    """A lapse presses at the rate that makes up a person's own, and is no coin toss."""
    hits, quiet = chances @ presses, chances @ rests
    crossings, steps = hits + rests.sum() - quiet, presses.sum() + rests.sum()
    lapsed = (presses.sum() - epsilon * crossings) / steps
    lapsed = lapsed.clip(_RAREST * (1 - epsilon), (1 - _RAREST) * (1 - epsilon))
    at_boundaries = hits * np.log(epsilon + lapsed) + (crossings - hits) * np.log1p(
        -epsilon - lapsed
    )
    return at_boundaries + (presses.sum() - hits) * np.log(lapsed) + quiet * np.log1p(-lapsed)


def distinct_predictions(
    world: World,
    answerer: Answerer,
    support: Support,
    questions: Sequence[Question],
) -> tuple[list[Array], Array]:
    """Each question's distinct predictions, and which one each hierarchy makes."""
    weighed = Weighed(support.hierarchies, num_listed=support.num_listed)
    rows, found = np.arange(len(weighed.shares)), {}
    require_count("Trials × hierarchies", len(questions) * len(rows), most=MAX_KEPT_ENTRIES)
    for question in dict.fromkeys(questions):
        whole, offered = question.unlimited(world)
        chances = answerer.by_hierarchy(weighed, rows, whole)[:, offered]
        first, classes = distinct_rows(chances.round(_DIGITS) + 0.0)
        found[question] = chances[first], classes.astype(np.min_scalar_type(len(first)))
    return [found[each][0] for each in questions], np.array([found[q][1] for q in questions])


def kept_of(support: Support, classes: Array, keeping: Keeping, has_alpha: bool) -> Kept:
    """Unscored trials under one belief are one event, with as many chances to redraw."""
    numbers: dict[int, list[int]] = {}
    for number, moment in enumerate(keeping.moments, start=1):
        numbers.setdefault(moment, []).append(number)
    events, asked_at, focus, waiting = list[tuple[int, int, int]](), [], 0, 0
    is_last = np.diff(support.which, append=-1) != 0
    for moment, belief in enumerate(support.which):
        waiting += moment > 0
        if moment in numbers or moment == keeping.focus or is_last[moment]:
            for number in numbers.get(moment, [0]):
                asked_at += [len(events)] * bool(number)
                events.append((belief, waiting, number))
                waiting = 0
            focus = len(events) - 1 if moment == keeping.focus else focus
    levels = support.hierarchies.levels
    counts = levels[:, 0].max(axis=1).astype(float) * has_alpha
    levels = levels.astype(np.min_scalar_type(levels.shape[-1]))
    unknown = np.full(len(classes), UNKNOWN)
    fields = classes, unknown, asked_at, events, [focus], support.priors, counts, levels
    return Kept(*map(np.asarray, fields))
