"""JAX's threads do not survive a fork, and a child that needs them waits for ever."""

import os
from functools import cache

from hierarchy_ppl.errors import InputError


@cache
def _first_process() -> int:
    return os.getpid()  # a forked child inherits the cached answer


def refuse_if_forked() -> None:
    """Call this before work that runs JAX."""
    if _first_process() != os.getpid():
        raise InputError(
            "This process was forked after JAX had started, and would hang. Make the pool with "
            'multiprocessing.get_context("spawn"), or use infer_many.'
        )
