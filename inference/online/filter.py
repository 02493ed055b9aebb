"""`ParticleFilter`: the posterior over hierarchies, one observation at a time."""

import math
from collections.abc import Iterable, Sequence
from copy import copy, deepcopy
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError, require_count, require_number
from hierarchy_ppl.inference.defaults import default_model
from hierarchy_ppl.inference.mcmc.conditionals import complete
from hierarchy_ppl.inference.moves.target import Array, Target, as_in_paper
from hierarchy_ppl.inference.online import revisions
from hierarchy_ppl.inference.online.afresh import Afresh
from hierarchy_ppl.inference.online.draws import require_room
from hierarchy_ppl.inference.online.history import History, Observation
from hierarchy_ppl.inference.online.lean import Lean
from hierarchy_ppl.inference.online.particles import Resampled, Update, too_far
from hierarchy_ppl.inference.online.reweighting import UNMERGEABLE, can_merge
from hierarchy_ppl.inference.online.unresampled import Unresampled
from hierarchy_ppl.inference.online.walking import Walking
from hierarchy_ppl.inference.repeated import CHANGING, Inference
from hierarchy_ppl.inference.tracing.definitions import ModelLike
from hierarchy_ppl.inference.undefined import naming_states
from hierarchy_ppl.posterior.partitions import Partitions
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.walks import as_paths, step_fault
from hierarchy_ppl.worlds.world import World, as_world

_MAX_SWEEPS, _LONGEST_STRIDE = 100_000, 128
_MOST_NATS = 1e9  # beside a larger term, rounding would blur the weights


