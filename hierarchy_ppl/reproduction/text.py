"""A reproduction as tables of text, for the terminal and for the page."""

import textwrap
from collections.abc import Iterable

from hierarchy_ppl.report.page import TextTable
from hierarchy_ppl.reproduction import theories, verdicts
from hierarchy_ppl.reproduction.procedures import PROCEDURES
from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.reproduction.results import Row, StudyResult
from hierarchy_ppl.reproduction.side import ANALYSES, SideRow
from hierarchy_ppl.reproduction.tables import ReproductionTables

THEORY_KEY = "The authors' judgement is in brackets, and ! marks where the two differ."
_STATISTICS = {"chi2": "χ²", "F": "F"}
_TICK = "✓ would count as reproduced."
_WIDTH = 100


def key(done: ReproductionTables) -> str:
    return (
        f"Ours is the expected value {PROCEDURES[done.procedure].meaning}, ± its Monte Carlo error "
        "where that shows. Runs is the central 95% of runs at the human N, and power the share "
        "with p < 0.05. No route is the share of participants whose sampled links give no route, "
        "and who act as if they had no hierarchy. * marks a claim."
    )


def column_tables(done: ReproductionTables) -> list[TextTable]:
    """The procedures side by side, if several were run."""
    if not done.others:
        return []
    rows = []
    for (study, measure), found in done._by_measure().items():
        usual = found[done.procedure]
        cells = [_ticked(found[name]) if name in found else "" for name in PROCEDURES]
        rows.append([study, measure + " *" * usual.is_claim, *_reference(usual), *cells])
    headings = ["study", "measure", "people", "published"]
    headings += [name.replace("_", " ") for name in PROCEDURES]
    return [TextTable("Each procedure's expected value.", headings, rows, note=_TICK)]


def measure_table(result: StudyResult) -> TextTable:
    rows = [
        [
            row.measure + " *" * row.is_claim,
            _people(row),
            _number(row.published),
            _with_error(row.ours, row.error),
            "" if row.low == row.high else f"{_number(row.low)} to {_number(row.high)}",
            _number(row.power),
            _number(row.no_route),
            row.verdict,
        ]
        for row in result.rows
    ]
    headings = ["measure", "people", "published", "ours", "runs", "power", "no route", "verdict"]
    missed = [n for n, row in enumerate(result.rows) if row.verdict == verdicts.NOT_REPRODUCED]
    return TextTable("", headings, rows, range(1, 8), missed)


def remarks(result: StudyResult) -> list[str]:
    """The cause of each miss, and then the study's notes."""
    missed: dict[str, list[str]] = {}
    for row in result.rows:
        if row.cause:
            missed.setdefault(row.cause, []).append(row.measure)
    causes = [
        f"Cause{'' if len(missed) == 1 else ' for ' + '; '.join(measures)}: {cause}"
        for cause, measures in missed.items()
    ]
    return causes + result.notes


def side_tables(done: ReproductionTables) -> list[TextTable]:
    headline = {
        (name, row.measure): row for name, each in done.results.items() for row in each.rows
    }
    tables = []
    for analysis in dict.fromkeys(row.analysis for row in done.side):
        cells: dict[tuple[str, str], dict[str, str]] = {}
        for row in done.side:
            if row.analysis == analysis:
                cells.setdefault((row.study, row.measure), {})[row.variant] = _ticked(row)
        rows = []
        for names, variants in cells.items():
            usual = headline[names]
            rows.append([*names, *_reference(usual), _number(usual.ours), *variants.values()])
        headings = ["study", "measure", "people", "published", "ours", *next(iter(cells.values()))]
        caption = f"{analysis}: {ANALYSES[analysis].description}"
        tables.append(TextTable(caption, headings, rows, note=_TICK))
    return tables


