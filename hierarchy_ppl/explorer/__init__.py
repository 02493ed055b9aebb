"""The explorer: a posterior as one interactive page, for a notebook or a file."""

from hierarchy_ppl.explorer.page import Explorer

__all__ = ["Explorer"]
