"""The chain of `inertia.py` at many values of the parameters, for one person.

The answers between two chances to redraw are one block, whose likelihoods are summed at once. The
nodes of a spline's grid share most of the rest: the answers' likelihoods do not depend on alpha or
inertia, and the ideal observer's beliefs depend only on alpha.
"""

from collections.abc import Iterator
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
    blocks = _Blocks(kept, choices.given_count.shape[1], inertias)
    table = [
        _forward(likelihoods, priors, blocks.which, blocks.keeps) + log_scales[:, None, None]
        for likelihoods, log_scales in blocks.likelihoods(along(of_answers)[0])
    ]
    shaped = np.concatenate(table).reshape((axes.shape[1],) * len(axes))
    return shaped.transpose(np.argsort([*of_answers, *of_alpha, *of_inertia]))


def at_focus(rule: Rule, choices: Choices, values: Values) -> Array:
    """(3, hierarchies): given all the answers, given none, and the ideal observer's.

    Each is a mean over the `values`, which have the same number of draws of every parameter.
    """
    log_chances, alphas, inertias = jax.device_get(_parts_at(rule, choices, values))
    kept, total = choices.kept, np.zeros((3, len(choices.kept.counts)))
    blocks = _Blocks(kept, choices.given_count.shape[1], inertias)
    focus, now = blocks.of_events[kept.focus[0]], kept.events[kept.focus[0], 0]
    each = (own for likelihoods, _ in blocks.likelihoods(log_chances) for own in likelihoods)
    for likelihoods, alpha, keeps in zip(each, alphas, blocks.keeps.T, strict=True):
        priors = np.asarray(_tilted_each(kept, alpha[None]))[0]
        steps = list(zip(likelihoods, priors[blocks.which], keeps, strict=True))
        belief, unanswered, later = priors[0], priors[0], np.ones(total.shape[1])
        for likelihood, prior, keep in steps[: focus + 1]:
            belief = (keep * belief + (1 - keep) * prior) * likelihood
            belief, unanswered = belief / belief.sum(), keep * unanswered + (1 - keep) * prior
        for likelihood, prior, keep in steps[:focus:-1]:
            later = keep * likelihood * later + (1 - keep) * prior @ (likelihood * later)
            later /= later.max()
        total += [belief * later / (belief @ later), unanswered, priors[now]]
    return total / len(alphas)


@partial(jax.jit, static_argnums=0)
def _parts(rule: Rule, held: Values, choices: Choices, raw: Any) -> Any:
    def values_at(raw: Any) -> Values:
        return {name: site["value"] for name, site in rule.run(blank_trial(), raw, held)[1].items()}

    return _parts_at(rule, choices, jax.vmap(values_at)(raw))


@partial(jax.jit, static_argnums=0)
def _parts_at(rule: Rule, choices: Choices, values: Values) -> Any:
    """For each draw: the log probability of each answer under each class, alpha and inertia."""

    def at(values: Values) -> Any:
        chances, alpha = at_values(rule.function, choices, values)
        chosen = jnp.take_along_axis(chances, choices.kept.answers[:, None, None], axis=-1)
        logs = jnp.log(jnp.maximum(chosen[..., 0], LEAST))
        return (logs * (choices.kept.answers[:, None] >= 0)).ravel(), alpha, values[INERTIA]

    return jax.vmap(at)(values)


_tilted_each = jax.jit(jax.vmap(tilted, (None, 0)))


class _Blocks:
    """`which` is each block's belief, and `keeps` its chance of no redraw, at each inertia."""

    def __init__(self, kept: Kept, num_classes: int, inertias: Array) -> None:
        which, redraws, numbers = kept.events.T
        begins = (redraws > 0) & (inertias.min() < 1)
        begins[0] = True
        self.which, self.keeps = which[begins], inertias ** redraws[begins, None]
        self.of_events, trials = np.cumsum(begins) - 1, numbers[numbers > 0] - 1
        size = len(kept.counts)
        rows = self.of_events[numbers > 0, None] * size + np.arange(size)
        columns = trials[:, None] * num_classes + kept.classes[trials]
        shape = len(self.which) * size, len(kept.classes) * num_classes
        self._sums = sparse.csr_array((np.ones(rows.size), (rows.ravel(), columns.ravel())), shape)

    def likelihoods(self, log_chances: Array) -> Iterator[tuple[Array, Array]]:
        """For a few rows at a time: (rows, blocks, hierarchies), and ln of the scale taken out."""
        step = max(_ENTRIES_AT_ONCE // max(self._sums.shape), 1)
        for first in range(0, len(log_chances), step):
            logs = (self._sums @ log_chances[first : first + step].T).T
            logs = logs.reshape(len(logs), len(self.which), -1)
            peaks = logs.max(axis=2, keepdims=True)
            yield np.exp(np.maximum(logs - peaks, np.log(LEAST)), order="C"), peaks.sum(axis=(1, 2))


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
