"""The record of a filter's trials, and the tables that are made from it."""

from collections.abc import Sequence
from itertools import repeat
from math import log, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.online.particles import Update
from hierarchy_ppl.posterior.partitions import blocks
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World

MAX_COMPARED_TRIALS = 10_000
ALL_PAIRS_UP_TO = 100
_NO_STATE = -1


class Observation(NamedTuple):
    kind: str  # "start", "task", "reward", "pair", "step" or "forgetting"
    first: int = _NO_STATE  # positions of states
    second: int = _NO_STATE
    # The reward, 1 for an edge or for a walk's first step and else 0, or the share that is kept.
    value: float = nan


class Step(NamedTuple):
    observation: Observation
    update: Update
    boundary_before: float
    boundary_after: float
    num_clusters: float
    apart: Array  # P(different clusters) for each watched pair
    log_weights: Array | None  # of particles that are never resampled


def _apart(labels: Array, shares: Array, pairs: Array) -> Array:
    """P(different clusters) for each row of `shares` and each pair."""
    total = np.zeros((len(shares), len(pairs)))
    for rows in blocks(len(labels), len(pairs)):
        first, second = (labels[rows].take(end, axis=1) for end in pairs.T)
        total += shares[:, rows] @ (first != second).astype(float)
    return total.clip(0.0, 1.0)


class History:
    """Trial 0 is the starting world."""

    def __init__(self, world: World) -> None:
        self.trials: list[Step] = []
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
        updates: Sequence[Update],
        labels: Array,
        shares: Array,
        log_weights: Array | None = None,
    ) -> None:
        """`shares` has a row for each of these trials: the weights of `labels` after it."""
        ends = np.array([(each.first, each.second) for each in seen])
        own = _apart(labels, shares, ends)
        first = _apart(*self._latest, ends[:1])[0] if self.trials else [nan]
        boundaries = np.array([np.append(first, own.diagonal(1)), own.diagonal()])
        boundaries[:, ends[:, 1] == _NO_STATE] = nan
        counts, apart = shares @ (labels.max(axis=1) + 1), _apart(labels, shares, self._watched)
        before, after = boundaries.tolist()
        self.trials += map(Step, seen, updates, before, after, counts, apart, repeat(log_weights))
        self._latest = labels, shares[-1:]
        if self.beliefs is not None:
            self.beliefs += [(labels, row) for row in shares]

    @property
    def start_log_evidence(self) -> float:
        start = self.trials[0].update
        return start.level.log_evidence + start.log_ratio if start.level.is_reliable else nan

    @property
    def log_evidence_gains(self) -> Array:
        return np.cumsum([trial.update.log_ratio for trial in self.trials])

    def table(self) -> pd.DataFrame:
        seen = [trial.observation for trial in self.trials]
        updates = pd.DataFrame([trial.update for trial in self.trials])
        entropies, is_lower_bound = self._entropies()

        def states(positions: list[int]) -> pd.Series:
            labels = [None if at == _NO_STATE else self._world.nodes[at] for at in positions]
            return pd.Series(labels, dtype=object)

        columns = {
            "kind": [observation.kind for observation in seen],
            "first": states([observation.first for observation in seen]),
            "second": states([observation.second for observation in seen]),
            "value": [observation.value for observation in seen],
            "entropy": entropies / log(2),
            "kl_update": updates["divergence"] / log(2),
            "surprise": 0.0 - updates["log_prediction"] / log(2),
            **{
                name: [getattr(trial, name) for trial in self.trials]
                for name in ("boundary_before", "boundary_after", "num_clusters")
            },
            "log_evidence": self.start_log_evidence + self.log_evidence_gains,
            "log_evidence_gain": self.log_evidence_gains,
            "effective_particles": updates["effective_size"].astype(float),
        }
        table = pd.DataFrame(columns).rename_axis("trial")
        table.attrs = {
            "start_entropy": float(table["entropy"].iloc[0]),
            "entropy_is_lower_bound": is_lower_bound,
        }
        return table.iloc[1:]

    def _entropies(self) -> tuple[Array, bool]:
        """Each trial's entropy, log evidence − mean log joint density, and whether all are too low.

        The log evidence is known on trials where enough partitions were drawn twice. On any other,
        it is that of the nearest earlier such trial, or else later, plus the gains in between.
        """
        gains = np.nan_to_num(self.log_evidence_gains)
        levels = pd.DataFrame([trial.update.level for trial in self.trials])
        starts = levels["log_evidence"] - gains
        known = starts.where(levels["is_reliable"]).ffill().bfill().fillna(starts.median())
        means = np.array([trial.update.mean_log_joint for trial in self.trials])
        return (known.to_numpy() + gains - means).clip(min=0.0), not levels["is_reliable"].any()

    def boundaries(self, edges: tuple[Pair, ...]) -> pd.DataFrame:
        ends = [[self._world.index(state) for state in edge] for edge in edges]
        positions = np.array(ends, np.int64).reshape(-1, 2)
        places = {frozenset(pair): place for place, pair in enumerate(self._watched.tolist())}
        columns = [places[frozenset(pair)] for pair in ends]
        states = pd.Index(list(self._world.nodes), object, tupleize_cols=False)
        header = pd.MultiIndex([states, states], list(positions.T), names=["source", "target"])
        values = np.array([trial.apart[columns] for trial in self.trials])
        return pd.DataFrame(values[1:], self._index, header)

    def dissimilarity(self, logarithms: bool) -> pd.DataFrame:
        trials = self.trials[1:]
        if not trials:
            raise InputError("The filter has had no trial yet, so there is nothing to compare.")
        require_count("For a matrix, the number of trials", len(trials), 1, MAX_COMPARED_TRIALS)
        if trials[0].log_weights is None:
            distances = pdist([trial.apart for trial in trials]) / max(len(self._watched), 1) ** 0.5
        else:
            vectors: Any = np.array([trial.log_weights for trial in trials])
            distances = pdist(vectors if logarithms else np.exp(vectors), "cosine")
        return pd.DataFrame(squareform(distances), self._index, self._index)

    @property
    def _index(self) -> pd.Index:
        return pd.RangeIndex(1, len(self.trials), name="trial")
