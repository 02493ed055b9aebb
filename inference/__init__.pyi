from .active import probe as probe
from .mcmc.kernel import HierarchyGibbs as HierarchyGibbs
from .online import ParticleFilter as ParticleFilter
