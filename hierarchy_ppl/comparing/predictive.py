"""Graphs that a model generates, before and after it has seen the data."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from hierarchy_ppl import doors
from hierarchy_ppl.comparing.caveats import unnormalised
from hierarchy_ppl.comparing.connected import draw_recipes, weighted_prior
from hierarchy_ppl.comparing.graphs import generate_graphs
from hierarchy_ppl.comparing.replay import Replay
from hierarchy_ppl.errors import InputError, InputWarning, require_count
from hierarchy_ppl.inference.tracing.definitions import ModelLike
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.words import in_notebook
from hierarchy_ppl.worlds.world import MAX_UNOBSERVED_STATES, World

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DRAWS, MAX_CELLS = 10_000, 100_000_000  # the cells of one stack of adjacency matrices
STATISTICS = ("edges", "degree sd", "largest degree", "transitivity", "components", "path length")
_KINDS = ("prior", "posterior")
_QUANTILES = {"low": 0.025, "median": 0.5, "high": 0.975}


class PredictiveCheck:
    """What `predictive_check` returns.

    Attributes
    ----------
    prior, posterior
        Adjacency matrices, as (draw, state, state) in the order of `world.nodes`.
    table
        For each statistic, its `seen` value, and for the prior and the posterior the `median`,
        the `low` and `high` ends of the central 95%, and `above`: the share of graphs with a
        higher value than the seen one, with ties counted as half.
    """

    def __init__(self, world: World, prior: NDArray[Any], posterior: NDArray[Any]) -> None:
        self._world, self.prior, self.posterior = world, prior, posterior

    def graph(self, kind: str = "posterior", draw: int = 0) -> nx.Graph:
        """One graph from the "prior" or the "posterior", on the world's states."""
        if kind not in _KINDS:
            raise InputError(f"kind is 'prior' or 'posterior', not {kind!r}.")
        matrices, nodes = getattr(self, kind), self._world.nodes
        matrix = matrices[require_count("draw", draw, 0, len(matrices) - 1)]
        graph = nx.Graph()
        graph.add_nodes_from(nodes)
        graph.add_edges_from((nodes[a], nodes[b]) for a, b in np.argwhere(np.triu(matrix)))
        return graph

    @cached_property
    def table(self) -> pd.DataFrame:
        columns = {"seen": self._seen}
        for kind, values in self._generated.items():
            for name, share in _QUANTILES.items():  # of counts too, so none is interpolated
                columns[f"{kind}_{name}"] = values.quantile(share, interpolation="nearest")
            columns[f"{kind}_above"] = (np.sign((values - self._seen).round(9)).mean() + 1) / 2
        return pd.DataFrame(columns).rename_axis("statistic")

    def plot(self, figure: Figure | None = None) -> Figure:
        """A histogram of each statistic under the prior and the posterior, with the seen value."""
        return doors.plot_statistics(self._seen, self._generated, figure)

    def __repr__(self) -> str:
        return f"{self._verdict}\n\n{self._shown.to_string()}"

    def _repr_html_(self) -> str:
        return in_notebook(self._verdict, self._shown.to_html())

    @cached_property
    def _seen(self) -> pd.Series:
        matrix = nx.to_numpy_array(self._world.graph, dtype=np.dtype(bool), weight=None)
        return pd.Series(_statistics(matrix), STATISTICS)

    @cached_property
    def _generated(self) -> dict[str, pd.DataFrame]:
        rows = {kind: list(map(_statistics, getattr(self, kind))) for kind in _KINDS}
        return {kind: pd.DataFrame(rows[kind], columns=STATISTICS, dtype=float) for kind in _KINDS}

    @property
    def _verdict(self) -> str:
        above = self.table["posterior_above"]
        misses = above.index[(above < _QUANTILES["low"]) | (above > _QUANTILES["high"])]
        where = f"the central 95% of {len(self.posterior):,} graphs from the posterior"
        if misses.empty:
            return f"The seen graph is within {where}, on every statistic."
        return f"The seen graph is outside {where} on: {', '.join(misses)}."

    @property
    def _shown(self) -> pd.DataFrame:
        text = self.table.map(lambda x: f"{x:,.0f}" if x >= 1000 else f"{x:.3g}")
        columns = {"seen": text["seen"]}
        for kind in (kind for kind in _KINDS if len(getattr(self, kind))):
            low, median, high = (text[f"{kind}_{name}"] for name in _QUANTILES)
            columns[kind] = median + " (" + low + " to " + high + ")"
        columns["share above seen"] = self.table["posterior_above"].map("{:.2f}".format)
        return pd.DataFrame(columns).rename_axis(None)


def predictive_check(
    posterior: Posterior, *, draws: int = 200, seed: int = 0, model: ModelLike | None = None
) -> PredictiveCheck:
    """Generate graphs from the prior and from the posterior, and set them beside the seen graph.

    A graph from the posterior keeps a draw's partition and densities, and has new links, bridges
    and edges. Its clusters are connected as far as `penalty` asks. Hidden pairs are
    left out of every graph. The limit is 500 states.

    Parameters
    ----------
    draws
        The number of graphs of each kind.
    model
        The model file or function, for a loaded posterior whose model is not built in.
    """
    if not isinstance(posterior, Posterior):
        raise InputError("predictive_check takes what infer returns.")
    world, size = posterior.world, posterior.world.num_states
    require_count("To generate graphs, the number of states", size, most=MAX_UNOBSERVED_STATES)
    require_count("draws", draws, most=min(MAX_DRAWS, MAX_CELLS // size**2))
    rng = np.random.default_rng(require_count("seed", seed, 0))
    with jax.enable_x64():
        replay = Replay(posterior, model)
        replay.require_plain_graph()
        available = posterior.samples["cluster"][..., 0].size
        picked = rng.choice(available, draws, replace=draws > available)
        values = {name: values[picked] for name, values in replay.draws.items()}
        after = generate_graphs(world, draw_recipes(replay, values, draws, seed), rng)
        before, fault = after[:0], unnormalised(replay)
        try:
            if not fault:
                recipes, weights = weighted_prior(replay, seed)
                picked = rng.choice(len(weights), draws, p=weights / weights.sum())
                before = generate_graphs(world, recipes.rows(picked), rng)
        except NotImplementedError:
            fault = "one of its priors cannot be drawn from"
    if fault:
        message = f"Left out the graphs from the prior of {replay.name}, since {fault}."
        warnings.warn(message, InputWarning, stacklevel=2)
    return PredictiveCheck(world, before, after)


def _statistics(matrix: NDArray[Any]) -> list[float]:
    """In the order of `STATISTICS`. The path length is the mean over the pairs that have a path."""
    weights, degrees, sparse = matrix.astype(float), matrix.sum(axis=1), csr_array(matrix)
    distances = csgraph.shortest_path(sparse, unweighted=True)
    paths = distances[(distances > 0) & np.isfinite(distances)]
    return [
        degrees.sum() / 2,
        degrees.std(),
        degrees.max(),
        np.sum(weights @ weights * weights) / max(degrees @ (degrees - 1), 1),
        csgraph.connected_components(sparse, directed=False)[0],
        paths.mean() if len(paths) else 0.0,
    ]
