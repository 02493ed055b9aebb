"""The method `exact`: enumeration, reweighted for plain factors and summed over discrete sites."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import inf, prod
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, softmax, xlogy

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.exact import Enumeration, enumerate_posterior, estimated_seconds
from hierarchy_ppl.inference.exact.cost import lists_every_partition
from hierarchy_ppl.inference.exact.enumeration import LogFactor
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.mcmc.conditionals import draw_sites
from hierarchy_ppl.inference.moves.scoring import fixed_at
from hierarchy_ppl.inference.moves.target import (
    DENSITIES,
    UNDEFINED,
    UPPER_DENSITIES,
    Array,
    Target,
)
from hierarchy_ppl.inference.tracing import reading, terms
from hierarchy_ppl.inference.tracing.program import Program, beyond
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.partitions import Partitions
from hierarchy_ppl.worlds.world import World

_MOST_SETTINGS = 256  # of the discrete sites together, each of which is enumerated apart
_MOST_LATENT_EDGES, _MOST_SECONDS = 15, 600
_PARTITIONS_AT_ONCE = 2_048
_MEANS = ("left_out", "density_means", "reward_means")


def require_exact(structure: ModelStructure) -> None:
    continuous = [name for name in structure.own_sites if name not in structure.ranges]
    is_scored = not structure.needs_correction or structure.is_reweighable
    if continuous or structure.jax_sites or not is_scored or "cluster" not in structure.latents:
        raise beyond(structure, "The method exact", continuous)
    count = prod(
        (greatest - least + 1) ** prod(structure.latents[name].shape)
        for name, (least, greatest) in structure.ranges.items()
    )
    if count > _MOST_SETTINGS:
        raise ModelError(
            f"The method exact is limited to {_MOST_SETTINGS} settings of a model's own discrete "
            "sites. The method mcmc can sample this model."
        )


def exact_seconds(target: Target) -> float:
    """About how long the sum takes; infinite if it could not bound the mass that it leaves out."""
    if target.formula.layout.has_partition_score and not lists_every_partition(target):
        return inf
    count = prod(most - least + 1 for least, most in target.formula.ranges.tolist())
    # A continuous scalar has no range, which makes the count NaN.
    return float(count * _seconds_for_a_setting(target)) if count <= _MOST_SETTINGS else inf


def _seconds_for_a_setting(target: Target) -> float:
    if not target.has_latent_edges:
        return estimated_seconds(target)
    hidden = len(target.pairs) - target.num_edges
    if hidden > _MOST_LATENT_EDGES:
        return inf
    return 2**hidden * estimated_seconds(_completed(target, np.arange(hidden) % 2)[0])


def _completed(target: Target, are_edges: Array) -> tuple[Target, Array]:
    """The target whose seen graph has these latent edges, and the rows of its pairs."""
    rows = np.append(np.arange(target.num_edges), target.num_edges + np.flatnonzero(are_edges))
    degrees = np.bincount(target.pairs[rows].ravel(), minlength=target.num_states)
    return target._replace(
        pairs=target.pairs[rows],
        num_edges=len(rows),
        edge_table=np.pad(target.edge_table, ((0, len(rows) - target.num_edges), (0, 0))),
        log_constant=target.log_constant - xlogy(target.exits, degrees).sum(),
        exits=np.empty(0),
    ), rows


class _Part(NamedTuple):
    """The posterior at one setting of the discrete sites and the latent edges."""

    setting: Array
    partitions: Partitions
    upper: Partitions | None
    log_evidence: float
    is_bounded: bool
    means: dict[str, Any]


class _Settings:
    """Enumerates the posterior at any setting. There may be too many to keep them all."""

    def __init__(self, target: Target, log_factor: LogFactor | None) -> None:
        self._target, self._log_factor = target, log_factor
        self.enumerate = lru_cache(maxsize=_MOST_SETTINGS)(self._enumerate)

    def parts(self) -> Iterator[_Part]:
        target = self._target
        values = [range(int(least), int(most) + 1) for least, most in target.formula.ranges]
        values += [range(2)] * (target.columns.edges.stop - target.columns.edges.start)
        for setting in product(*values):
            found, rows = self.enumerate(setting)
            if found is None or not found.is_possible:
                continue
            means = {name: getattr(found, name) for name in _MEANS}
            means["bridges"] = np.bincount(rows, found.bridge_probabilities, len(target.pairs))
            means["edges"] = setting[target.num_scalars :] or found.edge_probabilities
            partitions = Partitions(found.labels, found.probabilities)
            yield _Part(
                np.array(setting),
                partitions,
                found.upper,
                found.log_evidence,
                found.is_bounded,
                means,
            )

    def _enumerate(self, setting: tuple[int, ...]) -> tuple[Enumeration | None, Array]:
        target, rows = self._target, np.arange(len(self._target.pairs))
        scalars, are_edges = np.split(np.array(setting), [target.num_scalars])
        target = fixed_at(target, scalars) if len(scalars) else target
        if target.has_latent_edges:
            target, rows = _completed(target, are_edges)
        is_allowed = target.log_constant > -inf
        return enumerate_posterior(target, self._log_factor) if is_allowed else None, rows


def run_exact(
    program: Program, world: World, target: Target, shape: tuple[int, int], seed: int
) -> tuple[dict[str, Array], Array, ExactResult]:
    """Independent draws of the sites and their log density, as (chain, draw, ...), and the sums."""
    structure = program.structure
    if structure.latent_structure and _seconds_for_a_setting(target) > _MOST_SECONDS:
        raise InputError(
            f"The method exact would take over {_MOST_SECONDS // 60} minutes to sum over "
            f"{structure.latent_structure[0]!r} on this world. Use --method mcmc."
        )
    log_factor = _in_jax(program, world, target) if structure.needs_correction else None
    settings = _Settings(target, log_factor)
    if not (parts := list(settings.parts())):
        raise ModelError("The model allows no partition of this world.")

    shares = softmax([part.log_evidence for part in parts])
    rng = np.random.default_rng(derive_seed(seed, 0))
    picks = np.zeros(prod(shape), int)
    if len(parts) > 1:
        picks = rng.choice(len(parts), len(picks), p=shares)
    labels = np.empty((len(picks), target.num_states), np.int32)
    logits = np.empty((len(picks), target.columns.width))
    for index in np.unique(picks):
        rows, setting = picks == index, parts[index].setting
        found = settings.enumerate(tuple(setting.tolist()))[0]
        assert found is not None
        labels[rows], drawn = found.draw(int(rows.sum()), rng)
        logits[rows] = np.hstack([drawn[:, :4], np.tile(setting, (len(drawn), 1)), drawn[:, 4:]])
    sites = draw_sites(structure, target, derive_seed(seed, 1), labels, logits)
    log_density = advance.log_densities(target, labels, logits)
    log_density += 0.0 if log_factor is None else log_factor(labels)
    samples = {name: rows.reshape(*shape, *rows.shape[1:]) for name, rows in sites.items()}
    return samples, log_density.reshape(shape), _summarise(structure, parts, shares)


def _summarise(structure: ModelStructure, parts: list[_Part], shares: Array) -> ExactResult:
    def mean(name: str) -> Array:
        return np.asarray(shares @ np.array([part.means[name] for part in parts]))

    def mixed(each: list[Any]) -> Any:
        if len(each) == 1 or each[0] is None:
            return each[0]
        weights = [share * one.weights for share, one in zip(shares, each, strict=True)]
        return Partitions.merged([one.labels for one in each], weights)

    partitions, upper = mixed([x.partitions for x in parts]), mixed([x.upper for x in parts])
    densities = dict(zip(DENSITIES + UPPER_DENSITIES, mean("density_means").tolist(), strict=False))
    shapes = {name: structure.latents[name].shape for name in structure.scalars}
    own = reading.split_vector(shares @ np.array([part.setting for part in parts]), shapes)
    return ExactResult(
        labels=partitions.labels,
        probabilities=partitions.weights,
        log_evidence=float(logsumexp([part.log_evidence for part in parts])),
        left_out=float(mean("left_out")),
        means={name: densities[slot] for slot, name in structure.free.items()}
        | {name: float(value) for name, value in own.items() if not value.shape},
        state_rewards=mean("reward_means") if "mu" in structure.redrawn else None,
        bridge_probabilities=mean("bridges") if "bridges" in structure.redrawn else None,
        is_bounded=all(part.is_bounded for part in parts),
        edge_probabilities=mean("edges") if "edges" in structure.roles else None,
        upper_labels=None if upper is None else upper.labels,
        upper_probabilities=None if upper is None else upper.weights,
    )


def _in_jax(program: Program, world: World, target: Target) -> LogFactor:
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
        scores = np.concatenate([[], *(compiled(world, batch) for batch in batches)])[: len(labels)]
        for row in padded[np.flatnonzero(scores == UNDEFINED)[:1]]:
            program.refuse_undefined(world, reading.fixed_values(structure) | {"cluster": row})
        return scores

    return log_factor
