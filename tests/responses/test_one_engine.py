"""A study's expectation, `predict` and the mean of `simulate` agree, whatever is asked of whom."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from monte_carlo import MOST_ERRORS, errors

import hierarchy_ppl as hp
from hierarchy_ppl import studies as st
from hierarchy_ppl.fitting import fit, predict, simulate
from hierarchy_ppl.planning.batch import hierarchy_at
from hierarchy_ppl.responses.answering import of_hierarchies, of_hierarchy
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES
from hierarchy_ppl.responses.question import question_in
from hierarchy_ppl.rivals import NoPredictionError, PartitionTheory, Theory

ODD = Path(__file__).parents[2] / "examples" / "responses" / "odd_one_out.py"
WORLD = hp.World(
    nx.Graph([*nx.cycle_graph(6).edges, (1, 3)]),
    tasks=[(0, 1, 2), (3, 4, 1)],
    rewards=[(1, 30.0), (4, 5.0)],
    hidden=[(0, 2), (2, 5)],
)
PEOPLE = 1_500
# Each response with a question, and the option that is counted.
ASKED = {
    "move": ({"start": 0, "goal": 4}, 5),
    "moves": ({"start": 0, "goal": 4}, 5),
    "route": ({"start": 0, "goal": 4, "path": (0, 5, 4)}, (0, 5, 4)),
    "subgoal": ({"start": 0, "goal": 3}, 1),
    "bus_stop": ({}, 1),
    "press": ({"path": (1, 2)}, True),
    "match": ({"cue": 1, "options": (2, 5)}, 2),
    "same": ({"cue": 1, "target": 3}, "yes"),
    "waypoint": ({"start": 0, "goal": 3, "target": 1}, "yes"),
    "richer": ({"options": (2, 5)}, 2),
    "reveal": ({}, (0, 2)),
    ODD: ({"options": (0, 1, 4)}, 4),
}


class Thirds(PartitionTheory):
    def partitions(self):
        return [[0, 0, 1, 1, 2, 2], [0, 1, 1, 1, 0, 0]], [0.7, 0.3]


class Numbered(Theory):
    """It has no partitions, and favours the states with low numbers."""

    def subgoal_scores(self):
        return {state: -float(state) for state in self.world.nodes}

    def boundary_score(self, first, second):
        return float(first + second)

    def next_move_probabilities(self, start, goal):
        weights = {move: 1 / (1 + move) for move in self.world.graph[start]}
        return {move: weight / sum(weights.values()) for move, weight in weights.items()}

    def reward_estimates(self):
        return self.subgoal_scores()


MODELS = {"generative": "tomov", "partitions": Thirds, "planner": "flat", "scores": Numbered}
SILENT = {
    "partitions": ["richer", "reveal"],
    "planner": ["richer", "reveal"],
    "scores": ["reveal", ODD],
}


def test_every_response_with_options_to_count_is_here():
    assert BUILT_IN_RESPONSES.keys() - ASKED.keys() == {"rt", "move_times", "waypoint_time"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("response", ASKED, ids=lambda each: Path(each).stem)
def test_the_three_agree(response, kind):
    model, (question, counted) = MODELS[kind], ASKED[response]
    asked = st.Condition(WORLD, st.Ask(response, counted, **question), 1)
    study = st.Study({"main": asked}, {"it": st.Rate("main", test=None)})
    row = {"start": 1 if response == "press" else None} | question
    table = pd.DataFrame([row | {"participant": person} for person in range(PEOPLE)], dtype=object)
    given = {"model": model, "response": response}
    if response in SILENT.get(kind, ()):
        with pytest.raises(NoPredictionError):
            study.run(st.TheoryLearner(model))
        with pytest.raises(NoPredictionError):
            predict(WORLD, table[:1], **given)
        return
    expected = study.run(st.TheoryLearner(model), runs=10)["it"].expected
    predicted = predict(WORLD, table[:1], **given)
    [chance] = predicted["probability"][[each == counted for each in predicted["option"]]]
    assert expected == pytest.approx(chance, abs=1e-6)
    cells = simulate(WORLD, table, **given)[asked.rule.response.answer]
    hits = [(cell[1] if response in ("move", "moves") else cell) == counted for cell in cells]
    assert errors(np.array(hits), chance) < MOST_ERRORS


@pytest.mark.parametrize("has_links", [False, True])
@pytest.mark.parametrize("name", ["move", "press", "match", "same"])
def test_a_batch_form_gives_what_the_plain_one_does(name, has_links):
    draws = hp.infer(WORLD, chains=1, draws=150).samples
    levels, bridges = draws["cluster"][0][:, None], draws["bridges"][0] if has_links else None
    question = question_in(WORLD, BUILT_IN_RESPONSES[name], ASKED[name][0])
    assert question.response.batch(WORLD, levels, bridges, question.trial) is not None
    plain = [
        of_hierarchy(hierarchy_at(WORLD, levels, bridges, row), question) for row in range(150)
    ]
    assert of_hierarchies(WORLD, levels, bridges, [question])[:, 0] == pytest.approx(
        np.array(plain)
    )


@pytest.mark.parametrize(
    ("response", "text"),
    [
        ("richer", "subject,options,choice\na,2 5,2\nb,2 5,5\n"),
        ("reveal", "subject,reveal\na,2 0\nb,2 5\n"),
    ],
)
def test_the_questions_of_experiments_6_and_8_can_be_fitted(response, text, tmp_path):
    (tmp_path / "answers.csv").write_text(text)
    question, counted = ASKED[response]
    asked = st.Condition(WORLD, st.Ask(response, counted, **question), 1)
    chance = st.Study({"a": asked}, {"it": st.Rate("a")}).run(runs=10, epsilon=0.7)["it"].expected
    result = fit(tmp_path / "answers.csv", WORLD, models="tomov", response=response, epsilon=0.7)
    assert result["tomov"].elpd == pytest.approx(np.log(chance * (1 - chance)))
