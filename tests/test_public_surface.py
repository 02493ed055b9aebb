"""Programs rely on these names, arguments and flags. Run this file to pin new ones."""

import argparse
import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path

from hierarchy_ppl.cli.main import build_parser

PINNED = Path(__file__).with_name("public_surface.txt")
API_PAGE = Path(__file__).parents[1] / "docs" / "api.md"


def arguments(function):
    """One line for each, so that adding an argument removes no line."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception class has none of its own
        return
    for position, parameter in enumerate(parameters):
        is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        yield f"({f'{position}:' if is_positional else ''}{parameter.name})"


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("hierarchy_ppl")]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    for name in names:
        if not name.startswith(("_", "tree_", "pytree_")):
            yield f".{name}"
            member = getattr(kind, name, None)
            if inspect.isroutine(member) and not isinstance(member, cached_property):
                yield from (f".{name}{argument}" for argument in arguments(member))


def surface():
    for module_name in re.findall(r"automodule:: (\S+)", API_PAGE.read_text("utf-8")):
        module = importlib.import_module(module_name)
        for name in module.__all__:
            value, parts = getattr(module, name), [""]
            value = value.model if inspect.ismodule(value) else value
            if inspect.isclass(value) or inspect.isfunction(value):
                parts += arguments(value)
            if inspect.isclass(value):
                parts += members(value)
            yield from (f"{module_name}.{name}{part}" for part in parts)
    [commands] = [x for x in build_parser()._actions if isinstance(x, argparse._SubParsersAction)]
    for command, parser in commands.choices.items():
        for action in parser._actions:
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"hierarchy-ppl {command} {flag}"


def test_nothing_public_has_gone_and_nothing_is_public_by_accident():
    pinned, found = set(PINNED.read_text().splitlines()), set(surface())
    assert not pinned - found, "released programs may use these"
    assert not found - pinned, "if these are meant to be public, run this file to pin them"


if __name__ == "__main__":
    lines = {*PINNED.read_text().splitlines(), *surface()}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
