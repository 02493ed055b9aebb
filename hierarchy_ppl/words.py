"""Phrases that messages and displays share."""

import html
import math

_LONGEST_NAME = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Halves round up, in whatever order the share was summed, here and in the explorer."""
    nudged = share + 1e-9
    return f"{nudged:.1%}" if nudged >= 0.0005 or share == 0 else "<0.1%"


def shortened(name: str, longest: int = _LONGEST_NAME) -> str:
    """A name on one line, with no control characters, cut in the middle if it is long."""
    name = "".join(mark if mark.isprintable() else " " for mark in name)
    return name if len(name) <= longest else f"{name[: longest - 7]}…{name[-6:]}"


def with_error(value: float, error: float) -> str:
    """To four decimals if exact, and otherwise to two digits of the error."""
    if not error:
        return f"{value:.4f}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 4) if math.isfinite(error) else 1
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def in_notebook(verdict: str, markup: str) -> str:
    # The classes stop Jupyter from reading names with $ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(verdict)}</p>{markup}</div>'
