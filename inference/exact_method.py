"""The method `exact`: enumeration, reweighted for plain factors and summed over discrete sites."""

from collections.abc import Callable
from itertools import product
from math import inf, prod

import jax
import numpy as np
from scipy.special import logsumexp, softmax

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.exact import Enumeration, enumerate_posterior, estimated_seconds
from hierarchy_ppl.inference.exact.cost import lists_every_partition
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.mcmc.conditionals import draw_sites
from hierarchy_ppl.inference.moves.scoring import fixed_at
from hierarchy_ppl.inference.moves.target import DENSITIES, Array, Target
from hierarchy_ppl.inference.tracing import reading, terms
from hierarchy_ppl.inference.tracing.program import Program, beyond
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.partitions import distinct_rows
from hierarchy_ppl.worlds.world import World

_MOST_SETTINGS = 256  # of the discrete sites together, each of which is enumerated apart
_PARTITIONS_AT_ONCE = 2_048


def require_exact(structure: ModelStructure) -> None:
    continuous = [name for name in structure.own_sites if name not in structure.ranges]
    is_scored = not structure.needs_correction or structure.is_reweighable
    if continuous or structure.jax_sites or not is_scored or "cluster" not in structure.latents:
        raise beyond(structure, "The method exact", continuous)
    if _num_settings(structure) > _MOST_SETTINGS:
        raise ModelError(
            f"The method exact is limited to {_MOST_SETTINGS} settings of a model's own discrete "
            "sites. The method mcmc can sample this model."
        )


def _num_settings(structure: ModelStructure) -> int:
    return prod(
        (greatest - least + 1) ** prod(structure.latents[name].shape)
        for name, (least, greatest) in structure.ranges.items()
    )


def exact_seconds(structure: ModelStructure, target: Target) -> float:
    """About how long the sum takes; infinite if it could not bound the mass that it leaves out."""
    if not structure.is_compiled or np.isnan(target.formula.ranges).any():
        return inf
    if structure.partition_factors and not lists_every_partition(target):
        return inf
    count = _num_settings(structure)
    return count * estimated_seconds(target) if count <= _MOST_SETTINGS else inf


def run_exact(
    program: Program, world: World, target: Target, shape: tuple[int, int], seed: int
) -> tuple[dict[str, Array], Array, ExactResult]:
    """Independent draws of the sites and their log density, as (chain, draw, ...), and the sums."""
    structure = program.structure
    log_factor = _in_jax(program, world, target) if structure.needs_correction else None
    values = [range(int(least), int(greatest) + 1) for least, greatest in target.formula.ranges]
    settings, parts = [], []
    for setting in map(np.array, product(*values)):
        fixed = fixed_at(target, setting) if len(setting) else target
        if fixed.log_constant > -inf:
            found = enumerate_posterior(fixed, log_factor)
            if found.is_possible:
                settings.append(setting)
                parts.append(found)
    if not parts:
        raise ModelError("The model allows no partition of this world.")

    shares = softmax([part.log_evidence for part in parts])
    rng = np.random.default_rng(derive_seed(seed, 0))
    picks = np.zeros(prod(shape), int)
    if len(parts) > 1:
        picks = rng.choice(len(parts), len(picks), p=shares)
    labels = np.empty((len(picks), target.num_states), np.int32)
    logits = np.column_stack([np.empty((len(picks), 4)), np.array(settings)[picks]])
    for index in np.unique(picks):
        rows = picks == index
        labels[rows], logits[rows, :4] = parts[index].draw(int(rows.sum()), rng)
    sites = draw_sites(structure, target, derive_seed(seed, 1), labels, logits)
    log_density = advance.log_densities(target, labels, logits)
    log_density += 0.0 if log_factor is None else log_factor(labels)
    samples = {name: rows.reshape(*shape, *rows.shape[1:]) for name, rows in sites.items()}
    result = _summarise(structure, parts, shares, shares @ np.array(settings))
    return samples, log_density.reshape(shape), result


def _summarise(
    structure: ModelStructure, parts: list[Enumeration], shares: Array, own_means: Array
) -> ExactResult:
    def mean(name: str) -> Array:
        return np.asarray(shares @ np.array([getattr(part, name) for part in parts]))

    labels, probabilities = parts[0].labels, parts[0].probabilities
    if len(parts) > 1:
        labels = np.concatenate([part.labels for part in parts])
        weights = [share * part.probabilities for share, part in zip(shares, parts, strict=True)]
        first, which = distinct_rows(labels)
        labels, probabilities = labels[first], np.bincount(which, np.concatenate(weights))
    densities = dict(zip(DENSITIES, mean("density_means").tolist(), strict=True))
    shapes = {name: structure.latents[name].shape for name in structure.scalars}
    own = reading.split_vector(own_means, shapes)
    return ExactResult(
        labels=labels,
        probabilities=probabilities,
        log_evidence=float(logsumexp([part.log_evidence for part in parts])),
        left_out=float(mean("left_out")),
        means={name: densities[slot] for slot, name in structure.free.items()}
        | {name: float(value) for name, value in own.items() if not value.shape},
        state_rewards=mean("reward_means") if "mu" in structure.redrawn else None,
        bridge_probabilities=mean("bridge_probabilities")
        if "bridges" in structure.redrawn
        else None,
        is_bounded=all(part.is_bounded for part in parts),
    )


def _in_jax(program: Program, world: World, target: Target) -> Callable[[Array], Array]:
    """The factors that no formula could hold, for many partitions."""
    structure = program.structure

    def score(world: World, labels: Array) -> jax.Array:
        def one(row: Array) -> jax.Array:
            values = reading.fixed_values(structure) | {"cluster": row}
            return reading.log_correction(terms.run(program.bind(world), values), target, structure)

        return jax.vmap(one)(labels)

    compiled = program.compile(score)

    def log_factor(labels: Array) -> Array:
        # Batches of one size compile once.
        padded = np.pad(labels.astype(np.int32), ((0, -len(labels) % _PARTITIONS_AT_ONCE), (0, 0)))
        batches = padded.reshape(-1, _PARTITIONS_AT_ONCE, labels.shape[1])
        return np.concatenate([[], *(compiled(world, batch) for batch in batches)])[: len(labels)]

    return log_factor
