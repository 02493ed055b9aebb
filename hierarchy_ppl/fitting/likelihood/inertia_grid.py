"""The forward algorithm of `inertia.py` at every node of a spline's grid.

The nodes share most of their work: the answers' likelihoods do not depend on alpha or inertia, and
the ideal observer's beliefs depend only on alpha. What is left is one compiled loop.
"""

from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from hierarchy_ppl.choices import Choices, Kept
from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.inertia import INERTIA, LEAST, at_values, tilted
from hierarchy_ppl.fitting.likelihood.rules import Rule, Values, blank_trial

_ENTRIES_AT_ONCE = 1 << 22


def log_likelihoods(rule: Rule, held: Values, choices: Choices, axes: Array) -> Array:
    """Of one person, on the product of `axes`, which holds raw values as (parameters, nodes)."""
    middle = axes[:, axes.shape[1] // 2]

    def along(places: list[int]) -> Any:
        raw = np.tile(middle, (axes.shape[1] ** len(places), 1))
        raw[:, places] = list(product(*axes[places]))
        return jax.device_get(_parts(rule, held, choices, raw))

    of_inertia = [place for place, name in enumerate(rule.free) if name == INERTIA]
    of_alpha = [place for place in range(len(axes)) if np.ptp(along([place])[1])]
    of_answers = [place for place in range(len(axes)) if place not in (*of_inertia, *of_alpha)]
    inertias, kept = along(of_inertia)[2], choices.kept
    priors = np.asarray(_tilted_each(kept, along(of_alpha)[1]))
    members, which, redraws = _blocks(kept, choices.given_count.shape[1], inertias.min() == 1)
    log_chances = along(of_answers)[0].reshape(-1, members.shape[1])
    keeps, table = inertias ** redraws[:, None], []
    for rows in np.array_split(
        log_chances, -(-len(log_chances) * members.shape[0] // _ENTRIES_AT_ONCE)
    ):
        logs = (members @ rows.T).T.reshape(len(rows), len(which), len(kept.counts))
        peaks = logs.max(axis=2, keepdims=True)
        likelihoods = np.exp(np.maximum(logs - peaks, np.log(LEAST)), order="C")
        table.append(_forward(likelihoods, priors, which, keeps) + peaks.sum(axis=1)[..., None])
    shaped = np.concatenate(table).reshape((axes.shape[1],) * len(axes))
    return shaped.transpose(np.argsort([*of_answers, *of_alpha, *of_inertia]))


@partial(jax.jit, static_argnums=0)
def _parts(rule: Rule, held: Values, choices: Choices, raw: Any) -> Any:
    """For each row: the log probability of each answer under each class, alpha and inertia."""

    def at(raw: Any) -> Any:
        sites = rule.run(blank_trial(), raw, held)[1]
        values = {name: site["value"] for name, site in sites.items()}
        chances, alpha = at_values(rule.function, choices, values)
        return jnp.log(jnp.maximum(chances[..., 0], LEAST)), alpha, values[INERTIA]

    return jax.vmap(at)(raw)


_tilted_each = jax.jit(jax.vmap(tilted, (None, 0)))


def _blocks(kept: Kept, num_classes: int, is_fixed: bool) -> tuple[sparse.csr_array, Array, Array]:
    """The answers between two chances to redraw are one block.

    It gives the sums from (trials × classes) to (blocks × hierarchies), and each block's belief
    and number of redraws.
    """
    which, redraws, numbers = kept.events.T
    begins = (redraws > 0) & (not is_fixed)
    begins[0] = True
    blocks, trials = np.cumsum(begins)[numbers > 0] - 1, numbers[numbers > 0] - 1
    size = len(kept.counts)
    rows = blocks[:, None] * size + np.arange(size)
    columns = trials[:, None] * num_classes + kept.classes[trials]
    shape = begins.sum() * size, len(kept.classes) * num_classes
    members = sparse.csr_array((np.ones(rows.size), (rows.ravel(), columns.ravel())), shape)
    return members, which[begins], redraws[begins]


@compiled
def _forward(likelihoods: Array, priors: Array, which: Array, keeps: Array) -> Array:
    """(likelihoods, priors, inertias). The inertias are innermost, which makes vector code."""
    size, width = priors.shape[2], keeps.shape[1]
    table = np.zeros((len(likelihoods), len(priors), width))
    belief, totals = np.empty((size, width)), np.empty(width)
    kept, drawn = np.empty(width), np.empty(width)
    for first in range(len(likelihoods)):
        for second in range(len(priors)):
            for row in range(size):
                for column in range(width):
                    belief[row, column], totals[column] = priors[second, 0, row], 1.0
            for block in range(len(which)):
                for column in range(width):
                    kept[column] = keeps[block, column] / totals[column]
                    drawn[column], totals[column] = 1 - keeps[block, column], 0.0
                for row in range(size):
                    chance = likelihoods[first, block, row]
                    prior = priors[second, which[block], row] + LEAST
                    for column in range(width):
                        joint = chance * (
                            kept[column] * belief[row, column] + drawn[column] * prior
                        )
                        belief[row, column] = joint
                        totals[column] += joint
                for column in range(width):
                    table[first, second, column] += np.log(totals[column])
    return table
