import warnings
from fractions import Fraction
from operator import attrgetter

import h5py
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import full_posterior, posterior_of

from hierarchy_ppl import InputError, InputWarning, World
from hierarchy_ppl.posterior import load, plain
from hierarchy_ppl.posterior.exact import ExactResult

STATES = [3, "3", 2.5, (0, ("a", 1)), "東京 <$>", "", frozenset([1]), 10**30, "nul\0\ud800"]


@pytest.fixture(scope="module")
def posterior():
    graph = nx.DiGraph(name="town")
    graph.add_nodes_from((state, {"pos": (place, 0.5)}) for place, state in enumerate(STATES))
    nx.add_cycle(graph, STATES[::-1], minutes=1.5)
    graph.add_edge(3, "3", minutes=1.5)
    with pytest.warns(InputWarning):
        world = World(graph, [(3, 2.5, 4)], [("", 1.0), ("", -2.0)], [("3", "")])
    made = full_posterior(world, np.arange(9) // 3, (2, 20), parameters={"alpha": 2, "w": (1, 2.0)})
    made.samples |= {"a/b": np.ones((2, 20, 2, 3), np.float32), "node": np.ones((2, 20), int)}
    made.upper = np.zeros((2, 20, 1, 9), dtype=np.int32)
    return made


@pytest.fixture(scope="module")
def saved(posterior, tmp_path_factory):
    folder = tmp_path_factory.mktemp("東京")
    posterior.save(folder)
    return folder / "posterior.nc"


def test_everything_comes_back(posterior, saved):
    loaded = load(saved.parent)
    for name in (
        "nodes",
        "edges",
        "hidden",
        "one_way",
        "tasks",
        "rewards",
    ):
        assert repr(attrgetter(name)(loaded.world)) == repr(attrgetter(name)(posterior.world))
    assert nx.utils.graphs_equal(loaded.world.graph, posterior.world.graph)
    assert loaded.world.graph.nodes[2.5] == {"pos": (2, 0.5)}
    assert list(loaded.samples) == list(posterior.samples)
    for name in ("samples", "upper", "log_density", "parameters", "seconds", "versions", "seed"):
        np.testing.assert_equal(getattr(loaded, name), getattr(posterior, name))
    assert all(loaded.samples[site].dtype == v.dtype for site, v in posterior.samples.items())
    assert str(loaded) == str(posterior)
    assert loaded.diagnostics.table.equals(posterior.diagnostics.table)


def test_the_same_posterior_gives_the_same_bytes(posterior, saved, tmp_path):
    posterior.save(tmp_path / "again.nc")
    assert (tmp_path / "again.nc").read_bytes() == saved.read_bytes()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_and_summarises_the_file(posterior, saved):
    import arviz

    with warnings.catch_warnings(action="error", category=UserWarning):
        data = arviz.from_netcdf(saved)
    assert data["posterior"]["cluster"].dims == ("chain", "draw", "node")
    assert data["posterior"]["mu"].sel(node="2.5").shape == (2, 20)
    for source in (data, posterior.to_arviz(posterior.samples)):
        with warnings.catch_warnings(action="ignore"):  # some sites are constant
            means = arviz.summary(source, kind="stats", round_to="none")["mean"]
        shares = means[means.index.str.startswith("bridges")].astype(float)
        assert np.allclose(shares, posterior.samples["bridges"].mean(axis=(0, 1)))


@pytest.mark.parametrize("graph", [nx.empty_graph(1), nx.path_graph(3)])
def test_an_exact_result_comes_back(graph, tmp_path):
    labels = np.zeros((1, len(graph)), dtype=np.int8)
    exact = ExactResult(labels, np.ones(1), -3.0, 0.0, {"p": 0.5}, None, np.zeros(graph.size()))
    sites = {"bridges": np.zeros((1, 1, graph.size()), dtype=bool)}
    posterior_of(World(graph), labels[None], sites, exact=exact).save(tmp_path / "new" / "x.nc")
    loaded = load(tmp_path / "new" / "x.nc")
    np.testing.assert_equal(tuple(loaded.exact), tuple(exact))
    assert loaded.diagnostics.converged and loaded.samples["bridges"].shape == (1, 1, graph.size())


def test_a_sampled_evidence_and_the_statistics_of_nuts_come_back(tmp_path):
    stats = {"diverging": np.array([[True, False]]), "n_steps": np.array([[3, 7]])}
    made = posterior_of(
        World(nx.path_graph(2)), [[[0, 0], [0, 1]]], evidence=(-3.14159, 0.052), sample_stats=stats
    )
    made.save(tmp_path)
    loaded = load(tmp_path)
    assert (loaded.log_evidence, loaded.log_evidence_error) == (-3.14159, 0.052)
    assert loaded.log_density is None and "-3.142 ± 0.052" in str(loaded)
    np.testing.assert_equal(loaded.sample_stats, stats)
    assert loaded.to_arviz()["sample_stats"]["diverging"].dtype == bool


def test_an_estimate_of_the_mass_left_out_is_not_shown_as_a_bound(tmp_path):
    labels = np.zeros((1, 2), dtype=np.int8)
    exact = ExactResult(labels, np.ones(1), -3.0, 0.01, {}, is_bounded=False)
    posterior_of(World(nx.path_graph(2)), labels[None], exact=exact).save(tmp_path)
    loaded = load(tmp_path)
    assert loaded.log_evidence_error == 0
    assert "about 0.01, but more if" in str(loaded) and "at most" not in str(loaded)


ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
KEYS = st.just("__type__") | st.text() | st.integers() | st.tuples(st.integers())


@pytest.mark.slow
@given(
    st.recursive(
        ATOMS, lambda v: st.lists(v) | st.tuples(v, v) | st.dictionaries(KEYS, v), max_leaves=8
    )
)
def test_values_keep_their_types(value):
    assert repr(plain.loads(plain.dumps(value))) == repr(value)


def test_states_of_other_types_become_text_with_a_warning(tmp_path):
    world = World(nx.path_graph([Fraction(1, 2), "a"]), tasks=[(Fraction(1, 2), "a")])
    with pytest.warns(InputWarning, match="Fraction"):
        posterior_of(world, [[[0, 1]]]).save(tmp_path)
    assert load(tmp_path).world.tasks == [("1/2", "a", 1)]


def test_bad_files_get_one_clear_error(saved, tmp_path):
    path, whole = tmp_path / "posterior.nc", saved.read_bytes()
    with pytest.raises(InputError, match="There is no"):
        load(tmp_path)
    with h5py.File(saved) as file:
        start = file["posterior/mu"].id.get_chunk_info(0).byte_offset
    flipped = whole[:start] + bytes([whole[start] ^ 1]) + whole[start + 1 :]
    with h5py.File(path, "w") as foreign:
        foreign["posterior/x"] = [1, 2]
    for content in (path.read_bytes(), b"", b"source,target\n", whole[:-999], flipped):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged, or is not a posterior"):
            load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file["posterior"].attrs["hierarchy_ppl_format"] = 99
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        load(path)


def test_a_save_that_fails_leaves_the_old_file(posterior, tmp_path, largest_file):
    (tmp_path / "posterior.nc").write_bytes(b"old")
    with largest_file(5_000), pytest.raises(OSError, match="too large"):
        posterior.save(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
