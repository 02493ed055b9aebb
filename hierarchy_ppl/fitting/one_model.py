"""One model of a fit, from its draws to its `ModelFit`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from numbers import Real
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.data.dataset import PARTICIPANT, WORLD, Dataset
from hierarchy_ppl.fitting.data.tables import select
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.participants import tables
from hierarchy_ppl.fitting.results.checks import REPLICATIONS, predictive_checks
from hierarchy_ppl.fitting.results.fits import Fit, load_fit
from hierarchy_ppl.fitting.results.model_fit import ModelFit, phase_column, summarise
from hierarchy_ppl.fitting.sampling.approximation import (
    NOTABLE_ERROR,
    Approximation,
    approximation_errors,
)
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.fitting.sampling.held_out import HeldOut
from hierarchy_ppl.fitting.sampling.kinds import start_of
from hierarchy_ppl.fitting.sampling.rounds import Effort
from hierarchy_ppl.fitting.smoothing import Recipe, smoothed
from hierarchy_ppl.fitting.specs import ModelSpec
from hierarchy_ppl.jobs.running import Workers, run_here
from hierarchy_ppl.posterior.diagnostics import Diagnostics
from hierarchy_ppl.responses.lookup import Responses

_REPEATS = 2  # data sets for a predictive check, from each draw of the parameters


def kept(
    work: Callable[[], ModelFit], candidate: Candidate, settings: Any, workers: Workers
) -> ModelFit:
    """A finished model is kept with the jobs, so an interrupted fit does not repeat it."""
    name, setting = candidate.name, candidate.setting
    spec = ModelSpec.of(name, candidate.model, candidate.held | candidate.settings, setting.free)

    def save(model: ModelFit, path: Path) -> None:
        spec.check_unchanged()
        Fit({name: model}, setting.world, pd.DataFrame(), {}, setting.seed).save(path)

    key = [spec.key(workers), setting.key, setting.seed]
    key += candidate.digest() if workers.folder else []
    return run_here(work, [key, settings], workers, save, lambda path: load_fit(path)[name])


def fit_one(
    candidate: Candidate,
    estimation: Estimation,
    effort: Effort,
    workers: Workers,
    refits: int | None,
    unit: str,
    by_phase: bool,
    checks: bool,
    rng: np.random.Generator,
) -> ModelFit:
    data, (for_draws, for_refits, for_checks) = estimation.data, rng.spawn(3)
    samples, diverging, notes = {}, None, []
    diagnostics = Diagnostics(math.nan, math.nan, True, "Nothing is fitted.", pd.DataFrame())

    def errors_at(samples: dict[str, Any]) -> Approximation:
        values = _own_means(candidate, data, samples, estimation.held)
        return approximation_errors(candidate, data, workers, values)

    def allowance() -> float:
        """A table may err as much as the sampled hierarchies in it do."""
        return 0.0 if candidate.method == "exact" else errors_at(estimation.samples()).of_sampling

    if estimation.rule.free:
        estimation.sample(effort, for_draws, allowance)
        samples, diagnostics = estimation.samples(), estimation.run.diagnostics
        diverging = estimation.run.trace.diverging
        notes = estimation.unidentified() if diagnostics.converged else [diagnostics.verdict]
    errors = errors_at(samples)
    if estimation.table_error > max(NOTABLE_ERROR, errors.of_sampling):
        notes.append(
            f"The table of the likelihood errs by up to {estimation.table_error:.1f} nats for a "
            "participant. Hold a parameter fixed, so that the table can be finer."
        )
    if estimation.idle:
        notes.append(
            f"The data do not identify {' or '.join(estimation.idle)}, on which no scored response "
            "depends with this theory and method. No estimate is given."
        )
    unscored = pd.DataFrame({"elpd": [], "pareto_k": [], "refitted": []})
    scores, terms = unscored, None
    if refits is not None:
        held_out = HeldOut(estimation, unit, refits * diagnostics.converged, effort, for_refits)
        scores, terms = held_out.scores()
        parts = held_out.by_phase(scores["elpd"].to_numpy(), terms) if by_phase else {}
        scores = scores.assign(**{phase_column(name): part for name, part in parts.items()})
        notes += held_out.notes if diagnostics.converged else []  # or no remedy would work
    people, worlds = data.sizes(PARTICIPANT), None
    if unit == WORLD:
        scores, worlds = unscored, data.sizes(WORLD).join(scores).set_index(WORLD)
    if errors.by_participant is not None:
        people = people.assign(filter_error=errors.by_participant)
    return ModelFit(
        name=candidate.name,
        samples=samples,
        held={
            key: float(value) if isinstance(value, Real | np.ndarray | jax.Array) else str(value)
            for key, value in (estimation.held | candidate.settings).items()
            if key not in estimation.idle
        },
        conditions=data.condition_names,
        participants=people.join(scores).set_index("participant"),
        individuals=_individuals(candidate, data, samples),
        checks=_checks(candidate, estimation, data, workers, for_checks) if checks else {},
        diagnostics=diagnostics,
        warnings=[*notes, *errors.notes],
        likelihood=candidate.method,
        table_error=max(estimation.table_error, errors.of_grid),
        log_likelihood=terms,
        diverging=diverging,
        worlds=worlds,
        start=start_of(estimation),
    )


def _own_means(
    candidate: Candidate, data: Dataset, samples: dict[str, Any], held: dict[str, Any]
) -> dict[str, Any]:
    """Each participant's posterior mean of every parameter, in the first of their conditions."""
    cells = np.unique(data.owners, return_index=True)[1]
    means = rules.centres(candidate.rule, candidate.held) | held
    for name in candidate.rule.free:
        if (own := samples.get(f"{name}_by_individual")) is not None:
            means[name] = own.mean(axis=(0, 1))[cells]
        elif name in samples:
            means[name] = samples[name].mean()
    return {name: np.broadcast_to(mean, len(cells)) for name, mean in means.items()}


