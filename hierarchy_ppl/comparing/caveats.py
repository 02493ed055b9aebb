"""What turns a ratio of evidences into a Bayes factor, and what keeps it from being one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.comparing import connected
from hierarchy_ppl.comparing.replay import Replay
from hierarchy_ppl.distributions.product_draws import MAX_STATES, log_total_weight
from hierarchy_ppl.distributions.term import Term
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.posterior import Posterior

_MOST_NAMED = 4
_NORMALISED = (hd.ChineseRestaurant, hd.PitmanYor)


class Review(NamedTuple):
    faults: list[str]
    weights: dict[str, Array]  # by run, as `connected.weighted_prior` gives them


def review(runs: Mapping[str, Posterior], seed: int = 0) -> Review:
    faults, weights = [], {}
    with jax.enable_x64():
        replays = {name: Replay(posterior) for name, posterior in runs.items()}
        for name, replay in replays.items():
            if fault := unnormalised(replay):
                faults.append(f"{name} gives no Bayes factor, since {fault}.")
            elif replay.roles.keys() & connected.ROLES:
                try:
                    weights[name] = connected.weighted_prior(replay, seed)[1]
                except NotImplementedError:
                    faults.append(
                        f"{name} gives no Bayes factor, since a prior of it cannot be drawn from, "
                        "to find the probability of connected clusters. Set penalty=0."
                    )
        scored = {name: _data_of(replay) for name, replay in replays.items()}
    for key, site in {key: site for data in scored.values() for key, site in data.items()}.items():
        if lacking := [name for name, data in scored.items() if key not in data]:
            having = [name for name in scored if name not in lacking]
            faults.append(
                f"The models differ in what they score: {site!r} is in {_some(having)}, but not "
                f"in {_some(lacking)}. Their difference includes the probability of those data, "
                "and is no Bayes factor."
            )
    return Review(faults, weights)


def unnormalised(replay: Replay) -> str | None:
    """Why the model's density does not sum to 1, apart from what `connected` corrects for."""
    corrected = [replay.roles.get(role) for role in connected.ROLES if "edges" in replay.roles]
    for name, site in replay.observed.items():
        term = site["fn"]
        is_factor = isinstance(term, dist.Unit) or (isinstance(term, Term) and not term.event_shape)
        is_likelihood = isinstance(term, hd.ClusterLikelihood | hd.Walks)
        if (is_factor and not is_likelihood and name not in corrected) or site["scale"] is not None:
            return (
                f"its factor {name!r} shifts the log evidence by an unknown amount. If that is "
                "the log probability of data, write it as a ClusterLikelihood or an observed site"
            )
    prior = replay.sites["cluster"]["fn"]
    if not isinstance(prior, hd.PartitionPrior) or type(prior) in _NORMALISED:
        return None
    if prior.num_states > MAX_STATES:
        return f"its partition prior cannot be summed on over {MAX_STATES:,} states"
    if abs(total := log_total_weight(*np.asarray(prior._weights(), float))) > 1e-6:
        return f"its partition prior does not sum to 1. Subtract {total:.8g} in log_count_weight"
    return None


def _data_of(replay: Replay) -> dict[Any, str]:
    """What identifies each of the data that the evidence is the probability of, and its site."""
    data: dict[Any, str] = {}
    for name, site in replay.observed.items():
        term, value = site["fn"], np.asarray(site["value"], float)
        if isinstance(term, hd.Walks):
            data |= {term.world.walks: name} if term.world.walks else {}
        elif isinstance(term, hd.Rewards | hd.DriftingRewards):
            if rewards := [reward for _, reward in term.world.rewards]:
                # Its value is a summary, where a user's own site would observe the list.
                data[(len(rewards),), np.array(rewards, float).tobytes()] = name
        elif isinstance(term, hd.ClusterLikelihood):
            data[name] = name
        elif isinstance(term, Term | dist.Unit) and not (term.event_shape and value.size):
            continue
        elif not isinstance(term, hd.Tasks) or value[:, 2].any():
            data[value.shape, value.tobytes()] = name
    return data


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
