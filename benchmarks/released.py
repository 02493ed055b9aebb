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


def side_by_side(released: str | None, function: Callable[..., Any], *args: Any) -> dict[str, Any]:
    """`function(*args)` under "now" and, given its interpreter, "released".

    The arguments and the result travel as JSON. The function's file must import in both versions.
    """
    pythons = {"now": sys.executable} | ({"released": released} if released else {})
    call = [__file__, Path(inspect.getfile(function)).stem, function.__name__, json.dumps(args)]
    outputs = {name: subprocess.check_output([python, *call]) for name, python in pythons.items()}
    return {name: json.loads(output.splitlines()[-1]) for name, output in outputs.items()}


if __name__ == "__main__":
    module, name, arguments = sys.argv[1:]
    warnings.simplefilter("ignore")
    print(json.dumps(getattr(importlib.import_module(module), name)(*json.loads(arguments))))
