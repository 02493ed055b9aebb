"""A program that follows the last release's manual still works: its examples, flags and JSON keys.

The release is read from git's history, so those tests skip where there is none.
"""

import contextlib
import importlib
import io
import json
import re
import subprocess
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from hierarchy_ppl.cli.main import main

ROOT = Path(__file__).parents[1]
RELEASE = "5b40d82"  # 0.2.0
COMMANDS = "docs/reference/commands.md"

# By page and number, the examples that no longer run: the words of CHANGELOG.md that explain it,
# and its upgrade step as (old code, new code).
UPGRADES = {}
# The API page's names that are gone. CHANGELOG.md names each, with what to use.
REMOVED = set()

# Each command's smallest runs that give all its keys, in the order in which they need each other.
RUNS = {
    "infer": ["line.csv --rewards rewards.csv --hidden hidden.csv --out run"],
    "compare": ["line.csv --model tomov --sweep alpha=1,2"],
    "plan": ["run a d"],
    "probe": ["line.csv --hidden hidden.csv"],
    "optimal": ["solway1"],
    "subgoals": ["solway1 --model degree"],
    "simulate": ["subway10 --model flat --random 6 --participants 3 --out trials.csv"],
    "screen": ["trials.csv --world subway10"],
    "regressors": ["trials.csv --world subway10 --out regressors.csv --processes 1"],
    "fit": ["trials.csv --world subway10 --model chance --processes 1"],
    "design": ["subway10 --test 6 1 --processes 1"],
    "recover": [
        "subway10 --random 6 --participants 3 --datasets 1 --model flat --pooling pooled "
        "--chains 2 --draws 20 --processes 1"
    ],
    "reproduce": ["exp6 solway --schedules 8", "exp7 --schedules 8 --all-three"],
}
TABLES = {
    "line.csv": "source,target\na,b\nb,c\nc,d\n",
    "hidden.csv": "source,target\na,d\n",
    "rewards.csv": "state,reward,time\na,0,1\nd,30,2\n",
}


@cache
def git(*arguments):
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(
            ["git", *arguments], cwd=ROOT, encoding="utf-8", stderr=subprocess.DEVNULL
        )
    return ""


def released(path):
    return git("show", f"{RELEASE}:{path}") or pytest.skip("git does not have the release")


def current(path):
    return (ROOT / path).read_text("utf-8") if (ROOT / path).exists() else ""


def python_blocks(text):
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def changed_examples():
    """By page, up to the last one that today's page lacks. test_docs.py runs the others."""
    pages = {}
    files = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").split()
    for page in (name for name in files if name.endswith(".md")):
        old, new = python_blocks(released(page)), python_blocks(current(page))
        while old and any(block.startswith(old[-1]) for block in new):
            old.pop()
        pages |= {page: old} if old else {}
    return pages


@pytest.mark.slow
@pytest.mark.parametrize("page", changed_examples())
def test_the_released_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for number, block in enumerate(changed_examples()[page], start=1):
        where = f"{page} as released, example {number}"
        if upgrade := UPGRADES.get((page, number)):
            words, old, new = upgrade
            assert words in current("CHANGELOG.md")
            with pytest.raises((AssertionError, ImportError, TypeError, ValueError)):
                exec(compile(block, where, "exec"), dict(names))
            block = block.replace(old, new)
        exec(compile(block, where, "exec"), names)
    plt.close("all")


def test_the_released_flags_are_taken(capsys):
    flags = re.findall(r"^hierarchy-ppl (\w+) (-\S+)", released("tests/public_surface.txt"), re.M)
    taken = set()
    for command in dict(flags):
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        listed = re.findall(r"(?:^  |, )(--?[\w-]+)", capsys.readouterr().out, re.M)
        taken |= {(command, flag) for flag in listed}
    assert len(flags) > 200 and set(flags) - taken == set()


def test_the_released_names_import_unless_the_changelog_says_what_replaced_them():
    names = re.findall(r"^(hierarchy_ppl[\w.]*)$", released("tests/public_surface.txt"), re.M)
    modules = re.findall(r"automodule:: (\S+)", released("docs/api.md"))
    pairs = [
        (home, name) for home, _, name in (n.rpartition(".") for n in names) if home in modules
    ]
    gone = {name for home, name in pairs if not hasattr(importlib.import_module(home), name)}
    assert len(pairs) > 150 and gone == REMOVED
    assert [name for name in gone if name not in current("CHANGELOG.md")] == []


def documented_keys(page):
    """By command. The rows after those of the commands are the keys of a row of `reproduce`."""
    keys = {}
    for first, rest in re.findall(r"^\| (`.*?) \|(.*)", page.partition("## JSON keys")[2], re.M):
        command, cell = first.strip("`"), rest
        if command not in RUNS:
            command, cell = "reproduce", first
        keys.setdefault(command, set()).update(re.findall(r"`([a-z]\w*)`", cell))
    return {command: found - {"null"} for command, found in keys.items()}


def nested_keys(data):
    if isinstance(data, dict):
        return set(data) | nested_keys(list(data.values()))
    return set().union(*map(nested_keys, data)) if isinstance(data, list) else set()


@pytest.mark.slow
def test_the_commands_print_the_keys_of_both_manuals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in TABLES.items():
        Path(name).write_text(text)
    now = documented_keys(current(COMMANDS))
    before = documented_keys(git("show", f"{RELEASE}:{COMMANDS}"))
    faults = []
    for command, runs in RUNS.items():
        printed = []
        for words in runs:
            with contextlib.redirect_stdout(io.StringIO()) as out:
                assert main([command, *words.split(), "--json"]) == 0
            printed.append(json.loads(out.getvalue()))
        keys = now.get(command, set())
        promised = keys | before.get(command, set())
        faults += [f"{command} lacks {key}" for key in promised - nested_keys(printed)]
        faults += [f"{command}'s {key} is undocumented" for key in set().union(*printed) - keys]
    assert not faults, "; ".join(sorted(faults))
