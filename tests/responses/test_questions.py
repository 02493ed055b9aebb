"""A question means the same in every command, and a faulty response is refused."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl import studies as st
from hierarchy_ppl.design import Workers, design
from hierarchy_ppl.fitting import Response, predict, screen, simulate
from hierarchy_ppl.fitting.screening import exclusions
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.responses.lookup import columns_of

STAR = hp.World(nx.star_graph(3))
FLAT = {"models": "flat", "schedules": 2, "workers": Workers(processes=1)}


class Likes(Response):
    question = ("cue",)

    def options(self, world, trial):
        return ["yes", "no"]

    def probabilities(self, hierarchy, trial):
        return {self.options(None, trial)[0]: 1.0}


@pytest.mark.parametrize("as_table", [False, True])
def test_design_keeps_to_the_options_that_a_test_offers(as_table):
    rows = [{"start": 0, "goal": 1, "options": (1, 2)}]
    schedule = pd.DataFrame(rows) if as_table else st.Schedule(questions=iter(rows))
    found = design(STAR, schedule, **FLAT)
    assert found.loc[0, ["expected", "null"]].tolist() == pytest.approx([0.8, 0.5])


def test_design_keeps_to_the_bus_stops_that_are_offered():
    found = design(STAR, st.Schedule(questions=[{"options": (1, 2)}]), response="bus_stop", **FLAT)
    assert found.loc[0, "null"] == 0.5


def test_a_study_refuses_a_column_that_it_would_ignore():
    with pytest.raises(hp.InputError, match="posed by start and goal, not options"):
        st.Ask("move", 1, start=0, goal=1, options=(1, 2))


def test_a_table_stands_for_a_schedule_whatever_was_answered():
    table = pd.DataFrame({"participant": [1, 2], "cue": 3, "answer": ["yes", "no"]})
    trials = simulate(STAR, table, 3, model="flat", response=Likes, epsilon=1)
    assert trials[["cue", "answer"]].to_numpy().tolist() == [[3, "yes"]] * 3


@pytest.mark.parametrize("options", [[-1, 1], ["none", "some"]])
def test_answers_that_look_like_missing_states_are_scored(options):
    rating = type("Rating", (Likes,), {"options": lambda *_: options})
    table = pd.DataFrame({"cue": [1], "answer": options[:1]})
    assert predict(STAR, table, model="flat", response=rating)["chosen"].tolist() == [True, False]


def test_responses_may_share_their_column_of_answers():
    other = type("Other", (Likes,), {"question": ("target",)})
    assert columns_of((Likes(), other())) == {"answer": ("cue", "target")}


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("options", ["yes", "NA"], "reads as a blank"),
        ("options", [[1, 2], [2, 3]], "that all differ"),
        ("options", None, "that all differ"),
        ("probabilities", [0.5, 0.5], "a dict of probabilities"),
        ("lapse", [1.0, 0.0], "some probability to the option 'no'"),
        ("lapse", {"yes": 0.5, "no": 0.5}, "each of the 2 options"),
        ("batch", np.array([[0.5, 0.1]]), "rows of probabilities"),
    ],
)
def test_what_a_response_gives_is_checked(method, given, message):
    faulty = type("Faulty", (Likes,), {method: lambda *_: given})
    with pytest.raises(hp.ModelError, match=message):
        predict(STAR, pd.DataFrame({"cue": [1]}), model="flat", response=faulty)


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_accuracy_follows_one_way_edges():
    world = hp.World(nx.DiGraph([(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (4, 0)]))
    table = screen(pd.DataFrame({"participant": ["a"], "goal": 3, "path": "0 1 2 3"}), world)
    assert table.loc["a", ["accuracy", "chance"]].tolist() == [1.0, 0.5]


def test_answered_questions_do_not_make_anyone_incomplete():
    rows = {"goal": [1, None], "path": ["0 1", None], "cue": [None, 1], "answer": [None, "yes"]}
    table = pd.DataFrame(rows | {"participant": "a"})
    trials = read_trials(table, STAR, questions={"answer": ["cue"]})[0]
    assert exclusions(trials, STAR, "completeness < 0.9")[0].all()


def test_a_study_learns_nothing_from_real_participants_questions():
    rows = {"goal": [None, 1], "path": [None, "0 1"], "cue": [1, None], "answer": ["yes", None]}
    table = pd.DataFrame(rows | {"participant": "a"})
    trials = read_trials(table, STAR, questions={"answer": ["cue"]})[0]
    paired = st.Condition(STAR, st.Ask(Likes, "yes", cue=1), trials)
    found = st.Study({"a": paired}, {"it": st.Rate("a")}).run(st.TheoryLearner("flat"), runs=10)
    assert found["it"].expected == pytest.approx(0.8)


def test_random_tasks_avoid_a_trip_that_is_asked_about():
    trip = {"start": 1, "goal": 2}
    drawn = st.Schedule(st.Stage(random=200), questions=[trip]).draw(STAR)
    assert len(seen := {task[:2] for task in drawn}) == 10 and not seen & {(1, 2), (2, 1)}
    assert st.Ask("subgoal", 0, **trip).tests == [(1, 2)]
