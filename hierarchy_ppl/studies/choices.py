"""Rules in which a participant picks one option: a move, a state, or a hidden pair."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from hierarchy_ppl.errors import InputError, require_number
from hierarchy_ppl.inference.active import probe
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.planning import Hierarchy, moves_of
from hierarchy_ppl.planning.batch import first_step_table, hierarchy_at, rules_for
from hierarchy_ppl.rivals import NoPredictionError, Theory
from hierarchy_ppl.studies.lapses import lapsed
from hierarchy_ppl.studies.learners import Cohort, TheoryLearner, worlds_seen
from hierarchy_ppl.studies.rules import Answers, ResponseRule, Scores
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World

_TIED_BITS = 1e-6


class Choice(ResponseRule):
    """Chances are (questions, 2): of the response that scores, and of any that is counted."""

    reads_partitions = False

    def by_chance(self, world: World) -> Array:
        """The same for a uniform response."""
        raise NotImplementedError

    def expected(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        return {"": Scores(*lapsed(chances, self.by_chance(world), epsilon).sum(axis=1).T)}

    def simulated(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        chances = lapsed(chances, self.by_chance(world), epsilon)
        return {"": Scores(*(rng.random((*chances.shape[:2], 1)) < chances).sum(axis=1).T)}


class RouteChoice(Choice):
    """The share of first moves onto one route rather than another, pooled over tasks (Sim 4).

    Parameters
    ----------
    tasks
        Rows of (start, goal, the move that scores, the other move). A lapse is uniform over the
        start's neighbours, and moves to neither are dropped.
    """

    reads_links = True

    def __init__(self, tasks: Iterable[Sequence[State]]) -> None:
        self._tasks = [tuple(task) for task in tasks]
        if not self._tasks or any(len(task) != 4 for task in self._tasks):
            raise InputError("Give rows of (start, goal, the move that scores, the other move).")

    @property
    def tests(self) -> list[Pair]:
        return [(start, goal) for start, goal, *_ in self._tasks]

    def check(self, world: World) -> None:
        for start, goal, *moves in self._tasks:
            if world.index(start) == world.index(goal):
                raise InputError(f"A task from {start!r} to itself has no first move.")
            for move in moves:
                if not world.graph.has_edge(start, move):
                    raise InputError(f"{move!r} is not a neighbour of the start, {start!r}.")
                if not moves_of(world).has_edge(start, move):
                    raise InputError(f"The move from {start!r} to {move!r} is against its edge.")

    def of_hierarchies(self, world: World, levels: Array, bridges: Array | None) -> Array:
        def chances(start: State, goal: State) -> dict[State, Array]:
            rules = rules_for(bridges)
            table = first_step_table(world, levels, start, goal, bridges=bridges, rules=rules)
            return dict(zip(world.graph[start], table.T, strict=True))

        return np.moveaxis(self._table(chances), -1, 0)

    def of_theory(self, theory: Theory) -> Array:
        return self._table(theory._checked_moves)

    def by_chance(self, world: World) -> Array:
        moves = moves_of(world)
        return self._table(lambda start, _: dict.fromkeys(moves[start], 1 / len(moves[start])))

    def _table(self, chances: Callable[[State, State], Mapping[State, Array | float]]) -> Array:
        rows = []
        for start, goal, scoring, *others in self._tasks:
            moves = chances(start, goal)
            counted = {scoring, *others} if others else moves
            rows.append((moves[scoring], sum(map(moves.__getitem__, counted))))
        return np.array(rows)


class FirstMove(RouteChoice):
    """Whether the first move from `start` to `goal` is to `move` (Exp 1–5 and 7).

    A lapse is uniform over the start's neighbours.
    """

    def __init__(self, start: State, goal: State, move: State) -> None:
        self._tasks = [(start, goal, move)]


class RicherState(Choice):
    """Whether `first` is chosen over `second` for its reward (Exp 6).

    A model compares the sampled means (theta) of the two states' clusters, and chooses `second`
    when they share one. A theory compares its reward estimates. A lapse is a fair coin.
    """

    def __init__(self, first: State, second: State) -> None:
        self._states = first, second

    def check(self, world: World) -> None:
        if len(set(map(world.index, self._states))) == 1:
            raise InputError("RicherState needs two different states.")

    def by_chance(self, world: World) -> Array:
        return _one_question(0.5)

    def of_theory(self, theory: Theory) -> Array:
        first, second = map(theory.reward_estimates().__getitem__, self._states)
        is_tied = abs(first - second) < 1e-9 * np.ptp(theory.world.reward_span)
        return _one_question(0.5 if is_tied else float(first > second))

    def answers(self, learner: TheoryLearner, cohort: Cohort) -> Answers:
        theory = learner.first(cohort)
        if not isinstance(theory, Discovery):
            return super().answers(learner, cohort)
        if not theory.inference.is_closed(theory.seen):
            trained = (each for each in learner.trained(cohort) if isinstance(each, Discovery))
            return Answers.one_each([row for each in trained for row in self._of_draws(each)])
        beliefs, target = learner.beliefs(cohort), theory.inference.target
        return Answers.one_each([self._of(each, target(each.world)) for each in beliefs])

    def _of_draws(self, theory: Discovery) -> list[Array]:
        """From each chain's draws of theta, which need not be normal."""
        samples = theory.posterior.samples
        if "theta" not in samples or samples["theta"].shape != samples["cluster"].shape:
            raise NoPredictionError(f"{theory.name} has no site theta, the clusters' mean rewards.")
        own = samples["cluster"][..., list(map(theory.world.index, self._states))]
        first, second = np.moveaxis(np.take_along_axis(samples["theta"], own, axis=-1), -1, 0)
        return list(map(_one_question, (first > second).mean(axis=1)))

    def _of(self, belief: Belief, target: Target) -> Array:
        """Given a partition, the two clusters' thetas are independent and normal."""
        labels = belief.levels[:, 0]
        own = labels[:, list(map(belief.world.index, self._states))].T
        members = labels == own[:, :, None]
        variances = 1 / (target.theta_sd**-2 + members @ target.reward_precisions)
        pulls = target.reward_precisions * (target.reward_means - target.theta_mean)
        means = variances * (members @ pulls)
        is_higher = ndtr((means[0] - means[1]) / np.sqrt(variances.sum(axis=0)))
        return _one_question(belief.weights @ (is_higher * (own[0] != own[1])))


