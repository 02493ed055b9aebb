"""Active learning: which hidden pair to look at next."""

import threading
from collections.abc import Iterator, Sequence
from math import log
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax
from scipy.stats import entropy

from hierarchy_ppl.errors import InputError, ModelError, require_count
from hierarchy_ppl.inference.defaults import default_model
from hierarchy_ppl.inference.exact import enumerate_posterior
from hierarchy_ppl.inference.exact_or_sampled import FOR_A_PROBE, if_exact, is_exact
from hierarchy_ppl.inference.hidden_pairs import edge_chances
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.moves.target import Array, Target, as_in_paper
from hierarchy_ppl.inference.online import afresh
from hierarchy_ppl.inference.online import draws as sampling
from hierarchy_ppl.inference.online.revisions import ModelReader, with_pair
from hierarchy_ppl.inference.online.reweighting import UNMERGEABLE, Reweighting, can_merge
from hierarchy_ppl.inference.online.scores import log_joint_at
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.inference.settings import METHODS
from hierarchy_ppl.inference.tracing.definitions import ModelLike
from hierarchy_ppl.inference.undefined import naming_states
from hierarchy_ppl.worlds.world import World

MAX_HIDDEN = 5_000
_USUAL_DRAWS, _PAPER_DRAWS = 4_000, 50
# (subsets, chains): all the chains, for an estimate, and then all but each one, for its error.
_JACKKNIFE = ~np.eye(sampling.CHAINS + 1, sampling.CHAINS, -1, dtype=bool)


class _Rating(NamedTuple):
    edge_probability: float
    expected_entropy: float  # in bits
    error: float  # of the gain


class _Ranking(NamedTuple):
    method: str
    entropy: float  # before looking, in bits
    is_lower_bound: bool
    rows: Sequence[_Rating]  # for each hidden pair


