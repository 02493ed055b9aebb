"""The methods of inference. Each turns a program and a world into draws."""

import threading
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.chains import Round, derive_seed, on_all_cores, run_round
from hierarchy_ppl.inference.mcmc.conditionals import complete, name_draws
from hierarchy_ppl.inference.mcmc.evidence import estimate_evidence
from hierarchy_ppl.inference.mcmc.samplers import (
    LOG_DENSITY,
    PARAMETERS,
    Sampler,
    share_landmarks,
)
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.paper import PaperDraws, run_paper_chain
from hierarchy_ppl.inference.settings import MAX_CHAINS, Settings, longer_round
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.posterior import Diagnostics, diagnose
from hierarchy_ppl.posterior.diagnostics import APART, disagreement
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.worlds.world import World


class Outcome(NamedTuple):
    method: str
    samples: dict[str, Array]
    seconds: float
    log_density: Array | None = None
    exact: ExactResult | None = None
    diagnostics: Diagnostics | None = None
    checking_seconds: float = 0.0  # of diagnostics, which are neither compiling nor sampling
    sample_stats: dict[str, Array] | None = None
    evidence: tuple[float, float] | None = None  # by MCMC: its logarithm, and the standard error


def run_paper(
    structure: ModelStructure, target: Target, chains: int, plan: Round, seed: int
) -> Outcome:
    def run_chain(chain: int, stop: threading.Event) -> dict[str, Array]:
        own = derive_seed(seed, chain)
        sweeps = run_paper_chain(target, own, plan.warmup, plan.draws * plan.thinning, stop)
        drawn = PaperDraws(*(values[plan.thinning - 1 :: plan.thinning] for values in sweeps))
        # The algorithm sums the bridges out, so they are drawn back, with links to match.
        redrawn = complete(target, derive_seed(own, 0), drawn.labels, drawn.logits)
        redrawn = redrawn._replace(theta=drawn.theta, mu=drawn.mu)
        sites = name_draws(structure, drawn.labels, expit(drawn.logits), None, redrawn)
        return sites | {LOG_DENSITY: advance.log_densities(target, drawn.labels, drawn.logits)}

    run_paper_chain(target, 0, 0, 1)  # compiles, so that the time of sampling leaves that out
    began = time.perf_counter()
    runs = on_all_cores(run_chain, chains)
    samples = {name: np.stack([run[name] for run in runs]) for name in runs[0]}
    log_density = samples.pop(LOG_DENSITY)
    return Outcome("paper", samples, time.perf_counter() - began, log_density)


def run_mcmc(
    structure: ModelStructure,
    sampler: Sampler,
    states: list[Any],
    world: World,
    settings: Settings,
    plan: Round,
    seed: int,
    folder: Path | None,
    constants: dict[str, Array],
) -> Outcome:
    """Rounds of sampling until the chains converge, or only one if the user set its length."""
    sweep_work = sampler.sweep_cost * (world.num_states + len(world.pairs) + 20)
    seconds, first_began = 0.0, time.perf_counter()
    while True:
        began = time.perf_counter()
        states, samples = run_round(
            sampler,
            states,
            plan,
            sweep_work=sweep_work,
            seed=seed,
            folder=folder,
            progress=settings.progress,
        )
        seconds += time.perf_counter() - began
        log_density, _ = samples.pop(LOG_DENSITY), samples.pop(PARAMETERS)
        stats = {name[1:]: samples.pop(name) for name in list(samples) if name.startswith("/")}
        for name, value in constants.items():
            samples[name] = np.tile(value, (len(states), plan.draws, 1))
        if not settings.extends_itself and not structure.by_cluster:
            diagnostics = None
            break
        diagnostics = diagnose(world, samples, log_density)
        longer = longer_round(plan, diagnostics.min_ess, sweep_work * len(states))
        if structure.by_cluster and not diagnostics.converged:
            diagnostics = _blame(structure.by_cluster, diagnostics)
            if plan.number > 1 and diagnostics.max_rhat >= APART:
                break
        is_done = diagnostics.converged or longer is None or len(states) == 1
        if is_done or not settings.extends_itself:
            break
        plan, states, samples = longer or plan, share_landmarks(states), {}
    if np.any(diverging := stats.get("diverging", False)):
        warnings.warn(
            f"NUTS diverged in {np.sum(diverging):,} of {np.size(diverging):,} draws, so the "
            "model's own continuous sites may be biased. Rescale them, or tighten their priors.",
            stacklevel=5,
        )
    checking, evidence = time.perf_counter() - first_began - seconds, None
    if settings.evidence:
        began = time.perf_counter()
        evidence = estimate_evidence(
            sampler,
            share_landmarks(states),
            samples["cluster"],
            log_density,
            plan.thinning,
            sweep_work=sweep_work,
            seed=derive_seed(seed, MAX_CHAINS),
            progress=settings.progress,
        )
        seconds += time.perf_counter() - began
    return Outcome(
        "mcmc", samples, seconds, log_density, None, diagnostics, checking, stats or None, evidence
    )


def _blame(sites: tuple[str, ...], diagnostics: Diagnostics) -> Diagnostics:
    """Name the sites that hold the partition in place, which more draws seldom make up for."""
    names = " and ".join(f'"{name}"' for name in sites)
    advice = (
        f"The likely cause is {names}: with a value for each cluster or state, that stays fixed "
        "while the partition moves, so clusters can hardly split or merge. Sum it out, with a "
        "ClusterFactor that scores each cluster's data (see Write your own model)."
    )
    if diagnostics.max_rhat >= APART:
        return replace(diagnostics, verdict=f"{disagreement(diagnostics.table['r_hat'])} {advice}")
    return replace(diagnostics, verdict=f"{diagnostics.verdict} {advice}")
