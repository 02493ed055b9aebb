"""`infer` and `infer_many`: from worlds and a model to posteriors."""

import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from typing import Any

import jax
import networkx as nx
import numpy as np
from tqdm.auto import tqdm

from hierarchy_ppl import limits
from hierarchy_ppl.errors import ConvergenceWarning, InputError, InputWarning, require_count
from hierarchy_ppl.inference import methods
from hierarchy_ppl.inference.defaults import default_model
from hierarchy_ppl.inference.exact_method import require_exact, run_exact
from hierarchy_ppl.inference.exact_or_sampled import FOR_A_POSTERIOR, if_exact
from hierarchy_ppl.inference.mcmc.chains import Round, derive_seed
from hierarchy_ppl.inference.mcmc.checkpoint import Journals, run_folder
from hierarchy_ppl.inference.mcmc.levels import upper_levels
from hierarchy_ppl.inference.mcmc.progress import Progress
from hierarchy_ppl.inference.mcmc.rounds import Rounds
from hierarchy_ppl.inference.mcmc.samplers import (
    CompiledKernel,
    CompiledSampler,
    KernelSampler,
    Sampler,
)
from hierarchy_ppl.inference.mcmc.verdict import note_on_pieces
from hierarchy_ppl.inference.methods import Outcome
from hierarchy_ppl.inference.moves.target import Target, as_in_paper
from hierarchy_ppl.inference.settings import Settings
from hierarchy_ppl.inference.tracing.checks import finish_target
from hierarchy_ppl.inference.tracing.definitions import Model, ModelLike, keywords_of, load_model
from hierarchy_ppl.inference.tracing.program import Program, program_for, require_closed, shape_of
from hierarchy_ppl.inference.tracing.reading import read_target
from hierarchy_ppl.inference.undefined import naming_states
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.diagnostics import Diagnostics, diagnose, independent
from hierarchy_ppl.posterior.quantities import UPPER
from hierarchy_ppl.worlds.world import World, as_world


def infer(
    world: World | nx.Graph,
    *,
    model: ModelLike | None = None,
    method: str = "auto",
    chains: int = 4,
    warmup: int | None = None,
    draws: int | None = None,
    thinning: int | None = None,
    levels: int | str = 2,
    seed: int = 0,
    progress: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    evidence: bool = False,
    **parameters: Any,
) -> Posterior:
    """The posterior over hierarchies of a world.

    Parameters
    ----------
    world
        A `World`, or a networkx graph.
    model
        A built-in name, a Python file that defines `model(world)`, or such a function. By
        default it is `tomov`, extended to any features, timed rewards or walks of the world.
    method
        "exact" sums over partitions, "mcmc" samples them, and "paper" is the algorithm of
        Tomov et al. "auto" takes "exact" where it is valid for the model and cheaper.
    chains, warmup, draws, thinning
        Warm-up sweeps and draws are per chain, with `thinning` sweeps to a draw. If none of the
        three is given, MCMC runs longer and longer until it converges, for up to a few minutes.
    levels
        The hierarchy's depth. 2 is states and clusters, and 3 adds clusters of clusters. "auto"
        adds levels until one puts everything together or everything apart. A nested model always
        gives 3, and any more are added above those.
    seed
        The same seed gives the same draws, on any number of cores.
    progress
        Whether to show a progress bar.
    checkpoint
        A folder in which a long MCMC run keeps its progress. The same call resumes from it.
        Delete it once the result is saved.
    evidence
        Whether to estimate `log_evidence` and `log_evidence_error` where the method does not give
        them exactly. It takes several times as long as the posterior.
    **parameters
        Passed to the model, such as `alpha=2`.

    Examples
    --------
    >>> posterior = infer(nx.barbell_graph(5, 0))
    >>> [sorted(cluster) for cluster in posterior.point_estimate().clusters]
    [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    """
    settings = Settings(
        method, chains, warmup, draws, thinning, levels, progress, evidence
    ).checked()
    world = as_world(world)
    job = _Job(load_model(model or default_model(world)), parameters, settings)
    if world._topology.features:
        job.warn_if_blind_to_features(world)
    posterior = job.run(world, seed, checkpoint)
    if not posterior.diagnostics.converged:
        warnings.warn(posterior.diagnostics.verdict, ConvergenceWarning, stacklevel=2)
    return posterior


