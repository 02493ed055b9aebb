"""Families of like partitions, by k-medoids on the distance of `likeness`."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.likeness import distances, even_sample
from hierarchy_ppl.posterior.partitions import Array, Partitions, thin
from hierarchy_ppl.words import counted, percent

MOST_MODES = 6
_LEAST_GAIN = 0.05  # of the mean squared distance to the first centre
_LEAST_MASS = 0.002
# Two families are distinct if their centres are far apart. Less will do if both are large, and
# any distance will if they are also tight for it.
_FAR, _LARGE, _FAR_IF_LARGE, _TIGHT = 0.5, 0.1, 0.25, 0.25
_WORK, _FEWEST_CANDIDATES, _MOST_CANDIDATES = 40_000_000, 16, 400
_ROUNDS = 10


@dataclass(frozen=True)
class Mode:
    """A family of similar partitions: those nearer to its centre than to any other family's.

    Attributes
    ----------
    mass
        The family's posterior probability. If the chains disagree, it is only its share of draws.
    typical
        Of the members with the family's likeliest number of clusters, the one that differs least
        from the rest.
    spread
        The members' mean distance from it: of the pairs of states that either of two partitions
        puts together, the share that only one does.
    chains
        For each chain that visits the family, the share of its draws that do. Empty if the
        posterior is exact.
    """

    mass: float
    typical: Hierarchy
    spread: float
    chains: dict[int, float]

    def __str__(self) -> str:
        text = f"{percent(self.mass)}, typically {counted(len(self.typical.clusters), 'cluster')}"
        visits = ", ".join(f"{chain} ({percent(share)})" for chain, share in self.chains.items())
        return f"{text}; in chain{'s' * (len(self.chains) > 1)} {visits}" if visits else text


class Modes(tuple[Mode, ...]):
    """A tuple that prints a line for each mode."""

    def __repr__(self) -> str:
        return "\n".join(f"Mode {number}: {mode}" for number, mode in enumerate(self, start=1))

    def _repr_html_(self) -> str:
        return f"<ol>{''.join(f'<li>{html.escape(str(mode))}</li>' for mode in self)}</ol>"


class Families(NamedTuple):
    """The typical members, heaviest family first, and each partition's family.

    `distance` is from each partition to its family's typical member.
    """

    typical: Array
    family: Array
    distance: Array


def find_families(partitions: Partitions, candidates: int = _MOST_CANDIDATES) -> Families:
    sample = even_sample(partitions)
    most = np.clip(_WORK // sample.clusters.members.nnz, _FEWEST_CANDIDATES, candidates)
    rows, _ = thin(sample.weights, int(most))
    apart = distances(sample, sample.labels[rows])
    chosen = _centres(apart, rows, sample.weights)
    of_sample, members = apart[chosen].argmin(axis=0), []
    for number in range(len(chosen)):
        # The centre itself tends to hedge, by leaving a doubtful state alone.
        inside = sample.weights * (of_sample == number)
        shares = np.bincount(sample.num_clusters, inside)[sample.num_clusters[rows]].round(12)
        members.append(np.lexsort(((apart @ inside).round(12), -shares, inside[rows] == 0))[0])
    typical = sample.labels[rows[members]]
    family = distances(partitions, sample.labels[rows[chosen]]).argmin(axis=0)
    distance = distances(partitions, typical)[family, np.arange(len(family))]
    order = np.argsort(-np.bincount(family, partitions.weights).round(9), kind="stable")
    return Families(typical[order], np.argsort(order)[family], distance)


def _centres(apart: Array, rows: Array, weights: Array) -> list[int]:
    """Which candidates are centres. `apart` is (candidates, partitions), and `rows` places them.

    Distances are squared in choosing the next centre, so that a small family far from the rest
    comes before a large one close by.
    """
    chosen = _settled(apart, rows, weights, [0])
    squares = apart**2
    total = squares[chosen[0]] @ weights
    while len(chosen) < MOST_MODES:
        gains = np.maximum(squares[chosen].min(axis=0) - squares, 0) @ weights
        useful = np.flatnonzero(gains > _LEAST_GAIN * total)
        ranked = useful[np.argsort(-gains[useful].round(12), kind="stable")][:_FEWEST_CANDIDATES]
        tries = (_settled(apart, rows, weights, [*chosen, new]) for new in ranked)
        more = next((one for one in tries if _are_distinct(apart[one], rows[one], weights)), None)
        if more is None:
            break
        chosen = more
    return chosen


def _settled(apart: Array, rows: Array, weights: Array, chosen: list[int]) -> list[int]:
    """Move each centre to the middle of its family, until none moves."""
    for _ in range(_ROUNDS):
        is_member = apart[chosen].argmin(axis=0)[:, None] == np.arange(len(chosen))
        costs = np.where(is_member[rows], apart @ (is_member * weights[:, None]), np.inf)
        before, chosen = chosen, costs.round(12).argmin(axis=0).tolist()
        if chosen == before:
            break
    return chosen


def _are_distinct(apart: Array, rows: Array, weights: Array) -> bool:
    family = apart.argmin(axis=0)
    masses = np.bincount(family, weights)
    spreads = np.bincount(family, weights * apart.min(axis=0)) / masses
    between = apart[:, rows] + np.eye(len(rows))
    are_large = np.minimum.outer(masses, masses) >= _LARGE
    are_tight = np.maximum.outer(spreads, spreads) <= _TIGHT * between
    are_distinct = (between >= _FAR) | are_large & (are_tight | (between >= _FAR_IF_LARGE))
    return bool(masses.min() >= _LEAST_MASS and are_distinct.all())
