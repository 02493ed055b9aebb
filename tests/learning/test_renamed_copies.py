"""No command treats a model by its name: a copy of its file gives the same results."""

import inspect
from pathlib import Path

import networkx as nx
import pytest
from pandas.testing import assert_frame_equal

from hierarchy_ppl import World, models
from hierarchy_ppl.design import Workers, design, recover
from hierarchy_ppl.fitting import fit, predict, simulate
from hierarchy_ppl.inference import probe
from hierarchy_ppl.models import choice
from hierarchy_ppl.reproduction import reproduce
from hierarchy_ppl.rivals import load_theory
from hierarchy_ppl.studies import Schedule, Stage

RING = World(nx.cycle_graph(6))
SCHEDULE = Schedule(Stage([(0, 1, 2), (3, 2, 2)], random=2), Stage([(0, 3)], phase="test"))
HERE = Workers(processes=1)
QUICK = {"pooling": "pooled", "chains": 2, "draws": 20}

pytestmark = pytest.mark.filterwarnings("ignore")


def copy_of(name, folder):
    module = getattr(models, name, None) or getattr(choice, name, None)
    if module is None:
        source = inspect.getsource(kind := type(load_theory(name, RING)))
        text = f"from {kind.__module__} import *\n{source}"
    else:
        text = Path(module.__file__).read_text("utf-8")
    (folder / "copy.py").write_text(text.replace(f'name = "{name}"', 'name = "copy"'), "utf-8")
    return str(folder / "copy.py")


def in_predict(model):
    trials = SCHEDULE.table(RING, 2)
    return predict(RING, trials, model=model)


def in_subgoals(model):
    return predict(RING, SCHEDULE.table(RING, 1), model=model, response="subgoal")


def in_simulate(model):
    return simulate(RING, SCHEDULE, 3, model=model)


def in_design(model):
    return design(RING, SCHEDULE, models={"it": model}, schedules=2, workers=HERE)


def in_fit(model):
    trials = simulate(RING, SCHEDULE, 3, model="flat")
    return fit(trials, RING, models={"it": model}, checks=False, **QUICK)["it"].participants


def in_recover(model):
    found = recover(RING, SCHEDULE, 3, models={"it": model}, datasets=1, workers=HERE, **QUICK)
    return found.estimates


def in_probe(model):
    return probe(RING.replace(hidden=[(0, 2), (0, 3)]), model=model)


def in_reproduce(model):
    found = reproduce(["exp6", "exp7"], theories=[model], schedules=8)
    return found.theory_table().drop(columns=["theory", "authors"])


def in_sim2(model):
    return reproduce(["sim2"], theories=[model]).theory_table()[["computed", "expected"]]


CHEAP = in_predict, in_subgoals, in_simulate, in_design
COSTLY = in_fit, in_recover, in_probe, in_reproduce
FIRST = {
    "tomov": CHEAP + COSTLY,
    "mixture": CHEAP,
    "flat": CHEAP,
    "solway": (*CHEAP, in_sim2),
    "association": (in_predict, in_simulate, in_design),
}
# The other generative models take the same road as the first, so one command stands for all.
OTHERS = {name: (in_predict,) for name in models.__all__ if name != "learned_alpha"}


@pytest.mark.parametrize("name", OTHERS | FIRST)
def test_a_renamed_copy_gives_the_same_results(name, tmp_path):
    copy = copy_of(name, tmp_path)
    for command in (OTHERS | FIRST)[name]:
        assert_frame_equal(command(copy), command(name), rtol=1e-7, obj=command.__name__)


def test_a_file_that_takes_any_keyword_is_not_given_another_models(tmp_path):
    both = [copy_of("tomov_adjacent", tmp_path), "mixture"]
    table = design(RING, SCHEDULE, models=both, weight=0.0, schedules=2, workers=HERE)
    assert table["expected"][0] > table["expected"][1] == pytest.approx(0.5)
