"""Run chains on all cores, in seeded segments that can be interrupted, saved and resumed."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import joblib
import numpy as np
from tqdm.auto import tqdm

from hierarchy_ppl.inference.mcmc.checkpoint import Journal, Record
from hierarchy_ppl.inference.mcmc.samplers import Sampler

Result = TypeVar("Result")

# In states and pairs swept: a fraction of a second.
_SEGMENT_WORK = 300_000
_WARM_UP_SEGMENTS = 10


class Round(NamedTuple):
    """Warm-up and then draws, for every chain. A run that has not converged adds a longer one."""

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


def on_all_cores(work: Callable[[int, threading.Event], Result], count: int) -> list[Result]:
    """`work(index, stop)` in threads; `stop` is set if one fails or the user interrupts."""
    stop = threading.Event()

    def guarded(index: int) -> Result:
        try:
            return work(index, stop)
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(min(count, joblib.cpu_count())) as pool:
        try:
            return list(pool.map(guarded, range(count)))
        finally:
            stop.set()


def run_round(
    sampler: Sampler,
    states: Sequence[Any],
    plan: Round,
    *,
    sweep_work: float,
    seed: int,
    folder: Path | None,
    progress: bool,
) -> tuple[list[Any], Record]:
    """The chains' last states, and their draws with shape (chain, draw, ...)."""
    longest = max(1, int(_SEGMENT_WORK / sweep_work))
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
        journal = Journal(folder, f"round{plan.number}-chain{chain}")
        for saved in journal.replay(state):
            finished, state, kept = saved[0], saved[1], keep(chain, kept, saved[2])
        for index, (is_warm_up, first, count) in enumerate(segments):
            if stop.is_set():
                break
            if index >= finished:
                own_seed = derive_seed(seed, chain, plan.number, index)
                record: Record = {}
                if is_warm_up:
                    state = sampler.warm_up(state, own_seed, count, first / plan.warmup)
                else:
                    state, record = sampler.draw(state, own_seed, count, plan.thinning)
                    keep(chain, first, record)
                journal.note(index + 1, state, record, is_last=index + 1 == len(segments))
            bar.update(count if is_warm_up else count * plan.thinning)
        return state

    label = "sampling" if plan.thinning == 1 else f"sampling, {plan.thinning} sweeps a draw"
    total = len(states) * plan.sweeps
    with tqdm(desc=label, total=total, unit=" sweeps", disable=not progress, leave=False) as bar:
        return on_all_cores(run_chain, len(states)), samples


def _divide(total: int, longest: int) -> list[tuple[int, int]]:
    """(first, count) of each part."""
    longest = max(longest, 1)
    return [(first, min(longest, total - first)) for first in range(0, total, longest)]
