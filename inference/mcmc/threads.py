"""Work on all cores, which an interrupt or one thread's failure ends at once."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

import joblib
import numpy as np

from hierarchy_ppl.inference.moves.target import Array

Result = TypeVar("Result")


class _Stop(threading.Event):
    def __init__(self) -> None:
        super().__init__()
        self.flag = np.zeros(1, np.uint8)

    def set(self) -> None:
        super().set()
        self.flag[0] = 1


_NEVER, _thread = _Stop(), threading.local()


def stop_flag() -> Array:
    """What compiled code watches, to learn that this thread's work is no longer wanted."""
    return getattr(_thread, "stop", _NEVER).flag


def on_all_cores(work: Callable[[int, threading.Event], Result], count: int) -> list[Result]:
    """`work(index, stop)` in threads; `stop` is set if one fails or the user interrupts."""
    stop = getattr(_thread, "stop", None) or _Stop()

    def guarded(index: int) -> Result:
        _thread.stop = stop
        try:
            return work(index, stop)
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(min(count, joblib.cpu_count())) as pool:
        try:
            results = list(pool.map(guarded, range(count)))
        except BaseException:
            stop.set()
            raise
    if stop.is_set():  # from outside, since this call is itself some thread's work
        raise CancelledError
    return results
