"""What keeps a ratio of evidences from being a Bayes factor."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.comparing.replay import Replay
from hierarchy_ppl.distributions.product_draws import log_total_weight
from hierarchy_ppl.posterior import Posterior

_PRIOR_SUMMED_UP_TO = 300  # states; the time is cubic
_MOST_NAMED = 4


class _Terms(NamedTuple):
    """What one run's evidence is the probability of."""

    data: dict[Any, str]  # what identifies some observed data → their name
    factors: list[str]
    penalty: float
    log_prior_total: float


def caveats(runs: Mapping[str, Posterior]) -> tuple[list[str], list[str], bool]:
    """The faults of a comparison, notes on how to read it, and whether it gives Bayes factors."""
    with jax.enable_x64():
        found = {name: _terms(Replay(posterior)) for name, posterior in runs.items()}
    faults, notes = [], []
    for key, data in {k: v for terms in found.values() for k, v in terms.data.items()}.items():
        if lacking := [name for name, terms in found.items() if key not in terms.data]:
            having = [name for name in found if name not in lacking]
            faults.append(
                f"The models differ in what they score: {data!r} is in {_some(having)}, but not "
                f"in {_some(lacking)}. Unless another site stands for the same data, their "
                "difference includes the probability of those data, and is no Bayes factor."
            )
    if len({terms.penalty for terms in found.values()}) > 1:
        faults.append(
            "The connectivity penalties differ. The penalty only takes mass away, so a smaller one "
            "raises the evidence whatever the data."
        )
    elif any(terms.penalty for terms in found.values()):
        notes.append(
            "The connectivity penalty is not normalised: each evidence is that of the data and of "
            "connected clusters together, so a model also pays for its prior mass on clusters in "
            "pieces. With penalty=0 it is that of the data alone."
        )
    faults += [
        f"The partition prior of {name} does not sum to 1. Its log total, "
        f"{terms.log_prior_total:.4g}, is part of the log evidence: subtract it."
        for name, terms in found.items()
        if abs(terms.log_prior_total) > 1e-6
    ]
    if factors := sorted({factor for terms in found.values() for factor in terms.factors}):
        notes.append(
            f"Factors count as they are written ({', '.join(map(repr, factors))}): one that is not "
            "a normalised density of data shifts its model's log evidence by an arbitrary amount."
        )
    is_comparable = not faults
    if unsettled := [name for name, run in runs.items() if not run.diagnostics.converged]:
        faults.append(
            f"Not converged: {_some(unsettled)}. The evidence may be off by more than its error."
        )
    return faults, notes, is_comparable


def _terms(replay: Replay) -> _Terms:
    data: dict[Any, str] = {}
    factors, penalty = [], 0.0
    for name, site in replay.observed.items():
        term, value = site["fn"], np.asarray(site["value"], float)
        if isinstance(term, hd.Connectivity):
            penalty += float(term.penalty)
        elif isinstance(term, hd.GroupConnectivity):
            continue  # like that of the clusters, its penalty only takes mass away
        elif isinstance(term, hd.AdjacentLinks | dist.Unit):
            factors.append(name)
        elif isinstance(term, hd.Tasks) and not value[:, 2].any():
            continue
        elif isinstance(term, hd.Walks):
            data |= {term.world.walks: name} if term.world.walks else {}
        elif isinstance(term, hd.Rewards | hd.DriftingRewards):
            if rewards := [reward for _, reward in term.world.rewards]:
                # Its value is a summary, where a user's own site would observe the list.
                data[(len(rewards),), np.array(rewards, float).tobytes()] = name
        elif isinstance(term, hd.ClusterFactor):
            factors.append(name)
            data[name] = name
        else:
            data[value.shape, value.tobytes()] = name
    prior, total = replay.sites["cluster"]["fn"], 0.0
    if isinstance(prior, hd.PartitionPrior) and prior.num_states <= _PRIOR_SUMMED_UP_TO:
        total = log_total_weight(*np.asarray(prior._weights(), float))
    return _Terms(data, factors, penalty, total)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
