"""`reproduce`: rerun the published studies."""

from collections.abc import Iterable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.reproduction import people, text
from hierarchy_ppl.reproduction.behaviour import rerun
from hierarchy_ppl.reproduction.neural_panels import rerun_neural
from hierarchy_ppl.reproduction.page import write_folder
from hierarchy_ppl.reproduction.procedures import CONVERGED, PROCEDURES
from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.reproduction.published.common import world_named
from hierarchy_ppl.reproduction.results import StudyResult
from hierarchy_ppl.reproduction.side import ANALYSES, SideRow, side_rows
from hierarchy_ppl.reproduction.solway_graphs import rerun_solway
from hierarchy_ppl.reproduction.tables import ReproductionTables
from hierarchy_ppl.reproduction.theories import TheoryRow, theory_rows
from hierarchy_ppl.rivals import load_theory, theory_names
from hierarchy_ppl.studies import Study
from hierarchy_ppl.studies.findings import Published
from hierarchy_ppl.studies.study import SCHEDULES

STUDIES = (*PUBLISHED, "neural", "solway")
MAX_SCHEDULES = 10_000
_ALL = "all"


class Reproduction(ReproductionTables):
    """What `reproduce` returns. Printing it gives people, the paper and our result side by side."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Write report.html, the tables as CSV and the figures as PNG, all or none."""
        write_folder(self, folder)

    def __str__(self) -> str:
        return text.as_text(self)

    def __repr__(self) -> str:
        return f"Reproduction({', '.join(self.results)})"


def published_study(name: str) -> Study:
    """The design of one of "sim1"…"sim5" and "exp1"…"exp8", to run with any learner.

    Examples
    --------
    >>> round(published_study("exp7").run(runs=10)["main"].expected, 1)
    0.5
    """
    return PUBLISHED[_known("study", [name], PUBLISHED)[0]]().study


