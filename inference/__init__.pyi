from .active import probe as probe
from .kernel import HierarchyGibbs as HierarchyGibbs
from .online import ParticleFilter as ParticleFilter
