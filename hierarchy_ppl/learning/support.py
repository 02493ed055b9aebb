"""One list of hierarchies for all of a person's trials, so that they can keep one of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from hierarchy_ppl.learning.belief import Belief, Weighed, distinct_hierarchies
from hierarchy_ppl.posterior.partitions import Array, thin

_MOST_SAMPLED, _MOST_ENTRIES = 10_000, 2_000_000  # hierarchies; and beliefs × hierarchies
_FIRST_DRAWS = 4_096


class Support(NamedTuple):
    hierarchies: Belief  # its own weights mean nothing
    priors: Array  # (beliefs, hierarchies): the ideal observer's, at alpha = 1
    which: Array  # the belief at each position that was asked for
    num_listed: int = 0  # as in `Weighed`


class GivenAnswers(NamedTuple):
    """One person's distinct answers, by which a sampler finds the hierarchies that explain them."""

    chances: Callable[[Array], Array]  # from (partitions, states) to (partitions, answers)
    log_likelihoods: Callable[[Array, float], Array]  # from those chances, at some epsilon
    work: int  # for one partition, in states and pairs looked at


class Holder(NamedTuple):
    """A simulated person, who holds one hierarchy at a time."""

    seed: int
    inertia: float
    alpha: float

    def held(self, beliefs: Iterable[Weighed]) -> Iterator[Weighed]:
        """On each trial they keep their hierarchy, or else draw one from that trial's belief."""
        rng, own = np.random.default_rng(self.seed), None
        for weighed in beliefs:
            if own is None or rng.random() >= self.inertia:
                world, levels, log_weights, bridges = weighed.belief
                weights = softmax(log_weights + weighed.columns * np.log(self.alpha))
                row = [rng.choice(len(weights), p=weights)]
                links = None if bridges is None else bridges[row]
                own = Weighed(Belief.of(world, levels[row], bridges=links))
            yield own


def union_of(beliefs: Iterable[Weighed], is_exact: bool) -> Support:
    """Sampled beliefs are thinned until their union is short enough to hold."""
    distinct, which = list[Weighed](), []
    for weighed in beliefs:
        if not distinct or not _are_equal(distinct[-1].belief, weighed.belief):
            distinct.append(weighed)
        which.append(len(distinct) - 1)
    if is_exact:  # each belief lists the hierarchies of the one before, and may add others
        last = distinct[-1]
        priors = np.zeros((len(distinct), len(last.shares)))
        for row, weighed in zip(priors, distinct, strict=True):
            row[: len(weighed.shares)] = weighed.belief.weights
        return Support(last.belief, priors, np.array(which), last.num_listed)
    draws, most = _FIRST_DRAWS, min(_MOST_SAMPLED, _MOST_ENTRIES // len(distinct))
    while True:
        hierarchies, shares = distinct_hierarchies([_thinned(each, draws) for each in distinct])
        if (count := len(hierarchies.levels)) <= most or draws == 1:
            return Support(hierarchies, shares.toarray(), np.array(which))
        draws = max(min(draws // 2, draws * most // count), 1)


def _are_equal(first: Belief, second: Belief) -> bool:
    pairs: Any = zip(first[1:], second[1:], strict=True)
    return all(np.array_equal(*pair) for pair in pairs)


def _thinned(weighed: Weighed, draws: int) -> Belief:
    """Each number of clusters gets as many draws, since some alpha favours it."""
    rows, shares = thin(weighed.shares, draws)
    world, levels, _, bridges = weighed.belief
    log_weights = np.log(shares.clip(1e-300)) + weighed.log_mass[weighed.columns[rows]]
    return Belief(world, levels[rows], log_weights, None if bridges is None else bridges[rows])
