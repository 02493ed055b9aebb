import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from hierarchy_ppl.design import Workers, design
from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.jobs import store
from hierarchy_ppl.jobs.running import run_here, run_jobs
from hierarchy_ppl.studies import Schedule, Stage
from hierarchy_ppl.worlds import builtin

JOBS = [(number,) for number in range(12)]
EXPECTED = [np.random.default_rng(number).random(2).tolist() for number in range(12)]


def drawing(log, fails_at=None, dies_at=None, deaths=1):
    """Nested, so that it travels by value to workers that cannot import this file."""
    caller = os.getpid()

    def work(number):
        with log.open("a") as file:
            file.write(f"{number}\n")
        if number == fails_at:
            raise InputError("a bad job")
        if number == dies_at and log.read_text().split().count(str(number)) <= deaths:
            assert os.getpid() != caller, "the job did not run on a worker"
            os.kill(os.getpid(), signal.SIGKILL)
        return np.random.default_rng(number).random(2)

    return work


def calls(log):
    numbers = sorted(map(int, log.read_text().split())) if log.exists() else []
    log.unlink(missing_ok=True)
    return numbers


def test_results_do_not_depend_on_the_processes(tmp_path):
    for processes in (1, 3):
        assert (
            run_jobs(drawing(tmp_path / "log"), JOBS, 0, Workers(processes=processes)) == EXPECTED
        )
    with pytest.raises(InputError, match="ended early"):
        run_jobs(drawing(tmp_path / "other", dies_at=2), JOBS, 0, Workers(processes=3))


def test_a_rerun_resumes_and_never_reuses_what_is_stale(tmp_path, monkeypatch):
    log, kept = tmp_path / "log", Workers(processes=1, folder=tmp_path / "jobs")
    with pytest.raises(InputError, match="a bad job"):
        run_jobs(drawing(log, fails_at=5), JOBS, {"seed": 0}, kept)
    assert calls(log) == list(range(6))
    assert run_jobs(drawing(log), JOBS, {"seed": 0}, kept) == EXPECTED
    assert calls(log) == list(range(5, 12))

    damaged = next(kept.folder.iterdir())
    damaged.write_text('{"cut sh')
    with pytest.warns(InputWarning, match=f"{damaged.name} is damaged"):
        assert run_jobs(drawing(log), JOBS, {"seed": 0}, kept) == EXPECTED
    assert len(calls(log)) == 1

    before = {path: path.read_bytes() for path in kept.folder.iterdir()}
    monkeypatch.setattr(store, "FORMAT", store.FORMAT + 1)
    assert run_jobs(drawing(log), JOBS, {"seed": 0}, kept) == EXPECTED
    assert len(calls(log)) == 12 and before == {path: path.read_bytes() for path in before}

    run_jobs(drawing(log), JOBS, {"seed": 1}, kept)
    assert len(calls(log)) == 12
    monkeypatch.setattr("hierarchy_ppl.jobs.running.code_digest", lambda: "another release")
    run_jobs(drawing(log), JOBS, {"seed": 1}, kept)
    assert len(calls(log)) == 12


def test_a_job_that_saves_itself_is_done_once_for_each_setting(tmp_path):
    answers, kept = iter("abc"), Workers(folder=tmp_path)

    def run(setting):
        return run_here(
            answers.__next__, setting, kept, lambda text, to: to.write_text(text), Path.read_text
        )

    assert [run(1), run(2), run(1)] == ["a", "b", "a"]


def test_jobs_that_cannot_be_kept_are_still_returned(tmp_path, largest_file):
    with largest_file(10), pytest.warns(RuntimeWarning, match="cannot be kept"):
        assert run_jobs(abs, [(-1,), (-2,)], 0, Workers(processes=1, folder=tmp_path)) == [1, 2]
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    scheduler = {"allowed_failures": 1, "dashboard": False}
    with distributed.LocalCluster(
        2, threads_per_worker=1, scheduler_kwargs=scheduler, **local
    ) as c:
        yield c


def test_a_cluster_survives_a_killed_worker(cluster, tmp_path):
    log, workers = tmp_path / "log", Workers(cluster=cluster.scheduler_address, folder=tmp_path)
    assert run_jobs(drawing(log, dies_at=6), JOBS, 0, workers) == EXPECTED
    assert calls(log).count(6) == 2
    assert run_jobs(drawing(log), JOBS, 0, Workers(processes=1, folder=tmp_path)) == EXPECTED
    assert not calls(log)


@pytest.mark.slow
def test_failures_on_a_cluster_are_reported_and_the_client_still_works(cluster, tmp_path):
    with cluster.get_client() as client:
        workers = Workers(cluster=client)
        with pytest.raises(InputError, match="a bad job"):
            run_jobs(drawing(tmp_path / "a", fails_at=0), JOBS[:1], 0, workers)
        with pytest.raises(InputError, match="ended every worker"):
            run_jobs(drawing(tmp_path / "b", dies_at=0, deaths=9), JOBS[:1], 0, workers)
        given = builtin("subway10"), Schedule(Stage(random=30), Stage([(6, 1)], phase="test"))
        here, there = (
            design(*given, models="association", schedules=4, workers=each)
            for each in (Workers(processes=1), workers)
        )
    assert here.equals(there) and here["error"][0] > 0


def test_a_cluster_of_one_worker_runs_the_jobs_itself(cluster):
    cluster.scale(1)
    with cluster.get_client() as client:
        while len(client.nthreads()) != 1:
            time.sleep(0.1)
        assert run_jobs(os.getpid, [()], 0, Workers(cluster=client)) != [os.getpid()]


def test_refusals(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        run_jobs(abs, JOBS, 0, Workers(folder=tmp_path / "file"))
    with pytest.raises(InputError, match="not both"):
        Workers(processes=2, cluster=object())
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="address or a"):
        run_jobs(abs, JOBS, 0, Workers(cluster=object()))
