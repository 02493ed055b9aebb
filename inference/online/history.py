"""The record of a filter's trials, and the tables that are made from it."""

from collections.abc import Sequence
from math import log, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.online.draws import Recapture
from hierarchy_ppl.inference.online.particles import Update
from hierarchy_ppl.posterior.partitions import blocks
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World

MAX_COMPARED_TRIALS = 10_000
ALL_PAIRS_UP_TO = 100
_NO_STATE = -1
_MEASURES = [
    *Update._fields[:4],
    *Recapture._fields,
    "effective_size",
    "boundary_before",
    "boundary_after",
    "num_clusters",
]


class Observation(NamedTuple):
    kind: str  # "start", "task", "reward", "pair", "step" or "forgetting"
    first: int = _NO_STATE  # positions of states
    second: int = _NO_STATE
    # The reward, 1 for an edge or for a walk's first step and else 0, or the share that is kept.
    value: float = nan


def _apart(labels: Array, shares: Array, pairs: Array) -> Array:
    """P(different clusters) for each row of `shares` and each pair."""
    total = np.zeros((len(shares), len(pairs)))
    for rows in blocks(len(labels), len(pairs)):
        first, second = (labels[rows].take(end, axis=1) for end in pairs.T)
        total += shares[:, rows] @ (first != second).astype(float)
    return total.clip(0.0, 1.0)


def _entropies(measured: pd.DataFrame) -> Array:
    """Each trial's entropy: the log evidence less the mean log joint density.

    The log evidence is known on trials where enough partitions were drawn twice. On any other, it
    is that of the nearest earlier such trial, or else later, plus the gains in between.
    """
    gains = np.nan_to_num(measured["gain"].to_numpy())
    starts = measured["log_evidence"] - gains
    known = starts.where(measured["is_reliable"] > 0).ffill().bfill().fillna(starts.median())
    return (known + gains - measured["mean_log_joint"]).to_numpy().clip(min=0.0)


class History:
    """Trial 0 is the starting world."""

    def __init__(self, world: World) -> None:
        self.seen: list[Observation] = []
        # Blocks with a row for each trial, and a column for each of `_MEASURES` or watched pair.
        self._measures: list[Array] = []
        self._apart: list[Array] = []  # P(different clusters)
        self._log_weights: list[Array] = []  # of particles that are never resampled
        self._world = world
        # If a caller makes this a list, it gets the labels and weights after each further trial.
        self.beliefs: list[tuple[Array, Array]] | None = None
        self._latest: tuple[Array, Array]
        self._watched = np.array(world.pairs)
        if world.num_states <= ALL_PAIRS_UP_TO:
            self._watched = np.column_stack(np.triu_indices(world.num_states, k=1))

    def add(
        self,
        seen: Sequence[Observation],
        update: Update,
        labels: Array,
        shares: Array,
        log_weights: Array | None = None,
    ) -> None:
        """`shares` has a row for each of these trials: the weights of `labels` after it."""
        ends = np.array([each[1:3] for each in seen])
        own, apart = _apart(labels, shares, ends), _apart(labels, shares, self._watched)
        first = _apart(*self._latest, ends[:1])[0] if self.seen else [nan]
        boundaries = np.array([np.append(first, own.diagonal(1)), own.diagonal()])
        boundaries[:, ends[:, 1] == _NO_STATE] = nan
        counts = shares @ (labels.max(axis=1) + 1)
        values = *update[:4], *update.level, update.effective_size, *boundaries, counts
        block = np.empty((len(seen), len(_MEASURES)))
        for column, value in zip(block.T, values, strict=True):
            column[:] = value
        self.seen += seen
        self._measures.append(block)
        self._apart.append(apart)
        self._log_weights += [] if log_weights is None else [log_weights]
        self._latest = labels, shares[-1:]
        if self.beliefs is not None:
            self.beliefs += [(labels, row) for row in shares]

    def _measured(self) -> pd.DataFrame:
        """With the `gain` of the log evidence since the start."""
        found = pd.DataFrame(np.concatenate(self._measures), columns=_MEASURES)
        return found.assign(gain=np.cumsum(found["log_ratio"].to_numpy()))

    @property
    def log_evidences(self) -> Array:
        found = self._measured()
        start = found.iloc[0]
        level = start["log_evidence"] + start["log_ratio"] if start["is_reliable"] else nan
        return level + found["gain"].to_numpy()

    def table(self) -> pd.DataFrame:
        seen, updates = self.seen, self._measured()

        def states(positions: list[int]) -> pd.Series:
            labels = [None if at == _NO_STATE else self._world.nodes[at] for at in positions]
            return pd.Series(labels, dtype=object)

        columns = {
            "kind": [observation.kind for observation in seen],
            "first": states([observation.first for observation in seen]),
            "second": states([observation.second for observation in seen]),
            "value": [observation.value for observation in seen],
            "entropy": _entropies(updates) / log(2),
            "kl_update": updates["divergence"] / log(2),
            "surprise": 0.0 - updates["log_prediction"] / log(2),
            **updates[["boundary_before", "boundary_after", "num_clusters"]],
            "log_evidence": self.log_evidences,
            "log_evidence_gain": updates["gain"],
            "effective_particles": updates["effective_size"],
        }
        table = pd.DataFrame(columns).rename_axis("trial")
        table.attrs = {
            "start_entropy": float(table["entropy"].iloc[0]),
            "entropy_is_lower_bound": not updates["is_reliable"].any(),
        }
        return table.iloc[1:]

    def boundaries(self, edges: tuple[Pair, ...]) -> pd.DataFrame:
        ends = [[self._world.index(state) for state in edge] for edge in edges]
        positions = np.array(ends, np.int64).reshape(-1, 2)
        places = {frozenset(pair): place for place, pair in enumerate(self._watched.tolist())}
        columns = [places[frozenset(pair)] for pair in ends]
        states = pd.Index(list(self._world.nodes), object, tupleize_cols=False)
        header = pd.MultiIndex([states, states], list(positions.T), names=["source", "target"])
        values = np.concatenate([block[:, columns] for block in self._apart])
        return pd.DataFrame(values[1:], self._index, header)

    def dissimilarity(self, logarithms: bool) -> pd.DataFrame:
        if not (trials := len(self._index)):
            raise InputError("The filter has had no trial yet, so there is nothing to compare.")
        require_count("For a matrix, the number of trials", trials, 1, MAX_COMPARED_TRIALS)
        if self._log_weights:
            vectors: Any = np.array(self._log_weights[1:])
            distances = pdist(vectors if logarithms else np.exp(vectors), "cosine")
        else:
            distances = pdist(np.concatenate(self._apart[1:])) / max(len(self._watched), 1) ** 0.5
        return pd.DataFrame(squareform(distances), self._index, self._index)

    @property
    def _index(self) -> pd.Index:
        return pd.RangeIndex(1, len(self.seen), name="trial")
