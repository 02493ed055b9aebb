"""The page: its template, its scripts and its content, in one file that needs no network."""

from __future__ import annotations

import base64
import hashlib
import html
from os import PathLike
from pathlib import Path

from hierarchy_ppl import limits
from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.errors import require_count
from hierarchy_ppl.explorer.content import content_of
from hierarchy_ppl.plots.layouts import Positions
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.display import facts
from hierarchy_ppl.report.page import filled
from hierarchy_ppl.words import shortened

_FOLDER = Path(__file__).parent
_SCRIPTS = ("posterior.js", "planner.js", "map.js", "panels.js", "main.js")


class Explorer:
    """What `Posterior.explore` returns. A notebook shows it, and `save` writes the same page."""

    def __init__(
        self, posterior: Posterior, positions: Positions | None = None, height: int = 640
    ) -> None:
        limits.EXPLORER.check(posterior.world.num_states)
        self._height = require_count("height", height, least=200)
        script = "\n".join((_FOLDER / name).read_text("utf-8") for name in _SCRIPTS)
        name = shortened(str(posterior.world.graph.graph.get("name", "")), 80)
        self._page = filled(
            _FOLDER / "explore.html.jinja",
            title=f"Explore {name or 'a posterior'}",
            diagnostics=posterior.diagnostics,
            facts=facts(posterior),
            content=content_of(posterior, positions),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file, or to explore.html if `path` is a folder."""
        with staged_file(Path(path, "explore.html") if Path(path).is_dir() else path) as scratch:
            scratch.write_bytes(self._page)

    def __repr__(self) -> str:
        return "Explorer(shown in a trusted notebook; elsewhere, open what .save(path) writes)"

    def _repr_html_(self) -> str:
        # The sandbox keeps the page and the notebook out of each other's reach.
        return (
            f'<iframe title="The explorer" sandbox="allow-scripts" width="100%" '
            f'height="{self._height}" style="border: 1px solid #d4d4d4; box-sizing: border-box" '
            f'srcdoc="{html.escape(self._page.decode())}"></iframe>'
        )
