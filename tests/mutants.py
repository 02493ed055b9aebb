"""Broken forms of the compiled moves, and a way to run one move alone."""

import inspect
import types

import numba
import numpy as np
import pytest

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.moves.build import build_chain, read_state, set_state
from hierarchy_ppl.inference.moves.chain import Ties


def mutant(module, name, *changes):
    source = inspect.getsource(module)
    for right, wrong in changes:
        assert right in source
        source = source.replace(right, wrong)
    copy = types.ModuleType("mutant")
    exec(source, vars(copy))
    return getattr(copy, name)


@compiled
def _chain_of(target, labels, logits, has_extras):
    return build_chain(target, labels, logits, Ties(labels, 0.0), has_extras)


def alone(target, move, *arguments):
    """A function from rows of labels and of logits to each row after 200 of this move."""

    @numba.njit
    def repeat(chain, labels, logits, arguments):
        np.random.seed(0)
        for row in range(len(labels)):
            set_state(chain, labels[row], logits[row])
            for _ in range(200):
                move(chain, *arguments)
            read_state(chain, labels[row], logits[row])

    def moved(labels, logits):
        labels, logits = labels.astype(np.int32), logits.copy()
        chain = _chain_of(target, labels[0], logits[0], logits.shape[1] > 4 or None)
        repeat(chain, labels, logits, arguments)
        return labels, logits

    return moved


def sweeps(target, walk, schedule, count):
    """The same, for so many sweeps."""

    def moved(labels, logits):
        drawn = advance.run(target, walk, schedule, 0, len(labels), count, starts=(labels, logits))[
            1
        ]
        assert drawn.log_density == pytest.approx(advance.log_densities(target, *drawn[:2]))
        return drawn[:2]

    return moved
