"""The methods of inference. Each turns a program and a world into draws."""

import threading
import time
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.chains import Round, derive_seed
from hierarchy_ppl.inference.mcmc.conditionals import complete, name_draws
from hierarchy_ppl.inference.mcmc.evidence import estimate_evidence
from hierarchy_ppl.inference.mcmc.rounds import Rounds
from hierarchy_ppl.inference.mcmc.samplers import (
    LOG_DENSITY,
    PARAMETERS,
    ChainState,
    share_landmarks,
)
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.mcmc.verdict import with_divergences
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.paper import PaperDraws, run_paper_chain
from hierarchy_ppl.inference.settings import MAX_CHAINS, Settings
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.posterior.diagnostics import Diagnostics, diagnose
from hierarchy_ppl.posterior.exact import ExactResult


class Outcome(NamedTuple):
    method: str
    samples: dict[str, Array]
    seconds: float
    log_density: Array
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


def run_mcmc(rounds: Rounds, states: list[ChainState], settings: Settings, plan: Round) -> Outcome:
    first_began = time.perf_counter()
    run = rounds.run(states, plan, settings.extends_itself)
    samples, diagnostics, seconds = run.record, run.diagnostics, run.seconds
    log_density, _ = samples.pop(LOG_DENSITY), samples.pop(PARAMETERS)
    stats = {name[1:]: samples.pop(name) for name in list(samples) if name.startswith("/")}
    if np.any(diverging := stats.get("diverging", False)):
        diagnostics = diagnostics or diagnose(rounds.world, samples, log_density)
        diagnostics = with_divergences(diagnostics, np.asarray(diverging))
    checking, evidence = time.perf_counter() - first_began - seconds, None
    if settings.evidence:
        began = time.perf_counter()
        evidence = estimate_evidence(
            rounds.sampler,
            share_landmarks(run.states),
            samples["cluster"],
            log_density,
            run.plan.thinning,
            sweep_work=rounds.sweep_work,
            seed=derive_seed(rounds.seed, MAX_CHAINS),
            progress=rounds.progress,
        )
        seconds += time.perf_counter() - began
    return Outcome(
        "mcmc", samples, seconds, log_density, None, diagnostics, checking, stats or None, evidence
    )
