"""Draw simulated participants' answers from a choice model's probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.data.history import SINCE_PRESS, PressClock
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.fitting.data.tables import select
from hierarchy_ppl.fitting.data.terms import ASKED, IS_PRESS, LOG_TIME
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES
from hierarchy_ppl.worlds.world import World

_ROUNDING = 1e-9
_LOG_TIMES, _SPACING = np.linspace(np.log(10), np.log(100_000), 922, retstep=True)  # 1% apart


def draw_index(weights: Array, rng: np.random.Generator) -> int:
    totals = np.cumsum(weights)
    return int(np.searchsorted(totals, rng.random() * totals[-1], side="right"))


def draw_answers(
    world: World, session: Session, chances: Array, times: Array, rng: np.random.Generator
) -> Iterator[Any]:
    """The cell that answers each question. `times` are read only where the answer is a time."""
    for question, own, time in zip(session.questions, chances, times, strict=False):
        if question.response.is_timed:
            yield time
        else:
            options = question.options(world)
            option = options[draw_index(own[: len(options)], rng)]
            yield question.response.written(question.trial, option)


def draw_presses(
    rule: rules.Rule,
    choices: Choices,
    held: Mapping[str, Array],
    sessions: Sequence[Session],
    rng: np.random.Generator,
) -> Array:
    """For a model that reads the last press: its probabilities, with each press made certain."""
    chances, clocks = np.zeros(choices.chance.shape), [PressClock() for _ in sessions]
    for number in range(chances.shape[1]):
        now, is_press = select(choices, np.s_[:, [number]]), choices.terms[IS_PRESS][:, number, 0]
        asked = [at for at in np.flatnonzero(is_press).tolist() if number < len(sessions[at].rows)]
        for at in asked:
            now.terms[SINCE_PRESS][at] = clocks[at].log_steps(sessions[at].positions[number])
        with jax.enable_x64():
            chances[:, number] = rules.unchecked_probabilities(rule, now, held)[:, 0]
        for at in asked:
            if is_pressed := rng.random() < chances[at, number, 0]:
                clocks[at].press()
            chances[at, number, :2] = is_pressed, not is_pressed
    return chances


def draw_times(
    rule: rules.Rule, choices: Choices, held: Mapping[str, Array], rng: np.random.Generator
) -> Array:
    """Milliseconds. A model gives only the probability of a time, so it is asked about them all.

    Each time replaces the one that is kept, with its share of the probability so far.
    """
    shape = choices.chance.shape
    kept, totals = np.zeros(shape[:2]), np.zeros(shape[:2])
    with jax.enable_x64():
        choices = jax.device_put(choices)
        for log_time in _LOG_TIMES:
            asked = choices._replace(terms=choices.terms | {LOG_TIME: np.full(shape, log_time)})
            weights = rules.unchecked_probabilities(rule, asked, held)[..., 0] * np.exp(log_time)
            totals += weights
            kept[rng.random(totals.shape) * totals < weights] = log_time
    return np.exp(kept + _SPACING * rng.uniform(-0.5, 0.5, kept.shape)).round()


def source_weights(rule: rules.Rule, choices: Choices, held: Any, chances: Array) -> Array | None:
    """How often each trial's answer comes from each source, if the choice model only mixes them.

    The sources are the hierarchies with each number of clusters, flat search, and a lapse. A whole
    route must come from one of them. To find their weights, the model is run on a made-up trial in
    which each source is certain of a different option. They stand only if they give the real
    trials' `chances` too; otherwise this is None.
    """
    terms = {name.removeprefix(ASKED) for name in rule.inputs.terms}
    if choices.limited is not None or not terms <= {*BUILT_IN_RESPONSES}:
        return None
    if any(column.shape[-1] > 1 for column in (choices.columns or {}).values()):
        return None
    *shape, width = choices.log_mass.shape
    sources = np.broadcast_to(np.eye(width + 2), (*shape, width + 2, width + 2))
    apart = choices._replace(
        given_count=sources[..., :width, :], flat=sources[..., -2, :], chance=sources[..., -1, :]
    )
    apart = apart._replace(terms=jax.tree.map(lambda term: term[..., :1], choices.terms))
    weights = rules.unchecked_probabilities(rule, apart, held)
    implied = np.einsum("ptk,ptko->pto", weights[..., :width], choices.given_count)
    implied += weights[..., -2:-1] * choices.flat + weights[..., -1:] * choices.chance
    is_sum = np.abs(implied - chances).max() < _ROUNDING and weights.min() > -_ROUNDING
    return weights.clip(0.0) if is_sum else None
