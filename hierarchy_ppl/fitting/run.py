"""`fit`: from trials to fitted and compared models."""

import warnings
import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from os import PathLike
from typing import Any

import jax
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting import one_model
from hierarchy_ppl.fitting.candidates import (
    Candidate,
    Models,
    Setting,
    as_list,
    default_models,
    find_candidates,
    free_names,
)
from hierarchy_ppl.fitting.data.dataset import PARTICIPANT, WORLD, Dataset, find_column, phase_names
from hierarchy_ppl.fitting.data.formulas import Formulas
from hierarchy_ppl.fitting.data.sessions import Array, in_phases
from hierarchy_ppl.fitting.likelihood.population import INDIVIDUAL, PARTIAL, POOLED, POOLINGS
from hierarchy_ppl.fitting.participants import inputs_of, tables
from hierarchy_ppl.fitting.results.descriptions import describe
from hierarchy_ppl.fitting.results.fits import Fit, left_out
from hierarchy_ppl.fitting.results.kinds import Kinds
from hierarchy_ppl.fitting.results.model_fit import FitWarning
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.fitting.sampling.kinds import find_kinds
from hierarchy_ppl.fitting.sampling.rounds import WARMUP, Effort
from hierarchy_ppl.fitting.screening import exclusions
from hierarchy_ppl.forks import refuse_if_forked
from hierarchy_ppl.jobs.running import Workers, as_workers
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.posterior.draws import installed_versions
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.readers.covariates import Participants
from hierarchy_ppl.readers.trial_sources import HEADINGS, JUDGEMENTS
from hierarchy_ppl.responses.lookup import Asked, columns_of, find_responses, with_times
from hierarchy_ppl.worlds.several import Worlds

_MAX_VALUES = 250_000_000  # chains × draws × participants


