"""No command treats a model by its name: a copy of its file gives the same results."""

import inspect
from contextlib import suppress
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from hierarchy_ppl import InputError, World, models
from hierarchy_ppl.design import Workers, design, recover
from hierarchy_ppl.fitting import fit, predict, simulate
from hierarchy_ppl.inference import probe
from hierarchy_ppl.models import choice
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.reproduction import reproduce
from hierarchy_ppl.rivals import NoPredictionError, load_theory, theory_names
from hierarchy_ppl.studies import Schedule, Stage

RING = World(nx.cycle_graph(6))
SCHEDULE = Schedule(Stage([(0, 1, 2), (3, 2, 2)], random=2), Stage([(0, 3)], phase="test"))
HERE = Workers(processes=1)
QUICK = {"pooling": "pooled", "chains": 2, "draws": 20}

pytestmark = pytest.mark.filterwarnings("ignore")


def copy_of(name, folder):
    module = getattr(models, name, None) or (choice.mixture if name == "mixture" else None)
    if module is None:
        source = inspect.getsource(kind := type(load_theory(name, RING)))
        around = vars(inspect.getmodule(kind))
        names = ", ".join(key for key in around if not key.startswith("__"))
        text = f"from {kind.__module__} import {names}\n{source}"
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


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS | FIRST)
def test_a_renamed_copy_gives_the_same_results(name, tmp_path):
    copy = copy_of(name, tmp_path)
    for command in (OTHERS | FIRST)[name]:
        assert_frame_equal(command(copy), command(name), rtol=1e-7, obj=command.__name__)


STEPS = pd.DataFrame({"subject": "a", "state": [0, 1, 2, 1, 0, 5, 0, 1]})
WALK = read_trials(STEPS, RING)[0].assign(rt_first_ms=500.0)
TASKS = SCHEDULE.table(RING, 1)
PAIR = TASKS.assign(reward=3.0, options=[(1, 4)] * len(TASKS))
ASKED = {"move": TASKS, "subgoal": TASKS, "press": WALK, "rt": WALK, "richer": PAIR}
SMALL = {"schapiro": {"networks": 2}}


def answers(model, **parameters):
    """To each response on which it is not silent."""
    found = {}
    for response, trials in ASKED.items():
        with suppress(NoPredictionError):
            found[response] = predict(RING, trials, model=model, response=response, **parameters)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in theory_names() if name != "tomov"])
def test_a_copy_or_an_empty_subclass_of_a_rival_answers_as_it_does(name, tmp_path):
    original = type(load_theory(name, RING))

    class Empty(original):
        pass

    expected = answers(original, **SMALL.get(name, {}))
    watches = name in ("association", "successor", "schapiro", "flat", "solway")
    assert expected and (not watches or {"press", "rt"} <= expected.keys())
    for model in (copy_of(name, tmp_path), Empty):
        found = answers(model, **SMALL.get(name, {}))
        assert found.keys() == expected.keys()
        for response, table in found.items():
            assert_frame_equal(table, expected[response], obj=response)


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_rivals_whole_file_or_its_class_as_model_is_that_rival(is_imported, tmp_path):
    text = Path(inspect.getfile(type(load_theory("schapiro", RING)))).read_text("utf-8")
    imported = "from hierarchy_ppl.rivals.schapiro import Schapiro as model"
    (file := tmp_path / "mine.py").write_text(imported if is_imported else text, "utf-8")
    given = {"response": "press", "networks": 2}
    expected = predict(RING, WALK, model="schapiro", **given)
    assert_frame_equal(predict(RING, WALK, model=file, **given), expected)


def test_a_subclass_that_learns_otherwise_is_not_swapped_for_the_form_it_inherits():
    association = type(load_theory("association", RING))

    class Deaf(association):
        def update(self, trial):
            pass

    class DeafThroughout(Deaf):
        class in_sequences(association.in_sequences):
            update = Deaf.update

    with pytest.raises(InputError, match="Deaf changes update"):
        predict(RING, WALK, model=Deaf, response="press")
    deaf = predict(RING, WALK, model=DeafThroughout, response="press")
    assert_frame_equal(
        deaf, predict(RING, WALK, model="association", response="press", learning_rate=0)
    )
    assert not deaf.equals(predict(RING, WALK, model="association", response="press"))


def test_a_generative_models_parameter_is_its_own_though_the_learner_has_that_name():
    def mine(world, *, epsilon=1.0):
        return models.tomov.model(world, alpha=epsilon)

    expected = load_theory("tomov", RING, alpha=0.25).boundary_score(0, 3)
    assert load_theory(mine, RING, epsilon=0.25).boundary_score(0, 3) == pytest.approx(expected)
    assert load_theory(mine, RING).boundary_score(0, 3) > expected + 0.01


def test_a_users_theory_may_keep_what_it_has_seen_under_that_name():
    class Mine(type(load_theory("flat", RING))):
        def reset(self):
            self.seen, self.beliefs = set(), {}

    assert_frame_equal(in_predict(Mine), in_predict("flat"))


@pytest.mark.slow
def test_a_file_that_takes_any_keyword_is_not_given_another_models(tmp_path):
    both = [copy_of("tomov_adjacent", tmp_path), "mixture"]
    table = design(RING, SCHEDULE, models=both, weight=0.0, schedules=2, workers=HERE)
    assert table["expected"][0] > table["expected"][1] == pytest.approx(0.5)
