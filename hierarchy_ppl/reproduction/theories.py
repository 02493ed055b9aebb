"""Which theory explains which study: computed, beside the judgement of Tomov et al."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.reproduction.published.common import world_named
from hierarchy_ppl.reproduction.results import people_in
from hierarchy_ppl.reproduction.symmetry import SymmetricLearner
from hierarchy_ppl.reproduction.verdicts import leans_towards
from hierarchy_ppl.rivals import NoPredictionError
from hierarchy_ppl.studies.findings import Published

RULE = (
    "A theory shows one of people's significant effects if at least 80% of its runs at the human N "
    "fall on people's side of no effect. It gets yes if it shows all of a study's effects, partly "
    "if some, no if none, and a dash if it makes no prediction."
)
_RUNS = 400
_REASONS = {
    "y": "yes",
    "n": "no",
    "P": "no: cannot plan",
    "F": "no: fixed tasks",
    "T": "no: has no tasks",
    "U": "no: has no uncertainty",
    "R": "no: has no rewards",
}
# Sim 1–5 and Exp 1–8: the paper's Table 2, and then its text. A dot is no judgement. That of
# McNamee et al. is of their own model, which we only approximate.
_JUDGEMENTS = {
    "tomov": "yyyyy yyyyyyyy",
    "mcnamee_approx": "yyyyy yyUyyRRU",
    "solway": "yyyyy FFFFFRRU",
    "schapiro": "yyPPy TTTTTRRU",
    "q_learning": "..... nn.nn...",
    "association": "..... y.n.....",
    "successor": "..... .....yn.",
    "diffusion_kernel": "..... .....yn.",
}


class TheoryRow(NamedTuple):
    """`expected` holds the theory's value of each of people's effects."""

    theory: str
    study: str
    computed: str
    authors: str | None
    expected: dict[str, float]
    caveat: str

    @property
    def disagrees(self) -> bool:
        return self.authors is not None and (self.authors == "yes") != (self.computed == "yes")


def theory_rows(
    theory: str, studies: Mapping[str, Published], schedules: int, seed: int
) -> Iterator[TheoryRow]:
    """`theory` is a name or a file, as for `load_theory`."""
    learner = SymmetricLearner(theory)
    marks = dict(zip(PUBLISHED, _JUDGEMENTS.get(theory, "").replace(" ", ""), strict=False))
    caveat = learner.on(world_named("subway9"), seed).caveat
    for name, whole in studies.items():
        study = whole.only([key for key, finding in whole.findings.items() if finding.is_effect])
        try:
            predictions = study.study.run(learner, schedules=schedules, runs=_RUNS, seed=seed)
        except NoPredictionError:
            predictions = {}
        shown = [
            leans_towards(prediction, people_in(study, study.findings[key])[0])
            for key, prediction in predictions.items()
        ]
        computed = (
            "silent" if not shown else "yes" if all(shown) else "partly" if any(shown) else "no"
        )
        expected = {key: prediction.expected for key, prediction in predictions.items()}
        authors = _REASONS.get(marks.get(name, ""))
        yield TheoryRow(Path(theory).name, name, computed, authors, expected, caveat)