def fit(
    trials: pd.DataFrame | str | PathLike[str],
    world: Worlds,
    *,
    models: Models | None = None,
    response: Asked = "move",
    phases: str | Iterable[str] | None = None,
    pooling: str = PARTIAL,
    by: str | None = None,
    formulas: str | Iterable[str] = (),
    participants: Participants | None = None,
    exclude: str | Iterable[str] = (),
    free: str | Iterable[str] = (),
    chains: int = 4,
    warmup: int = WARMUP,
    draws: int | None = None,
    held_out: bool | str = True,
    refits: int = 4,
    checks: bool = True,
    method: str = "auto",
    particles: int = PARTICLES,
    sampled_links: bool = False,
    carry_over: bool = False,
    seed: int = 0,
    progress: bool = False,
    workers: Workers | None = None,
    **parameters: float,
) -> Fit:
    """Fit models to participants' responses by NUTS, and compare them on held-out participants.

    Parameters
    ----------
    trials
        Anything that `read_trials` takes.
    world
        Its own tasks and rewards count as seen by everyone before the first trial. In a
        mapping of several, each trial is on the one that its column `world` names. They share the
        parameters, and a participant learns about each one separately.
    models
        Names, Python files, functions or `Theory` classes; in a mapping, under names of your own.
        Each response has its default models: the hierarchy, and fair baselines such as "habit" for
        moves. The variant of "tomov" that explains a world's features or timed rewards is added.
    response
        What is scored: the first "move", all the "moves", their "move_times", the whole "route", a
        "subgoal" or a "bus_stop"; the judgements "match", "same" and "waypoint";
        or in a sequence, a "press" at a boundary or a response time, "rt"; the "richer" of two
        states, or the hidden pair to "reveal"; or a `Response` of your own, as a class or a file.
        List several to fit them together.
    phases
        The phases whose trials are scored. Every earlier trial informs the posterior regardless.
    pooling
        "partial": participants vary about the group's values. "pooled": all share them.
        "individual": each is fitted alone. A single participant is always pooled.
    by
        A column, such as "condition", each of whose values gets its own group values. Under
        partial pooling, a person who is in several keeps one deviation from them all.
    formulas
        Such as "epsilon ~ age + group": that parameter's group value is then linear in these
        covariates, on its unconstrained scale, in each model that estimates it.
    participants
        A table with a row for each `participant`, whose columns `formulas` and `by` may name too.
    exclude
        Rules for leaving participants out, such as "accuracy < 0.6", as for `screen`.
    free
        Theories' own parameters to estimate too, such as "retention" or "learning_rate"; or
        "inertia", the probability that a person keeps their hierarchy from one trial to the next.
        Unless set, a theory's "temperature" is estimated for moves, and "discount" for judgements.
    chains, warmup, draws
        The number of NUTS chains, and of warm-up steps and draws in each. Without `draws`, a run
        is extended until it converges.
    held_out, checks
        Whether to compute held-out scores, and predictive checks. With ``held_out="worlds"``,
        whole worlds are held out in place of participants.
    refits
        An unreliable held-out score is replaced by a quick fit without that participant. Where
        that fails, NUTS is run again, at most this many times for a model. With 0, neither is.
    method, particles
        How a participant's posterior over hierarchies is found before each trial: "exact",
        "particles", "mcmc" (a run of `infer` each time), or "auto", which is exact on small
        worlds. `particles` is the number in each particle filter.
    sampled_links
        Whether a hierarchy's plans cross only its sampled links, as in the paper's Algorithm 1.
        By default they cross any edge between clusters, as in the authors' code.
    carry_over
        Whether worlds that have the same states are one place at different times, so that a
        person's tasks, rewards and habits carry over when an edge comes or goes.
    seed, progress
    workers
        Where each participant's predictions are computed, and where finished ones are kept. By
        default, a model given by name or file uses all cores if it looks like taking over 20 s.
    **parameters
        Held at these values, such as ``alpha=1``, in each model that has them.

    Warns
    -----
    FitWarning
        For each entry of a model's `warnings`, and for participants with nothing to score.
    """
    free = free_names(free, parameters)
    setting = Setting(world, method, particles, seed, free, bool(sampled_links), bool(carry_over))
    responses, workers = find_responses(response), as_workers(workers)
    workers = replace(workers, progress=progress or workers.progress)
    if pooling not in POOLINGS:
        raise InputError(f"The pooling is one of {', '.join(POOLINGS)}, not {pooling!r}.")
    seed, refits = require_count("seed", seed, least=0), require_count("refits", refits, least=0)
    chains = require_count("chains", chains, least=2, most=64)
    warmup = require_count("warmup", warmup, least=0, most=100_000)
    draws = None if draws is None else require_count("draws", draws, least=20, most=1_000_000)
    for name in (name for name, value in parameters.items() if np.ndim(value)):
        raise InputError(f"{name} must be one number.")
    phases, unit = as_list(phases or ()), _unit(held_out)

    design, asked = Formulas(as_list(formulas or ()), participants), columns_of(responses)
    frame = read_trials(trials, world, questions=asked)[0]
    is_kept, excluded = exclusions(frame, world, exclude)
    is_scored = is_kept & in_phases(frame, phases)
    setting, responses = setting.expecting(frame), with_times(responses, frame)
    models = default_models(setting, responses) if models is None else models
    frame, by = _with_column(frame, by, design, is_scored)
    data = Dataset(world, frame, responses, is_scored, by, carry_over, design)
    fitted = set(data.participants)
    if silent := [who for who in frame["participant"][is_kept].unique() if who not in fitted]:
        warnings.warn(left_out(silent), FitWarning, stacklevel=2)
    size = chains * (warmup + (draws or 0)) * len(data.owners)
    require_count("Chains × draws × participants", size, least=0, most=_MAX_VALUES)
    if unit == WORLD and len({session.world for session in data.sessions}) < 2:
        raise InputError("To hold out worlds, give at least two that have scored trials.")
    pooling = POOLED if len(data.participants) == 1 else pooling
    if data.covariates.names and pooling == INDIVIDUAL:
        raise InputError("A formula's slopes are shared, so the pooling cannot be individual.")
    shared = [frame.to_csv(), carry_over, is_scored, responses, data.by, data.covariates, pooling]
    shared += [chains, warmup, draws]
    fits, descriptions, starts = {}, {}, {}
    refuse_if_forked()
    with jax.enable_x64():
        candidates = find_candidates(models, setting, responses, parameters)
        for candidate, session in product(candidates, data.sessions):
            inputs_of(candidate, session, frame)  # refuses before any long fit
        _refuse_unknown(design, candidates)
        whole = data.in_whole_sessions() if any(c.setting.keeps for c in candidates) else data
        additions = _additions(candidates) if held_out else []
        for candidate in candidates:
            # A model's result does not depend on which others are fitted with it.
            rng = np.random.default_rng([seed, zlib.crc32(ascii(candidate.name).encode())])
            look = {"desc": candidate.name, "disable": not progress, "leave": False}
            own = whole if candidate.setting.keeps else data
            estimation = Estimation(candidate, own, pooling, partial(tables, candidate, workers))
            descriptions[candidate.name] = describe(candidate, estimation.idle)
            with tqdm(unit=" iterations", **look) as bar:
                effort = Effort(chains, warmup, draws, bar.update)
                by_phase = any(candidate.name in names[:2] for names in additions)
                wanted = (refits if held_out else None), unit, by_phase, checks
                work = partial(
                    one_model.fit_one, candidate, estimation, effort, workers, *wanted, rng
                )
                key = [shared, wanted, estimation.rule.digest]
                fits[candidate.name] = one_model.kept(work, candidate, key, workers)
            starts[candidate.name] = estimation, fits[candidate.name].start
            one_model.find_hierarchies(fits[candidate.name], candidate, estimation, responses)
            for note in fits[candidate.name].warnings:
                warnings.warn(f"{candidate.name}: {note}", FitWarning, stacklevel=2)

    meant = {*HEADINGS, WORLD, "press", *(n for r in responses for n in (*r.question, r.answer))}
    meant |= {name for question, answer in JUDGEMENTS.values() for name in (*question, answer)}
    kept = frame[[name for name in frame if name in meant]].copy()
    if data.by is not None and data.by not in kept:
        kept[data.by] = frame[data.by].astype(str)
    kept["scored"] = np.isin(np.arange(len(frame)), data.rows)
    settings: dict[str, Any] = {"response": ",".join(each.name for each in responses)}
    settings |= {"phases": phases, "pooling": pooling}
    settings |= {"chains": chains, "warmup": warmup, "draws": draws, "refits": refits}
    settings |= {"by": data.by, "method": method, "particles": particles}
    settings |= {"free": list(setting.free), "sampled_links": setting.sampled_links}
    settings |= {"carry_over": setting.carry_over, "formulas": design.texts}
    settings["unit"], settings["responses"] = unit, int(data.counts[data.rows].sum())
    counts = pd.Series(data.counts[data.rows], phase_names(frame).iloc[data.rows])
    settings["by_phase"] = counts.groupby(level=0, sort=False).sum().to_dict()
    settings |= {"additions": additions, "descriptions": descriptions, **excluded}
    settings["has_habit"] = any(candidate.rule.inputs.has_memory for candidate in candidates)
    has_rewards = "reward" in frame and frame["reward"].notna().any()
    if has_rewards or any(each.rewards for each in setting.worlds.values()):
        settings["reward_span"] = list(setting.reward_span)
    alone = {"refusal": "It compares models, so fit at least two, such as tomov and flat."}
    kinds = Kinds(partial(find_kinds, starts, seed) if len(fits) > 1 else alone)
    return Fit(fits, setting.world, kept, settings, seed, dict(installed_versions()), kinds)


