"""An approximation to the modularization of McNamee, Wolpert and Lengyel (2016)."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.learning.partitioned import Partitions, SearchingTheory, equally_likely
from hierarchy_ppl.learning.theory import by_state
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.rivals.walks import (
    Matrix,
    adjacency,
    cost_until_hit,
    step_entropies,
    trajectory_entropy,
)
from hierarchy_ppl.solway.annealing import propose
from hierarchy_ppl.solway.exhaustive import MAX_EXACT_STATES, connected_partitions
from hierarchy_ppl.solway.graphs import arcs_of, task_counts
from hierarchy_ppl.solway.regions import Partition, region_labels
from hierarchy_ppl.worlds.terminal import passable, with_terminal_clusters
from hierarchy_ppl.worlds.topology import State

MAX_LISTED = 5_000
_RESTARTS = 3
_STEPS_PER_STATE, _MOST_STEPS = 400, 30_000
_HOT, _COLD = 0.7, 0.05  # temperatures, as multiples of the current length per state
_TIE_TOLERANCE = 1e-9
_MAX_REMEMBERED_MODULES = 5_000


class McNamee(SearchingTheory):
    """Modules shorten the description of a random search, roughly after McNamee et al. (2016).

    The outline is the authors'. The formula for the modular length is our reconstruction, and has
    no cost for the modules themselves, so it tends to split too finely. Tasks are weighted by how
    often they have come up, and equally until there has been one.
    """

    name = "mcnamee_approx"
    caveat = (
        "This is hierarchy-ppl's approximation to the model of McNamee et al. (2016), and not "
        "their model. It tends to split too finely, so its results say nothing of theirs."
    )
    max_states = 200
    needs_connected = True

    def setup(self) -> None:
        self._live = passable(self.world)
        self._arcs = arcs_of(self._live)
        self._adjacency = adjacency(self._live)
        self._entropies: dict[bytes, Matrix] = {}
        self._listed = None
        if self._live.num_states <= MAX_EXACT_STATES:
            listed = connected_partitions(self._arcs, MAX_LISTED + 1)
            self._listed = listed if len(listed) <= MAX_LISTED else None
        if self._listed is None:
            self.caveat += " The partition comes from a search, and is not proven best."

    def reset(self) -> None:
        self._tasks = Counter({(start, goal): count for start, goal, count in self.world.tasks})
        self._best: Partitions | None = None

    def update(self, trial: Trial) -> None:
        if trial.goal not in (None, trial.start):
            self._tasks[trial.start, trial.goal] += 1
            self._best = None

    def partitions(self) -> Partitions:
        if self._best is None:
            if self._listed is None:
                rows, lengths = self._search(self._task_weights())
            else:
                rows, lengths = self._listed, self._table @ self._task_weights().ravel()
            best = rows[lengths <= lengths.min() + _TIE_TOLERANCE].astype(int)
            self._best = equally_likely(with_terminal_clusters(self.world, best))
        return self._best

    def planning_length(self, partition: Partition | None = None) -> float:
        """The mean description length of planning in bits, with these modules or with none."""
        modules = np.zeros(self._live.num_states, dtype=np.int64)
        if partition is not None:
            modules = region_labels(self.world, self._arcs, partition, split=False)
        return float(np.vdot(self._lengths(modules), self._task_weights()))

    def entropic_centrality(self) -> dict[State, float]:
        """The bits that flat searches spend in each state, summed over all pairs of states."""
        degrees = self._adjacency.sum(axis=1)
        all_steps = cost_until_hit(self._adjacency, np.ones(len(degrees))).sum()
        visits = all_steps * degrees / max(degrees.sum(), 1)
        return by_state(self._live, visits * step_entropies(self._adjacency))

    def _task_weights(self) -> Matrix:
        tasks = [(*task, count) for task, count in self._tasks.items()]
        counts = task_counts(passable(self.world.replace(tasks=tasks)))
        return counts / max(counts.sum(), 1)

    @cached_property
    def _table(self) -> Matrix:
        """The length of every task (column) under every partition (row)."""
        assert self._listed is not None
        return np.array([self._lengths(modules).ravel() for modules in self._listed])

    def _lengths(self, modules: NDArray[np.int64]) -> Matrix:
        """The bits needed to plan from each start (row) to each goal (column)."""
        size = len(modules)
        membership = np.eye(modules.max() + 1)[modules]
        together = modules[:, None] == modules
        inside = np.zeros((size, size))
        for module in range(membership.shape[1]):
            members = np.flatnonzero(modules == module)
            inside[members[:, None], members] = self._entropy_within(members)
        cut = np.where(together, 0.0, self._adjacency)
        links = membership.T @ cut @ membership
        border = cut.sum(axis=1) / np.maximum(links.sum(axis=1), 1)[modules]
        leaving, arriving = inside @ border, border @ inside
        crossing = (border * leaving) @ membership
        between = cost_until_hit(links, step_entropies(links) + crossing) - crossing[:, None]
        return np.where(
            together, inside, between[modules][:, modules] + leaving[:, None] + arriving
        )

    def _entropy_within(self, members: NDArray[np.int64]) -> Matrix:
        key = members.tobytes()
        if key not in self._entropies:
            if len(self._entropies) > _MAX_REMEMBERED_MODULES:
                self._entropies.clear()
            self._entropies[key] = trajectory_entropy(self._adjacency[members[:, None], members])
        return self._entropies[key]

    def _search(self, weights: Matrix) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The partitions that simulated annealing meets, and their lengths."""
        size = len(weights)
        schedule = np.geomspace(_HOT, _COLD, min(_STEPS_PER_STATE * size, _MOST_STEPS)) / size
        met: dict[bytes, float] = {}

        def length_of(modules: NDArray[np.int64]) -> float:
            key = modules.astype(np.uint8).tobytes()
            if key not in met:
                met[key] = float(np.vdot(self._lengths(modules), weights))
            return met[key]

        for rng in np.random.default_rng(self.seed).spawn(_RESTARTS):
            current = np.zeros(size, dtype=np.int64)
            length = length_of(current)
            for temperature in schedule:
                proposal = propose(self._arcs, current, rng)
                if length_of(proposal) <= length * (1 + temperature * rng.standard_exponential()):
                    current, length = proposal, length_of(proposal)
        rows = np.frombuffer(b"".join(met), dtype=np.uint8).reshape(-1, size)
        return rows, np.array(list(met.values()))
