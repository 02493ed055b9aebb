"""The host's side of the kernel: one reversible block of compiled moves, then the redraws."""

from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.distributions.product_draws import relabel
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.advance import Walk
from hierarchy_ppl.inference.mcmc.conditionals import Completion, complete
from hierarchy_ppl.inference.mcmc.warm_up import warm_up
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.tracing.reading import finish_target
from hierarchy_ppl.inference.tracing.structure import ModelStructure

NO_STATE = (
    "Warm-up found no state to which the model gives a positive density. Check its parameters, "
    "and soften any factor or prior that rules partitions out."
)
# Sweeping this many states and pairs adds little to the cost of a call from JAX.
_CHEAP_WORK = 300


class Request(NamedTuple):
    target: Target
    walk: Walk
    seed: Any
    progress: Any  # through warm-up; 1 or more once it is over
    share: Any  # the length of the block, in sweeps
    must_stop: Any  # whether to raise an error for want of a possible state


class Reply(NamedTuple):
    walk: Walk
    redrawn: Completion
    is_possible: Any


def begin(structure: ModelStructure, has_labels: bool, request: Request) -> Reply:
    """A dispersed start. Given labels, and given logits that are not NaN, are kept."""
    given, seed = request.walk, int(request.seed)
    try:
        target = finish_target(request.target, structure)
        check_conditioned(structure, given.labels)
    except InputError:
        if request.must_stop:
            raise
        return _refusal(request)
    walk = advance.start(target, seed, len(given.landmarks.heights))
    if has_labels:
        walk = walk._replace(labels=relabel(given.labels))
    walk = walk._replace(logits=np.where(np.isnan(given.logits), walk.logits, given.logits))
    return _reply(target, walk, seed)


def check_conditioned(structure: ModelStructure, labels: Any) -> None:
    """Relabelling would part a conditioned partition from the `theta` that it indexes."""
    if "cluster" not in structure.latents and not np.array_equal(labels, relabel(labels)):
        raise ModelError("Number a conditioned 'cluster' from 0, in order of first appearance.")


def next_block(structure: ModelStructure, request: Request) -> Reply:
    if request.must_stop:
        raise ModelError(NO_STATE)
    try:
        target = finish_target(request.target, structure)
    except InputError:
        return _refusal(request)
    seed, progress, walk = int(request.seed), float(request.progress), request.walk
    walk = walk._replace(labels=walk.labels.astype(np.int32))
    size = len(walk.labels) + len(target.pairs)
    sweeps = min(1 + _CHEAP_WORK // max(size, 1), int(request.share))
    if "cluster" not in structure.latents:
        walk = advance.move_densities(target, walk, seed)
    elif request.share < 1:
        walk = advance.short_block(target, walk, seed, float(request.share))
    elif progress < 1:
        walk = warm_up(target, walk, seed, sweeps, progress)
    else:
        walk = advance.draw(target, walk, seed, 1, sweeps)[0]
    return _reply(target, walk, seed)


def _reply(target: Target, walk: Walk, seed: int) -> Reply:
    redrawn = complete(target, seed + 1, walk.labels[None], walk.logits[None])
    is_possible = advance.is_possible(target, walk.labels)
    return Reply(walk, Completion(*(values[0] for values in redrawn)), is_possible)


def blank_reply(target: Target, walk: Walk) -> Reply:
    mask, means = np.zeros(len(target.pairs), bool), np.zeros(len(walk.labels))
    return Reply(walk, Completion(mask, mask, means, means), False)


def _refusal(request: Request) -> Reply:
    # An exception here would reach the user as JAX's traceback, so the caller is told instead.
    walk = request.walk._replace(logits=np.nan_to_num(request.walk.logits))
    return blank_reply(request.target, walk)