def _individuals(candidate: Candidate, data: Dataset, samples: dict[str, Any]) -> pd.DataFrame:
    people = data.participants
    conditions: list[Any] = [*data.condition_names, None]  # without conditions, all are 0
    rows = [
        (people[owner], conditions[condition], name, *map(float, summary))
        for name in candidate.rule.free
        if (values := samples.get(f"{name}_by_individual")) is not None
        for owner, condition, *summary in zip(
            data.owners, data.conditions, *summarise(values), strict=True
        )
    ]
    columns = ["participant", "condition", "parameter", "mean", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def _checks(
    candidate: Candidate,
    estimation: Estimation,
    data: Dataset,
    workers: Workers,
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    choices, is_real = estimation.choices, estimation.is_real
    if (moves := data.countable()) is not data:
        choices, is_real = moves.choices(partial(tables, candidate, workers))
    on_device = jax.device_put(choices)
    predictions = chain.from_iterable(
        repeat(rules.probabilities(estimation.rule, on_device, raw, estimation.held), _REPEATS)
        for raw in estimation.cell_draws(REPLICATIONS // _REPEATS)
    )
    return predictive_checks(moves, choices, is_real, predictions, rng)


def find_hierarchies(
    fitted: ModelFit, candidate: Candidate, estimation: Estimation, responses: Responses
) -> None:
    """Each person's on their last trial, while the tables are at hand."""
    data, given = estimation.data, candidate.held | candidate.settings
    trials = data.trials.assign(scored=np.isin(np.arange(len(data.trials)), data.rows))
    setting = replace(candidate.setting, free=())
    fitted.follows(recipe := Recipe(candidate.model, responses, given, setting, trials), data.by)
    if not candidate.setting.keeps or fitted.last_hierarchies:
        return
    sessions = data.in_cell_order([(own,) * len(own.rows) for own in data.sessions])
    firsts = np.cumsum([0, *estimation.is_real.sum(axis=1)[:-1]])
    for cell in sorted(range(len(firsts)), key=lambda cell: sessions[firsts[cell]].rows[-1]):
        person, world = sessions[firsts[cell]].participant, sessions[firsts[cell]].world
        values = estimation.held | fitted.draws_of(person, recipe.row_of(person, None))
        table = select(estimation.choices, cell)
        fitted.last_hierarchies[person] = smoothed(
            estimation.rule, table, world, data.worlds[world], values
        )