class PairToReveal(Choice):
    """Whether `pair` is the hidden pair that a participant asks to see (Exp 8).

    The choice is the best of `probe` with this `method`. Ties and lapses are uniform.
    """

    def __init__(self, pair: Pair, *, method: str = "auto") -> None:
        self._pair, self._method = frozenset(pair), method

    def check(self, world: World) -> None:
        if self._pair not in map(frozenset, world.hidden):
            raise InputError(f"{tuple(self._pair)!r} is not one of the world's hidden pairs.")

    def by_chance(self, world: World) -> Array:
        return _one_question(1 / len(world.hidden))

    def answers(self, learner: TheoryLearner, cohort: Cohort) -> Answers:
        theory = learner.first(cohort)
        if not isinstance(theory, Discovery):
            return super().answers(learner, cohort)
        chances, given = [], {"model": theory.inference.model, **theory.inference.parameters}
        for number, world in enumerate(worlds_seen(learner, cohort)):
            seed = derive_seed(cohort.seed, number)
            ranking = probe(world, method=self._method, seed=seed, **given)
            entropies = ranking["expected_entropy"].to_numpy()
            pairs = map(frozenset, zip(ranking["source"], ranking["target"], strict=True))
            is_counted = np.array([pair == self._pair for pair in pairs])
            chances.append(_one_question(is_counted[entropies < entropies[0] + _TIED_BITS].mean()))
            if cohort.is_lone and ranking.attrs["method"] == "exact":
                break
        return Answers.one_each(chances)


class CustomChoice(Choice):
    """A response of your own.

    Parameters
    ----------
    chance_of
        A function from a `Hierarchy` to the chance of the response that scores. The hierarchy
        has `bridges` if links are sampled.
    by_chance
        The chance of that response on a lapse.
    """

    reads_partitions = reads_links = True

    def __init__(self, chance_of: Callable[[Hierarchy], float], *, by_chance: float = 0.5) -> None:
        self._chance_of, self._by_chance = chance_of, require_number("by_chance", by_chance, 0, 1)

    def by_chance(self, world: World) -> Array:
        return _one_question(self._by_chance)

    def of_hierarchies(self, world: World, levels: Array, bridges: Array | None) -> Array:
        rows = range(len(levels))
        return np.array([self._of(hierarchy_at(world, levels, bridges, row)) for row in rows])

    def _of(self, hierarchy: Hierarchy) -> Array:
        chance = np.asarray(self._chance_of(hierarchy)).tolist()
        return _one_question(require_number("The chance of a response", chance, 0, 1 + 1e-9))


def _one_question(chance: float) -> Array:
    return np.array([[chance, 1.0]])
