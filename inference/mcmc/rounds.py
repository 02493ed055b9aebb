"""Rounds of sampling until the chains converge, or only one if the user set its length."""

import time
from math import inf
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.inference.convergence import until_converged
from hierarchy_ppl.inference.mcmc import verdict
from hierarchy_ppl.inference.mcmc.advance import effective_clusters
from hierarchy_ppl.inference.mcmc.chains import Round, derive_seed, run_round
from hierarchy_ppl.inference.mcmc.checkpoint import Journals, Record
from hierarchy_ppl.inference.mcmc.landmarks import Landmarks
from hierarchy_ppl.inference.mcmc.progress import Progress
from hierarchy_ppl.inference.mcmc.samplers import (
    LOG_DENSITY,
    ChainState,
    Sampler,
    share_landmarks,
    walk_of,
    with_tuning,
)
from hierarchy_ppl.inference.mcmc.warm_up import levelling_bias
from hierarchy_ppl.inference.settings import MAX_CHAINS
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.posterior.diagnostics import APART, MIN_ESS, Diagnostics, diagnose, shortfall
from hierarchy_ppl.posterior.quantities import UPPER
from hierarchy_ppl.worlds.world import World

# A run extends itself until it spans this many states and pairs swept: a few minutes.
_EXTENSION_WORK = 1.5e9
_SEARCHES_AFTER_SHARING = 8
_STUCK = 1.3  # an R-hat that says a chain has not left its mode, so that its draws are of no use


class Finished(NamedTuple):
    states: list[ChainState]
    record: Record
    plan: Round  # of the last round
    diagnostics: Diagnostics | None  # None if they were not needed, and the draws can tell all
    missed: verdict.Missed | None
    shortfall: float
    seconds: float  # of sampling alone


class Rounds(NamedTuple):
    structure: ModelStructure
    sampler: Sampler
    world: World
    seed: int
    journals: Journals
    progress: Progress
    constants: Record  # sites that the model holds, but the posterior needs

    @property
    def sweep_work(self) -> float:
        return self.sampler.sweep_cost * (self.world.num_states + len(self.world.pairs) + 20)

    def run(self, states: list[ChainState], plan: Round, extends: bool) -> Finished:
        extends &= len(states) > 1 and len(states) * plan.draws > MIN_ESS  # or no run can converge
        longest = int(_EXTENSION_WORK / (self.sweep_work * len(states)) / plan.draws)
        first = self._round(states, plan, {}, extends)
        return until_converged(first, self._extend, plan.thinning, longest)

    def _extend(self, last: Finished, thinning: int) -> Finished:
        """As many draws, further apart. Chains that are stuck warm up again, and keep none."""
        number, record, draws = last.plan.number + 1, last.record, last.record[LOG_DENSITY].shape[1]
        if last.shortfall == inf:
            plan = Round(number, draws * thinning // 4, draws, thinning)
        else:
            plan = Round(number, 0, draws - draws * last.plan.thinning // thinning, thinning)
        states = self._informed(last.states, record, last.missed)
        # What is kept is spread evenly over the run so far, as widely as the draws to come.
        rows = np.linspace(draws - 1, 0, draws - plan.draws, endpoint=False)[::-1]
        kept = {name: record.pop(name)[:, rows.round().astype(int)] for name in list(record)}
        longer = self._round(states, plan, kept, extends=True)
        return longer._replace(seconds=last.seconds + longer.seconds)

    def _round(
        self, states: list[ChainState], plan: Round, kept: Record, extends: bool
    ) -> Finished:
        began = time.perf_counter()
        label = f"round {plan.number} (more follow until the chains agree)"
        states, record = run_round(
            self.sampler,
            states,
            plan,
            sweep_work=self.sweep_work,
            seed=self.seed,
            journals=self.journals,
            progress=self.progress,
            label=label if extends else "sampling",
        )
        for name, value in self.constants.items():
            record[name] = np.tile(value, (len(states), plan.draws, 1))
        for name in list(kept):
            record[name] = np.concatenate([kept.pop(name), record[name]], axis=1)
        seconds = time.perf_counter() - began
        self.progress.begin(f"checking round {plan.number}")
        diagnostics, missed = self._judge(states, record, plan, extends)
        lack = self._shortfall(plan, diagnostics, missed) if extends and diagnostics else 0.0
        return Finished(states, record, plan, diagnostics, missed, lack, seconds)

    def _shortfall(self, plan: Round, found: Diagnostics, missed: verdict.Missed | None) -> float:
        is_held_apart = self.structure.by_cluster and plan.number > 1 and found.max_rhat >= APART
        if found.converged or is_held_apart:
            return 0.0
        is_stuck = missed is not None or not found.max_rhat < _STUCK
        return inf if is_stuck else shortfall(found.max_rhat, found.min_ess)

    def _judge(
        self, states: list[ChainState], record: Record, plan: Round, extends: bool
    ) -> tuple[Diagnostics | None, verdict.Missed | None]:
        log_density, blamed = record[LOG_DENSITY], self.structure.by_cluster
        sites = {name: values for name, values in record.items() if not name.startswith("/")}
        diagnostics = diagnose(self.world, sites, log_density) if extends or blamed else None
        if diagnostics is not None and not diagnostics.converged:
            return verdict.with_blame(diagnostics, blamed) if blamed else diagnostics, None
        if len(states) == 1 or log_density.size < MIN_ESS or self.constants:
            return diagnostics, None
        seed = derive_seed(self.seed, MAX_CHAINS + 1, plan.number)
        # Chains that have shared their landmarks agree even if they all miss a mode.
        searches = 1 if plan.number == 1 else _SEARCHES_AFTER_SHARING
        if missed := verdict.missed_modes(self.sampler, states, record, seed, searches):
            diagnostics = diagnostics or diagnose(self.world, sites, log_density)
            diagnostics = verdict.with_missed(diagnostics)
        return diagnostics, missed

    def _informed(
        self, states: list[ChainState], record: Record, missed: verdict.Missed | None
    ) -> list[ChainState]:
        """Tune every chain by the draws so far. A missed mode is where they all go on from."""
        if missed is not None:
            labels, logits = missed.scouts[0].walk[:2]
            states = share_landmarks(states, *missed.landmarks)
            return [with_tuning(state, labels=labels, logits=logits) for state in states]
        # A landmark's height is the target's, which is the model's only if all of it is compiled.
        if not len(walk_of(states[0]).landmarks.heights) or not self.structure.is_compiled:
            return share_landmarks(states)
        labels = record["cluster"].reshape(-1, self.world.num_states)
        upper = np.concatenate(record[UPPER]) if "groups" in self.structure.roles else labels[:, :0]
        states = share_landmarks(states, Landmarks(labels, record[LOG_DENSITY].ravel(), upper))
        clusters = np.mean([effective_clusters(row) for row in labels[::20]])
        bias = levelling_bias(labels)
        return [with_tuning(state, bias=bias, typical_clusters=clusters) for state in states]
