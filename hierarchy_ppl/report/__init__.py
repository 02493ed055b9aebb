"""Reports as single HTML files that need no network."""

from hierarchy_ppl.report.posterior_report import write_report

__all__ = ["write_report"]
