"""A `Target` after one more observation, derived in NumPy where the model allows that."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import log, pi
from typing import Any

import jax
import numpy as np

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.online.history import Observation
from hierarchy_ppl.inference.repeated import CHANGING, OWN_SITES, Inference, warn_slow
from hierarchy_ppl.inference.tracing.data_use import DataUse
from hierarchy_ppl.inference.tracing.definitions import BUILT_IN
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import FadedCount, World

_LEAST_VARIANCE = 1e-9  # of a reward, over mu_sd²; below it, too few digits are left to read it


def find_pair(pairs: Array, first: int, second: int) -> int | None:
    """The pair's row in `pairs`, or None if it was seen to have no edge."""
    is_end = (pairs == first) | (pairs == second)
    rows = np.flatnonzero(is_end[:, 0] & is_end[:, 1])
    return int(rows[0]) if len(rows) else None


def with_pair(target: Target, first: int, second: int, is_edge: bool) -> Target:
    """A new edge comes last among the edges. One that is already there stays."""
    row = find_pair(target.pairs, first, second)
    if row is not None and row < target.num_edges:
        return target
    pairs = target.pairs if row is None else np.delete(target.pairs, row, axis=0)
    if not is_edge:
        return target._replace(pairs=pairs)
    return target._replace(
        pairs=np.insert(pairs, target.num_edges, (first, second), axis=0),
        num_edges=target.num_edges + 1,
        edge_table=np.vstack([target.edge_table, np.zeros(target.edge_table.shape[1])]),
    )


def with_step(target: Target, first: int, second: int, begins_walk: bool) -> Target:
    target = with_pair(target, first, second, True)
    return with_exits(target, [first], begins_walk) if target.has_latent_edges else target


def with_exits(target: Target, sources: Sequence[int], new_walks: int = 0) -> Target:
    """After steps from these states, over edges that are known."""
    return target._replace(
        exits=target.exits + np.bincount(sources, minlength=target.num_states),
        log_constant=target.log_constant - new_walks * log(target.num_states),
    )


def with_task(target: Target, start: int, goal: int) -> Target:
    tasks = target.tasks.copy()
    is_same = (tasks[:, 0] == start) & (tasks[:, 1] == goal)
    if is_same.any():
        tasks[is_same.argmax(), 2] += 1
    else:
        tasks = np.insert(tasks, len(tasks), (start, goal, 1), axis=0)
    constant = target.log_constant - log(target.num_states)
    return target._replace(tasks=tasks, log_constant=constant)


def with_forgetting(target: Target, start: Target, share: float) -> Target:
    """With `share` of the count of each task that came after `start`, whose rows come first."""
    tasks, own = target.tasks.copy(), start.tasks[:, 2]
    own = np.pad(own, (0, len(tasks) - len(own)))
    tasks[:, 2] = own + share * (tasks[:, 2] - own)
    constant = target.log_constant + log(target.num_states) * (target.tasks - tasks).sum()
    return target._replace(tasks=tasks[tasks[:, 2] > 0], log_constant=float(constant))


def with_reward(target: Target, state: int, value: float, variance: float) -> Target:
    """`variance` is that of the reward about the state's mu."""
    means, precisions = target.reward_means.copy(), target.reward_precisions.copy()
    constant = target.log_constant
    if precisions[state] > 0:
        earlier = max(1 / precisions[state] - target.mu_sd**2, 0.0)
        constant += _log_normal(value - means[state], earlier + variance)
        constant -= _log_normal(means[state] - target.theta_mean, 1 / precisions[state])
        share = earlier / (earlier + variance)
        value, variance = means[state] + share * (value - means[state]), share * variance
    means[state], precisions[state] = value, 1 / (target.mu_sd**2 + variance)
    constant += _log_normal(value - target.theta_mean, 1 / precisions[state])
    return target._replace(
        reward_means=means, reward_precisions=precisions, log_constant=float(constant)
    )


def _log_normal(offset: float, variance: float) -> float:
    return -0.5 * (offset**2 / variance + log(2 * pi * variance))


def world_after(start: World, observations: Iterable[Observation]) -> World:
    """The starting world's own tasks are never forgotten."""
    nodes, rewards = start.nodes, start._reward_rows()
    pairs: dict[Pair, bool] = {}
    walks = list(map(list, start.walks))
    counts: dict[Pair, float] = defaultdict(float)
    for kind, first, second, value in observations:
        if kind == "task":
            counts[nodes[first], nodes[second]] += 1
        elif kind == "forgetting":
            counts.update({task: count * value for task, count in counts.items()})
        elif kind == "reward":
            rewards.append((nodes[first], value))
        elif kind == "pair":
            pairs[nodes[first], nodes[second]] = bool(value)
        elif kind == "step":
            walks += [[nodes[first]]] if value else []
            walks[-1].append(nodes[second])
    world = start._revealing(pairs) if pairs else start
    faded = [(*task, FadedCount(count)) for task, count in counts.items()]
    return world.replace(tasks=[*start.tasks, *faded], rewards=rewards, walks=walks)


