"""Inference: the NumPyro kernel, exact enumeration, and online learning.

`HierarchyGibbs` works with every `chain_method`, and its moves run on the CPU whatever device JAX
has. JAX cannot raise an error during a run, so a draw that the model rules out is marked as
`diverging`.

After MCMC, the `standard_error` of `probe` is a jackknife over the chains, so a mode that no chain
visits is in neither the gain nor its error. To check a close call, run `infer` on the revealed
worlds.

Examples
--------
>>> import jax, numpyro
>>> from hierarchy_ppl import load_world
>>> from hierarchy_ppl.inference import HierarchyGibbs
>>> from hierarchy_ppl.models import tomov
>>> kernel = HierarchyGibbs(tomov.model)
>>> mcmc = numpyro.infer.MCMC(kernel, num_warmup=200, num_samples=200, progress_bar=False)
>>> with jax.enable_x64():
...     mcmc.run(jax.random.key(0), load_world("schapiro"), alpha=2.0)
...     mcmc.get_samples()["cluster"].shape
(200, 15)
"""

import lazy_loader

# Names load on first use, so that the compiled parts can be imported without JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
