"""Following many participants: seeds, other processes, and resuming."""

import json
import os
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from hierarchy_ppl import World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.design import Workers
from hierarchy_ppl.fitting import candidates, fit, load_fit, predict, simulate
from hierarchy_ppl.jobs import running
from hierarchy_ppl.readers import load_world, write_trials
from hierarchy_ppl.studies import Schedule, Stage

RING = World(nx.cycle_graph(6))
SCHEDULE = Schedule(Stage(random=4))
LOGGING = """
from pathlib import Path
from hierarchy_ppl.rivals import Theory

class Logging(Theory):
    def digest(self):
        return ""

    def update(self, trial):
        if len(Path("state", "log").read_text()) == int(Path("state", "limit").read_text()):
            raise KeyboardInterrupt
        Path("state", "log").write_text(Path("state", "log").read_text() + "x")

    def next_move_probabilities(self, start, goal):
        return dict.fromkeys(self.world.graph[start], 0.5)
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_the_seed_reaches_the_filters_and_their_error_is_reported(tmp_path):
    trials = simulate(RING, SCHEDULE, 3, model="flat")
    given = {"models": "tomov", "epsilon": 0.9, "alpha": 1, "checks": False}
    exact = [fit(trials, RING, seed=seed, **given)["tomov"] for seed in (0, 1)]
    assert exact[0].elpd == exact[1].elpd and exact[0].filter_error == 0
    fits = [fit(trials, RING, method="particles", particles=30, seed=s, **given) for s in range(12)]
    scores = np.array([each["tomov"].participants["elpd"] for each in fits])
    actual = np.sqrt(np.mean((scores - exact[0].participants["elpd"].to_numpy()) ** 2))
    reported = np.sqrt(np.mean([each["tomov"].filter_error ** 2 for each in fits]))
    # Each is a root mean square of some 30 errors, and so is itself good to about 15%.
    assert len(np.unique(scores[:, 0])) > 6 and 0.5 < reported / actual < 2
    assert "samples its hierarchies, with an error of about" in str(fits[0])
    fits[0].save(tmp_path)
    assert load_fit(tmp_path)["tomov"].filter_error == fits[0]["tomov"].filter_error


@pytest.mark.slow
def test_other_processes_give_the_same_results():
    def results(workers):
        candidates._tabulator.cache_clear()
        given = {"model": "association", "learning_rate": [1, 2, 3], "workers": workers}
        trials = simulate(RING, SCHEDULE, 3, **given)
        return predict(RING, trials, response="route", **given)

    assert_frame_equal(results(Workers(processes=2)), results(Workers(processes=1)))


def test_jobs_leave_this_process_only_once_they_prove_slow(monkeypatch):
    def work(seconds):
        time.sleep(seconds)
        return os.getpid()

    monkeypatch.setattr(running.joblib, "cpu_count", lambda: 2)
    assert set(running.run_jobs(work, [(0,)] * 6, [], Workers(), patience=60)) == {os.getpid()}
    places = running.run_jobs(work, [(0.05,)] * 6, [], Workers(), patience=0.1)
    assert [place == os.getpid() for place in places] == [True] * 2 + [False] * 4


@pytest.mark.slow
def test_an_interrupted_fit_resumes_and_then_tidies_up(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    world = load_world("subway10")
    write_trials(simulate(world, SCHEDULE, 5, model="flat"), "trials.csv", world)
    Path("state").mkdir()  # apart from the model, since a file that it names counts as part of it
    for name, text in {"mine.py": LOGGING, "state/log": "", "state/limit": "10"}.items():
        Path(name).write_text(text)
    command = "fit trials.csv --world subway10 --model mine.py --set epsilon=0.5 --out out --json"
    assert main(command.split()) == 130
    candidates._tabulator.cache_clear()
    Path("state", "limit").write_text("99")
    assert main(command.split()) == 0
    # Each of five people learns from three trials, and only the interrupted one starts again.
    assert len(Path("state", "log").read_text()) == 5 * 3 + 1
    elpd = json.loads(capsys.readouterr().out)["models"]["mine.py"]["elpd"]
    assert elpd == pytest.approx(20 * np.log(0.5)) and not Path("out/unfinished-fit").exists()


def test_a_model_file_is_run_once_however_many_are_followed(tmp_path, capsys):
    file = tmp_path / "talking.py"
    file.write_text("from hierarchy_ppl.models.tomov import model\nprint('loaded')\n")
    trials = pd.DataFrame({"participant": [1, 2], "start": [0, 1], "goal": [2, 3]})
    predict(World(nx.cycle_graph(6)), trials, model=file, method="particles", particles=20)
    assert "".join(capsys.readouterr()).count("loaded") == 1
