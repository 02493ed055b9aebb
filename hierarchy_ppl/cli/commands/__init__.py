"""One module per command, named after it.

A module's docstring is its help. It defines `add_arguments(parser)` and `run(arguments)`, which
returns an `Output`. Heavy imports go inside `run`, so that `--help` answers at once.
"""