class ParticleFilter:
    """A learner who meets tasks, rewards, pairs of states and steps of a walk one at a time.

    Parameters
    ----------
    world
        What is known before the first trial: a `World`, or a networkx graph.
    model
        As for `infer`. If it has sites of its own, or changes as the data arrive, then `infer` is
        run after every trial in place of particles, with a warning that this is slow.
    reward_span
        (low, high): the range of the rewards to come, to which the priors are scaled. By default
        it is the world's. It does not move as rewards are observed.
    particles
        By default 500, and the paper's 100 without resampling.
    sweeps
        Of MCMC, for each particle on each trial: by default 1, and 10 without resampling. There
        are five times as many after a trial that leaves under half the particles effective.
    seed
        The same seed and trials give the same results.
    resample
        False gives the form in Figure 17 of Tomov et al.: particles from the prior that are moved
        but never resampled, each weighted by its joint density. Those weights are not the
        posterior's, and give no evidence or surprise. An infinite penalty becomes the paper's 100.
    **parameters
        Passed to the model, such as `alpha=2`.

    Examples
    --------
    >>> learner = ParticleFilter(World(nx.path_graph(6), hidden=[(0, 5)]))
    >>> learner.observe_task(0, 2)
    >>> learner.observe_reward(4, 30.0)
    >>> learner.observe_pair(0, 5, True)
    >>> learner.table()["kind"].tolist()
    ['task', 'reward', 'pair']
    >>> learner.world
    World(6 states, 6 edges, 1 task, 1 reward)
    """

    _resampled: type[Resampled] = Resampled

    def __init__(
        self,
        world: World | nx.Graph,
        *,
        model: ModelLike | None = None,
        particles: int | None = None,
        sweeps: int | None = None,
        seed: int = 0,
        resample: bool = True,
        reward_span: Sequence[float] | None = None,
        **parameters: Any,
    ) -> None:
        self._start = start = as_world(world).replace(reward_span=reward_span).expecting()
        form, count, moves = (self._resampled, 500, 1) if resample else (Unresampled, 100, 10)
        count = count if particles is None else particles
        count = require_room("particles", count, start.num_states, least=2)
        moves = require_count("sweeps", moves if sweeps is None else sweeps, 0, _MAX_SWEEPS)
        self._rng = np.random.default_rng(require_count("seed", seed, least=0))
        inference = Inference.of(model or default_model(start), parameters)
        self._reader = reader = revisions.ModelReader(inference, start, takes_walks=resample)
        self._position = start.index(start.walks[-1][-1]) if start.walks else None
        self._resample = resample
        self._beliefs: list[tuple[Array, Array]] | None = None
        self._revealed: dict[Pair, bool] = {}
        if (obstacle := reader.obstacle()) is None:
            form = Walking if reader.start.has_latent_edges else form
            with naming_states(start):
                target = reader.start if resample else as_in_paper(reader.start)
                self._begin(form(target, count, moves, self._rng))
        else:
            self._begin_afresh(obstacle)

    @classmethod
    def from_states(cls, states: Iterable[State], **options: Any) -> "ParticleFilter":
        """A learner who knows the states, and has seen no pair of them; at most 500.

        Examples
        --------
        >>> ParticleFilter.from_states("abcd").world
        World(4 states, 6 hidden pairs)
        """
        return cls(World.from_walks([], states), **options)

    def observe_task(self, start: State, goal: State) -> None:
        """Learn from one task."""
        self._observe(Observation("task", self._start.index(start), self._start.index(goal)))

    def observe_reward(self, state: State, value: float) -> None:
        """Learn from one reward."""
        if not isinstance(value, Real) or not math.fabs(value) < 1e100:
            raise InputError(f"The reward is {value!r}; give a finite number.")
        self._observe(Observation("reward", self._start.index(state), value=float(value)))

    def observe_pair(self, first: State, second: State, is_edge: bool) -> None:
        """Learn whether a hidden pair is an edge. Seeing a pair again is a trial with no news.

        Without resampling, a pair that had no edge may gain one, as in the paper.
        """
        ends = self._start.index(first), self._start.index(second)
        if ends[0] == ends[1]:
            raise InputError(f"A pair needs two states, and this one has {first!r} twice.")
        if not isinstance(is_edge, Real | np.bool_) or is_edge not in (0, 1):
            raise InputError(f"is_edge must be True or False, not {is_edge!r}.")
        pairs, num_edges = self._pairs()
        row = revisions.find_pair(pairs, *ends)
        if not is_edge and row is not None and row < num_edges:
            raise InputError(f"{first!r} and {second!r} were already seen to have an edge.")
        if is_edge and row is None and self._resample:
            raise InputError(
                f"{first!r} and {second!r} are already known to have no edge. List the pair as "
                "hidden, or start with ParticleFilter.from_states."
            )
        self._observe(Observation("pair", *ends, float(is_edge)))

    def observe_step(self, source: State, target: State) -> None:
        """Learn from one step. It goes on with the last walk if that ended at `source`.

        To a model without `Walks`, such as `tomov`, a step is only a seen edge.
        """
        self._follow([source, target], begins_walk=self._start.index(source) != self._position)

    def observe_walk(self, path: Iterable[State]) -> None:
        """Learn from a new walk through these states, with each step as a trial.

        Examples
        --------
        >>> learner = ParticleFilter.from_states("abcde", model="tomov_walks")
        >>> learner.observe_walk("a b c a b c a".split())
        >>> chances = learner.next_probabilities()
        >>> sorted(chances, key=chances.get)[2:] in (["b", "c"], ["c", "b"])
        True
        """
        self._follow(as_paths([path])[0], begins_walk=True)

    def next_probabilities(self, state: State | None = None) -> dict[State, float]:
        """Where a step from `state` goes, for each other state. By default, from the last one."""
        if not self._reader.has_walks:
            raise ModelError(
                "Only a model with the term Walks, such as tomov_walks, predicts steps."
            )
        position = self._position if state is None else self._start.index(state)
        if position is None:
            raise InputError("No walk has begun, so name the state to step from.")
        assert isinstance(self._particles, Walking | Afresh)
        chances = self._particles.step_chances(position)
        if not chances.any():
            raise InputError(f"No step can leave {self._start.nodes[position]!r}: it has no edge.")
        chances = (chances / chances.sum()).tolist()
        return {other: chances[at] for at, other in enumerate(self._start.nodes) if at != position}

    def forget(self, retention: float) -> None:
        """Multiply the count of each task observed so far by `retention`, as a trial of its own.

        The starting world's tasks, and all rewards and pairs, are kept whole.
        """
        self._observe(Observation("forgetting", value=require_number("retention", retention, 0, 1)))

    @property
    def world(self) -> World:
        """The starting world with everything that has been observed since."""
        return revisions.world_after(self._start, self._observations)

    @property
    def log_evidence(self) -> float:
        """The log evidence of `world`. It is NaN if that of the starting world is out of reach."""
        return float(self._history.log_evidences[-1])

    def partitions(self) -> tuple[Array, Array]:
        """Labels (partitions, states) and weights of the partitions, most probable first."""
        merged = Partitions.merged([self._particles.labels], [self._particles.weights])
        return merged.labels, merged.weights

    def table(self) -> pd.DataFrame:
        """One row for each trial, counted from 1.

        Returns
        -------
        DataFrame
            `kind`, `first`, `second` and `value` say what was observed. In bits: `entropy` of the
            partition, `kl_update`, which is KL(after ‖ before), and `surprise`. `boundary_before`
            and `boundary_after` are the probability that the trial's two states are in different
            clusters, and `num_clusters` is a mean. In nats: `log_evidence`, and its
            `log_evidence_gain` since the start. `effective_particles` is before resampling.
            Where an edge lets two pieces join, `kl_update` is the divergence over the partitions
            that were allowed before, plus −log2 of the probability that they keep.
            `attrs` holds `start_entropy`, and `entropy_is_lower_bound`, which is true if too few
            partitions were drawn twice: every entropy is then too low by about one amount. With
            latent edges it is always true, as `entropy` and `kl_update` then come from the
            particles' frequencies, and only the gain of the log evidence is known.
        """
        return self._history.table()

    def boundary_probabilities(self) -> pd.DataFrame:
        """After each trial, for each edge of `world`, P(its ends are in different clusters)."""
        return self._history.boundaries(self.world.edges)

    def dissimilarity(self, *, logarithms: bool = False) -> pd.DataFrame:
        """A matrix of the distances between the beliefs after each two trials.

        It is the root mean square difference in P(same cluster), over all pairs of states or, past
        100 states, over the edges and hidden pairs. Without resampling it is the paper's cosine
        distance between the particles' weights, or their `logarithms` as in the authors' code.
        """
        if logarithms and self._resample:
            raise InputError("logarithms is for the particles' weights, with resample=False.")
        return self._history.dissimilarity(logarithms)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ParticleFilter":
        """A copy learns on its own, but shares the model and the starting world."""
        memo |= {id(shared): shared for shared in (self._reader, self._start)}
        other = copy(self)
        vars(other).update(deepcopy(vars(self), memo))
        return other

    def __repr__(self) -> str:
        count, trials = len(self._particles.labels), len(self._observations)
        return f"ParticleFilter({count:,} particles, after trial {trials:,}, {self.world!r})"

    @property
    def _observations(self) -> list[Observation]:
        return self._history.seen[1:]

    def _keep_beliefs(self) -> list[tuple[Array, Array]]:
        """A list of the labels and weights as they are, which grows with each further trial."""
        self._beliefs = self._history.beliefs = [self.partitions()]
        return self._beliefs

    def _pairs(self) -> tuple[Array, int]:
        """The edges and the pairs that are still hidden, and how many are edges."""
        if isinstance(held := self._particles, Afresh):
            return held.world.pairs, len(held.world.edges)
        return held.target.pairs, held.target.num_edges

    def _follow(self, path: Iterable[State], begins_walk: bool) -> None:
        steps, nodes = list(pairwise(map(self._start.index, path))), self._start.nodes
        if not steps:
            raise InputError("A walk needs at least two states for the filter to follow it.")
        pairs = self._pairs()[0]
        near = pairs[np.isin(pairs, steps).all(axis=1)].tolist()
        listed = {*map(frozenset, near)}
        for first, second in dict.fromkeys(steps):  # all are checked before any is learned from
            if fault := step_fault(nodes[first], nodes[second], {first, second} in listed):
                raise InputError(f"The walk {fault}")
        seen = [Observation("step", *ends, 0.0) for ends in steps]
        seen[0], done = seen[0]._replace(value=float(begins_walk)), 0
        while done < len(seen):
            done += self._take_steps(seen[done : done + _LONGEST_STRIDE])
            self._position = steps[done - 1][1]

    def _take_steps(self, steps: Sequence[Observation]) -> int:
        """Learn from one or more of the first of these, and say from how many."""
        held, is_read = self._particles, "step" in self._reader.use.read
        if isinstance(held, Walking) and not is_read and (quiet := held.coast(steps)):
            self._history.add(steps[: len(quiet[-1])], *quiet)
            return len(quiet[-1])
        self._observe(steps[0])
        return 1

    def _begin(self, particles: Resampled | Unresampled | Afresh) -> None:
        self._particles = particles
        self._history = History(self._start)
        if self._beliefs is not None:  # its trials are about to be gone over again
            self._history.beliefs = self._beliefs
            self._beliefs.clear()
        self._record(Observation("start"), particles.first)

    def _begin_afresh(self, obstacle: str) -> None:
        if not self._resample:
            raise ModelError(f"The filter without resampling cannot take a model that {obstacle}.")
        inference = self._reader.fall_back(obstacle, "after every trial", evidence=True)
        self._begin(Afresh(inference, self._start, self._rng))

    def _observe(self, seen: Observation) -> None:
        if isinstance(self._particles, Afresh):
            world = revisions.world_after(self._start, [*self._observations, seen])
            is_predicted = seen.kind == "step" and self._reader.has_walks
            can_leave = self._particles.step_chances(seen.first).sum() if is_predicted else 1.0
            update = self._particles.advance(world)
            if is_predicted:  # the ratio of evidences, given the walk's start and that it goes on
                rest = math.log(world.num_states**seen.value / max(can_leave, 1e-300))
                update = update._replace(log_prediction=update.log_ratio + rest)
            self._record(seen, update)
            return
        before = self._particles.target
        is_read = seen.kind in self._reader.use.read
        after = before if is_read else self._reader.revise(before, seen)
        if obstacle := CHANGING if is_read else self._obstacle(before, after, seen):
            observations = [*self._observations, seen]
            self._begin_afresh(obstacle)
            for observation in observations:
                self._observe(observation)
            return
        if seen.kind == "reward" and abs(after.log_constant - before.log_constant) > _MOST_NATS:
            raise too_far()
        with naming_states(self._start):
            self._record(seen, self._advance(seen, before, after))

    def _advance(self, seen: Observation, before: Target, after: Target) -> Update:
        assert not isinstance(self._particles, Afresh)
        stages = partial(self._reader.revise, before, seen)
        if isinstance(self._particles, Walking):
            return self._particles.observe(seen, after, stages)
        if seen.kind == "reward":
            return self._particles.advance(after, stages=stages)
        if after.num_edges > before.num_edges and before.has_edges:
            with_gap = revisions.with_pair(before, seen.first, seen.second, False)
            return self._particles.advance(after, with_gap=with_gap)
        return self._particles.advance(after)

    def _obstacle(self, before: Target, after: Target, seen: Observation) -> str | None:
        """Why the particles cannot follow this change to the graph, if they cannot."""
        is_edge = after.num_edges > before.num_edges
        if not is_edge and len(after.pairs) == len(before.pairs):
            return None
        if self._resample and is_edge and not before.has_latent_edges and not can_merge(before):
            return UNMERGEABLE
        nodes = self._start.nodes
        revealed = self._revealed | {(nodes[seen.first], nodes[seen.second]): is_edge}
        if not self._reader.follows_graph(revealed):
            return CHANGING
        self._revealed = revealed
        return None

    def _record(self, seen: Observation, update: Update) -> None:
        held = self._particles
        log_weights = getattr(held, "log_weights", None)
        self._history.add([seen], update, held.labels.copy(), held.weights[None], log_weights)


