"""The published figures that the package holds, and reading participants' own data."""

import json

import pytest

import hierarchy_ppl as hp
from hierarchy_ppl import InputError, InputWarning
from hierarchy_ppl.reproduction import people, reproduce, results, verdicts
from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.studies import ModelLearner
from hierarchy_ppl.worlds import builtin

EXP1 = """participant,phase,trial,start,goal,path
1,train,1,6,1,6 7 8 9 10 1
1,test,2,7,2,7 8
1,test,3,6,1,6 5
2,train,1,1,3,1 2 3
2,Test,2,6,1,6 7
"""
NAMES = {"probes 1-3": "slope, probes 1-3", "probes 3-4": "slope, probes 3-4", None: "main"}


def figures_of(study):
    blank = dict.fromkeys(study.findings, verdicts.of_runs([0.0], 0.0))
    return {row.measure: row for row in results.rows_of(study, blank)}


def records(reference_data, name):
    found = json.loads((reference_data / "published.json").read_text())["figures"]
    return [record for record in found if record["study"] == name]


def assert_as_printed(value, printed):
    assert round(value, len(str(printed).partition(".")[2])) == printed


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_figures_held_are_the_published_ones(reference_data, name):
    rows = figures_of(PUBLISHED[name]()).values()
    for record in records(reference_data, name):
        for source, field in (("human", "human"), ("model", "published")):
            value = (record[source] or {}).get("value")
            if value is not None and "to node 7" not in record["measure"]:
                held = [getattr(row, field) for row in rows]
                assert pytest.approx(value, abs=0.006 if record["n"] == 7 else 1e-4) in held


@pytest.mark.parametrize("name", [f"exp{number}" for number in range(1, 9)])
def test_every_human_count_and_statistic_comes_out_of_the_data(reference_data, name):
    study = people.with_people(PUBLISHED[name](), people.find_files(reference_data / "human"))
    rows, checked = figures_of(study), 0
    for record in records(reference_data, name):
        if "to node 7" in record["measure"] or "correlation" in record["measure"]:
            continue
        row = rows[NAMES.get(record["condition"], record["condition"])]
        human, printed = record["human"] or {}, record["human_statistic"] or {}
        if "count" in human:
            assert (row.human_count, row.human_of) == (human["count"], human["of"])
        elif "F" in printed:
            assert_as_printed(row.human, human["value"])
            assert_as_printed(row.human_statistic, printed["F"])
        else:
            assert_as_printed(row.human_statistic, printed["chi2"])
        checked += 1
    assert checked >= len(study.conditions) // (2 if name == "exp8" else 1)


def test_simulated_participants_get_the_real_ones_training_alone(tmp_path):
    (tmp_path / "Exp1.CSV").write_text(EXP1)
    with pytest.warns(InputWarning, match="no exp6_counts.csv"):
        row = reproduce(["exp1", "exp6"], human_data=tmp_path).results["exp1"].rows[0]
    worlds = [builtin("subway10").replace(tasks=[task]) for task in ((6, 1), (1, 3))]
    to_five = sum(hp.infer(world).first_step_probabilities(6, 1)[5] for world in worlds) / 2
    assert (row.human_count, row.human_of) == (1, 2)
    paired = people.with_people(PUBLISHED["exp1"](), people.find_files(tmp_path))
    found = paired.study.run(ModelLearner(sampled_links=False), runs=10)["main"]
    assert (found.expected, found.error) == pytest.approx((0.2 + 0.6 * to_five, 0))


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("notes.txt", "", "has no human data"),
        ("exp1.csv", EXP1.replace("2,Test", "2,train"), "Participant '2' has 0 test trials"),
        ("exp1.csv", EXP1.replace("phase", "part"), "needs a column phase"),
        ("exp1.csv", EXP1.replace("1 2 3", "1 3"), "line 5"),
        ("exp3.csv", EXP1, "has 0 probe trials"),
        ("exp2.csv", "condition,phase,start,goal,path\nbad,test,6,1,6 5\n", "bad, control, good"),
        ("exp6_counts.csv", "choice,count\n3,2\n4,1\n", "line 3"),
        ("exp6_counts.csv", "choice,count\n3,2\n7,1\n3,2\n", "line 4"),
        ("exp8.csv", "graph,choice\n1,C\n", "line 2.*A, B"),
        ("exp8.csv", "graph,choice\n1,a\n", "no choice for graph 2"),
    ],
)
def test_faulty_data_is_refused_with_its_place(tmp_path, file, text, message):
    (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=message):
        reproduce([file[:4] if file.startswith("exp") else "exp1"], human_data=tmp_path)
