"""The posterior over hierarchies, and its summaries that ignore cluster labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl import doors
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.batch import as_hierarchy
from hierarchy_ppl.planning.planner import Seed, generator
from hierarchy_ppl.posterior import arviz_versions, estimate, steps, storage
from hierarchy_ppl.posterior.condition import chain_of_draws
from hierarchy_ppl.posterior.conditioning import conditioned
from hierarchy_ppl.posterior.datasets import draw_groups, likelihood_group
from hierarchy_ppl.posterior.draws import PosteriorDraws
from hierarchy_ppl.posterior.modes import Families, Mode, Modes, find_families
from hierarchy_ppl.posterior.partitions import Array, Partitions
from hierarchy_ppl.posterior.quantities import quantities, scalar_sites
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.topology import Pair, State

MAX_DENSE_STATES = 5_000


class Posterior(PosteriorDraws):
    """What `infer` returns. After exact inference the summaries are exact too.

    Attributes
    ----------
    world, method, model, parameters, seed, seconds, versions
        What was inferred, how, and in what time.
    model_function
        The model itself. It is None after loading or unpickling, since no code is stored.
    samples
        Each site's draws, as (chain, draw, ...). `cluster` counts from 0 in order of appearance.
    log_density
        The log density of each draw, or None if the method gives none.
    upper
        Coarser partitions of the states, as (chain, draw, level, state), or None.
    diagnostics
        R-hat, effective sample size and a verdict in words.
    sample_stats
        NUTS's statistics of each draw, such as `diverging`, as (chain, draw). Empty without NUTS.
    log_evidence, log_evidence_error
        The log evidence and its standard error, which is 0 if exact. None if not computed.
    left_out
        An upper bound on the probability of the partitions that exact inference did not list, or
        None. If `exact.is_bounded` is false, it is only an estimate.
    condition
        None, unless it has pins. After `given`, `condition.probability` is their probability.

    Examples
    --------
    >>> import networkx as nx
    >>> from hierarchy_ppl import World
    >>> draws = {"cluster": [[[0, 0, 1], [0, 0, 1], [0, 0, 1], [0, 0, 0]]]}
    >>> posterior = Posterior(World(nx.path_graph("abc")), draws, method="mcmc", model="tomov",
    ...                       parameters={}, seed=0, seconds={})
    >>> posterior.num_clusters().to_dict()
    {1: 0.25, 2: 0.75}
    >>> posterior.point_estimate()
    Hierarchy(3 states in 2 clusters, 1 bridge: {'a', 'b'} {'c'})
    """

    def traces(self) -> dict[str, Array]:
        """The draws, as (chain, draw), of each quantity that the diagnostics judge."""
        return dict(self._traces)

    def partitions(self) -> tuple[Array, Array]:
        """Labels (partitions, states) and probabilities of the partitions, most probable first."""
        return self._partitions.labels, self._partitions.weights

    def coclustering(self, states: Iterable[State] | None = None) -> pd.DataFrame:
        """P(same cluster) for every two states, or every two of `states`; at most 5,000."""
        return self._together(self._partitions, states)

    def upper_coclustering(self, states: Iterable[State] | None = None) -> pd.DataFrame:
        """P(same group of clusters), laid out as `coclustering`."""
        if self._upper_partitions is None:
            remedy = "Too few draws agree with what was given, so infer with more."
            if self.condition is None or self.condition.kept is not None:
                remedy = "Use tomov_nested, or levels=3."
            raise InputError(f"No level lies above the clusters. {remedy}")
        return self._together(self._upper_partitions, states)

    def num_clusters(self) -> pd.Series:
        """The probability of each number of clusters, K, that occurs."""
        counts, shares = self._partitions.count_shares()
        return pd.Series(shares, pd.Index(counts, name="num_clusters"), name="probability")

    def means(self) -> dict[str, float]:
        """The posterior mean of each scalar site."""
        means = {site: values.mean() for site, values in scalar_sites(self.samples).items()}
        means |= {} if self.exact is None else self.exact.means
        return {site: float(mean) for site, mean in means.items()}

    def boundary_probabilities(self) -> pd.Series:
        """For each edge, the probability that its ends are in different clusters."""
        return self._by_pair(self._partitions.apart(self._edges), "boundary")

    def bridge_probabilities(self) -> pd.Series:
        """For each edge and hidden pair, the probability that it is a bridge.

        A model with no `bridges` site gets the planner's: a uniform edge between adjacent clusters.
        """
        return self._by_pair(self._bridge_probabilities(), "bridge")

    def edge_probabilities(self, *, model: Any = None) -> pd.Series:
        """For each hidden pair, the probability that it is an edge. NaN without the term `Edges`.

        `model` is the model file or function, for a loaded posterior whose model is not built in.
        """
        chances = None if self.exact is None else self.exact.edge_probabilities
        if chances is None and self.world.hidden:
            chances = doors.hidden_edge_chances(self, model)
        return self._by_pair(np.empty(0) if chances is None else chances, "edge", len(self._edges))

    def subgoal_probabilities(self) -> pd.Series:
        """For each state, the probability that it is an end of one of the planner's bridges."""
        shares = self._partitions.planner_subgoals(self._edges)
        return pd.Series(shares, self._states, name="subgoal")

    def state_rewards(self) -> pd.Series:
        """The posterior mean of each state's `mu`; NaN if the model draws no such site.

        If rewards drift, it is the expected reward at the last reward's time.
        """
        if "mu" not in self.samples and self._rewards_over_time is not None:
            return self._rewards_over_time.iloc[-1].rename("reward")
        means = None if self.exact is None else self.exact.state_rewards
        if means is None and np.shape(self.samples.get("mu", ())) == self.samples["cluster"].shape:
            means = self.samples["mu"].mean(axis=(0, 1))
        return pd.Series(np.nan if means is None else means, self._states, name="reward")

    def rewards_over_time(
        self, times: Iterable[float] | None = None, *, model: Any = None
    ) -> pd.DataFrame:
        """Each state's expected reward (columns) at each time (rows), if rewards drift.

        Every row is given all the rewards, later ones too. After MCMC it averages 400 draws.

        Parameters
        ----------
        times
            By default, those of the rewards. A later time gives a forecast.
        model
            The model file or function, for a loaded posterior whose model is not built in.
        """
        return doors.rewards_over_time(self, times, model)

    def first_step_probabilities(
        self, start: State, goal: State, **planner_options: Any
    ) -> dict[State, float]:
        """The probability of each first move of `plan`, whose options these are, best first.

        Past 2,000 distinct hierarchies, or fewer on a large world, an even sample stands for all.
        """
        return steps.first_steps(self, start, goal, planner_options)

    def given(
        self, together: Iterable[Pair] = (), apart: Iterable[Pair] = (), *, level: int = 0
    ) -> Posterior:
        """The posterior if some pairs of states share a cluster and others do not, with no new run.

        It keeps the draws that agree, as one chain. Its verdict says how many effective draws
        they are worth, and so does `diagnostics.min_ess`. An exact posterior's partitions stay
        exact. The result has no log evidence.

        Parameters
        ----------
        together, apart
            Lists of pairs of states.
        level
            0 for the clusters, 1 for the clusters of clusters, and so on, as in `plot_hierarchy`.
            `rl` and `neural` count the states as level 0, so their numbers are higher by one.
        """
        same = {name: getattr(self, name) for name in (*storage.SETTINGS, "model_function")}
        return Posterior(self.world, **same, **conditioned(self, together, apart, level))

    def rerun(
        self,
        together: Iterable[Pair] = (),
        apart: Iterable[Pair] = (),
        *,
        model: Any = None,
        **settings: Any,
    ) -> Posterior:
        """The same answer as `given`, from a new run that keeps to the pins, however unlikely.

        `settings` are those of `infer`, such as `draws`. `model` is the model file or function,
        for a loaded posterior whose model is not built in.

        It adds a factor against each cluster that breaks a pin, so it can hold only level 0, and
        does not give the pins' probability.
        """
        return doors.rerun(self, together, apart, model, **settings)

    def modes(self) -> tuple[Mode, ...]:
        """Up to six families of like partitions, the most probable first.

        They come from k-medoids on Jaccard's distance between the pairs of states that two
        partitions put together. A family is added only if it holds 0.2% of the probability, removes
        5% of the mean squared distance, and lies well apart from the others. So it is a summary,
        and need not be a peak of the density.
        """
        return self._modes

    def explore(
        self, *, positions: Mapping[Any, Any] | None = None, height: int = 640
    ) -> doors.Explorer:
        """An interactive map of the posterior. A notebook shows it, and `.save(path)` writes it.

        `positions` maps each state to (x, y), as for the figures. `height` is in pixels.

        The page holds up to 20,000 distinct hierarchies, and fewer past 300 states. Its plans are
        simulated with the default options of `plan`, so they count moves and not costs.
        """
        return doors.Explorer(self, positions, height)

    def point_estimate(self, loss: str = "binder") -> Hierarchy:
        """One hierarchy to stand for the posterior, with the most probable bridges.

        Parameters
        ----------
        loss
            "binder" is wrong about the fewest pairs of states on average, and may leave a doubtful
            state alone. "vi" has the least expected variation of information, which favours fewer
            clusters. Both come from a search that starts at the draws. "map" is the most probable
            partition: the most frequent draw or, if none occurs ten times, that of highest density.
        """
        if loss not in estimate.LOSSES:
            raise InputError(f"loss is one of {', '.join(estimate.LOSSES)}, not {loss!r}.")
        if loss not in self._estimates:
            draws, density = self.samples["cluster"], None if self.exact else self.log_density
            labels = estimate.best_partition(self._partitions, self._edges, loss, draws, density)
            alike = (draws == labels).all(axis=2) if loss == "map" else None
            self._estimates[loss] = self._completed(labels, loss, alike)
        return self._estimates[loss]

    def sample(self, seed: Seed = 0) -> Hierarchy:
        """One of the draws, picked uniformly by `seed`: a whole number or a NumPy generator."""
        draw = tuple(generator(seed).integers(self.samples["cluster"].shape[:2]))
        bridges = self.samples["bridges"][draw] != 0 if "bridges" in self.samples else None
        upper = () if self.upper is None else self.upper[draw]
        return as_hierarchy(self.world, self.samples["cluster"][draw], upper, bridges)

    def to_arviz(
        self,
        sites: Iterable[str] | None = None,
        *,
        log_likelihood: bool | Iterable[str] = True,
        model: Any = None,
    ) -> Any:
        """The groups `posterior`, `sample_stats` and `log_likelihood` in ArviZ's container.

        One observation of `log_likelihood` is a task, a reward, a state's features or a pair of
        states. A reward's is given the state's other rewards, and a `ClusterFactor`'s is given the
        rest of the cluster. The latter are often tied, so that ArviZ's Pareto k is not finite. A
        site may have 25 million values, which is draws times observations.

        Parameters
        ----------
        sites
            By default the scalar sites, since ArviZ would treat labels as numbers and draw a
            panel for each. `posterior.samples` as `sites` gives them all.
        log_likelihood
            The observed sites to score point by point, or False for none. By default, all but
            "edges", which has a point for every pair of states that is not hidden.
        model
            The model file or function, for a loaded posterior whose model is not built in.
        """
        sites = scalar_sites(self.samples) if sites is None else sites
        names = [sites] if isinstance(sites, str) else list(sites)
        for site in set(names) - set(self.samples):
            raise InputError(f"There is no site {site!r}. Choose from {', '.join(self.samples)}.")
        groups = draw_groups(self, names)
        if log_likelihood:
            wanted = [log_likelihood] if isinstance(log_likelihood, str) else log_likelihood
            if found := doors.log_likelihoods(self, None if wanted is True else wanted, model):
                groups["log_likelihood"] = likelihood_group(found)
        return arviz_versions.container(groups)

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything to a netCDF file, or to posterior.nc if `path` is a folder.

        The group `posterior` has each site by chain and draw. `cluster`, `cluster_2` and `mu` are
        over `node`, and `upper` is over `level` too. `links`, `bridges` and `graph` are masks over
        `pair`: the edges, and then the hidden pairs. `sample_stats` has the log density, `lp`, and
        NUTS's statistics. `constant_data` has the `pairs`, the `exact_` results, and a JSON
        `record` of the world and the settings.

        Nothing is pickled. States and attributes keep their types if they are numbers, strings,
        bytes, or collections or arrays of those, and are otherwise stored as text.
        """
        storage.write(self, path)

    def __repr__(self) -> str:
        chains, draws = self.samples["cluster"].shape[:2]
        run = f"{counted(chains, 'chain')} of {counted(draws, 'draw')}"
        return f"Posterior({self.model}, {self.method}, {run}, {self.world!r})"

    def __str__(self) -> str:
        return doors.as_text(self)

    def _repr_html_(self) -> str:
        return doors.as_html(self)

    @cached_property
    def _traces(self) -> dict[str, Array]:
        return quantities(self.world, self.samples, self.log_density)

    @cached_property
    def _rewards_over_time(self) -> pd.DataFrame | None:
        with suppress(InputError):  # no reward drifts, or the model's code is not at hand
            if self.world.reward_times and "mu" not in self.samples:
                return self.rewards_over_time()
        return None

    def _together(self, partitions: Partitions, states: Iterable[State] | None) -> pd.DataFrame:
        chosen = self.world.nodes if states is None else list(states)
        if len(chosen) > MAX_DENSE_STATES:
            raise InputError(
                f"Co-clustering is limited to {MAX_DENSE_STATES:,} states, and {len(chosen):,} is "
                "too many. Pass a list of states, or use boundary_probabilities()."
            )
        positions = np.array([self.world.index(state) for state in chosen], dtype=np.int64)
        index = self._states[positions]
        return pd.DataFrame(partitions.coclustering(positions), index, index)

    @cached_property
    def _families(self) -> Families:
        return find_families(self._partitions)

    @cached_property
    def _modes(self) -> Modes:
        (members, family, distance), weights = self._families, self._partitions.weights
        draws = self.samples["cluster"]
        of_draw = np.append(family, -1)[self._partitions.rows_of(draws)]
        chain, count = chain_of_draws(draws.shape, self.condition)
        lengths, modes = np.bincount(chain, minlength=count).tolist(), []
        for number, member in enumerate(members):
            inside = weights * (family == number)
            visits = [] if self.exact else np.bincount(chain[of_draw == number]).tolist()
            typical = self._completed(member, "binder", of_draw.reshape(draws.shape[:2]) == number)
            shares = {which: n / lengths[which] for which, n in enumerate(visits) if n}
            spread = float(inside @ distance / inside.sum())
            modes.append(Mode(min(float(inside.sum()), 1.0), typical, spread, shares))
        return Modes(modes)

    def _completed(self, labels: Array, loss: str, alike: Array | None) -> Hierarchy:
        """A partition with its bridges, and with upper levels from the draws that are `alike`."""
        pairs, shares = np.asarray(self.world.pairs), self._bridge_probabilities()
        bridges = estimate.likeliest_bridges(labels, pairs, len(self._edges), shares)
        if self.upper is None:
            return as_hierarchy(self.world, labels, (), bridges)
        draws = self.upper[alike] if alike is not None and alike.any() else self.upper
        upper = estimate.coarser_levels(labels, draws, self._edges, loss)
        return as_hierarchy(self.world, labels, upper, bridges)

    @cached_property
    def _states(self) -> pd.Index:
        return self.world._topology.state_index()

    def _bridge_probabilities(self) -> Array:
        if self.exact is not None and self.exact.bridge_probabilities is not None:
            return np.asarray(self.exact.bridge_probabilities)
        if "bridges" in self.samples:
            return self.samples["bridges"].mean(axis=(0, 1))
        return np.pad(self._partitions.planner_bridges(self._edges), (0, len(self.world.hidden)))

    def _by_pair(self, values: Array, name: str, first: int = 0) -> pd.Series:
        codes = list(np.asarray(self.world.pairs)[first : first + len(values)].T)
        index = pd.MultiIndex([self._states, self._states], codes, names=["source", "target"])
        return pd.Series(values, index, name=name, copy=True)


def load(path: str | PathLike[str]) -> Posterior:
    """Read what `Posterior.save` wrote: a file, or a folder that holds posterior.nc."""
    return Posterior(**storage.read(path))