class LeanFilter(ParticleFilter):
    """Several times faster, for a caller that wants `partitions` and no table."""

    _resampled = Lean
    observe = ParticleFilter._observe

    def _record(self, seen: Observation, update: Update) -> None:
        self._history.seen.append(seen)

    def tilted(self, log_factor: float, seed: int) -> "LeanFilter":
        """A new filter for the starting world, in which each cluster gains `log_factor`.

        It is for tasks and rewards that particles can follow. No model is compiled for it.
        """
        other, held, start = copy(self), self._particles, self._reader.start
        assert isinstance(held, Lean)
        gains = log_factor * np.arange(len(start.count_weights))
        other._rng = np.random.default_rng(seed)
        target = start._replace(count_weights=start.count_weights + gains)
        other._begin(Lean(target, held._count, held._sweeps, other._rng))
        return other

    def population(self) -> tuple[Target, Array, Array, Array]:
        """The particles' target, labels, logits and weights, as they are now."""
        held = self._particles
        assert not isinstance(held, Afresh)
        return held.target, held.labels.copy(), held.logits.copy(), held.weights

    def hierarchies(self, repeats: int, seed: int) -> tuple[Array, Array, Array]:
        """The labels, weights and bridges of the particles, each with so many draws of links."""
        target, *particles = self.population()
        labels, logits, weights = (np.repeat(each, repeats, axis=0) for each in particles)
        return labels, weights / repeats, complete(target, seed, labels, logits).bridges
