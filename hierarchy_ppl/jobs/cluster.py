"""joblib's Dask backend. Importing this needs the extra `cluster`."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend

from hierarchy_ppl.errors import InputError

_QUEUE_SECONDS = 24 * 3600  # a batch system may take this long to start the first worker


class _Backend(DaskDistributedBackend):
    """joblib's own waits for ever on a task that Dask has given up on."""

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        def report_failure(done: Future[Any]) -> None:
            if (error := done.exception()) is not None:
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(report_failure)
        return future


@contextmanager
def dask_backend(cluster: Any) -> Iterator[DaskDistributedBackend]:
    """A client that is given stays open; one that is made from an address is closed."""
    with ExitStack() as stack:
        if isinstance(cluster, str):
            cluster = stack.enter_context(_connect(cluster))
        elif not isinstance(cluster, Client):
            raise InputError("The cluster must be a scheduler's address or a distributed.Client.")
        try:
            yield _Backend(client=cluster, wait_for_workers_timeout=_QUEUE_SECONDS)
        except KilledWorker as error:
            raise InputError(
                "A job ended every worker that tried it. Give the workers more memory or time."
            ) from error


def _connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