class ModelReader:
    """Carries a model's target on `world` through observations, if the model allows that."""

    def __init__(self, inference: Inference, world: World, takes_walks: bool = False) -> None:
        """`takes_walks` says that the caller can carry latent edges."""
        self.inference, self.world, self._takes_walks = inference, world.expecting(), takes_walks
        # The package's own models meet the graph and the rewards' times only through their terms.
        self._is_built_in = inference.model.function in BUILT_IN.values()

    @cached_property
    def start(self) -> Target:
        return self._read(self.world)

    @property
    def has_walks(self) -> bool:
        return "walks" in self.inference.program(self.world).structure.roles

    def _is_walking(self, world: World) -> bool:
        structure = self.inference.program(world).structure
        return self._takes_walks and structure.is_compiled and "walks" in structure.roles

    def _read(self, world: World) -> Target:
        return self.inference.target(world, is_closed=not self._is_walking(world))

    def revise(self, target: Target, seen: Observation, share: float = 1.0) -> Target:
        """A model ignores the kinds of data that it has no term for, as it does in `infer`."""
        kind, first, second, value = seen
        if kind == "task" and kind in self.use.scored:
            return with_task(target, first, second)
        if kind == "reward" and kind in self.use.scored:
            return with_reward(target, first, value, self.reward_variances[first] / share)
        if kind == "step":
            return with_step(target, first, second, bool(value))
        if kind == "forgetting":
            return with_forgetting(target, self.start, value)
        return with_pair(target, first, second, bool(value)) if kind == "pair" else target

    def obstacle(self, *kinds: str) -> str | None:
        """Why observations of these kinds cannot simply be added to the target, if they cannot.

        "pair" stands for either outcome of any one hidden pair.
        """
        if not self.inference.is_closed(self.world) and not self._is_walking(self.world):
            return OWN_SITES
        outcomes = ({pair: is_edge} for pair in self.world.hidden for is_edge in (True, False))
        if "pair" in kinds and not all(map(self.follows_graph, outcomes)):
            return CHANGING
        return CHANGING if self.use.read.intersection(kinds) else None

    def fall_back(self, obstacle: str, when: str, **settings: Any) -> Inference:
        """The model with these settings of `infer`, and a warning that it will be run so often."""
        warn_slow(self.inference, obstacle, when)
        return Inference(self.inference.model, self.inference.keywords | settings)

    @cached_property
    def use(self) -> DataUse:
        scored, read = self.inference.data_use(self.world)
        if self.world.reward_times and not self._is_built_in:  # a trace does not follow the times
            read |= {"reward"}
        return DataUse(scored, read)

    @cached_property
    def reward_variances(self) -> Array:
        """Of each state's rewards about its mu, for a model that scores them and reads no more."""
        full = self._read(self.world.replace(rewards=dict.fromkeys(self.world.nodes, 0.0)))
        variances = 1 / full.reward_precisions - full.mu_sd**2
        if variances.min() <= _LEAST_VARIANCE * full.mu_sd**2:
            raise ModelError("To follow rewards, reward_sd must be at least mu_sd / 30,000.")
        return variances

    def follows_graph(self, outcomes: Mapping[Pair, bool]) -> bool:
        """Whether `with_pair` gives the model's own target, once these pairs have been seen.

        A model reads the graph in Python, so a user's is compiled anew for this.
        """
        if self._is_built_in:
            return True
        derived, world = self.start, self.world._revealing(outcomes)
        for (first, second), is_edge in outcomes.items():
            derived = with_pair(derived, world.index(first), world.index(second), is_edge)
        try:
            ours, theirs = _numbers(derived), _numbers(self._read(world))
        except ModelError:  # it is not closed on that graph
            return False
        return self.inference.data_use(world).read <= self.use.read and all(
            a.shape == b.shape and np.allclose(a, b, 1e-12, 0, equal_nan=True)
            for a, b in zip(ours, theirs, strict=True)
        )


def _numbers(target: Target) -> list[Array]:
    """All but the pairs, in a form that does not depend on their order."""
    order = np.lexsort(np.sort(target.pairs[: target.num_edges], axis=1).T)
    parts: Any = target._replace(pairs=np.empty(0), edge_table=target.edge_table[order])
    return [np.asarray(leaf, float) for leaf in jax.tree.leaves(parts)]
