"""Make Ctrl-C act wherever it lands."""

import _thread
import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

_SECONDS_TO_LEAVE_THE_HOOK = 0.01  # an interrupt raised inside it would be dropped again


@contextlib.contextmanager
def repeating_dropped_interrupts() -> Iterator[None]:
    """Python drops an exception in a garbage collector's callback, and JAX has such a callback."""
    usual, timers = sys.unraisablehook, []

    def hook(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            timers.append(threading.Timer(_SECONDS_TO_LEAVE_THE_HOOK, _thread.interrupt_main))
            timers[-1].start()
        else:
            usual(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual
        for timer in timers:
            timer.cancel()
