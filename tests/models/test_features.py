"""Features in a world, and `tomov_features` against calculations that share nothing with it."""

import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpyro import handlers
from reference_cases import assert_both_methods_match, reference_case
from scipy import stats
from synthetic import posterior_of

import hierarchy_ppl as hp
from hierarchy_ppl.models import tomov_features

PATH = nx.path_graph("abcd")
TABLE = pd.DataFrame(
    {"colour": ["red", "red", None, "blue"], "size": [1.5, np.nan, 2.0, 7.0], "code": [1, 2, 3, 1]},
    index=list("abcd"),
)


@pytest.mark.parametrize(
    "given",
    [
        TABLE.iloc[::-1],
        TABLE.rename_axis("state").reset_index(),
        TABLE.convert_dtypes(),
        TABLE.to_dict("index"),
        list(TABLE.to_dict("index").items()),
        hp.World(PATH, features=TABLE).features,
    ],
)
def test_every_form_of_table_gives_the_same_world(given):
    world, expected = hp.World(PATH, features=given), hp.World(PATH).replace(features=TABLE)
    assert world.features.dtypes.astype(str).tolist() == ["category", "float64", "category"]
    assert world.features.loc["d"].tolist() == ["blue", 7.0, "1"]
    assert world.features.isna().to_numpy().sum() == 2
    assert jax.tree.structure(world) == jax.tree.structure(expected)


def test_worlds_that_differ_in_a_feature_share_no_compiled_code():
    plain = hp.World(PATH)
    worlds = [plain, *(plain.replace(features=[("a", value)]) for value in ("red", "blue", 0.5))]
    assert len({jax.tree.structure(world) for world in worlds}) == 4


def test_whole_numbers_that_are_no_codes_must_be_marked():
    heights = dict(zip("abcd", [170, 182, 165, 170], strict=True))
    with pytest.raises(hp.InputError, match="'feature:number' or 'feature:category'"):
        hp.World(PATH, features=heights)
    marked = hp.World(PATH, features=pd.Series(heights, name="height:number")).features
    assert marked["height"].tolist() == [170, 182, 165, 170]
    with pytest.raises(hp.InputError, match="measurements or categories"):
        hp.World(PATH, features=pd.Series([1, 2, None, 3], list("abcd")))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"z": "red"}, "not in the graph"),
        ([("a", "red"), ("a", "blue")], "two rows"),
        ({"a": 0.5, "b": "big"}, "'big' is not a finite number"),
        ({"a": np.inf}, "not a finite number"),
        ({"a": {"x": "red", "x:number": 1}}, "Two features are named 'x'"),
        ({"a": dict.fromkeys(range(1001), 0.5)}, "limit is 1,000"),
        ("features.csv", "load_world"),
        (["red"], "a state and its values"),
    ],
)
def test_bad_features_are_refused(given, message):
    with pytest.raises(hp.InputError, match=message):
        hp.World(PATH, features=given)


def test_features_outlast_changes_and_storage(tmp_path):
    world = hp.World(PATH, hidden=[("a", "c")], features=TABLE)
    posterior_of(world, [[[0, 0, 1, 1]]]).save(tmp_path)
    others = [world.replace(tasks=[("a", "b")], hidden=[]), hp.load(tmp_path).world]
    for other in [*others, world._revealing({("a", "c"): True})]:
        pd.testing.assert_frame_equal(other.features, world.features)


@pytest.mark.slow
def test_the_score_is_an_urn_and_a_multivariate_t():
    world, cluster = hp.World(PATH, features=TABLE[["colour", "size"]]), np.array([0, 0, 1, 0])
    with (
        jax.enable_x64(),
        handlers.seed(rng_seed=0),
        handlers.substitute(data={"cluster": cluster}),
    ):
        site = handlers.trace(tomov_features.model).get_trace(world, concentration=0.3, within=0.2)
        found = float(site["features"]["fn"].log_prob(True))
    urn = np.log(0.3 / 0.6 * 1.3 / 1.6 * 0.3 / 2.6)  # red, red, blue
    mean, variance = TABLE["size"].mean(), TABLE["size"].var(ddof=0)
    sizes = sum(
        stats.multivariate_t(
            [mean] * len(x), variance * (0.2 * np.eye(len(x)) + 0.8) / 2, 4
        ).logpdf(x)
        for x in ([1.5, 7.0], [2.0])
    )
    assert found == pytest.approx(urn + sizes, abs=1e-10)


def test_a_model_that_ignores_the_features_says_so():
    with pytest.warns(hp.InputWarning, match="tomov ignores the features"):
        hp.infer(hp.World(PATH, features=TABLE), model="tomov", draws=1)


@pytest.mark.filterwarnings("error::hierarchy_ppl.InputWarning")
def test_the_reference_case(reference_data):
    case = reference_case(reference_data, "features")
    world = hp.World(nx.Graph(case["edges"]), case["tasks"], features=case["features"])
    assert_both_methods_match(world, case)
