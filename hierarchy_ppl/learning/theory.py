"""The one interface through which every theory makes its predictions."""

import inspect
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, ModelError, require_count
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning.belief import LINK_DRAWS, Belief, Weighed
from hierarchy_ppl.learning.support import GivenAnswers, Support, union_of
from hierarchy_ppl.learning.trial import Trial, Trials, Watched, check_trials, steps_of
from hierarchy_ppl.planning import Hierarchy, moves_of
from hierarchy_ppl.solway.graphs import require_connected, require_size
from hierarchy_ppl.user_files import blaming_own, is_built_in
from hierarchy_ppl.worlds.topology import MAX_STATES, Pair, State
from hierarchy_ppl.worlds.world import World

Partitions = tuple[NDArray[np.integer[Any]], NDArray[np.float64]]

PREDICTIONS = (
    "subgoal_scores",
    "boundary_score",
    "next_move_probabilities",
    "reward_estimates",
    "partitions",
    "hierarchy",
)


class NoPredictionError(InputError):
    """A theory was asked for something on which it is silent."""


class Theory:
    """An account of how an agent represents a world. Get one from `load_theory`.

    To add a theory, subclass this and override the predictions that it makes; the others raise
    `NoPredictionError`. Override `setup` for parameters and for work that is done once, and
    `reset` and `update` if the theory learns.

    Parameters
    ----------
    world
        The graph, with any tasks and rewards that are known before the first trial.
    seed
        For any random numbers that the theory uses.
    reward_span
        (low, high): the range of the rewards to come. By default it is the world's.
    **parameters
        Passed to `setup`.

    Attributes
    ----------
    name : str
        What messages call it; by default, the name of the class.
    caveat : str
        What a reader of its predictions should be told, if anything.
    max_states : int
        Larger worlds are refused.
    needs_connected : bool
        Whether graphs in pieces are refused.
    fitted : dict
        The parameters of `setup` that `fit` may estimate, each with its least and greatest value.
    in_sequences : type
        Another `Theory` that takes this one's place for presses and response times, if any.

    Examples
    --------
    >>> import networkx as nx
    >>> class Hubs(Theory):
    ...     def subgoal_scores(self):
    ...         return dict(self.world.graph.degree)
    >>> hubs = Hubs(World(nx.path_graph("abc")))
    >>> hubs.subgoal_scores(), hubs.predictions
    ({'a': 1, 'b': 2, 'c': 1}, ('subgoal_scores',))
    """

    name = ""
    caveat = ""
    max_states = MAX_STATES
    needs_connected = False
    fitted: Mapping[str, tuple[float, float]] = MappingProxyType({})
    guesses = False  # whether it answers any other question at random
    plans_moves = False  # whether its moves are those of a plan on one of its partitions
    plans_subgoals = False  # whether it names a subgoal by planning, and not by its scores
    inference: Inference | None = None  # the generative model whose posterior it holds, if any
    retention = 1.0  # by which that posterior weighs a task anew on each later trial
    in_sequences: "type[Theory] | None" = None

    def __init__(
        self,
        world: World,
        *,
        seed: int = 0,
        reward_span: Sequence[float] | None = None,
        **parameters: Any,
    ) -> None:
        self.name = self.name or type(self).__name__
        require_size(world, self.name, self.max_states)
        if self.needs_connected:
            require_connected(world, self.name)
        self.world = world.replace(reward_span=reward_span).expecting()
        self.seed = require_count("seed", seed, least=0)
        signature = inspect.signature(self.setup)
        try:
            signature.bind(**parameters)
        except TypeError as error:
            known = ", ".join(signature.parameters) or "none"
            raise InputError(f"{self.name} {error}. Its parameters: {known}.") from None
        self._anew = partial(type(self), world, seed=seed, reward_span=reward_span, **parameters)
        self.setup(**parameters)
        self.reset()

    def setup(self) -> None:
        """Take the theory's parameters, as keywords, and compute what experience cannot change."""

    def reset(self) -> None:
        """Forget every trial, ready for the next participant. The work of `setup` is kept."""

    def update(self, trial: Trial) -> None:
        """Take in one trial, which `learn` has checked. Callers use `learn`."""

    def digest(self) -> str | None:
        """Text that changes with all that the theory computes from, beyond its world and keywords.

        Finished jobs are reused only under the same digest. Python code can read anything, so
        a theory of yours has None, and its jobs are never reused, unless you override this.
        """
        return "" if is_built_in(type(self)) else None

    def learn(self, trials: Trials) -> None:
        """Add trials to the experience, in order. If one is impossible, none is added.

        They are `Trial`s, or one participant's rows of the table from `read_trials`.
        """
        for trial in check_trials(self.world, trials):
            self.update(trial)

    def replay(
        self, trials: Trials, *, at: Container[int] | None = None
    ) -> list[dict[State, float]]:
        """Follow one participant from a reset, predicting each first move from earlier trials only.

        Parameters
        ----------
        at
            The positions, from 0, of the trials to predict. By default, all.

        Returns
        -------
        list of dict
            For each trial, the probability of moving to each neighbour of its start. It is empty
            for a trial that is not in `at`, has no goal, or starts at its goal.
        """
        checked = check_trials(self.world, trials)
        self.reset()
        predictions = []
        for position, trial in enumerate(checked):
            wanted = (at is None or position in at) and trial.goal not in (None, trial.start)
            predictions.append(self._checked_moves(*trial[:2]) if wanted else {})
            self.update(trial)
        return predictions

    def follow(self, trials: Sequence[Trial], at: Sequence[int]) -> Iterator[Weighed | None]:
        """Learn from the first n trials, and pause, for each n in `at`, which is ascending.

        `fit` and `simulate` call this; a new theory need not override it. It may yield its belief.
        A trial's path is not read before it is needed, so a simulation can fill the paths in.
        """
        if self.uses_paths:
            self.reset()
        for done, position in pairwise([0, *at]):
            if self.uses_paths:
                self.learn(trials[done:position])
            yield None

    def beliefs(self, trials: Sequence[Trial], at: Sequence[int]) -> Iterator[Weighed]:
        """At each pause of `follow`, for a theory that has partitions."""
        for weighed in self.follow(trials, at):
            yield weighed or Weighed(Belief.of(self.world, *checked_partitions(self)))

    def keepable(
        self, trials: Sequence[Trial], at: Sequence[int], answers: GivenAnswers | None
    ) -> Support:
        """Those beliefs over one list of hierarchies. A sampler may be guided by the `answers`."""
        return union_of(self.beliefs(trials, at), is_exact=self.followed_by == "exact")

    def with_changes(self, **changes: Any) -> "Theory":
        """The same theory, with another seed or other values of its `fitted` parameters."""
        with blaming_own(self.setup):
            return self._anew(**changes)

    def estimated_beliefs(
        self, seed: int, repeats: int, link_draws: int = LINK_DRAWS
    ) -> list[Belief]:
        """Its hierarchies: once if they are exact, and otherwise as independent estimates."""
        return [Belief.of(self.world, *checked_partitions(self))]

    @cached_property
    def followed_by(self) -> str:
        """ "exact", or how it samples, if what `follow` gives depends on the seed."""
        return "exact"

    @cached_property
    def has_alpha(self) -> bool:
        """Whether a choice rule can reweight what `follow` gives for any alpha."""
        return False

    @cached_property  # and so a user's theory may have a `seen` of its own
    def seen(self) -> World:
        """The world that its predictions rest on. A generative model adds its trials to it."""
        return self.world

    @cached_property
    def uses_paths(self) -> bool:
        """Whether the routes that a participant took may change its predictions."""
        return type(self).update is not Theory.update

    @property
    def predictions(self) -> tuple[str, ...]:
        """The names of the prediction methods that this theory answers."""
        return predictions_of(type(self))

    def subgoal_scores(self) -> dict[State, float]:
        """How good a subgoal each state is. Higher is better, on the theory's own scale."""
        raise self._silent_on("subgoal_scores")

    def boundary_score(self, first: State, second: State) -> float:
        """How strongly any two states are felt to lie apart, on the theory's own scale."""
        raise self._silent_on("boundary_score")

    def similarity(self, first: State, second: State) -> float:
        """How well two states go together in a judgement; by default, minus `boundary_score`."""
        return -self.boundary_score(first, second)

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        """The chance of moving to each neighbour of `start`, with no lapse; empty at the goal."""
        raise self._silent_on("next_move_probabilities")

    def next_state_probabilities(self, state: State) -> dict[State, float]:
        """The chance that each state comes next in a sequence; by default, any neighbour."""
        return in_proportion(dict.fromkeys(moves_of(self.world)[state], 1.0))

    def reward_estimates(self) -> dict[State, float]:
        """The reward that each state is expected to give."""
        raise self._silent_on("reward_estimates")

    def partitions(self) -> Partitions:
        """The partitions that it holds, as rows over `world.nodes`, and their probabilities."""
        raise self._silent_on("partitions")

    def hierarchy(self) -> Hierarchy:
        """Its single best hierarchy."""
        raise self._silent_on("hierarchy")

    def __repr__(self) -> str:
        return f"<Theory {self.name} of {self.world!r}>"

    def _silent_on(self, prediction: str) -> NoPredictionError:
        given = ", ".join(self.predictions) or "nothing"
        return NoPredictionError(f"{self.name} has no {prediction}. It gives: {given}.")

    def _watch(self, trials: Sequence[Trial]) -> Iterator[list[Watched]]:
        """From a reset, what it makes of each step of each trial, given all that came before."""
        self.reset()
        for trial in trials:
            seen = []
            for first, second in steps_of(trial):
                seen.append(
                    Watched(self._checked_step(first, second), self.crossing(first, second))
                )
                self.update(Trial(first, None, (first, second)))
            if not seen:
                self.update(trial)
            yield seen

    def _checked_step(self, first: State, second: State) -> float:
        given = self.next_state_probabilities(first)
        if not abs(sum(given.values()) - 1) < 1e-6 or min(given.values()) < 0:
            raise ModelError(
                f"{self.name} gave {given!r} as the states after {first!r}. "
                "They must be probabilities that sum to 1."
            )
        return float(given.get(second, 0.0))

    def crossing(self, first: State, second: State, jumps: Sequence[Pair] = ()) -> float:
        """The chance of a boundary. A score is stretched from 0 to 1 over the edges and `jumps`."""
        if "boundary_score" not in self.predictions:
            return math.nan
        if "partitions" in self.predictions:
            return self.boundary_score(first, second)
        scores = np.array([self.boundary_score(*pair) for pair in ((first, second), *jumps)])
        scores = np.append(scores, self._scores_of_edges())
        if not np.isfinite(scores).all():
            raise ModelError(f"{self.name}.boundary_score must return a finite number.")
        return float(stretched(scores)[0])

    def _scores_of_edges(self) -> NDArray[np.float64]:
        return np.array([self.boundary_score(*edge) for edge in self.world.edges])

    def _checked_moves(self, start: State, goal: State) -> dict[State, float]:
        given = self.next_move_probabilities(start, goal)
        moves = {move: float(given.get(move, 0.0)) for move in moves_of(self.world)[start]}
        if not abs(sum(moves.values()) - 1) < 1e-6 or min(moves.values()) < 0:
            raise ModelError(
                f"{self.name} gave {given!r} as the moves from {start!r} to {goal!r}. "
                "They must be probabilities over the start's open moves that sum to 1."
            )
        return moves


