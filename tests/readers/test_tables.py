import csv
import io

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.readers import (
    find_state,
    load_world,
    read_hidden,
    read_partition,
    read_rewards,
    read_tasks,
)
from hierarchy_ppl.readers.numerals import parse_number
from hierarchy_ppl.readers.table import read_table
from hierarchy_ppl.tables import write_csv
from hierarchy_ppl.worlds import World, builtin

RING = builtin("subway9")
NAMES = st.text("a1 ,;|\t\n\"'=+-@#.é", min_size=1, max_size=5).filter(lambda t: t == t.strip())


def world_of(*states):
    return World(nx.empty_graph(states))


@given(
    st.lists(st.tuples(NAMES, NAMES).filter(lambda row: "'" not in row[0][0] + row[1][0])),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_and_their_lines_are_read_back(save, rows, separator, ending, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerow(["Start", " GOAL "])
    lines = []
    for row in rows:
        writer.writerow(["", ""])
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    table = read_table(save("cells.csv", text.getvalue()), ("start", "goal"))
    assert list(zip(table.column("start"), table.column("goal"), strict=True)) == rows
    assert table.lines == lines


@given(st.floats(-1e99, 1e99))
def test_any_float_is_read_with_either_mark(value):
    assert parse_number(repr(value)) == value
    assert parse_number(repr(value).replace(".", ","), ",") == value


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["1,5", "1.234,5", "−2"], [1.5, 1234.5, -2]),
        (";", ["1,234"], [1.234]),
        (",", ["1.234"], [1.234]),
        (",", ['"1,234"', "0.5"], [1234, 0.5]),
        (",", ['"1,234"', '"0,5"'], [1.234, 0.5]),
        ("\t", ["1 234,5", "1E+03"], [1234.5, 1000]),
    ],
)
def test_rewards_in_any_locale(save, separator, cells, values):
    text = f"state{separator}reward\n" + "".join(f"1{separator}{cell}\n" for cell in cells)
    assert read_rewards(save("rewards.csv", text), RING) == [(1, value) for value in values]


def test_tasks_keep_their_order_and_unused_columns_are_named(save):
    path = save("tasks.csv", "Pilot 2\nGoal,Start,Count,note\n1,9,2.0,x\n3,2,1,\n1,9,1\n")
    with pytest.warns(InputWarning) as caught:
        assert read_tasks(path, RING) == [(9, 1, 2), (2, 3, 1), (9, 1, 1)]
    assert [str(warning.message).split(": ", 1)[1] for warning in caught] == [
        "Skipped 1 line above the header.",
        "Ignored 1 column: 'note'.",
    ]


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_tasks, "1,2\n", "line 1: Expected a header with start,goal"),
        (read_tasks, "start,goal,start\n1,2,3\n", "2 columns named 'start'"),
        (read_tasks, "start,goal,count\n1,2,1.5\n", "line 2: The count 1.5"),
        (read_tasks, "start,goal,count\n1,2,1.000\n", "line 2: The count '1.000'"),
        (read_tasks, "start,goal,count\n1,2,1e9\n1,2,1\n", "line 3: .*limit"),
        (read_rewards, "state,reward,time\n1,2,1\n1,2,noon\n", "line 3: The time 'noon'"),
        (read_rewards, "state,reward,time\n1,2,2024-01-05\n", "line 2: The time '2024-01-05'"),
        (read_rewards, "state,reward,Date\n1,2,2024-01-05\n", "'Date' is not read.* the time"),
        (read_tasks, "start,goal,weight\n1,2,0.5\n", "'weight' is not read.* the count"),
        (read_rewards, "state,reward\n1,2,5\n", "line 2: The row has more"),
        (read_rewards, "state,reward\n1,2\n1,inf\n", "line 3: The reward 'inf'"),
        (read_rewards, 'state,reward\n1,"1,234"\n', "could be 1234 or 1.234"),
        (read_rewards, "state;reward\n1;1.234\n", "could be 1.234 or 1234"),
        (read_rewards, "state;reward\n1;1.5\n1;2,5\n", "line 3: .*another decimal mark"),
        (read_hidden, "source,target\n1,3\n2,1\n", "line 3: .*also an edge"),
        (read_hidden, "source,target\n1,1.0\n", "line 2: .*itself"),
        (read_partition, "state,cluster\n1,a\n1,b\n", "line 3: .*already"),
        (read_partition, "state,cluster\n1,a\n", "8 of the states"),
    ],
)
def test_refusals(save, reader, text, message):
    with pytest.raises(InputError, match=message):
        reader(save("table.csv", text), RING)


