"""JAX's threads do not survive a fork, and a child that needs them waits for ever.

The package imports this first of all, so that it sees every later fork.
"""

import os
import sys
import threading
from pathlib import Path

from hierarchy_ppl.errors import InputError

_owners: list[int] = []  # first, the process that has JAX's threads


def _has_jax_started() -> bool:
    bridge = sys.modules.get("jax._src.xla_bridge")  # every public way to ask would start it
    return bool(getattr(bridge, "backends_are_initialized", bool)())


def _before_fork() -> None:
    if not _owners and _has_jax_started():
        _owners.append(os.getpid())


def refuse_if_forked() -> None:
    """Call this before work that runs JAX."""
    if _owners and _owners[0] != os.getpid():
        raise InputError(
            "This process was forked after JAX had started, and would hang. Make the pool with "
            'multiprocessing.get_context("spawn"), or use infer_many.'
        )


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork)
# The fork may have come before this import. Then JAX has started, and only Python's threads run.
if _has_jax_started() and 0 < len([*Path("/proc/self/task").glob("*")]) <= threading.active_count():
    _owners.append(os.getppid())
