"""Each person's hierarchy, in a figure and in a fit's folder."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from hierarchy_ppl import InputError, load_world
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import fit, load_fit
from hierarchy_ppl.plots import plot_people

HELD = {"inertia": 1, "epsilon": 0.95, "alpha": 1}
# Ann and $Bo$ judge every pair, and cut the line in different places. Cy judges one pair.
TRIALS = pd.DataFrame(
    [
        (person, a, b, "yes" if (a in first) == (b in first) else "no")
        for person, first, count in [("Cy", "ab", 1), ("Ann", "abc", 15), ("$Bo$", "ab", 15)]
        for a, b in list(combinations("abcdef", 2))[:count]
    ],
    columns=["participant", "cue", "target", "answer"],
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    (folder / "line.txt").write_text("a b\nb c\nc d\nd e\ne f\n")
    TRIALS.to_csv(folder / "trials.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def result(folder):
    world = load_world(folder / "line.txt")
    return fit(TRIALS, world, models="any_partition", response="same", checks=False, **HELD)


def drawn(model, *arguments):
    figure = plot_people(model, *arguments, figure=Figure())
    return figure, {ax.get_title().partition(":")[0]: ax for ax in figure.axes}


def test_people_share_a_layout_and_colours_and_a_prior_is_marked(result):
    model = result["any_partition"]
    figure, panels = drawn(model)
    bits = model.hierarchies()["information"].sort_values(ascending=False)
    assert [ax.get_title() for ax in figure.axes] == [f"{k}: {v:.2f} bits" for k, v in bits.items()]
    assert {who: len(ax.texts) for who, ax in panels.items()} == {"Ann": 0, "$Bo$": 0, "Cy": 1}
    assert "1 of 3" in figure.get_suptitle() and "Not converged" not in figure.get_suptitle()
    ann, bo = (panels[who].collections[-1] for who in ("Ann", "$Bo$"))
    assert np.array_equal(ann.get_offsets(), bo.get_offsets())
    differs = (ann.get_facecolors() != bo.get_facecolors()).any(axis=1)
    assert differs.tolist() == [state == "c" for state in "abcdef"]


def test_a_sample_of_people_keeps_both_ends_of_the_order(result):
    model = result["any_partition"]
    figure, panels = drawn(model, 2)
    assert list(panels) == [model.hierarchies()["information"].idxmax(), "Cy"]
    assert "2 of 3 participants (evenly spaced)" in figure.get_suptitle()
    assert list(drawn(model, "Ann")[1]) == ["Ann"]
    with pytest.raises(InputError, match="'Di'"):
        drawn(model, ["Ann", "Di"])
    with pytest.raises(InputError, match="one model of a fit"):
        drawn(result)


def test_the_methods_say_how_hierarchies_were_kept(result):
    text = result.methods()
    assert "shared a cluster" in text and "forward algorithm" in text and "For 1 of 3" in text
    assert "annealed" not in text and "carried over" not in text
    assert "carried over" in replace(result, settings=result.settings | {"carry_over": 1}).methods()
    how = {"method": "particles", "particles": 20, "checks": False, "held_out": False}
    text = fit(
        TRIALS, result.world, models="any_partition", response="same", **how, **HELD
    ).methods()
    assert "Neal RM (2001)" in text and "Sampling left an error of about" in text


@pytest.mark.slow
def test_the_command_writes_a_gallery_a_table_and_an_explorer(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    command = "fit trials.csv --world line.txt --response same --model any_partition --model chance"
    settings = [f"--set={name}={value}" for name, value in HELD.items()]
    assert main([*command.split(), *settings, "--out", "out", "--json"]) == 0
    models = json.loads(capsys.readouterr().out)["models"]
    table = load_fit("out")["any_partition"].hierarchies()
    assert models["any_partition"]["hierarchies"]["Cy"] == pytest.approx(dict(table.loc["Cy"]))
    assert models["chance"]["hierarchies"] is None
    written = pd.read_csv("out/hierarchies.csv")
    assert written["information"].tolist() == pytest.approx(table["information"].tolist())
    assert [path.name for path in folder.glob("out/figures/*-people.png")] == [
        "any_partition-people.png"
    ]
    report, page = ((folder / "out" / name).read_text() for name in ("report.html", "explore.html"))
    assert 'href="explore.html"' in report and "A faded one is not a finding" in report
    assert 'href="report.html"' in page and page.count("not a finding about this person") == 1
