"""The table of walks, as people write it."""

import json

import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main


def written(tmp_path, text):
    (path := tmp_path / "walks.csv").write_text(text, "utf-8")
    return path


@pytest.mark.parametrize(
    "text",
    [
        "path\n1 2 3\n3 4\n",
        'person,Path\nann,"1,2,3"\n\nbo,"3, 4"\n',
        'PATH;person\r\n[1, 2, 3];ann\r\n"[""3"",""4""]";bo\r\n',
        "walk\tperson\n1 -> 2 -> 3\tann\n3=>4\tbo\n",
        "path\n1 - 2 - 3\n3 – 4\n",
        "path\n1–2–3\n3-4\n",
        "walk,step,state\nx,2,2\nx,1,1\nx,3,3\ny,1,3\ny,2,4\n",
        'person,path\nann,"c(1, 2, 3)"\nbo,[3 4]\n',
    ],
)
def test_every_spelling_gives_the_same_walks(tmp_path, text):
    path = written(tmp_path, text)
    world = hp.load_world(walks=path)
    assert (world.walks, len(world.hidden)) == ((("1", "2", "3"), ("3", "4")), 3)
    assert hp.load_world("subway10", walks=path).walks == ((1, 2, 3), (3, 4))


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("path\nBank -> Old Street -> Bank\n", ("Bank", "Old Street")),
        ("path\nroom-1 room-2\n", ("room-1", "room-2")),
        ('path\n"(0, 1) (0, 2)"\n', ("(0, 1)", "(0, 2)")),
        ('path\n"(0, 1) -> (0, 2)"\n', ("(0, 1)", "(0, 2)")),
        ("path\nroom-1 room-2\nroom-1\n", ("room-1", "room-2")),
        ("path\nliving room -> hall\nliving room\n", ("living room", "hall")),
    ],
)
def test_without_a_world_names_may_hold_spaces_and_marks(tmp_path, text, states):
    assert hp.load_world(walks=written(tmp_path, text)).nodes == states


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path\n1 2\n\n2 4\n", "line 4.*from 2 to 4, which are known to have no edge"),
        ("path\n1 2\n2 77\n", "line 3.*77"),
        ("path\n1\n2\n3\n", "whole walk in one cell"),
        ("node\n1\n", "header with path"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(hp.InputError, match=message):
        hp.load_world("subway10", walks=written(tmp_path, text))


@pytest.mark.parametrize("rows", ["abcab", "a -> b\nb c", "a + b + c"])
def test_without_a_world_no_state_is_invented(tmp_path, rows):
    with pytest.raises(hp.InputError, match=r"one state|does not look like a state"):
        hp.load_world(walks=written(tmp_path, f"path\n{rows}\n"))


@pytest.mark.slow
def test_infer_takes_walks_in_place_of_a_world(tmp_path, capsys):
    path = written(tmp_path, "path\na b c b a b c\n")
    assert main(["infer", "--walks", str(path), "--model", "tomov_walks", "--json"]) == 0
    (found,) = json.loads(capsys.readouterr().out)["edge_probabilities"]
    assert found["pair"] == ["a", "c"] and 0 < found["probability"] < 0.5
    assert main(["infer"]) == 2
    assert "Name a world" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.InputWarning")
def test_a_lost_step_is_no_state(tmp_path):
    world = hp.load_world(walks=written(tmp_path, "step,state\n1,a\n2,b\n3,NA\n4,c\n5,a\n"))
    assert world.nodes == ("a", "b", "c") and world.walks == (("a", "b"), ("c", "a"))
