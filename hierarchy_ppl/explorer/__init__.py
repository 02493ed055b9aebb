"""The explorer: a posterior as one interactive page, for a notebook or a file."""
