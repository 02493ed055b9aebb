"""Broken forms of the compiled moves, and a way to run one move alone."""

import inspect
import types

import numba
import numpy as np

from hierarchy_ppl.inference.moves.build import build_chain, read_state
from hierarchy_ppl.inference.moves.chain import Ties


def mutant(module, name, *changes):
    source = inspect.getsource(module)
    for right, wrong in changes:
        assert right in source
        source = source.replace(right, wrong)
    copy = types.ModuleType("mutant")
    exec(source, vars(copy))
    return getattr(copy, name)


def alone(target, move, *arguments):
    """A function from a seed and a state to the state after 200 of this move."""

    @numba.njit
    def repeat(chain, seed, labels, logits, arguments):
        np.random.seed(seed)
        for _ in range(200):
            move(chain, *arguments)
        read_state(chain, labels, logits)

    def moved(seed, labels, logits):
        labels, logits = labels.copy(), logits.copy()
        chain = build_chain(target, labels, logits, Ties(labels, 0.0))
        repeat(chain, seed, labels, logits, arguments)
        return labels, logits

    return moved
