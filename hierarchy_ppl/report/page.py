"""The frame that every report shares: a template, with figures and tables inside the file."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from hierarchy_ppl import __version__
from hierarchy_ppl.atomic import staged_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = {"font.size": 9, "svg.hashsalt": "hierarchy-ppl", "axes.linewidth": 0.6}


class TextTable(NamedTuple):
    """As the `table` macro takes it. `numbers` are columns, and `flagged` are rows."""

    caption: str
    headings: list[str]
    rows: list[list[str]]
    numbers: Sequence[int] = ()
    flagged: Sequence[int] = ()
    note: str = ""


def embed(draw: Callable[[Figure], object], size: tuple[float, float]) -> str:
    """Call `draw` on a new figure of `size` inches, and return the picture as a data URI."""
    return data_uri(rendered(draw, size, ["svg"])["svg"])


def data_uri(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def rendered(
    draw: Callable[[Figure], object], size: tuple[float, float], formats: Iterable[str]
) -> dict[str, bytes]:
    """The picture as "svg" or "png".

    It uses neither pyplot nor the user's Matplotlib settings, and leaves both as they were.
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    pictures = {kind: io.BytesIO() for kind in formats}
    with style.context(["default", _STYLE]):
        figure = Figure(size, layout="constrained")
        draw(figure)
        # The picture grows to hold any text that reaches past the figure's edge.
        shown = [figure.patch, *figure.get_default_bbox_extra_artists()]
        frame: dict[str, Any] = {"bbox_inches": "tight", "bbox_extra_artists": shown}
        for kind, picture in pictures.items():
            metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"] if kind == "svg" else [])
            figure.savefig(
                picture, format=kind, dpi=170, metadata=metadata, pad_inches=0.02, **frame
            )
    return {kind: picture.getvalue() for kind, picture in pictures.items()}


def write_page(path: str | PathLike[str], template: Path, **context: Any) -> None:
    """Fill in `template` and write it, whole or not at all. Every value is escaped.

    The template extends "base.html.jinja", which needs `title` and the block `body`, and may
    import `figure`, `table` and `facts` from "parts.html.jinja".
    """
    page = filled(template, **context)
    with staged_file(path) as scratch:
        scratch.write_bytes(page)


def filled(template: Path, **context: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template.name).render(version=__version__, **context)
    return page.encode(errors="backslashreplace")
