"""Run a command, print its result and then write its files. Any failure is one line."""

import argparse
import atexit
import contextlib
import gc
import importlib
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

from hierarchy_ppl import __version__
from hierarchy_ppl.cli import commands
from hierarchy_ppl.cli.interrupts import repeating_dropped_interrupts
from hierarchy_ppl.cli.output import Destination, Output
from hierarchy_ppl.errors import InputError, InputWarning

_UNWRITTEN = 1
_REFUSED = 2
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_REFUSED, f"error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hierarchy-ppl",
        description="Infer hierarchies over graphs, plan on them, and run studies with them.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        summary = module.__doc__ or ""
        command = subparsers.add_parser(
            found.name, help=summary.splitlines()[0], description=summary, allow_abbrev=False
        )
        command.set_defaults(run=module.run, destination=lambda _: None)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack a character
    # Importing and compiling make a million lasting objects, which it is futile to search often.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    arguments = build_parser().parse_args(argv)
    try:
        with repeating_dropped_interrupts():
            if (destination := arguments.destination(arguments)) is not None:
                destination.check()
            with _keeping_output_clear():
                output = arguments.run(arguments)
            return _deliver(output, destination, arguments.json)
    except InputError as error:
        return _fail(_REFUSED, str(error))
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(_REFUSED, message)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return _INTERRUPTED


@contextlib.contextmanager
def _keeping_output_clear() -> Iterator[None]:
    """A model file may print; standard output is kept for the result alone."""
    with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = partial(_show_warning, set())
        yield


def _deliver(output: Output, destination: Destination | None, as_json: bool) -> int:
    """Printing and writing are each tried whatever becomes of the other, so no run is lost."""
    status, files = _print(output.as_json() if as_json else output.text), output.files
    if files is None or destination is None:
        return status
    try:
        with _keeping_output_clear():
            destination.write(files)
    except (OSError, InputError) as error:
        cause = getattr(error, "strerror", None) or error
        return _fail(_UNWRITTEN, f"Could not write {files.what} to {files.path}: {cause}")
    return status or (0 if as_json else _print(f"Wrote {files.what} to {files.path}"))


def _print(text: str) -> int:
    try:
        print(text, end="\n" if text else "", flush=True)
    except OSError as error:
        # Python would flush, and fail, again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has had enough
            return _fail(_UNWRITTEN, f"Could not print the result: {error.strerror}")
    return 0


def _fail(status: int, message: str) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return status


def _show_warning(shown: set[str], message: Warning | str, *_where: Any, **_more: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        print(f"warning: {message}", file=sys.stderr)