def predictions_of(theory: type[Theory]) -> tuple[str, ...]:
    return tuple(name for name in PREDICTIONS if getattr(theory, name) is not getattr(Theory, name))


def checked_scores(theory: Theory) -> dict[State, float]:
    """A theory's subgoal scores in the order of the nodes, or a refusal if some are missing."""
    scores: Any = theory.subgoal_scores()
    scores = dict(scores.items()) if hasattr(scores, "items") else {}
    for state in theory.world.nodes:
        if not isinstance(scores.get(state), Real) or math.isnan(scores[state]):
            raise ModelError(
                f"{theory.name} gave no number for state {state!r}. "
                "subgoal_scores must return a dict from every state to its score."
            )
    return {state: float(scores[state]) for state in theory.world.nodes}


def checked_partitions(theory: Theory) -> Partitions:
    given, size = theory.partitions(), theory.world.num_states
    rows, weights = np.asarray(given[0]), np.asarray(given[1], dtype=float)
    fits = rows.shape == (*weights.shape, size) and rows.ndim == 2
    if not fits or not weights.sum() > 0 or weights.min() < 0:
        raise ModelError(
            f"{theory.name}.partitions must return rows of {size} cluster numbers, and one "
            "probability per row."
        )
    return rows, weights / weights.sum()


def stretched(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 to 1, or all a half if they are equal."""
    return (scores - scores.min()) / np.ptp(scores) if np.ptp(scores) else 0.5 + 0 * scores


def by_state(world: World, values: NDArray[np.float64]) -> dict[State, float]:
    return dict(zip(world.nodes, values.tolist(), strict=True))


def moves_from(world: World, start: State, goal: State) -> list[State]:
    """The moves to choose between: those that leave the start, or none at the goal."""
    return [] if world.index(start) == world.index(goal) else list(moves_of(world)[start])


def in_proportion(weights: Mapping[State, float]) -> dict[State, float]:
    total = sum(weights.values())
    return {move: weight / total for move, weight in weights.items()}
