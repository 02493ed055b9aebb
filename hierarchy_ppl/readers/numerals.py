"""Numbers as they are written with a decimal point or a decimal comma."""

import re

LARGEST = 1e100
NUMPY_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")  # as NumPy 2 prints one: np.int64(3)

_GROUP_MARKS = " '’\u00a0\u202f"
_SPELLINGS = {
    mark: re.compile(
        rf"(?P<whole>[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}{_GROUP_MARKS}][0-9]{{3}})+))"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_UNGROUPED = str.maketrans("", "", ".," + _GROUP_MARKS)


def parse_number(text: str, decimal_mark: str = ".") -> float | None:
    """The value of `text`, or None if it is not a finite number written with that mark."""
    parts = _SPELLINGS[decimal_mark].fullmatch(text.replace("−", "-"))
    if parts is None:
        return None
    whole = parts["whole"].translate(_UNGROUPED)
    try:
        value = float(f"{whole}.{parts['fraction'] or ''}{parts['exponent'] or ''}")
    except ValueError:
        return None
    return value if abs(value) < LARGEST else None


def is_number(text: str) -> bool:
    return parse_number(text) is not None or parse_number(text, ",") is not None
