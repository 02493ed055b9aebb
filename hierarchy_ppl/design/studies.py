"""`design_of_study`: the participants that a published study needed, or that one's own needs."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from hierarchy_ppl import doors
from hierarchy_ppl.design.power import (
    POWER,
    SIGNIFICANCE,
    SIZES,
    binomial_power,
    check_power,
    sizes_for,
)
from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.fitting.candidates import Models, as_list, world_key
from hierarchy_ppl.fitting.specs import ModelSpec
from hierarchy_ppl.fitting.usual_rules import EPSILON, USUAL_VALUES
from hierarchy_ppl.jobs.running import Workers, as_workers, run_jobs
from hierarchy_ppl.rivals import NoPredictionError
from hierarchy_ppl.rivals.resolver import resolve
from hierarchy_ppl.schedules.tasks import TEST, tests_of
from hierarchy_ppl.studies import (
    Ask,
    Difference,
    Prediction,
    Rate,
    Schedule,
    Stage,
    Study,
    TheoryLearner,
)
from hierarchy_ppl.studies.findings import Finding, Published
from hierarchy_ppl.studies.measures import Measure
from hierarchy_ppl.studies.rules import Scores
from hierarchy_ppl.studies.study import MAX_SCHEDULES, SCHEDULES
from hierarchy_ppl.user_files import is_built_in, run_file
from hierarchy_ppl.worlds.world import World

PEOPLE = "people"
MOST_SIMULATED = 5_000  # participants in each condition
RUNS = 2_000
_CHECKING_RUNS = 20_000
_CHECKING_RESPONSES = 2_000_000  # past this, a study's runs share participants
_PRECISION = 1.03
_FEWEST, _FEWEST_FOR_CHI2 = 4, 10  # in smaller groups, χ² rejects too often to be trusted
_COUNTS = {"runs": "Int64", "participants": "Int64"}
_COLUMNS = ["measure", "model", "expected", "error", "null", "effect", "needed", "first_enough"]
_COLUMNS += ["method", "simulated_power", "runs", "participants", "power"]


def design_of_study(
    name: str | PathLike[str] | Study,
    *,
    models: Models = ("tomov",),
    measures: str | Iterable[str] | None = None,
    power: float = POWER,
    schedules: int = SCHEDULES,
    seed: int = 0,
    workers: Workers | None = None,
    epsilon: float = EPSILON,
    beta: float = USUAL_VALUES["beta"],
    **parameters: float,
) -> pd.DataFrame:
    """The participants that a study needs, by its own measures and tests.

    Where a test is not a binomial one on single responses, `needed` is found by bisection on
    simulated runs, up to 5,000 people. It is at least 10 for a χ² test, which rejects too often in
    smaller groups.

    Parameters
    ----------
    name
        A `Study`; a Python file that defines one, named `study`; or one of the published studies
        "sim1"…"sim5" and "exp1"…"exp8".
    models
        Names, files or definitions, as `infer` or `load_theory` takes them.
    measures
        By default, all that have a test; of a published study, those for which the paper reports
        a significant one.
    power, schedules, seed, workers
        As for `design`. The level of significance is 0.05.
    epsilon, beta
        As for `Study.run`.
    **parameters
        Those that all the models take.

    Returns
    -------
    DataFrame
        A row for each `measure` and `model`, and for "people" where their counts are known, with
        the columns of `design`. `needed` is for each condition, and its `method` is "exact" or
        "simulated". `simulated_power` is from further `runs` at that number. `power` is at the
        study's own numbers, whose mean over conditions is `participants`.
    """
    study = find_study(name)
    power, epsilon = check_power(power), require_number("epsilon", epsilon, 0, 1)
    schedules = require_count("schedules", schedules, least=2, most=MAX_SCHEDULES)
    seed, workers = require_count("seed", seed, least=0), as_workers(workers)
    tested = [key for key, finding in study.findings.items() if finding.measure.test]
    claims = [key for key in tested if study.findings[key].is_claim]
    measures = claims if measures is None else as_list(measures)
    for measure in (measure for measure in measures if measure not in tested):
        raise InputError(f"{study.name} tests no {measure!r}. It tests: {'; '.join(tested)}.")
    for key in (key for key, value in parameters.items() if isinstance(value, Mapping)):
        raise InputError(f"In a study, {key} must be one number, the same in every condition.")
    pairs = models.items() if isinstance(models, Mapping) else [(None, m) for m in as_list(models)]
    specs = [ModelSpec.of(key or resolve(m).name, m, dict(parameters)) for key, m in pairs]
    source = ModelSpec.of(study.name, name, {})
    jobs = [(measure, index) for measure in measures for index in range(len(specs))]
    shared = {"epsilon": epsilon, "beta": beta, "schedules": schedules, "seed": seed}
    settings = ["study", [spec.key(workers) for spec in (source, *specs)], power, shared]
    settings += [] if workers.folder is None else _digests(study, specs, seed)
    work = partial(_of_model, source, specs, power, shared, uuid.uuid4().hex)
    found, rows = iter(run_jobs(work, jobs, settings, workers)), []
    for measure in measures:
        rows += [{"measure": measure, "model": each.name} | next(found) for each in specs]
        if people := _of_people(study.only([measure]), power, seed):
            rows.append({"measure": measure, "model": PEOPLE} | people)
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(SIZES | _COUNTS)
    return table.assign(effect=table["expected"] - table["null"])


def find_study(source: str | PathLike[str] | Study) -> Published:
    if isinstance(source, Study):
        return own_study(source)
    text = fspath(source) if isinstance(source, PathLike) else str(source)
    if text.lower().endswith(".py"):
        if not isinstance(study := run_file(text).get("study"), Study):
            raise InputError(f"{text} must define a Study named study, as in study = Study(...).")
        return replace(own_study(study), name=Path(text).name, title=Path(text).name)
    return doors.find_published(text)


def own_study(study: Study, participants: int | None = None) -> Published:
    """In the form of a published one, with `participants` shared equally among the conditions."""
    conditions = study.conditions
    for name in (name for name, each in conditions.items() if each.is_paired):
        raise InputError(
            f"The condition {name} is paired with real participants, so its size cannot change. "
            "Give it a number and a schedule."
        )
    if participants is not None:
        size = require_count("participants", participants, len(conditions)) // len(conditions)
        conditions = {name: replace(each, participants=size) for name, each in conditions.items()}
    tested = {name: Finding(m, is_claim=True) for name, m in study.measures.items() if m.test}
    if not tested:
        raise InputError("No measure of the study has a test, so there is no power to compute.")
    for key in (key for finding in tested.values() for key in finding.measure.keys):
        if not f"{key} ".startswith(tuple(f"{name} " for name in conditions)):
            raise InputError(f"The score {key!r} is of no condition: {', '.join(conditions)}.")
    return Published("The study", "The study", conditions, tested)


def schedules_of(study: Published, exclude_tests: bool | None) -> tuple[World, dict[str, Schedule]]:
    """Each condition's training, and then its rule's task unless it has tests already."""
    schedules = {}
    for name, condition in study.conditions.items():
        if (own := condition.schedule) is None:
            raise InputError(f"{study.name} has no schedule of tasks, so it has no trial lists.")
        excludes = own.exclude_tests if exclude_tests is None else exclude_tests
        lacks_tests = condition.rule.tests and not tests_of(own)
        tests = [Stage(condition.rule.tests, phase=TEST)] if lacks_tests else []
        schedules[name] = own.replace(*tests, exclude_tests=excludes, questions=())
    if len({world_key(each.world) for each in study.conditions.values()}) > 1:
        raise InputError(f"{study.name} has several worlds. Write lists for each on its own.")
    return condition.world, schedules


def _digests(study: Published, specs: Sequence[ModelSpec], seed: int) -> list[str]:
    """Of what the study and the models compute, since their files may read and import others.

    What a user's own class computes cannot be known, so it matches no kept job.
    """
    conditions, measures = study.conditions.values(), [f.measure for f in study.findings.values()]
    parts = [*measures, *(part for each in conditions for part in (each.rule, each.rule.response))]
    is_ours = all(is_built_in(type(part)) for part in parts)
    found = [joblib.hash((study.conditions, measures)) if is_ours else None]
    for spec, condition in product(specs, conditions):
        learner = TheoryLearner(spec.model, **spec.parameters)
        found.append(learner.on(condition.world, seed).digest())
    return [uuid.uuid4().hex if digest is None else digest for digest in found]


@lru_cache(maxsize=8)
def _learner(model: Any, parameters: tuple[Any, ...], call: str) -> TheoryLearner:
    """Measures of one study share conditions, which a learner remembers for one `call`."""
    learner = TheoryLearner(model, **dict(parameters))
    learner.remembers_runs = True
    return learner


@lru_cache(maxsize=16)
def _study(source: str | Study, call: str) -> Published:
    """A learner remembers conditions by their rule objects, so each study is built once."""
    return find_study(source)


def _of_model(
    source: ModelSpec,
    specs: Sequence[ModelSpec],
    power: float,
    shared: dict[str, Any],
    call: str,
    key: str,
    index: int,
) -> dict[str, Any]:
    study, spec = _study(source.model, call).only([key]), specs[index]
    learner = _learner(spec.model, tuple(spec.parameters.items()), call)
    measure = study.findings[key].measure

    def run(size: int | None, runs: int) -> Prediction:
        conditions = {
            label: replace(each, participants=size or each.size)
            for label, each in study.conditions.items()
        }
        return Study(conditions, {key: measure}).run(learner, runs=runs, **shared)[key]

    try:
        own = run(None, RUNS)
    except NoPredictionError:
        return {"method": "no prediction"}
    row = {"expected": own.expected, "error": own.error, "null": own.null}
    row |= _sizes(study, own.expected, power, lambda size, runs: run(size, runs).power)
    spec.check_unchanged()
    source.check_unchanged()
    return row


def _of_people(study: Published, power: float, seed: int) -> dict[str, Any] | None:
    """As if their observed rates were the true ones."""
    (measure,) = (finding.measure for finding in study.findings.values())
    is_of_counts = isinstance(measure, Rate | Difference) and measure.test in ("binomial", "chi2")
    if not is_of_counts or not set(measure.keys) <= set(study.human):
        return None
    observed = [study.human[key] for key in measure.keys]

    def simulated(size: int | None, runs: int) -> float:
        rng, drawn = np.random.default_rng([seed, runs]), []
        for scores in observed:
            counts = np.full((runs, 1), size or scores.trials.sum())
            drawn.append(Scores(rng.binomial(counts, scores.pooled()[0]), counts))
        return float(np.mean(measure.outcome(drawn, rng).p < SIGNIFICANCE))

    value = float(measure.value(observed)[0])
    return {"expected": value, "null": measure.null} | _sizes(study, value, power, simulated)


def _sizes(
    study: Published, expected: float, power: float, simulated: Callable[[int | None, int], float]
) -> dict[str, Any]:
    (measure,) = (finding.measure for finding in study.findings.values())
    size = round(float(np.mean([condition.size for condition in study.conditions.values()])))
    if _is_binomial(study, measure):
        rate = min(max(expected, 0.0), 1.0)
        first, needed = sizes_for(rate, measure.null, power, SIGNIFICANCE)
        row = {"method": "exact", "power": binomial_power(size, rate, measure.null)}
    else:
        first, needed = None, None
        if abs(expected - measure.null) > 1e-9:
            fewest = _FEWEST_FOR_CHI2 if measure.test == "chi2" else _FEWEST
            needed = _bisect(lambda size: simulated(size, RUNS) >= power, size, fewest)
        row = {"method": "simulated", "power": simulated(None, RUNS)}
    row |= {"needed": needed, "first_enough": first, "participants": size}
    if needed is not None and needed <= MOST_SIMULATED:
        affordable = _CHECKING_RESPONSES // (needed * len(study.conditions))
        runs = min(_CHECKING_RUNS, affordable, measure.most_runs)
        row |= {"simulated_power": simulated(needed, runs), "runs": runs}
    return row


def _is_binomial(study: Published, measure: Measure) -> bool:
    rules = (condition.rule for condition in study.conditions.values())
    is_one_response = all(isinstance(rule, Ask) for rule in rules)
    is_plain = isinstance(measure, Rate) and measure._comparisons == 1
    return is_one_response and is_plain and measure.test == "binomial"


def _bisect(is_enough: Callable[[int], bool], guess: int, fewest: int) -> int | None:
    low, high = fewest - 1, max(guess, fewest)
    while not is_enough(high):
        if high >= MOST_SIMULATED:
            return None
        low, high = high, min(2 * high, MOST_SIMULATED)
    while high > max(low + 1, low * _PRECISION):
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
