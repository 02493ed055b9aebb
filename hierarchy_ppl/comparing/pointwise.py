"""The log likelihood of each observation at each draw, for leave-one-out."""

import warnings
from collections.abc import Callable, Iterable
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.comparing.replay import Replay
from hierarchy_ppl.distributions.term import Term
from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.inference.tracing.definitions import ModelLike
from hierarchy_ppl.inference.tracing.terms import Sites
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.datasets import Pointwise

MAX_VALUES = 25_000_000  # draws times observations, for one site


class _Points(NamedTuple):
    """How many observations a site has, and how to score them in a trace."""

    size: int
    score: Callable[[Sites], Any]
    finish: Callable[[Any], Pointwise] = Pointwise


def log_likelihoods(
    posterior: Posterior, wanted: Iterable[str] | None, model: ModelLike | None
) -> dict[str, Pointwise]:
    """By observed site. If none is `wanted`, all but the edges, as far as they can be had."""
    with jax.enable_x64():
        try:
            replay = Replay(posterior, model)
        except InputError as error:
            if wanted is not None or model is not None:
                raise
            _leave_out("log_likelihood", error)
            return {}
        offered = {name: _points(replay, name) for name in replay.observed}
        points = {name: found for name, found in offered.items() if found and found.size}
        chains, draws = posterior.samples["cluster"].shape[:2]
        chosen = {}
        for name in (
            sorted(points.keys() - {replay.roles.get("edges")}) if wanted is None else wanted
        ):
            if name not in points:
                raise InputError(
                    f"There is no pointwise likelihood for {name!r}. "
                    f"This model and world have: {', '.join(points) or 'none'}."
                )
            if points[name].size * chains * draws > MAX_VALUES:
                excess = InputError(
                    f"{name!r} has {points[name].size:,} observations in each of "
                    f"{chains * draws:,} draws, and the limit is {MAX_VALUES:,} values. "
                    "Infer with fewer draws and more thinning."
                )
                if wanted is not None:
                    raise excess
                _leave_out("a log likelihood", excess)
            else:
                chosen[name] = points[name]
        if replay.roles.get("edges") in chosen:
            replay.require_plain_graph()
        if not chosen:
            return {}
        scores = replay.map(lambda sites: {name: one.score(sites) for name, one in chosen.items()})
    return {
        name: one.finish(scores[name].reshape(chains, draws, *scores[name].shape[1:]))
        for name, one in chosen.items()
    }


def _leave_out(what: str, reason: InputError) -> None:
    warnings.warn(f"Left out {what}. {reason}", InputWarning, stacklevel=4)


def _points(replay: Replay, name: str) -> _Points | None:
    site = replay.sites[name]
    term = site["fn"]
    if name == replay.roles.get("edges"):
        return _pairs(replay, name)
    if isinstance(term, hd.Tasks):
        found = _tasks(name, np.asarray(site["value"]))
    elif isinstance(term, hd.Rewards) and site["value"] is replay.world.reward_summary:
        found = _rewards(replay, name)
    elif isinstance(term, hd.ClusterFactor):
        found = _states(replay, name)
    elif isinstance(term, Term | dist.Unit):
        return None
    else:
        found = _elements(replay, name)
    if found is None or site["scale"] is None:
        return found
    return found._replace(score=lambda sites: sites[name]["scale"] * found.score(sites))


def _tasks(name: str, table: Any) -> _Points | None:
    table = table[table[:, 2] > 0]
    counts = table[:, 2].astype(int)
    if np.any(counts != table[:, 2]):  # a share of a task cannot be left out
        return None
    return _Points(
        int(counts.sum()),
        lambda sites: sites[name]["fn"]._score_each(table),
        lambda scores: Pointwise(np.repeat(scores, counts, axis=2)),
    )


def _rewards(replay: Replay, name: str) -> _Points:
    def score(sites: Sites) -> Any:
        # Given mu, leaving out a state's only reward gives weights of infinite variance.
        is_summed = name == replay.roles.get("rewards")
        return sites[name]["fn"]._score_each(sites[replay.roles["mu"]]["fn"] if is_summed else None)

    return _Points(len(replay.world.rewards), score)


def _states(replay: Replay, name: str) -> _Points:
    is_blank = ~np.asarray(replay.sites[name]["fn"].states).any(axis=1)

    def finish(scores: Any) -> Pointwise:
        kept = np.flatnonzero(~is_blank | (np.abs(scores).max(axis=(0, 1)) > 1e-9))
        return Pointwise(scores[..., kept], [replay.world.names[state] for state in kept])

    return _Points(replay.world.num_states, lambda sites: sites[name]["fn"]._score_each(), finish)


def _pairs(replay: Replay, name: str) -> _Points:
    world, names = replay.world, replay.world.names

    def finish(scores: Any) -> Pointwise:
        pairs = replay.sites[name]["fn"]._seen_pairs()
        return Pointwise(
            scores, [f"{names[a]} – {names[b]}" for a, b, _ in zip(*pairs, strict=True)]
        )

    size = world.num_states * (world.num_states - 1) // 2 - len(world.hidden)
    return _Points(
        size, lambda sites: sites[name]["fn"]._score_each(replay.link_density(sites)), finish
    )


def _elements(replay: Replay, name: str) -> _Points | None:
    """A site of NumPyro's own distributions has a point for each independent element."""

    def score(sites: Sites) -> Any:
        return _by_element(sites[name]["fn"]).log_prob(sites[name]["value"])

    shape = jax.eval_shape(lambda: score(replay.sites)).shape
    return _Points(prod(shape), score) if shape else None


def _by_element(distribution: Any) -> Any:
    while isinstance(distribution, dist.Independent):
        distribution = distribution.base_dist
    return distribution
