"""The folder of results: fit.nc, tables as CSV, figures, methods.txt and report.html."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hierarchy_ppl.atomic import staged_results
from hierarchy_ppl.fitting.results.fits import Fit, findings, in_digits, left_out
from hierarchy_ppl.fitting.results.model_fit import ModelFit
from hierarchy_ppl.fitting.screening import in_words
from hierarchy_ppl.report import fit_figures as figures
from hierarchy_ppl.report.fit_methods import methods
from hierarchy_ppl.report.fit_people import write_people
from hierarchy_ppl.report.page import data_uri, write_page
from hierarchy_ppl.tables import write_csv
from hierarchy_ppl.worlds.several import described

_CHECKS = ("choices", "practice", "participants", "conditions")
_MOST_LISTED = 300  # participants, in the page


def write_fit(fit: Fit, folder: str | PathLike[str]) -> None:
    fit.kinds.record()
    pictures = figures.draw_figures(fit)
    files = {f"{stem}.{kind}": each[kind] for stem, each in pictures.items() for kind in each}
    with staged_results(folder, "fit") as scratch:
        _write_all(fit, scratch)
        (scratch / "figures").mkdir()
        for name, content in files.items():
            (scratch / "figures" / name).write_bytes(content)
        sources = {stem: data_uri(each["svg"]) for stem, each in pictures.items()}
        _write_page(fit, sources, scratch / "report.html", write_people(fit, scratch))


def _write_all(fit: Fit, folder: Path) -> None:
    fit.save(folder)
    write_csv(fit.comparison(), folder / "comparison.csv", index=True)
    write_csv(fit.screening(), folder / "participants.csv", index=True)
    (folder / "methods.txt").write_text(f"{fit.methods()}\n", "utf-8", "backslashreplace")
    write_csv(fit.additions(), folder / "additions.csv")
    if fit.kinds.is_known:
        write_csv(fit.prevalence(), folder / "prevalence.csv", index=True)
        write_csv(fit.membership(), folder / "membership.csv", index=True)
    tables: dict[str, Callable[[ModelFit], pd.DataFrame]] = {
        "parameters": lambda model: model.parameters.reset_index(),
        "held_out": lambda model: model.scores.reset_index(),
        "individuals": lambda model: model.individuals,
    }
    tables |= {f"check_{kind}": partial(_check, kind) for kind in _CHECKS}
    for name, table in tables.items():
        parts = {model.name: table(model) for model in fit.models.values()}
        joined = pd.concat(parts, names=["model", None]).droplevel(1)
        write_csv(joined, folder / f"{name}.csv", index=True)


def _check(kind: str, model: ModelFit) -> pd.DataFrame:
    return model.checks.get(kind, pd.DataFrame())


def _write_page(fit: Fit, sources: Mapping[str, str], path: Path, explorer: str) -> None:
    comparison, additions, settings = fit.comparison(), fit.additions(), fit.settings
    stems, rules = figures.file_stems(fit.models), " or ".join(settings.get("exclude", ()))
    facts = {
        "World": described(fit.world),
        "Scored": fit.extent,
        "Excluded": f"{len(settings['excluded']):,}, by {rules}" if rules else "nobody",
        "Phases": ", ".join(settings["phases"]) or "all",
        "Pooling": settings["pooling"] + (f", by {settings['by']}" if settings["by"] else ""),
        "Seed": fit.seed,
        "Versions": ", ".join(f"{name} {number}" for name, number in fit.versions.items()),
    }
    if span := settings.get("reward_span"):
        facts["Span of rewards"] = f"{span[0]:g} to {span[1]:g}"
    if formulas := settings.get("formulas"):
        facts["Formulas"] = "; ".join(formulas)
    prevalence = fit.prevalence() if fit.kinds.is_known else pd.DataFrame()
    formats = dict.fromkeys(["elpd", "se", "difference", "difference_se"], ".1f")
    write_page(
        path,
        Path(__file__).with_name("fit.html.jinja"),
        title="Fit of " + ", ".join(fit.models),
        explorer=explorer,
        verdict=fit.verdict,
        is_ranked=fit.best is not None,
        findings=findings(fit) + ([left_out(fit.unscored)] if fit.unscored else []),
        additions=[
            [row.addition, row.baseline, row.phase or "all", f"{row.trials:,}", *cells[1:]]
            for row, cells in zip(
                additions.itertuples(),
                _rows(additions, {"difference": ".1f", "se": ".1f"}),
                strict=True,
            )
        ],
        facts=facts,
        unit=fit.unit,
        has_spreads=settings["pooling"] == "partial",
        comparison=_rows(comparison, formats | {"max_pareto_k": ".2f"}),
        figure=sources.get(figures.HELD_OUT),
        prevalence=_rows(prevalence, dict.fromkeys(map(str, prevalence), ".2f")),
        doubt=fit.kinds.doubt,
        membership=sources.get(figures.MEMBERSHIP),
        sections=[_section(fit[name], stems[name], sources) for name in comparison.index],
        caveat=fit.caveat,
        people=_people(fit.screening()),
        methods=methods(fit),
    )


def _section(model: ModelFit, stem: str, sources: Mapping[str, str]) -> dict[str, Any]:
    return {
        "model": model,
        "parameters": [[name, *map(in_digits, row)] for name, row in model.parameters.iterrows()],
        "figures": {kind: sources.get(f"{stem}-{kind}") for kind in figures.KINDS},
    }


def _people(table: pd.DataFrame) -> dict[str, Any]:
    """The excluded come first, so that they are shown even if the table is cut."""
    count, is_kept = len(table), (table["excluded"] == "").to_numpy()
    table = table.iloc[is_kept.argsort(kind="stable")[:_MOST_LISTED]].dropna(axis=1, how="all")
    table = table.drop(columns="excluded") if is_kept.all() else table
    formats = {
        name: {"f": ".2f", "i": ","}.get(kind.kind, "") for name, kind in table.dtypes.items()
    }
    cut = f"These are {len(table):,} of {count:,}, and participants.csv has all. "
    return {
        "headings": ["participant", *table],
        "rows": _rows(table.astype(object), {str(name): how for name, how in formats.items()}),
        "numbers": [place for place, how in enumerate(formats.values(), start=1) if how],
        "flagged": range((~is_kept).sum()),
        "note": cut * (count > len(table)) + in_words(table),
    }


def _rows(table: pd.DataFrame, formats: Mapping[str, str]) -> list[list[str]]:
    return [
        [
            name,
            *("–" if pd.isna(row[key]) else format(row[key], how) for key, how in formats.items()),
        ]
        for name, row in table.iterrows()
    ]
