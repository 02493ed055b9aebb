"""Fill in a table's blank answers, as one model's participants would give them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.data.history import SINCE_PRESS
from hierarchy_ppl.fitting.data.sessions import Array, Session, cells_of, sessions_of
from hierarchy_ppl.fitting.drawing import draw_answers, draw_presses, draw_times, source_weights
from hierarchy_ppl.fitting.likelihood.inertia import INERTIA, at_values
from hierarchy_ppl.fitting.likelihood.rules import blank_trial
from hierarchy_ppl.fitting.participants import probabilities
from hierarchy_ppl.fitting.routes import planned_routes, stepwise_routes
from hierarchy_ppl.jobs.running import Workers
from hierarchy_ppl.learning.support import Holder
from hierarchy_ppl.responses.lookup import Responses


class Answering:
    """`values` has a row for each participant, and a column for each of the model's parameters."""

    def __init__(
        self,
        candidate: Candidate,
        values: pd.DataFrame,
        max_moves: int | None,
        workers: Workers,
        rng: np.random.Generator,
    ) -> None:
        self._candidate, self._values = candidate, values
        self._max_moves, self._workers, self._rng = max_moves, workers, rng
        self._holders: dict[tuple[Any, str], Holder] = {}

    def fill(self, trials: pd.DataFrame, responses: Responses) -> None:
        """Routes come first, since the other answers may depend on them."""
        if travels := tuple(each for each in responses if each.travels):
            for is_due in self._visits(trials):
                self._fill(trials, travels, is_due)
        if others := tuple(each for each in responses if not each.travels):
            self._fill(trials, others, np.ones(len(trials), bool))

    def _visits(self, trials: pd.DataFrame) -> Iterator[Array]:
        """If routes carry over, everyone's first stay in a world is drawn, then their second."""
        model, is_task = (
            self._candidate,
            trials["goal"].notna() & (trials["goal"] != trials["start"]),
        )
        learns = model.rule.inputs.has_memory or model.tabulator.theory.uses_paths
        visits = pd.Series(0, trials.index)
        if model.setting.carry_over and learns and len(model.tabulators) > 1:
            has_moved = trials["world"] != trials["world"].shift()
            visits = has_moved.groupby(trials["participant"]).cumsum()
        return ((visits == each).to_numpy() for each in sorted({*visits[is_task]}) or [0])

    def _sessions(self, trials: pd.DataFrame, responses: Responses, is_due: Array) -> list[Session]:
        setting = self._candidate.setting
        how = {"answered": False, "carry_over": setting.carry_over}
        sessions = sessions_of(setting.world, trials, responses, is_due, **how)
        return [own._replace(holder=self._holder(own)) for own in sessions]

    def _holder(self, session: Session) -> Holder | None:
        key = session.participant, session.world
        if self._candidate.setting.keeps and key not in self._holders:
            values = self._values.loc[session.participant].to_dict()
            alpha = at_values(self._candidate.rule.function, blank_trial(), values)[1]
            seed = int(self._rng.integers(1 << 62))
            self._holders[key] = Holder(seed, values[INERTIA], float(alpha))
        return self._holders.get(key)

    def _fill(self, trials: pd.DataFrame, responses: Responses, is_due: Array) -> None:
        sessions = self._sessions(trials, responses, is_due)
        own = self._values.loc[[session.participant for session in sessions]]
        held = {str(name): column.to_numpy() for name, column in own.items()}
        with jax.enable_x64():
            drawn = [list(each) for each in self._drawn(trials, responses, sessions, held)]
        columns = {each.answer: cells_of(trials, each.answer) for each in responses}
        for session, answers in zip(sessions, drawn, strict=True):
            asked = zip(session.rows, session.questions, session.parts, answers, strict=True)
            for row, question, part, answer in asked:
                cells, response = columns[question.response.answer], question.response
                if response.has_parts and response.is_timed:
                    cells[row] = list(cells[row] or [np.nan] * (len(trials["path"].iloc[row]) - 1))
                    cells[row][part] = float(answer)
                    answer = tuple(cells[row])
                cells[row] = answer
        for each in responses:
            is_number = each.watches or (each.is_timed and not each.has_parts)
            kind = float if is_number else object
            trials[each.answer] = pd.Series(columns[each.answer], trials.index, kind)

    def _drawn(
        self,
        trials: pd.DataFrame,
        responses: Responses,
        sessions: list[Session],
        held: Mapping[str, Array],
    ) -> Iterable[Iterable[Any]]:
        model, rng = self._candidate, self._rng
        choices, chances = probabilities(model, self._workers, sessions, trials, held)
        rule, streams = model.rule.traced(choices)._replace(free=()), rng.spawn(len(sessions))
        if responses[0].travels:
            is_whole = not responses[0].has_parts and not rule.inputs.has_memory
            sources = source_weights(rule, choices, held, chances) if is_whole else None
            if sources is not None:
                how = sessions, sources, streams, self._max_moves
                return planned_routes(model, self._workers, held, *how)
            if not is_whole or model.tabulator.theory.uses_paths:
                rows = (
                    {name: each[[at]] for name, each in held.items()} for at in range(len(sessions))
                )
                return (
                    stepwise_routes(model, rule, own, session, trials, stream, self._max_moves)
                    for own, session, stream in zip(rows, sessions, streams, strict=True)
                )
        if SINCE_PRESS in rule.inputs.terms:
            chances = draw_presses(rule, choices, held, sessions, rng)
        is_timed = any(each.is_timed for each in responses)
        times = draw_times(rule, choices, held, rng) if is_timed else chances[..., 0]
        places = (model.setting.worlds[session.world] for session in sessions)
        return map(draw_answers, places, sessions, chances, times, streams)
