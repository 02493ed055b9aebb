"""Run one measurement under this checkout and under an earlier release, each in a new process.

Make the earlier release's interpreter with

    python3 -m venv /some/where && /some/where/bin/pip install "git+file://$PWD@98465e1"
"""

import importlib
import inspect
import json
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any


def run_under(python: str, function: Callable[..., Any], *args: Any) -> Any:
    """The arguments and the result travel as JSON. The function's file must import there."""
    call = [__file__, Path(inspect.getfile(function)).stem, function.__name__, json.dumps(args)]
    return json.loads(subprocess.check_output([python, *call]).splitlines()[-1])


def pythons(released: str | None) -> dict[str, str]:
    return {"now": sys.executable} | ({"released": released} if released else {})


def side_by_side(released: str | None, function: Callable[..., Any], *args: Any) -> dict[str, Any]:
    """`function(*args)` under "now" and, given its interpreter, "released"."""
    return {name: run_under(python, function, *args) for name, python in pythons(released).items()}


if __name__ == "__main__":
    module, name, arguments = sys.argv[1:]
    warnings.simplefilter("ignore")
    print(json.dumps(getattr(importlib.import_module(module), name)(*json.loads(arguments))))