def theory_tables(done: ReproductionTables) -> list[TextTable]:
    """One table for the simulations and one for the experiments, to fit a terminal."""
    tables = []
    for prefix, caption in (("sim", "The simulations"), ("exp", "The experiments")):
        cells: dict[str, dict[str, str]] = {}
        for row in done.theories:
            if row.study.startswith(prefix):
                judged = f" ({row.authors.partition(':')[0]})" if row.authors else ""
                shown = row.computed.replace("silent", "–") + judged + "!" * row.disagrees
                cells.setdefault(row.theory, {})[row.study] = shown
        if cells:
            rows = [[theory, *found.values()] for theory, found in cells.items()]
            tables.append(TextTable(caption, ["theory", *next(iter(cells.values()))], rows))
    return tables


def caveats(done: ReproductionTables) -> list[str]:
    return list(dict.fromkeys(f"{row.theory}: {row.caveat}" for row in done.theories if row.caveat))


def summary(done: ReproductionTables) -> list[str]:
    """The counts, which cover the simulations and experiments."""
    marginal = [
        name
        for name, result in done.results.items()
        if name in PUBLISHED and any(row.is_claim and row.is_marginal for row in result.rows)
    ]
    edge = f"Some claims are reproduced only at the edge of the range, in {', '.join(marginal)}."
    return [
        f"{name.capitalize()}: {tally[verdicts.REPRODUCED]} of {total} reproduced, "
        f"{tally[verdicts.SAME_DIRECTION]} in the same direction, "
        f"{tally[verdicts.NOT_REPRODUCED]} not reproduced."
        for name, tally in done.counts().items()
        if (total := sum(tally.values()))
    ] + [edge] * bool(marginal)


def source_of_people(done: ReproductionTables) -> str:
    if done.paired:
        return f"People's figures were recomputed from their data in {', '.join(done.paired)}."
    return "People's figures are the published ones."


def as_text(done: ReproductionTables) -> str:
    blocks = []
    for name, result in done.results.items():
        lines = [f"{name}: {result.title} [{result.verdict}]", *_aligned(measure_table(result))]
        blocks.append(lines + _wrapped(remarks(result), "  "))
    for table in column_tables(done):
        blocks.append([f"{table.caption} {table.note}", *_aligned(table)])
    for table in side_tables(done):
        blocks.append(
            [*_wrapped([f"Side analysis {table.caption} {table.note}"]), *_aligned(table)]
        )
    if done.theories:
        blocks.append(_wrapped([f"Theories. {theories.RULE} {THEORY_KEY}"]))
        blocks += filter(None, [*map(_aligned, theory_tables(done)), _wrapped(caveats(done), "  ")])
    blocks.append(_wrapped([f"{key(done)} {source_of_people(done)}", verdicts.RULE]))
    if counts := summary(done):
        blocks.append(["Over the simulations and experiments:", *_wrapped(counts, "  ")])
    return "\n\n".join(map("\n".join, blocks))


def _ticked(row: Row | SideRow) -> str:
    return _with_error(row.ours, row.error) + " ✓" * (row.verdict == verdicts.REPRODUCED)


def _reference(row: Row) -> tuple[str, str]:
    return _people(row._replace(human_count=None, human_p=None)), _number(row.published)


def _people(row: Row) -> str:
    if row.human is None:
        return ""
    if row.human_unit:
        return f"{row.human:g} {row.human_unit}"
    details = [f"{row.human_count}/{row.human_of}"] if row.human_count is not None else []
    if row.human_p is not None:
        if row.human_statistic is not None:
            digits = ".2f" if row.human_statistic >= 0.01 else ".3f"
            details.append(f"{_STATISTICS[row.test or '']} {row.human_statistic:{digits}}")
        details.append(f"p {row.human_p:.2g}")
    return _number(row.human) + (f" ({', '.join(details)})" if details else "")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:z.2f}"


def _with_error(value: float, error: float) -> str:
    return _number(value) + (f" ± {error:.2f}" if error >= 0.005 else "")


def _aligned(table: TextTable) -> list[str]:
    """Columns with nothing in them are left out."""
    columns = [
        column for column in zip(table.headings, *table.rows, strict=True) if any(column[1:])
    ]
    padded = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns)
    return [("  " + "  ".join(line)).rstrip() for line in zip(*padded, strict=True)]


def _wrapped(paragraphs: Iterable[str], indent: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, initial_indent=indent, subsequent_indent=2 * indent)
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]