@pytest.mark.parametrize(
    ("states", "text", "found"),
    [
        ((1, 2), "1.0", 1),
        ((1, 2), "1E+00", 1),
        (("1", "12"), "1,20E+01", "12"),
        (("1", "1.0"), "1.0", "1.0"),
        (("007", "7"), "7", "7"),
        (((3, 4), (4, 3)), "3,4", (3, 4)),
        (("(3, 0)", "3"), "( 3 ,0 )", "(3, 0)"),
        (("Baker's Café", "b"), "Baker’s\u00a0Cafe\u0301 ", "Baker's Café"),
    ],
)
def test_find_state(states, text, found):
    assert find_state(world_of(*states), text) == found


@pytest.mark.parametrize(
    ("states", "text", "message"),
    [
        (("1", "01"), "1.0", "could be '1' or '01'"),
        ((1, 1000), "1,000", "could be '1' or '1000'"),
        ((1, 120_000_000_000), "1.2E+11", "not in the graph"),
        (("007", "8"), "7", "not in the graph"),
        (("a", "b"), "0", "such as 'a', 'b'"),
        (("Brixton", "Epping"), "brixtn", "Did you mean 'Brixton'"),
    ],
)
def test_find_state_does_not_guess(states, text, message):
    with pytest.raises(InputError, match=message):
        find_state(world_of(*states), text)


@given(st.lists(NAMES | st.integers(-3, -2) | st.just((3, 4)), min_size=1, unique_by=str))
def test_written_states_are_read_back(save, states):
    path = save("partition.csv", "")
    write_csv(pd.DataFrame({"state": states, "cluster": states}), path)
    assert read_partition(path, world_of(*states)) == {state: str(state) for state in states}


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame(
        {"=a": pd.Categorical(["@x", "-1+2", None]), "n": [-1e-9, 2.0, None]},
        index=pd.Index(["+b", "-3", "c"], name="state"),
    )
    write_csv(frame, tmp_path / "out.csv", index=True)
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "state,'=a,n",
        "'+b,'@x,-1e-09",
        "-3,'-1+2,2.0",
        "c,,",
    ]
    assert frame.iloc[0, 0] == "@x"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(UnicodeError):
        write_csv(pd.DataFrame({"state": ["\ud800"]}, dtype=object), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_rewards_with_times(save):
    timed = save("timed.csv", "Time;State;Reward\n0,5;1;30\n;2;7\n")
    assert read_rewards(timed, RING) == [(1, 30, 0.5), (2, 7, None)]
    assert load_world("mines", rewards=timed).reward_times == (None, 0.5, None)


@pytest.mark.parametrize("heading", ["count", "N", "frequency"])
def test_counts_are_read_in_every_table(save, heading):
    assert read_tasks(save("t.csv", f"start,goal,{heading}\n1,2,3\n"), RING) == [(1, 2, 3)]
    assert read_rewards(save("r.csv", f"state,reward,{heading}\n1,5,2\n"), RING) == [(1, 5)] * 2
    walks = save("w.csv", f"path,{heading}\n1 2,2\n2 3,0\n3 4,1\n")
    assert load_world("subway10", walks=walks).walks == ((1, 2), (1, 2), (3, 4))
