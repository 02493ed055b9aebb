"""Work on all cores, which an interrupt or one thread's failure ends at once."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

import joblib
import numpy as np

from hierarchy_ppl.inference.moves.target import Array

Result = TypeVar("Result")
_SECONDS_OF_WAITING = 0.1  # on Windows, Ctrl-C does not end a wait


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
        if stop.is_set():
            raise CancelledError
        try:
            return work(index, stop)
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(min(count, joblib.cpu_count())) as pool:
        try:
            futures = [pool.submit(guarded, index) for index in range(count)]
            while wait(futures, _SECONDS_OF_WAITING).not_done:
                pass
        except BaseException:
            stop.set()
            raise
    if stop.is_set():  # perhaps from outside, since this call may itself be some thread's work
        errors = filter(None, (future.exception() for future in futures))
        raise next((e for e in errors if not isinstance(e, CancelledError)), CancelledError())
    return [future.result() for future in futures]
