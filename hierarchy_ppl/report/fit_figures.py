"""A fit's figures, each drawn once for both the report and the folder `figures`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from hierarchy_ppl.fitting.results.fits import Fit
from hierarchy_ppl.fitting.results.model_fit import ModelFit
from hierarchy_ppl.plots import fits as plots
from hierarchy_ppl.plots.differences import plot_effects, plot_membership
from hierarchy_ppl.plots.people import plot_people
from hierarchy_ppl.report.page import rendered

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Picture = dict[str, bytes]  # by format

HELD_OUT, MEMBERSHIP = "held-out", "membership"
KINDS, FORMATS = ("parameters", "effects", "tests", "checks", "people"), ("svg", "png")
_WIDTH, _PANEL_HEIGHT, _ACROSS = 9.5, 2.7, 3  # inches, inches, panels


def draw_figures(fit: Fit) -> dict[str, Picture]:
    """By the stems of their files. One with nothing to show is left out."""
    comparison, figures = fit.comparison(), {}
    if len(comparison) > 1 and comparison["elpd"].notna().all():
        height = 0.8 + 0.3 * len(comparison)
        figures[HELD_OUT] = _panels([partial(plots.plot_held_out, fit)], height)
    if fit.kinds.is_known:
        figures[MEMBERSHIP] = _panels([partial(plot_membership, fit)])
    for name, stem in file_stems(fit.models).items():
        figures |= {f"{stem}-{kind}": each for kind, each in _of_model(fit[name]).items() if each}
    return figures


def file_stems(models: Iterable[str]) -> dict[str, str]:
    """Safe on any file system, and distinct even where letter case is ignored."""
    stems: dict[str, str] = {}
    for name in sorted(models):
        stem = re.sub(r"[^a-z0-9_]+", "_", name.lower().removesuffix(".py"))[:60].strip("_")
        stem = stem or "model"
        while stem in stems.values():
            stem += "_"
        stems[name] = stem
    return stems


def _of_model(model: ModelFit) -> dict[str, Picture]:
    effects = model.effects.index
    names = [
        key for key, values in model.samples.items() if values.ndim == 2 and key not in effects
    ]
    names = [key for key in names if key == (stem := key.removesuffix("_sd")) or stem not in names]
    checks = [
        kind for kind in model.checks if kind != "practice" or "conditions" not in model.checks
    ]
    drawn = {
        "parameters": _panels([partial(plots.plot_parameter, model, name) for name in names]),
        "checks": _panels([partial(plots.plot_check, model, kind) for kind in checks]),
    }
    if len(effects):
        drawn["effects"] = _panels([partial(plot_effects, model)], 0.8 + 0.3 * len(effects))
    if len(tests := plots.choices_on_tests(model)):
        drawn["tests"] = _panels([partial(plots.plot_tests, model)], plots.tests_height(tests))
    if model.last_hierarchies:
        drawn["people"] = rendered(lambda own: plot_people(model, figure=own), (1, 1), FORMATS)
    return drawn


def _panels(panels: list[Callable[..., object]], height: float = _PANEL_HEIGHT) -> Picture:
    rows, across = -(-len(panels) // _ACROSS), min(len(panels), _ACROSS)

    def draw(figure: Figure) -> None:
        for place, plot in enumerate(panels, start=1):
            plot(ax=figure.add_subplot(rows, across, place))

    return rendered(draw, (_WIDTH, height * rows), FORMATS) if panels else {}
