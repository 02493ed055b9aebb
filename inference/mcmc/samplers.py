"""The two ways to advance a chain: all in compiled moves, or through the kernel."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.advance import Walk
from hierarchy_ppl.inference.mcmc.block import NO_STATE, check_conditioned
from hierarchy_ppl.inference.mcmc.conditionals import complete, draw_sites, name_draws
from hierarchy_ppl.inference.mcmc.landmarks import Landmarks, pooled
from hierarchy_ppl.inference.mcmc.threads import stop_flag
from hierarchy_ppl.inference.mcmc.transition import HierarchyState, Transition
from hierarchy_ppl.inference.mcmc.warm_up import warm_up
from hierarchy_ppl.inference.moves.target import (
    DENSITIES,
    UPPER_DENSITIES,
    Array,
    Columns,
    Target,
    columns_for,
)
from hierarchy_ppl.inference.tracing import reading, terms
from hierarchy_ppl.inference.tracing.checks import finish_target
from hierarchy_ppl.inference.tracing.program import Program
from hierarchy_ppl.inference.tracing.structure import ModelStructure
from hierarchy_ppl.inference.undefined import refuse_undefined
from hierarchy_ppl.worlds.world import World

# A record has the draws of the sites. Its other keys start with a slash.
LOG_DENSITY, PARAMETERS = "/log_density", "/parameters"
Record = dict[str, Array]
ChainState = Walk | HierarchyState  # of the compiled sampler, and of the kernel


class Sampler(Protocol):
    """A state is a pytree of arrays, and each method is a pure function of its arguments.

    The *parameters* of a draw are all that is neither the partition nor summed out, as one
    unconstrained vector.
    """

    sweep_cost: float  # relative to a sweep of the built-in model
    can_be_stopped: bool  # in the middle of a call
    # (parameters, 2): a discrete one's least and greatest value, ∞ for a group's label, else NaN
    ranges: Array

    def start(self, seed: int) -> Any: ...

    def warm_up(self, state: Any, seed: int, sweeps: int, progress: float) -> Any: ...

    def draw(self, state: Any, seed: int, count: int, thinning: int) -> tuple[Any, Record]: ...

    def log_densities(self, labels: Array, parameters: Array, seed: int) -> Array:
        """Of the data, one partition and each row of parameters. Its exponential is unbiased."""

    def target_at(self, state: Any) -> Target | None:
        """What the partition follows, given the state's other sites; None if it has more terms."""


def walk_of(state: ChainState) -> Walk:
    return state if isinstance(state, Walk) else state.walk


def with_tuning(state: ChainState, **changes: Any) -> ChainState:
    """A state of either sampler, with these fields of its walk changed."""
    walk = walk_of(state)._replace(**changes)
    return walk if isinstance(state, Walk) else state._replace(walk=walk)


def share_landmarks(states: list[ChainState], *more: Landmarks) -> list[ChainState]:
    """Between rounds, let each chain know the landmarks that the others found."""
    shared = pooled(*(walk_of(state).landmarks for state in states), *more)
    return [with_tuning(state, landmarks=shared) for state in states]


class _Moved(NamedTuple):
    """Which of the `logits` are parameters, and their `ranges`."""

    columns: Array
    ranges: Array
    width: int

    @classmethod
    def of(cls, structure: ModelStructure, columns: Columns, scalar_ranges: Any = np.nan) -> Self:
        ranges, moves = np.full((columns.width, 2), np.nan), np.ones(columns.width, bool)
        ranges[columns.scalars], ranges[columns.edges] = scalar_ranges, (0, 1)
        ranges[columns.upper] = np.inf
        moves[:4] = [slot in structure.free for slot in DENSITIES]
        if "groups" in structure.roles:
            moves[columns.upper_densities] = [slot in structure.free for slot in UPPER_DENSITIES]
        return cls(np.flatnonzero(moves), ranges[moves], columns.width)

    @classmethod
    def in_kernel(cls, structure: ModelStructure, world: World) -> Self:
        hidden, roles = len(world.hidden) * ("graph" in structure.roles), structure.roles
        return cls.of(structure, columns_for(0, hidden, world.num_states * ("groups" in roles)))

    def logits(self, parameters: Array) -> Array:
        logits = np.zeros((len(parameters), self.width))
        logits[:, self.columns] = parameters[:, : len(self.columns)]
        return logits


