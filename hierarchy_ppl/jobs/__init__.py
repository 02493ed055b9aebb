"""Many independent jobs, on local cores or a Dask cluster, kept so that a rerun resumes.

Users reach `Workers` through `hierarchy_ppl.design`.
"""

__all__: list[str] = []