def probe(
    world: World,
    *,
    model: ModelLike | None = None,
    method: str = "auto",
    draws: int | None = None,
    seed: int = 0,
    **parameters: Any,
) -> pd.DataFrame:
    """Rank the hidden pairs by the entropy of the partition that is expected after seeing each.

    That is P(edge) H(partition | edge) + P(no edge) H(partition | no edge), in bits, where each
    posterior is that of the world with the pair revealed.

    Parameters
    ----------
    world
        With at least one hidden pair.
    model
        As for `infer`. If it has sites of its own, or changes as the data arrive, then `infer` is
        run for both outcomes of every pair, with a warning that this is slow.
    method
        "exact" sums over partitions, and "mcmc" reweights draws. "auto" is "exact" where that
        takes a few seconds. "paper" is the estimator of Tomov et al., for one participant: the
        entropy of the weights that the posterior density gives to 50 draws.
    draws
        The number of posterior draws over all chains: by default 4,000, and 50 for "paper".
    seed
        The same seed gives the same table.
    **parameters
        Passed to the model, such as `alpha=2`.

    Returns
    -------
    DataFrame
        Best first: `source`, `target`, `edge_probability`, `expected_entropy`,
        `information_gain` (the present entropy less that) and the gain's Monte Carlo
        `standard_error`. Its `attrs` hold `method`, the present `entropy`, and
        `entropy_is_lower_bound`. If that is true, too few partitions were drawn twice: every
        entropy is too low by the same amount, and the gains and the order still hold.

    Examples
    --------
    >>> import networkx as nx
    >>> world = World(nx.barbell_graph(4, 0), hidden=[(0, 7), (0, 4)])
    >>> probe(world).columns[:4].tolist()
    ['source', 'target', 'edge_probability', 'expected_entropy']
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    seed = require_count("seed", seed, least=0)
    if not isinstance(world, World) or not world.hidden:
        raise InputError(
            "There is no hidden pair to rank. Give some, with World(graph, hidden=...) or --hidden."
        )
    require_count("For probe, the number of hidden pairs", len(world.hidden), most=MAX_HIDDEN)
    usual, least = (_PAPER_DRAWS, 2) if method == "paper" else (_USUAL_DRAWS, 20 * sampling.CHAINS)
    count = sampling.require_room(
        "draws", usual if draws is None else draws, world.num_states, least
    )
    reader = ModelReader(Inference.of(model or default_model(world), parameters), world)
    if "edges" not in reader.inference.program(world).structure.roles:
        raise ModelError("probe needs a model with the Edges term, to predict a hidden pair.")
    if (obstacle := reader.obstacle("pair")) is None and not can_merge(reader.start):
        is_summed = is_exact(method, _all_outcomes(reader.start), FOR_A_PROBE)
        obstacle = None if is_summed or method == "paper" else UNMERGEABLE
    if obstacle is None:
        with naming_states(world):
            ranking = _rank(reader.start, method, count, seed)
    elif method == "paper":
        raise ModelError(f"The method paper cannot take a model that {obstacle}.")
    else:
        each = None if draws is None else -(-count // sampling.CHAINS)
        settings = {"method": method, "chains": sampling.CHAINS, "draws": each}
        inference = reader.fall_back(obstacle, "twice for each pair", **settings)
        ranking = _afresh(inference, world, seed)

    chances, expected, errors = np.transpose(ranking.rows)
    table = pd.DataFrame(list(world.hidden), columns=["source", "target"], dtype=object)
    if len(set(map(type, world.nodes))) == 1:
        table = table.infer_objects()
    table["edge_probability"], table["expected_entropy"] = chances, expected
    table["information_gain"], table["standard_error"] = ranking.entropy - expected, errors
    # Rounding leaves pairs that are alike by symmetry in the order in which they were given.
    table = table.iloc[np.argsort(expected.round(9), kind="stable")].reset_index(drop=True)
    table.attrs = {
        "method": ranking.method,
        "entropy": ranking.entropy,
        "entropy_is_lower_bound": ranking.is_lower_bound,
    }
    return table


def _outcomes(target: Target, hidden: int) -> tuple[Target, Target]:
    """With an edge on this hidden pair, and with none."""
    first, second = target.pairs[target.num_edges + hidden]
    return with_pair(target, first, second, True), with_pair(target, first, second, False)


def _hidden(target: Target) -> range:
    return range(len(target.pairs) - target.num_edges)


def _all_outcomes(target: Target) -> Iterator[Target]:
    return (outcome for hidden in _hidden(target) for outcome in _outcomes(target, hidden))


def _rank(target: Target, method: str, count: int, seed: int) -> _Ranking:
    if method == "paper":
        return _by_the_papers_estimator(as_in_paper(target), count, seed)
    summed = if_exact(method, _all_outcomes(target), FOR_A_PROBE, lambda: _exactly(target))
    return summed or _by_sampling(target, count, seed)


def is_probed_exactly(inference: Inference, world: World, method: str) -> bool:
    """Whether `probe` gives the same ranking whatever the seed."""
    if not inference.is_closed(world):
        return method == "exact"
    return is_exact(method, _all_outcomes(inference.target(world)), FOR_A_PROBE)


def _exactly(target: Target) -> _Ranking:
    now, rows = enumerate_posterior(target), []
    for hidden in _hidden(target):
        edge, gap = map(enumerate_posterior, _outcomes(target, hidden))
        # A gap changes no penalty, so its ratio of evidences is a probability. An edge's is not.
        chance = max(-np.expm1(gap.log_evidence - now.log_evidence), 0.0)
        bits = [entropy(found.probabilities, base=2) for found in (edge, gap)]
        rows.append(_Rating(chance, chance * bits[0] + (1 - chance) * bits[1], 0.0))
    return _Ranking("exact", float(entropy(now.probabilities, base=2)), False, rows)


def _by_sampling(target: Target, count: int, seed: int) -> _Ranking:
    """By reweighting one set of draws to each outcome.

    An entropy is the log evidence less the mean log joint density. So an outcome changes it by the
    log of the mean weight, less the rise in that mean, and no partition needs to be drawn twice.
    """
    labels, logits, _ = sampling.mcmc_sample(target, count, derive_seed(seed, 0))
    now = Reweighting(target, labels, logits, np.random.default_rng(derive_seed(seed, 1)))
    level = sampling.recapture(labels, np.full(count, 1 / count), now.log_joint)
    present = max(float(level.log_evidence - now.log_joint.mean()), 0.0) / log(2)
    is_kept = _JACKKNIFE[:, np.arange(count) // -(-count // sampling.CHAINS)]  # (subsets, draws)
    sizes = is_kept.sum(axis=1)
    mean_log_joint = is_kept @ now.log_joint / sizes

    def effect_of(outcome: Target) -> tuple[Array, Array]:
        """In each subset: the log ratio of the evidences, and the change of entropy in bits."""
        after = now.to(outcome)
        log_weights = np.where(is_kept[:, after.parents], after.log_weights, -np.inf)
        log_ratio = logsumexp(log_weights, axis=1) - np.log(sizes)
        rise = softmax(log_weights, axis=1) @ after.log_joint - mean_log_joint
        return log_ratio, (log_ratio - rise) / log(2)

    def rate(hidden: int, stop: threading.Event) -> _Rating:
        if stop.is_set():
            return _Rating(np.nan, np.nan, np.nan)
        (_, if_edge), (log_gap_chance, if_gap) = map(effect_of, _outcomes(target, hidden))
        chance = (-np.expm1(log_gap_chance)).clip(0.0, 1.0)  # as in `_exactly`
        change = chance * if_edge + (1 - chance) * if_gap
        return _Rating(chance[0], present + change[0], _standard_error(change))

    rows = on_all_cores(rate, len(_hidden(target)))
    return _Ranking("mcmc", present, not level.is_reliable, rows)


def _standard_error(by_subset: Array) -> float:
    return float(by_subset[1:].std() * np.sqrt(sampling.CHAINS - 1))


def _afresh(inference: Inference, world: World, seed: int) -> _Ranking:
    """From a run of `infer` for each outcome. Each quantity is found for all `_JACKKNIFE`."""
    now = afresh.converged_posterior(inference, world, derive_seed(seed, 0))
    (present, is_lower_bound), rows = afresh.partition_entropy(now), []
    by_chain = edge_chances(inference.program(world), now)
    chances = _JACKKNIFE @ by_chain / _JACKKNIFE.sum(axis=1, keepdims=True)
    for number, (pair, chance) in enumerate(zip(world.hidden, chances.T, strict=True), start=1):
        expected = np.zeros(len(chance))
        for is_edge, share in ((True, chance), (False, 1 - chance)):
            after, own = world._revealing({pair: is_edge}), derive_seed(seed, number, is_edge)
            found = afresh.partition_entropy(afresh.converged_posterior(inference, after, own))
            expected += share * found.nats
        error = _standard_error(present - expected)
        rows.append(_Rating(chance[0], expected[0] / log(2), error / log(2)))
    return _Ranking("infer", float(present[0] / log(2)), is_lower_bound, rows)


def _by_the_papers_estimator(target: Target, count: int, seed: int) -> _Ranking:
    labels, logits, _ = sampling.posterior_sample(target, count, derive_seed(seed, 0))
    rows = []
    p, q = np.where(target.priors[:, 0] > 0, expit(logits), target.densities).T[:2]

    def bits(given: Target) -> float:
        return float(entropy(softmax(log_joint_at(given, labels, logits)), base=2))

    for hidden, (first, second) in enumerate(target.pairs[target.num_edges :]):
        chance = np.where(labels[:, first] == labels[:, second], p, p * q).mean()
        edge, gap = map(bits, _outcomes(target, hidden))
        rows.append(_Rating(chance, chance * edge + (1 - chance) * gap, np.nan))
    return _Ranking("paper", bits(target), False, rows)
