"""`recover`: simulate data sets from each model, and fit every model to each."""

import warnings
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpyro import handlers

from hierarchy_ppl.design.recovery_results import Recovery
from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.fitting import FitWarning, fit, simulate
from hierarchy_ppl.fitting.candidates import Candidate, Models, as_list, free_names, world_key
from hierarchy_ppl.fitting.conditions import Schedules, as_schedules, conditions_of
from hierarchy_ppl.fitting.data.sessions import MAX_PARTICIPANTS
from hierarchy_ppl.fitting.likelihood.population import PARTIAL, POOLED
from hierarchy_ppl.fitting.likelihood.rules import blank_trial
from hierarchy_ppl.fitting.specs import ModelSpec, find_specs
from hierarchy_ppl.jobs.running import HERE, Workers, as_workers, run_jobs
from hierarchy_ppl.responses.lookup import Asked, find_responses
from hierarchy_ppl.user_files import blaming
from hierarchy_ppl.worlds.world import World

MAX_DATASETS = 100_000


class _Plan(NamedTuple):
    participants: int
    truth: dict[str, float]
    seed: int
    fitting: dict[str, Any]


def recover(
    world: World,
    schedule: Schedules | pd.DataFrame,
    participants: int | None = None,
    *,
    models: Models = ("tomov", "flat"),
    datasets: int = 100,
    truth: Mapping[str, float] | None = None,
    response: Asked = "move",
    phases: str | Iterable[str] | None = None,
    pooling: str = PARTIAL,
    free: str | Iterable[str] = (),
    chains: int = 4,
    draws: int | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: float,
) -> Recovery:
    """Whether a design recovers each model's parameters, and tells the models apart.

    Parameters
    ----------
    world, schedule, participants
        As for `simulate`. Conditions differ in their schedules, and share the true values. In a
        table, everyone has the same trials.
    models, response, phases, free, chains, draws
        As for `fit`. With one model there is no comparison, which saves time.
    datasets
        How many data sets each model generates. Every model is fitted to each.
    truth
        Values to simulate with, such as ``{"epsilon": 0.6, "epsilon_sd": 0.5}``, which the fits
        still estimate. The others are drawn from the fit's own prior, afresh for each data set.
    pooling
        "partial" or "pooled", for both the simulation and the fit.
    seed, workers
    **parameters
        Held at these values, in both the simulation and the fit.
    """
    if isinstance(schedule, pd.DataFrame) and "participant" in schedule:
        participants = participants or schedule["participant"].nunique()
    response = find_responses(response)
    schedule = as_schedules(schedule, response)
    conditions_of(world, schedule, {})
    world = world.expecting()  # so that the simulation and the fits share one span of rewards
    participants = require_count("participants", participants, least=2, most=MAX_PARTICIPANTS)
    datasets = require_count("datasets", datasets, most=MAX_DATASETS)
    seed, workers = require_count("seed", seed, least=0), as_workers(workers)
    if pooling not in (PARTIAL, POOLED):
        raise InputError(f"For recovery the pooling is {PARTIAL} or {POOLED}, not {pooling!r}.")
    specs = find_specs(world, models, parameters, response, free_names(free, parameters))
    fitting: dict[str, Any] = {
        "response": response,
        "phases": as_list(phases or []),
        "pooling": pooling,
    }
    fitting |= {"chains": chains, "draws": draws, "held_out": len(specs) > 1}
    given = _checked_truth(world, specs, truth or {}, response, pooling)
    plan = _Plan(participants, given, seed, fitting)

    jobs = [(index, number) for number in range(datasets) for index in range(len(specs))]
    settings = ["recover", world_key(world), repr(schedule), [e.key(workers) for e in specs], plan]
    found = run_jobs(partial(_one_dataset, world, schedule, specs, plan), jobs, settings, workers)
    estimates, fits = [], []
    for (index, number), (own, scores) in zip(jobs, found, strict=True):
        estimates += [(specs[index].name, number + 1, *row) for row in own]
        fits += [(specs[index].name, number + 1, *row) for row in scores]
    described = ["model", "dataset", "parameter", "truth", "mean", "low", "high", "converged"]
    scored = ["model", "dataset", "fitted", "elpd", "converged", "reliable", "warnings"]
    return Recovery(pd.DataFrame(estimates, columns=described), pd.DataFrame(fits, columns=scored))


def _checked_truth(
    world: World,
    specs: Sequence[ModelSpec],
    truth: Mapping[str, float],
    response: Asked,
    pooling: str,
) -> dict[str, float]:
    with jax.enable_x64():
        rules = [each.candidate(world, response).rule for each in specs]
    free = [name for rule in rules for name in rule.free if name not in rule.declared.centred]
    spreads = [f"{name}_sd" for rule in rules for name in rule.varying if pooling == PARTIAL]
    known = dict.fromkeys(free + spreads)
    if not known and len(specs) == 1:
        raise InputError("There is no parameter to recover. Hold fewer, or add another model.")
    for name in (name for name in truth if name not in known):
        raise InputError(f"{name!r} is not fitted, so it has no truth. Fitted: {', '.join(known)}.")
    return {name: require_number(name, value) for name, value in truth.items()}


def _one_dataset(
    world: World,
    schedule: Schedules,
    specs: Sequence[ModelSpec],
    plan: _Plan,
    index: int,
    number: int,
) -> tuple[list[Any], list[Any]]:
    source, response = specs[index], plan.fitting["response"]
    # A model's data sets do not depend on which other models take part.
    rng = np.random.default_rng([plan.seed, zlib.crc32(ascii(source.name).encode()), number])
    for_truth, for_trials, for_fits = rng.integers(1 << 31, size=3).tolist()
    with jax.enable_x64():
        truth = _draw_truth(source.candidate(world, response), plan, for_truth, rng)
    simulating: dict[str, Any] = {"model": source.model, "response": response, "seed": for_trials}
    simulating |= {"workers": HERE} | source.parameters | truth
    trials = simulate(world, schedule, plan.participants, **simulating)
    estimates, scores = [], []
    for spec in specs:
        fitting = {"models": {spec.name: spec.model}, "checks": False, "seed": for_fits}
        fitting |= {"free": spec.free, "workers": HERE}
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            own = fit(trials, world, **fitting, **plan.fitting, **spec.parameters)[spec.name]
        scores.append([spec.name, own.elpd, own.converged, own.reliable, " ".join(own.warnings)])
        if spec is source:
            table = own.parameters
            estimates = [
                [key, truth[key], *table.loc[key], own.converged]
                for key in truth
                if key in table.index
            ]
        spec.check_unchanged()
    return estimates, scores


def _draw_truth(
    candidate: Candidate, plan: _Plan, seed: int, rng: np.random.Generator
) -> dict[str, float]:
    rule = candidate.rule
    model = handlers.substitute(handlers.seed(rule.function, seed), candidate.held | plan.truth)
    with blaming(rule.path):
        sites = handlers.trace(model).get_trace(blank_trial())
    truth = {
        name: float(sites[name]["value"]) for name in rule.free if name not in rule.declared.centred
    }
    for name in rule.varying if plan.fitting["pooling"] == PARTIAL else ():
        spread = abs(rng.normal(0.0, rule.declared.spread_scales.get(name, 1.0)))
        truth[f"{name}_sd"] = plan.truth.get(f"{name}_sd", spread)
    return truth
