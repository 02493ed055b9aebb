"""The folder that a reproduction is saved in: a page, tables and figures."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from hierarchy_ppl import plots
from hierarchy_ppl.atomic import staged_results
from hierarchy_ppl.report.page import embed, write_page
from hierarchy_ppl.reproduction import text, theories, verdicts
from hierarchy_ppl.reproduction.behaviour import comparison_table
from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.reproduction.results import Drawing
from hierarchy_ppl.reproduction.tables import ReproductionTables
from hierarchy_ppl.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 130


def write_folder(done: ReproductionTables, folder: str | PathLike[str]) -> None:
    drawings = {name: result.drawing for name, result in done.results.items()}
    if sum(name in PUBLISHED for name in done.results) > 1:
        drawings["overview"] = _overview(done)
    with staged_results(folder, "reproduce") as scratch:
        tables = {
            "results": done.table(),
            "columns": done.column_table() if done.others else pd.DataFrame(),
            "side": done.side_table(),
            "theories": done.theory_table(),
        }
        for name, table in tables.items():
            if len(table):
                write_csv(table, scratch / f"{name}.csv")
        (scratch / "figures").mkdir()
        figures = {
            name: (_render(drawing, scratch / "figures" / f"{name}.png"), drawing.caption)
            for name, drawing in drawings.items()
        }
        write_page(
            scratch / "report.html",
            Path(__file__).with_name("reproduction.html.jinja"),
            title="The published studies, rerun",
            done=done,
            text=text,
            figures=figures,
            rule=verdicts.RULE,
            theory_rule=theories.RULE,
        )


def _render(drawing: Drawing, path: Path) -> str:
    """One drawing serves both the file and the page."""

    def draw_and_save(figure: Figure) -> None:
        drawing.draw(figure)
        figure.savefig(path, dpi=_DOTS_PER_INCH, metadata={"Software": None})

    return embed(draw_and_save, drawing.size)


def _overview(done: ReproductionTables) -> Drawing:
    """The measures that are rates of responding, which share one scale."""
    tables = []
    for name, result in done.results.items():
        if name in PUBLISHED:
            table = comparison_table(result.rows)
            is_variant = table.index.str.contains(",|hamiltonian")
            table = table[(table["null"] > 0) & ~is_variant]
            tables.append(
                table.set_axis([f"{name} {m}".removesuffix(" main") for m in table.index])
            )
    rates = pd.concat(tables)

    def draw(figure: Figure) -> None:
        plots.plot_comparison(rates, ax=figure.subplots()).set(xlim=(0, 1), xlabel="rate")

    caption = "People, the published model and our expected value, for the rates of responding."
    return Drawing(draw, (9.0, 1.0 + 0.27 * len(rates)), caption)
