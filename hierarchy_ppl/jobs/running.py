"""Hand jobs to joblib or Dask, and keep each result as it arrives."""

import json
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import joblib
from joblib.externals.loky import BrokenProcessPool
from tqdm.auto import tqdm

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.jobs.store import Store, as_json, code_digest, digest

Result = TypeVar("Result")
MAX_JOBS = 1_000_000
# NumPyro's handlers are global to a process, and a Dask worker may have several threads.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Where jobs run, and where the finished ones are kept. No result depends on this.

    By default, `fit`, `predict` and `simulate` move to all cores only once the work looks like
    taking over 20 seconds. Jobs of a model that is given as a function cannot be kept. For SLURM,
    pass the client of a dask-jobqueue `SLURMCluster`; only a local cluster is tested.

    Parameters
    ----------
    processes
        On this machine; by default one for each core. With 1, jobs run in this process.
    cluster
        A Dask scheduler's address, or a `distributed.Client`, to use instead.
    folder
        Finished jobs are kept here, and a rerun with the same settings does only the rest.
    progress
        Whether to show a progress bar.

    Examples
    --------
    >>> Workers(processes=1)
    Workers(processes=1, cluster=None, folder=None, progress=False)
    """

    processes: int | None = None
    cluster: Any = None
    folder: str | PathLike[str] | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        if self.processes is not None:
            require_count("processes", self.processes, most=1_024)
            if self.cluster is not None:
                raise InputError("Give either a number of processes or a cluster, not both.")
        if self.cluster is not None and find_spec("distributed") is None:
            raise InputError('A cluster needs Dask: pip install "hierarchy-ppl[cluster]".')


HERE = Workers(processes=1)  # for work inside a job


def as_workers(workers: Workers | None) -> Workers:
    if not isinstance(workers, Workers | None):
        raise InputError("workers must be a Workers, such as Workers(processes=4).")
    return workers or Workers()


def run_jobs(
    work: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    settings: Any,
    workers: Workers,
    *,
    patience: float = 0.0,
    label: str | None = None,
) -> list[Any]:
    """`work(*job)` for each job, in order, as JSON would give it back.

    A job must draw only from a seed that its own arguments decide. `settings` is everything else
    that decides the results, as plain values. Unless `workers` says where, jobs run in this process
    for as long as the rest look like taking under `patience` seconds.
    """
    require_count("The number of jobs", len(jobs), least=0, most=MAX_JOBS)
    results: list[Any] = [None] * len(jobs)
    store = None if workers.folder is None else Store(Path(workers.folder))
    if store is not None:
        shared = digest([code_digest(), settings])
        keys = [digest([shared, job]) for job in jobs]
        results = list(map(store.read, keys))
    # As arguments, Dask would scatter the data, and lose it with the worker that held it.
    calls = [
        partial(_run_one, work, index, job)
        for index, job in enumerate(jobs)
        if results[index] is None
    ]
    if not calls:
        return results
    look = {"desc": label, "unit": " jobs", "disable": not workers.progress, "leave": False}
    with (
        tqdm(total=len(jobs), initial=len(jobs) - len(calls), **look) as bar,
        closing(_as_finished(deque(calls), workers, patience)) as finished,
    ):
        for index, text in finished:
            results[index] = json.loads(text)
            if store is not None:
                store.write(keys[index], results[index])
            bar.update()
    return results


def run_here(
    work: Callable[[], Result],
    settings: Any,
    workers: Workers,
    save: Callable[[Result, Path], object],
    load: Callable[[Path], Result],
) -> Result:
    """One job in this process, whose result is kept in a netCDF file that it saves and loads."""
    if workers.folder is None:
        return work()
    store, key = Store(Path(workers.folder), ".nc"), digest([code_digest(), settings])
    if (result := store.load(key, load)) is None:
        store.save(key, partial(save, result := work()))
    return result


def _as_finished(
    calls: deque[Any], workers: Workers, patience: float
) -> Generator[Any, None, None]:
    if patience and workers.processes is None and workers.cluster is None:
        yield calls.popleft()()  # this one compiles, so it does not show the pace
        began, done = time.perf_counter(), 0
        while calls and (time.perf_counter() - began) * len(calls) < patience * max(done, 1):
            yield calls.popleft()()
            done += 1
    if not calls:
        return
    if workers.cluster is not None:
        from hierarchy_ppl.jobs.cluster import on_cluster

        yield from on_cluster(workers.cluster, calls)
        return
    processes = min(workers.processes or joblib.cpu_count(), len(calls))
    parallel = joblib.Parallel(processes, "loky", "generator_unordered", batch_size=1)
    try:
        yield from parallel(joblib.delayed(call)() for call in calls)
    except BrokenProcessPool as error:
        raise InputError(
            "A worker process ended early, as when memory runs out. Use fewer processes."
        ) from error


def _run_one(work: Callable[..., Any], index: int, job: tuple[Any, ...]) -> tuple[int, str]:
    # A model file may print, and a worker shares the command's standard output.
    with _ONE_AT_A_TIME, redirect_stdout(sys.stderr):
        return index, as_json(work(*job))
