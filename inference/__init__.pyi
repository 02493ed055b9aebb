from .active import probe as probe
from .kernel import HierarchyGibbs as HierarchyGibbs