class CompiledSampler:
    """For a model that is all in the target. Every block would be accepted, so JAX is left out."""

    can_be_stopped = True

    def __init__(self, structure: ModelStructure, target: Target) -> None:
        self._structure, self._target = structure, target
        self._moved = _Moved.of(structure, target.columns, target.formula.ranges)
        self.ranges, self.sweep_cost = self._moved.ranges, advance.sweep_cost(target)

    def start(self, seed: int) -> Walk:
        return advance.start(self._target, seed, min(24 * self._target.num_states, 6_000))

    def warm_up(self, state: Walk, seed: int, sweeps: int, progress: float) -> Walk:
        return warm_up(self._target, state, seed, sweeps, progress)

    def draw(self, state: Walk, seed: int, count: int, thinning: int) -> tuple[Walk, Record]:
        state, drawn, _ = advance.draw(self._target, state, seed, count, thinning)
        refuse_undefined(self._target, state.labels[None], state.logits)
        is_possible = advance.is_possible(self._target, drawn.labels[0], drawn.logits[0])
        if not is_possible and not stop_flag()[0]:
            raise ModelError(NO_STATE)
        sites = draw_sites(self._structure, self._target, seed + 1, drawn.labels, drawn.logits)
        parameters = drawn.logits[:, self._moved.columns]
        if self._target.has_latent_edges:  # there may be many
            parameters = parameters.astype(np.float32)
        return state, sites | {LOG_DENSITY: drawn.log_density, PARAMETERS: parameters}

    def log_densities(self, labels: Array, parameters: Array, seed: int) -> Array:
        return advance.log_densities(self._target, labels[None], self._moved.logits(parameters))

    def target_at(self, state: Walk) -> Target:
        return self._target


class CompiledKernel:
    """The kernel's steps for one program, compiled once for all its worlds and chains."""

    def __init__(self, program: Program, num_warmup: int) -> None:
        structure = program.structure
        transition = Transition(structure, num_warmup, reports_loss=False)

        def start(world: World, key: jax.Array) -> HierarchyState:
            return _storable(transition.start(key, program.bind(world), world, {}))

        def steps(world: World, state: HierarchyState, count: Any) -> tuple[HierarchyState, Any]:
            def step(_: Any, carried: tuple[HierarchyState, Any]) -> tuple[HierarchyState, Any]:
                moved = transition.step(_usable(carried[0]), program.bind(world), world)
                flags = jnp.array([moved.diverging, ~moved.is_possible])
                return _storable(moved), carried[1] | flags

            state, flags = jax.lax.fori_loop(0, count, step, (state, jnp.zeros(2, bool)))
            sites = terms.run(program.bind(world), state.z)
            raw = reading.unconstrain(sites, structure, structure.jax_sites)
            parts = [state.walk.logits[_Moved.in_kernel(structure, world).columns], *raw.values()]
            record = state.z | {
                LOG_DENSITY: -state.potential_energy,
                PARAMETERS: jnp.concatenate([jnp.ravel(part) for part in parts]),
            }
            if (hmc := state.hmc_state) is not None:
                record |= {"/diverging": flags[0], "/acceptance_rate": hmc.accept_prob}
                record |= {"/n_steps": hmc.num_steps, "/step_size": hmc.adapt_state.step_size}
                record["/energy"] = hmc.energy
            return state, (record, flags[1])

        def read(world: World, raw: Any) -> tuple[Target, Any, Any]:
            model, fixed = program.bind(world), reading.fixed_values(structure)
            sites, log_jacobian = reading.constrain(model, structure, fixed, raw)
            own = {name: sites[name]["value"] for name in structure.jax_sites}
            target = reading.read_target(model, structure, world, own)
            return target, own, log_jacobian + reading.log_unscored(sites, structure)

        def correct(world: World, values: Any) -> Any:
            model = program.bind(world)
            target = reading.read_target(model, structure, world, values)
            return reading.log_correction(terms.run(model, values), target, structure)

        self.program = program
        self.start, self.steps = program.compile(start), program.compile(steps)
        self.read, self.correct = program.compile(read), program.compile(correct)


