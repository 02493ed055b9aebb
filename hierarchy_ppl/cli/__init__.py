"""The `hierarchy-ppl` command."""
