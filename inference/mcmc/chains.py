"""Run chains on all cores, in seeded segments that can be interrupted, saved and resumed."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.mcmc.checkpoint import Journals, Record
from hierarchy_ppl.inference.mcmc.progress import Progress
from hierarchy_ppl.inference.mcmc.samplers import ChainState, Sampler
from hierarchy_ppl.inference.mcmc.threads import on_all_cores

# In states and pairs swept: a fraction of a second, since a call to JAX cannot be interrupted.
_SEGMENT_WORK = 300_000
# The compiled moves can. They take longer segments, as setting one up costs about half a sweep.
_COMPILED_SEGMENTS, _FEWEST_SWEEPS = 5, 12
_WARM_UP_SEGMENTS = 10


class Round(NamedTuple):
    """Warm-up and then draws, for every chain. A run that has not converged adds another."""

    number: int
    warmup: int  # sweeps
    draws: int
    thinning: int  # sweeps for each draw

    @property
    def sweeps(self) -> int:
        return self.warmup + self.draws * self.thinning


def derive_seed(seed: int, *place: int) -> int:
    """An independent 32-bit seed for each place in a run."""
    return int(np.random.SeedSequence(seed, spawn_key=place).generate_state(1)[0])


def run_round(
    sampler: Sampler,
    states: Sequence[ChainState],
    plan: Round,
    *,
    sweep_work: float,
    seed: int,
    journals: Journals,
    progress: Progress,
    label: str,
) -> tuple[list[ChainState], Record]:
    """The chains' last states, and their draws with shape (chain, draw, ...)."""
    longest = max(1, int(_SEGMENT_WORK / sweep_work))
    if sampler.can_be_stopped:
        longest = max(_COMPILED_SEGMENTS * longest, _FEWEST_SWEEPS)
    segments = [
        (True, *part)
        for part in _divide(plan.warmup, min(longest, plan.warmup // _WARM_UP_SEGMENTS))
    ] + [(False, *part) for part in _divide(plan.draws, longest // plan.thinning)]
    samples: Record = {}
    lock = threading.Lock()

    def keep(chain: int, first: int, record: Record) -> int:
        for name, values in record.items():
            with lock:
                if name not in samples:
                    shape = (len(states), plan.draws, *values.shape[1:])
                    samples[name] = np.empty(shape, values.dtype)
            samples[name][chain, first : first + len(values)] = values
        return first + len(next(iter(record.values()), ()))

    def run_chain(chain: int, stop: threading.Event) -> Any:
        state, finished, kept = states[chain], 0, 0
        journal = f"round{plan.number}-chain{chain}"
        for saved in journals.replay(journal, state):
            finished, state, kept = saved[0], saved[1], keep(chain, kept, saved[2])
        for index, (is_warm_up, first, count) in enumerate(segments):
            if index >= finished and not stop.is_set():
                own_seed = derive_seed(seed, chain, plan.number, index)
                record: Record = {}
                if is_warm_up:
                    moved = sampler.warm_up(state, own_seed, count, first / plan.warmup)
                else:
                    moved, record = sampler.draw(state, own_seed, count, plan.thinning)
                if not stop.is_set():  # or the moves were cut short
                    rows = slice(first, keep(chain, first, record))
                    state, finished = moved, index + 1
                    # Views, so that draws which wait to be saved are not held twice.
                    record = {name: samples[name][chain, rows] for name in record}
                    is_last = finished == len(segments)
                    journals.note(journal, finished, state, record, is_last=is_last)
            if stop.is_set():
                break
            progress.advance(count if is_warm_up else count * plan.thinning)
        return state

    progress.begin(label, len(states) * plan.sweeps)
    return on_all_cores(run_chain, len(states)), samples


def _divide(total: int, longest: int) -> list[tuple[int, int]]:
    """(first, count) of each part."""
    longest = max(longest, 1)
    return [(first, min(longest, total - first)) for first in range(0, total, longest)]
