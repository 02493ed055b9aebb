"""One line that shows a run's progress, from compiling to its last round."""

import threading
from typing import Self

from tqdm.auto import tqdm

_SECONDS_BETWEEN_REDRAWS = 0.5
_WAITING = "{desc} [{elapsed}]"
_COUNTING = "{desc} {percentage:3.0f}%|{bar}| [{elapsed}, {remaining} left]"


class Progress:
    def __init__(self, is_shown: bool) -> None:
        self._bar = tqdm(disable=not is_shown, leave=False, bar_format=_WAITING, smoothing=0.1)
        self._is_shown, self._is_over, self._lock = is_shown, threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        if self._is_shown:
            threading.Thread(target=self._keep_time, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        with self._lock:
            self._bar.close()

    def begin(self, label: str, total: int | None = None) -> None:
        """Go on to a step of `total` sweeps, or of unknown length. The clock runs on."""
        with self._lock:
            self._bar.n = self._bar.last_print_n = 0
            self._bar.total, self._bar.bar_format = total, _COUNTING if total else _WAITING
            self._bar.set_description_str(label)

    def advance(self, sweeps: int) -> None:
        with self._lock:
            self._bar.update(sweeps)

    def _keep_time(self) -> None:
        while not self._is_over.wait(_SECONDS_BETWEEN_REDRAWS):
            with self._lock:
                self._bar.refresh()
