"""The host's side of the kernel: reversible blocks of compiled moves, and then the redraws.

These functions run inside callbacks, so they report trouble in their replies and never raise.
"""

import logging
from math import ceil
from typing import Any, NamedTuple

import jax
import numpy as np

from hierarchy_ppl.distributions.product_draws import relabel
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.advance import Walk
from hierarchy_ppl.inference.mcmc.conditionals import Completion, complete
from hierarchy_ppl.inference.mcmc.starts import connected
from hierarchy_ppl.inference.mcmc.warm_up import warm_up
from hierarchy_ppl.inference.moves.scoring import scalar_values
from hierarchy_ppl.inference.moves.sweep import Draws
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.tracing.checks import finish_target
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.undefined import UndefinedScoreError, refuse_undefined

NO_STATE = (
    "Warm-up found no state to which the model gives a positive density, or a factor was NaN. "
    "Check its parameters, and soften any factor or prior that rules partitions out."
)
# Sweeping this many states and pairs adds little to the cost of a call from JAX, or of a step.
_CHEAP_WORK, _BATCH_WORK, _LONGEST_BATCH = 300, 30_000, 256
_WARM_UP_STAGES, _WANTED_WARM_UP = 10, 1_000


class Request(NamedTuple):
    target: Target
    walk: Walk
    seed: Any
    step: Any  # how many the chain has made
    share: Any  # the length of a block, in sweeps
    is_lost: Any  # whether to report that warm-up found no possible state


class Reply(NamedTuple):
    """One or more draws, each with a row in `drawn`, `scalars` and `redrawn`."""

    walk: Any  # a Walk, which a batch leaves to the chain's state
    drawn: Draws
    scalars: Any  # as the model sees them
    redrawn: Completion
    count: Any  # of the rows that are in use
    is_possible: Any
    log_density_before: Any  # known only if a block can be rejected


def batch_length(structure: ModelStructure, target: Target) -> int:
    """When every block is accepted and nothing moves between them, one call makes many draws."""
    size = target.num_states + len(target.pairs)
    return min(max(_BATCH_WORK // size, 1), _LONGEST_BATCH) if structure.is_compiled else 1


def begin(structure: ModelStructure, has_labels: bool, request: Request) -> Reply:
    """A dispersed start. It keeps given logits that are not NaN, and given clusters' pieces."""
    given, seed = request.walk, int(request.seed)
    try:
        target = finish_target(request.target, structure.free)
        check_conditioned(structure, target, given.labels)
    except InputError:
        return blank_reply(structure, request)
    walk = advance.start(target, seed, len(given.landmarks.heights))
    if has_labels:
        is_cut = target.forbids_pieces and "cluster" in structure.latents
        labels = relabel(given.labels)
        labels = connected(target, labels) if is_cut else labels
        walk = walk._replace(labels=labels)
    walk = walk._replace(logits=np.where(np.isnan(given.logits), walk.logits, given.logits))
    return _reply(structure, target, walk, advance.as_draw(target, walk), seed)


def check_conditioned(structure: ModelStructure, target: Target, labels: Any) -> None:
    if "cluster" in structure.latents:
        return
    # Relabelling would part a conditioned partition from the `theta` that it indexes.
    if not np.array_equal(labels, own := relabel(labels)):
        raise ModelError("Number a conditioned 'cluster' from 0, in order of first appearance.")
    is_seen_whole = target.forbids_pieces and not target.has_latent_edges
    if is_seen_whole and not np.array_equal(own, connected(target, own)):
        raise ModelError(
            "The conditioned 'cluster' has a cluster in pieces, which the model rules out. Give "
            "each piece its own label, or set a finite penalty."
        )


def next_blocks(structure: ModelStructure, num_warmup: int, request: Request) -> Reply:
    if request.is_lost:
        logging.getLogger("hierarchy_ppl").error("%s Draws without one are `diverging`.", NO_STATE)
    try:
        target = finish_target(request.target, structure.free)
    except InputError:
        return blank_reply(structure, request)
    seed, step, length = int(request.seed), int(request.step), batch_length(structure, target)
    walk = request.walk._replace(labels=request.walk.labels.astype(np.int32))
    before = advance.as_draw(target, walk).log_density[0] if structure.needs_correction else np.nan
    sweeps = min(1 + _CHEAP_WORK // (target.num_states + len(target.pairs)), int(request.share))
    count, drawn = 1, None
    if "cluster" not in structure.latents:
        walk = advance.move_parameters(target, walk, seed)
    elif request.share < 1:
        walk = advance.short_block(target, walk, seed, float(request.share))
    elif step < num_warmup:
        count = min(length, num_warmup - step, max(num_warmup // _WARM_UP_STAGES, 1))
        if length > 1:
            sweeps = min(sweeps, max(ceil(_WANTED_WARM_UP / num_warmup), 2))
        walk = warm_up(target, walk, seed, count * sweeps, step / num_warmup)
    else:
        count, sweeps = length, min(sweeps, 2) if length > 1 else sweeps
        walk, drawn, _ = advance.draw(target, walk, seed, count, sweeps)
    reply = _reply(structure, target, walk, drawn or advance.as_draw(target, walk), seed)
    return reply._replace(count=count, log_density_before=before)


def _reply(structure: ModelStructure, target: Target, walk: Walk, drawn: Draws, seed: int) -> Reply:
    """A single draw fills every row, as warm-up has no others."""
    length = batch_length(structure, target)
    redrawn = complete(target, seed + 1, drawn.labels, drawn.logits)
    rows = drawn, scalar_values(target, drawn.logits[:, target.columns.scalars]), redrawn
    if len(drawn.labels) < length:
        rows = jax.tree.map(lambda row: np.repeat(row, length, axis=0), rows)
    try:
        refuse_undefined(target, walk.labels[None], walk.logits)
    except UndefinedScoreError:
        return Reply(walk, *rows, 1, False, np.nan)
    return Reply(walk, *rows, 1, advance.is_possible(target, walk.labels, walk.logits), np.nan)


def blank_reply(structure: ModelStructure, request: Request) -> Reply:
    """The shapes of any reply, and the answer to a request whose parameters are invalid."""
    target, walk = request.target, request.walk
    if isinstance(walk.logits, np.ndarray):
        walk = walk._replace(logits=np.nan_to_num(walk.logits))
    length, size = batch_length(structure, target), target.num_states
    masks, means = np.zeros((length, len(target.pairs)), bool), np.zeros((length, size))
    logits = np.zeros((length, len(walk.logits)))
    drawn = Draws(np.zeros((length, size), np.int32), logits, np.full(length, -np.inf))
    scalars = np.zeros((length, int(target.formula.layout.num_values)))
    graph = masks[:, : len(target.pairs) * target.has_latent_edges]
    upper = drawn.labels[:, : size * target.is_nested], logits[:, : 2 * target.is_nested]
    redrawn = Completion(masks, masks, means, means, graph, *upper)
    return Reply(walk, drawn, scalars, redrawn, length, False, np.nan)