class KernelSampler:
    """For any other model. Each method turns float64 on, because threads do not inherit it."""

    can_be_stopped = False

    def __init__(self, kernel: CompiledKernel, world: World) -> None:
        self._kernel, self._world, structure = kernel, world, kernel.program.structure
        # A callback and NUTS cost about as much as sweeping this many states and pairs.
        self.sweep_cost = 1 + 4_000 / (world.num_states + len(world.pairs))
        self._shapes = kernel.program.raw_shapes(world)
        self._moved = _Moved.in_kernel(structure, world)
        self.ranges = np.vstack([self._moved.ranges, reading.ranges_of(structure, self._shapes)])

    def start(self, seed: int) -> HierarchyState:
        program = self._kernel.program
        with jax.enable_x64(), program.refusing():
            state = jax.device_get(self._kernel.start(self._world, jax.random.key(seed)))
            # This names a parameter that is invalid, which the kernel's callback cannot.
            target = program.target(self._world, state.z)
            check_conditioned(program.structure, target, state.walk.labels)
            return state

    def warm_up(self, state: HierarchyState, seed: int, sweeps: int, progress: float) -> Any:
        with jax.enable_x64(), self._kernel.program.refusing():
            return jax.device_get(self._kernel.steps(self._world, state, sweeps)[0])

    def draw(
        self, state: HierarchyState, seed: int, count: int, thinning: int
    ) -> tuple[HierarchyState, Record]:
        records = []
        with jax.enable_x64():
            for _ in range(count):
                state, (record, is_impossible) = self._kernel.steps(self._world, state, thinning)
                if is_impossible:
                    self._kernel.program.refuse_undefined(self._world, state.z)
                    raise ModelError(NO_STATE)
                records.append(record)
                if stop_flag()[0]:
                    break
            sites = {name: np.stack([record[name] for record in records]) for name in records[0]}
            return jax.device_get(state), sites

    def log_densities(self, labels: Array, parameters: Array, seed: int) -> Array:
        scores = np.full(len(parameters), -np.inf)
        with jax.enable_x64():
            for row, vector in enumerate(parameters):
                with suppress(InputError):  # the model does not take these values
                    scores[row] = self._log_density(labels, vector, seed + row)
        return scores

    def target_at(self, state: HierarchyState) -> Target | None:
        program = self._kernel.program
        if program.structure.needs_correction:
            return None
        with jax.enable_x64():
            return program.target(self._world, state.z)

    def _log_density(self, labels: Array, parameters: Array, seed: int) -> float:
        """A factor on the links or bridges is scored on one draw of them."""
        structure, logits = self._kernel.program.structure, self._moved.logits(parameters[None])
        raw = reading.split_vector(parameters[len(self._moved.columns) :], self._shapes)
        read, own, score = self._kernel.read(self._world, raw)
        target = finish_target(jax.tree.map(np.asarray, read), structure.free)
        logits = advance.with_held(target, logits)
        score = float(score) + advance.log_densities(target, labels[None], logits)[0]
        if structure.needs_correction:
            redrawn = complete(target, seed, labels[None], logits)
            values = name_draws(structure, labels[None], 1 / (1 + np.exp(-logits)), None, redrawn)
            values = {name: rows[0] for name, rows in values.items()}
            score += float(self._kernel.correct(self._world, values | own))
        return float(score)


def _with_keys(convert: Any, state: HierarchyState) -> HierarchyState:
    hmc = state.hmc_state
    if hmc is not None:
        adaptation = hmc.adapt_state._replace(rng_key=convert(hmc.adapt_state.rng_key))
        hmc = hmc._replace(rng_key=convert(hmc.rng_key), adapt_state=adaptation)
    return state._replace(rng_key=convert(state.rng_key), hmc_state=hmc)


# A checkpoint holds plain arrays, which JAX's typed keys are not.
_storable = partial(_with_keys, jax.random.key_data)
_usable = partial(_with_keys, jax.random.wrap_key_data)
