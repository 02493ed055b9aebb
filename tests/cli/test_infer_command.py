import json
import subprocess
import sys
import time

import networkx as nx
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl import report
from hierarchy_ppl.cli.main import main


def run(capsys, *arguments):
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()


@pytest.mark.slow
def test_infer_then_plan(tmp_path, capsys):
    (tmp_path / "tasks.csv").write_text("Start;Goal;Count\n1;3;20\n4;6;20\n10;7;20\n")
    arguments = "infer", "subway10", "--tasks", tmp_path / "tasks.csv", "--out", tmp_path / "out"
    status, output, _ = run(capsys, *arguments, "--set", "alpha=2", "--json")
    result = json.loads(output)
    assert status == 0 and result["method"] == "exact" and result["diagnostics"]["converged"]
    assert list(result["partition"].values()) == [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]
    assert result["coclustering"][0][2] > 0.99 and result["num_clusters"]["3"] > 0.99
    assert {"means", "state_rewards", "log_evidence", "seconds", "nodes"} <= result.keys()
    planning = result["planning"]
    assert (planning["detour"], planning["better_model"]) == (0.0, None)
    assert f"Effort {planning['effort']:.1f}" in (tmp_path / "out" / "report.html").read_text(
        "utf8"
    )
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "posterior.nc",
        "report.html",
        "explore.html",
    }

    route = json.loads(run(capsys, "plan", tmp_path / "out", 6, 1, "--json")[1])
    assert route["path"] == list("654321") and route["next"]["5"] > 0.99


@pytest.mark.slow
def test_a_route_across_the_underground_can_be_walked(reference_data, tmp_path, capsys):
    source = reference_data / "real" / "london_underground.csv"
    assert run(capsys, "infer", source, "--warmup", 100, "--draws", 50, "--out", tmp_path)[0] == 0
    path = json.loads(run(capsys, "plan", tmp_path, "Brixton", "Epping", "--json")[1])["path"]
    assert (path[0], path[-1]) == ("Brixton", "Epping")
    assert nx.is_path(hp.load(tmp_path).world.graph, path)


@pytest.mark.slow
def test_an_interruption_leaves_an_earlier_result_whole(tmp_path, capsys, monkeypatch):
    run(capsys, "infer", "mines", "--draws", 20, "--out", tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")}

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(report, "write_report", interrupt)
    assert run(capsys, "infer", "subway10", "--out", tmp_path)[0] == 130
    assert {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before


def test_ctrl_c_acts_even_where_python_drops_exceptions(capsys, monkeypatch, interruptible):
    class Garbage:
        def __del__(self):
            raise KeyboardInterrupt

    def work(_):
        Garbage()
        for _ in range(1000):
            time.sleep(0.01)
        pytest.fail("The command went on.")

    monkeypatch.setattr("hierarchy_ppl.cli.commands.infer.run", work)
    assert main(["infer", "subway10"]) == 130
    assert capsys.readouterr().err == "interrupted\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def model(world:\n", "line 1: SyntaxError"),
        ("x = 1\n", "no function named model"),
        ("def model(world):\n    return 1 / 0\n", "line 2: ZeroDivisionError"),
        ("def model():\n    pass\n", "model(world)"),
        ("def model(world, *, size):\n    pass\n", "size"),
        (
            "from hierarchy_ppl.models import tomov\n"
            "def model(world):\n"
            "    if tomov.model(world)[1]:\n"
            "        pass\n",
            "line 3",
        ),
    ],
)
def test_a_bad_model_file_gives_one_line(source, message, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(source)
    status, output, error = run(capsys, "infer", "mines", "--model", tmp_path / "mine.py")
    assert (status, output, error.count("\n")) == (2, "", 1) and message in error


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing.csv"],
        ["mines", "--set", "alpha=0"],
        ["mines", "--set", "chains=2"],
        ["mines", "--model", "learned_alpha", "--method", "exact"],
        ["hanoi4", "--method", "exact"],
    ],
)
def test_bad_input_gives_one_line(arguments, capsys):
    status, output, error = run(capsys, "infer", *arguments)
    assert (status, output, error.count("\n")) == (2, "", 1)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hierarchy_ppl", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"jax", "numpyro", "arviz", "numba"}
