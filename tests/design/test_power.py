import json

import numpy as np
import pytest
from scipy import stats

from hierarchy_ppl.cli.main import main
from hierarchy_ppl.design import Workers, binomial_power, design_of_study, participants_needed
from hierarchy_ppl.design.power import sizes_for
from hierarchy_ppl.errors import InputError


def summed_power(size, rate, null, level=0.05):
    hits = np.arange(size + 1)
    p = 2 * np.minimum(stats.binom.cdf(hits, size, null), stats.binom.sf(hits - 1, size, null))
    return stats.binom.pmf(hits, size, rate)[p < level].sum()


@pytest.mark.parametrize(
    ("rate", "null", "power"),
    [(0.8, 0.5, 0.8), (0.35, 0.5, 0.9), (0.1, 0.02, 0.8), (1.0, 0.5, 0.8), (0.9, 1.0, 0.5)],
)
def test_sizes_match_a_sum_over_every_count(rate, null, power):
    sizes = np.arange(1, 260)
    powers = np.array([summed_power(size, rate, null) for size in sizes])
    assert [binomial_power(n, rate, null) for n in range(1, 40)] == pytest.approx(powers[:39])
    expected = sizes[powers >= power][0], sizes[powers < power][-1] + 1
    assert sizes_for(rate, null, power, 0.05) == expected


def test_no_effect_needs_no_number_and_bad_values_are_refused():
    assert participants_needed(0.5) is participants_needed(0.5001) is None
    for wrong in ({"power": 80}, {"significance": 0}, {"null": -1}, {"power": float("nan")}):
        with pytest.raises(InputError):
            participants_needed(0.6, **wrong)


def test_a_simulation_of_exp7_agrees_with_the_number_that_it_needed(capsys):
    assert main(["design", "Exp7", "--processes", "1", "--json"]) == 0
    model, people = json.loads(capsys.readouterr().out)["effects"]
    assert people["expected"] == pytest.approx(102 / 174)
    for row in (model, people):
        exact = summed_power(row["needed"], row["expected"], 0.5)
        assert summed_power(row["needed"] - 1, row["expected"], 0.5) < 0.8 <= exact
        error = np.sqrt(exact * (1 - exact) / row["runs"])
        assert row["simulated_power"] == pytest.approx(exact, abs=4 * error)
        assert row["power"] == pytest.approx(summed_power(174, row["expected"], 0.5))


def test_a_simulated_size_agrees_with_the_normal_formula_for_two_rates():
    given = {"measures": "bad vs good", "schedules": 2, "workers": Workers(processes=1)}
    flat, people = design_of_study("exp2", models="flat", **given).to_dict("records")
    assert flat["needed"] is None
    first, second = 53 / 78, 32 / 76
    mean, spread = (first + second) / 2, first * (1 - first) + second * (1 - second)
    formula = (1.96 * (2 * mean * (1 - mean)) ** 0.5 + 0.8416 * spread**0.5) ** 2
    assert people["needed"] == pytest.approx(formula / (first - second) ** 2, rel=0.12)
