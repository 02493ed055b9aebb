import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl import InputError, load_world

CLEAN = "state,colour,size,code\n1,red,1.5,1\n2,,2,2\n3,dark blue,,\n4,red,-3,3\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffState;colour;size;code\r\n1;red;1,5;1\r\n2;;2;2\r\n3;dark  blue\r\n4;red;-3;3\r\n",
        ",node,colour,size,code\n0,1,red,1.5,1.0\n1,2,,2.0,2.0\n2,3,dark blue,,\n3,4,red,-3,3.0\n",
        CLEAN.replace(",,2,", ",NA,2,").replace("blue,,", "blue,NA,NA") + "1,red,1.5,1\n",
    ],
    ids=["clean", "excel", "pandas", "r"],
)
def test_every_way_of_saving_gives_the_same_features(save, load, text):
    features = load("subway10", features=save("features.csv", text))[0].features
    expected = {
        "colour": pd.Categorical(["red", None, "dark blue", "red", None]),
        "size": [1.5, 2, np.nan, -3, np.nan],
        "code": pd.Categorical(["1", "2", None, "3", None]),
    }
    pd.testing.assert_frame_equal(features[:5], pd.DataFrame(expected, features.index[:5]))


def test_a_heading_settles_whole_numbers(save, load):
    rows = "\n1,170\n2,182\n3,165\n"
    with pytest.raises(InputError, match=r"measurements or categories\. Name it 'cm:number'"):
        load("subway10", features=save("f.csv", f"state,cm{rows}"))
    world, warned = load("subway10", features=save("f.csv", f"state,cm: Number{rows}"))
    assert not warned and world.features["cm"].sum() == 517


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["Red", "red", "none"], "'Red' and 'red'"),
        ([f"{size}.5 cm" for size in range(5)], "numbers with units"),
        ([3, 0, 4, 1, 2], "remove it, if it is neither"),
    ],
)
def test_doubtful_categories_are_refused_unless_marked(save, load, cells, message):
    rows = "".join(f"{state},{cell}\n" for state, cell in enumerate(cells, start=1))
    with pytest.raises(InputError, match=message):
        load("subway10", features=save("f.csv", f"state,c\n{rows}"))
    world, warned = load("subway10", features=save("f.csv", f"state,c:category\n{rows}"))
    assert not warned and world.features["c"].dropna().tolist() == list(map(str, cells))


@pytest.mark.parametrize("heading", ["Unnamed: 0", "X", "...1"])
def test_old_row_numbers_are_no_feature(save, load, heading):
    text = f"{heading},state,colour\n0,1,red\n1,2,red\n2,3,blue\n"
    assert list(load("subway10", features=save("f.csv", text))[0].features) == ["colour"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,size\n1,0.5\n2,big\n3,1\n", "3.*'big' stands among numbers"),
        ("state,size:number\n1,small\n", "2.*not a finite number"),
        ("state,colour\n1,red\n1,blue\n", "3.*already has other features"),
        ("state,colour\n11,red\n", "2.*not in the graph"),
        ("state,colour,Colour\n1,red,blue\n", "2 columns named"),
        ("state\n1\n", "a column for a feature"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(save, text, message):
    with pytest.raises(InputError, match=f"f.csv.*{message}"):
        load_world("subway10", features=save("f.csv", text))
