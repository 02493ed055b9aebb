"""Gibbs sampling of who follows which model, and of which atom holds each model's group values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hierarchy_ppl.fitting.data.sessions import Array

CHAINS = 12
_SCALES = (0.1, 0.5, 2.0)  # of random steps in the log frequencies


class Scored(NamedTuple):
    """One model's atoms."""

    log_weights: Array  # (atoms,): their prior, over the density that they were drawn from
    scores: Array  # (people, atoms): each one's log probability


class Memberships(NamedTuple):
    """Arrays whose first axes are (chain, draw), but for the mean."""

    frequencies: Array  # (models,)
    followed: Array  # (people,): each one's model
    mean: Array  # (people, models)


def sample_memberships(
    models: Sequence[Scored], draws: int, rng: np.random.Generator
) -> Memberships:
    """The frequencies have a flat Dirichlet prior. Chains start apart, and warm up half as long."""
    size, people = len(models), len(models[0].scores)
    starts = rng.dirichlet(np.ones(size), CHAINS)
    followed = _picked(np.broadcast_to(starts[:, None], (CHAINS, people, size)), rng)
    kept, total = [], np.zeros((people, size))
    for step in range(-(draws // 2), draws):
        atoms = _draw_atoms(models, followed, step % people, rng)
        scores = np.stack([each.scores.T[own] for each, own in zip(models, atoms, strict=True)], -1)
        likelihoods = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -300.0))
        frequencies = _draw_frequencies(followed, likelihoods, rng)
        chances = likelihoods * frequencies[:, None]
        followed = _picked(chances, rng)
        if step >= 0:
            kept.append((frequencies, followed.astype(np.int16)))
            total += np.mean(chances / chances.sum(axis=-1, keepdims=True), axis=0)
    frequencies, followed = (np.stack(each, axis=1) for each in zip(*kept, strict=True))
    return Memberships(frequencies, followed, total / draws)


def given_members(model: Scored, is_member: Array) -> Array:
    """(rows, atoms): the log posterior of each atom, up to a constant for each row of people."""
    return model.log_weights + is_member.astype(float) @ model.scores


def _draw_atoms(
    models: Sequence[Scored], followed: Array, person: int, rng: np.random.Generator
) -> list[Array]:
    """Given the members, of whom this person is first drawn again, with the atoms summed out.

    Otherwise an atom that suits someone with many trials would hold them for ever.
    """
    followed[:, person] = -1
    log_odds, weights = [], []
    for number, model in enumerate(models):
        without = given_members(model, followed == number)
        both = np.stack([without, without + model.scores[person]])
        peaks = both.max(axis=-1, keepdims=True)
        weights.append(np.exp(np.maximum(both - peaks, -60.0).astype(np.float32)))
        before, after = np.log(weights[-1].sum(axis=-1)) + peaks[..., 0]
        log_odds.append(after - before + np.log1p(np.sum(followed == number, axis=1)))
    followed[:, person] = chosen = _picked(softmax(log_odds, axis=0).T, rng)
    return [
        _picked(own[(chosen == n).astype(int), np.arange(CHAINS)], rng)
        for n, own in enumerate(weights)
    ]


def _draw_frequencies(followed: Array, likelihoods: Array, rng: np.random.Generator) -> Array:
    """Given the members, and then with them summed out, which is quicker if models are alike."""

    def log_density(shares: Array) -> Array:
        return np.log(likelihoods @ shares[..., None]).sum(axis=(1, 2)) + np.log(shares).sum(axis=1)

    counts = np.sum(followed[..., None] == np.arange(likelihoods.shape[-1]), axis=1)
    shares = rng.gamma(1 + counts)
    shares /= shares.sum(axis=1, keepdims=True)
    for scale in _SCALES:
        tried = shares * rng.lognormal(0.0, scale, shares.shape)
        tried /= tried.sum(axis=1, keepdims=True)
        is_taken = log_density(shares) - log_density(tried) < rng.exponential(size=len(shares))
        shares = np.where(is_taken[:, None], tried, shares)
    return shares


def _picked(weights: Array, rng: np.random.Generator) -> Array:
    """A place along the last axis, in proportion to its weight."""
    totals = weights.cumsum(axis=-1, dtype=float)
    return np.sum(totals < rng.random((*totals.shape[:-1], 1)) * totals[..., -1:], axis=-1)
