"""The folder of results: fit.nc, tables as CSV, and report.html."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hierarchy_ppl.atomic import staged_folder
from hierarchy_ppl.fitting.results.fits import Fit, findings
from hierarchy_ppl.fitting.results.model_fit import ModelFit
from hierarchy_ppl.plots.fits import plot_check, plot_held_out, plot_parameter
from hierarchy_ppl.report.page import embed, write_page
from hierarchy_ppl.tables import write_csv
from hierarchy_ppl.worlds.several import described

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTH, _PANEL_HEIGHT, _ACROSS = 9.5, 2.7, 3  # inches, inches, panels
_CHECKS = ("choices", "practice", "participants")


def write_results(fit: Fit, folder: str | Path) -> None:
    """Write fit.nc, the tables and report.html, all or none."""
    with staged_folder(folder) as scratch:
        _write_all(fit, scratch)


def _write_all(fit: Fit, folder: Path) -> None:
    """Every table is written, even if empty, so that none is left over from an earlier fit."""
    fit.save(folder)
    write_csv(fit.comparison(), folder / "comparison.csv", index=True)
    write_csv(fit.additions(), folder / "additions.csv")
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
    _write_page(fit, folder / "report.html")


def _check(kind: str, model: ModelFit) -> pd.DataFrame:
    return model.checks.get(kind, pd.DataFrame())


def _write_page(fit: Fit, path: Path) -> None:
    comparison, additions, settings = fit.comparison(), fit.additions(), fit.settings
    is_compared = len(comparison) > 1 and comparison["elpd"].notna().all()
    facts = {
        "World": described(fit.world),
        "Scored": fit.extent,
        "Phases": ", ".join(settings["phases"]) or "all",
        "Pooling": settings["pooling"] + (f", by {settings['by']}" if settings["by"] else ""),
        "Seed": fit.seed,
        "Versions": ", ".join(f"{name} {number}" for name, number in fit.versions.items()),
    }
    formats = dict.fromkeys(["elpd", "se", "difference", "difference_se"], ".1f")
    size = (_WIDTH, 0.8 + 0.3 * len(comparison))
    write_page(
        path,
        Path(__file__).with_name("fit.html.jinja"),
        title="Fit of " + ", ".join(fit.models),
        verdict=fit.verdict,
        findings=findings(fit),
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
        figure=is_compared and embed(lambda figure: plot_held_out(fit, ax=figure.subplots()), size),
        sections=[_section(fit[name]) for name in comparison.index],
    )


def _section(model: ModelFit) -> dict[str, Any]:
    names = [key for key, values in model.samples.items() if values.ndim == 2]
    names = [key for key in names if key == (stem := key.removesuffix("_sd")) or stem not in names]
    return {
        "model": model,
        "parameters": _rows(model.parameters, dict.fromkeys(["mean", "low", "high"], ".3f")),
        "estimates": _panels([partial(plot_parameter, model, name) for name in names]),
        "checks": _panels([partial(plot_check, model, kind) for kind in model.checks]),
    }


def _panels(plots: list[Callable[..., object]]) -> str:
    rows = -(-len(plots) // _ACROSS)

    def draw(figure: Figure) -> None:
        for place, plot in enumerate(plots, start=1):
            plot(ax=figure.add_subplot(rows, _ACROSS, place))

    return embed(draw, (_WIDTH, _PANEL_HEIGHT * rows)) if plots else ""


def _rows(table: pd.DataFrame, formats: Mapping[str, str]) -> list[list[str]]:
    return [
        [
            name,
            *("–" if pd.isna(row[key]) else format(row[key], how) for key, how in formats.items()),
        ]
        for name, row in table.iterrows()
    ]
