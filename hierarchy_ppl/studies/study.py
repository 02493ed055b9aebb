"""A study, and what a learner is expected to do in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.fitting.usual_rules import EPSILON, USUAL_VALUES
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.studies.conditions import Condition, answers_of, shared_span
from hierarchy_ppl.studies.lapses import chances_of_scoring
from hierarchy_ppl.studies.learners import ModelLearner, TheoryLearner
from hierarchy_ppl.studies.measures import Measure
from hierarchy_ppl.studies.rules import Answers, Scores

SCHEDULES, MAX_SCHEDULES = 200, 100_000
MAX_SIMULATED = 50_000_000  # runs × participants
SIGNIFICANCE = 0.05
_RESAMPLES = 60
_FIGURES = ("expected", "error", "null", "low", "high", "power")


@dataclass(frozen=True)
class Prediction:
    """What one measure is expected to be, and how it varies between runs of the experiment.

    Attributes
    ----------
    expected
        Its value with unlimited participants.
    error
        The Monte Carlo standard error of that, from schedules and chains; 0 if it is exact.
    null
        Its value when there is no effect.
    low, high
        The range of the central 95% of runs.
    power
        The share of runs with p below 0.05, or NaN if there is no test.
    runs
        Its value in each run.
    no_route
        If the measure reads one score and plans keep to sampled links: the share of participants
        whose links give no route on a task, and who fall back to flat search. For `BusStop`, it is
        the share who have several clusters and no bridge. Otherwise None.
    """

    expected: float
    error: float
    null: float
    low: float
    high: float
    power: float
    runs: Array = field(repr=False, compare=False)
    no_route: float | None = None


class _Sampled(NamedTuple):
    expected: Scores  # (1 + resamples, beliefs): as they are, and then resampled
    runs: Scores  # (runs, participants)
    no_route: float | None


class Study:
    """Conditions, and the measures that are taken of them.

    A model's reward priors are scaled to one span, which covers the rewards of all conditions.

    Parameters
    ----------
    conditions
        A mapping from a name to a `Condition`. Measures refer to a score by its key: the
        condition's name, then "probe 1", "probe 2", … if there are probes, then the rule's name
        for the score if it has several. Examples are "main" and "main probe 2".
    measures
        A mapping from a name to a measure, such as a `Rate` or a `Difference`.

    Examples
    --------
    >>> from hierarchy_ppl.studies import FirstMove, Rate, Schedule, Stage
    >>> from hierarchy_ppl.worlds import builtin
    >>> training = Schedule(Stage([(1, 3, 20), (4, 6, 20), (10, 7, 20)]))
    >>> main = Condition(builtin("subway10"), FirstMove(6, 1, move=5), 20, schedule=training)
    >>> study = Study({"main": main}, {"to 5": Rate("main")})
    >>> round(study.run(schedules=2)["to 5"].expected, 2)
    0.8
    """

    def __init__(
        self, conditions: Mapping[str, Condition], measures: Mapping[str, Measure]
    ) -> None:
        for given, kind in ((conditions, Condition), (measures, Measure)):
            values = given.values() if isinstance(given, Mapping) else ()
            if not values or not all(isinstance(value, kind) for value in values):
                raise InputError(f"A study needs a dict from names to each {kind.__name__}.")
        self.conditions, self.measures = dict(conditions), dict(measures)

    def run(
        self,
        learner: TheoryLearner | None = None,
        *,
        epsilon: float = EPSILON,
        beta: float = USUAL_VALUES["beta"],
        schedules: int = SCHEDULES,
        runs: int = 10_000,
        seed: int = 0,
    ) -> dict[str, Prediction]:
        """Predict every measure.

        Parameters
        ----------
        learner
            By default `ModelLearner()`: the converged posterior of the model "tomov".
        epsilon
            The chance that a response is the learner's own, and not a lapse.
        beta
            For a theory that names states by their scores, their weight in a softmax, as in `fit`.
        schedules
            How many draws of each schedule the expected values average over.
        runs
            How many times the whole experiment is simulated, to give the range and the power. The
            costliest tests use fewer.
        seed
            The same seed gives the same output.
        """
        learner = ModelLearner() if learner is None else learner
        if not isinstance(learner, TheoryLearner):
            raise InputError("The learner must be a ModelLearner, PaperLearner or TheoryLearner.")
        epsilon, seed = require_number("epsilon", epsilon, 0, 1), require_count("seed", seed, 0)
        values = {"epsilon": epsilon, "beta": require_number("beta", beta)}
        schedules = require_count("schedules", schedules, least=2, most=MAX_SCHEDULES)
        everyone = sum(condition.size for condition in self.conditions.values())
        require_count(
            "Runs × participants", require_count("runs", runs) * everyone, 1, MAX_SIMULATED
        )
        rng, scores = np.random.default_rng(derive_seed(seed, 0)), {}
        if not learner.remembers_runs:
            learner.remembered.clear()
        span = shared_span(self.conditions.values())
        for name, condition in self.conditions.items():
            answers = answers_of(condition, learner, schedules, seed, span)
            for key, sampled in _sample(condition, answers, values, runs, rng).items():
                scores[f"{name} {key}".strip()] = sampled
        return {name: _predict(measure, scores, rng) for name, measure in self.measures.items()}


def prediction_table(predictions: Mapping[str, Prediction]) -> pd.DataFrame:
    """What `Study.run` gives, with a row for each measure."""
    has_links = any(each.no_route is not None for each in predictions.values())
    columns = [*_FIGURES, "no_route"] if has_links else list(_FIGURES)
    rows = [[getattr(each, name) for name in columns] for each in predictions.values()]
    return pd.DataFrame(rows, pd.Index(list(predictions), name="measure"), columns, dtype=float)


def _sample(
    condition: Condition,
    occasions: Mapping[str, Answers],
    values: Mapping[str, float],
    runs: int,
    rng: np.random.Generator,
) -> dict[str, _Sampled]:
    world, rule, size = condition.world, condition.rule, condition.size
    beliefs = next(iter(occasions.values())).weights.shape[0]
    fresh = min(max(rule.affordable // size, 1), runs)
    resamples = np.arange(beliefs)[None]
    # A participant keeps one schedule through every probe.
    if condition.is_paired and size > 1:
        assigned = np.tile(np.arange(size), fresh)
    else:
        assigned = rng.integers(beliefs, size=fresh * size)
        resamples = np.vstack([resamples, rng.integers(beliefs, size=(_RESAMPLES, beliefs))])
    if fresh == runs:
        members = np.arange(runs * size).reshape(runs, size)
    elif condition.is_paired:
        members = rng.integers(fresh, size=(runs, size)) * size + np.arange(size)
    else:
        members = rng.integers(fresh * size, size=(runs, size))
    found = {}
    for occasion, answers in occasions.items():
        chances = chances_of_scoring(world, rule, answers, values)
        simulated = rule.simulated(world, chances[answers.draw_outcomes(assigned, rng)], rng)
        failed = answers.no_route
        no_route = None if failed is None else float(np.mean(answers.weights @ failed))
        for name, each in rule.expected(world, chances, rng).items():
            expected = Scores(answers.weights @ each.total, answers.weights @ each.trials)
            sampled = _Sampled(expected.take(resamples), simulated[name].take(members), no_route)
            found[f"{occasion} {name}".strip()] = sampled
    return found


def _predict(
    measure: Measure, scores: Mapping[str, _Sampled], rng: np.random.Generator
) -> Prediction:
    for key in measure.keys:
        if key not in scores:
            raise InputError(f"The study has no score {key!r}. It has: {', '.join(scores)}.")
    read = [scores[key] for key in measure.keys]
    values = measure.value([each.expected for each in read])
    kept = np.arange(min(len(read[0].runs.total), measure.most_runs))
    outcome = measure.outcome([each.runs.take(kept) for each in read], rng)
    runs = outcome.value[np.isfinite(outcome.value)]
    low, high = np.quantile(runs, [0.025, 0.975], method="nearest") if len(runs) else (np.nan,) * 2
    error = np.std(values[1:] - values[0]) if len(values) > 1 else 0.0
    power = np.nan if measure.test is None else np.mean(outcome.p < SIGNIFICANCE)
    figures = map(float, (values[0], error, measure.null, low, high, power))
    no_route = read[0].no_route if len(read) == 1 else None
    return Prediction(**dict(zip(_FIGURES, figures, strict=True)), runs=runs, no_route=no_route)
