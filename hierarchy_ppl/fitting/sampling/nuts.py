"""NumPyro's NUTS trees, compiled once for each shape of data and run in short stretches.

Warm-up finds a frame in which the posterior is nearly a standard normal. A step follows that
normal's dynamics exactly, by a rotation, and is kicked only by the rest (split Hamiltonian Monte
Carlo). So a draw needs a few gradients, however many people there are.

Both a small and a large alpha plan flat, so a posterior may have modes that NUTS cannot cross.
A chain is therefore also offered Metropolis jumps of the group's values, by the gap between two
chains' places at the end of warm-up.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from joblib import cpu_count
from numpyro.infer.hmc_util import IntegratorState, build_tree

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.compiling import jitted
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates, potential
from hierarchy_ppl.fitting.likelihood.population import FitLayout, Population
from hierarchy_ppl.fitting.likelihood.surfaces import Spline

_STRETCH = 50
_USUAL_ACCEPTANCE, _CAREFUL_ACCEPTANCE = 0.85, 0.95
_MOST_DENSE = 30  # group values whose correlations a few hundred draws can show
_RARELY = 5  # iterations between jumps, where a gradient is a sum over trials
# A tree stops between half a turn and a whole one, which 3 steps of this length reach. With steps
# a little shorter, 3 are too few and 7 too many, so that it would go round and round.
_LONGEST_STEP, _ROUND_AND_ROUND = 1.2, (0.75, 1.1)


class Trace(NamedTuple):
    """Arrays whose first axes are (chain, draw)."""

    positions: Any
    diverging: Any
    steps: Any
    step_sizes: Any


class _Frame(NamedTuple):
    """Positions are `centre` + `scales` × the standard ones, the first of which `mixing` mixes."""

    centre: Any
    scales: Any
    mixing: Any

    def placed(self, standard: Any) -> Any:
        size = len(self.mixing)
        mixed = jnp.concatenate([self.mixing @ standard[:size], standard[size:]])
        return self.centre + self.scales * mixed

    def unscaled(self, gaps: Array) -> Array:
        size, standard = len(self.mixing), gaps / self.scales
        standard[..., :size] = standard[..., :size] @ np.linalg.inv(self.mixing).T
        return standard

    def fitted_to(self, positions: Array) -> "_Frame":
        """Changed only in what these (chain, draw, place) show clearly to be wrong."""
        standard, size = self.unscaled(positions - self.centre), len(self.mixing)
        # Within chains, since they may be in different modes.
        gaps = (standard - standard.mean(axis=1, keepdims=True)).reshape(-1, len(self.centre))

        def clear(estimates: Array, variance: float) -> Array:
            noise = 4 * variance / len(gaps)
            return estimates * (1 - noise / np.maximum(estimates**2, noise))

        values, vectors = np.linalg.eigh(gaps[:, :size].T @ gaps[:, :size] / len(gaps))
        values, vectors = np.linalg.eigh(
            clear(vectors * np.log(np.maximum(values, 1e-4)) @ vectors.T, 3.0)
        )
        logs = clear(np.log(np.maximum(np.mean(gaps**2, axis=0), 1e-4)), 4.0)
        logs[:size] = 0.0
        widths = gaps.std(axis=0) + 1e-300
        shift = widths * clear(standard.mean(axis=(0, 1)) / widths, 1.0)
        shift[:size] = self.mixing @ shift[:size]
        mixing = self.mixing @ (vectors * np.exp(values / 2) @ vectors.T)
        return _Frame(self.centre + self.scales * shift, self.scales * np.exp(logs / 2), mixing)


class Chains:
    """Chains that can be extended. Each has its own generator, so threads change no draw."""

    def __init__(
        self,
        layout: FitLayout,
        population: Population,
        coordinates: Coordinates,
        starts: Array,
        warmup: int,
        rng: np.random.Generator,
    ) -> None:
        self._advance = partial(_advance, layout, population, coordinates)
        self._acceptance = _USUAL_ACCEPTANCE
        self._places, self._generators = starts, rng.spawn(len(starts))
        people, varying = len(population.people.cells), len(layout.varying)
        self._group = group = starts.shape[1] - people * varying
        centre, scales = starts.mean(axis=0), np.ones(starts.shape[1])
        if group:  # The coordinates scale all but the spreads, which N people fix to about 1 / √N.
            centre[group:], scales[group - varying : group] = 0.0, 0.7 * people**-0.5
        self._frame = _Frame(centre, scales, np.eye(group * (group <= _MOST_DENSE)))
        self._step_size, self._jumps = 0.5, np.zeros((1, len(centre)))
        self._every = 1 if isinstance(population.surface, Spline) else _RARELY
        self._warmup, self._warming, self._kept = warmup, list[Trace](), list[Trace]()

    def run(self, draws: int, tick: Callable[[int], object]) -> Trace:
        """Continue until each chain has `draws` after its warm-up. `tick` counts iterations."""
        with ThreadPoolExecutor(min(len(self._places), cpu_count())) as pool:
            while (left := self._warmup - len(self._warming) * _STRETCH) > 0:
                self._warming.append(self._stretch(pool, min(left, _STRETCH), tick, adapts=True))
                self._adapt(is_last=left <= _STRETCH, has_room=left >= 2 * _STRETCH)
            while len(self._kept) * _STRETCH < draws:
                self._kept.append(self._stretch(pool, _STRETCH, tick, adapts=False))
        return Trace(*(np.hstack(parts)[:, :draws] for parts in zip(*self._kept, strict=True)))

    def shorten_steps(self) -> None:
        """The draws so far become warm-up, which goes on for long enough to tune them."""
        self._warming, self._kept = self._warming + self._kept, []
        self._warmup, self._acceptance = (len(self._warming) + 2) * _STRETCH, _CAREFUL_ACCEPTANCE

    def _stretch(
        self, pool: ThreadPoolExecutor, length: int, tick: Callable[[int], object], *, adapts: bool
    ) -> Trace:
        frame, every = self._frame, _STRETCH if adapts else self._every
        jumps, gains = frame.unscaled(self._jumps), adapts * 8 / (8 + np.arange(_STRETCH))

        def advance(place: Array, rng: np.random.Generator) -> Trace:
            offers = _Offers(
                rng.choice(jumps, _STRETCH),
                np.arange(_STRETCH) % every == 0,
                rng.exponential(size=_STRETCH),
                rng.normal(size=(_STRETCH, len(place))),
                rng.integers(1 << 32, size=(_STRETCH, 2), dtype=np.uint32),
                gains,
            )
            # A first jump of no length is always taken, which fills in the energy.
            offers.jumps[0] = 0.0
            start = frame.unscaled(place - frame.centre), np.float64(self._step_size)
            with jax.enable_x64():  # The setting belongs to the thread.
                return jax.device_get(
                    self._advance(self._acceptance, frame, offers, length, *start)
                )

        # The first stretch may compile, which one thread should do for all.
        run = pool.map if self._warming or self._kept else map
        traces = zip(*run(advance, self._places, self._generators), strict=True)
        trace = Trace(*(np.stack(parts)[:, :length] for parts in traces))
        self._places = trace.positions[:, -1]
        tick(length * len(self._places))
        return trace

    def _adapt(self, *, is_last: bool, has_room: bool) -> None:
        sizes = self._warming[-1].step_sizes
        self._step_size = float(np.exp(np.log(sizes[:, sizes.shape[1] // 2 :]).mean()))
        positions = np.hstack([trace.positions for trace in self._warming])
        if has_room:  # for the step size to follow
            self._frame = self._frame.fitted_to(positions[:, positions.shape[1] // 3 :])
        if is_last:
            places = positions[:, -_STRETCH:].mean(axis=1)
            places[:, self._group :] = 0.0
            self._jumps = np.array([to - at for at, to in permutations(places, 2)])
            low, high = _ROUND_AND_ROUND
            self._step_size = low if low < self._step_size < high else self._step_size


class _Offers(NamedTuple):
    """What each iteration of a stretch is given. NumPy draws it, which saves compiling."""

    jumps: Any
    is_jump: Any
    thresholds: Any
    momenta: Any
    keys: Any
    gains: Any  # by which the log step size follows the acceptance rate


@jitted
def _advance(
    layout: FitLayout,
    population: Population,
    coordinates: Coordinates,
    acceptance: float,
    frame: _Frame,
    offers: _Offers,
    length: int,
    start: Array,
    step_size: float,
) -> Trace:
    @jax.jit  # so that it is traced once
    @jax.value_and_grad
    def energy(standard: Any) -> Any:
        return potential(layout, population, coordinates, frame.placed(standard))

    def kinetic(_: Any, momentum: Any) -> Any:
        return momentum @ momentum / 2

    def integrate(size: Any, _: Any, state: Any) -> IntegratorState:
        place, momentum, _, gradient = state
        momentum -= size / 2 * (gradient - place)
        cosine, sine = jnp.cos(size), jnp.sin(size)
        place, momentum = cosine * place + sine * momentum, cosine * momentum - sine * place
        value, gradient = energy(place)
        return IntegratorState(place, momentum - size / 2 * (gradient - place), value, gradient)

    def jump(state: IntegratorState, offer: _Offers) -> IntegratorState:
        there = IntegratorState(state.z + offer.jumps, state.r, *energy(state.z + offer.jumps))
        is_taken = there.potential_energy - state.potential_energy < offer.thresholds
        return jax.tree.map(partial(jnp.where, is_taken), there, state)

    def iterate(index: Any, carried: Any) -> Any:
        state, size, trace = carried
        offer = jax.tree.map(lambda field: field[index], offers)
        state = state._replace(r=offer.momenta)
        state = jax.lax.cond(offer.is_jump, jump, lambda state, _: state, state, offer)
        key = jax.random.wrap_key_data(offer.keys, impl="threefry2x32")
        tree = build_tree(integrate, kinetic, state, jnp.ones(len(start)), size, key)
        state = IntegratorState(tree.z_proposal, state.r, tree.z_proposal_pe, tree.z_proposal_grad)
        size *= jnp.exp(offer.gains * (tree.sum_accept_probs / tree.num_proposals - acceptance))
        size = jnp.minimum(size, _LONGEST_STEP)
        row = Trace(frame.placed(state.z), tree.diverging, tree.num_proposals, size)
        return state, size, jax.tree.map(lambda whole, one: whole.at[index].set(one), trace, row)

    blank = jnp.zeros(_STRETCH)
    trace = Trace(jnp.zeros_like(offers.momenta), blank > 0, blank, blank)
    state = IntegratorState(start, start, jnp.full((), jnp.inf, float), jnp.zeros_like(start))
    return jax.lax.fori_loop(0, length, iterate, (state, step_size, trace))[2]
