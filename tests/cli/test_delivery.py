"""Results are printed and written in one way, whatever the disk and the terminal are like."""

import io
import os
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from hierarchy_ppl.atomic import RECEIPTS
from hierarchy_ppl.cli import main as cli
from hierarchy_ppl.cli.commands import recover
from hierarchy_ppl.cli.output import Files, Output, add_out
from hierarchy_ppl.fitting import Fit
from hierarchy_ppl.fitting import one_model as fitting

TASKS = "--tasks tasks.csv --participants 4"
FLAT = "--model flat --chains 2 --draws 20"
WRITERS = {
    "infer subway10 --draws 20 --out new/out": "clusters",
    "compare hourglass --sweep alpha=1,2 --draws 20 --out new/out": "highest evidence",
    "reproduce sim1 --schedules 8 --out new/out": "Key presses",
    f"simulate subway10 {TASKS} --model flat --json --out new/out.csv": '"trials": 24',
    "screen trials.csv --world subway10 --out new/out.csv": "participant",
    f"design subway10 {TASKS} --test 6 1 --model flat --processes 1 --lists new/x.json": "needed",
    f"fit trials.csv --world subway10 {FLAT} --warmup 20 --refits 0 --out new/out": "epsilon",
    f"recover subway10 {TASKS} {FLAT} --datasets 1 --processes 1 --out new/out": "epsilon",
}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tasks.csv").write_text("start,goal,count\n1,3,3\n4,6,3\n")
    rows = [f"{person},{trial},1,3,1 2 3\n" for person in "abc" for trial in (1, 2)]
    Path("trials.csv").write_text("".join(["participant,trial,start,goal,path\n", *rows]))


@pytest.mark.slow
@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command.split()[0])
def test_no_run_and_no_file_is_lost(command, largest_file, capsys, monkeypatch):
    """On a full disk the result is printed; with room, only its own files are replaced."""
    module = import_module(f"hierarchy_ppl.cli.commands.{command.split()[0]}")
    deliver, run, runs = cli._deliver, module.run, []

    def run_once(arguments):
        runs.append(runs[0] if runs else run(arguments))
        return runs[0]

    monkeypatch.setattr(module, "run", run_once)

    def with_no_room(*arguments):
        capsys.readouterr()
        with largest_file(100):
            return deliver(*arguments)

    monkeypatch.setattr(cli, "_deliver", with_no_room)
    status, (output, error) = cli.main(command.split()), capsys.readouterr()
    assert status == 1 and WRITERS[command] in output and "Wrote" not in output
    assert error.count("\n") == 1 and error.endswith(f"to {command.split()[-1]}: File too large\n")
    # Finished jobs stay, so that the same command resumes once there is room.
    kept = {"recover": "jobs", "fit": "unfinished-fit"}.get(command.split()[0])
    left = {path.name for path in Path().rglob("*") if kept not in path.parent.parts}
    assert left - {"tasks.csv", "trials.csv"} == ({"new", "out", kept} if kept else set())

    monkeypatch.setattr(cli, "_deliver", deliver)
    assert cli.main(command.split()) == 0
    written = [
        path
        for path in Path("new").rglob("*.*")
        if {RECEIPTS, "jobs"}.isdisjoint(path.parts) and path.is_file()
    ]
    assert written and len(runs) == 2
    for path in written:
        own = path.read_bytes()
        path.write_text("the user's")
        assert cli.main(command.split()) == 2 and f"{path} would be" in capsys.readouterr().err
        assert len(runs) == 2 and path.read_text() == "the user's"
        path.write_bytes(own)
    if "." in command.split()[-1]:  # pages and figures are slow to write
        assert cli.main(command.split()) == 0
        path.write_text("the user's")
        assert cli.main([*command.split(), "--overwrite"]) == 0 and path.read_bytes() == own


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command.split()[0])
def test_a_place_that_cannot_be_written_is_refused_before_the_work(command, capsys):
    Path("new").touch()
    assert cli.main(command.split()) == 2
    assert capsys.readouterr() == ("", "error: new is a file; name a folder for the output.\n")


def test_a_table_that_another_command_wrote_is_not_replaced(capsys):
    assert cli.main(f"simulate subway10 {TASKS} --model flat --out made.csv".split()) == 0
    before = Path("made.csv").read_bytes()
    assert cli.main(["screen", "made.csv", "--world", "subway10", "--out", "made.csv"]) == 2
    assert Path("made.csv").read_bytes() == before


@pytest.mark.slow
def test_an_interrupted_fit_keeps_its_models_whatever_else_finishes_there(monkeypatch, capsys):
    fit_one, fitted = fitting.fit_one, []

    def interrupted_once(candidate, *rest):
        fitted.append(candidate.name)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return fit_one(candidate, *rest)

    monkeypatch.setattr(fitting, "fit_one", interrupted_once)
    monkeypatch.setattr("hierarchy_ppl.fitting.results.fits.write_results", Fit.save)
    common = "fit trials.csv --world subway10 --out out --json --warmup 20 --refits 0"
    command, other = f"{common} {FLAT} --model chance", f"{common} --model chance"
    assert cli.main(command.split()) == 130 and cli.main(other.split()) == 0
    capsys.readouterr()
    assert cli.main(command.split()) == 0 and fitted == ["flat", "chance", "chance", "chance"]
    resumed = capsys.readouterr().out
    assert not Path("out/unfinished-fit").exists()
    assert cli.main(command.split()) == 0 and capsys.readouterr().out == resumed


def deliver_to(stream, text, monkeypatch):
    output = Output({}, text, Files("it", "kept", lambda path: Path(path).touch()))
    monkeypatch.setattr(recover, "run", lambda _: output)
    monkeypatch.setattr(recover, "add_arguments", partial(add_out, default="kept"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        status = cli.main(["recover"])
    assert Path("kept").exists()
    return status


def test_characters_that_the_terminal_lacks_are_escaped(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n")
    assert deliver_to(stream, "é ± → 東", monkeypatch) == 0
    assert stream.buffer.getvalue().decode("cp1252") == "é ± \\u2192 \\u6771\nWrote it to kept\n"


def test_files_are_written_though_the_result_cannot_be_printed(largest_file, capsys, monkeypatch):
    with Path("log").open("w") as stream, largest_file(100):
        assert deliver_to(stream, "x" * 200, monkeypatch) == 1
    assert capsys.readouterr().err == "error: Could not print the result: File too large\n"

    Path("kept").unlink()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stream:
        assert deliver_to(stream, "x", monkeypatch) == 0
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_a_reader_that_stops_early_causes_no_traceback():
    command = [sys.executable, "-m", "hierarchy_ppl", "subgoals", "mines", "--model", "degree"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
