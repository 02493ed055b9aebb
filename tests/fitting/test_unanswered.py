"""A trial that timed out is learned from, since the person saw its task, but is not scored."""

import json
import math

import pandas as pd
import pytest

from hierarchy_ppl.cli.main import main
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting import predict
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.worlds import builtin

RING = builtin("subway10")
TASKS = pd.DataFrame([(1, 3), (4, 6), (10, 7)] * 8 + [(6, 1)], columns=["start", "goal"])


def last_move(trials):
    moves = predict(RING, trials, epsilon=0.6, alpha=1.0)
    return moves[moves["option"] == 5]["probability"].iloc[-1]


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")
def test_timeouts_are_learned_from_and_not_scored(tmp_path, capsys):
    path = tmp_path / "timeouts.csv"
    rows = TASKS.assign(path=["null"] * 24 + ["6 5 4 3 2 1"])
    pd.concat([rows.assign(participant=name) for name in "ab"]).to_csv(path, index=False)
    trained, untrained = last_move(TASKS), last_move(TASKS.tail(1))
    assert trained > untrained + 0.2
    assert last_move(read_trials(path, RING)[0]) == pytest.approx(trained)
    assert last_move(read_trials(path, RING, keep_unanswered=False)[0]) == pytest.approx(untrained)

    settings = "--world subway10 --model tomov --set epsilon=0.6 --set alpha=1 --json"
    assert main(["fit", str(path), *settings.split()]) == 0
    output, said = capsys.readouterr()
    result = json.loads(output)
    assert result["trials"] == 2
    assert result["models"]["tomov"]["elpd"] == pytest.approx(2 * math.log(trained), rel=1e-4)
    assert said.count("Kept 48 trials with no response") == 1


def test_predict_refuses_trials_on_several_worlds():
    with pytest.raises(InputError, match="column 'world' has 2 values"):
        predict(RING, TASKS.head(2).assign(world=["ring", "grid"]))


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")
@pytest.mark.parametrize("model", ["q_learning", "association"])
def test_a_timeout_teaches_no_route(model):
    rows = pd.DataFrame({"start": [1, 1, 1], "goal": [2, 2, 2], "path": ["", "", "1 2"]})
    trials, _ = read_trials(rows, RING)
    assert predict(RING, trials, model=model)["probability"].tolist() == pytest.approx([0.5] * 6)
