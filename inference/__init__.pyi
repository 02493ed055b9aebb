from .kernel import HierarchyGibbs as HierarchyGibbs
