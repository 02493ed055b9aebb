import json
import re
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from hierarchy_ppl import World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.reproduction import published_study, reproduce, verdicts
from hierarchy_ppl.reproduction.behaviour import rerun
from hierarchy_ppl.reproduction.causes import cause_of
from hierarchy_ppl.reproduction.procedures import PROCEDURES, Variant
from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.reproduction.side import ANALYSES
from hierarchy_ppl.reproduction.walk_learner import WalkLearner
from hierarchy_ppl.studies import (
    BoundaryPress,
    Condition,
    ModelLearner,
    Rate,
    Study,
    TheoryLearner,
    random_walks,
)


def command(capsys, *words):
    status = main(["reproduce", *map(str, words)])
    return status, *capsys.readouterr()


def by_measure(rows):
    return {row["measure"]: row for row in rows}


@pytest.mark.parametrize(("name", "independent"), [("exp1", 0.80), ("exp7", 0.55), ("sim4", 0.50)])
def test_expected_values_match_independent_calculations(name, independent):
    found = published_study(name).run(ModelLearner(sampled_links=False), schedules=20, runs=10)
    assert found["main"].expected == pytest.approx(independent, abs=0.005 + 4 * found["main"].error)
    assert found["main"].no_route is None


def test_by_default_exp1_is_planned_on_the_sampled_links():
    """Given the three trained clusters, each of the eight sets of links is weighed by hand."""
    nodes, w = np.polynomial.legendre.leggauss(40)
    x = (nodes + 1) / 2
    p, across = x[:, None], x[:, None] * x
    total = to_five = no_route = 0.0
    for near, first, second in product([0, 1], repeat=3):  # the links 4–3, 6–7 and 10–1
        count = near + first + second
        edges = p**7 * (1 - p) ** 5 * across ** (3 - count) * (1 - across) ** 30
        weight = w @ edges @ w * (w @ (x**count * (1 - x) ** (3 - count)))
        weight /= 9**near * 12 ** (first + second)
        is_cut = not (near or (first and second))
        total, no_route = total + weight, no_route + weight * is_cut
        to_five += weight * (near + is_cut / 2)
    done = reproduce(["exp1"], schedules=8)
    [row] = done.results["exp1"].rows
    error = 0.5 / 50_000**0.5
    assert row.ours == pytest.approx(0.2 + 0.6 * to_five / total, abs=4 * error)
    assert row.no_route == pytest.approx(no_route / total, abs=4 * error)
    assert "no route" in str(done) and "Algorithm 1" in str(done)


def test_a_cause_is_given_only_for_the_kind_of_miss_that_it_explains():
    assert "every_edge" in cause_of("converged", "exp3", "slope, probes 3-4", False)
    for study, measure in [("exp3", "slope, probes 3-4"), ("exp1", "main"), ("sim2", "main")]:
        assert "not known" in cause_of("converged", study, measure, True)


@pytest.mark.parametrize("name", PUBLISHED)
def test_every_design_runs_and_shows_nothing_when_every_response_is_a_lapse(name):
    learner = ModelLearner() if name in ("exp6", "exp8") else TheoryLearner("flat")
    for measure, found in (
        published_study(name).run(learner, epsilon=0, schedules=2, runs=60).items()
    ):
        # Sim 3's published chance is the mean of 1 / (inner states); lapses favour long paths.
        if name != "sim3" and not measure.startswith("correlation"):
            assert found.expected == pytest.approx(found.null, abs=1e-3)
        assert not found.power > 0.25


def test_the_verdict_rule():
    def verdict(low, high, published, human=None):
        return verdicts.verdict(
            verdicts.of_runs(np.linspace(low, high, 201), 0.5), published, human
        )

    assert verdict(0.4, 0.6, 0.59) == "reproduced"
    assert verdict(0.7, 0.9, 0.65) == verdict(0.55, 0.68, 0.7) == "same direction"
    assert verdict(0.5, 0.6, 0.9) == "not reproduced"  # on the right side, and far too small
    assert verdict(0.45, 0.6, 0.7) == verdict(0.7, 0.9, 0.4) == "not reproduced"
    assert verdict(0.1, 0.3, None, human=0.2) == "same direction"
    assert verdict(0.1, 0.3, None, human=0.7) == verdict(0.5, 0.5, 0.7) == "not reproduced"


