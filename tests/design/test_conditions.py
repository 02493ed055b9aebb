"""Between-subject designs, one's own studies, and counterbalanced names."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hierarchy_ppl as hp
from hierarchy_ppl import studies as st
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.design import (
    Workers,
    counterbalance_names,
    design,
    design_of_study,
    trial_lists,
    write_trial_lists,
)
from hierarchy_ppl.design.power import _critical_value, difference_power, sizes_for_difference
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers import read_trials, write_trials

RING = hp.World(nx.cycle_graph(6))
QUICK = {"schedules": 2, "workers": Workers(processes=1)}
TRAINING = {"a": st.Stage([(0, 1, 4), (3, 2, 4)]), "b": st.Stage([(0, 5, 4), (3, 4, 4)])}
SCHEDULES = {n: st.Schedule(s, st.Stage([(0, 3)], phase="test")) for n, s in TRAINING.items()}
STUDY_FILE = """
import networkx as nx
from hierarchy_ppl import World, studies as st
ring, rule = World(nx.cycle_graph(6)), st.FirstMove(0, 2, move=1)
main = st.Condition(ring, rule, 9, schedule=st.Schedule(st.Stage([(3, 4)])))
study = st.Study({"main": main}, {"rate": st.Rate("main", comparisons=%d)})
"""


def summed_power(size, first, second, is_barnards=True):
    """Over every 2×2 table, by its expected counts."""
    x, y = np.ogrid[: size + 1, : size + 1]
    hits, misses = (x + y) / 2, size - (x + y) / 2
    cells = (x, hits), (y, hits), (size - x, misses), (size - y, misses)
    with np.errstate(invalid="ignore"):
        statistic = sum((seen - expected) ** 2 / expected for seen, expected in cells)
    chances = stats.binom.pmf(x, size, first) * stats.binom.pmf(y, size, second)
    critical = _critical_value(size, 0.05) if is_barnards else stats.chi2.isf(0.05, 1)
    return chances[statistic > critical + 1e-9].sum()


@pytest.mark.parametrize("rates", [(0.35, 0.65), (0.8, 0.5), (0.0, 0.1), (1.0, 0.0), (0.97, 0.8)])
def test_the_size_for_a_difference_matches_a_sum_over_every_table(rates):
    sizes = np.arange(1, 130)
    powers = np.array([summed_power(size, *rates) for size in sizes])
    assert [difference_power(size, *rates, 0.05) for size in sizes] == pytest.approx(powers)
    expected = sizes[powers >= 0.8][0], sizes[powers < 0.8][-1] + 1
    assert sizes_for_difference(*rates, 0.8, 0.05) == expected


@pytest.mark.parametrize("size", [*range(1, 13), 25, 100])
def test_the_test_of_a_difference_keeps_its_level(size):
    for level in (0.05, 0.01):
        rates = np.linspace(0, 1, 41)
        assert max(difference_power(size, rate, rate, level) for rate in rates) <= level


@pytest.mark.parametrize("size", [2, 3, 4, 7])
def test_in_small_groups_it_is_barnards_test(size):
    power = sum(
        stats.binom.pmf(x, size, 0.2) * stats.binom.pmf(y, size, 0.9)
        for x, y in np.ndindex(size + 1, size + 1)
        if stats.barnard_exact([[x, y], [size - x, size - y]], n=8).pvalue <= 0.05
    )
    assert difference_power(size, 0.2, 0.9, 0.05) == pytest.approx(power)


def test_a_studys_own_chi_squared_test_is_not_planned_for_groups_under_ten():
    groups = {
        name: st.Condition(RING, st.FirstMove(0, goal, 1), 5, schedule=st.Schedule())
        for name, goal in (("a", 2), ("b", 4))
    }
    study = st.Study(groups, {"gap": st.Difference("a", "b")})
    assert design(study, models="flat", epsilon=1, **QUICK)["needed"].tolist() == [10]


@pytest.mark.slow
def test_several_schedules_agree_with_the_same_study_simulated():
    table = design(RING, SCHEDULES, 60, epsilon=0.5, **QUICK).set_index(["model", "condition"])
    gap = table.loc["tomov", "b - a"]
    assert gap["expected"] < -0.1 and gap["needed_in_all"] == 2 * gap["needed"]
    assert pd.isna(table.loc["flat", "needed"]).all()
    rule = st.FirstMove(0, 3, gap["move"])
    groups = {name: st.Condition(RING, rule, 5, schedule=own) for name, own in SCHEDULES.items()}
    study = st.Study(groups, {"gap": st.Difference("b", "a"), "untested": st.Rate("a", test=None)})
    (own,) = design(study, participants=60, models="tomov", epsilon=0.5, **QUICK).itertuples()
    assert own.expected == pytest.approx(gap["expected"], abs=1e-5)
    rates = table.loc["tomov", "expected"][["a", "b"]]
    assert gap["power"] == pytest.approx(summed_power(30, *rates))
    assert own.power == pytest.approx(summed_power(30, *rates, False), abs=4 * 0.5 / 2000**0.5)
    exact = summed_power(own.needed, *rates, False)
    assert own.simulated_power == pytest.approx(exact, abs=4 * 0.5 / own.runs**0.5)
    assert exact == pytest.approx(0.8, abs=0.06)


def test_conditions_may_differ_in_a_parameter_but_not_in_their_tests():
    test = st.Schedule(st.Stage([(0, 2)], phase="test"))
    table = design(RING, test, models="flat", epsilon={"calm": 0.8, "rushed": 0.2}, **QUICK)
    assert table["expected"].tolist() == pytest.approx([0.9, 0.6, -0.3])
    with pytest.raises(InputError, match="same tests"):
        design(RING, SCHEDULES | {"c": test}, **QUICK)


def test_the_command_takes_a_study_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    line = "design mine.py --model flat --schedules 2 --processes 1 --keep jobs --json"
    found = []
    for comparisons in (1, 10):
        Path("mine.py").write_text(STUDY_FILE % comparisons)
        assert main(f"{line} --participants 2 --lists l.csv".split()) == 0
        found += json.loads(capsys.readouterr().out)["effects"]
    assert found[0]["needed"] == 23 and found[1]["needed"] > 30
    assert pd.read_csv("l.csv")["goal"].tolist() == [4, 2] * 2
    Path("mine.py").write_text("study = 1")
    assert main(line.split()) == 2 and "a Study named study" in capsys.readouterr().err


@pytest.mark.slow
def test_a_studys_kept_jobs_follow_what_its_files_import(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "settings", settings := ModuleType("settings"))
    Path("mine.py").write_text(
        "import settings" + STUDY_FILE.replace("%d", "settings.tests").replace("0, 2,", "0, 3,")
    )
    Path("model.py").write_text(
        "import settings\nfrom hierarchy_ppl.models import tomov\n"
        "def model(world):\n    tomov.model(world, alpha=settings.alpha)\n"
    )

    def run(tests, alpha):
        vars(settings).update(tests=tests, alpha=alpha)
        workers = Workers(processes=1, folder="jobs")
        table = design_of_study("mine.py", models="model.py", schedules=2, workers=workers)
        return table["expected"][0], len(list(Path("jobs").iterdir()))

    first, again, other_model, other_study = run(1, 1.0), run(1, 1.0), run(1, 5.0), run(2, 5.0)
    assert first == again and (other_model[1], other_study[1]) == (2, 3)
    assert abs(first[0] - other_model[0]) > 1e-4


def test_each_name_stands_for_each_state_once_in_each_condition():
    lists = trial_lists(RING, SCHEDULES, 14)
    names = counterbalance_names(RING, lists, list("ABCDEFG"))
    joined = names.merge(lists[["participant", "condition"]].drop_duplicates())
    assert len(joined) == len(joined.drop_duplicates(["condition", "state", "name"])) == 2 * 6 * 7
    assert not names.duplicated(["participant", "name"]).any()
    assert counterbalance_names(RING, lists.head(27), list("ABCDEFG")).equals(names.head(18))
    for wrong, message in ((list("ABC"), "as many names"), ([*"ABCDE", "A "], "repeated")):
        with pytest.raises(InputError, match=message):
            counterbalance_names(RING, lists, wrong)


@pytest.mark.parametrize("pool", [None, ["=1", "red owl.png", "駅", "NA", "-1", "a,b", "7"]])
def test_an_experiment_that_knows_only_its_list_is_read_back(pool, tmp_path):
    lists = trial_lists(RING, SCHEDULES, 4)
    names = counterbalance_names(RING, lists, pool)
    for file in ("lists.json", "lists.csv"):
        write_trial_lists(lists, tmp_path / file, RING, names=names)
    rows = [
        {"subject": f"p{own['participant']}", "list": f"00{own['participant']}"}
        | trial
        | {"path": nx.shortest_path(nx.Graph(own["neighbours"]), trial["start"], trial["goal"])}
        for own in json.loads((tmp_path / "lists.json").read_text())["participants"]
        for trial in own["trials"]
    ]
    (tmp_path / "saved.json").write_text(json.dumps(rows))
    for key in (names, tmp_path / "lists.json", tmp_path / "lists.csv"):
        trials = read_trials(tmp_path / "saved.json", RING, names=key)[0]
        assert trials[["start", "goal"]].equals(lists[["start", "goal"]])
        assert [path[-1] for path in trials["path"]] == lists["goal"].tolist()
    write_trials(trials, tmp_path / "again.csv", RING, names=names)
    for source in (tmp_path / "again.csv", pd.DataFrame(rows)):
        assert read_trials(source, RING, names=names)[0]["path"].equals(trials["path"])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("Subject;Node;Picture\nann;0;cat\nann;1;dog\n", None),
        ("participant,state,name\nann,0,cat\nann,1,cat\n", "line 3: .* stands for both"),
        ("participant,state,name\nann,0,cat\nann,9,dog\n", "line 3: State '9'"),
        ("participant,state,name\nann,0,cat\nann,1,owl\n", "ann.csv, line 2: .*dog' is not in"),
        ("participant,state,name\nbob,0,cat\n", "no names for participant 'ann'"),
        ('participant,names\nann,"{"\n', "line 2: This is not valid JSON"),
    ],
)
def test_ones_own_table_of_names(key, message, tmp_path):
    (tmp_path / "ann.csv").write_text("start,goal,path\ncat,dog,cat>dog\n")
    (tmp_path / "key.csv").write_text(key)
    with pytest.raises(InputError, match=message) if message else nullcontext():
        trials = read_trials(tmp_path / "ann.csv", RING, names=tmp_path / "key.csv")[0]
        assert trials["path"].tolist() == [(0, 1)]


def test_the_command_writes_conditions_and_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("pictures.csv").write_text("Picture\n" + "\n".join(f"a {n}.png" for n in range(9)))
    line = "design subway9 --condition a=1 --condition b=2 --test 6 1 --model flat"
    line += " --set epsilon=0 --set b:epsilon=1 --schedules 2 --processes 1 --participants 4"
    assert main(f"{line} --lists l.csv --names pictures.csv --json".split()) == 0
    rows = json.loads(capsys.readouterr().out)["effects"]
    assert (rows[2]["condition"], abs(rows[2]["expected"])) == ("b - a", pytest.approx(0.5))
    lists = pd.read_csv("l.csv")
    assert lists["condition"].value_counts().to_dict() == {"a": 4, "b": 6}
    assert lists["start"].str.fullmatch(r"a \d.png").all() and lists["names"].count() == 4
