"""One study from end to end, on trials that are made without the simulator."""

import contextlib
import io
import json
import warnings

import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import hierarchy_ppl as hp
from hierarchy_ppl import plots
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import load_fit
from hierarchy_ppl.inference.exact import enumerate_posterior
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.posterior import arviz_versions
from hierarchy_ppl.readers import read_trials, write_trials

WORLD = hp.load_world("subway10")
TASKS = [(1, 3), (4, 6), (10, 7)] * 6 + [(6, 1), (7, 2), (3, 8), (9, 4), (5, 10), (1, 7)] * 3
EPSILONS = {"=calm": 0.85, "<b>$rushed$": 0.45}


def handmade_trials():
    rng, rows = np.random.default_rng(0), []
    for trial, (start, goal) in enumerate(TASKS):
        posterior = enumerate_posterior(
            closed_target("tomov", WORLD.replace(tasks=TASKS[:trial]), {})
        )
        for person in range(40):
            condition = list(EPSILONS)[person % 2]
            move = rng.choice(list(WORLD.graph[start]))
            if rng.random() < EPSILONS[condition]:
                labels = rng.choice(posterior.labels, p=posterior.probabilities)
                move = hp.plan(hp.Hierarchy(WORLD, labels), start, goal, seed=rng).path[1]
            rows.append((person, trial + 1, condition, start, goal, (start, int(move))))
    return pd.DataFrame(
        rows, columns=["participant", "trial", "condition", "start", "goal", "path"]
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder that the command wrote, and its JSON."""
    folder = tmp_path_factory.mktemp("study")
    write_trials(handmade_trials(), folder / "trials.csv", WORLD)
    command = ["fit", str(folder / "trials.csv"), "--world", "subway10", "--by", "Condition"]
    command += ["--model", "tomov", "--model", "chance", "--out", str(folder / "out"), "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(command) == 0
    return folder / "out", json.loads(out.getvalue())


@pytest.mark.slow
def test_a_known_epsilon_is_recovered_in_each_condition(study):
    tomov = study[1]["models"]["tomov"]
    assert tomov["converged"] and study[1]["best"] == "tomov"
    assert (study[1]["participants"], study[1]["trials"]) == (40, 40 * len(TASKS))
    assert tomov["elpd"] > study[1]["models"]["chance"]["elpd"] + 2 * tomov["se"]
    for condition, truth in [*EPSILONS.items(), ("<b>$rushed$ - =calm", -0.4)]:
        found = tomov["parameters"][f"epsilon[{condition}]"]
        sd = (found["high"] - found["low"]) / 3.29
        assert sd < 0.06 and abs(found["mean"] - truth) < 3 * sd


@pytest.mark.slow
def test_predictive_checks_pass_the_true_model_and_fail_a_wrong_one(study):
    result = load_fit(study[0])
    for kind in ("choices", "practice", "participants"):
        right, wrong = (
            table["observed"].between(table["low"], table["high"]).mean()
            for table in (result["tomov"].checks[kind], result["chance"].checks[kind])
        )
        assert right > 0.7 > wrong
    choices = result["tomov"].checks["choices"].query("start == 6 and option == 5")
    trials = result.trials.query("start == 6")
    rates = trials["path"].map(lambda path: path[1] == 5).groupby(trials["condition"]).mean()
    assert choices.set_index("condition")["observed"].to_dict() == pytest.approx(rates.to_dict())


def test_a_fit_reloads_whole_and_works_in_arviz(study, tmp_path):
    result = load_fit(study[0])
    assert result["tomov"].elpd == study[1]["models"]["tomov"]["elpd"]
    assert result["tomov"].parameters.to_dict("index") == study[1]["models"]["tomov"]["parameters"]
    assert result.seed == 0 and {"jax", "numpyro", "hierarchy-ppl"} <= result.versions.keys()
    assert nx.utils.graphs_equal(result.world.graph, WORLD.graph)
    written = read_trials(study[0].parent / "trials.csv", WORLD)[0]
    pd.testing.assert_frame_equal(result.trials, written.assign(scored=True))
    result.save(tmp_path / "copy.nc")
    assert str(load_fit(tmp_path / "copy.nc")) == str(result)
    arviz, groups = arviz_versions._arviz(), result["tomov"].to_arviz()
    assert groups["posterior"]["epsilon_by_condition"].dims == ("chain", "draw", "condition")
    assert arviz.summary(groups, var_names=["epsilon"])["mean"].astype(float).item() > 0.5
    with warnings.catch_warnings(action="ignore"):
        score = arviz.loo(groups)
    elpd = score.elpd_loo if arviz.__version__.startswith("0.") else score.elpd
    assert elpd == pytest.approx(result["tomov"].elpd, abs=0.2)


def test_damaged_and_newer_files_are_refused(study, tmp_path):
    content = (study[0] / "fit.nc").read_bytes()
    (tmp_path / "cut.nc").write_bytes(content[: len(content) // 2])
    with pytest.raises(hp.InputError, match="damaged"):
        load_fit(tmp_path / "cut.nc")
    (tmp_path / "fit.nc").write_bytes(content)
    with h5py.File(tmp_path / "fit.nc", "a") as file:
        file.attrs["hierarchy_ppl_fit_format"] = 99
    with pytest.raises(hp.InputError, match=r"version 99.*Upgrade"):
        load_fit(tmp_path)


def test_users_text_stays_text_in_the_page_and_the_tables(study):
    page = (study[0] / "report.html").read_text()
    assert "epsilon[&lt;b&gt;$rushed$]" in page and "<b>" not in page
    assert page.count("<img") == 5
    assert set(pd.read_csv(study[0] / "individuals.csv")["condition"]) == {"'=calm", "<b>$rushed$"}
    comparison = pd.read_csv(study[0] / "comparison.csv", index_col="model")
    assert comparison["elpd"]["tomov"] == pytest.approx(study[1]["models"]["tomov"]["elpd"])


def test_the_methods_give_the_priors_the_sampler_and_their_sources(study):
    result, text = load_fit(study[0]), (study[0] / "methods.txt").read_text()
    for fact in (
        "epsilon ~ Uniform(0, 1) and alpha ~ LogNormal(0, 2)",
        "epsilon_sd ~ HalfNormal(1)",
        "a group value for each condition",
        f"{result['tomov'].samples['epsilon'].shape[1]:,} draws",
        f"NumPyro {result.versions['numpyro']}",
    ):
        assert fact in text
    cited = [source.split()[0] for source in text.split("\n\n")[1:]]
    assert cited == ["Hoffman", "Kumar", "Phan", "Piray", "Rigoux", "Stephan", "Tomov", "Vehtari"]


def test_plots_draw_the_fits_own_numbers(study):
    result = load_fit(study[0])
    ax = plots.plot_check(result["tomov"], "practice", ax=Figure().subplots())
    drawn = ax.collections[-1].get_offsets()[:, 1]
    np.testing.assert_allclose(drawn, result["tomov"].checks["practice"]["observed"])
    ax = plots.plot_parameter(result["tomov"], ax=Figure().subplots())
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    colours = dict(zip(names, ax.get_legend().legend_handles, strict=True))
    for name, truth in EPSILONS.items():
        (line,) = (line for line in ax.lines if line.get_color() == colours[name].get_color())
        assert line.get_ydata().mean() == pytest.approx(truth, abs=0.15)
    ax = plots.plot_held_out(result, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[1].get_xydata()[:, 0], result.comparison()["difference"])
    with pytest.raises(hp.InputError, match="It has: epsilon"):
        plots.plot_parameter(result["tomov"], "weight")


def test_a_refused_fit_leaves_the_earlier_results(study, capsys):
    before = (study[0] / "fit.nc").read_bytes()
    command = ["fit", str(study[0].parent / "trials.csv"), "--world", "subway10"]
    assert main([*command, "--phase", "test", "--out", str(study[0])]) == 2
    assert "no column phase" in capsys.readouterr().err
    assert (study[0] / "fit.nc").read_bytes() == before