@pytest.mark.slow
def test_the_command_gives_json_tables_figures_and_a_page(capsys, tmp_path):
    words = ["EXP-6", "exp2", "--schedules", 8, "--json"]
    status, out, _ = command(capsys, *words, "--out", tmp_path / "out")
    data = json.loads(out)
    assert (status, list(data["studies"])) == (0, ["exp2", "exp6"])
    rows = by_measure(data["studies"]["exp2"])
    assert list(rows["bad"])[:5] == ["measure", "human", "published", "ours", "verdict"]
    assert (rows["good"]["human"], rows["good"]["published"]) == (32 / 76, 23 / 76)
    assert rows["bad vs good"]["ours"] == pytest.approx(rows["bad"]["ours"] - rows["good"]["ours"])
    assert all(bool(row["cause"]) == (row["verdict"] != "reproduced") for row in rows.values())
    assert sum(data["counts"]["measures"].values()) == 7
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert table["ours"][:6].tolist() == pytest.approx([row["ours"] for row in rows.values()])
    figures = sorted(path.name for path in (tmp_path / "out" / "figures").iterdir())
    assert figures == ["exp2.png", "exp6.png", "overview.png"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert re.findall(r'src="(\w+):', page) == ["data"] * 3
    assert command(capsys, *words)[1] == out != command(capsys, *words, "--seed", 1)[1]


def test_a_figure_at_the_end_of_the_range_is_pointed_out():
    every_edge = Variant("", ModelLearner(sampled_links=False))
    result = rerun(PUBLISHED["exp7"](), "converged", every_edge, 8, 0)
    [row], notes = result.rows, " ".join(result.notes)
    assert row.tail == pytest.approx(binom.sf(107, 174, row.ours), abs=0.007)  # 4 errors
    assert "at the edge of the range" in notes and "30, 20 and 10" in notes


@pytest.mark.slow
def test_the_three_procedures_side_by_side(capsys, tmp_path):
    words = ["exp6", "exp7", "--schedules", 8, "--json"]
    data = json.loads(command(capsys, *words, "--all-three", "--out", tmp_path)[1])
    alone = json.loads(command(capsys, *words, "--as-published")[1])
    assert set(alone) == set(data) - {"columns"}
    mines, rewards = data["columns"]
    assert rewards["converged"] == data["studies"]["exp7"][0]["ours"]
    assert rewards["as_published"] == alone["studies"]["exp7"][0]["ours"] != rewards["converged"]
    assert mines["extended"] is None and 0.2 < rewards["extended"] < 0.8
    assert pd.read_csv(tmp_path / "columns.csv")["extended"][1] == pytest.approx(
        rewards["extended"]
    )
    assert "as published" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_long_walk_teaches_what_the_graph_would():
    world = World(nx.barbell_graph(3, 0))
    rule = BoundaryPress([(2, 3)], hamiltonian=0)
    study = Study({"main": Condition(world, rule, 5)}, {"it": Rate("main border", test=None)})

    def expected(learner):
        return study.run(learner, epsilon=1, schedules=20, runs=1)["it"].expected

    long, short = (
        expected(WalkLearner(lambda world, rng, n=steps: random_walks(world, 1, n, seed=rng)))
        for steps in (2_000, 1)
    )
    # 2,000 draws, of which at least 400 are effective, give an error of 0.022.
    assert long == pytest.approx(expected(ModelLearner()), abs=0.09)
    assert short < long - 0.09


@pytest.mark.slow
def test_drift_finds_the_groups_of_exp7_in_the_rewards_that_people_saw():
    drift = PROCEDURES["extended"].variants()["exp7"]
    learner = ModelLearner("tomov_drift", persistence=0.88, sampled_links=False)
    [row] = rerun(PUBLISHED["exp7"](), "extended", drift._replace(learner=learner), 60, 0).rows
    assert row.ours == pytest.approx(0.63, abs=0.02 + 4 * row.error)  # an independent calculation
    assert row.ours > 0.5 + 3 * row.error


def test_a_study_gives_the_same_alone_as_among_others():
    alone, among = (reproduce(names, schedules=8).table() for names in (["exp4"], ["exp1", "exp4"]))
    assert alone.iloc[0].equals(among.iloc[1])


@pytest.mark.slow
def test_the_neural_panels_and_solways_graphs(tmp_path):
    done = reproduce(["neural", "solway"], schedules=8)
    ours = done.table().set_index("measure")["ours"]
    assert ours.iloc[:4].tolist() == [3, 1, 1, 1]
    assert ours["F: distance grows with the gap"] > 0.2
    assert ours.filter(like="match").tolist() == [1] * 5
    assert ours["exp 1: first bus stop"] == pytest.approx(0.6 + 0.4 * 0.2)
    # The centre is as good on either side, and is the first bridge end on only one of them.
    assert 0.4 < ours["exp 2: stop on the way"] < 0.7
    bits = done.results["solway"].details["solway1"]["description_length"]
    assert bits == pytest.approx(226.36 / np.log(2), abs=0.02)
    done.save(tmp_path)
    assert len(list((tmp_path / "figures").iterdir())) == 2


@pytest.mark.slow
def test_side_analyses_are_labelled_and_leave_the_headline_alone():
    done = reproduce(["exp5", "exp7"], side=["mixture", "random-rewards"], schedules=8)
    headline = done.table().set_index("measure")["ours"]
    assert headline["main"] == reproduce(["exp7"], schedules=8).table()["ours"][0]
    side = done.side_table().set_index(["variant", "measure"])["ours"]
    # A flat planner goes the short way, so only a lapse takes it to 5.
    assert side["50% flat", "bad"] == pytest.approx((headline["bad"] + 0.2) / 2, abs=0.01)
    assert "Side analysis mixture" in str(done)


def test_the_help_names_every_side_analysis(capsys):
    with pytest.raises(SystemExit):
        command(capsys, "--help")
    assert set(ANALYSES) <= set(re.findall(r"\w+", capsys.readouterr().out))


@pytest.mark.slow
def test_theories_are_computed_beside_the_authors_judgement(tmp_path):
    own = tmp_path / "<mine>.py"
    own.write_text(
        "from hierarchy_ppl.rivals import Theory\n"
        "class Downhill(Theory):\n"
        "    def next_move_probabilities(self, start, goal):\n"
        "        return {min(self.world.graph[start]): 1.0}\n"
    )
    theories = ["Solway", "association", "diffusion_kernel", own]
    done = reproduce(["exp1", "exp6"], theories=theories, schedules=40)
    assert [(row.computed, row.authors) for row in done.theories] == [
        ("no", "no: fixed tasks"),
        ("silent", "no: has no rewards"),
        ("yes", "yes"),
        ("silent", None),
        ("silent", None),
        ("yes", "yes"),
        ("yes", None),
        ("silent", None),
    ]
    done.save(tmp_path)
    assert "&lt;mine&gt;.py" in (tmp_path / "report.html").read_text()


def test_the_approximation_of_mcnamee_says_so_wherever_it_is_reported(tmp_path):
    done = reproduce(["sim2"], theories=["mcnamee_approx"], schedules=8)
    [row] = done.theories
    done.save(tmp_path)
    assert row.authors == "yes" and "approximation" in row.caveat
    assert "approximation" in str(done)
    for name in ("report.html", "theories.csv"):
        assert "approximation" in (tmp_path / name).read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["exp9"], "no study 'exp9'"),
        (["exp1", "--side", "mixture"], "is for exp5"),
        (["exp1", "--extended"], "no extended model for exp1"),
        (["exp7", "--as-published", "--side"], "beside the converged posterior"),
        (["neural", "--theories"], "name such a study"),
        (["--theories", "freud"], "no model named 'freud'"),
        (["--human-data", "nowhere"], "no such folder"),
        (["--schedules", 10**9], "limited"),
    ],
)
def test_bad_input_is_refused_before_any_work(capsys, tmp_path, words, message):
    status, out, error = command(capsys, *words, "--out", tmp_path / "out")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not (tmp_path / "out").exists()
