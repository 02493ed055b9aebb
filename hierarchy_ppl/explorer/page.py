"""The page: its template, its scripts and its content, in one file that needs no network."""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.explorer.content import content_of
from hierarchy_ppl.plots.layouts import Positions
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.report.page import filled

_FOLDER = Path(__file__).parent
# In order: each uses only those before it.
_SCRIPTS = (
    "content posterior colours planner elements names map gestures scene search pins routes "
    "panels main"
)


class Explorer:
    """What `Posterior.explore` returns. A notebook shows it, and `save` writes the same page.

    Parameters
    ----------
    posteriors
        One posterior, or a mapping from each participant to theirs. The page then has a list to
        choose from. With many participants it holds a sample of each one's draws, and says so.
    positions, height
        As in `Posterior.explore`.
    notes
        A sentence about each participant, to be shown beside the list.
    """

    def __init__(
        self,
        posteriors: Posterior | Mapping[Any, Posterior],
        positions: Positions | None = None,
        height: int = 640,
        *,
        notes: Mapping[Any, str] | None = None,
    ) -> None:
        self._height = require_count("height", height, least=200)
        self._has_list = isinstance(posteriors, Mapping)
        by_label = posteriors if isinstance(posteriors, Mapping) else {"": posteriors}
        if not by_label:
            raise InputError("The explorer needs at least one posterior.")
        self._content = content_of(by_label, notes or {}, positions)

    def save(self, path: str | PathLike[str], *, beside: Collection[str] = ()) -> None:
        """Write the page to a file, or to explore.html if `path` is a folder.

        `beside` names the other results in that folder. The page links to "report.html", and
        offers commands that read "posterior.nc".
        """
        with staged_file(Path(path, "explore.html") if Path(path).is_dir() else path) as scratch:
            scratch.write_bytes(self._page(beside))

    def __repr__(self) -> str:
        return "Explorer(shown in a trusted notebook; elsewhere, open what .save(path) writes)"

    def _repr_html_(self) -> str:
        # The sandbox keeps the page and the notebook out of each other's reach.
        return (
            f'<iframe title="The explorer" sandbox="allow-scripts" width="100%" '
            f'height="{self._height}" style="border: 1px solid #d4d4d4; box-sizing: border-box" '
            f'srcdoc="{html.escape(self._page(()).decode())}"></iframe>'
        )

    def _page(self, beside: Collection[str]) -> bytes:
        script = "\n".join((_FOLDER / f"{name}.js").read_text("utf-8") for name in _SCRIPTS.split())
        setting = {"hasList": self._has_list, "isStored": "posterior.nc" in beside}
        return filled(
            _FOLDER / "explore.html.jinja",
            has_report="report.html" in beside,
            content=self._content | setting,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