def _unit(held_out: bool | str) -> str:
    unit = held_out.strip().lower().removesuffix("s") if isinstance(held_out, str) else PARTICIPANT
    if unit not in (PARTICIPANT, WORLD):
        raise InputError(f'held_out is True, False, "participants" or "worlds", not {held_out!r}.')
    return unit


def _additions(candidates: list[Candidate]) -> list[list[str]]:
    """Each model whose BASELINE is fitted too, that baseline, and what the model adds to it."""
    found = []
    for candidate, other in permutations(candidates, 2):
        declared = candidate.rule.declared
        names = other.name, other.rule.declared.stem
        if declared.baseline is not None and declared.baseline.removesuffix(".py") in names:
            found.append([candidate.name, other.name, declared.addition or candidate.name])
    return found


def _with_column(
    frame: pd.DataFrame, by: str | None, formulas: Formulas, is_scored: Array
) -> tuple[pd.DataFrame, str | None]:
    """The trials, and the heading of their column `by`, which may come from the participants."""
    table = formulas.participants
    if by is not None and table is not None and by in table:
        own = frame[is_scored]
        labels = formulas.column(by, own, is_category=True).set_axis(own.index)
        return frame.assign(**{by: labels}), by
    if table is not None and not formulas.sides:
        raise InputError("The table of participants is for formulas, or for by. Give one of them.")
    return frame, find_column(frame, by)


def _refuse_unknown(formulas: Formulas, candidates: list[Candidate]) -> None:
    known = dict.fromkeys(name for each in candidates for name in each.rule.free)
    for name in (name for name in formulas.sides if name not in known):
        raise InputError(
            f"{name!r} has a formula, but no model estimates it. They estimate: "
            f"{', '.join(known) or 'nothing'}."
        )
