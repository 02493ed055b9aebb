"""joblib's Dask backend. Importing this needs the extra `cluster`."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend

from hierarchy_ppl.errors import InputError


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """With one worker up, joblib would run every job here; with none, it would give up.

        A batch system starts workers late and one by one, so the jobs wait at the scheduler.
        """
        return max(sum(self.client.nthreads().values()), 2)

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """joblib's own waits for ever on a task that Dask has given up on."""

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
            yield _Backend(client=cluster)
        except KilledWorker as error:
            raise InputError(
                "A job ended every worker that tried it. Give the workers more memory or time."
            ) from error


def _connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
