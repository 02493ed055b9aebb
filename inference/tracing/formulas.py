"""Write a model's rewards, cluster factors, plain factors and scalars as one `Formula`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierarchy_ppl.distributions.rewards import reward_score
from hierarchy_ppl.inference.moves.formula import REWARD_COLUMNS, WRITTEN, Formula, Layout
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.tracing.primitives import translate
from hierarchy_ppl.inference.tracing.recorder import (
    CLUSTER,
    PARTITION,
    SCALARS,
    Recorder,
    Registers,
)


class LogWeights(NamedTuple):
    """What a formula works out. A part that a model does not have is None."""

    fields: Mapping[str, Any] = {}  # of a `Target`; those that depend on the scalars are written
    values: Any = None
    scalars: Any = None
    partition: Any = None
    cluster: Any = None


# From the unconstrained scalars, the labels, and one cluster's size, state sums and edge sums.
Scorer = Callable[[Any, Any, Any, Any, Any], LogWeights]


def make_formula(
    score: Scorer, ranges: Array, num_labels: int, state_columns: int, edge_columns: int
) -> Formula:
    """Its registers are traced if `score` reads traced values. It may raise `NoFormulaError`."""
    recorder = Recorder()
    inputs = (
        recorder.allocate((2,), SCALARS),
        recorder.allocate((), CLUSTER),
        recorder.allocate((REWARD_COLUMNS,), CLUSTER),
        recorder.allocate((state_columns,), CLUSTER),
        recorder.allocate((edge_columns,), CLUSTER),
        recorder.allocate((len(ranges),), SCALARS),
        recorder.allocate((num_labels,), PARTITION),
    )
    like = [jax.ShapeDtypeStruct(each.at.shape, jnp.float64) for each in inputs[:-1]]

    def with_rewards(theta: Any, size: Any, rewards: Any, *rest: Any) -> tuple[Any, LogWeights]:
        state_sums, edge_sums, scalars, labels = rest
        of_rewards = reward_score(size, rewards, (), theta_mean=theta[0], theta_variance=theta[1])
        return of_rewards, score(scalars, labels, size, state_sums, edge_sums)

    with jax.enable_x64():
        like.append(jax.ShapeDtypeStruct((num_labels,), jnp.int32))
        of_rewards, scores = translate(recorder, with_rewards, inputs, like)
    writes = [
        _writes(WRITTEN.index(name), value)
        for name, value in scores.fields.items()
        if isinstance(value, Registers)
    ]
    values, *totals = (
        recorder.in_order(0.0 if result is None else result)
        for result in (scores.values, scores.scalars, scores.partition, scores.cluster)
    )
    parts = [recorder.steps(SCALARS), np.concatenate([np.empty((0, 5), int), *writes])]
    parts += [recorder.steps(PARTITION), recorder.steps(CLUSTER)]
    ends = np.cumsum([len(part) for part in parts]).tolist()
    scalars_at = 1 + 2 + REWARD_COLUMNS + state_columns + edge_columns
    layout = Layout(
        scalars_end=ends[0],
        writes_end=ends[1],
        partition_end=ends[2],
        rewards_end=ends[2] + 1 + int(np.flatnonzero(parts[3][:, 1] == of_rewards.at)[0]),
        scalars_at=scalars_at,
        labels_at=scalars_at + len(ranges),
        values_at=int(values.at.flat[0]),
        num_values=0 if scores.values is None else values.at.size,
        scalars_score=int(totals[0].at),
        partition_score=int(totals[1].at),
        reward_score=int(of_rewards.at),
        cluster_score=int(totals[2].at),
        has_partition_score=scores.partition is not None,
        has_cluster_score=scores.cluster is not None,
    )
    return Formula(np.concatenate(parts).astype(np.uint32), recorder.registers(), ranges, layout)


def _writes(field: int, value: Registers) -> Array:
    table = value.at.reshape(max(value.at.shape[:1], default=1), -1) if value.at.size else value.at
    row, column = np.indices(table.shape)
    return np.stack(np.broadcast_arrays(field, table, row, column, 0), axis=-1).reshape(-1, 5)
