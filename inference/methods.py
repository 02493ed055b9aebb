"""The methods of inference. Each turns a program and a world into draws."""

import threading
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.exact import enumerate_posterior
from hierarchy_ppl.inference.mcmc.advance import is_possible
from hierarchy_ppl.inference.mcmc.chains import Round, derive_seed, on_all_cores, run_round
from hierarchy_ppl.inference.mcmc.conditionals import complete
from hierarchy_ppl.inference.mcmc.samplers import DIVERGING, LOG_DENSITY, Sampler, name_draws
from hierarchy_ppl.inference.moves.target import DENSITIES, Array, Target
from hierarchy_ppl.inference.paper import PaperDraws, run_paper_chain
from hierarchy_ppl.inference.settings import Settings, longer_round
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.posterior import Diagnostics, diagnose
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


def run_exact(
    structure: ModelStructure, target: Target, chains: int, draws: int, seed: int
) -> Outcome:
    began = time.perf_counter()
    found = enumerate_posterior(target)
    if not is_possible(target, found.labels[0]):
        raise ModelError("The partition prior allows no partition of this world.")
    labels, logits = found.draw(chains * draws, np.random.default_rng(derive_seed(seed, 0)))
    labels = labels.astype(np.int32)
    redrawn = complete(target, derive_seed(seed, 1), labels, logits)
    samples = {
        name: values.reshape(chains, draws, *values.shape[1:])
        for name, values in name_draws(structure, labels, logits, redrawn).items()
    }
    means = {
        name: float(found.density_means[DENSITIES.index(slot)])
        for slot, name in structure.free.items()
    }
    exact = ExactResult(
        labels=found.labels,
        probabilities=found.probabilities,
        log_evidence=found.log_evidence,
        left_out=found.left_out,
        means=means,
        state_rewards=found.reward_means if "mu" in structure.redrawn else None,
        bridge_probabilities=found.bridge_probabilities if "bridges" in structure.redrawn else None,
    )
    return Outcome("exact", samples, time.perf_counter() - began, exact=exact)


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
        return name_draws(structure, drawn.labels, drawn.logits, redrawn)

    run_paper_chain(target, 0, 0, 1)  # compiles, so that the time of sampling leaves that out
    began = time.perf_counter()
    runs = on_all_cores(run_chain, chains)
    samples = {name: np.stack([run[name] for run in runs]) for name in runs[0]}
    return Outcome("paper", samples, time.perf_counter() - began)


def run_mcmc(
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
        log_density, diverging = samples.pop(LOG_DENSITY, None), samples.pop(DIVERGING, False)
        for name, value in constants.items():
            samples[name] = np.tile(value, (len(states), plan.draws, 1))
        if not settings.extends_itself:
            diagnostics = None
            break
        diagnostics = diagnose(world, samples, log_density)
        longer = longer_round(plan, diagnostics.min_ess, sweep_work * len(states))
        if diagnostics.converged or longer is None or len(states) == 1:
            break
        plan, states, samples = longer, sampler.share_landmarks(states), {}
    if np.any(diverging):
        warnings.warn(
            f"NUTS diverged in {np.sum(diverging):,} of {np.size(diverging):,} draws, so the "
            "model's own continuous sites may be biased. Rescale them, or tighten their priors.",
            stacklevel=5,
        )
    checking = time.perf_counter() - first_began - seconds
    return Outcome("mcmc", samples, seconds, log_density, None, diagnostics, checking)
