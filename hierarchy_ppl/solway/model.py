"""The evidence for a hierarchy in the model of Solway et al. (2014)."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hierarchy_ppl import limits
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.solway.behaviour import Penalties, partition_cost, tabulate
from hierarchy_ppl.solway.graphs import (
    arcs_of,
    hop_counts,
    require_connected,
    require_size,
    task_counts,
)
from hierarchy_ppl.solway.regions import Partition, exit_counts, region_labels
from hierarchy_ppl.solway.stochastic import MAX_STOCHASTIC_STATES, Outcomes, stochastic_cost
from hierarchy_ppl.solway.trial_and_error import mean_attempts
from hierarchy_ppl.worlds.terminal import passable, terminal_states
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World

MAX_STATES = limits.SOLWAY.max_states
MAX_TABLE_ENTRIES = 100_000_000  # states² × tie-break draws, at five bytes each
MAX_STEPS = 2_000_000


class Evidence(NamedTuple):
    """How likely an agent with a hierarchy is to guess optimal behaviour on every task.

    Attributes
    ----------
    log_evidence
        In nats, averaged over the tie-break draws.
    num_tasks, num_options
        The policies to be found. Options that no path uses are counted.
    """

    log_evidence: float
    num_tasks: int
    num_options: int

    @property
    def description_length(self) -> float:
        """The bits needed to specify that behaviour."""
        return abs(self.log_evidence) / math.log(2)

    @property
    def attempts(self) -> float:
        """The geometric mean, over tasks and options, of the guesses needed to find a policy."""
        with np.errstate(over="ignore"):
            return float(np.exp(-self.log_evidence / max(self.num_tasks + self.num_options, 1)))


class _Step(NamedTuple):
    task: int
    state: int
    exit: int  # -1 on the last run
    root: int
    option: int


class SolwayModel:
    """Score hierarchies by how easy they make optimal behaviour to learn (Solway et al. 2014).

    The behaviour is one shortest path per task. Random edge costs choose among equally short
    paths, and every partition is scored on the same draws of them.

    Parameters
    ----------
    world
        A connected world of up to 1,000 states. Its terminal states are left out.
    tasks
        (start, goal) pairs. By default the world's tasks, or every ordered pair if it has none.
        A repeated task counts once, and one that starts at its goal does not count.
    tie_breaks
        The number of draws of the edge costs, each Uniform(0.99, 1.01).
    edge_costs
        Costs to use instead, in the order of `world.edges`: one row, or one row per draw.
    seed

    Examples
    --------
    >>> import networkx as nx
    >>> model = SolwayModel(World(nx.path_graph(3)))
    >>> round(model.evidence([0, 0, 1]).log_evidence, 5), model.evidence().description_length
    (-6.76157, 4.0)
    """

    def __init__(
        self,
        world: World,
        *,
        tasks: Iterable[Pair] | None = None,
        tie_breaks: int = 10,
        edge_costs: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        require_size(world, limits.SOLWAY.use, MAX_STATES)
        require_connected(world, "Solway's model")
        self.world = world
        seed = require_count("seed", seed, least=0)
        self._listed = None if tasks is None else list(tasks)
        tasked = self._live = passable(world.replace(tasks=self._listed))
        if (tasks is not None or world.tasks) and all(row[0] == row[1] for row in tasked.tasks):
            raise InputError("No task needs a move. Give tasks whose start and goal differ.")
        self._is_task = task_counts(tasked) > 0
        costs = _edge_costs(world, tie_breaks, edge_costs, seed)
        column = {frozenset(edge): number for number, edge in enumerate(world.edges)}
        self._edge_costs = costs.take([column[frozenset(edge)] for edge in tasked.edges], axis=1)
        self._arcs = arcs_of(tasked)
        self._behaviour = tabulate(
            self._arcs, hop_counts(self._arcs), self._edge_costs, self._is_task
        )

    def evidence(self, partition: Partition | None = None, *, split: bool = False) -> Evidence:
        """The evidence for a partition, or for the flat agent.

        Parameters
        ----------
        partition
            A `Hierarchy`, a mapping from state to cluster, or clusters in the order of the nodes.
        split
            Treat each piece of a disconnected cluster as a region, instead of refusing it.
        """
        regions = self._regions(partition, split)
        return self._evidence(regions, partition_cost(self._behaviour, regions, Penalties()))

    def stochastic_evidence(
        self, partition: Partition | None, outcomes: float | Outcomes, *, split: bool = False
    ) -> Evidence:
        """The evidence when moves can go astray, on up to 200 states.

        This is our reading of a principle that Solway et al. state without formulas: a policy
        must be fixed wherever it can lead. An option that slips out by another exit ends there.
        With certain moves the result is that of `evidence`.

        Parameters
        ----------
        outcomes
            The probability that a move lands on a uniformly chosen neighbour instead; or a
            mapping from (state, intended neighbour) to {state reached: probability}, in which
            moves that are left out are certain.
        """
        require_size(self.world, "The stochastic extension", MAX_STOCHASTIC_STATES)
        regions = self._regions(partition, split)
        cost = stochastic_cost(self._live, regions, outcomes, self._edge_costs, self._is_task)
        return self._evidence(regions, cost)

    def factors(
        self, partition: Partition | None = None, *, tie_break: int = 0, split: bool = False
    ) -> pd.DataFrame:
        """Show where the evidence comes from: one row for each step of each task, under one draw.

        Returns
        -------
        DataFrame
            `start`, `goal` and `state`; `exit`, where the running option ends (None on the last
            run); the number of choices that the `root` policy and the `option` policy newly have
            to get right; and their product, `factor`. The evidence is one over the product of
            all factors.
        """
        names = (*self._live.nodes, None)
        steps = list(self._steps(self._regions(partition, split), tie_break))
        places = [
            [names[state] for state in (*self._tasks[step.task], step.state, step.exit)]
            for step in steps
        ]
        table = pd.DataFrame(places, columns=["start", "goal", "state", "exit"], dtype=object)
        table["root"] = [step.root for step in steps]
        table["option"] = [step.option for step in steps]
        return table.assign(factor=table["root"] * table["option"])

    def trial_and_error(
        self,
        partition: Partition | None = None,
        *,
        runs: int = 100,
        tie_break: int = 0,
        split: bool = False,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Simulate an agent that guesses each policy uniformly at random until it is right.

        Returns
        -------
        DataFrame
            One row per task and per option: its `kind`; its `start` (for an option, the first
            state of its region) and `goal`; and the `expected` and `simulated` mean number of
            attempts. The geometric mean of `expected` is `Evidence.attempts` for that draw.
        """
        regions = self._regions(partition, split)
        firsts = np.unique(regions, return_index=True)[1][regions].tolist()
        choices: dict[tuple[str, int, int], list[int]] = {
            ("task", start, goal): [] for start, goal in self._tasks
        }
        for source, target in zip(self._arcs.sources, self._arcs.targets, strict=True):
            if regions[source] != regions[target]:
                choices["option", firsts[source], target] = []
        for step in self._steps(regions, tie_break):
            choices["task", *self._tasks[step.task]].append(step.root)
            if step.exit >= 0:
                choices["option", firsts[step.state], step.exit].append(step.option)
        expected, simulated = mean_attempts(list(choices.values()), runs, seed)
        nodes = self._live.nodes
        rows = [(kind, nodes[start], nodes[goal]) for kind, start, goal in choices]
        table = pd.DataFrame(rows, columns=["kind", "start", "goal"])
        return table.assign(expected=expected, simulated=simulated)

    @cached_property
    def _tasks(self) -> list[tuple[int, int]]:
        if self._listed is None or terminal_states(self.world):
            return [(start, goal) for start, goal in np.argwhere(self._is_task).tolist()]
        listed = ((self.world.index(row[0]), self.world.index(row[1])) for row in self._listed)
        return [task for task in dict.fromkeys(listed) if self._is_task[task]]

    def _regions(self, partition: Partition | None, split: bool) -> NDArray[np.int64]:
        if partition is None:
            return np.zeros(self._live.num_states, dtype=np.int64)
        return region_labels(self.world, self._arcs, partition, split)

    def _evidence(self, regions: NDArray[np.int64], cost: float) -> Evidence:
        options = int(exit_counts(self._arcs, regions).sum())
        return Evidence(-cost, int(self._is_task.sum()), options)

    def _steps(self, regions: NDArray[np.int64], tie_break: int) -> Iterator[_Step]:
        draws = len(self._edge_costs)
        if require_count("tie_break", tie_break, least=0) >= draws:
            raise InputError(f"tie_break must be from 0 to {draws - 1}, not {tie_break}.")
        length = int(self._behaviour.hops[self._is_task].sum())
        require_count("The number of steps in all tasks", length, least=0, most=MAX_STEPS)
        next_state = self._behaviour.next_state[:, :, tie_break].tolist()
        degrees = np.diff(self._arcs.offsets).tolist()
        options = exit_counts(self._arcs, regions)[regions].tolist()
        region = regions.tolist()
        learned = set()
        for task, (state, goal) in enumerate(self._tasks):
            while state != goal:
                run: list[int] = []
                while state != goal and (not run or region[state] == region[run[0]]):
                    run.append(state)
                    state = next_state[goal][state]
                leaves = region[state] != region[run[0]]
                for member in run:
                    root = 1 if leaves else degrees[member]
                    if member == run[0]:
                        root = degrees[member] + options[member]
                    is_new = leaves and (member, state) not in learned
                    if is_new:
                        learned.add((member, state))
                    option = degrees[member] if is_new else 1
                    yield _Step(task, member, state if leaves else -1, root, option)


def _edge_costs(
    world: World, tie_breaks: int, given: ArrayLike | None, seed: int
) -> NDArray[np.float64]:
    edges = len(world.edges)
    most = min(10_000, MAX_TABLE_ENTRIES // world.num_states**2)
    if given is None:
        draws = require_count("tie_breaks", tie_breaks, most=most)
        return np.random.default_rng(seed).uniform(0.99, 1.01, (draws, edges))
    costs = np.array(given, dtype=float, ndmin=2, order="C")
    if costs.shape[1:] != (edges,) or not np.all(np.isfinite(costs) & (costs > 0)):
        raise InputError(f"edge_costs needs a positive cost for each of the {edges:,} edges.")
    require_count("The number of rows of edge_costs", len(costs), most=most)
    return costs
