"""The hierarchies that stand for a posterior on the page: all of them, or an even sample."""

from typing import NamedTuple

import numpy as np

from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.condition import chain_of_draws
from hierarchy_ppl.posterior.partitions import Array, distinct_rows, thin
from hierarchy_ppl.words import counted, percent

_MOST_ROWS, _FEWEST_ROWS = 20_000, 16
_MOST_LABELS = 6_000_000  # rows × levels × states, of one posterior: a hover reads a level of them
_LABELS_IN_ALL, _ROWS_IN_ALL, _ROWS_OF_EACH = 15_000_000, 150_000, 500  # among many posteriors


class Rows(NamedTuple):
    """Distinct hierarchies, most probable first."""

    levels: Array  # (rows, levels, states)
    weights: Array
    visits: Array  # (rows, chains), in draws. A row whose weight is exact has none.
    is_exact: bool
    shortfall: str  # what the page lacks of the posterior, if anything


def rows_of(posterior: Posterior, among: int) -> Rows:
    """`among` is the number of posteriors that share the page."""
    depth = 1 if posterior.upper is None else 1 + posterior.upper.shape[2]
    labels = min(_MOST_LABELS, _LABELS_IN_ALL // among)
    most = min(labels // (depth * posterior.world.num_states), _MOST_ROWS)
    most = max(min(most, max(_ROWS_IN_ALL // among, _ROWS_OF_EACH)), _FEWEST_ROWS)
    return (_listed if posterior.exact is not None and depth == 1 else _drawn)(posterior, most)


def _listed(posterior: Posterior, most: int) -> Rows:
    labels, weights = posterior.partitions()
    if len(weights) <= most:
        return Rows(labels[:, None], weights, np.zeros((len(weights), 1), int), True, "")
    exact, drawn = most // 2, most - most // 2
    rest = weights[exact:].sum()
    picked, shares = thin(weights[exact:], drawn)
    return Rows(
        labels[np.append(np.arange(exact), exact + picked), None],
        np.append(weights[:exact], rest * shares),
        np.append(np.zeros(exact, int), np.rint(shares * drawn).astype(int))[:, None],
        True,
        f"This page lists the {exact:,} most probable partitions, and {drawn:,} draws stand for "
        f"the other {percent(rest)}.",
    )


def _drawn(posterior: Posterior, most: int) -> Rows:
    draws = posterior.samples["cluster"]
    levels = draws[:, :, None]
    if posterior.upper is not None:
        levels = np.concatenate([levels, posterior.upper], axis=2)
    levels = levels.reshape(-1, *levels.shape[2:])
    chain, chains = chain_of_draws(draws.shape, posterior.condition)
    first, which = distinct_rows(levels.reshape(len(levels), -1))
    held = counted(len(which), "draw")
    shortfall = "" if posterior.exact is None else f"To show the levels, this page uses {held}."
    if len(first) > most:
        picked, _ = thin(np.ones(len(which)), most)
        shortfall = f"This page holds an even sample of {most:,} of the {held}."
        which, chain = which[picked], chain[picked]
    used, which = np.unique(which, return_inverse=True)
    visits = np.bincount(which * chains + chain, minlength=len(used) * chains).reshape(-1, chains)
    order = np.argsort(-visits.sum(axis=1), kind="stable")
    weights = visits[order].sum(axis=1) / len(which)
    return Rows(levels[first[used[order]]], weights, visits[order], False, shortfall)
