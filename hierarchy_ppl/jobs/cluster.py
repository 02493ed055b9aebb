"""Jobs on a Dask cluster. Importing this needs the extra `cluster`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, as_completed

from hierarchy_ppl.errors import InputError

Result = TypeVar("Result")
_MOST_SUBMITTED = 10_000  # at once, so that a cluster that grows finds work waiting


def on_cluster(cluster: Any, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Results as they arrive. A client that is given stays open; one made here is closed."""
    with ExitStack() as stack:
        if isinstance(cluster, str):
            cluster = stack.enter_context(_connect(cluster))
        elif not isinstance(cluster, Client):
            raise InputError("The cluster must be a scheduler's address or a distributed.Client.")
        waiting, arrivals = iter(calls), as_completed(loop=cluster.loop)
        submitted: set[Future] = set()
        stack.callback(lambda: cluster.cancel(list(submitted)))

        def submit(count: int) -> None:
            futures = [cluster.submit(call, pure=False) for call in islice(waiting, count)]
            submitted.update(futures)
            arrivals.update(futures)

        submit(_MOST_SUBMITTED)
        for future in arrivals:
            submitted.remove(future)
            try:
                yield future.result()
            except KilledWorker as error:
                raise InputError(
                    "A job ended every worker that tried it. Give the workers more memory or time."
                ) from error
            submit(1)


def _connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