def infer_many(
    worlds: Iterable[World],
    *,
    model: ModelLike | None = None,
    method: str = "auto",
    chains: int = 4,
    warmup: int | None = None,
    draws: int | None = None,
    thinning: int | None = None,
    levels: int | str = 2,
    seed: int = 0,
    progress: bool = False,
    evidence: bool = False,
    **parameters: Any,
) -> list[Posterior]:
    """`infer` for each world, with seeds `seed`, `seed + 1`, …, compiling once for each graph.

    Examples
    --------
    >>> ring = World(nx.cycle_graph(6))
    >>> people = [ring.replace(tasks=[(start, start + 2, 20)]) for start in range(3)]
    >>> [posterior.method for posterior in infer_many(people)]
    ['exact', 'exact', 'exact']
    """
    if isinstance(worlds, World | nx.Graph):
        raise InputError("infer_many takes a list of worlds; use infer for one.")
    settings = Settings(method, chains, warmup, draws, thinning, levels, False, evidence).checked()
    first, chosen = require_count("seed", seed, 0), model and load_model(model)
    job_of = cache(lambda name: _Job(chosen or load_model(name), parameters, settings))
    shown = tqdm(worlds, unit=" worlds", disable=not progress, leave=False)
    posteriors = [
        job_of(default_model(world)).run(world, first + index, None)
        for index, world in enumerate(map(as_world, shown))
    ]
    if failed := [index for index, one in enumerate(posteriors) if not one.diagnostics.converged]:
        message = (
            f"{len(failed):,} of {len(posteriors):,} runs did not converge. The first is "
            f"worlds[{failed[0]}]. {posteriors[failed[0]].diagnostics.verdict}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return posteriors


class _Job:
    """A model with its settings, and the code compiled for it so far."""

    def __init__(self, model: Model, parameters: Mapping[str, Any], settings: Settings) -> None:
        if settings.levels != 2 and "levels" in keywords_of(model.function)[0]:
            parameters = {**parameters, "levels": settings.levels}  # its prior suits the depth
        self._model, self._parameters, self._settings = model, parameters, settings
        self._programs: dict[Any, Program] = {}
        self._kernels: dict[Program, CompiledKernel] = {}

    def run(self, world: World, seed: int, checkpoint: str | PathLike[str] | None) -> Posterior:
        seed, settings = require_count("seed", seed, least=0), self._settings
        limits.INFERENCE.check(world.num_states)
        began = time.perf_counter()
        with jax.enable_x64(), naming_states(world), Progress(settings.progress) as progress:
            progress.begin("compiling (half a minute on first use)")
            program = self._program(world)
            outcome = self._sample(program, world, seed, checkpoint, progress)
            compiling = time.perf_counter() - began - outcome.seconds - outcome.checking_seconds
            samples = outcome.samples | program.deterministic_sites(world, outcome.samples)
            began = time.perf_counter()
            joint = ["cluster", UPPER] if "groups" in program.structure.roles else ["cluster"]
            levels = [samples[name] for name in joint]
            if settings.levels == "auto" or int(settings.levels) > 1 + len(levels):
                progress.begin("clustering the clusters")
                target, known = _at_medians(program, world, samples), 1 + len(levels)
                levels += upper_levels(target, levels[-1], known, settings.levels, seed)
            upper = np.stack(levels[1:], axis=2) if levels[1:] else None
        sampling = outcome.seconds + time.perf_counter() - began
        return Posterior(
            world,
            samples,
            method=outcome.method,
            model=self._model.name,
            model_function=self._model.function,
            parameters=dict(self._parameters),
            seed=seed,
            seconds={"compile": compiling, "sampling": sampling},
            log_density=outcome.log_density,
            exact=outcome.exact,
            upper=upper,
            diagnostics=_remarking_on_pieces(program, world, outcome),
            sample_stats=outcome.sample_stats,
            evidence=outcome.evidence,
        )

    def warn_if_blind_to_features(self, world: World) -> None:
        with jax.enable_x64():
            found = self._program(world).structure
        if not (found.cluster_factors or found.partition_factors or found.needs_correction):
            message = (
                f"{self._model.name} ignores the features. The model tomov_features reads them."
            )
            warnings.warn(message, InputWarning, stacklevel=3)

    def _program(self, world: World) -> Program:
        shape = shape_of(world)
        program = self._programs.get(shape) or program_for(self._model, world, self._parameters)
        if program.is_reusable:
            self._programs[shape] = program
        if world.walks and "graph" not in program.structure.roles:
            message = "takes the walks only as seen edges. The model tomov_walks reads them."
            warnings.warn(f"{self._model.name} {message}", InputWarning, stacklevel=2)
        return program

    def _sample(
        self,
        program: Program,
        world: World,
        seed: int,
        checkpoint: str | PathLike[str] | None,
        progress: Progress,
    ) -> Outcome:
        structure, settings = program.structure, self._settings
        plan = settings.first_round(structure)
        if settings.method == "paper":
            require_closed(structure, "The method paper")
            progress.begin("sampling")
            target = as_in_paper(program.target(world))
            outcome = methods.run_paper(structure, target, settings.chains, plan, seed)
            if not settings.evidence:
                return outcome
            # The evidence is the model's, and this sampler does not mix well enough to find it.
            usual = Settings("auto", 4, None, None, None, 2, False, True)
            found = _Job(self._model, self._parameters, usual).run(world, seed, None)
            evidence = found.log_evidence or 0.0, found.log_evidence_error or 0.0
            return outcome._replace(
                evidence=evidence, seconds=outcome.seconds + found.seconds["sampling"]
            )
        if settings.method == "exact":
            require_exact(structure)
        elif not structure.is_compiled:
            if program not in self._kernels:
                self._kernels[program] = CompiledKernel(program, plan.warmup)
            sampler = KernelSampler(self._kernels[program], world)
            return self._run_mcmc(sampler, program, world, plan, seed, checkpoint, progress)
        target = program.target(world)

        def summing() -> Outcome:
            progress.begin("summing over partitions (first use compiles for some seconds)")
            began, shape = time.perf_counter(), (settings.chains, plan.draws)
            samples, log_density, exact = run_exact(program, world, target, shape, seed)
            return Outcome("exact", samples, time.perf_counter() - began, log_density, exact)

        if summed := if_exact(settings.method, [target], FOR_A_POSTERIOR, summing):
            return summed
        compiled = CompiledSampler(structure, target)
        return self._run_mcmc(compiled, program, world, plan, seed, checkpoint, progress)

    def _run_mcmc(
        self,
        sampler: Sampler,
        program: Program,
        world: World,
        plan: Round,
        seed: int,
        checkpoint: str | PathLike[str] | None,
        progress: Progress,
    ) -> Outcome:
        settings, structure = self._settings, program.structure
        states = [sampler.start(derive_seed(seed, chain)) for chain in range(settings.chains)]
        # This compiles the moves, so that the time of sampling leaves that out.
        trial = sampler.warm_up(states[0], 0, 1, 0.0)
        folder = None
        if checkpoint is not None:
            target = program.target(world, getattr(trial, "z", None))
            model = program.describe(world), list(structure.latents), target
            run = seed, plan, settings.extends_itself, states, trial
            folder = run_folder(checkpoint, (model, run))
        fixed = {}
        if "cluster" not in structure.latents:
            fixed["cluster"] = trial.walk.labels
        with Journals(folder) as journals:
            rounds = Rounds(structure, sampler, world, seed, journals, progress, fixed)
            return methods.run_mcmc(rounds, states, settings, plan)


def _remarking_on_pieces(program: Program, world: World, outcome: Outcome) -> Diagnostics | None:
    exact, diagnostics, clusters = outcome.exact, outcome.diagnostics, outcome.samples["cluster"]
    best = clusters.reshape(-1, world.num_states)[np.argmax(outcome.log_density)]
    best = best if exact is None else exact.labels[exact.probabilities.argmax()]
    roles = program.structure.roles
    if "connected" not in roles or "graph" in roles or not (note := note_on_pieces(world, best)):
        return diagnostics
    if exact is not None:
        diagnostics = independent(clusters[..., 0].size)
    diagnostics = diagnostics or diagnose(world, outcome.samples, outcome.log_density)
    return replace(diagnostics, verdict=diagnostics.verdict + note)


def _at_medians(program: Program, world: World, samples: Mapping[str, Any]) -> Target:
    """The target with the model's own sites held at their posterior medians."""
    structure = program.structure
    medians = {
        name: np.quantile(samples[name], 0.5, (0, 1), method="lower")
        for name in structure.own_sites
    }
    held = replace(structure, are_scalars=False)
    read = jax.jit(partial(read_target, program.bind(world), held, world))
    return (
        finish_target(read(medians), held.free)
        if structure.scalars
        else program.target(world, medians)
    )
