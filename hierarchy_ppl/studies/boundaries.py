"""Rules in which a participant watches a sequence, and reacts when a step changes cluster."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType

import numpy as np

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.responses.press import Press
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.schedules.walks import (
    hamiltonian_positions,
    require_paths,
    states_at,
    walk_positions,
)
from hierarchy_ppl.studies.rules import ResponseRule, Scores
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World

MAX_STATES = 200
_STEPS_IN_ALL = 6_000_000
_all_hamiltonian = lru_cache(maxsize=1)(hamiltonian_positions)


class _Watching(ResponseRule):
    """The response "press" is asked about each pair of states that a step can join.

    The participants have finished learning, and a lapse is a fair coin: its `rate` is 0.5.
    """

    response, values = Press(), MappingProxyType({"rate": 0.5})
    _distances: tuple[int, ...] = (1,)

    def questions(self, world: World) -> list[Question]:
        steps = tuple((world.nodes[one], world.nodes[other]) for one, other in self._pairs(world))
        press = Press(tuple(step for step in steps if not world.graph.has_edge(*step)))
        return [Question.of(press, {"path": step}) for step in steps]

    def counts(self, world: World) -> list[Array]:
        require_count("For a sequence, the number of states", world.num_states, most=MAX_STATES)
        self._steps(world, 1, np.random.default_rng(0))
        return [np.array([[1.0, 1.0], [0.0, 1.0]])] * len(self._pairs(world))

    def expected(self, world: World, chances: Array, rng: np.random.Generator) -> dict[str, Scores]:
        steps = self._steps(world, self.affordable, rng).mean(axis=0)
        reactions = chances[..., 0] @ steps.T
        return self._scores(reactions, np.broadcast_to(steps.sum(axis=1), reactions.shape))

    def simulated(
        self, world: World, chances: Array, rng: np.random.Generator
    ) -> dict[str, Scores]:
        steps = self._steps(world, len(chances), rng)
        reactions = rng.binomial(steps, chances[:, None, :, 0].clip(0, 1))
        return self._scores(reactions.sum(axis=2), steps.sum(axis=2))

    def _steps(self, world: World, count: int, rng: np.random.Generator) -> Array:
        """(participants, kinds of step, pairs): how often each pair is stepped across."""
        raise NotImplementedError

    def _scores(self, reactions: Array, steps: Array) -> dict[str, Scores]:
        """From the totals (participants, kinds of step)."""
        raise NotImplementedError

    def _pairs(self, world: World) -> Array:
        rings = (ring for far in self._distances for ring in enumerate(states_at(world, far)))
        pairs = (tuple(sorted((state, other))) for state, ring in rings for other in ring)
        return np.array(list(dict.fromkeys(pairs)))

    def _tally(self, world: World, paths: Array, kinds: Array | int, num_kinds: int) -> Array:
        """`paths` is (participants, paths, states), and `kinds` goes with its steps."""
        pairs, size = self._pairs(world), world.num_states
        numbers = np.zeros((size, size), np.int64)
        numbers[tuple(pairs.T)] = numbers[tuple(pairs.T[::-1])] = np.arange(len(pairs))
        slots = (np.arange(len(paths))[:, None, None] * num_kinds + kinds) * len(pairs)
        slots = slots + numbers[paths[..., :-1], paths[..., 1:]]
        shape = len(paths), num_kinds, len(pairs)
        return np.bincount(slots.ravel(), minlength=np.prod(shape)).reshape(shape)


class BoundaryPress(_Watching):
    """The rate of key presses on the `borders` and on the other edges (Sim 1).

    A participant presses when a step changes cluster. They see `walks` random walks of `length`
    states, and `hamiltonian` different Hamiltonian paths. The scores are "border" and "other"
    over all the paths, and "hamiltonian border" and "hamiltonian other".
    """

    def __init__(
        self, borders: Iterable[Pair], *, walks: int = 18, length: int = 15, hamiltonian: int = 18
    ) -> None:
        self._borders = [tuple(edge) for edge in borders]
        self._walks = require_count("walks", walks, least=0, most=1_000)
        self._length = require_count("length", length, least=2, most=10_000)
        self._hamiltonian = require_count("hamiltonian", hamiltonian, least=0, most=1_000)
        paths = require_count("The number of paths", self._walks + self._hamiltonian)
        self.affordable = min(max(_STEPS_IN_ALL // (paths * self._length), 1), 6_000)

    def counts(self, world: World) -> list[Array]:
        require_count("The number of borders", len(self._borders))
        for edge in self._borders:
            if len(edge) != 2 or not world.graph.has_edge(*edge):
                raise InputError(f"The border {edge!r} is not an edge.")
        return super().counts(world)

    def _steps(self, world: World, count: int, rng: np.random.Generator) -> Array:
        walks = walk_positions(world, count * self._walks, self._length - 1, None, {}, rng)[0]
        steps = self._tally(world, walks.reshape(count, self._walks, self._length), 0, 2)
        if self._hamiltonian:
            paths = _all_hamiltonian(world)
            require_paths(self._hamiltonian, len(paths))
            rows = [rng.choice(len(paths), self._hamiltonian, replace=False) for _ in range(count)]
            steps += self._tally(world, paths[np.array(rows)], 1, 2)
        borders = {tuple(sorted(map(world.index, edge))) for edge in self._borders}
        is_border = np.array([tuple(pair) in borders for pair in self._pairs(world).tolist()])
        return np.concatenate([steps * is_border, steps * ~is_border], axis=1)

    def _scores(self, reactions: Array, steps: Array) -> dict[str, Scores]:
        kinds = {"border": [0, 1], "other": [2, 3]}
        if self._hamiltonian:
            kinds |= {"hamiltonian border": [1], "hamiltonian other": [3]}
        return {name: _rate(reactions, steps, columns) for name, columns in kinds.items()}


class JumpCost(_Watching):
    """How much more often a jump changes cluster than an ordinary step does (Sim 5).

    Parameters
    ----------
    jumps
        A mapping from each score's name to its jumps, as `random_walks` takes them. For example,
        ``{"short": {2: 20}}`` makes 20 jumps to a state that is two edges away.
    steps, start
        The length and the first state of each participant's one walk.
    """

    def __init__(
        self, jumps: Mapping[str, Mapping[int, int]], *, steps: int, start: State | None = None
    ) -> None:
        self._kinds = {name: list(kind) for name, kind in jumps.items()}
        self._jumps = {far: count for kind in jumps.values() for far, count in kind.items()}
        if not self._jumps or len(self._jumps) < sum(map(len, self._kinds.values())):
            raise InputError("Give at least one kind of jump, and each distance in only one.")
        self._distances = (1, *self._jumps)
        self._length, self._start = require_count("steps", steps, most=100_000), start
        self.affordable = min(_STEPS_IN_ALL // self._length, 6_000)

    def _steps(self, world: World, count: int, rng: np.random.Generator) -> Array:
        walks, distances = walk_positions(world, count, self._length, self._start, self._jumps, rng)
        kinds = np.zeros(max(self._distances) + 1, np.int64)
        for number, kind in enumerate(self._kinds.values(), start=1):
            kinds[kind] = number
        return self._tally(world, walks[:, None], kinds[distances][:, None], len(self._kinds) + 1)

    def _scores(self, reactions: Array, steps: Array) -> dict[str, Scores]:
        ordinary, *jumps = (_rate(reactions, steps, [kind]) for kind in range(steps.shape[1]))
        return {
            name: Scores((jump.total - ordinary.total) * jump.trials, jump.trials)
            for name, jump in zip(self._kinds, jumps, strict=True)
        }


def _rate(reactions: Array, steps: Array, kinds: list[int]) -> Scores:
    seen = steps[:, kinds].sum(axis=1)
    return Scores(reactions[:, kinds].sum(axis=1) / np.maximum(seen, 1e-300), seen > 0)
