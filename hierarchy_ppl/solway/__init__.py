"""The optimal behavioural hierarchy of Solway et al. (2014, PLoS Comput Biol 10(8): e1003779)."""

from hierarchy_ppl.solway.model import Evidence, SolwayModel
from hierarchy_ppl.solway.optimal import OptimalHierarchy, optimal_hierarchy
from hierarchy_ppl.solway.regions import Region, regions_of

__all__ = [
    "Evidence",
    "OptimalHierarchy",
    "Region",
    "SolwayModel",
    "optimal_hierarchy",
    "regions_of",
]
