"""Colours, axes and text that every figure shares. Matplotlib is imported on first use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from hierarchy_ppl.words import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours for colour-blind readers. Their black is kept for bridges and routes.
_OKABE_ITO = ("#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#0072B2", "#D55E00", "#F0E442")
PALETTE = (*_OKABE_ITO, "#882255", "#B5EAD0", "#332288", "#6B6B1F", "#DCCBFA")  # darker or paler
BLUE, INK, GREY, PALE = PALETTE[4], "#1A1A1A", "#8C8C8C", "#D4D4D4"


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (4.5, 3.0)) -> Axes:
    """`ax`, or the axes of a new pyplot figure of `size` inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def figure_or_new(figure: Figure | None, size: tuple[float, float]) -> Figure:
    """`figure`, or a new pyplot figure, at `size` inches."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    return figure


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def key_above(ax: Axes, marks: Sequence[Any], names: Iterable[object], **look: Any) -> None:
    labels, properties = as_text(names, 20)
    usual: dict[str, Any] = {"frameon": False, "fontsize": "small", "ncols": 3, "borderaxespad": 0}
    usual |= {"loc": "lower left", "bbox_to_anchor": (0, 1), "columnspacing": 0.6}
    # Matplotlib would leave out a label that starts with an underscore.
    key = ax.legend(marks, ["-"] * len(marks), **usual | look)
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set(text=label, **properties)


def size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def width_in_ems(labels: Iterable[str], properties: dict[str, Any]) -> float:
    """Of the widest of what `as_text` gave, and at least 1."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(family=properties["fontfamily"], size=1)
    return max(1, *(text_to_path.get_text_width_height_descent(x, font, False)[0] for x in labels))


def as_text(names: Iterable[object], longest: int = 28) -> tuple[list[str], dict[str, Any]]:
    """Users' names as labels, and the `Text` properties that draw them as they are written.

    `$` is not mathematics. Characters that the current font lacks come from another installed
    font, or, if none has them, appear as escapes.

    Examples
    --------
    >>> labels, properties = as_text(["$5 or $6"])
    >>> labels, properties["parse_math"]
    (['$5 or $6'], False)
    """
    from matplotlib import font_manager, rcParams

    labels = [shortened(str(name), longest) for name in names]
    families = list(rcParams["font.family"])
    if foreign := {mark for label in labels for mark in label if not mark.isascii()}:
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
        more, lacking = _fonts_for(frozenset(m for m in foreign if not font.get_char_index(ord(m))))
        families += more
        escapes = {ord(mark): ascii(mark)[1:-1] for mark in lacking}
        labels = [label.translate(escapes) for label in labels]
    return labels, {"parse_math": False, "usetex": False, "fontfamily": families}


@lru_cache(maxsize=64)
def _fonts_for(marks: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Font families that have these characters, and the characters that none has."""
    from matplotlib import font_manager

    regular = {
        entry.name: entry.fname
        for entry in font_manager.fontManager.ttflist
        # The font of last resort draws every character as a box.
        if (entry.style, entry.weight) == ("normal", 400) and "Last Resort" not in entry.name
    }
    families = []
    for name in sorted(regular, key=lambda name: ("Sans" not in name, name)):
        if not marks:
            break
        try:
            font = font_manager.get_font(regular[name])
        except OSError:  # removed since Matplotlib listed it
            continue
        if found := {mark for mark in marks if font.get_char_index(ord(mark))}:
            families.append(name)
            marks -= found
    return families, marks