def reproduce(
    studies: Iterable[str] = STUDIES,
    *,
    procedure: str = CONVERGED,
    human_data: str | PathLike[str] | None = None,
    side: Iterable[str] | bool = False,
    theories: Iterable[str | PathLike[str]] | bool = False,
    schedules: int = SCHEDULES,
    seed: int = 0,
    progress: bool = False,
) -> Reproduction:
    """Rerun the studies of Tomov et al. (2020) and Solway et al. (2014).

    Parameters
    ----------
    studies
        Any of "sim1"…"sim5", "exp1"…"exp8", "neural" and "solway". By default, all.
    procedure
        "converged" samples the paper's model to convergence, and plans by its Algorithm 1.
        "as_published" is our reconstruction of the authors' sampler, planner, lapse and program
        for Exp 8. "extended" runs the models that they propose, on the studies that have one.
        "all" is "converged", with the other two beside it in `column_table()`.
    human_data
        A folder of the participants' data. Simulated participants then get real ones' trials,
        and the human figures are recomputed.
    side
        The names of side analyses to add, or True for all.
    theories
        The names or files of theories to run through the same studies, or True for all built in.
    schedules
        How many draws of each schedule, or other random repeats, a figure averages over. Side
        analyses use half as many, and theories a quarter.
    seed
        The same seed gives the same output.
    progress
        Whether to show progress bars.

    Examples
    --------
    >>> reproduce(["exp6"]).table()[["human", "published", "ours"]].round(2).values.tolist()
    [[0.75, 0.75, 0.61]]
    """
    names = _known("study", studies, STUDIES)
    schedules = require_count("schedules", schedules, least=8, most=MAX_SCHEDULES)
    seed = require_count("seed", seed, least=0)
    require_count("The number of studies", len(names))
    [chosen] = _known("procedure", [procedure], [*PROCEDURES, _ALL])
    main = CONVERGED if chosen == _ALL else chosen
    variants = {name: PROCEDURES[name].variants() for name in PROCEDURES if chosen in (name, _ALL)}
    covered = {name: [*variants[name], *PROCEDURES[name].others] for name in variants}
    if lacking := [name for name in names if name not in covered[main]]:
        if len(names) < len(STUDIES):
            fitting = ", ".join(name for name in STUDIES if name in covered[main])
            raise InputError(f"There is no {main} model for {lacking[0]}. Choose from {fitting}.")
        names = [name for name in names if name not in lacking]
    analyses = _side_analyses(side, names)
    if analyses and main != CONVERGED:
        raise InputError("Side analyses are set beside the converged posterior; run them with it.")
    rivals = _theories(theories, names)
    files = None if human_data is None else people.find_files(Path(human_data))
    designs: dict[str, Published] = {name: PUBLISHED[name]() for name in names if name in PUBLISHED}
    if files is not None:
        designs = {name: people.with_people(study, files) for name, study in designs.items()}

    def shown(items: list[str], unit: str) -> Iterable[str]:
        return tqdm(items, unit=f" {unit}", disable=not (progress and items), leave=False)

    solway = cache(rerun_solway)  # it has no sampler, so it is the same by any procedure

    def result_of(name: str, way: str) -> StudyResult:
        if name in designs:
            return rerun(designs[name], way, variants[way][name], schedules, seed)
        return rerun_neural(way, schedules, seed) if name == "neural" else solway(seed)

    found = {}
    for way in variants:
        studied = shown([name for name in names if name in covered[way]], "studies")
        found[way] = {name: result_of(name, way) for name in studied}
    changed, compared = list[SideRow](), list[TheoryRow]()
    for analysis in shown(analyses, "side analyses"):
        changed += side_rows(analysis, designs, schedules // 2, seed)
    for theory in shown(rivals, "theories"):
        compared += theory_rows(theory, designs, schedules // 4, seed)
    paired = tuple(name for name in designs if name in (files or {}))
    return Reproduction(found.pop(main), changed, compared, paired, schedules, seed, main, found)


def _side_analyses(side: Iterable[str] | bool, names: list[str]) -> list[str]:
    fitting = [name for name, analysis in ANALYSES.items() if set(analysis.studies) & set(names)]
    chosen = (
        (fitting if side else [])
        if isinstance(side, bool)
        else _known("side analysis", side, ANALYSES)
    )
    for name in chosen:
        if name not in fitting:
            needed = ", ".join(ANALYSES[name].studies)
            raise InputError(f"The side analysis {name} is for {needed}; name such a study.")
    if side is True and not chosen:
        raise InputError("Side analyses are for sim1–sim5 and exp1–exp8; name such a study.")
    return chosen


def _theories(theories: Iterable[Any] | bool, names: list[str]) -> list[str]:
    if isinstance(theories, bool):
        theories = theory_names() if theories else ()
    chosen = []
    for given in map(str, [theories] if isinstance(theories, str | PathLike) else theories):
        if not set(names) & set(PUBLISHED):
            raise InputError("Theories are compared on sim1–sim5 and exp1–exp8; name such a study.")
        load_theory(given, world_named("subway9"))  # refuses a bad name or file before the work
        chosen.append(given if given.lower().endswith(".py") else _plain(given).replace("-", "_"))
    return list(dict.fromkeys(chosen))


def _known(kind: str, given: Iterable[str], known: Iterable[str]) -> list[str]:
    """The names in their usual order, whatever their case, spaces, dashes and underscores."""
    by_key, wanted = {_key(name): name for name in known}, set()
    for name in [given] if isinstance(given, str) else given:
        if _key(name) not in by_key:
            raise InputError(
                f"There is no {kind} {name!r}. Choose from {', '.join(by_key.values())}."
            )
        wanted.add(_key(name))
    return [name for key, name in by_key.items() if key in wanted]


def _key(name: object) -> str:
    return "".join(filter(str.isalnum, _plain(name)))


def _plain(name: object) -> str:
    return str(name).strip().lower()
